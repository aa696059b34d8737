use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use fission_package::{ArchiveRole, Contents, SourceFile};
use fission_project::{Owner, marks, texts, variables_of};
use fission_types::{
    BuildStatus, Environment, Error, ErrorKind, ExecutorType, FissionKind, Function, HttpTrigger,
    Kind, KubernetesWatchTrigger, Manifest, MessageQueueTrigger, Package, Result, TimeTrigger,
};

use super::{FunctionHandle, Loaded};
use crate::Report;
use crate::fields::ENTRY_POINT;
use crate::history::{self, Revision};
use crate::tasks::blocking;

pub(super) const TRIGGER_KINDS: [Kind; 4] = [
    Kind::HttpTrigger,
    Kind::TimeTrigger,
    Kind::MessageQueueTrigger,
    Kind::KubernetesWatchTrigger,
];

/// A function with its environment, package, triggers and history.
#[derive(Clone)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The function, with its status.
    pub function: Function,
    /// Its environment, if that exists.
    pub environment: Option<Environment>,
    /// Its package, with the build's status and log, if that exists.
    pub package: Option<Package>,
    /// The routes that lead to it.
    pub http_triggers: Vec<HttpTrigger>,
    /// Its schedules.
    pub time_triggers: Vec<TimeTrigger>,
    /// Its queue triggers.
    pub queue_triggers: Vec<MessageQueueTrigger>,
    /// Its watch triggers.
    pub watch_triggers: Vec<KubernetesWatchTrigger>,
    /// The variables that are set for it alone, without those that come from a Secret.
    pub variables: BTreeMap<String, String>,
    /// The code that it ran before, newest first.
    pub history: Vec<Revision>,
    /// The owner that deployed it.
    pub owner: Owner,
    /// The function that it was cloned from.
    pub cloned_from: Option<String>,
    /// When it expires. See [`Fission::remove_expired`](crate::Fission::remove_expired).
    pub expires_at: Option<SystemTime>,
    /// Changes whenever its code, settings or variables do. See [`FunctionHandle::if_version`].
    pub version: String,
}

impl FunctionInfo {
    /// Its routes as text, such as `GET,POST shop.example/items`.
    pub fn routes(&self) -> Vec<String> {
        self.http_triggers
            .iter()
            .map(super::call::route_text)
            .collect()
    }

    /// Whether Fission has what it needs to run the function.
    pub fn readiness(&self) -> Readiness {
        match (&self.environment, &self.package) {
            _ if self.function.spec.executor() == ExecutorType::Container => Readiness::Ready,
            (Some(_), Some(package)) => Readiness::of_package(package),
            _ => Readiness::Broken,
        }
    }
}

/// Whether a function can run, judging by its objects. Only a call proves that its code works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Readiness {
    /// Its code is ready to be loaded.
    Ready,
    /// Its package is being built, or waits to be.
    Building,
    /// The build of its package failed.
    Failed,
    /// Its environment or its package does not exist.
    Broken,
}

impl Readiness {
    /// What a package's build status means for the functions that use it.
    pub fn of_package(package: &Package) -> Self {
        match package.build_status() {
            Some(status) if status.is_ready() => Self::Ready,
            Some(BuildStatus::Failed) => Self::Failed,
            _ => Self::Building,
        }
    }

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Building => "building",
            Self::Failed => "failed",
            Self::Broken => "broken",
        }
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Leaves out the values of variables.
impl fmt::Debug for FunctionInfo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("FunctionInfo")
            .field("id", &self.function.id())
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}

impl FunctionHandle {
    /// Reads the function, what it refers to, and its triggers.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], and the client's errors.
    pub async fn describe(&self) -> Result<FunctionInfo> {
        let (loaded, triggers) = futures::try_join!(self.load(), self.referrers(&TRIGGER_KINDS))?;
        loaded.describe(&triggers)
    }

    /// Describes the function as it was at the end of the change that returned `report`. Only its
    /// triggers are read again.
    ///
    /// Use this to get the version for a further edit. [`FunctionHandle::describe`] may already see
    /// someone else's change, which that edit would then overwrite without a conflict.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the function is not in the report, and the client's errors.
    pub async fn describe_after(&self, report: &Report) -> Result<FunctionInfo> {
        let function = report.object(&self.id).cloned().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "the function is not in this report")
                .with_object(self.id.clone())
        })?;
        let triggers = self.referrers(&TRIGGER_KINDS).await?;
        let release = self.cluster().release().await?;
        Loaded::among(function, release, |id| report.object(id).cloned()).describe(&triggers)
    }

    /// Fetches its code: the package's source if it has one, else its deployment.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if it has no package, and the
    /// errors of a download. An archive outside Fission's storage is refused unless the options allow it.
    pub async fn code(&self) -> Result<(ArchiveRole, Contents)> {
        self.code_of(self.load().await?.package.as_ref()).await
    }

    /// The function's main source file, for display: the entry point's file, or else the best guess.
    /// `None` for a container function, or if the code has no text file.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::code`].
    pub async fn source(&self) -> Result<Option<SourceFile>> {
        let loaded = self.load().await?;
        let Some(package) = &loaded.package else {
            return Ok(None);
        };
        let (_, code) = self.code_of(Some(package)).await?;
        blocking(
            move || Ok(code.main_source(loaded.function.text(ENTRY_POINT).unwrap_or_default())),
        )
        .await
    }

    pub(super) async fn triggers<K: FissionKind>(&self) -> Result<Vec<K>> {
        decoded(&self.referrers(&[K::KIND]).await?)
    }
}

impl Loaded {
    pub(super) fn describe(&self, triggers: &[Manifest]) -> Result<FunctionInfo> {
        let function = &self.function;
        Ok(FunctionInfo {
            function: function.decode()?,
            environment: self
                .environment
                .as_ref()
                .map(Manifest::decode)
                .transpose()?,
            package: self.package.as_ref().map(Manifest::decode).transpose()?,
            http_triggers: decoded(triggers)?,
            time_triggers: decoded(triggers)?,
            queue_triggers: decoded(triggers)?,
            watch_triggers: decoded(triggers)?,
            variables: texts(variables_of(function, self.environment.as_ref())),
            history: history::earlier_code(function, &history::read(function)),
            owner: Owner::of(function),
            cloned_from: function.annotation(marks::CLONED_FROM).map(str::to_owned),
            expires_at: marks::expiry_of(function),
            version: self.version(),
        })
    }
}

fn decoded<K: FissionKind>(objects: &[Manifest]) -> Result<Vec<K>> {
    objects
        .iter()
        .filter(|object| object.kind() == K::KIND)
        .map(Manifest::decode)
        .collect()
}
