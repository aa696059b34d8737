//! The labelled functions of the full test tier.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::*;

/// The code that each provable failure must draw. Every other case must draw no error or warning.
const FAILURES: &[(&str, &[&str])] = &[
    ("build-fails", &["go-not-package-main"]),
    ("command-not-found", &["sh-command-not-on-path"]),
    (
        "entry-point-empty",
        &["go-empty-entrypoint", "sh-archive-empty-entrypoint"],
    ),
    (
        "entry-point-file-missing",
        &[
            "php-archive-file-without-extension",
            "py-archive-bare-module-name",
            "py-archive-wrapped-in-folder",
            "sh-archive-wrong-name",
        ],
    ),
    (
        "entry-point-not-found",
        &[
            "go-unexported-function",
            "node-archive-entrypoint-with-extension",
            "node-file-bare-word-named-export",
            "node-no-export",
            "php-function-missing",
            "php-namespace-not-in-entrypoint",
            "py-def-only-in-docstring",
            "py-entrypoint-typo",
            "ruby-method-inside-class",
        ],
    ),
    ("entry-point-shadowed", &["py-shadowed-by-stdlib"]),
    (
        "environment-version-unsupported",
        &["perl-version-3-environment"],
    ),
    ("handler-async", &["py-async-def-on-flask"]),
    (
        "handler-hangs",
        &[
            "node-esm-returns-json-string",
            "node-returns-bare-string",
            "node-two-parameters-returns",
        ],
    ),
    (
        "handler-signature",
        &[
            "fastapi-zero-parameters",
            "go-wrong-signature",
            "node-express-signature",
            "php-two-parameters",
            "py-lambda-style-signature",
        ],
    ),
    ("import-name-not-found", &["py-name-missing-in-sibling"]),
    (
        "import-not-found",
        &[
            "fastapi-imports-flask",
            "node-esm-import-without-extension",
            "node-require-wrong-case",
            "node-v3-server-package",
            "perl-absent-module",
            "py-absent-package",
            "py-relative-import-top-level",
            "ruby-absent-gem",
            "ruby-archive-spec-file-loaded",
            "ruby-sibling-plain-require",
        ],
    ),
    ("module-system-mismatch", &["node-type-module-with-cjs"]),
    ("package-shape-unsupported", &["py-v1-archive"]),
    ("source-encoding", &["py-latin1-undeclared"]),
    (
        "syntax-error",
        &[
            "node-duplicate-const",
            "node-typescript-annotations",
            "perl-unclosed-brace",
            "py-await-outside-async",
            "py-python2-print",
            "py-tabs-and-spaces",
            "ruby-missing-end",
            "sh-python-shebang",
        ],
    ),
];

fn code_of(case: &Value) -> Code {
    let files = |key: &str| {
        case[key]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(path, text)| (path.clone(), text.as_str().unwrap()))
    };
    let mut all: Vec<_> = files("files")
        .map(|(path, text)| (path, text.as_bytes().to_vec()))
        .collect();
    all.extend(
        files("files_base64").map(|(path, text)| (path, BASE64_STANDARD.decode(text).unwrap())),
    );
    if case["shape"] == "file" {
        let (name, bytes) = all.remove(0);
        return Code::bytes(name, bytes);
    }
    let executables = case["executable"].as_array().into_iter().flatten();
    executables.fold(Code::files(all), |code, path| {
        code.with_executable(path.as_str().unwrap())
    })
}

#[test]
#[ignore = "needs the labelled cases in FISSION_CONFORMANCE_DIR"]
fn each_labelled_function_draws_its_code() {
    let folder =
        std::env::var_os("FISSION_CONFORMANCE_DIR").expect("FISSION_CONFORMANCE_DIR is not set");
    let cases =
        std::fs::read_to_string(std::path::Path::new(&folder).join("cases/functions.jsonl"))
            .unwrap();
    let mut failures = 0;
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let id = case["id"].as_str().unwrap();
        let target = CodeTarget::new(case["image"].as_str().unwrap())
            .with_env_version(case["env_version"].as_i64().unwrap())
            .with_entry_point(case["entrypoint"].as_str().unwrap())
            .with_source(case["role"] == "source");
        let found = diagnose(&code_of(&case), &target);
        let mut codes: Vec<_> = found
            .iter()
            .filter(|found| found.severity != Severity::Note)
            .map(|found| (found.code.as_str(), found.is_error()))
            .collect();
        codes.dedup();
        let expected = FAILURES
            .iter()
            .find(|(_, ids)| ids.contains(&id))
            .map(|(code, _)| (*code, true));
        assert_eq!(
            expected.is_some(),
            case["static"] == true,
            "{id} is mapped wrongly"
        );
        assert_eq!(codes, Vec::from_iter(expected), "{id}");
        failures += usize::from(expected.is_some());
    }
    assert_eq!(
        failures,
        FAILURES.iter().map(|(_, ids)| ids.len()).sum::<usize>()
    );
}
