//! Tells this configuration's functions from other people's.
//!
//! A package is planned and applied before its functions. When its new code lacks a function's entry
//! point, that is an error unless the function's `entrypoint` changes too, which only the function's
//! own plan can tell. So functions and packages are marked with the configuration that made them,
//! and a package leaves that one question to the functions of its own configuration.

use std::sync::LazyLock;

use fission_sdk::deploy::Dependent;
use fission_sdk::package::Digest;
use fission_sdk::types::{Kind, Manifest};

const MARK: &str = "terraform-provider-fission/configuration";
/// The mark of a function with `check = false`.
const UNCHECKED: &str = "unchecked";

/// Terraform starts a plugin in the folder of the root module.
static THIS_CONFIGURATION: LazyLock<String> = LazyLock::new(|| {
    let folder = std::env::current_dir().unwrap_or_default();
    Digest::of(folder.as_os_str().as_encoded_bytes())
        .to_string()
        .chars()
        .take(16)
        .collect()
});

/// An existing mark is kept, so that a function still matches its package when the configuration moves folder.
pub(super) fn mark(object: &mut Manifest, is_new: bool, is_checked: bool) {
    let is_unmarked = object.annotation(MARK).is_none_or(|mark| mark == UNCHECKED);
    match object.kind() {
        Kind::Function if !is_checked => object.set_annotation(MARK, UNCHECKED),
        Kind::Function if is_unmarked => object.set_annotation(MARK, &*THIS_CONFIGURATION),
        Kind::Package if is_new => object.set_annotation(MARK, &*THIS_CONFIGURATION),
        _ => {}
    }
}

/// A function is ours if this configuration made it, or the one that made `package`.
pub(super) fn dependent(function: &Manifest, package: &Manifest) -> Dependent {
    match function.annotation(MARK) {
        Some(UNCHECKED) => Dependent::Unchecked,
        Some(mark) if mark == *THIS_CONFIGURATION || Some(mark) == package.annotation(MARK) => {
            Dependent::Own
        }
        _ => Dependent::Foreign,
    }
}
