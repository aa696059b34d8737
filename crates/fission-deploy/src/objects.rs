//! What the engine needs to know about an object, read from its JSON.

use fission_project::marks;
use fission_types::{
    BuildStatus, Error, ErrorKind, FunctionReference, Kind, Manifest, ObjectId, PackageArchive,
};
use serde::Deserialize;
use serde_json::Value;

pub(crate) const ENTRY_POINT: &str = "/spec/package/functionName";
pub(crate) const PACKAGE_NAME: &str = "/spec/package/packageref/name";
pub(crate) const BUILD_STATUS: &str = "/status/buildstatus";
pub(crate) const BUILD_LOG: &str = "/status/buildlog";

pub(crate) fn package_name(function: &Manifest) -> Option<&str> {
    function.text(PACKAGE_NAME)
}

/// The package and environment whose contents a function's pods hold.
pub(crate) fn loaded_by(function: &Manifest) -> impl Iterator<Item = ObjectId> + use<> {
    function
        .package_id()
        .into_iter()
        .chain(function.environment_id())
}

/// The functions that a trigger, alias or canary leads to.
pub(crate) fn functions_of(object: &Manifest) -> Vec<String> {
    let names = |pointers: &[&str]| {
        pointers
            .iter()
            .filter_map(|pointer| object.text(pointer))
            .map(str::to_owned)
            .collect()
    };
    match object.kind() {
        Kind::FunctionAlias => names(&["/spec/functionName"]),
        Kind::CanaryConfig => names(&["/spec/oldfunction", "/spec/newfunction"]),
        _ => {
            let reference = object
                .get("/spec/functionref")
                .and_then(|json| FunctionReference::deserialize(json).ok());
            reference
                .unwrap_or_default()
                .function_names()
                .into_iter()
                .map(str::to_owned)
                .collect()
        }
    }
}

pub(crate) fn number(object: &Manifest, pointer: &str) -> i64 {
    object
        .get(pointer)
        .and_then(Value::as_i64)
        .unwrap_or_default()
}

pub(crate) fn build_status(package: &Manifest) -> Option<BuildStatus> {
    package.text(BUILD_STATUS).map(Into::into)
}

pub(crate) fn is_ready(package: &Manifest) -> bool {
    build_status(package).is_some_and(|status| status.is_ready())
}

pub(crate) fn archive_at(package: &Manifest, pointer: &str) -> Option<PackageArchive> {
    PackageArchive::deserialize(package.get(pointer)?)
        .ok()
        .filter(|archive| !archive.is_empty())
}

pub(crate) fn is_terminating(object: &Manifest) -> bool {
    object.get("/metadata/deletionTimestamp").is_some()
}

pub(crate) fn is_trial(object: &Manifest) -> bool {
    object.label(marks::TRIAL).is_some()
}

/// Resource versions come from one counter in etcd, so they can be ordered.
pub(crate) fn version_number(version: Option<&str>) -> Option<u64> {
    version?.parse().ok()
}

pub(crate) fn changed_meanwhile(id: ObjectId) -> Error {
    Error::new(ErrorKind::Conflict, "someone else changed it meanwhile")
        .with_object(id)
        .with_help("look at their change, then deploy again")
}

/// Fission needs a container function's one container to bear the function's name.
pub(crate) fn rename_container(function: &mut Manifest, old_name: &str) {
    const CONTAINER_NAME: &str = "/spec/podspec/containers/0/name";
    if function.text(CONTAINER_NAME) == Some(old_name) {
        let name = function.name().to_owned();
        function.set(CONTAINER_NAME, name);
    }
}
