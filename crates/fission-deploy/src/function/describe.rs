use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use fission_package::{ArchiveRole, Contents, SourceFile};
use fission_project::{Owner, marks, variables_of};
use fission_types::{
    Environment, FissionKind, Function, HttpTrigger, KubernetesWatchTrigger, Manifest,
    MessageQueueTrigger, Package, Result, TimeTrigger,
};

use super::FunctionHandle;
use crate::history::{self, Revision};
use crate::objects::ENTRY_POINT;
use crate::tasks::blocking;

/// A function with everything around it.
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
    /// The variables that are set for it alone.
    pub variables: BTreeMap<String, String>,
    /// The code that it ran before, newest first.
    pub history: Vec<Revision>,
    /// Whose it is.
    pub owner: Owner,
    /// The function that it was cloned from.
    pub cloned_from: Option<String>,
    /// When it is to be removed.
    pub expires_at: Option<SystemTime>,
    /// Changes whenever its code, settings or variables do. See [`FunctionHandle::if_version`].
    pub version: String,
}

/// The values of variables stay out.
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
    /// [`ErrorKind::NotFound`](fission_types::ErrorKind::NotFound), and the client's errors.
    pub async fn describe(&self) -> Result<FunctionInfo> {
        let (loaded, http_triggers, time_triggers, queue_triggers, watch_triggers) = futures::try_join!(
            self.load(),
            self.triggers(),
            self.triggers(),
            self.triggers(),
            self.triggers()
        )?;
        let function = &loaded.function;
        Ok(FunctionInfo {
            function: function.decode()?,
            environment: loaded
                .environment
                .as_ref()
                .map(Manifest::decode)
                .transpose()?,
            package: loaded.package.as_ref().map(Manifest::decode).transpose()?,
            http_triggers,
            time_triggers,
            queue_triggers,
            watch_triggers,
            variables: variables_of(function, loaded.environment.as_ref()),
            history: history::read(function),
            owner: Owner::of(function),
            cloned_from: function.annotation(marks::CLONED_FROM).map(str::to_owned),
            expires_at: function
                .annotation(marks::EXPIRES_AT)
                .and_then(marks::parse_time),
            version: loaded.version(),
        })
    }

    /// Fetches its code: the package's source if it has one, else its deployment.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`](fission_types::ErrorKind::NotFound) if it has no package, and the
    /// errors of a download. An archive outside Fission's storage is refused unless the options allow it.
    pub async fn code(&self) -> Result<(ArchiveRole, Contents)> {
        self.code_of(self.load().await?.package.as_ref()).await
    }

    /// The file of its code to show a person: the entry point's, or else the likeliest. `None` for a
    /// container function, or code that holds no text.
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
        self.referrers(K::KIND)
            .await?
            .iter()
            .map(Manifest::decode)
            .collect()
    }
}
