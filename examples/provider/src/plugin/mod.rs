//! The part of Terraform's plugin protocol 6 that this provider needs. Nothing
//! here knows Fission.

mod handshake;
mod host;
mod listener;
pub(crate) mod messages;
mod object;
mod service;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tls;

pub(crate) use handshake::serve;
pub(crate) use host::discards_plan;
pub(crate) use object::Object;
pub(crate) use service::Provider;
