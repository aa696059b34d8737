//! Calls, time, memory and cost of Fission functions, from Prometheus.
//!
//! ```no_run
//! use fission_usage::{Period, Prices, Prometheus, ReportOptions};
//!
//! # #[tokio::main] async fn main() -> fission_types::Result<()> {
//! let prometheus = Prometheus::builder("http://localhost:9090").build()?;
//! let december = Period::month("2026-12", Some("Europe/Berlin"))?;
//! let options = ReportOptions::default().with_prices(Prices::load("prices.toml")?);
//!
//! let report = prometheus.report(&december, &options).await?;
//! println!("{report}");
//! for gap in &report.gaps {
//!     eprintln!("{gap}");
//! }
//! # Ok(()) }
//! ```
//!
//! Use it as `fission_sdk::usage`, whose page has the overview.
//!
//! Internally, `routers` finds each router process and its scrapes. `count` reads the counters at the last scrape of
//! each day, and `gaps` finds the times that no scrape covered. `pods` and `declared` add memory, `report` groups and
//! prices the result, and `output` writes it.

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
