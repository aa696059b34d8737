//! The part of Terraform's plugin protocol 6 that a provider of managed resources needs. Nothing
//! here knows Fission.

mod handshake;
mod listener;
pub(crate) mod messages;
mod object;
mod service;
#[cfg(test)]
#[cfg(unix)]
mod tests;
mod tls;

pub(crate) use handshake::serve;
pub(crate) use object::Object;
pub(crate) use service::Provider;
