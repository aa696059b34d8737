//! The client against the sandbox, and against small servers that play an ingress.

mod ambient;
mod api_faults;
mod clock;
mod connecting;
mod examples;
mod ingress;
mod inspecting;
mod invoking;
#[cfg(unix)]
mod kubeconfigs;
mod real_server;
mod resources;
mod router_faults;
mod scene;
mod storage;
mod wrapping;
