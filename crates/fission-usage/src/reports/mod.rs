//! From Prometheus' history to a report.
//!
//! `routers` finds each router process and its scrapes. `count` reads the counters at the scrapes
//! next to each edge of the period, and `gaps` says what no scrape covered. `pods` and `declared`
//! add memory, `report` groups and prices the result, and `output` writes it.

mod chart;
mod copies;
mod count;
mod declared;
mod gaps;
mod ledger;
mod note;
mod output;
mod period;
mod pods;
mod prices;
mod prometheus;
mod query;
mod replay;
mod report;
mod routers;
mod row;

pub use chart::Point;
pub use declared::DeclaredMemory;
pub use gaps::{Gap, GapKind};
pub use note::{Note, NoteKind};
pub use period::Period;
pub use prices::Prices;
pub use prometheus::{Prometheus, PrometheusBuilder};
pub use report::{GroupBy, Report, ReportOptions};
pub use row::{MemorySource, Row};
pub use rust_decimal::Decimal;

fn invalid(message: impl Into<String>) -> fission_types::Error {
    fission_types::Error::new(fission_types::ErrorKind::InvalidInput, message)
}
