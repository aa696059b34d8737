use std::collections::BTreeMap;
use std::time::SystemTime;

use fission_package::{ArchiveRole, Code, Contents, Shape};
use fission_project::{FunctionDraft, Project, Variable, marks, variables_of};
use fission_types::{Error, ErrorKind, Result};

use super::{FunctionHandle, Loaded};
use crate::Report;
use crate::fields::{ENTRY_POINT, has_archive};
use crate::plan::Goal;
use crate::tasks::blocking;

impl FunctionHandle {
    /// Replaces the function's code, and its entry point if one is given. If the current package was
    /// built from source, the new code is built too.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], and as [`Fission::deploy`](crate::Fission::deploy).
    pub async fn replace_code(&self, code: Code, entry_point: Option<&str>) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let is_built = loaded
            .package
            .as_ref()
            .is_some_and(|package| has_archive(package, ArchiveRole::Source));
        let (role, code) = if is_built {
            (ArchiveRole::Source, code.zipped())
        } else {
            (ArchiveRole::Deployment, code)
        };
        let mut draft = loaded.draft();
        draft.set_code(
            role,
            blocking(move || code.scan()).await?,
            loaded.build_command(),
        );
        if let Some(entry_point) = entry_point {
            draft.function_mut().set(ENTRY_POINT, entry_point);
            draft
                .function_mut()
                .set_annotation(marks::CHOSEN_ENTRY_POINT, "true");
        }
        self.commit(draft.into_project()?).await
    }

    /// Replaces or adds one file of its code, and keeps the others.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::code`], [`Contents::with_file`] and [`FunctionHandle::replace_code`].
    pub async fn replace_file(
        &self,
        path: impl Into<String>,
        bytes: impl Into<Vec<u8>>,
    ) -> Result<Report> {
        let (path, bytes) = (path.into(), bytes.into());
        self.edit_code(move |code, _| code.with_file(&path, bytes))
            .await
    }

    /// Replaces the file that [`FunctionHandle::source`] shows, and keeps the others.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if its archive holds no text, and as [`FunctionHandle::replace_file`].
    pub async fn replace_source(&self, text: impl Into<String>) -> Result<Report> {
        let text = text.into();
        self.edit_code(move |code, entry_point| {
            let lone_file = code
                .entries()
                .first()
                .filter(|_| code.shape() == Shape::File)
                .map(|entry| entry.path().to_owned());
            let path = lone_file.or_else(|| Some(code.main_source(entry_point)?.path));
            let no_text = || {
                Error::new(
                    ErrorKind::InvalidInput,
                    "its archive holds no source text to replace",
                )
                .with_help("replace the whole of its code")
            };
            code.with_file(&path.ok_or_else(no_text)?, text)
        })
        .await
    }

    /// Replaces the function's own variables. Those that come from a Secret stay.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for an invalid name or value, [`ErrorKind::Unsupported`] if the
    /// runtime does not pass variables to the code, and as [`FunctionHandle::replace_code`].
    pub async fn set_variables(&self, variables: BTreeMap<String, String>) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let mut draft = loaded.draft();
        let mut all = variables_of(&loaded.function, loaded.environment.as_ref());
        all.retain(|_, variable| matches!(variable, Variable::Source(_)));
        all.extend(
            variables
                .into_iter()
                .map(|(name, text)| (name, Variable::Text(text))),
        );
        draft.set_variables(&all, loaded.release)?;
        // A package belongs to one environment, so the code moves too.
        if draft.environment_name()
            != loaded
                .environment
                .as_ref()
                .map(|environment| environment.name())
        {
            self.copy_code(loaded.package.as_ref(), &loaded, &mut draft)
                .await?;
        }
        self.commit(draft.into_project()?).await
    }

    /// Sets or clears the time after which [`Fission::remove_expired`](crate::Fission::remove_expired) deletes it.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::replace_code`].
    pub async fn set_expiry(&self, time: Option<SystemTime>) -> Result<Report> {
        let mut draft = self.load_in_turn().await?.draft();
        match time {
            Some(time) => draft
                .function_mut()
                .set_annotation(marks::EXPIRES_AT, marks::format_time(time)?),
            None => draft.function_mut().remove_annotation(marks::EXPIRES_AT),
        }
        self.commit(draft.into_project()?).await
    }

    /// Replaces the function's pods without losing a call.
    ///
    /// # Errors
    ///
    /// As [`Fission::restart`](crate::Fission::restart).
    pub async fn restart(&self) -> Result<Report> {
        self.load().await?;
        self.fission.restart(&[&self.id.name]).await
    }

    async fn edit_code(
        &self,
        change: impl FnOnce(Contents, &str) -> Result<Contents> + Send + 'static,
    ) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let (role, code) = self.code_of(loaded.package.as_ref()).await?;
        let entry_point = loaded
            .function
            .text(ENTRY_POINT)
            .unwrap_or_default()
            .to_owned();
        let digest = code.digest();
        let edited = blocking(move || change(code, &entry_point)).await?;
        let mut draft = loaded.draft();
        if edited.digest() != digest {
            draft.set_code(role, edited, loaded.build_command());
        }
        self.commit(draft.into_project()?).await
    }

    /// Deploys an edit. The project holds only the edited objects, so pruning must stay off.
    pub(super) async fn commit(&self, project: Project) -> Result<Report> {
        self.cluster().deploy(Goal::new(project, false)).await
    }
}

impl Loaded {
    pub(super) fn draft(&self) -> FunctionDraft {
        FunctionDraft::edit(self.function.clone(), self.environment.clone())
    }
}
