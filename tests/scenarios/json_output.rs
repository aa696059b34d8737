//! Scripts depend on the examples' JSON. Keys may be added, and these must stay as they are.

use std::fs;

use serde_json::{Value, json};

use crate::built_examples::example;

fn assert_holds(found: &Value, frozen: &Value) {
    match (found, frozen) {
        (Value::Object(found), Value::Object(frozen)) => frozen
            .iter()
            .for_each(|(key, frozen)| assert_holds(&found[key], frozen)),
        (Value::Array(found), Value::Array(frozen)) if found.len() == frozen.len() => {
            found
                .iter()
                .zip(frozen)
                .for_each(|(found, frozen)| assert_holds(found, frozen));
        }
        _ => assert_eq!(found, frozen),
    }
}

#[test]
fn the_first_format_still_holds() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("hi.sh"), "echo hi\n").unwrap();
    fs::write(folder.path().join("bad.py"), "def main(:\n").unwrap();
    let create = |kind, name| json!({"action": "create", "kind": kind, "namespace": "default", "name": name, "replaces": false, "fields": []});
    let changes = [
        create("Environment", "hi"),
        create("Package", "hi-78bf3c4b44"),
        create("Function", "hi"),
        create("HTTPTrigger", "hi"),
    ];
    let route = json!({"path": "/hi", "methods": ["GET"], "proof": "condition"});
    let syntax = json!({"severity": "error", "code": "syntax-error", "file": "bad.py", "line": 1, "field": null});
    let cases = [
        (
            "deploy hi.sh",
            json!({"changes": changes, "uploaded_bytes": 0, "response": {"status": 200, "body": "hi\n"}, "routes": [route], "proved_by_call": []}),
        ),
        (
            "deploy hi.sh --plan",
            json!({"changes": changes, "diagnostics": []}),
        ),
        (
            "deploy hi.sh --render",
            json!([{"kind": "Environment"}, {"spec": {"deployment": {"literal": "ZWNobyBoaQo="}}}, {"kind": "Function"}, {"kind": "HTTPTrigger"}]),
        ),
        (
            "deploy bad.py",
            json!({"error": {"kind": "validation", "unrestored": []}, "diagnostics": [syntax]}),
        ),
        ("check bad.py", json!({"diagnostics": [syntax]})),
        (
            "pack hi.sh -o out",
            json!({"digest": "fa1fc29a95fae48df523ccc6023c26af0a0a128e5260dbeb45df2c4791a8e3c2", "files": 1, "bytes": 8, "sha256": "ab08508fdf5ca4da5c4995987bc41c56c048aaa5eeb046417ae4049b7d40286e"}),
        ),
    ];
    for (line, frozen) in cases {
        let (name, arguments) = line.split_once(' ').unwrap();
        let mut command = example(name);
        let output = command
            .current_dir(folder.path())
            .args(arguments.split(' '))
            .arg("--json")
            .output()
            .unwrap();
        assert_holds(&serde_json::from_slice(&output.stdout).unwrap(), &frozen);
    }
}
