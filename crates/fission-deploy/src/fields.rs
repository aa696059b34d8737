//! Where things are in an object's JSON.
//!
//! The engine decides on typed specs, but writes the JSON that it read, so that no unknown field is
//! lost. The fields that it writes are named here.

use std::collections::BTreeMap;

use fission_package::ArchiveRole;
use fission_project::{Owner, marks};
use fission_types::{
    BuildStatus, CanaryConfigSpec, EnvironmentSpec, Error, ErrorKind, FunctionAliasSpec,
    FunctionReference, FunctionSpec, FunctionVersionSpec, HttpTrigger, Kind, Manifest, ObjectId,
    PackageArchive,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) const NAME: &str = "/metadata/name";
pub(crate) const LABELS: &str = "/metadata/labels";
pub(crate) const ANNOTATIONS: &str = "/metadata/annotations";
pub(crate) const OWNER_REFERENCES: &str = "/metadata/ownerReferences";
pub(crate) const FINALIZERS: &str = "/metadata/finalizers";
pub(crate) const SPEC: &str = "/spec";
pub(crate) const STATUS: &str = "/status";
/// The parts of an object that its author sets.
pub(crate) const AUTHORED: [&str; 4] = [SPEC, LABELS, ANNOTATIONS, OWNER_REFERENCES];

pub(crate) const RUNTIME: &str = "/spec/runtime";
pub(crate) const POOL_VARIABLES: &str = "/spec/runtime/container/env";
pub(crate) const IMAGE: &str = "/spec/runtime/image";
pub(crate) const BUILDER: &str = "/spec/builder";
pub(crate) const POOL_SIZE: &str = "/spec/poolsize";
pub(crate) const GRACE_PERIOD: &str = "/spec/terminationGracePeriod";

pub(crate) const SOURCE: &str = "/spec/source";
pub(crate) const DEPLOYMENT: &str = "/spec/deployment";
pub(crate) const BUILD_COMMAND: &str = "/spec/buildcmd";
pub(crate) const BUILD_STATUS: &str = "/status/buildstatus";
pub(crate) const BUILD_LOG: &str = "/status/buildlog";
pub(crate) const CONTENT_HASH: &str = "/status/contentHash";
/// A package's archive roles. The source comes first, since that is what people edit.
pub(crate) const ARCHIVES: [ArchiveRole; 2] = [ArchiveRole::Source, ArchiveRole::Deployment];

pub(crate) const ENVIRONMENT_NAME: &str = "/spec/environment/name";
pub(crate) const ENTRY_POINT: &str = "/spec/package/functionName";
pub(crate) const PACKAGE_NAME: &str = "/spec/package/packageref/name";
/// A function's *stamp*: a resource version in its package reference. Changing it makes Fission replace the pods.
pub(crate) const STAMP: &str = "/spec/package/packageref/resourceversion";
pub(crate) const SECRETS: &str = "/spec/secrets";
pub(crate) const CONFIG_MAPS: &str = "/spec/configmaps";
pub(crate) const KEYSPACE: &str = "/spec/state/keyspace";
pub(crate) const TOOL_NAME: &str = "/spec/tool/toolName";

pub(crate) const FUNCTION_REFERENCE: &str = "/spec/functionref";
pub(crate) const WEIGHTS: &str = "/spec/functionref/functionweights";

/// An object's typed spec. A spec that does not decode reads as empty, and the checks or the server refuse it.
pub(crate) fn spec<T: DeserializeOwned + Default>(object: &Manifest) -> T {
    let spec = object.get(SPEC).and_then(|spec| T::deserialize(spec).ok());
    spec.unwrap_or_default()
}

pub(crate) fn function_spec(function: &Manifest) -> FunctionSpec {
    spec(function)
}

pub(crate) fn environment_spec(environment: &Manifest) -> EnvironmentSpec {
    spec(environment)
}

/// Copies a field to `target`, or removes it there if `from` lacks it.
pub(crate) fn copy_field(target: &mut Manifest, from: &Manifest, field: &str) {
    put(target, field, from.get(field).cloned().unwrap_or_default());
}

/// Sets a field, or removes it if `value` is null.
pub(crate) fn put(object: &mut Manifest, field: &str, value: Value) {
    match value {
        Value::Null => drop(object.remove(field)),
        value => object.set(field, value),
    }
}

/// The keys and values under [`LABELS`] or [`ANNOTATIONS`].
pub(crate) fn entries(object: &Manifest, map: &str) -> serde_json::Map<String, Value> {
    let entries = object.get(map).and_then(Value::as_object);
    entries.cloned().unwrap_or_default()
}

pub(crate) fn generation(object: &Manifest) -> i64 {
    let generation = object.get("/metadata/generation").and_then(Value::as_i64);
    generation.unwrap_or_default()
}

/// When it was created, to the second, in a form that sorts.
pub(crate) fn created(object: &Manifest) -> Option<&str> {
    object.text("/metadata/creationTimestamp")
}

/// Whether the router says that it does not serve the trigger.
pub(crate) fn is_refused(trigger: &Manifest) -> bool {
    let trigger = trigger.decode::<HttpTrigger>();
    trigger.is_ok_and(|it| it.admission().is_some_and(|found| found.status == "False"))
}

/// The value of each `key` in `value`, at any depth.
pub(crate) fn values_under<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    let children = (value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values()))
    .chain(value.as_array().into_iter().flatten());
    let below = children.flat_map(|child| values_under(child, key));
    value.get(key).into_iter().chain(below).collect()
}

pub(crate) fn is_terminating(object: &Manifest) -> bool {
    object.get("/metadata/deletionTimestamp").is_some()
}

/// Whether the object is *scratch*: created by the engine for the duration of one apply.
pub(crate) fn is_scratch(object: &Manifest) -> bool {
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

pub(crate) fn archive_field(role: ArchiveRole) -> &'static str {
    match role {
        ArchiveRole::Source => SOURCE,
        _ => DEPLOYMENT,
    }
}

pub(crate) fn archive(package: &Manifest, role: ArchiveRole) -> Option<PackageArchive> {
    PackageArchive::deserialize(package.get(archive_field(role))?)
        .ok()
        .filter(|archive| !archive.is_empty())
}

/// Whether [`archive`] finds one, without decoding a literal.
pub(crate) fn has_archive(package: &Manifest, role: ArchiveRole) -> bool {
    let archive = package.get(archive_field(role)).unwrap_or(&Value::Null);
    let has_text = |key: &str| archive[key].as_str().is_some_and(|text| !text.is_empty());
    has_text("literal") || has_text("url") || !archive["oci"].is_null()
}

/// The URL that an archive is downloaded from, unless it is a literal.
pub(crate) fn archive_url(package: &Manifest, role: ArchiveRole) -> Option<&str> {
    let archive = package.get(archive_field(role))?;
    let is_literal = archive["literal"]
        .as_str()
        .is_some_and(|text| !text.is_empty());
    archive["url"].as_str().filter(|_| !is_literal)
}

pub(crate) fn build_status(package: &Manifest) -> Option<BuildStatus> {
    package.text(BUILD_STATUS).map(Into::into)
}

pub(crate) fn is_built(package: &Manifest) -> bool {
    build_status(package).is_some_and(|status| status.is_ready())
}

/// The package and environment whose contents a function's pods hold.
pub(crate) fn loaded_by(function: &Manifest) -> impl Iterator<Item = ObjectId> + use<> {
    function
        .package_id()
        .into_iter()
        .chain(function.environment_id())
}

pub(crate) fn function_reference(trigger: &Manifest) -> FunctionReference {
    let reference = trigger.get(FUNCTION_REFERENCE);
    let reference = reference.and_then(|json| FunctionReference::deserialize(json).ok());
    reference.unwrap_or_default()
}

/// The names of the functions that an object refers to.
pub(crate) fn functions_of(object: &Manifest) -> Vec<String> {
    match object.kind() {
        Kind::FunctionAlias => vec![spec::<FunctionAliasSpec>(object).function_name],
        Kind::FunctionVersion => vec![spec::<FunctionVersionSpec>(object).function_name],
        Kind::CanaryConfig => {
            let canary = spec::<CanaryConfigSpec>(object);
            vec![canary.old_function, canary.new_function]
        }
        Kind::Workflow | Kind::Function => {
            let references = values_under(object.get(SPEC).unwrap_or(&Value::Null), "function");
            let names = references
                .into_iter()
                .filter_map(|found| found["name"].as_str());
            names.map(str::to_owned).collect()
        }
        _ => {
            let reference = function_reference(object);
            let names = reference.function_names().into_iter();
            names.map(str::to_owned).collect()
        }
    }
}

/// The specs of the HTTP triggers that were deployed with a single function, by name. `None` if the
/// function belongs to a project or another tool.
pub(crate) fn own_routes<'a>(
    function: &Manifest,
    triggers: impl Iterator<Item = &'a Manifest>,
) -> Option<BTreeMap<String, Value>> {
    let owner = Some(Owner::function(function.name())).filter(|owner| owner.owns(function))?;
    let own = triggers.filter(|it| it.namespace() == function.namespace() && owner.owns(it));
    Some((own.filter_map(|it| Some((it.name().to_owned(), it.get(SPEC)?.clone())))).collect())
}

/// What must exist for `object` to work: a function's package and environment, a package's
/// environment, or a trigger's functions.
pub(crate) fn references(object: &Manifest) -> Vec<ObjectId> {
    let id = object.id();
    let functions = functions_of(object).into_iter();
    loaded_by(object)
        .chain(functions.map(|name| id.sibling(Kind::Function, name)))
        .collect()
}

/// Fission requires a container function's container to have the function's name.
pub(crate) fn rename_container(function: &mut Manifest, old_name: &str) {
    const CONTAINER_NAME: &str = "/spec/podspec/containers/0/name";
    if function.text(CONTAINER_NAME) == Some(old_name) {
        let name = function.name().to_owned();
        function.set(CONTAINER_NAME, name);
    }
}
