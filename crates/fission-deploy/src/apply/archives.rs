//! Turns a step's code into the archives of a Package.

use fission_client::UploadOptions;
use fission_package::{Archive, Contents};
use fission_project::marks;
use fission_types::{Manifest, ObjectId, PackageArchive, Result};
use serde_json::json;

use super::{Apply, locked};
use crate::Event;
use crate::cluster::stored_id;
use crate::compare::{DEPLOYMENT, SOURCE, has_archive};
use crate::objects::archive_at;
use crate::plan::{Step, built_with, digest_mark};
use crate::tasks::blocking;

impl Apply<'_> {
    /// The step's package with its new code packed, and inlined or uploaded. An upload that no
    /// Package refers to is safe from the pruner for a minute only, so write it at once.
    pub(super) async fn with_archives(&self, step: &Step) -> Result<Manifest> {
        let mut package = step.target.clone();
        let mut packed = Vec::new();
        for (pointer, code) in &step.code {
            packed.push((*pointer, code, self.pack(step.id(), code).await?));
        }
        for (pointer, code, archive) in packed {
            package.set(pointer, json!(self.store(step.id(), &archive).await?));
            let (key, value) = digest_mark(pointer, code.digest(), &archive.sha256().to_string());
            package.set_annotation(key, value);
        }
        let environment = package
            .environment_id()
            .and_then(|id| self.journal.current(&id));
        if let Some(environment) = environment.filter(|_| step.builds) {
            package.set_annotation(marks::BUILT_WITH, built_with(&environment));
            package.remove_annotation(marks::DEPLOYMENT_DIGEST);
        }
        if !has_archive(&package, SOURCE) {
            package.remove_annotation(marks::SOURCE_DIGEST);
            package.remove_annotation(marks::BUILT_WITH);
        }
        Ok(package)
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

    /// Whether the pruner took an upload of this step before `written` referred to it.
    pub(super) async fn lost_upload(&self, step: &Step, written: &Manifest) -> bool {
        let lost = self.cluster.lost_archives(&[written]).await;
        step.code
            .iter()
            .any(|(pointer, _)| lost.contains(&(written.id(), pointer)))
    }

    /// Keeps a copy of the stored archives of a package that is about to stop referring to them.
    pub(super) async fn back_up(&self, package: &Manifest) {
        for pointer in [SOURCE, DEPLOYMENT] {
            // One that cannot be read now could not be served either.
            if let Some((id, archive)) =
                stored_id(package, pointer).zip(archive_at(package, pointer))
                && let Ok(copy) = self.cluster.fetch(&archive).await
            {
                locked(&self.journal.backups).insert(id, copy);
            }
        }
    }
}
