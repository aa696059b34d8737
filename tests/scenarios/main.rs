//! Scenarios that cross crates.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admission_conformance;
mod built_examples;
mod check_example;
mod client;
mod deploy;
mod diagnostic_codes;
mod fissionctl;
mod folders;
mod images;
mod json_output;
mod kube_interop;
mod manual;
mod memory_cap;
mod pack_example;
mod shipping;
mod spec_conformance;
mod stress_example;
mod support;
mod usage;
