//! The words that a plan is written in.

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
    /// False for a deletion, and for an object that only follows a change of the project's.
    pub(crate) is_declared: bool,
    /// Why it is written, where its fields do not say.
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

    /// Makes it an update if it wrote nothing, and says why.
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
    /// It is the SDK's own, so failing to delete it does not fail the apply.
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
    /// A trigger of another name takes its route over.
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
    /// A function's pool has this many pods while it switches.
    Reserve(i64),
}

/// What a change means for the pods that are running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    #[default]
    None,
    /// They are replaced by pods that load the same thing in the same way.
    Restart,
    /// They are replaced by pods that may fail to load.
    Reload,
}

/// A change that Fission accepts, but does not carry out on a function's existing Deployment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rebuild {
    /// The labels are the Deployment's selector, and name its environment.
    Labels,
    Port,
    ContainerResources,
    /// A container has no package whose stamp could change.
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
    /// How many pods it should have. Whatever stands in for them gets as many.
    pub(crate) replicas: i64,
}

impl Rollout {
    /// Whether a candidate is started: a scratch copy of the function with the new code.
    pub(crate) fn has_candidate(&self) -> bool {
        self.proof == Proof::Load || self.health_check.is_some() || self.cutover.diverts()
    }
}

/// How the new code is known to load before it gets traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Proof {
    /// What the pods load does not change.
    #[default]
    Unneeded,
    /// The candidate's pod becomes ready only once it has loaded the code.
    Load,
    /// This runtime reads the code at each call.
    LoadsNothing(Runtime),
    /// The account may not see pods, for this reason.
    Denied(String),
}

/// Where a function's calls go while its pods are replaced. By default they stay where they are.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cutover {
    /// The bridge: HTTP triggers that lead to the candidate meanwhile.
    pub(crate) bridge: Vec<ObjectId>,
    /// The detour: the function itself runs under poolmgr in the candidate's environment meanwhile.
    /// That covers every caller, and has Fission delete the function's Deployment.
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
    /// Those of the scratch environment's pool.
    Pool,
    /// The candidate's. Its Service gets the function's name as a label, by which the router finds them.
    Candidate,
}

/// What can still go wrong for callers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Risk {
    /// Calls fail while an object is replaced.
    Gap,
    /// The router keeps connections to replaced pods for the callers that are not bridged.
    KeptConnections(NoDetour),
    /// Old pods get this many seconds, which is less than a call may take.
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
    /// Fission would delete the Deployments of its versions too.
    Versions,
    /// One pod would have to take the calls of several.
    OnePod,
}
