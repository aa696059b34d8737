//! The `fission.io/v1` custom resources.

mod canary;
mod common;
mod environment;
mod event_triggers;
mod function;
mod function_options;
mod http_trigger;
mod literal;
mod package;
mod tenant;
mod versions;
mod workflow;
mod workflow_run;

pub use canary::*;
pub use common::*;
pub use environment::*;
pub use event_triggers::*;
pub use function::*;
pub use function_options::*;
pub use http_trigger::*;
pub use literal::*;
pub use package::*;
pub use tenant::*;
pub use versions::*;
pub use workflow::*;
pub use workflow_run::*;
