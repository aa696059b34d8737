//! Tests over plain HTTP, independent of the SDK's client.

mod builds;
mod configuration;
mod conformance;
mod contract;
mod faults;
mod functions;
mod kubelet;
mod lifetime;
mod rollouts;
mod router;
mod storage;
mod support;
