//! Faults that users meet in several languages.

use super::*;
use crate::{Hints, infer};

/// A working handler in each language, with its runtime and entry point.
const HANDLERS: [(&str, &str, &str); 5] = [
    ("python", "", "def main():\n    return 'ok'\n"),
    (
        "node",
        "",
        "// ok\nmodule.exports = async () => ({ status: 200 });\n",
    ),
    ("ruby", "handler", "def handler\n  'ok'\nend\n"),
    (
        "php",
        "a::handler",
        "<?php\nfunction handler($c) { $c['response']; }\n",
    ),
    ("binary", "", "#!/bin/sh\necho ok\n"),
];

#[test]
fn a_file_is_read_however_it_is_saved_or_the_cause_is_named() {
    for (runtime, entry_point, text) in HANDLERS {
        let run = |bytes: Vec<u8>| verdict(&lone(bytes), &target(runtime, entry_point));
        let utf_16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(run(format!("\u{feff}{text}").into()), "", "{runtime}");
        assert_eq!(
            run(utf_16(&format!("\u{feff}{text}"))),
            "E source-encoding:1",
            "{runtime}"
        );
        assert_eq!(run(utf_16(text)), "E source-encoding:1", "{runtime}");
        let with_cr = if matches!(runtime, "ruby" | "binary") {
            "E source-encoding:1"
        } else {
            ""
        };
        assert_eq!(run(text.replace('\n', "\r").into()), with_cr, "{runtime}");
    }
    let node = |bytes: &[u8]| verdict(&lone(bytes), &target("node", ""));
    assert_eq!(
        node(b"module.exports = () => ({ status: 200, body: 'caf\xE9' });"),
        "E source-encoding:1"
    );
    assert_eq!(
        node(b"// caf\xE9\nmodule.exports = () => ({ status: 200 });"),
        ""
    );
}

#[test]
fn no_path_may_leave_the_archive() {
    let node = |path: &str| format!("require('{path}');\n{}", HANDLERS[1].2);
    let ruby = |path: &str| format!("require_relative '{path}'\n{}", HANDLERS[2].2);
    let php = |path: &str| {
        HANDLERS[3]
            .2
            .replace("<?php", &format!("<?php require __DIR__ . '/{path}';"))
    };
    for (path, expected) in [
        ("../lib/store", "E import-not-found:1"),
        ("../../lib/store", "E import-not-found:1"),
        ("../../../../lib/store", "E import-not-found:1"),
        ("./a/../../../app/store", "E import-not-found:1"),
        ("../node_modules/store", "E import-not-found:1"),
        ("../../configs/default/settings/store", ""),
    ] {
        for (file, text, runtime, entry_point) in [
            ("a.js", node(path), "node", "a"),
            ("a.rb", ruby(path), "ruby", "handler"),
            ("a", php(path), "php", "a::handler"),
        ] {
            assert_eq!(
                verdict(&archive(&[(file, &text)]), &target(runtime, entry_point)),
                expected,
                "{text}"
            );
        }
    }
    assert_eq!(
        verdict(&lone(node("/home/me/store")), &target("node", "")),
        "E import-not-found:1"
    );
    assert_eq!(
        verdict(&lone(". ../lib.sh"), &target("binary", "")),
        "E import-not-found:1"
    );
    let code = archive(&[
        ("main.py", HANDLERS[0].2),
        ("requirements.txt", "flask\n-e ../shared"),
    ]);
    assert_eq!(
        verdict(&code, &target("python", "").with_source(true)),
        "E build-fails:2"
    );
}

#[test]
fn a_folder_too_many_is_named() {
    let code = archive(&[
        ("hello/main.py", "import lib\nmain = str"),
        ("hello/lib/a.py", ""),
        ("__MACOSX/hello/._main.py", ""),
    ]);
    for entry_point in ["hello.main.main", "main.main"] {
        let help = diagnose(&code, &target("python", entry_point))
            .remove(0)
            .help
            .unwrap();
        assert!(
            help.starts_with("all the code is inside `hello/`"),
            "{help}"
        );
    }
}

#[test]
fn a_build_of_ones_own_leaves_imports_checked() {
    let target = target("python", "")
        .with_source(true)
        .with_build_command("./build.sh");
    let main = ("main.py", "import yaml\nmain = str");
    assert_archives(
        &target,
        &[
            (
                &[main, ("requirements.txt", "requests")],
                "W import-not-found:1",
            ),
            (&[main, ("build.sh", "pip install pyyaml")], ""),
            (&[main, ("deps/requirements-prod.txt", "PyYAML")], ""),
        ],
    );
    let found = diagnose(
        &archive(&[main]),
        &CodeTarget::new("registry.example/python-env-yaml"),
    );
    assert_eq!(found[0].severity, Severity::Note);
}

#[test]
fn go_mod_must_list_what_is_imported() {
    let main = (
        "main.go",
        "package main\nimport (\n\"net/http\"\n\"example.org/a/b\"\n\"example.com/own/c\"\n)\nvar Handler http.Handler",
    );
    assert_archives(
        &target("go", "Handler").with_source(true),
        &[
            (
                &[main, ("go.mod", "module example.com/own")],
                "E build-fails:4",
            ),
            (
                &[
                    main,
                    (
                        "go.mod",
                        "module example.com/own\nrequire example.org/a v1.0.0",
                    ),
                ],
                "",
            ),
            (&[main], ""),
        ],
    );
}

#[test]
fn a_copy_of_a_pnpm_link_loses_its_dependencies() {
    let files = [
        ("index.js", "module.exports = require('@s/outer');"),
        ("node_modules/@s/outer/index.js", ""),
        (
            "node_modules/.pnpm/@s+outer@1.0.0/node_modules/@s/outer/index.js",
            "",
        ),
        (
            "node_modules/.pnpm/@s+outer@1.0.0/node_modules/inner/index.js",
            "",
        ),
        ("node_modules/inner/index.js", ""),
    ];
    assert_archives(
        &target("node", "index"),
        &[
            (&files[..3], ""),
            (&files[..4], "E import-not-found:1"),
            (&files, ""),
        ],
    );
}

#[test]
fn a_result_on_the_failing_path_only_is_a_warning() {
    assert_files(
        &target("node", ""),
        &[
            (
                "module.exports = () => { try { Date(); } catch { return { status: 500 }; } };",
                "W handler-result:1",
            ),
            (
                "module.exports = () => { try { return { status: 200 }; } catch { return { status: 500 }; } };",
                "",
            ),
        ],
    );
    let python = "def main():\n  try:\n    print()\n  except OSError:\n    return 'no'";
    assert_eq!(
        verdict(&lone(python), &target("python", "")),
        "W handler-result:1"
    );
}

#[test]
fn python_passes_websockets_when_told_to() {
    let (code, mut target) = (
        lone("def main(connection, peers):\n  connection.send('')"),
        target("python", ""),
    );
    assert!(verdict(&code, &target).contains("E handler-signature"));
    target.serves_websockets = true;
    assert_eq!(verdict(&code, &target), "");
}

#[test]
fn rust_is_recognised_and_built() {
    let project = archive(&[("Cargo.toml", ""), ("src/main.rs", ""), ("release.py", "")]);
    for code in [
        Code::bytes("hello.rs", "pub async fn handler() {}"),
        project,
    ] {
        let inferred = infer(&code.scan().unwrap(), &Hints::new()).unwrap();
        assert_eq!(
            inferred.builder.as_deref(),
            Some("ghcr.io/fission/rust-builder")
        );
        assert_eq!(verdict(&code, &inferred.target()), "");
    }
}

#[test]
fn an_excerpt_of_code_hides_a_urls_password() {
    let found = diagnose(
        &lone("connect('postgres://me:hunter2@db/a?key=hunter2' 1)"),
        &target("python", ""),
    );
    assert!(found[0].excerpt.is_some() && !format!("{found:?}").contains("hunter2"));
}
