use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{ConditionStatus, FunctionReference};
use crate::FissionKind;
use crate::wire::{non_blank, open_enum, wire_struct};

wire_struct! {
    /// The settings of an [`HttpTrigger`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "HTTPTrigger")]
    #[kube(plural = "httptriggers", root = "HttpTrigger", namespaced, status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "A route of the public router, leading to a function.")]
    pub struct HttpTriggerSpec {
        /// The function, or weighted functions, that requests go to.
        "functionref" => function: FunctionReference,
        /// The exact path to match, in which `{name}` stands for one segment.
        "relativeurl" => relative_url: Option<String>,
        /// Matches this path and every path below it. If set, `relativeurl` is ignored.
        "prefix" => prefix: Option<String>,
        /// Passes the prefix on to the function instead of cutting it off.
        "keepPrefix" => keep_prefix: Option<bool>,
        /// A single method: the older form of `methods`. If both are set, both apply.
        "method" => method: Option<HttpMethod>,
        /// The methods that match. A trigger that names no method matches no request.
        "methods" => methods: Vec<HttpMethod>,
        /// Matches only this `Host` header.
        "host" => host: Option<String>,
        /// Makes the router create an Ingress.
        "createingress" => create_ingress: Option<bool>,
        /// The settings of the Ingress that `createingress` asks for.
        "ingressconfig" => ingress: Option<IngressConfig>,
        /// Lets pages of other origins call the route. Since v1.24.
        "corsConfig" => cors: Option<CorsConfig>,
        /// Exposes the route through an Ingress or a Gateway. Since v1.26.
        "routeConfig" => route: Option<RouteConfig>,
        /// Queues calls instead of waiting for them. Only on main.
        "invocationMode" => invocation_mode: Option<InvocationMode>,
    }

    /// The Ingress of an HTTP trigger.
    pub struct IngressConfig {
        /// Annotations for the ingress controller.
        "annotations" => annotations: BTreeMap<String, String>,
        /// The path of the Ingress rule.
        "path" => path: Option<String>,
        /// The host of the Ingress rule; `*` for any.
        "host" => host: Option<String>,
        /// The Secret that holds the certificate.
        "tls" => tls: Option<String>,
    }

    /// The cross-origin rules of a route. Since v1.24.
    pub struct CorsConfig {
        /// Origins as scheme, host and port, or `*`.
        "allowOrigins" => allow_origins: Vec<String>,
        /// Methods that a preflight allows.
        "allowMethods" => allow_methods: Vec<String>,
        /// Request headers that a preflight allows.
        "allowHeaders" => allow_headers: Vec<String>,
        /// Reply headers that the page may read.
        "exposeHeaders" => expose_headers: Vec<String>,
        /// Allows cookies. Not with the origin `*`.
        "allowCredentials" => allow_credentials: Option<bool>,
        /// How long a preflight is cached, as a Go duration.
        "maxAge" => max_age: Option<String>,
    }

    /// How a route is exposed outside the cluster. Since v1.26.
    pub struct RouteConfig {
        /// Whether an Ingress or the Gateway API exposes the route.
        "provider" => provider: RouteProvider,
        /// The host names that the route answers for.
        "hostnames" => hostnames: Vec<String>,
        /// The external path.
        "path" => path: Option<String>,
        /// Annotations for the Ingress or HTTPRoute that Fission creates.
        "annotations" => annotations: BTreeMap<String, String>,
        /// The Secret that holds the certificate, for an Ingress.
        "tls" => tls: Option<String>,
        /// The Gateways to attach to.
        "gateway" => gateway: Option<GatewayConfig>,
    }

    /// The Gateway API settings of a route. Since v1.26.
    pub struct GatewayConfig {
        /// The Gateways.
        "parentRefs" => parents: Vec<GatewayReference>,
    }

    /// Names a Gateway, or one of its listeners. Since v1.26.
    pub struct GatewayReference {
        /// The Gateway's name.
        "name" => name: String,
        /// The Gateway's namespace, if it is not the trigger's.
        "namespace" => namespace: Option<String>,
        /// The listener's name.
        "sectionName" => section_name: Option<String>,
        /// The listener's port.
        "port" => port: Option<i32>,
    }
}

open_enum! {
    /// A request method, in capitals.
    pub enum HttpMethod {
        /// `GET`, which does not imply `HEAD`.
        Get = "GET",
        /// `HEAD`.
        Head = "HEAD",
        /// `POST`.
        Post = "POST",
        /// `PUT`.
        Put = "PUT",
        /// `PATCH`.
        Patch = "PATCH",
        /// `DELETE`.
        Delete = "DELETE",
        /// `CONNECT`.
        Connect = "CONNECT",
        /// `OPTIONS`.
        Options = "OPTIONS",
        /// `TRACE`.
        Trace = "TRACE",
    }

    /// The API that exposes a route.
    pub enum RouteProvider {
        /// An Ingress.
        Ingress = "ingress",
        /// A Gateway API HTTPRoute.
        Gateway = "gateway",
    }

    /// How a route calls its function, when not synchronously.
    pub enum InvocationMode {
        /// The router answers 202 and calls later.
        Async = "async",
    }
}

impl HttpTrigger {
    /// The router's `RouteAdmitted` condition, unless it is about an earlier generation of the trigger. Since v1.24.
    pub fn admission(&self) -> Option<&Condition> {
        self.conditions().iter().find(|condition| {
            condition.type_ == "RouteAdmitted"
                && condition.observed_generation >= self.metadata.generation
        })
    }
}

impl HttpTriggerSpec {
    /// The API that is to expose the route outside the cluster, if any.
    pub fn exposure(&self) -> Option<RouteProvider> {
        let ingress = (self.create_ingress == Some(true)).then_some(RouteProvider::Ingress);
        self.route
            .as_ref()
            .map(|route| route.provider.clone())
            .or(ingress)
    }

    /// A `GET` route from `path` to `function`, as Fission's CLI would write it.
    pub fn new(path: impl Into<String>, function: FunctionReference) -> Self {
        let path = path.into();
        Self::default()
            .with_function(function)
            .with_ingress(IngressConfig::default().with_host("*").with_path(&path))
            .with_relative_url(path)
            .with_methods([HttpMethod::Get])
            .with_create_ingress(false)
    }

    /// The prefix, unless it is absent or blank.
    pub fn prefix(&self) -> Option<&str> {
        non_blank(&self.prefix)
    }

    /// The host, unless it is absent or blank.
    pub fn host(&self) -> Option<&str> {
        non_blank(&self.host)
    }

    /// The path that the router matches: the prefix if it is set, else `relativeurl`, else an empty string.
    pub fn path(&self) -> &str {
        self.prefix()
            .or(non_blank(&self.relative_url))
            .unwrap_or_default()
    }

    /// The methods in `methods` and `method` together, without blanks or duplicates.
    pub fn all_methods(&self) -> Vec<HttpMethod> {
        let mut all = Vec::new();
        for method in self.methods.iter().chain(&self.method) {
            if !method.as_str().is_empty() && !all.contains(method) {
                all.push(method.clone());
            }
        }
        all
    }
}
