//! The types that make up a plan.

use fission_package::{ArchiveRole, Contents};
use fission_project::HealthCheck;
use fission_types::{BuildStatus, Manifest, ObjectId, Runtime};

use crate::behaviour::Behaviour;
use crate::diff::Comparison;

/// What is written for one object.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) write: Write,
    /// The object as it is to be. For a deletion, as it was read.
    pub(crate) target: Manifest,
    pub(crate) comparison: Comparison,
    /// False for a deletion, and for an undeclared object that is written only because a declared one changes.
    pub(crate) is_declared: bool,
    /// The reasons for the write that the changed fields do not show.
    pub(crate) reasons: Vec<Reason>,
    pub(crate) risks: Vec<Risk>,
}

impl Step {
    pub(super) fn new(write: Write, target: Manifest, behaviour: &Behaviour) -> Self {
        Self {
            write,
            comparison: Comparison::of(&target, behaviour.release),
            target,
            is_declared: false,
            reasons: Vec::new(),
            risks: Vec::new(),
        }
    }

    pub(crate) fn id(&self) -> ObjectId {
        self.target.id()
    }

    /// Whether it creates, updates or replaces its object.
    pub(crate) fn writes(&self) -> bool {
        matches!(self.write, Write::Create | Write::Update | Write::Replace)
    }

    pub(crate) fn deletes(&self) -> bool {
        matches!(self.write, Write::Delete(_))
    }

    /// Adds a reason, and turns a step that wrote nothing into an update.
    pub(super) fn write_because(&mut self, reason: Reason) {
        if self.write == Write::Nothing {
            self.write = Write::Update;
        }
        self.reasons.push(reason);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Write {
    Nothing,
    Create,
    Update,
    /// Delete and create, where Fission cannot update.
    Replace,
    Delete(Removal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Removal {
    /// It is pruned, or named by the caller.
    Asked,
    /// It is a scratch object or an unused part that the SDK made. Failing to delete it does not fail the apply.
    Leftover,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reason {
    CodeDiffers,
    /// The same code goes into the registry, or out of it.
    CodeMoves,
    ArchiveLost,
    NotBuilt(Option<BuildStatus>),
    NoDeployment,
    NewBuilder,
    /// A function's pods must load this package or environment again.
    Loads(ObjectId),
    /// Its pods have not read the present value of this Secret or ConfigMap.
    Input(String),
    /// Its routes move to the new code in steps of this percentage.
    Gradual(u8),
    /// The caller asks for new pods.
    Restart,
    /// A trigger with another name takes over this one's route.
    Succeeded,
    /// An unfinished deploy left it diverted.
    Interrupted,
    Rebuild(Rebuild),
    /// Its pods hold several functions, and never load one a second time.
    SharesPods,
    /// An environment's pool was made before someone labelled the environment.
    Relabelled,
    /// An environment's grace period follows the timeout of a function.
    LongerTimeout,
    /// The function's pool is enlarged to this many pods during the switch.
    Reserve(i64),
}

/// What a change means for the pods that are running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    #[default]
    None,
    /// They are replaced by pods that load the same code in the same way, so no proof is needed.
    Restart,
    /// They are replaced by pods that may fail to load, so a proof is needed.
    Reload,
}

/// A change that Fission accepts but does not apply to a function's existing Deployment, which must be recreated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rebuild {
    /// The labels or the environment change, and both are part of the Deployment's selector.
    Labels,
    Port,
    ContainerResources,
    /// A container function is restarted. It has no package, and so no stamp to change.
    ContainerRestart,
    /// Fission asks for an autoscaler with a minimum of 0, which Kubernetes refuses.
    ScaleToZero,
}

/// A package's new contents.
#[derive(Clone)]
pub(crate) struct NewCode {
    /// Code that is still to be packed.
    pub(crate) archives: Vec<(ArchiveRole, Contents)>,
    /// Whether its source must be built.
    pub(crate) builds: bool,
}

/// How a function gets its new pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rollout {
    pub(crate) effect: Effect,
    pub(crate) rebuild: Option<Rebuild>,
    pub(crate) proof: Proof,
    /// The call that its new code must answer first.
    pub(crate) health_check: Option<HealthCheck>,
    pub(crate) cutover: Cutover,
    /// How many ready pods it has now.
    pub(crate) running: i64,
    /// How many pods it should have. A candidate that takes its calls gets as many.
    pub(crate) replicas: i64,
}

impl Rollout {
    /// Whether a candidate is started: a scratch copy of the function with the new code.
    pub(crate) fn has_candidate(&self) -> bool {
        self.proof == Proof::Load || self.health_check.is_some() || self.cutover.diverts()
    }
}

/// How the deploy proves that the new code loads before it gets traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Proof {
    /// What the pods load does not change.
    #[default]
    Unneeded,
    /// The candidate's pod becomes ready only once it has loaded the code.
    Load,
    /// No proof is possible, because this runtime reads the code only when it is called.
    LoadsNothing(Runtime),
    /// No proof is possible, because the account may not list pods. Holds the error's message.
    Denied(String),
}

/// Where a function's calls go while its pods are replaced. By default they stay where they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cutover {
    /// The *bridge*: the HTTP triggers that are temporarily pointed at the candidate.
    pub(crate) bridge: Vec<ObjectId>,
    /// The *detour*: the function itself temporarily runs under poolmgr, in the candidate's
    /// environment. That covers every caller, and makes Fission delete the function's Deployment.
    pub(crate) detour: Option<Detour>,
}

impl Cutover {
    pub(crate) fn diverts(&self) -> bool {
        !self.bridge.is_empty() || self.detour.is_some()
    }
}

/// Which pods answer on a detour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Detour {
    /// The pods of the scratch environment's pool.
    Pool,
    /// The candidate's pods. The router finds them because their Service is labelled with the function's name.
    Candidate,
}

/// What can still go wrong for callers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Risk {
    /// Calls fail while an object is replaced.
    Gap,
    /// The router keeps connections to replaced pods for the callers that are not bridged.
    KeptConnections(NoDetour),
    /// The old pods' grace period is this many seconds, which is less than the function's timeout.
    ShortGracePeriod(u64),
    /// Callers queue for a pool that the deploy cannot enlarge.
    SmallPool { size: i64, needed: i64 },
    /// Old code may start on the new environment, or new code with the old entry point.
    Mixed,
}

/// Why a function cannot take the detour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NoDetour {
    PodsUnseen,
    /// A container cannot run in a pool, and the router is not known to find the candidate.
    Container,
    /// Fission would also delete the Deployments of the function's versions.
    Versions,
    /// One pod would have to take the calls of several.
    OnePod,
}
