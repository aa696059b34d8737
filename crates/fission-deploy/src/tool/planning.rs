//! Plans the write of one object, and decides which diagnostics about its functions apply to that write.

use std::collections::{BTreeMap, BTreeSet};

use fission_package::ArchiveRole;
use fission_project::{DesiredObject, HEALTH_CHECK, Owner, Project};
use fission_types::{Diagnostic, Error, Kind, Manifest, ObjectId, Result, Severity};
use fission_validate::codes::UNUSED_PACKAGE;
use futures::future::FutureExt;

use super::deletion::{RETIRED, inherit_uids, is_retired};
use super::pin::{copies_for, copy_for, is_pinned, pinned};
use super::unused_code;
use crate::fields::{ARCHIVES, has_archive};
use crate::plan::{Goal, Write};
use crate::{Fission, Plan};

/// Who manages a function that uses the package or environment that a tool is writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dependent {
    /// Someone else manages the function. Code that would break it is refused.
    Foreign,
    /// The tool manages the function, and may update it next. If the new code lacks its entry point,
    /// the function is [pinned](crate::is_pinned) to a copy of the old code until then.
    Own,
    /// The tool manages the function, with checks turned off. Its entry point is tested only by loading the code.
    Unchecked,
}

type Functions = BTreeMap<ObjectId, (Manifest, Dependent)>;

impl Fission {
    /// Plans the write of one `object`, for a tool that writes a package before that package's
    /// functions. It writes nothing.
    ///
    /// `ahead` holds the objects that `object` refers to and that the tool has not written yet. They are planned too,
    /// but the diagnostics concern only `object` and, for a package, its code. `dependent` is called for each function
    /// of the namespace. The plan deletes a [pinned](crate::is_pinned) function's copies once the function stops using
    /// them, and a [retired](Self::retire_object) trigger if `object` is its successor.
    ///
    /// # Errors
    ///
    /// As [`Fission::plan`].
    pub async fn plan_object(
        &self,
        object: DesiredObject,
        ahead: Vec<DesiredObject>,
        dependent: impl Fn(&Manifest) -> Dependent + Send,
    ) -> Result<Plan> {
        let planning = plan(self, object, ahead, dependent).boxed();
        self.cluster.options.cancellation.guard(planning).await
    }
}

async fn plan(
    fission: &Fission,
    object: DesiredObject,
    ahead: Vec<DesiredObject>,
    dependent: impl Fn(&Manifest) -> Dependent + Send,
) -> Result<Plan> {
    let (mut cluster, mut id) = (fission.cluster.clone(), object.id());
    if id.namespace.is_empty() {
        id.namespace = cluster.namespace().to_owned();
    }
    let project = Project::new(Owner::Unmarked)
        .with_objects(ahead)
        .with_object(revived(&object));
    let mut goal = Goal::new(project.with_default_namespace(&id.namespace), false);
    let written = goal.project.object(&id).map(DesiredObject::manifest);
    if id.kind == Kind::Function && !written.is_some_and(is_pinned) {
        goal.removed.extend(copies_for(&id));
    }
    if id.kind == Kind::HttpTrigger && object.edited_from().is_none() {
        let triggers = cluster.list(id.kind, &id.namespace, None).await?;
        let gives_way = |found: &&Manifest| {
            found
                .annotation(RETIRED)
                .is_some_and(|name| name == id.name || name.is_empty())
        };
        goal.removed
            .extend(triggers.iter().filter(gives_way).map(Manifest::id));
    }
    let mut functions = Functions::new();
    if goal.project.objects().iter().any(is_loadable) {
        for function in fission
            .in_namespace(&id.namespace)
            .objects(Kind::Function)
            .await?
        {
            let relation = dependent(&function);
            // Some changes require recreating a function, which requires owning it.
            if relation != Dependent::Foreign {
                let name = function.name().to_owned();
                cluster.options.adopted.insert((Kind::Function, name));
            }
            if function.package_id().as_ref() == Some(&id) {
                functions.insert(function.id(), (function, relation));
            }
        }
    }

    let mut plan = Plan::make(&cluster, goal.clone()).await?;
    let (mut found, pins) = judge(&mut plan, &id, &functions);
    if functions.is_empty() && cluster.options.check {
        found.extend(unused_code::errors(&cluster, &plan, &id, &object).await?);
    }
    let found = Error::refuse_errors(found)?;
    if let Some(package) = plan.snapshot.get(&id).filter(|_| !pins.is_empty()) {
        for (function, _) in pins.iter().filter_map(|id| functions.get(id)) {
            // A killed apply may have left the copy.
            let copy = copy_for(&function.id());
            cluster.options.adopted.insert((copy.kind, copy.name));
            goal.project = goal.project.with_objects(pinned(function, package, None));
        }
        cluster.options.check = false;
        plan = Plan::make(&cluster, goal).await?;
    }
    for (id, step) in &mut plan.work.steps {
        let Some(live) = plan.snapshot.get(id) else {
            continue;
        };
        // The planner ignores changes to the SDK's annotations, but these two need a write.
        let differs = |key| live.annotation(key) != step.target.annotation(key);
        match step.write {
            Write::Replace => inherit_uids(&mut step.target, live),
            Write::Nothing if [RETIRED, HEALTH_CHECK].into_iter().any(differs) => {
                step.write = Write::Update
            }
            _ => {}
        }
    }
    plan.work.diagnostics = found;
    Ok(plan)
}

/// An object that is written is no longer retired.
fn revived(object: &DesiredObject) -> DesiredObject {
    let Some(read) = object.edited_from().filter(|read| is_retired(read)) else {
        return object.clone();
    };
    let mut manifest = object.manifest().clone();
    manifest.remove_annotation(RETIRED);
    let code = ARCHIVES
        .into_iter()
        .filter_map(|role| Some((role, object.code(role)?.clone())));
    code.fold(
        DesiredObject::edit(read.clone(), manifest),
        |object, (role, code)| object.with_code(role, code),
    )
}

fn is_loadable(object: &DesiredObject) -> bool {
    matches!(object.manifest().kind(), Kind::Environment | Kind::Package)
}

/// Returns the diagnostics that concern the object `id`, and those of its `functions` that must be pinned.
fn judge(
    plan: &mut Plan,
    id: &ObjectId,
    functions: &Functions,
) -> (Vec<Diagnostic>, BTreeSet<ObjectId>) {
    let all = std::mem::take(&mut plan.work.diagnostics);
    let environment = (plan.work.future(&plan.snapshot, id)).and_then(Manifest::environment_id);
    let has_old_code =
        (plan.snapshot.get(id)).is_some_and(|live| has_archive(live, ArchiveRole::Deployment));
    let (mut found, mut pins) = (Vec::new(), BTreeSet::new());
    for mut finding in all {
        let Some(other) = finding.object.as_ref().filter(|object| *object != id) else {
            // A package is written before its functions, so it is normal for it to be unused.
            found.extend((finding.code != UNUSED_PACKAGE).then_some(finding));
            continue;
        };
        let Some((function, relation)) = functions.get(other) else {
            continue;
        };
        // Any other finding is a fault in the code, which no update of the function would fix.
        let is_about_function = finding.field.is_some() || function.environment_id() != environment;
        match relation {
            Dependent::Unchecked if is_about_function => continue,
            // The function's own plan gives the warnings.
            Dependent::Own if !finding.is_error() => continue,
            Dependent::Own if is_about_function && has_old_code => {
                pins.insert(function.id());
                finding.severity = Severity::Warning;
                finding.message += "; the function keeps the old code until it is updated";
            }
            _ => {}
        }
        found.push(finding);
    }
    (found, pins)
}
