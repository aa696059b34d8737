//! The reads that planning and applying share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fission_client::{
    Client, DownloadOptions, ListOptions, Registry, ResourceApi, ResourceApiExt, StoredArchive,
};
use fission_package::{Archive, ArchiveRole, Contents};
use fission_types::{
    Error, ErrorKind, Kind, Manifest, ObjectId, OciArchive, PackageArchive, Release, Result,
};

use crate::DeployOptions;
use crate::fields::{ARCHIVES, archive_url, is_terminating};
use crate::tasks::{blocking, run_all};

/// Up to this many objects of a kind are read by name, and more by one list.
pub(crate) const FEW: usize = 4;

/// The outcome of an optional request, which the account may lack the permission for.
#[derive(Clone, Debug)]
pub(crate) enum Seen<T> {
    Yes(T),
    /// The error's message, which names the missing permission.
    Denied(String),
}

impl<T> Seen<T> {
    pub(crate) fn ok(self) -> Option<T> {
        match self {
            Self::Yes(value) => Some(value),
            Self::Denied(_) => None,
        }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        match self {
            Self::Yes(value) => Some(value),
            Self::Denied(_) => None,
        }
    }
}

pub(crate) fn seen<T>(outcome: Result<T>) -> Result<Seen<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Unsupported) => {
            Ok(Seen::Denied(error.message().to_owned()))
        }
        outcome => outcome.map(Seen::Yes),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Cluster {
    pub(crate) client: Client,
    pub(crate) options: DeployOptions,
}

impl Cluster {
    pub(crate) fn api(&self) -> Arc<dyn ResourceApi> {
        self.client.resource_api()
    }

    pub(crate) fn namespace(&self) -> &str {
        self.client.namespace()
    }

    pub(crate) async fn release(&self) -> Result<Release> {
        Ok(self.client.server().await?.release())
    }

    /// An object that is being deleted counts as gone.
    pub(crate) async fn get(&self, id: &ObjectId) -> Result<Option<Manifest>> {
        let found = self
            .api()
            .get(id)
            .await?
            .map(Manifest::without_managed_fields);
        Ok(found.filter(|object| !is_terminating(object)))
    }

    pub(crate) async fn list(
        &self,
        kind: Kind,
        namespace: &str,
        selector: Option<&str>,
    ) -> Result<Vec<Manifest>> {
        let all = ListOptions::default().with_omit_managed_fields(true);
        let options = selector
            .into_iter()
            .fold(all, ListOptions::with_label_selector);
        self.api().list_all(kind, namespace.into(), options).await
    }

    /// Reads the objects among `ids` that exist, including those that are being deleted.
    pub(crate) async fn read(&self, ids: &[ObjectId]) -> Result<BTreeMap<ObjectId, Manifest>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for id in ids {
            groups
                .entry((id.kind, id.namespace.as_str()))
                .or_default()
                .push(id);
        }
        let mut reads = Vec::new();
        for group in groups.into_values() {
            match group.first() {
                Some(first) if group.len() > FEW => reads.push(self.read_one_or_all(first, true)),
                _ => reads.extend(group.into_iter().map(|id| self.read_one_or_all(id, false))),
            }
        }
        let wanted: BTreeSet<_> = ids.iter().collect();
        let found = run_all(self.options.concurrency, reads)
            .await?
            .into_iter()
            .flatten();
        Ok(found
            .map(|object| (object.id(), object))
            .filter(|(id, _)| wanted.contains(id))
            .collect())
    }

    async fn read_one_or_all(&self, id: &ObjectId, all: bool) -> Result<Vec<Manifest>> {
        if all {
            self.list(id.kind, &id.namespace, None).await
        } else {
            let found = self.api().get(id).await?;
            Ok(Vec::from_iter(found.map(Manifest::without_managed_fields)))
        }
    }

    pub(crate) async fn fetch(&self, archive: &PackageArchive) -> Result<Archive> {
        let options = DownloadOptions::default()
            .with_limits(self.options.limits.clone())
            .with_allow_foreign_url(self.options.foreign_urls);
        self.client.fetch_archive(archive, options).await
    }

    pub(crate) async fn contents(&self, archive: &PackageArchive) -> Result<Contents> {
        if let Some(image) = &archive.oci {
            return self
                .registry_of(image)?
                .pull(image, &self.options.limits)
                .await;
        }
        let archive = self.fetch(archive).await?;
        let limits = self.options.limits.clone();
        blocking(move || archive.contents_with_limits(&limits)).await
    }

    /// A Package can name any host, so only the configured registry is contacted unless foreign URLs are allowed.
    pub(crate) fn registry_of(&self, image: &OciArchive) -> Result<Registry> {
        match &self.options.registry {
            Some(registry) if registry.holds(image) => Ok(registry.clone()),
            _ if self.options.foreign_urls => Registry::of(image),
            _ => {
                let message = format!("its code is in the image {:?}", image.image);
                Err(Error::new(ErrorKind::Unsupported, message)
                    .with_help("give the registry that holds it, or allow foreign URLs"))
            }
        }
    }

    /// The archives of `packages` that storage no longer has. An archive that cannot be checked counts as present.
    pub(crate) async fn lost_archives(
        &self,
        packages: &[&Manifest],
    ) -> BTreeSet<(ObjectId, ArchiveRole)> {
        let mut doubtful = Vec::new();
        for package in packages {
            doubtful.extend(
                ARCHIVES
                    .into_iter()
                    .filter_map(|role| Some((package.id(), role, stored_id(package, role)?))),
            );
        }
        let storage = self.client.storage();
        if doubtful.len() > FEW {
            let Ok(stored) = storage.list().await else {
                return BTreeSet::new();
            };
            let stored = BTreeSet::from_iter(stored);
            doubtful.retain(|(_, _, id)| !stored.contains(id));
        }
        let mut lost = BTreeSet::new();
        for (package, role, id) in doubtful {
            match storage.exists(&id).await {
                Ok(true) => {}
                Ok(false) => drop(lost.insert((package, role))),
                Err(_) => break,
            }
        }
        lost
    }
}

/// The id of a package's archive in Fission's storage, if it is stored there.
pub(crate) fn stored_id(package: &Manifest, role: ArchiveRole) -> Option<String> {
    StoredArchive::id_in(archive_url(package, role)?)
}
