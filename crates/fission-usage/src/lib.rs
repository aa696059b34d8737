//! Calls, time, memory and cost of Fission functions, from Prometheus.
//!
//! Use it as `fission_sdk::usage`, whose page has the overview.
//!
//! # Features
//!
//! `reports` (default) adds everything but [`RouterMetrics`], which needs no HTTP client.
//! `k8s-latest` (default) selects the newest Kubernetes version of `k8s-openapi`.

mod calls;
#[cfg(feature = "reports")]
mod reports;
mod router_metrics;

pub use calls::Calls;
#[cfg(feature = "reports")]
pub use reports::{
    Decimal, DeclaredMemory, Gap, GapKind, GroupBy, MemorySource, Note, NoteKind, Period, Point,
    Prices, Prometheus, PrometheusBuilder, Report, ReportOptions, Row,
};
pub use router_metrics::RouterMetrics;
