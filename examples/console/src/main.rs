//! A web console for Fission.

fn main() {}
