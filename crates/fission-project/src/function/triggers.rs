//! A function's routes and schedules.

use fission_types::{
    Error, ErrorKind, FunctionReference, HttpMethod, HttpTrigger, HttpTriggerSpec, Manifest,
    Result, TimeTrigger, TimeTriggerSpec, absolute_path,
};

use super::FunctionDeployment;
use crate::metadata::keep_applied;
use crate::trigger_names::trigger_name;

/// What the caller has said about one route.
#[derive(Clone, Default)]
pub(super) struct RouteSettings {
    path: Option<String>,
    host: Option<String>,
    methods: Vec<HttpMethod>,
}

impl FunctionDeployment {
    /// Adds an HTTP route to the function. A missing leading `/` is added.
    ///
    /// [`with_method`](Self::with_method) and [`with_host`](Self::with_host) then apply to this route.
    #[must_use]
    pub fn with_route(mut self, path: impl Into<String>) -> Self {
        if self.latest_route().path.is_some() {
            self.earlier_routes.extend(self.route.take());
        }
        self.latest_route().path = Some(absolute_path(&path.into()));
        self
    }

    /// Adds a method, in upper or lower case, to the latest route. A route with no method answers `GET`.
    #[must_use]
    pub fn with_method(mut self, method: impl Into<HttpMethod>) -> Self {
        let method = method.into().as_str().to_ascii_uppercase().into();
        let methods = &mut self.latest_route().methods;
        if !methods.contains(&method) {
            methods.push(method);
        }
        self
    }

    /// Restricts the latest route to requests for `host`.
    #[must_use]
    pub fn with_host(mut self, host: impl Into<String>) -> Self {
        self.latest_route().host = Some(host.into());
        self
    }

    /// Adds a cron schedule on which the function is called.
    #[must_use]
    pub fn with_schedule(mut self, cron: impl Into<String>) -> Self {
        self.schedules.push(cron.into());
        self
    }

    /// Adds the route `/NAME`, unless the function already has a route.
    #[must_use]
    pub fn with_default_route(self) -> Self {
        let path = self.name.clone();
        let has_route = self.routes().any(|route| route.path.is_some());
        if has_route {
            self
        } else {
            self.with_route(path)
        }
    }

    fn latest_route(&mut self) -> &mut RouteSettings {
        self.route.get_or_insert_default()
    }

    fn routes(&self) -> impl Iterator<Item = &RouteSettings> {
        self.earlier_routes.iter().chain(&self.route)
    }

    fn kept_route(&self) -> Option<&Manifest> {
        self.present.as_ref()?.route.as_ref()
    }

    pub(super) fn triggers(&self) -> Result<Vec<Manifest>> {
        let target = || FunctionReference::named(&self.name);
        let mut triggers = Vec::new();
        let mut routes = self.routes().cloned();
        if let Some(live) = self.kept_route() {
            let spec = live.decode::<HttpTrigger>()?.spec;
            let spec = routes.next().unwrap_or_default().applied_to(spec);
            let mut trigger = Manifest::encode(&HttpTrigger::new(&self.name, spec))?;
            keep_applied(&mut trigger, live);
            triggers.push(trigger);
        }
        for route in routes {
            let path = route.path.as_ref().ok_or_else(|| {
                Error::new(
                    ErrorKind::InvalidInput,
                    "a method or host is given, and no route",
                )
                .with_help("give the function a route too")
            })?;
            let spec = route.applied_to(HttpTriggerSpec::new(path, target()));
            let name = trigger_name(&self.name, triggers.len());
            triggers.push(Manifest::encode(&HttpTrigger::new(&name, spec))?);
        }
        for (index, cron) in self.schedules.iter().enumerate() {
            let spec = TimeTriggerSpec::new(cron, target());
            triggers.push(Manifest::encode(&TimeTrigger::new(
                &trigger_name(&self.name, index),
                spec,
            ))?);
        }
        Ok(triggers)
    }
}

impl RouteSettings {
    fn applied_to(&self, spec: HttpTriggerSpec) -> HttpTriggerSpec {
        let mut spec = changed_route(spec, self.path.as_deref(), &self.methods);
        spec.host = self.host.clone().or(spec.host);
        spec
    }
}

/// Returns `spec` with `path` and `methods`, where they are given. An Ingress on the old path gets the new path too.
pub fn changed_route(
    mut spec: HttpTriggerSpec,
    path: Option<&str>,
    methods: &[HttpMethod],
) -> HttpTriggerSpec {
    if let Some(path) = path {
        let old = Some(spec.path().to_owned());
        if let Some(ingress) = spec.ingress.as_mut().filter(|ingress| ingress.path == old) {
            ingress.path = Some(path.into());
        }
        match spec.prefix() {
            Some(_) => spec.prefix = Some(path.into()),
            None => spec.relative_url = Some(path.into()),
        }
    }
    if !methods.is_empty() {
        (spec.method, spec.methods) = (None, methods.to_vec());
    }
    spec
}
