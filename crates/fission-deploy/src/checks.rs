//! Runs the validators on a plan, and tells them which other objects exist on the cluster.

use std::collections::BTreeSet;

use fission_package::ArchiveRole;
use fission_project::{DesiredObject, Owner, Project};
use fission_types::{
    BuildStatus, Diagnostic, Error, ErrorKind, FissionTenantSpec, Kind, Manifest, ObjectId,
    Release, Result,
};
use fission_validate::Surroundings;

use crate::cluster::Cluster;
use crate::codes;
use crate::fields::{ARCHIVES, DEPLOYMENT, archive, build_status, has_archive, loaded_by, spec};
use crate::plan::{Step, Work, changes_runtime};
use crate::snapshot::{InputKind, Snapshot};
use crate::tasks::{blocking, run_all};

/// Refuses a project that did not load completely, since it cannot be compared with the cluster. The
/// error lists everything that an offline check finds.
pub(crate) async fn refuse_unreadable(cluster: &Cluster, project: &Project) -> Result<()> {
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

/// Refuses a namespace that Fission does not serve, unless the project declares a tenant for it.
pub(crate) async fn refuse_unserved(cluster: &Cluster, project: &Project) -> Result<()> {
    let tenants = declared(project, Kind::FissionTenant);
    let onboarded =
        Vec::from_iter(tenants.map(|tenant| spec::<FissionTenantSpec>(tenant).namespace));
    for namespace in project.namespaces() {
        if !project.objects().is_empty()
            && !onboarded.iter().any(|onboarded| onboarded == namespace)
            && cluster.client.serves_namespace(namespace).await? == Some(false)
        {
            let message = format!("Fission does not serve the namespace {namespace:?}");
            return Err(Error::new(ErrorKind::NotServing, message)
                .with_help("deploy to a namespace that it serves, or add this one to the chart's additionalFissionNamespaces"));
        }
    }
    Ok(())
}

pub(crate) async fn run(
    cluster: &Cluster,
    project: &Project,
    snapshot: &Snapshot,
    work: &Work,
) -> Result<Vec<Diagnostic>> {
    let checker = cluster.options.checker(snapshot.behaviour.release);
    let mut found = project.diagnostics().to_vec();
    found.retain(|found| !checker.allows(&found.code));
    if project.objects().is_empty() {
        return Ok(found);
    }
    if !cluster.options.check {
        let message = "resources, references and code were not checked";
        found.push(Diagnostic::note(codes::CHECKS_SKIPPED, message));
        return Ok(found);
    }
    let checks = Checks {
        cluster,
        project,
        snapshot,
        work,
    };
    let (surroundings, code) = (checks.surroundings(), checks.code_to_check().await?);
    let project = project.clone();
    blocking(move || {
        found.extend(project.check_resources(&checker, surroundings));
        let in_code = code.check_code(&checker).into_iter();
        found.extend(in_code.filter(|found| !checker.allows(&found.code)));
        Ok(found)
    })
    .await
}

struct Checks<'a> {
    cluster: &'a Cluster,
    project: &'a Project,
    snapshot: &'a Snapshot,
    work: &'a Work,
}

impl Checks<'_> {
    fn surroundings(&self) -> Surroundings {
        let Self {
            project, snapshot, ..
        } = self;
        // A spec project must declare its packages and functions, as Fission's CLI demands too.
        let is_closed = matches!(project.owner(), Owner::Specs { .. });
        let counts = |kind| !(is_closed && matches!(kind, Kind::Package | Kind::Function));
        let mut surroundings = Surroundings::offline();
        for id in snapshot
            .stored
            .keys()
            .filter(|id| counts(id.kind) && !project.declares(id))
        {
            if let Some(future) = self.work.future(snapshot, id) {
                surroundings = surroundings.with_live(future.clone());
            }
        }
        for (kind, namespace) in snapshot.listed.iter().filter(|(kind, _)| counts(*kind)) {
            surroundings = surroundings.with_listed(*kind, namespace);
        }
        for id in snapshot.missing().filter(|id| !project.declares(id)) {
            surroundings = surroundings.with_missing(id.clone());
        }
        for (input, held) in &snapshot.inputs {
            let (namespace, name) = (&input.namespace, &input.name);
            surroundings = match input.kind {
                InputKind::Secret => surroundings.with_secret(namespace, name, held.is_some()),
                InputKind::ConfigMap => {
                    surroundings.with_config_map(namespace, name, held.is_some())
                }
            };
        }
        surroundings
    }

    /// A project of the functions whose code must be checked, with their environments and packages. It
    /// includes undeclared functions whose code or runtime the plan changes.
    async fn code_to_check(&self) -> Result<Project> {
        let steps = self.work.of_kind(Kind::Function).map(|(_, step)| step);
        let wanted: BTreeSet<_> = steps
            .filter(|step| !step.deletes() && self.is_affected(step))
            .flat_map(|step| loaded_by(&step.target).chain([step.id()]))
            .collect();
        let objects = wanted.iter().map(|id| self.with_fetched_code(id)).collect();
        let objects = run_all(self.cluster.options.concurrency, objects).await?;
        let mut objects: Vec<_> = objects.into_iter().flatten().collect();
        objects.sort_by_cached_key(DesiredObject::id);
        Ok(self.project.clone().emptied().with_objects(objects))
    }

    fn is_affected(&self, function: &Step) -> bool {
        let (package, environment) = (
            function.target.package_id(),
            function.target.environment_id(),
        );
        let has_new_runtime = |id: ObjectId| {
            let (old, new) = (self.snapshot.get(&id), self.work.future(self.snapshot, &id));
            old.zip(new)
                .is_some_and(|(old, new)| changes_runtime(old, new))
        };
        let declares_package = package.as_ref().is_some_and(|id| self.project.declares(id));
        package.is_some_and(|id| self.work.code.contains_key(&id))
            // A caller that writes one object at a time changes the code after the environment.
            || (*self.project.owner() != Owner::Unmarked && environment.is_some_and(has_new_runtime))
            || (function.is_declared && (function.writes() || declares_package))
    }

    async fn with_fetched_code(&self, id: &ObjectId) -> Result<Option<DesiredObject>> {
        let object = match (self.project.object(id), self.snapshot.get(id)) {
            (Some(declared), _) => Some(declared.clone()),
            // The snapshot of a small plan holds only the project's own packages.
            (None, None) if !self.snapshot.has_read(id) => {
                self.cluster.get(id).await?.as_ref().map(as_given)
            }
            (None, live) => live.map(as_given),
        };
        let Some(object) = object else {
            return Ok(None);
        };
        let mut roles = ARCHIVES.into_iter().rev();
        let served = roles.find_map(|role| Some((role, archive(object.manifest(), role)?)));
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

fn declared(project: &Project, kind: Kind) -> impl Iterator<Item = &Manifest> {
    let manifests = project.objects().iter().map(DesiredObject::manifest);
    manifests.filter(move |object| object.kind() == kind)
}

/// Drops a built package's build output, so that the checks look at its source.
fn as_given(live: &Manifest) -> DesiredObject {
    let mut given = live.clone();
    if has_archive(live, ArchiveRole::Source) && build_status(live) == Some(BuildStatus::Succeeded)
    {
        given.remove(DEPLOYMENT);
    }
    DesiredObject::new(given)
}
