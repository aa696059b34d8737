//! Usage reports. The ignored tests start a real Prometheus.

mod command;
mod counts;
mod failures;
mod history;
mod live;
mod memory;
mod server;
