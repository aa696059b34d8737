//! The command line of `pack`.

use std::fs;
use std::path::Path;

use fission_sdk::Code;
use fission_sdk::package::Digest;
use serde_json::{Value, json};

use crate::built_examples::example;
use crate::folders::folder_with;

/// Runs `pack --json` in `folder`, and gives its exit status and output.
fn pack(folder: &Path, arguments: &[&str]) -> (i32, Value) {
    let output = example("pack")
        .args(arguments)
        .arg("--json")
        .current_dir(folder)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap(),
    )
}

#[test]
fn packing_into_the_folder_twice_gives_the_same_archive() {
    let folder = folder_with(&[("main.py", "import lib"), ("lib.py", "")]);
    let digest = Code::path(folder.path()).scan().unwrap().digest();
    let (status, first) = pack(folder.path(), &[".", "-o", "code.zip"]);
    let written = fs::read(folder.path().join("code.zip")).unwrap();
    assert_eq!(status, 0);
    assert_eq!(
        json!([
            first["digest"],
            first["files"],
            first["bytes"],
            first["sha256"]
        ]),
        json!([digest, 2, written.len(), Digest::of(&written)])
    );
    assert_eq!(pack(folder.path(), &[".", "-o", "code.zip"]).1, first);
    assert_eq!(
        pack(folder.path(), &["code.zip"]).1["digest"],
        first["digest"]
    );
}

#[test]
fn a_refusal_writes_nothing() {
    let folder = folder_with(&[("main.py", "precious"), ("lib.py", "")]);
    let cases = [
        (["typo", "-o", "code.zip"], 1, "not_found"),
        ([".", "-o", "main.py"], 1, "already_exists"),
        ([".", "--package", "a"], 2, "usage"),
    ];
    for (arguments, expected_status, kind) in cases {
        let (status, output) = pack(folder.path(), &arguments);
        assert_eq!(
            (status, &output["error"]["kind"]),
            (expected_status, &json!(kind))
        );
    }
    assert_eq!(
        fs::read(folder.path().join("main.py")).unwrap(),
        b"precious"
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_project_lists_its_archives_and_writes_the_chosen_one() {
    let specs = ["a", "b"].map(|name| {
        format!(
            "{{kind: ArchiveUploadSpec, name: {name}, include: [{name}.sh]}}\n---\n\
             {{kind: Package, metadata: {{name: {name}}}, spec: {{source: {{url: 'archive://{name}'}}}}}}\n---\n"
        )
    });
    let folder = folder_with(&[
        ("specs/all.yaml", &specs.concat()),
        ("a.sh", "echo a"),
        ("b.sh", "echo b"),
    ]);
    let (status, listing) = pack(folder.path(), &["."]);
    assert_eq!(
        json!([status, listing["files"], listing["packages"][1]["name"]]),
        json!([0, 2, "b:source"])
    );
    assert_eq!(pack(folder.path(), &[".", "-o", "out"]).0, 1);
    let (_, chosen) = pack(folder.path(), &["specs", "--package", "b", "-o", "out"]);
    assert_eq!(chosen["digest"], listing["packages"][1]["digest"]);
    assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"echo b");
}

#[test]
fn an_earlier_output_is_replaced_and_never_shipped() {
    let folder = folder_with(&[("main.py", "1"), ("lib.py", "2")]);
    let (_, first) = pack(folder.path(), &[".", "-o", "v1.zip"]);
    assert_eq!(pack(folder.path(), &[".", "-o", "v2.zip"]).1, first);
    fs::write(folder.path().join("lib.py"), "edited").unwrap();
    let (status, edited) = pack(folder.path(), &[".", "-o", "v1.zip"]);
    assert_eq!((status, &edited["files"]), (0, &json!(2)));
    assert_eq!(
        pack(folder.path(), &["v1.zip"]).1["digest"],
        edited["digest"]
    );
}

#[test]
fn no_input_is_written_over() {
    let specs = "{kind: ArchiveUploadSpec, name: a, include: ['code/*']}\n---\n\
                 {kind: Package, metadata: {name: a}, spec: {source: {url: 'archive://a'}}}";
    let files = [
        ("specs/all.yaml", specs),
        ("code/main.py", "precious"),
        ("code/__init__.py", ""),
        ("code/model.zip", "PK\x03\x04 and the weights"),
        ("code/.fissionignore", "notes"),
        ("code/notes", "ignored"),
    ];
    let folder = folder_with(&files);
    for (output, text) in files {
        for input in [".", "specs", "code"] {
            if input == "code" && !output.starts_with("code") {
                continue;
            }
            let (status, json) = pack(folder.path(), &[input, "-o", output]);
            assert_eq!(
                json!([status, json["error"]["kind"]]),
                json!([1, "already_exists"]),
                "{input} -o {output}"
            );
            assert_eq!(
                fs::read_to_string(folder.path().join(output)).unwrap(),
                text
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn a_line_break_in_a_name_starts_no_line_of_the_report() {
    let folder = folder_with(&[
        ("fine/main.py", "1"),
        ("leaky/a\nforged/.env", "A=1"),
        ("linked/main.py", "1"),
    ]);
    std::os::unix::fs::symlink("gone", folder.path().join("linked/a\nforged")).unwrap();
    for arguments in [
        &["fine", "-o", "a\nforged"][..],
        &["leaky"],
        &["linked"],
        &["a\nforged/missing"],
    ] {
        let output = example("pack")
            .args(arguments)
            .current_dir(folder.path())
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            text.contains("a\\nforged") && !text.contains("\nforged"),
            "{text}"
        );
    }
}
