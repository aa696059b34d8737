//! Operations on a function that is on the cluster.

mod call;
mod clone;
mod delete;
mod describe;
mod edit;
mod list;
mod reshape;
mod revisions;
mod rollback;
mod syntax;
mod update;

use fission_client::{LogLine, LogOptions, PodSelector};
use fission_package::{ArchiveRole, Contents, Digest};
use fission_project::{FunctionDraft, Owner};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Release, Result};
use futures::stream::BoxStream;

use crate::Fission;
use crate::cluster::Cluster;
use crate::diff::Comparison;
use crate::diversion::undiverted;
use crate::fields::{
    ARCHIVES, BUILD_COMMAND, archive, environment_spec, functions_of, is_terminating, loaded_by,
};
use crate::lock::Turn;

pub(crate) use delete::CALLERS;
pub use describe::{FunctionInfo, Readiness};

/// A handle to one function on the cluster, whichever tool deployed it. See [`Fission::function`].
///
/// Each change is a deploy: it is checked, waited for, and undone on failure. New code goes into a new
/// package, so a package that other functions share is never changed.
#[derive(Clone, Debug)]
pub struct FunctionHandle {
    fission: Fission,
    id: ObjectId,
    expected_version: Option<String>,
}

/// A function as read, with what it refers to.
pub(crate) struct Loaded {
    pub(crate) function: Manifest,
    pub(crate) environment: Option<Manifest>,
    package: Option<Manifest>,
    release: Release,
}

impl FunctionHandle {
    pub(crate) fn new(fission: Fission, id: ObjectId) -> Self {
        Self {
            fission,
            id,
            expected_version: None,
        }
    }

    /// Its namespace and name.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// Makes each change fail with [`ErrorKind::Conflict`] unless the function still has this
    /// [`FunctionInfo::version`].
    #[must_use]
    pub fn if_version(mut self, version: impl Into<String>) -> Self {
        self.expected_version = Some(version.into());
        self
    }

    /// The log lines of its pods. See [`Client::logs`](fission_client::Client::logs).
    pub fn logs(&self, options: LogOptions) -> BoxStream<'static, Result<LogLine>> {
        let pods = PodSelector::function(&self.id.namespace, &self.id.name);
        self.cluster().client.logs(pods, options)
    }

    fn cluster(&self) -> &Cluster {
        &self.fission.cluster
    }

    async fn read(&self) -> Result<Manifest> {
        let missing = || {
            Error::new(ErrorKind::NotFound, "it does not exist")
                .with_object(self.id.clone())
                .with_help("check the name and the namespace")
        };
        let function = self.cluster().get(&self.id).await?;
        function.map(undiverted).ok_or_else(missing)
    }

    /// Waits for any running deploy of the function's owner, so that an edit starts from that deploy's result.
    async fn load_in_turn(&self) -> Result<Loaded> {
        let owner = match Owner::of(&self.read().await?) {
            Owner::Unmarked => Owner::function(&self.id.name),
            owner => owner,
        };
        if let Some(turn) = Turn::of(self.cluster(), &owner, &self.id.namespace) {
            self.cluster()
                .options
                .cancellation
                .guard(turn.wait())
                .await?;
        }
        self.load().await
    }

    pub(crate) async fn load(&self) -> Result<Loaded> {
        let function = self.read().await?;
        let mut found = self
            .cluster()
            .read(&Vec::from_iter(loaded_by(&function)))
            .await?;
        let loaded = Loaded::among(function, self.cluster().release().await?, |id| {
            found.remove(id)
        });
        if self
            .expected_version
            .as_ref()
            .is_some_and(|expected| *expected != loaded.version())
        {
            return Err(Error::new(
                ErrorKind::Conflict,
                "it has changed since that version was read",
            )
            .with_object(self.id.clone())
            .with_help("read it again, and redo the edit on what it holds now"));
        }
        Ok(loaded)
    }

    /// The objects of `kinds` that refer to this function. Kinds that the account may not list are left out.
    async fn referrers(&self, kinds: &[Kind]) -> Result<Vec<Manifest>> {
        let mut found = visible(self.cluster(), &self.id.namespace, kinds).await?;
        found.retain(|object| functions_of(object).contains(&self.id.name));
        Ok(found)
    }

    /// What a person would edit: the package's source, else its deployment.
    async fn code_of(&self, package: Option<&Manifest>) -> Result<(ArchiveRole, Contents)> {
        let found = ARCHIVES
            .into_iter()
            .find_map(|role| Some((role, archive(package?, role)?)));
        let (role, archive) = found.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "it has no package with code")
                .with_object(self.id.clone())
        })?;
        Ok((role, self.cluster().contents(&archive).await?))
    }

    /// Copies the code of `package` to `draft`. If the environment has no builder, that is the built archive.
    async fn copy_code(
        &self,
        package: Option<&Manifest>,
        loaded: &Loaded,
        draft: &mut FunctionDraft,
    ) -> Result<()> {
        let environment = loaded.environment.as_ref();
        let has_builder =
            environment.is_some_and(|found| environment_spec(found).builder_image().is_some());
        let (role, code) =
            match package.and_then(|package| archive(package, ArchiveRole::Deployment)) {
                Some(built) if !has_builder => (
                    ArchiveRole::Deployment,
                    self.cluster().contents(&built).await?,
                ),
                _ => self.code_of(package).await?,
            };
        draft.set_code(
            role,
            code,
            package.and_then(|package| package.text(BUILD_COMMAND)),
        );
        Ok(())
    }
}

/// Lists the objects of `kinds`, except those that are being deleted and kinds that the account may not list.
pub(crate) async fn visible(
    cluster: &Cluster,
    namespace: &str,
    kinds: &[Kind],
) -> Result<Vec<Manifest>> {
    let release = cluster.release().await?;
    let list = async |kind: Kind| match cluster.list(kind, namespace, None).await {
        Err(error) if error.kind() == ErrorKind::Forbidden => Ok(Vec::new()),
        found => found,
    };
    let mut lists = Vec::new();
    for kind in kinds {
        lists.extend((kind.since() <= release).then(|| list(*kind)));
    }
    let found = futures::future::try_join_all(lists).await?;
    Ok(found
        .into_iter()
        .flatten()
        .filter(|object| !is_terminating(object))
        .map(undiverted)
        .collect())
}

impl Loaded {
    fn among(
        function: Manifest,
        release: Release,
        mut find: impl FnMut(&ObjectId) -> Option<Manifest>,
    ) -> Self {
        Self {
            environment: function.environment_id().and_then(|id| find(&id)),
            package: function.package_id().and_then(|id| find(&id)),
            function,
            release,
        }
    }

    /// Changes with code, settings and variables, but not with what controllers write.
    fn version(&self) -> String {
        let normalised =
            |object: &Manifest| Comparison::of(object, self.release).normalised(object);
        let variables = fission_project::variables_of(&self.function, self.environment.as_ref());
        let parts = serde_json::json!([
            self.function.uid(),
            normalised(&self.function),
            self.package.as_ref().map(normalised),
            variables
        ]);
        Digest::of(parts.to_string()).to_string()
    }

    fn build_command(&self) -> Option<&str> {
        self.package.as_ref()?.text(BUILD_COMMAND)
    }
}
