//! Drives the real `terraform` and `tofu` against a sandbox.
//!
//! `FISSION_TEST_TOOLS` names the folder that holds both. With `FISSION_TEST_KUBE_BIN` the sandbox
//! runs on a real API server, and with `FISSION_TEST_CRDS` on those CRDs.

#![cfg(unix)]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking, in its helpers too"
)]

/// Makes two tests of each scenario, one for each tool.
macro_rules! with_both_tools {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            #[ignore = "needs terraform and tofu in FISSION_TEST_TOOLS"]
            fn terraform() {
                super::$scenario($crate::workspace::Workspace::new("terraform"));
            }

            #[test]
            #[ignore = "needs terraform and tofu in FISSION_TEST_TOOLS"]
            fn tofu() {
                super::$scenario($crate::workspace::Workspace::new("tofu"));
            }
        }
    )+};
}

mod builds;
mod cluster;
mod code;
mod deletion;
mod grace_period;
mod installation;
mod interruptions;
mod lifecycle;
mod ordering;
mod refusals;
mod renames;
mod settings;
mod state;
mod workspace;
