//! Reaching Fission's HTTP services: at a configured URL, by cluster DNS, or through a port-forward.

mod direct;
mod forward;
mod request;
mod signing;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fission_types::{Error, ErrorKind, Result};
use http::StatusCode;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::net::TcpStream;
use url::Url;

use self::direct::parse_base_url;
pub(crate) use self::direct::{http_client, is_loopback, root_certificates};
use self::forward::Forwarder;
pub(crate) use self::request::{Deadline, Payload, Reply, Request};
pub(crate) use self::signing::{Signer, sha256_hex};
use crate::body;
use crate::cached::Cached;
use crate::cluster::{Cluster, unless};
use crate::policy::{Contact, Retry, no_reply, with_retry_after};
use crate::settings::{self, REQUEST_TIMEOUT};
use crate::text::{excerpt, root_cause};

const MAX_DIAL_IN_CLUSTER: Duration = Duration::from_secs(3);

/// One of the services that Fission's chart installs.
pub(crate) struct Component {
    pub(crate) name: &'static str,
    /// The variable that gives its URL.
    pub(crate) setting: &'static str,
    service: &'static str,
    service_port: u16,
    pod_selector: &'static str,
    pod_port: u16,
}

pub(crate) const STORAGE: Component = Component {
    name: "the storage service",
    setting: settings::STORAGE_URL,
    service: "storagesvc",
    service_port: 80,
    pod_selector: "svc=storagesvc",
    pod_port: 8000,
};

pub(crate) const ROUTER: Component = Component {
    name: "the router",
    setting: settings::ROUTER_URL,
    service: "router",
    service_port: 80,
    pod_selector: "svc=router",
    pod_port: 8888,
};

pub(crate) const INTERNAL_ROUTER: Component = Component {
    name: "the internal router",
    setting: settings::INTERNAL_ROUTER_URL,
    service: "router-internal",
    service_port: 8889,
    pod_selector: "svc=router",
    pod_port: 8889,
};

pub(crate) const ROUTER_METRICS: Component = Component {
    name: "the router's metrics port",
    setting: settings::ROUTER_METRICS_URL,
    pod_port: 8080,
    ..ROUTER
};

pub(crate) struct Service {
    pub(crate) component: &'static Component,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) url: Option<Url>,
    /// If set, requests bypass the Service and go to this pod, at `Component::pod_port`.
    pod: Option<Pod>,
    route: Cached<Route>,
    pub(crate) contact: Contact,
}

struct Route {
    /// The base URL, with no trailing `/`.
    base: String,
    transport: Transport,
}

enum Transport {
    Direct(reqwest::Client),
    Forward(Box<legacy::Client<Forwarder, reqwest::Body>>, Forwarder),
}

impl Service {
    pub(crate) fn new(
        cluster: &Arc<Cluster>,
        component: &'static Component,
        url: Option<&str>,
    ) -> Result<Self> {
        Ok(Self {
            component,
            cluster: Arc::clone(cluster),
            url: url
                .map(|url| parse_base_url(component, url, cluster.is_in_cluster))
                .transpose()?,
            pod: None,
            route: Cached::default(),
            contact: Contact::default(),
        })
    }

    /// The name of each ready pod, and a `Service` that reaches only that pod. A configured URL counts as the only pod.
    pub(crate) async fn each_pod(self) -> Result<Vec<(String, Self)>> {
        if self.url.is_some() {
            return Ok(vec![(self.component.service.to_owned(), self)]);
        }
        let (_, pods) = self.forwarder().ready_pods().await?;
        let alone = |pod: Pod| {
            let service = Self::new(&self.cluster, self.component, None)?;
            Ok((
                pod.name_any(),
                Self {
                    pod: Some(pod),
                    ..service
                },
            ))
        };
        pods.into_iter().map(alone).collect()
    }

    /// The deadline of a request that runs no function.
    pub(crate) fn deadline(&self) -> Deadline {
        Deadline::new(self.cluster.api.timeout, REQUEST_TIMEOUT)
    }

    pub(crate) fn retry(&self) -> Retry<'_> {
        Retry::new(&self.cluster.settings.retry, &self.contact)
    }

    /// Sends a request that runs no function, once.
    pub(crate) async fn send(&self, request: Request) -> Result<Reply> {
        let deadline = self.deadline();
        let sending = self.send_under(request, &deadline);
        deadline.bound(self.component.name, sending).await
    }

    /// Sends a request once, for a caller that enforces `deadline` itself.
    pub(crate) async fn send_under(&self, request: Request, deadline: &Deadline) -> Result<Reply> {
        let route = self.route.get(|| self.find_route()).await?;
        let outcome = self.exchange(&route, request, deadline).await;
        if let (Err(_), Transport::Forward(_, forwarder)) = (&outcome, &route.transport) {
            forwarder.forget_pod();
            // Try a direct connection again: it may have failed from an outage, and not a network policy.
            if self.cluster.is_in_cluster {
                self.route.clear();
            }
        }
        let reply = Reply::new(
            outcome.map_err(|error| self.cluster.explain_unused_addresses(error))?,
            self.component.name,
            deadline,
        );
        self.contact.record_answer();
        Ok(reply)
    }

    async fn exchange(
        &self,
        route: &Route,
        request: Request,
        deadline: &Deadline,
    ) -> Result<http::Response<reqwest::Body>> {
        let request = request.into_http(&route.base, deadline)?;
        match &route.transport {
            Transport::Direct(client) => {
                let sending = client.execute(request.try_into().map_err(invalid_target)?);
                let response = sending
                    .await
                    .map_err(|error| self.transport_error(&error))?;
                Ok(response.into())
            }
            Transport::Forward(client, _) => {
                let sending = Box::pin(client.request(request));
                let response = sending
                    .await
                    .map_err(|error| self.transport_error(&error))?;
                Ok(response.map(reqwest::Body::wrap))
            }
        }
    }

    async fn find_route(&self) -> Result<Route> {
        match &self.url {
            Some(url) => self.direct_route(url, false).await,
            None if self.cluster.is_in_cluster => match self.inner_url().await? {
                Some(url) => self.inner_route(&url).await,
                None => Ok(self.forwarded_route()),
            },
            None => Ok(self.forwarded_route()),
        }
    }

    async fn inner_url(&self) -> Result<Option<Url>> {
        let Some(pod) = &self.pod else {
            return self.service_url(false).await.map(Some);
        };
        let ip = pod
            .status
            .as_ref()
            .and_then(|it| it.pod_ip.as_ref()?.parse().ok());
        let address = ip.map(|ip| SocketAddr::new(ip, self.component.pod_port));
        Ok(address.and_then(|address| format!("http://{address}").parse().ok()))
    }

    /// Connects directly if possible. The chart's network policies block other pods, but not a port-forward.
    async fn inner_route(&self, url: &Url) -> Result<Route> {
        let address = (url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
        let timeout = self
            .cluster
            .settings
            .connect_timeout()
            .min(MAX_DIAL_IN_CLUSTER);
        match tokio::time::timeout(timeout, TcpStream::connect(address)).await {
            Ok(Ok(_)) => self.direct_route(url, true).await,
            _ => Ok(self.forwarded_route()),
        }
    }

    async fn direct_route(&self, url: &Url, is_in_cluster: bool) -> Result<Route> {
        let client = http_client(url, &self.cluster.settings, is_in_cluster).await?;
        Ok(Route {
            base: url.as_str().trim_end_matches('/').to_owned(),
            transport: Transport::Direct(client),
        })
    }

    pub(crate) async fn public_url(&self) -> Result<Option<String>> {
        let url = match &self.url {
            Some(url) => url.clone(),
            None if self.cluster.known_install_namespace().await?.is_none() => return Ok(None),
            None => self.service_url(true).await?,
        };
        Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
    }

    /// The Service's URL inside the cluster. With `is_public`, the URL of its load balancer, if it has one.
    async fn service_url(&self, is_public: bool) -> Result<Url> {
        let (name, namespace) = (
            self.component.service,
            self.cluster.install_namespace().await?,
        );
        let service = unless(ErrorKind::Forbidden, self.cluster.service(name).await)?;
        let service = service.flatten().unwrap_or_default();
        let first = service.spec.and_then(|spec| spec.ports?.into_iter().next());
        let port = first.map_or(self.component.service_port.into(), |entry| entry.port);
        let balancer = service
            .status
            .and_then(|status| status.load_balancer?.ingress?.pop());
        let host = match balancer
            .and_then(|found| found.hostname.or(found.ip))
            .filter(|_| is_public)
        {
            Some(address) if address.contains(':') => format!("[{address}]"),
            address => address.unwrap_or_else(|| format!("{name}.{namespace}")),
        };
        parse_base_url(self.component, &format!("http://{host}:{port}"), true)
    }

    fn forwarder(&self) -> Forwarder {
        let pod = self.pod.as_ref().map(Pod::name_any);
        Forwarder::new(Arc::clone(&self.cluster), self.component, pod)
    }

    fn forwarded_route(&self) -> Route {
        let forwarder = self.forwarder();
        let client = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(forwarder.clone());
        Route {
            base: format!("http://{}", self.component.service),
            transport: Transport::Forward(Box::new(client), forwarder),
        }
    }

    fn transport_error(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let peer = match &self.url {
            Some(url) => format!("{} at {url}", self.component.name),
            None => self.component.name.to_owned(),
        };
        let help = match root_cause(error).contains("certificate") {
            true => "trust a private CA with ClientBuilder::with_root_certificate or SSL_CERT_FILE"
                .into(),
            false => format!(
                "check {}, and whether it should start with http:// or https://",
                self.component.setting
            ),
        };
        no_reply(&peer, error, &help)
    }

    /// The error for an unexpected reply: a redirect, a proxy's error page, or a failure of the service.
    pub(crate) async fn unexpected(&self, mut reply: Reply) -> Error {
        let Component { name, setting, .. } = self.component;
        let status = reply.status;
        if status.is_redirection() {
            let location = reply
                .header("location")
                .and_then(|text| Url::parse(text).ok());
            let origin = location.map(|url| url.origin().ascii_serialization());
            let origin = origin.unwrap_or_else(|| "another path".to_owned());
            let message = format!("{name} answered {status}, a redirect to {origin}");
            return Error::new(ErrorKind::InvalidInput, message).with_status(status.as_u16()).with_help(format!(
                "credentials never follow a redirect: if that address is right, put it in {setting}"
            ));
        }
        let detail = excerpt(&body::explanation(&mut reply.body, self.cluster.api.timeout).await);
        let message = format!("{name} answered {status}: {detail}");
        let message = message.trim_end_matches([':', ' ']);
        let error = match status {
            StatusCode::BAD_GATEWAY
            | StatusCode::SERVICE_UNAVAILABLE
            | StatusCode::GATEWAY_TIMEOUT => Error::new(ErrorKind::Unavailable, message)
                .with_help("an ingress or proxy in between may be unable to reach it in time"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::INTERNAL_SERVER_ERROR => {
                Error::new(ErrorKind::Unavailable, message)
            }
            _ => Error::new(ErrorKind::Corrupt, message)
                .with_help(format!("check that {setting}, if set, leads to {name}")),
        };
        with_retry_after(error.with_status(status.as_u16()), &reply.headers)
    }
}

fn invalid_target(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::InvalidInput, "the request's path is not valid").with_source(error)
}
