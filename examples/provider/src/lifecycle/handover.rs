//! The entry point that a plan gave a function, kept for the apply of its package.
//!
//! A package is written before Terraform shows the provider its functions again, and the protocol
//! carries nothing from a plan to its apply. So this goes through Terraform's data folder. It is an
//! aid: a plan that is applied elsewhere, or made where nothing may be written, does without.

use std::fs;
use std::path::PathBuf;

use fission_sdk::package::Digest;
use fission_sdk::types::Manifest;

/// Notes the entry point that the live `function` is to have. `None` withdraws an earlier plan's.
pub(super) fn leave(function: &Manifest, planned: Option<&str>) {
    // The apply plans again, perhaps while the package reads this.
    if entry_point(function).as_deref() == planned {
        return;
    }
    let _ = match planned {
        Some(planned) => {
            fs::create_dir_all(folder()).and_then(|()| fs::write(file_of(function), planned))
        }
        None => fs::remove_file(file_of(function)),
    };
}

pub(super) fn entry_point(function: &Manifest) -> Option<String> {
    fs::read_to_string(file_of(function)).ok()
}

fn folder() -> PathBuf {
    let chosen = std::env::var_os("TF_DATA_DIR").filter(|folder| !folder.is_empty());
    PathBuf::from(chosen.unwrap_or(".terraform".into())).join("fission")
}

/// Unlike a name, a UID is not shared by the clusters of two workspaces.
fn file_of(function: &Manifest) -> PathBuf {
    folder().join(Digest::of(function.uid().unwrap_or_default()).to_string())
}
