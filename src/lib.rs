//! The Fission SDK.
