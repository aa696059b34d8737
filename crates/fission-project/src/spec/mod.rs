//! Reads the spec directories of Fission's CLI.

mod archive;
mod base;
mod codes;
mod directory;
mod exclude;
mod glob;
mod loader;
mod manifests;
mod specignore;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use fission_package::Limits;
use fission_types::{Diagnostic, Result};
use fission_validate::ReadLimits;

pub(crate) use self::base::Base;
use self::directory::SpecDirectory;
use crate::{Preparation, Project, ProjectFile};
pub(crate) use codes::ABOUT_ARCHIVES;

const CONFIG_FILE: &str = "fission-deployment-config.yaml";
const CONFIG_KIND: &str = "DeploymentConfig";
const ARCHIVE_KIND: &str = "ArchiveUploadSpec";

/// Settings for [`Project::load_with`].
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub(crate) code_limits: Limits,
    read_limits: ReadLimits,
    pub(crate) excluded: Vec<PathBuf>,
    stage: Option<String>,
    pub(crate) preparation: Preparation,
}

impl LoadOptions {
    /// Loads this stage of a `fission.toml`, instead of its default stage.
    #[must_use]
    pub fn with_stage(mut self, stage: impl Into<String>) -> Self {
        self.stage = Some(stage.into());
        self
    }

    /// What is done about the `build` commands and dependencies of a `fission.toml`.
    #[must_use]
    pub fn with_preparation(mut self, preparation: Preparation) -> Self {
        self.preparation = preparation;
        self
    }

    /// Replaces the default limits on each archive.
    #[must_use]
    pub fn with_code_limits(mut self, limits: Limits) -> Self {
        self.code_limits = limits;
        self
    }

    /// Replaces the default limits on each YAML file.
    #[must_use]
    pub fn with_read_limits(mut self, limits: ReadLimits) -> Self {
        self.read_limits = limits;
        self
    }

    /// Keeps a file or folder out of every archive, such as the caller's own output.
    #[must_use]
    pub fn excluding(mut self, path: impl Into<PathBuf>) -> Self {
        self.excluded.push(path.into());
        self
    }
}

impl Project {
    /// Reads a project and scans its code. `path` is a folder with a [`fission.toml`](ProjectFile), whose `build`
    /// commands then run, a `fission spec` directory, or a folder that holds one as `specs/`.
    ///
    /// What is wrong in the files becomes [`Project::diagnostics`], so that one [`Project::check`]
    /// reports every problem. A project with such an error can be neither rendered nor deployed.
    ///
    /// ```
    /// use fission_project::Project;
    ///
    /// let folder = tempfile::tempdir()?;
    /// std::fs::create_dir(folder.path().join("specs"))?;
    /// std::fs::write(folder.path().join("hello.sh"), "echo hello")?;
    /// std::fs::write(folder.path().join("specs/all.yaml"), "
    /// kind: DeploymentConfig
    /// name: hello
    /// uid: 5d1e8a52-3c1b-4f0e-9a57-0c6f3b7d2e41
    /// ---
    /// kind: ArchiveUploadSpec
    /// name: script
    /// include: [hello.sh]
    /// ---
    /// kind: Package
    /// metadata: {name: hello}
    /// spec:
    ///   environment: {name: shell}
    ///   deployment: {url: 'archive://script'}
    /// ")?;
    ///
    /// let project = Project::load(folder.path())?;
    /// assert!(project.diagnostics().is_empty());
    /// assert_eq!(project.objects()[0].id().name, "hello");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` is missing, is not a folder, or holds no specs at all; and as [`ProjectFile::read`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &LoadOptions::default())
    }

    /// [`Project::load`] with options, such as the stage or other limits.
    ///
    /// # Errors
    ///
    /// As [`Project::load`].
    pub fn load_with(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
        if ProjectFile::is_at(&path) {
            return ProjectFile::read(path)?
                .stage(options.stage.as_deref())?
                .load(options);
        }
        loader::load(&SpecDirectory::open(path.as_ref())?, options)
    }

    /// The diagnostic for a skipped file or document that may hold objects. If there is one, the project may be
    /// incomplete, and must not be pruned.
    pub fn skipped_input(&self) -> Option<&Diagnostic> {
        let mut found = self.diagnostics().iter();
        self.unread_part()
            .or_else(|| found.find(|found| found.code == codes::SPEC_SKIPPED))
    }

    /// Whether `path` is a project for [`Project::load`], and not a function's code. A folder whose `specs/` holds only
    /// tests or other tools' YAML counts as code.
    pub fn detect(path: impl AsRef<Path>) -> bool {
        ProjectFile::is_at(&path)
            || SpecDirectory::open(path.as_ref()).is_ok_and(|directory| directory.holds_specs())
    }
}
