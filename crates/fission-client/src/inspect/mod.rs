//! Inspecting a function: its pods and logs, its namespace, and why it fails.

mod diagnosis;
mod health;
mod logs;
mod namespaces;
mod pods;

pub use self::health::{HealthReport, MissingPermission};
pub use self::logs::{LogLine, LogOptions};
pub(crate) use self::pods::function_namespace;
pub(crate) use self::pods::is_ready;
pub use self::pods::{PodInfo, PodProblem, PodProblemKind, PodSelector};
