use std::fmt;

use fission_types::ObjectId;

use crate::Action;

/// A step of an apply, for showing progress. See [`DeployOptions::with_progress`](crate::DeployOptions::with_progress).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// This deploy is waiting for another deploy of the same owner to end.
    #[non_exhaustive]
    AwaitingTurn {
        /// Who runs the other deploy.
        holder: String,
    },
    /// A package's code is being put into an archive.
    #[non_exhaustive]
    Packing {
        /// The package.
        package: ObjectId,
        /// Bytes read so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// An archive is being sent to storage.
    #[non_exhaustive]
    Uploading {
        /// The package.
        package: ObjectId,
        /// Bytes sent so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// An object was written.
    #[non_exhaustive]
    Wrote {
        /// The object.
        object: ObjectId,
        /// What was done to it.
        action: Action,
    },
    /// The cluster is building a package.
    #[non_exhaustive]
    Building {
        /// The package.
        package: ObjectId,
    },
    /// A temporary copy of a function is starting, to prove that the new code loads before it gets traffic.
    #[non_exhaustive]
    Proving {
        /// The function.
        function: ObjectId,
    },
    /// The health check is calling a function's new code, before that code gets traffic.
    #[non_exhaustive]
    Calling {
        /// The function.
        function: ObjectId,
    },
    /// A gradual (canary) release has counted a function's calls.
    #[non_exhaustive]
    Releasing {
        /// The function.
        function: ObjectId,
        /// The percentage of its routes' calls that the new code gets in this step.
        share: u8,
        /// The calls that the new code has answered in this step.
        calls: u64,
        /// How many of those failed.
        failures: u64,
    },
    /// The apply is waiting for pods.
    #[non_exhaustive]
    AwaitingPods {
        /// The function or environment that the pods belong to.
        object: ObjectId,
        /// What the apply is waiting for.
        wait: Wait,
        /// Whether calls to the function reach its new code already.
        serves_new_code: bool,
    },
    /// The apply has failed, and is undoing a write.
    #[non_exhaustive]
    Undoing {
        /// The object that is put back.
        object: ObjectId,
    },
}

/// What an apply waits for. `Display` completes "waiting for".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wait {
    /// New pods must become ready.
    Start,
    /// Cold starts that began before the update must end, since they load the old code.
    ColdStarts,
    /// Replaced pods must reach the end of their grace period, since the router keeps connections to them.
    Drain,
}

impl fmt::Display for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Start => "new pods to start",
            Self::ColdStarts => "earlier cold starts to end",
            Self::Drain => "the old pods to stop",
        })
    }
}
