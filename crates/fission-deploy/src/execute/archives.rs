//! Turns a step's code into the archives of a Package.

use fission_client::{Registry, UploadOptions};
use fission_package::{Archive, ArchiveRole, Contents};
use fission_project::{fits_an_image, marks};
use fission_types::{Error, ErrorKind, Manifest, ObjectId, PackageArchive, Result};
use serde_json::json;

use super::Run;
use crate::Event;
use crate::cluster::stored_id;
use crate::fields::{ARCHIVES, archive, archive_field, has_archive};
use crate::images::repository_of;
use crate::plan::{NewCode, Step, built_with, pruned_blindly};
use crate::snapshot::{checksum_of, digest_mark};
use crate::tasks::{blocking, locked};

impl Run<'_> {
    /// Packs the step's new code, and returns its package with the archives inlined, uploaded or pushed. Write
    /// the package at once: Fission's pruner spares an unreferenced upload for one minute only.
    pub(super) async fn with_archives(&self, step: &Step, code: &NewCode) -> Result<Manifest> {
        let (id, mut package) = (step.id(), step.target.clone());
        let (mut packed, mut stored) = (Vec::new(), Vec::new());
        for (role, contents) in &code.archives {
            match self.registry_for(&package, *role, contents) {
                Some(registry) => stored.push((
                    *role,
                    contents,
                    self.push(registry, &package, contents).await?,
                )),
                None => packed.push((*role, contents, self.pack(&id, contents).await?)),
            }
        }
        for (role, contents, archive) in packed {
            stored.push((role, contents, self.store(&id, &archive).await?));
        }
        for (role, contents, archive) in stored {
            let (key, value) = digest_mark(
                role,
                contents.digest(),
                &checksum_of(&archive).unwrap_or_default(),
            );
            package.set(archive_field(role), json!(archive));
            package.set_annotation(key, value);
        }
        let environment = package
            .environment_id()
            .and_then(|id| self.journal.current(&id));
        if let Some(environment) = environment.filter(|_| code.builds) {
            package.set_annotation(marks::BUILT_WITH, built_with(&environment));
            package.remove_annotation(marks::DEPLOYMENT_DIGEST);
        }
        if !has_archive(&package, ArchiveRole::Source) {
            package.remove_annotation(marks::SOURCE_DIGEST);
            package.remove_annotation(marks::BUILT_WITH);
        }
        Ok(package)
    }

    /// The registry to push `code` to, if any. A deploy record is never pushed, since it holds variables' values.
    fn registry_for(
        &self,
        package: &Manifest,
        role: ArchiveRole,
        code: &Contents,
    ) -> Option<&Registry> {
        let environment = package.environment_id();
        let environment = environment.and_then(|id| self.work.future(self.snapshot, &id));
        let is_code = role == ArchiveRole::Deployment && package.label(marks::RECORD_OF).is_none();
        (self.cluster.options.registry.as_ref())
            .filter(|_| is_code && fits_an_image(code, environment))
    }

    async fn push(
        &self,
        registry: &Registry,
        package: &Manifest,
        code: &Contents,
    ) -> Result<PackageArchive> {
        let pushed = registry.push(&repository_of(package), code).await;
        let pushed = pushed.map_err(|error| error.with_object(package.id()))?;
        locked(&self.report).uploaded_bytes += pushed.bytes;
        Ok(pushed.archive)
    }

    async fn pack(&self, package: &ObjectId, code: &Contents) -> Result<Archive> {
        let (code, options, id) = (code.clone(), self.cluster.options.clone(), package.clone());
        let packing = blocking(move || {
            code.pack_with_progress(|done, total| {
                options.emit(Event::Packing {
                    package: id.clone(),
                    done,
                    total,
                })
            })
        });
        packing
            .await
            .map_err(|error| error.with_object(package.clone()))
    }

    async fn store(&self, package: &ObjectId, archive: &Archive) -> Result<PackageArchive> {
        if archive.is_literal() {
            return Ok(PackageArchive::from_literal(archive.to_bytes()?));
        }
        if self.work.pruned_blindly.contains(&package.namespace) {
            return Err(pruned_blindly(package));
        }
        let (options, id) = (self.cluster.options.clone(), package.clone());
        let progress = move |done, total| {
            options.emit(Event::Uploading {
                package: id.clone(),
                done,
                total,
            })
        };
        let stored = self
            .cluster
            .client
            .storage()
            .upload(archive, UploadOptions::default().with_progress(progress))
            .await;
        let stored = stored.map_err(|error| error.with_object(package.clone()))?;
        locked(&self.report).uploaded_bytes += archive.size();
        Ok(stored.to_package_archive())
    }

    /// Whether the pruner deleted an upload of `code` before `written` referred to it.
    pub(super) async fn lost_upload(&self, code: &NewCode, written: &Manifest) -> bool {
        let lost = self.cluster.lost_archives(&[written]).await;
        let mut roles = code.archives.iter().map(|(role, _)| *role);
        roles.any(|role| lost.contains(&(written.id(), role)))
    }

    /// Downloads a package's stored archives before they are replaced, so that an undo can upload them again.
    pub(super) async fn back_up(&self, package: &Manifest) {
        for role in ARCHIVES {
            // An archive that cannot be read now could not be served either.
            if let Some((id, archive)) = stored_id(package, role).zip(archive(package, role))
                && let Ok(copy) = self.cluster.fetch(&archive).await
            {
                locked(&self.backups).insert(id, copy);
            }
        }
    }

    /// Restores from its backup each archive of `object` that the pruner has deleted.
    pub(super) async fn with_archives_stored(&self, mut object: Manifest) -> Result<Manifest> {
        for (_, role) in self.cluster.lost_archives(&[&object]).await {
            let backup =
                stored_id(&object, role).and_then(|id| locked(&self.backups).get(&id).cloned());
            let lost = || {
                Error::new(
                    ErrorKind::NotFound,
                    "its earlier archive is no longer in storage",
                )
            };
            let storage = self.cluster.client.storage();
            let stored = storage
                .upload(&backup.ok_or_else(lost)?, UploadOptions::default())
                .await?;
            object.set(archive_field(role), json!(stored.to_package_archive()));
        }
        Ok(object)
    }
}
