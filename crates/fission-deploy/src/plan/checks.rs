//! Runs the validators with what was read from the cluster.

use std::collections::{BTreeMap, BTreeSet};

use fission_project::{DesiredObject, Owner, Project};
use fission_types::{
    BuildStatus, Diagnostic, Error, ErrorKind, Kind, Manifest, ObjectId, Release, Result,
};
use fission_validate::Surroundings;
use serde_json::Value;

use super::Planner;
use super::package::ROLES;
use crate::Action;
use crate::cluster::Cluster;
use crate::compare::{DEPLOYMENT, SOURCE, has_archive};
use crate::objects::{archive_at, build_status, loaded_by};
use crate::tasks::{blocking, run_all};

/// A project that did not load whole cannot be compared with anything. It is refused with all
/// that an offline check finds.
pub(super) async fn refuse_unreadable(cluster: &Cluster, project: &Project) -> Result<()> {
    if !project.diagnostics().iter().any(Diagnostic::is_error) {
        return Ok(());
    }
    let (project, checker) = (project.clone(), cluster.options.checker(Release::default()));
    blocking(move || {
        Error::refuse_errors(project.check(&checker))?;
        Error::refuse_errors(project.diagnostics().to_vec()).map(drop)
    })
    .await
}

impl Planner<'_> {
    pub(super) async fn check(&mut self) -> Result<()> {
        let project = self.goal.project.clone();
        let checker = self.cluster.options.checker(self.release);
        self.diagnostics.extend(
            project
                .diagnostics()
                .iter()
                .filter(|found| !checker.allows(&found.code))
                .cloned(),
        );
        if project.objects().is_empty() {
            return Ok(());
        }
        self.refuse_unserved().await?;
        if !self.cluster.options.check {
            self.diagnostics.push(Diagnostic::note(
                "checks-skipped",
                "resources, references and code were not checked",
            ));
            return Ok(());
        }
        let (surroundings, code) = (self.surroundings().await?, self.code_to_check().await?);
        let found = blocking(move || {
            let mut found = project.check_resources(&checker, surroundings);
            found.extend(
                code.check_code(&checker)
                    .into_iter()
                    .filter(|found| !checker.allows(&found.code)),
            );
            Ok(found)
        });
        self.diagnostics.extend(found.await?);
        Ok(())
    }

    async fn refuse_unserved(&self) -> Result<()> {
        let onboards = self.ids_of(Kind::FissionTenant);
        let onboarded: Vec<_> = onboards
            .iter()
            .filter_map(|id| self.future(id)?.text("/spec/namespace"))
            .collect();
        for namespace in self.goal.project.namespaces() {
            if !onboarded.contains(&namespace)
                && self.cluster.client.serves_namespace(namespace).await? == Some(false)
            {
                return Err(Error::new(ErrorKind::NotServing, format!("Fission does not serve the namespace {namespace:?}"))
                    .with_help("deploy to a namespace that it serves, or add this one to the chart's additionalFissionNamespaces"));
            }
        }
        Ok(())
    }

    async fn surroundings(&self) -> Result<Surroundings> {
        // A spec project must declare its packages and functions, as Fission's CLI demands too.
        let is_closed = matches!(self.goal.project.owner(), Owner::Specs { .. });
        let counts = |kind| !(is_closed && matches!(kind, Kind::Package | Kind::Function));
        let mut surroundings = Surroundings::offline();
        for live in self.snapshot.all().filter(|live| counts(live.kind())) {
            let id = live.id();
            if !self.goal.project.declares(&id) && self.future(&id).is_some() {
                surroundings = surroundings.with_live(live.clone());
            }
        }
        for (kind, namespace) in self.snapshot.listed().filter(|(kind, _)| counts(*kind)) {
            surroundings = surroundings.with_listed(*kind, namespace);
        }
        for id in self
            .snapshot
            .missing()
            .filter(|id| !self.goal.project.declares(id))
        {
            surroundings = surroundings.with_missing(id.clone());
        }
        for ((list, namespace), mounted) in self.mounted() {
            let Some(existing) = self.cluster.mountable(list, namespace).await? else {
                continue;
            };
            for name in mounted {
                surroundings = match list {
                    "secrets" => surroundings.with_secret(namespace, name, existing.contains(name)),
                    _ => surroundings.with_config_map(namespace, name, existing.contains(name)),
                };
            }
        }
        Ok(surroundings)
    }

    /// The names of the Secrets and ConfigMaps that the project's functions mount.
    fn mounted(&self) -> BTreeMap<(&'static str, &str), BTreeSet<&str>> {
        let mut mounted = BTreeMap::<_, BTreeSet<_>>::new();
        for object in self
            .goal
            .project
            .objects()
            .iter()
            .map(DesiredObject::manifest)
        {
            for list in ["secrets", "configmaps"] {
                let references = object
                    .get(&format!("/spec/{list}"))
                    .and_then(Value::as_array)
                    .into_iter()
                    .flatten();
                for name in references.filter_map(|reference| reference["name"].as_str()) {
                    mounted
                        .entry((list, object.namespace()))
                        .or_default()
                        .insert(name);
                }
            }
        }
        mounted
    }

    /// The project, with every other function whose code or runtime it changes, and with the
    /// environments and code that those functions take from the cluster.
    async fn code_to_check(&self) -> Result<Project> {
        let project = &self.goal.project;
        let is_affected = |function: &Manifest| {
            let package = function.package_id().and_then(|id| self.steps.get(&id));
            let is_written = self
                .steps
                .get(&function.id())
                .is_some_and(|step| step.change.action != Action::Unchanged);
            package.is_some_and(|package| package.reloads)
                || self.changes_runtime_of(function)
                || (project.declares(&function.id()) && (is_written || package.is_some()))
        };
        let ids = self.ids_of(Kind::Function);
        let functions: Vec<_> = ids
            .iter()
            .filter_map(|id| self.future(id))
            .filter(|function| is_affected(function))
            .collect();
        let wanted: BTreeSet<_> = functions
            .iter()
            .flat_map(|function| loaded_by(function).chain([function.id()]))
            .collect();

        let objects = wanted
            .iter()
            .map(|id| self.with_fetched_code(id, project.object(id)))
            .collect();
        let mut objects: Vec<_> = run_all(self.cluster.options.concurrency, objects)
            .await?
            .into_iter()
            .flatten()
            .collect();
        objects.sort_by_cached_key(DesiredObject::id);
        Ok(project.clone().emptied().with_objects(objects))
    }

    fn changes_runtime_of(&self, function: &Manifest) -> bool {
        let environment = function.environment_id().and_then(|id| self.steps.get(&id));
        // A caller that writes one object at a time changes the code after the environment.
        *self.goal.project.owner() != Owner::Unmarked
            && environment
                .is_some_and(|step| step.changes_field(&["spec.runtime.image", "spec.version"]))
    }

    async fn with_fetched_code(
        &self,
        id: &ObjectId,
        declared: Option<&DesiredObject>,
    ) -> Result<Option<DesiredObject>> {
        let as_live = |live: &Manifest| DesiredObject::new(as_given(live));
        let object = match declared
            .cloned()
            .or_else(|| self.snapshot.get(id).map(as_live))
        {
            // A small plan has read only its own packages.
            None if !self.snapshot.has_read(id) => {
                self.cluster.get(id).await?.as_ref().map(as_live)
            }
            known => known,
        };
        let Some(object) = object else {
            return Ok(None);
        };
        let served = ROLES
            .into_iter()
            .rev()
            .find_map(|(role, pointer)| Some((role, archive_at(object.manifest(), pointer)?)));
        let Some((role, archive)) = served.filter(|(role, _)| object.code(*role).is_none()) else {
            return Ok(Some(object));
        };
        // Code that cannot be fetched is reported as not checked.
        Ok(Some(match self.cluster.contents(&archive).await {
            Ok(code) => object.with_code(role, code),
            Err(_) => object,
        }))
    }
}

/// A built package is judged by its source, as it was before the build.
fn as_given(live: &Manifest) -> Manifest {
    let mut given = live.clone();
    if has_archive(live, SOURCE) && build_status(live) == Some(BuildStatus::Succeeded) {
        given.remove(DEPLOYMENT);
    }
    given
}
