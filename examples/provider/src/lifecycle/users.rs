//! The functions that use a package, and which of them this configuration may be about to change.
//!
//! A package is planned and applied before its functions. When its new code lacks a function's entry
//! point, that is an error unless the function's `entrypoint` changes too, which only the function's
//! own plan can tell. So functions and packages are marked with the configuration that made them,
//! and a package leaves that one question to the functions of its own configuration.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fission_sdk::client::{ListOptions, ResourceApiExt};
use fission_sdk::deploy::{DeployOptions, Fission};
use fission_sdk::package::Digest;
use fission_sdk::project::DesiredObject;
use fission_sdk::types::{Kind, Manifest, ObjectId};
use fission_sdk::{Diagnostic as Finding, Result};

use super::handover;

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

/// A mark stays, so that a function still matches its package when both are checked out elsewhere.
pub(super) fn mark(object: &mut Manifest, is_new: bool, is_checked: bool) {
    let is_unmarked = object.annotation(MARK).is_none_or(|mark| mark == UNCHECKED);
    match object.kind() {
        Kind::Function if !is_checked => object.set_annotation(MARK, UNCHECKED),
        Kind::Function if is_unmarked => object.set_annotation(MARK, &*THIS_CONFIGURATION),
        Kind::Package if is_new => object.set_annotation(MARK, &*THIS_CONFIGURATION),
        _ => {}
    }
}

/// Whether `function` was made by this configuration, or by the one that made `package`.
pub(super) fn share_configuration(function: &Manifest, package: &Manifest) -> bool {
    function
        .annotation(MARK)
        .is_some_and(|mark| mark == *THIS_CONFIGURATION || Some(mark) == package.annotation(MARK))
}

/// Some changes to an environment or package reach a function only if it is made again, which the
/// SDK does only to functions that it is told are ours.
pub(super) async fn adopting_own_functions(
    fission: &Fission,
    objects: &[DesiredObject],
    options: DeployOptions,
) -> Result<DeployOptions> {
    let mut manifests = objects.iter().map(DesiredObject::manifest);
    let Some(used) = manifests.rfind(|object| object.kind() < Kind::Function) else {
        return Ok(options);
    };
    let mut own = functions_of(fission, used.namespace()).await?;
    own.retain(|function| {
        share_configuration(function, used) || function.annotation(MARK) == Some(UNCHECKED)
    });
    Ok(own.iter().fold(options, |options, function| {
        options.with_adopted(Kind::Function, function.name())
    }))
}

async fn functions_of(fission: &Fission, namespace: &str) -> Result<Vec<Manifest>> {
    let api = fission.client().resource_api();
    api.list_all(Kind::Function, namespace.into(), ListOptions::default())
        .await
}

/// What a package does about a finding on one of its functions.
pub(super) enum Duty {
    Ignore,
    /// Warn, and leave the function's pods on the old code: its own plan decides.
    Defer,
    Report,
}

#[derive(Default)]
pub(super) struct Users(BTreeMap<ObjectId, Manifest>);

impl Users {
    pub(super) async fn of(fission: &Fission, package: &ObjectId) -> Result<Self> {
        let functions = functions_of(fission, &package.namespace).await?;
        let users = functions
            .into_iter()
            .filter(|function| function.package_id().as_ref() == Some(package));
        Ok(Self(
            users.map(|function| (function.id(), function)).collect(),
        ))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those whose plan left word, each with the entry point that it is to have.
    pub(super) fn as_planned(&self) -> BTreeMap<ObjectId, DesiredObject> {
        let planned = |(id, live): (&ObjectId, &Manifest)| {
            let mut function = live.clone();
            function.set("/spec/package/functionName", handover::entry_point(live)?);
            Some((id.clone(), DesiredObject::edit(live.clone(), function)))
        };
        self.0.iter().filter_map(planned).collect()
    }

    pub(super) fn duty(&self, finding: &Finding, package: &Manifest) -> Duty {
        let Some(function) = finding.object.as_ref().and_then(|id| self.0.get(id)) else {
            return Duty::Ignore;
        };
        let is_about_function =
            finding.field.is_some() || function.environment_id() != package.environment_id();
        let mark = function.annotation(MARK);
        match (share_configuration(function, package), is_about_function) {
            (_, true) if mark == Some(UNCHECKED) => Duty::Ignore,
            // The function's own plan repeats the warnings.
            (true, _) if !finding.is_error() => Duty::Ignore,
            (true, true) => Duty::Defer,
            _ => Duty::Report,
        }
    }
}
