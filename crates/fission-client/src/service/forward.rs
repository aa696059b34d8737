//! Port-forwarding to a Service's pod.
//!
//! Each HTTP connection is one port-forward, handed to the HTTP client inside this process. No local port is opened, so
//! the traffic passes no HTTP proxy, and other users of the machine cannot reach it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use fission_types::{Error, ErrorKind, Result};
use futures::future::{BoxFuture, Fuse, OptionFuture};
use futures::{FutureExt, TryFutureExt};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::{Pod, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf};

use super::{Component, Deadline};
use crate::cached::Cached;
use crate::cluster::{Cluster, Collection, unless};
use crate::inspect::is_ready;
use crate::policy::{is_unsent, unreachable};
use crate::settings::{INSTALL_NAMESPACE, REQUEST_TIMEOUT};
use crate::text::excerpt;

#[derive(Clone)]
pub(crate) struct Forwarder {
    cluster: Arc<Cluster>,
    component: &'static Component,
    /// The pod to reach, or `None` for any ready pod.
    pod: Option<String>,
    target: Arc<Cached<Target>>,
}

struct Target {
    namespace: String,
    pod: String,
    port: u16,
}

impl Forwarder {
    pub(crate) fn new(
        cluster: Arc<Cluster>,
        component: &'static Component,
        pod: Option<String>,
    ) -> Self {
        Self {
            cluster,
            component,
            pod,
            target: Arc::default(),
        }
    }

    /// Makes the next connection choose a pod afresh.
    pub(crate) fn forget_pod(&self) {
        self.target.clear();
    }

    async fn connect(self) -> Result<Tunnel> {
        let target = self.target.get(|| self.find_target()).await?;
        match self.open(&target).await {
            Err(error) if is_unsent(&error) => {
                let successor = self.target.renew(&target, || self.find_target()).await?;
                self.open(&successor).await
            }
            outcome => outcome,
        }
    }

    async fn find_target(&self) -> Result<Target> {
        let (pod, port) = match &self.pod {
            Some(pod) => (pod.clone(), None),
            None => {
                let (service, mut pods) = self.ready_pods().await?;
                let pod = pods.swap_remove(fastrand::usize(..pods.len()));
                (pod.name_any(), target_port(&service, &pod))
            }
        };
        Ok(Target {
            namespace: self.cluster.install_namespace().await?,
            pod,
            port: port.unwrap_or(self.component.pod_port),
        })
    }

    /// The Service, and its ready pods. There is at least one.
    pub(super) async fn ready_pods(&self) -> Result<(ServiceSpec, Vec<Pod>)> {
        let component = self.component;
        let namespace = self.cluster.install_namespace().await?;
        // If this account may not read the Service, assume the chart's default labels and port.
        let service = self.cluster.service(component.service).await;
        let service = match unless(ErrorKind::Forbidden, service)? {
            Some(None) => return Err(self.missing_service(&namespace)),
            Some(Some(service)) => service.spec.unwrap_or_default(),
            None => ServiceSpec::default(),
        };
        let selector = selector(&service).unwrap_or_else(|| component.pod_selector.to_owned());
        let pods = self.pods(&namespace);
        let mut pods = self.cluster.api.list(&pods, &selector).await?;
        pods.retain(is_ready);
        if pods.is_empty() {
            let message = format!(
                "{} has no ready pod in namespace {namespace}",
                component.name
            );
            let help = format!(
                "see `kubectl -n {namespace} get pods`, or set {}",
                component.setting
            );
            return Err(unreachable(message).with_help(help));
        }
        Ok((service, pods))
    }

    fn pods(&self, namespace: &str) -> Collection {
        let Component { name, setting, .. } = self.component;
        let alternative = match self.cluster.is_in_cluster {
            true => format!("a NetworkPolicy that lets this pod reach {name}"),
            false => (*setting).to_owned(),
        };
        Collection::namespaced::<Pod>(namespace).avoided_by(&alternative)
    }

    fn missing_service(&self, namespace: &str) -> Error {
        let Component {
            service, setting, ..
        } = self.component;
        let message = format!("Fission's Service `{service}` is not in namespace {namespace}");
        let help = format!("install Fission's Helm chart, or set {INSTALL_NAMESPACE} or {setting}");
        Error::new(ErrorKind::NotInstalled, message).with_help(help)
    }

    async fn open(&self, target: &Target) -> Result<Tunnel> {
        let api = &self.cluster.api;
        let pods = kube::Api::<Pod>::namespaced(api.client.clone(), &target.namespace);
        let ports = [target.port];
        let is_refusal =
            |outcome: &_| matches!(outcome, Err(kube::Error::Api(status)) if status.code == 401);
        let (deadline, open) = (Deadline::new(api.timeout, REQUEST_TIMEOUT), || {
            pods.portforward(&target.pod, &ports)
        });
        let opened = api.exchange(&deadline, is_refusal, open).await?;
        let mut forward = opened.map_err(|error| self.open_error(target, &error))?;
        tracing::debug!(
            pod = target.pod,
            port = target.port,
            "opened a port-forward"
        );
        let stream = forward.take_stream(target.port);
        let stream = stream.ok_or_else(|| self.unreachable(target, "it has no such port"))?;
        let (report, pod) = (
            OptionFuture::from(forward.take_error(target.port)),
            target.pod.clone(),
        );
        let failure = async move {
            let cause = excerpt(report.await??.as_bytes());
            Some(format!("the port-forward to pod {pod} failed: {cause}"))
        };
        Ok(Tunnel {
            stream,
            failure: failure.boxed().fuse(),
            forward,
        })
    }

    fn open_error(&self, target: &Target, error: &kube::Error) -> Error {
        match error {
            kube::Error::Api(status) if status.code == 403 => {
                // Kubernetes checks `get` for the WebSocket, and newer releases `create` as well.
                let verb = match status.message.contains("cannot create") {
                    true => "create",
                    false => "get",
                };
                let permission = self.pods(&target.namespace).permission(verb);
                permission.on("portforward").forbidden(&status.message)
            }
            kube::Error::Api(status) => self.unreachable(target, &status.message),
            other => match self.cluster.api.transport_error(other) {
                error if error.kind() == ErrorKind::Unauthorized => error,
                error => self.unreachable(target, error.message()),
            },
        }
    }

    fn unreachable(&self, target: &Target, cause: &str) -> Error {
        let Target { namespace, pod, .. } = target;
        let message = format!("cannot port-forward to pod {namespace}/{pod}: {cause}");
        unreachable(message).with_help(format!(
            "set {} to reach {} directly",
            self.component.setting, self.component.name
        ))
    }
}

fn selector(service: &ServiceSpec) -> Option<String> {
    let labels = service.selector.iter().flatten();
    let terms = Vec::from_iter(labels.map(|(label, value)| format!("{label}={value}")));
    (!terms.is_empty()).then(|| terms.join(","))
}

/// The `targetPort` of the Service's first port, resolved to a number.
fn target_port(service: &ServiceSpec, pod: &Pod) -> Option<u16> {
    let entry = service.ports.as_ref()?.first()?;
    let number = match &entry.target_port {
        Some(IntOrString::String(name)) => {
            let containers = pod.spec.as_ref()?.containers.iter();
            let mut ports = containers.flat_map(|container| container.ports.iter().flatten());
            ports
                .find(|port| port.name.as_ref() == Some(name))?
                .container_port
        }
        Some(IntOrString::Int(number)) => *number,
        None => entry.port,
    };
    number.try_into().ok()
}

impl tower::Service<http::Uri> for Forwarder {
    type Response = TokioIo<Tunnel>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        self.clone().connect().map_ok(TokioIo::new).boxed()
    }
}

/// One forwarded connection. Dropping it ends the forward's task and socket.
pub(crate) struct Tunnel {
    stream: DuplexStream,
    /// What the kubelet reports, such as that the pod refused the connection.
    failure: Fuse<BoxFuture<'static, Option<String>>>,
    forward: kube::api::Portforwarder,
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.forward.abort();
    }
}

impl Connection for Tunnel {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Tunnel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        // Deliver the pod's data before reporting a failure.
        if buffer.filled().len() == filled
            && let Poll::Ready(Some(failure)) = self.failure.poll_unpin(context)
        {
            return Poll::Ready(Err(io::Error::other(failure)));
        }
        read
    }
}

impl AsyncWrite for Tunnel {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn the_pods_port_is_found_by_number_by_name_or_by_default() {
        let ports =
            json!([{"name": "metrics", "containerPort": 1}, {"name": "http", "containerPort": 2}]);
        let pod = from_value(json!({"spec": {"containers": [{}, {"ports": ports}]}})).unwrap();
        let port =
            |entry: Value| target_port(&from_value(json!({"ports": [entry]})).unwrap(), &pod);
        assert_eq!(port(json!({"port": 80, "targetPort": 8888})), Some(8888));
        assert_eq!(port(json!({"port": 80, "targetPort": "http"})), Some(2));
        assert_eq!(port(json!({"port": 80})), Some(80));
        assert_eq!(target_port(&ServiceSpec::default(), &pod), None);
    }
}
