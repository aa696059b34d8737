//! Compares our schemas with each set of Fission's own CRDs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::{Kind, Release};

/// Below these keys the fields are Kubernetes' own, and our library of them is the newer.
const EMBEDDED: [&str; 2] = [".podspec.", ".container."];

/// Kubernetes withdrew this alpha field, which v1.23 and v1.24 embed.
const WITHDRAWN: &str = ".podspec.workloadRef";

/// Every field of a schema with its type, by path.
fn fields(schema: &Value, path: &str, found: &mut BTreeMap<String, String>) {
    let described = match (schema["type"].as_str(), schema["format"].as_str()) {
        _ if schema["x-kubernetes-int-or-string"] == true => "int-or-string",
        _ if schema["x-kubernetes-preserve-unknown-fields"] == true => "any",
        (_, Some(format @ ("int32" | "byte" | "date-time"))) => format,
        (kind, _) => kind.unwrap_or("untyped"),
    };
    found.insert(path.to_owned(), described.to_owned());
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        if !path.is_empty() || matches!(key.as_str(), "spec" | "status") {
            fields(property, &format!("{path}.{key}"), found);
        }
    }
    for (key, suffix) in [("items", "[]"), ("additionalProperties", "{}")] {
        if schema[key].is_object() {
            fields(&schema[key], &format!("{path}{suffix}"), found);
        }
    }
}

fn differences(ours: &Value, theirs: &Value) -> Vec<String> {
    let [our_fields, their_fields] = [ours, theirs].map(|crd| {
        let mut found = BTreeMap::new();
        fields(
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
            "",
            &mut found,
        );
        found
    });
    let paths: BTreeSet<_> = our_fields.keys().chain(their_fields.keys()).collect();
    let mut found = Vec::new();
    for path in paths {
        let (our_type, their_type) = (our_fields.get(path), their_fields.get(path));
        let is_embedded = EMBEDDED.iter().any(|key| path.contains(key));
        let is_excused = is_embedded && (their_type.is_none() || path.contains(WITHDRAWN));
        if our_type != their_type && !is_excused {
            found.push(format!("{path}: ours {our_type:?}, theirs {their_type:?}"));
        }
    }
    for pointer in [
        "/metadata/name",
        "/spec/scope",
        "/spec/versions/0/subresources/status",
    ] {
        if ours.pointer(pointer) != theirs.pointer(pointer) {
            found.push(format!("{pointer} differs"));
        }
    }
    found
}

#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn schemas_equal_each_upstream_set() {
    let root = std::env::var_os("FISSION_CONFORMANCE_DIR").map(PathBuf::from);
    let root = root.expect("FISSION_CONFORMANCE_DIR is not set");
    let mut problems = Vec::new();
    let sets: Vec<_> = fs::read_dir(root.join("upstream/crds"))
        .unwrap()
        .map(Result::unwrap)
        .collect();
    assert!(!sets.is_empty());
    for set in sets {
        let release: Release = set.file_name().to_str().unwrap().parse().unwrap();
        let mut kinds = Vec::new();
        for file in fs::read_dir(set.path()).unwrap() {
            let theirs: Value =
                serde_saphyr::from_str(&fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
            let kind = Kind::from_exact(theirs["spec"]["names"]["kind"].as_str().unwrap()).unwrap();
            let ours = serde_json::to_value(kind.crd_for(release)).unwrap();
            problems.extend(
                differences(&ours, &theirs)
                    .iter()
                    .map(|problem| format!("{release} {kind} {problem}")),
            );
            kinds.push(kind);
        }
        kinds.sort();
        let expected: Vec<_> = Kind::all()
            .iter()
            .copied()
            .filter(|kind| kind.since() <= release)
            .collect();
        assert_eq!(kinds, expected, "{release}");
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn the_comparison_sees_missing_misspelled_and_mistyped_fields() {
    let ours = serde_json::to_value(Kind::TimeTrigger.crd()).unwrap();
    let mut theirs = ours.clone();
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let properties = theirs.pointer_mut(spec).unwrap().as_object_mut().unwrap();
    let sub_path = properties.remove("subpath").unwrap();
    properties.insert("subPath".into(), sub_path);
    properties["cron"]["type"] = "integer".into();
    assert_eq!(
        differences(&ours, &theirs),
        [
            r#".spec.cron: ours Some("string"), theirs Some("integer")"#,
            r#".spec.subPath: ours None, theirs Some("string")"#,
            r#".spec.subpath: ours Some("string"), theirs None"#,
        ]
    );
}
