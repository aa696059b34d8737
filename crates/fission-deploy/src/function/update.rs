//! Deploys new code for a function, and keeps every setting that the caller does not change.

use std::path::Path;

use fission_package::Code;
use fission_project::{
    FunctionDeployment, Owner, PresentFunction, marks, name_from_path, origin_of,
};
use fission_types::{Error, ErrorKind, Kind, Result};
use futures::future::FutureExt;

use super::FunctionHandle;
use crate::diversion::undiverted;
use crate::fields::functions_of;
use crate::plan::Goal;
use crate::{Fission, Plan, Report};

impl Fission {
    /// A handle to the function that [`name_from_path`] names after the code at `path`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotOwned`] if the name is generic, such as `main` or `src`, and the existing
    /// function of that name was deployed from another path; and as [`name_from_path`].
    pub async fn function_for(&self, path: &Path) -> Result<FunctionHandle> {
        let handle = self.function(name_from_path(path)?);
        let (name, origin) = (&handle.id.name, origin_of(path));
        let is_elsewhere = match self.cluster.get(&handle.id).await? {
            Some(live) if origin != *name => match live.annotation(marks::ORIGIN) {
                Some(recorded) => recorded != origin,
                // No origin is recorded, so any path that exists may be the function's.
                None => !path.exists(),
            },
            _ => false,
        };
        if is_elsewhere {
            let message = format!("it was not deployed from {origin}, and only has the same name");
            return Err(Error::new(ErrorKind::NotOwned, message)
                .with_object(handle.id.clone())
                .with_help(format!(
                    "give this function a name, or name it {name:?} if it is that one"
                )));
        }
        Ok(handle)
    }
}

impl FunctionHandle {
    /// Deploys `code`, and keeps each setting, variable and route that `change` leaves alone. A
    /// function that does not exist yet is created, with the route `/NAME`.
    ///
    /// [`Fission::deploy`], by contrast, takes the whole desired state. Here the first route that `change` adds
    /// replaces the path of the current route. `change` runs again if another deploy changes the function meanwhile.
    ///
    /// ```
    /// # use fission_package::Code;
    /// # #[tokio::main] async fn main() -> fission_types::Result<()> {
    /// # let sandbox = fission_sandbox::Sandbox::start().await?;
    /// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig());
    /// # let fission = fission_deploy::Fission::new(client.connect().await?);
    /// let hello = fission.function("hello");
    /// hello.update(Code::bytes("hello.sh", "echo one"), |it| it.with_route("/hi")).await?;
    /// let report = hello.update(Code::bytes("hello.sh", "echo two"), |it| it).await?;
    /// assert_eq!(report.routes[0].path, "/hi");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Fission::deploy`].
    pub async fn update(
        &self,
        code: Code,
        change: impl Fn(FunctionDeployment) -> FunctionDeployment + Sync,
    ) -> Result<Report> {
        let goal = || self.update_goal(code.clone(), &change).boxed();
        self.cluster().deploy_remade(&goal).await
    }

    /// Works out what [`FunctionHandle::update`] would change. It writes nothing.
    ///
    /// # Errors
    ///
    /// As [`Fission::plan_function`].
    pub async fn plan_update(
        &self,
        code: Code,
        change: impl Fn(FunctionDeployment) -> FunctionDeployment + Sync,
    ) -> Result<Plan> {
        self.cluster()
            .plan(self.update_goal(code, &change).await?)
            .await
    }

    async fn update_goal(
        &self,
        code: Code,
        change: &(impl Fn(FunctionDeployment) -> FunctionDeployment + Sync),
    ) -> Result<Goal> {
        let route_id = self.id.sibling(Kind::HttpTrigger, &self.id.name);
        let mut basis = Vec::new();
        let function = match self.load().await {
            Ok(loaded) => {
                let route = self.cluster().get(&route_id).await?.map(undiverted);
                let route = route.filter(|route| {
                    Owner::of(route) == Owner::of(&loaded.function)
                        && functions_of(route).contains(&self.id.name)
                });
                let read = [
                    Some(&loaded.function),
                    loaded.environment.as_ref(),
                    route.as_ref(),
                ];
                basis.extend(
                    read.into_iter()
                        .flatten()
                        .map(|it| (it.id(), Some(it.clone()))),
                );
                let present = PresentFunction {
                    function: loaded.function,
                    environment: loaded.environment,
                    package: loaded.package,
                    route,
                };
                change(present.with_code(code)?)
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                basis.push((self.id.clone(), None));
                change(FunctionDeployment::new(&self.id.name, code)).with_default_route()
            }
            Err(error) => return Err(error),
        };
        let project = self.fission.project_of(function).await?;
        Ok(Goal {
            basis,
            ..Goal::new(project, self.cluster().options.prune)
        })
    }
}
