//! Returning a function to code that it ran before.

use fission_project::{DesiredObject, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, Result, Runtime};
use serde_json::json;

use super::{FunctionHandle, Loaded};
use crate::Report;
use crate::fields::{
    BUILDER, CONFIG_MAPS, ENTRY_POINT, IMAGE, PACKAGE_NAME, SECRETS, environment_spec, put,
};
use crate::history::{self, Revision};

impl FunctionHandle {
    /// Returns it to its previous code, with the entry point, image, variables and mounts that
    /// it last ran with. Another rollback goes a step further back.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if no earlier code is kept, [`ErrorKind::Unsupported`] if that ran on
    /// another runtime, and as [`FunctionHandle::replace_code`].
    pub async fn rollback(&self) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let (previous, package) = self.previous_revision(&loaded).await?;
        self.refuse_other_runtime(&loaded, &previous)?;

        let mut draft = loaded.draft();
        let function = draft.function_mut();
        function.set(PACKAGE_NAME, previous.package.as_str());
        function.set(ENTRY_POINT, previous.entry_point.as_str());
        if let Some(left) = Revision::current(&loaded.function, loaded.environment.as_ref()) {
            let kept = self.cluster().options.kept_revisions;
            let left = Revision {
                rolled_back: true,
                ..left
            };
            history::record(function, left, kept);
        }
        if let Some(settings) = previous.settings {
            put(function, SECRETS, settings.secrets);
            put(function, CONFIG_MAPS, settings.configmaps);
            draft.set_variables(&settings.variables, loaded.release)?;
        }
        if let Some(environment) = draft
            .own_environment_mut()
            .filter(|_| !previous.image.is_empty())
        {
            environment.set(IMAGE, previous.image);
            // Another builder would build the earlier source again, for the later image.
            if let Some((image, command)) = package
                .annotation(marks::BUILT_WITH)
                .and_then(|it| it.split_once(' '))
            {
                let mut builder = environment_spec(environment).builder.unwrap_or_default();
                builder.command = Some(command.to_owned()).filter(|it| !it.is_empty());
                environment.set(BUILDER, json!(builder.with_image(image)));
            }
        }
        let built_for = package.environment_id();
        if built_for.as_ref().map(|id| id.name.as_str()) == draft.environment_name() {
            let unchanged = DesiredObject::edit(package.clone(), package);
            return self
                .commit(draft.into_project()?.with_object(unchanged))
                .await;
        }
        // The function has moved to another environment since, so it gets a copy of that code.
        self.copy_code(Some(&package), &loaded, &mut draft).await?;
        self.commit(draft.into_project()?).await
    }

    async fn previous_revision(&self, loaded: &Loaded) -> Result<(Revision, Manifest)> {
        let is_earlier = |revision: &Revision| {
            !revision.rolled_back && loaded.function.text(PACKAGE_NAME) != Some(&revision.package)
        };
        let Some(revision) = history::read(&loaded.function).into_iter().find(is_earlier) else {
            return Err(Error::new(ErrorKind::NotFound, "it has no earlier code to return to")
                .with_object(self.id.clone())
                .with_help("earlier code is kept from the second deploy of a single function on; for a spec project, deploy the older files"));
        };
        let id = self.id.sibling(Kind::Package, &revision.package);
        match self.cluster().get(&id).await? {
            Some(package) => Ok((revision, package)),
            None => {
                let message = "it held the previous code, and has been deleted";
                Err(Error::new(ErrorKind::NotFound, message)
                    .with_object(id)
                    .with_help("deploy that code again instead"))
            }
        }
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
