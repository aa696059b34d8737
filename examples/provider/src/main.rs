//! A Terraform and OpenTofu provider for Fission.

fn main() {}
