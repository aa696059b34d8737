//! Scenarios that cross crates.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod spec_cases;
