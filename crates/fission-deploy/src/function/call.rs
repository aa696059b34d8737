//! Builds and sends calls to a function.

use fission_client::{Invocation, Response};
use fission_types::{
    Error, ErrorKind, HttpMethod, HttpTrigger, Result, Route, TimeTrigger, absolute_path,
};

use super::FunctionHandle;

impl FunctionHandle {
    /// Builds a call to the function: through one of its routes, preferring `GET`, or else by name. Add
    /// a body or headers, and pass it to the client's router.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], and the client's errors.
    pub async fn invocation(&self) -> Result<Invocation> {
        self.invocation_for(None, &[]).await
    }

    /// Like [`FunctionHandle::invocation`], for a given `path`, which may have a query. It uses the
    /// first of `methods` that a route allows, or any method if `methods` is empty.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the function has routes and none accepts such a call, and as
    /// [`FunctionHandle::invocation`].
    pub async fn invocation_for(
        &self,
        path: Option<&str>,
        methods: &[HttpMethod],
    ) -> Result<Invocation> {
        let (path, triggers) = (
            path.map(absolute_path),
            self.triggers::<HttpTrigger>().await?,
        );
        let bare = path.as_deref().and_then(|path| path.split('?').next());
        let mut ways = Vec::new();
        for spec in triggers.iter().map(|trigger| &trigger.spec) {
            let allowed = spec.all_methods();
            let rank = |method: &HttpMethod| match methods {
                [] => Some(match method {
                    HttpMethod::Get => 0,
                    HttpMethod::Delete => 2,
                    _ => 1,
                }),
                _ => methods.iter().position(|wanted| wanted == method),
            };
            let fits = bare
                .is_none_or(|bare| Route::of(spec).is_ok_and(|it| it.match_path(bare).is_some()));
            // A path template needs values, and a weighted route may call another function.
            let is_usable = spec.function.function_names().len() == 1
                && (bare.is_some() || !spec.path().contains('{'));
            let taken = allowed.into_iter().filter(|_| fits);
            ways.extend(
                taken.filter_map(|method| Some(((!is_usable, rank(&method)?), method, spec))),
            );
        }
        let method = match ways.into_iter().min_by_key(|(order, ..)| *order) {
            Some(((false, _), method, spec)) => {
                let call = Invocation::route(path.as_deref().unwrap_or(spec.path()))
                    .with_method(method.as_str());
                return Ok(spec.host().into_iter().fold(call, Invocation::with_host));
            }
            Some((_, method, _)) => method,
            None if triggers.is_empty() || (path.is_none() && methods.is_empty()) => {
                methods.first().cloned().unwrap_or(HttpMethod::Get)
            }
            None => {
                let routes = Vec::from_iter(triggers.iter().map(route_text)).join("; ");
                let message = format!("it answers only {routes}");
                return Err(
                    Error::new(ErrorKind::InvalidInput, message).with_object(self.id.clone())
                );
            }
        };
        self.read().await?;
        Ok(self.by_name(method, path.filter(|_| triggers.is_empty())))
    }

    /// Builds the call that the function's first time trigger makes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if it has no schedule, and the client's errors.
    pub async fn timer_invocation(&self) -> Result<Invocation> {
        self.read().await?;
        let Some(timer) = self.triggers::<TimeTrigger>().await?.into_iter().next() else {
            return Err(
                Error::new(ErrorKind::NotFound, "it has no schedule").with_object(self.id.clone())
            );
        };
        let method = timer.spec.method.filter(|it| !it.as_str().is_empty());
        let call = self.by_name(method.unwrap_or(HttpMethod::Post), timer.spec.sub_path);
        Ok(call.with_header(
            "X-Fission-Timer-Name",
            timer.metadata.name.unwrap_or_default(),
        ))
    }

    /// Sends the call that [`FunctionHandle::invocation`] builds. A reply of any status is `Ok`.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::invocation`], and the client's errors if no reply comes.
    pub async fn invoke(&self) -> Result<Response> {
        let call = self.invocation().await?;
        self.cluster().client.router().invoke(call).await
    }

    fn by_name(&self, method: HttpMethod, path: Option<String>) -> Invocation {
        let call = Invocation::function(&self.id.name).with_namespace(&self.id.namespace);
        let path = path.filter(|path| !matches!(&**path, "" | "/"));
        path.into_iter()
            .fold(call, Invocation::with_sub_path)
            .with_method(method.as_str())
    }
}

/// Such as `GET,POST shop.example/items`.
pub(super) fn route_text(trigger: &HttpTrigger) -> String {
    let (spec, methods) = (&trigger.spec, trigger.spec.all_methods());
    let methods = Vec::from_iter(methods.iter().map(HttpMethod::as_str)).join(",");
    format!(
        "{methods} {}{}",
        spec.host().unwrap_or_default(),
        spec.path()
    )
}
