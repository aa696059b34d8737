//! Plans the Package that records a project's deploy, and chooses which older records to keep.

use std::collections::BTreeSet;

use fission_package::{ArchiveRole, Code, Digest};
use fission_project::{Owner, derived_name, marks};
use fission_types::{Kind, Manifest, ObjectId, Result};
use serde_json::json;

use super::{NewCode, Planner, Step, Write};
use crate::records::{OBJECTS_FILE, Record, record_label, records};

impl Planner<'_> {
    /// Returns the records that stay.
    pub(super) fn plan_record(&mut self) -> Result<BTreeSet<ObjectId>> {
        let project = &self.goal.project;
        let (Owner::Project { name, .. }, Some(first)) =
            (project.owner(), project.objects().first())
        else {
            return Ok(BTreeSet::new());
        };
        if !self.goal.prune {
            return Ok(BTreeSet::new());
        }
        let mut declared = Vec::from_iter(project.objects().iter().map(|it| it.manifest().clone()));
        declared.sort_by_cached_key(Manifest::id);
        let packages = declared.extract_if(.., |object| object.kind() == Kind::Package);
        let packages = Vec::from_iter(packages.map(|package| package.name().to_owned()));
        declared
            .iter_mut()
            .for_each(|object| object.remove_annotation(marks::EXPIRES_AT));
        let mut objects = json!(declared);
        objects.sort_all_objects();
        let objects = objects.to_string();
        let digest = Digest::of(&objects).to_string();

        let earlier = records(project.owner(), self.snapshot.of_kind(Kind::Package));
        let latest = earlier.first().map(|(record, _)| record);
        let mut kept = self.options.kept_records();
        if latest.is_some_and(|latest| latest.digest == digest) {
            kept += 1;
        } else {
            let record = Record {
                deploy: self.entry_after(latest.map_or(0, |it| it.deploy.number)),
                restores: self.goal.restores,
                digest,
                packages,
            };
            let label = record_label(name);
            let metadata = json!({
                "name": derived_name(&format!("{name}-deploy-{}", record.deploy.number), &[&label]),
                "namespace": first.manifest().namespace(),
                "labels": {marks::RECORD_OF: label},
            });
            // Fission demands an environment's name, and looks it up only for a build.
            let environment = json!({"name": "none", "namespace": first.manifest().namespace()});
            let package = json!({"metadata": metadata, "spec": {"environment": environment}});
            let mut package = Manifest::of_kind(Kind::Package, package);
            marks::write_json(&mut package, marks::REVISION, &record);
            project.owner().mark(&mut package);
            let code = NewCode {
                archives: vec![(
                    ArchiveRole::Deployment,
                    Code::files([(OBJECTS_FILE, objects)]).scan()?,
                )],
                builds: false,
            };
            self.work.record = Some((
                Step::new(Write::Create, package, &self.snapshot.behaviour),
                code,
            ));
        }
        Ok(earlier
            .iter()
            .take(kept)
            .map(|(_, package)| package.id())
            .collect())
    }
}
