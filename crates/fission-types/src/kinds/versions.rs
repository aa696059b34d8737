//! Immutable versions of a function, and the aliases that point at them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::FunctionSpec;
use crate::wire::wire_struct;

wire_struct! {
    /// The contents of a [`FunctionVersion`]. They cannot change.
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "FunctionVersion")]
    #[kube(plural = "functionversions", shortname = "fnver", namespaced)]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "A snapshot of a function, named after it and its number. Only on main.")]
    pub struct FunctionVersionSpec {
        /// The function's name.
        "functionName" => function_name: String,
        /// The function's uid.
        "functionUID" => function_uid: String,
        /// The function's generation at the snapshot.
        "functionGeneration" => function_generation: i64,
        /// The version's number, from 1.
        "sequence" => sequence: i64,
        /// The function's spec.
        "snapshot" => snapshot: FunctionSpec,
        /// Identifies the package's content.
        "packageDigest" => package_digest: String,
        /// When the version was published. The server requires this field.
        "publishedAt" => published_at: Option<Time>,
        /// The environment's generation at the snapshot.
        "envObservedGeneration" => environment_generation: Option<i64>,
        /// The environment's image at the snapshot.
        "envRuntimeImage" => environment_image: Option<String>,
    }

    /// The settings of a [`FunctionAlias`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "FunctionAlias")]
    #[kube(plural = "functionaliases", shortname = "fnalias", namespaced, status = "FunctionAliasStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "A movable name for a version of a function. Only on main.")]
    pub struct FunctionAliasSpec {
        /// The function's name.
        "functionName" => function_name: String,
        /// The FunctionVersion, by name.
        "version" => version: Option<String>,
        /// The FunctionVersion, by its package's digest. Set either this or `version`.
        "packageDigest" => package_digest: Option<String>,
        /// The percentage of calls that the main version gets. The rest go to `secondaryVersion`.
        "weight" => weight: Option<i64>,
        /// The FunctionVersion that gets the calls that `weight` leaves over.
        "secondaryVersion" => secondary_version: Option<String>,
    }

    /// Where a [`FunctionAlias`] points.
    pub struct FunctionAliasStatus {
        /// The FunctionVersion in effect.
        "resolvedVersion" => resolved_version: Option<String>,
        /// The versions that the alias pointed at earlier.
        "history" => history: Vec<AliasTarget>,
        /// The conditions that the controller reports.
        "conditions" => conditions: Vec<Condition>,
    }

    /// A version that an alias pointed at.
    pub struct AliasTarget {
        /// The FunctionVersion.
        "version" => version: String,
        /// When the alias moved. The server requires this field.
        "switchedAt" => switched_at: Option<Time>,
        /// Identifies the content of the version's package.
        "packageDigest" => package_digest: Option<String>,
    }
}
