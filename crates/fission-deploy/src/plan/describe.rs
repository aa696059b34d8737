//! Turns the work into the changes that people read. No decision depends on this text.

use std::borrow::Cow;
use std::fmt;

use fission_project::marks;
use fission_types::{Kind, Manifest, ObjectId};
use serde_json::json;

use super::steps::NoDetour;
use super::{Reason, Rebuild, Risk, Step, Work, Write};
use crate::diff::{field_changes, file_changes};
use crate::fields::{ANNOTATIONS, LABELS, OWNER_REFERENCES, POOL_VARIABLES, entries};
use crate::snapshot::{Snapshot, StoredCode};
use crate::{Action, Change, FieldChange, FileChange};

pub(crate) fn changes(work: &Work, snapshot: &Snapshot) -> Vec<Change> {
    let change = |(id, step): (&ObjectId, &Step)| {
        let action = match step.write {
            Write::Nothing => Action::Unchanged,
            Write::Create => Action::Create,
            Write::Update | Write::Replace => Action::Update,
            Write::Delete(_) => Action::Delete,
        };
        let fields = step.writes().then(|| {
            let blank = || without_users_metadata(&step.target);
            let live = snapshot
                .get(id)
                .map_or_else(|| Cow::Owned(blank()), Cow::Borrowed);
            let [before, after] = [&*live, &step.target].map(|it| step.comparison.normalised(it));
            let mut fields = field_changes(&before, &after);
            fields.extend(variables_of_new_pool(step, work, snapshot));
            fields
        });
        Change {
            action,
            object: id.clone(),
            replaces: step.write == Write::Replace,
            fields: fields.unwrap_or_default(),
            files: files(id, work, snapshot),
            reasons: step.reasons.iter().map(Reason::to_string).collect(),
            risks: step.risks.iter().map(Risk::to_string).collect(),
        }
    };
    work.steps.iter().map(change).collect()
}

/// The variables that change because a function is new or moves to another environment.
fn variables_of_new_pool(step: &Step, work: &Work, snapshot: &Snapshot) -> Vec<FieldChange> {
    let before = snapshot.get(&step.id()).and_then(Manifest::environment_id);
    let after = step.target.environment_id();
    if step.target.kind() != Kind::Function || before == after {
        return Vec::new();
    }
    let pools = [
        before.and_then(|id| snapshot.get(&id)),
        after.and_then(|id| work.future(snapshot, &id)),
    ];
    let [before, after] =
        pools.map(|it| json!({"environment": {"env": it.and_then(|it| it.get(POOL_VARIABLES))}}));
    field_changes(&before, &after)
}

/// What a new object is compared with, so that the plan shows the metadata that the caller gave it.
fn without_users_metadata(object: &Manifest) -> Manifest {
    let mut blank = object.clone();
    blank.remove(OWNER_REFERENCES);
    for map in [LABELS, ANNOTATIONS] {
        let mut own = entries(object, map);
        own.retain(|key, _| {
            key.starts_with(marks::PREFIX) || [marks::SPEC_NAME, marks::SPEC_UID].contains(&&**key)
        });
        blank.set(map, own);
    }
    blank
}

/// A new revision lists only the files that differ from the one before.
fn files(package: &ObjectId, work: &Work, snapshot: &Snapshot) -> Vec<FileChange> {
    let archives = work
        .code
        .get(package)
        .into_iter()
        .flat_map(|code| &code.archives);
    let differences = archives.flat_map(|(role, code)| {
        let place = (package.clone(), *role);
        match (
            snapshot.code.get(&place),
            snapshot.replaced_code.get(&place),
        ) {
            (Some(StoredCode::Differs(files)), _) | (_, Some(StoredCode::Differs(files))) => {
                files.clone()
            }
            (_, Some(StoredCode::Same)) => Vec::new(),
            _ => file_changes(None, code),
        }
    });
    differences.collect()
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::CodeDiffers => "its code differs",
            Self::CodeMoves => "its code moves into or out of the registry",
            Self::ArchiveLost => "its archive is no longer in storage",
            Self::NotBuilt(None) => "its build status is not set",
            Self::NotBuilt(Some(status)) => return write!(formatter, "its build status is {status}"),
            Self::NoDeployment => "it has no deployment to serve",
            Self::NewBuilder => "its environment has another builder",
            Self::Loads(loaded) => return write!(formatter, "its pods are replaced, to load {loaded}"),
            Self::Input(input) => return write!(formatter, "its pods are replaced, to read the present value of {input}"),
            Self::Gradual(step) => return write!(formatter, "its routes move to the new code in steps of {step}%"),
            Self::Restart => "its pods are replaced, as asked",
            Self::Succeeded => "another trigger takes its route over",
            Self::Rebuild(Rebuild::ContainerRestart) => {
                "its Deployment is made again, since Fission has no other way to restart a container"
            }
            Self::Interrupted => "an earlier deploy did not finish switching it",
            Self::Rebuild(Rebuild::Labels) => {
                "its Deployment is made again, since Fission skips the update of one that has other labels or another environment"
            }
            Self::Rebuild(Rebuild::Port) => {
                "its Deployment is made again, since Fission never changes the port of a function's Service"
            }
            Self::Rebuild(Rebuild::ContainerResources) => {
                "its Deployment is made again, since Fission never changes a container's resources"
            }
            Self::Rebuild(Rebuild::ScaleToZero) => {
                "its Deployment is made again, since Fission cannot lower a minimum scale to 0"
            }
            Self::SharesPods => "a pod that holds several functions never loads one again",
            Self::Relabelled => "Fission cannot update a pool whose environment has since been labelled",
            Self::Reserve(size) => return write!(formatter, "its pool grows to {size} pods during the switch"),
            Self::LongerTimeout => "its grace period follows the longest timeout of its functions",
        })
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gap => formatter.write_str(
                "calls that do not come by one of its own routes fail until its new pods are ready",
            ),
            Self::KeptConnections(NoDetour::PodsUnseen) => formatter.write_str(
                "calls may reach its old pods until those stop, and be cut then, because this account may not list pods",
            ),
            Self::KeptConnections(obstacle) => write!(
                formatter,
                "a call that does not come by one of its own routes may be cut when an old pod stops: the router keeps its connections, and {}",
                match obstacle {
                    NoDetour::Versions => "diverting those calls would restart its versions",
                    NoDetour::OnePod => "diverting those calls would leave it one pod",
                    _ => "this account cannot send those calls to a temporary copy of the function",
                }
            ),
            Self::ShortGracePeriod(seconds) => write!(
                formatter,
                "its present pods get {seconds} seconds to finish, which cuts a call that takes longer"
            ),
            Self::SmallPool { size, needed } => write!(
                formatter,
                "{needed} pods are replaced at once from a pool of {size}, so calls may time out waiting for one; enlarging it for the switch needs Fission v1.25, and an environment of version 3 that is part of the deploy"
            ),
            Self::Mixed => formatter
                .write_str("a pod that starts during the update may get part of the change only"),
        }
    }
}
