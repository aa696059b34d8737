//! Marks: the labels and annotations that the SDK writes on a cluster. `docs/formats.md` gives their values.

use std::time::SystemTime;

use fission_types::{Error, ErrorKind, Manifest, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Owner;

/// The prefix of every key that the SDK defines.
pub const PREFIX: &str = "fission-sdk/";

/// Annotation, shared with Fission's CLI: the name of the spec project that owns the object.
pub const SPEC_NAME: &str = "fission-name";
/// Annotation, shared with Fission's CLI: the uid of the spec project that owns the object.
pub const SPEC_UID: &str = "fission-uid";
/// Annotation: the owner of the object, unless that is a spec project.
pub const OWNER: &str = "fission-sdk/owner";
/// Annotation: the keys of the labels, annotations and owner references that were last applied.
pub const APPLIED_KEYS: &str = "fission-sdk/applied-keys";
/// Annotation of a Function or HTTPTrigger that a deploy has changed temporarily: the values to restore.
pub const DIVERTED: &str = "fission-sdk/diverted";
/// Annotation that an undo writes to change the `resourceVersion`, so that a write still in flight fails.
pub const FENCED_VERSION: &str = "fission-sdk/fenced-version";

/// Label of a Package: the function whose code it holds.
pub const REVISION_OF: &str = "fission-sdk/revision-of";
/// Label of a temporary Package, Function or Environment, which a deploy creates only to try out new code.
pub const TRIAL: &str = "fission-sdk/trial";
/// Annotation of an object with the [`TRIAL`] label: the object that it stands in for.
pub const TRIAL_OF: &str = "fission-sdk/trial-of";

/// Annotation of a Package: the digest of its source, beside the checksum of the archive.
pub const SOURCE_DIGEST: &str = "fission-sdk/source-digest";
/// Annotation of a Package: the digest of its deployment, beside the checksum of the archive.
pub const DEPLOYMENT_DIGEST: &str = "fission-sdk/deployment-digest";
/// Annotation of a Package: the builder and command that built it.
pub const BUILT_WITH: &str = "fission-sdk/built-with";
/// Annotation of a Package or Environment: its `resourceVersion` before the last change that needs new pods.
pub const REPLACED_VERSION: &str = "fission-sdk/replaced-version";

/// Annotation of a Function: the packages that it ran before.
pub const HISTORY: &str = "fission-sdk/history";
/// Annotation of a Function or a [`RECORD_OF`] Package: the number, time and message of a deploy.
pub const REVISION: &str = "fission-sdk/revision";
/// Label of a Package that holds no code, and records the objects of one deploy of a project for rollbacks.
pub const RECORD_OF: &str = "fission-sdk/record-of";
/// Annotation of a Function: the function that it was cloned from.
pub const CLONED_FROM: &str = "fission-sdk/cloned-from";
/// Annotation of a Function with a name such as `main`: where its code came from.
pub const ORIGIN: &str = "fission-sdk/origin";
/// Annotation of a Function whose entry point the user gave, so that it was not inferred.
pub const CHOSEN_ENTRY_POINT: &str = "fission-sdk/chosen-entry-point";
/// Annotation of a Function or Environment: fingerprints of the Secrets and ConfigMaps that its pods have read.
pub const INPUTS: &str = "fission-sdk/inputs";
/// Annotation of a Function: when it is to be removed.
pub const EXPIRES_AT: &str = "fission-sdk/expires-at";

/// Annotation of an Environment with no [`OWNER`]: the grace period that the SDK chose, and may lengthen.
pub const CHOSEN_GRACE_PERIOD: &str = "fission-sdk/chosen-grace-period";
/// Annotation of a function's own Environment: the function's name, unless [`OWNER`] already gives it.
pub const ENVIRONMENT_OF: &str = "fission-sdk/environment-of";
/// Annotation of a function's own Environment: the Environment that it was copied from.
pub const COPIED_FROM: &str = "fission-sdk/copied-from";
/// Annotation of a function's own Environment: which of its variables are the function's.
pub const VARIABLES: &str = "fission-sdk/variables";

/// Formats a time for an annotation: RFC 3339, in UTC.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] for a time beyond the year 9999.
pub fn format_time(time: SystemTime) -> Result<String> {
    let time = jiff::Timestamp::try_from(time).map_err(|error| {
        Error::new(ErrorKind::InvalidInput, "the time is out of range").with_source(error)
    })?;
    Ok(format!("{time:.3}"))
}

/// When a Function is to be removed, if it was given an expiry.
pub fn expiry_of(function: &Manifest) -> Option<SystemTime> {
    let time: jiff::Timestamp = function.annotation(EXPIRES_AT)?.parse().ok()?;
    Some(time.into())
}

/// The value of [`REVISION_OF`] for a function. Since v1.25 a name may be too long for a label.
pub fn revision_label(function: &str) -> String {
    if function.len() <= 63 {
        function.to_owned()
    } else {
        crate::derived_name(function, &[])
    }
}

/// Reads an annotation whose value is `v1:` followed by JSON. `None` if it is absent or does not parse.
pub fn read_json<T: DeserializeOwned>(object: &Manifest, key: &str) -> Option<T> {
    serde_json::from_str(object.annotation(key)?.strip_prefix("v1:")?).ok()
}

/// Writes what [`read_json`] reads.
pub fn write_json(object: &mut Manifest, key: &str, value: &impl Serialize) {
    let text = serde_json::to_string(value).unwrap_or_default();
    object.set_annotation(key, format!("v1:{text}"));
}

/// The name of the function that `environment` belongs to. `None` for a shared Environment.
pub fn environment_holder(environment: &Manifest) -> Option<&str> {
    let owner = environment.annotation(OWNER);
    (environment.annotation(ENVIRONMENT_OF)).or(owner.and_then(|it| it.strip_prefix("function/")))
}

/// Marks `environment` as belonging to `function` alone.
pub(crate) fn hold_environment(environment: &mut Manifest, function: &str, owner: &Owner) {
    if *owner == Owner::function(function) {
        owner.mark(environment);
    } else {
        environment.set_annotation(ENVIRONMENT_OF, function);
    }
}

/// Removes the metadata that says which tool manages an object. Otherwise that tool would treat a copy of the object as
/// its own.
pub fn remove_management(object: &mut Manifest) {
    object.remove("/metadata/ownerReferences");
    const MANAGEMENT: [&str; 8] = [
        PREFIX,
        SPEC_NAME,
        SPEC_UID,
        "app.kubernetes.io/instance",
        "app.kubernetes.io/managed-by",
        "argocd.argoproj.io/",
        "kubectl.kubernetes.io/",
        "meta.helm.sh/",
    ];
    let is_management = |key: &str| {
        MANAGEMENT.iter().any(|start| key.starts_with(start)) || key.contains(".toolkit.fluxcd.io/")
    };
    for pointer in ["/metadata/labels", "/metadata/annotations"] {
        if let Some(Value::Object(mut entries)) = object.remove(pointer) {
            entries.retain(|key, _| !is_management(key));
            object.set(pointer, entries);
        }
    }
}
