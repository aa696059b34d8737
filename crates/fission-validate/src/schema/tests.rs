use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::*;
use crate::ManifestFile;

/// What `shape` says on `release` against what a CRD's schema says, as lines of differences.
fn compare(
    shape: &Shape,
    schema: &Value,
    release: Release,
    path: &str,
    found: &mut BTreeSet<String>,
) {
    let mut differ = |what: &str| {
        found.insert(format!("{path}: {what}"));
    };
    match shape {
        Shape::List(item, distinct) => {
            let ours = distinct
                .filter(|distinct| distinct.since <= release)
                .map(|distinct| json!(distinct.keys));
            let theirs = match schema["x-kubernetes-list-type"].as_str() {
                Some("map") => Some(schema["x-kubernetes-list-map-keys"].clone()),
                Some("set") => Some(json!([])),
                _ => None,
            };
            if ours != theirs {
                differ("distinct keys");
            }
            compare(item, &schema["items"], release, path, found);
        }
        Shape::Map(entry) => compare(entry, &schema["additionalProperties"], release, path, found),
        Shape::Object(members) => compare_members(members, schema, release, path, found),
        Shape::Any if schema["x-kubernetes-preserve-unknown-fields"] != true => differ("untyped"),
        Shape::Quantity if schema["pattern"].is_null() => differ("not a quantity"),
        Shape::IntegerOrText if !schema["pattern"].is_null() => differ("a quantity"),
        _ => {}
    }
}

fn compare_members(
    members: &Members,
    schema: &Value,
    release: Release,
    parent: &str,
    found: &mut BTreeSet<String>,
) {
    let their_keys = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys);
    for key in members.0.keys().chain(their_keys).collect::<BTreeSet<_>>() {
        let path = format!("{parent}.{key}");
        let is_there = |member: &&Member| {
            member
                .releases
                .is_some_and(|(first, last)| (first..=last).contains(&release))
        };
        match (
            members.0.get(key).filter(is_there),
            schema["properties"].get(key),
        ) {
            (Some(_), Some(_)) if path == ".metadata" => {}
            (Some(member), Some(property)) => {
                let is_required = schema["required"]
                    .as_array()
                    .is_some_and(|keys| keys.contains(&json!(key)));
                if member.required_until.is_some_and(|last| release <= last) != is_required {
                    found.insert(format!("{path}: required should be {is_required}"));
                }
                compare(&member.shape, property, release, &path, found);
            }
            (None, None) => {}
            (ours, _) => {
                found.insert(format!("{path}: present should be {}", ours.is_none()));
            }
        }
    }
}

#[test]
#[ignore = "needs FISSION_CONFORMANCE_DIR"]
fn shapes_equal_each_conformance_crd_set() {
    let root = std::env::var_os("FISSION_CONFORMANCE_DIR").map(PathBuf::from);
    let root = root.expect("FISSION_CONFORMANCE_DIR is not set");
    let (mut differences, mut compared) = (Vec::new(), 0);
    for set in fs::read_dir(root.join("upstream/crds"))
        .unwrap()
        .map(Result::unwrap)
    {
        let release: Release = set.file_name().to_str().unwrap().parse().unwrap();
        for entry in fs::read_dir(set.path()).unwrap() {
            let file = ManifestFile::read("crd.yaml", &fs::read(entry.unwrap().path()).unwrap());
            let spec = &file.documents()[0].value()["spec"];
            let kind = Kind::from_exact(spec["names"]["kind"].as_str().unwrap()).unwrap();
            let mut found = BTreeSet::new();
            compare(
                Shape::of_kind(kind),
                &spec["versions"][0]["schema"]["openAPIV3Schema"],
                release,
                "",
                &mut found,
            );
            differences.extend(
                found
                    .iter()
                    .map(|difference| format!("{release} {kind} {difference}")),
            );
            compared += 1;
        }
    }
    assert!(compared >= Kind::all().len());
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
