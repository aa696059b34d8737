//! Returning a function to code that it ran before.

use fission_project::{DesiredObject, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, Result, Runtime};
use serde_json::json;

use super::{FunctionHandle, Loaded, visible};
use crate::Report;
use crate::fields::{
    BUILDER, CONFIG_MAPS, ENTRY_POINT, IMAGE, PACKAGE_NAME, SECRETS, SPEC, environment_spec,
    own_routes, put,
};
use crate::history::{self, HistoryEntry, Revision};
use crate::plan::Goal;
use crate::records::{earlier_package, no_such_deploy};

impl FunctionHandle {
    /// Restores the function's previous code, with the entry point, image, variables, mounts and routes
    /// that this code last had. Another rollback goes one step further back.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if no earlier code is kept, [`ErrorKind::Unsupported`] if that code ran
    /// on another runtime, and as [`FunctionHandle::replace_code`].
    pub async fn rollback(&self) -> Result<Report> {
        self.return_to(|function, history| {
            let mut code = history::earlier_code(function, history).into_iter();
            code.find(|revision| !revision.rolled_back)
        })
        .await
    }

    pub(crate) async fn deploys(&self) -> Result<Vec<HistoryEntry>> {
        let function = self.read().await?;
        let earlier = history::read(&function)
            .into_iter()
            .map(|revision| revision.deploy);
        Ok([history::latest(&function)]
            .into_iter()
            .chain(earlier)
            .collect())
    }

    pub(crate) async fn return_to(
        &self,
        choose: impl FnOnce(&Manifest, &[Revision]) -> Option<Revision>,
    ) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let mut history = history::read(&loaded.function);
        let Some(previous) = choose(&loaded.function, &history) else {
            return Err(no_such_deploy().with_object(self.id.clone()));
        };
        let package = earlier_package(
            self.cluster(),
            self.id.sibling(Kind::Package, &previous.package),
        )
        .await?;
        self.refuse_other_runtime(&loaded, &previous)?;

        let triggers = visible(self.cluster(), &self.id.namespace, &[Kind::HttpTrigger]).await?;
        let routes = own_routes(&loaded.function, triggers.iter());
        let left = Revision::current(
            &loaded.function,
            loaded.environment.as_ref(),
            routes.clone(),
        );
        history.splice(..0, left);
        for passed in history
            .iter_mut()
            .filter(|it| it.deploy.number >= previous.deploy.number)
        {
            passed.rolled_back = true;
        }
        let mut draft = loaded.draft();
        let function = draft.function_mut();
        function.set(PACKAGE_NAME, previous.package.as_str());
        function.set(ENTRY_POINT, previous.entry_point.as_str());
        history::write(function, history, self.cluster().options.kept_packages());
        let mut earlier_routes = None;
        if let Some(settings) = previous.settings {
            put(function, SECRETS, settings.secrets);
            put(function, CONFIG_MAPS, settings.configmaps);
            draft.set_variables(&settings.variables, loaded.release)?;
            earlier_routes = settings.routes;
        }
        if let Some(environment) = draft
            .own_environment_mut()
            .filter(|_| !previous.image.is_empty())
        {
            environment.set(IMAGE, previous.image);
            // Restore the builder too, or the newer one would rebuild the earlier source for the newer image.
            if let Some((image, command)) = package
                .annotation(marks::BUILT_WITH)
                .and_then(|it| it.split_once(' '))
            {
                let mut builder = environment_spec(environment).builder.unwrap_or_default();
                builder.command = Some(command.to_owned()).filter(|it| !it.is_empty());
                environment.set(BUILDER, json!(builder.with_image(image)));
            }
        }
        let is_on_its_environment =
            package.environment_id().as_ref().map(|id| &*id.name) == draft.environment_name();
        if !is_on_its_environment {
            // The function has moved to another environment since, so it gets a copy of that code.
            self.copy_code(Some(&package), &loaded, &mut draft).await?;
        }
        let unchanged =
            is_on_its_environment.then(|| DesiredObject::edit(package.clone(), package));
        let mut goal = Goal::new(draft.into_project()?.with_objects(unchanged), false);
        if let Some((now, then)) = routes.zip(earlier_routes) {
            let id = |name: &String| self.id.sibling(Kind::HttpTrigger, name);
            goal.removed
                .extend(now.keys().filter(|name| !then.contains_key(*name)).map(id));
            goal.project = goal
                .project
                .with_objects(then.into_iter().map(|(name, spec)| {
                    let live = triggers
                        .iter()
                        .find(|it| it.name() == name && now.contains_key(&name));
                    let metadata =
                        json!({"metadata": {"name": name, "namespace": self.id.namespace}});
                    let mut trigger = live
                        .cloned()
                        .unwrap_or(Manifest::of_kind(Kind::HttpTrigger, metadata));
                    trigger.set(SPEC, spec);
                    match live {
                        Some(live) => DesiredObject::edit(live.clone(), trigger),
                        None => DesiredObject::new(trigger),
                    }
                }));
        }
        self.cluster().deploy(goal).await
    }

    fn refuse_other_runtime(&self, loaded: &Loaded, previous: &Revision) -> Result<()> {
        let environment = loaded.environment.as_ref();
        let image = environment.map(|environment| environment_spec(environment).runtime.image);
        match Runtime::from_image(&previous.image)
            .zip(image.as_deref().and_then(Runtime::from_image))
        {
            Some((then, now)) if then != now => Err(Error::new(
                ErrorKind::Unsupported,
                format!("its previous code ran on {then}, and it is now on {now}"),
            )
            .with_object(self.id.clone())
            .with_help("deploy that code again instead")),
            _ => Ok(()),
        }
    }
}
