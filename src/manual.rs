//! The pages whose Rust blocks are doctests. A scenario fails if such a page is missing here.

#[doc = include_str!("../README.md")]
struct Readme;

#[doc = include_str!("../docs/connecting.md")]
struct Connecting;

#[doc = include_str!("../docs/operators.md")]
struct Operators;

#[doc = include_str!("../docs/sandbox.md")]
struct Sandbox;

#[doc = include_str!("../docs/usage.md")]
struct Usage;

#[cfg(feature = "oci")]
#[doc = include_str!("../docs/images.md")]
struct Images;
