//! Scenarios that cross crates.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admission_cases;
mod built_examples;
mod check_example;
mod client;
mod diagnostic_codes;
mod folders;
mod pack_example;
mod deploy;
mod json_output;
mod spec_cases;
mod stress_example;
mod support;
