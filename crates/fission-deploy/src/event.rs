use fission_types::ObjectId;

use crate::Action;

/// A step of an apply, for showing progress. See [`DeployOptions::with_progress`](crate::DeployOptions::with_progress).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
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
    /// A function's new code is being called, before it gets traffic.
    #[non_exhaustive]
    Calling {
        /// The function.
        function: ObjectId,
    },
    /// The apply is waiting for pods.
    #[non_exhaustive]
    AwaitingPods {
        /// Their function or environment.
        object: ObjectId,
    },
    /// The apply has failed, and is undoing a write.
    #[non_exhaustive]
    Undoing {
        /// The object that is put back.
        object: ObjectId,
    },
}
