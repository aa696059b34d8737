//! Calling functions through Fission's router.

mod api;
pub mod calls;
mod exchange;
mod failure;
mod invocation;
mod login;
mod metrics;
mod response;
mod service;
mod target;

pub use self::api::{InvokeApi, RouteState, Router};
pub use self::failure::RouterFailure;
pub use self::invocation::Invocation;
pub use self::metrics::RouterMetrics;
pub use self::response::{BodyStream, Response};
pub(crate) use self::service::RouterService;
