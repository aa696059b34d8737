//! Tests the console as its users meet it: the running program, over HTTP and in a browser.

// Helpers outside a test function fail by panicking too.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod acceptance;
mod assistant;
mod browser;
mod calls;
mod code;
mod functions;
mod limits;
mod manifests;
mod objects;
#[path = "../../../../tests/scenarios/usage/server.rs"]
#[allow(dead_code, reason = "the SDK's scenarios use the rest")]
mod prometheus;
mod safety;
mod startup;
mod support;
mod tenant_references;
mod tenants;
mod webdriver;
