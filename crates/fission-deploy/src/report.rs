use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use fission_client::Target;
use fission_types::{Diagnostic, HttpMethod, Manifest, ObjectId};
use serde::{Deserialize, Serialize};

use crate::change::write_changes;
use crate::snapshot::Snapshot;
use crate::{Action, Change};

/// What an apply did, and what it verified.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The cluster that the apply ran on.
    pub target: Target,
    /// What happened to each object, the unchanged ones included.
    pub changes: Vec<Change>,
    /// The bytes uploaded to Fission's storage or a registry. Archives inlined in a Package do not count.
    pub uploaded_bytes: u64,
    /// Each route of the project, and how it is known to be live.
    pub routes: Vec<RouteReport>,
    /// The functions whose new code was seen to load on the cluster before it got traffic.
    pub proved_to_load: Vec<ObjectId>,
    /// The functions whose new code answered the health check. No other function was called.
    pub proved_by_call: Vec<ObjectId>,
    /// Warnings and notes, among them what could not be checked or verified.
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip)]
    pub(crate) before: Option<Arc<Snapshot>>,
    /// The objects that differ from `before`. `None` for one that was deleted.
    #[serde(skip)]
    pub(crate) after: BTreeMap<ObjectId, Option<Manifest>>,
}

impl Report {
    /// Whether anything was written.
    pub fn changed(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.action != Action::Unchanged)
    }

    /// An object of the project, or one that it refers to, as the apply left it.
    pub fn object(&self, id: &ObjectId) -> Option<&Manifest> {
        match self.after.get(id) {
            Some(object) => object.as_ref(),
            None => self.before.as_ref()?.get(id),
        }
    }
}

/// Leaves out the objects, which hold code and the values of variables.
impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Report")
            .field("changes", &self.changes)
            .field("uploaded_bytes", &self.uploaded_bytes)
            .field("routes", &self.routes)
            .field("proved_to_load", &self.proved_to_load)
            .field("proved_by_call", &self.proved_by_call)
            .field("diagnostics", &self.diagnostics)
            .finish_non_exhaustive()
    }
}

/// The changes, as a plan prints them.
impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_changes(formatter, self.changes.iter())
    }
}

/// One route after an apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RouteReport {
    /// Its HTTP trigger.
    pub trigger: ObjectId,
    /// The host that the route is limited to, if any.
    pub host: Option<String>,
    /// Its path or prefix.
    pub path: String,
    /// The methods that it answers.
    pub methods: Vec<HttpMethod>,
    /// How it is known to be live.
    pub proof: RouteProof,
}

/// How a route is known to be live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RouteProof {
    /// The router reported the route as admitted in the trigger's status.
    Condition,
    /// The router refused a method that the route does not allow, so it knows the path.
    Probe,
    /// The route could not be verified.
    NotVerified,
}
