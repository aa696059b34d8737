//! Calls, time, memory and cost by function and tenant, from Prometheus.
//!
//! ```no_run
//! use fission_sdk::usage::{Period, Prices, Prometheus, ReportOptions};
//!
//! # #[tokio::main] async fn main() -> fission_sdk::Result<()> {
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
//! | To | See |
//! |---|---|
//! | Bill tenants | [`Prometheus::report`], [`Prices`], [`Report::to_csv`], [`Report::to_xlsx`] |
//! | Draw calls, errors and latency | [`Prometheus::chart`] |
//! | Count calls with no Prometheus | [`Client::router_metrics`](crate::client::Client::router_metrics) |

pub use fission_usage::{
    Decimal, DeclaredMemory, Gap, GapKind, GroupBy, MemorySource, Note, NoteKind, Period, Point,
    Prices, Prometheus, PrometheusBuilder, Report, ReportOptions, Row,
};
