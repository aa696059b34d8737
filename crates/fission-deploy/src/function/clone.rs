use fission_project::{
    DesiredObject, FunctionDraft, environment_holder, is_generic, marks, variables_of,
};
use fission_types::{
    FunctionReference, HttpTrigger, HttpTriggerSpec, Manifest, Result, absolute_path,
};

use super::FunctionHandle;
use crate::Deployed;
use crate::fields::{KEYSPACE, NAME, TOOL_NAME, rename_container};

impl FunctionHandle {
    /// Makes an independent copy called `name`, with its own copy of the code, and the same
    /// settings and variables.
    ///
    /// The copy's route is `route`, with the original's methods. By default it is `/NAME`, or there is
    /// none if the original has none. Other triggers and the expiry time are not copied.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`](fission_types::ErrorKind::AlreadyExists) if the name is taken,
    /// and as [`FunctionHandle::code`] and [`Fission::deploy`](crate::Fission::deploy).
    pub async fn clone_to(&self, name: &str, route: Option<&str>) -> Result<Deployed> {
        let loaded = self.load().await?;
        let holder = loaded.environment.as_ref().and_then(environment_holder);
        let mut draft =
            FunctionDraft::new(copy_of(&loaded.function, name), loaded.environment.clone());
        if holder.is_some() {
            draft.copy_environment();
        }
        draft.set_variables(
            &variables_of(&loaded.function, loaded.environment.as_ref()),
            loaded.release,
        )?;
        if loaded.function.package_id().is_some() {
            self.copy_code(loaded.package.as_ref(), &loaded, &mut draft)
                .await?;
        }
        let original = self
            .triggers::<HttpTrigger>()
            .await?
            .into_iter()
            .next()
            .map(|trigger| trigger.spec);
        let trigger = (route.is_some() || original.is_some())
            .then(|| route_like(original, name, route.unwrap_or(name)));
        let project = draft
            .into_project()?
            .with_objects(trigger.transpose()?)
            .in_namespace(&self.id.namespace);
        self.fission
            .create_project(self.fission.function(name), project)
            .await
    }
}

fn copy_of(function: &Manifest, name: &str) -> Manifest {
    let mut copy = DesiredObject::new(function.clone()).manifest().clone();
    copy.set(NAME, name);
    rename_container(&mut copy, function.name());
    marks::remove_management(&mut copy);
    // Two tools cannot share a name, and the copy must not write the original's state.
    copy.remove(TOOL_NAME);
    copy.remove(KEYSPACE);
    copy.set_annotation(marks::CLONED_FROM, function.name());
    // The clone came from no path, so a deploy from a path with the same generic name must not replace it.
    if is_generic(name) {
        copy.set_annotation(marks::ORIGIN, "-");
    }
    copy
}

fn route_like(original: Option<HttpTriggerSpec>, name: &str, route: &str) -> Result<DesiredObject> {
    let path = absolute_path(route);
    let mut spec = HttpTriggerSpec::new(&path, FunctionReference::named(name));
    if let Some(original) = original {
        spec.methods = original.all_methods();
        if original.prefix().is_some() {
            (spec.prefix, spec.relative_url, spec.keep_prefix) =
                (Some(path), None, original.keep_prefix);
        }
        (spec.host, spec.cors, spec.invocation_mode) =
            (original.host, original.cors, original.invocation_mode);
    }
    DesiredObject::encode(&HttpTrigger::new(name, spec))
}
