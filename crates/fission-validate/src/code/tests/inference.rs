//! These hold with the parser features off too, unless they say otherwise.

use super::*;
use crate::{Hints, infer};

/// The image's name, the version and the entry point, or the error's help.
fn inferred(code: &Code, hints: &Hints) -> String {
    match infer(&code.scan().unwrap(), hints) {
        Ok(found) => format!(
            "{} {} {}",
            found.image.trim_start_matches("ghcr.io/fission/"),
            found.env_version,
            found.entry_point
        ),
        Err(error) => error.help().unwrap().to_owned(),
    }
}

#[test]
fn a_lone_file_gives_its_runtime_and_sole_handler() {
    for (name, text, expected) in [
        (
            "hello.py",
            "def label():\n    return 'hi'\ndef greet():\n    return label()\n",
            "python-env 3 hello.greet",
        ),
        (
            "hello.py",
            "def other():\n    return 'hi'\ndef main():\n    return 'hi'\n",
            "python-env 3 hello.main",
        ),
        (
            "api.py",
            "from fastapi import Request\ndef get(request: Request):\n    return 1\n",
            "python-fastapi-env 3 api.get",
        ),
        (
            "hello.js",
            "module.exports = async () => ({ status: 200 });",
            "node-env 3 ",
        ),
        (
            "hello.mjs",
            "export const greet = async () => ({ status: 200 });",
            "node-env 3 hello.greet",
        ),
        ("hello.rb", "def greet\n  'hi'\nend\n", "ruby-env 3 greet"),
        (
            "hello.php",
            "<?php\nfunction greet($context) { $context['response']; }",
            "php-env 3 hello.php::greet",
        ),
        ("page.php", "<?php echo 'hi';", "php-env 3 page.php"),
        ("hello.pm", "sub { 'hi' };", "perl-env 1 "),
        ("hello", "#!/usr/bin/env bash\necho hi", "binary-env 3 "),
        (
            "hello.go",
            "package main\nfunc Greet(w http.ResponseWriter, r *http.Request) {}",
            "go-env 3 Greet",
        ),
        (
            "two.py",
            "def one():\n    return '1'\ndef two():\n    return '2'\n",
            "choose one as the entry point",
        ),
        (
            "notes.txt",
            "hello",
            "name the runtime's image, such as ghcr.io/fission/python-env",
        ),
    ] {
        assert_eq!(
            inferred(&Code::bytes(name, text), &Hints::new()),
            expected,
            "{text}"
        );
    }
}

#[test]
fn a_folder_is_judged_by_its_own_code() {
    let script = "module.exports = async () => ({ status: 200 });";
    let cases: [(Files<'_>, _); 6] = [
        (
            &[
                ("main.py", "def main():\n    return ''"),
                ("build.sh", "true"),
                ("static/app.js", "1"),
            ],
            "python-env 3 main.main",
        ),
        (
            &[
                (
                    "report.py",
                    "from text import title\ndef send():\n    return title()",
                ),
                ("text.py", "def title():\n    return ''"),
            ],
            "python-env 3 report.send",
        ),
        (
            &[
                ("index.js", script),
                ("util.js", script),
                ("node_modules/tool/setup.py", "1"),
            ],
            "node-env 3 index",
        ),
        (
            &[
                ("src/api.js", script),
                ("package.json", r#"{"main": "./src/api.js"}"#),
            ],
            "node-env 3 src/api",
        ),
        (
            &[("serve.sh", ". lib.sh"), ("lib.sh", "true")],
            "binary-env 3 serve.sh",
        ),
        (
            &[("one.py", "1"), ("two.rb", "1")],
            "name the runtime's image, such as ghcr.io/fission/python-env",
        ),
    ];
    for (files, expected) in cases {
        assert_eq!(
            inferred(&archive(files), &Hints::new()),
            expected,
            "{files:?}"
        );
    }
}

#[test]
fn hints_win_and_guide_the_rest() {
    let mixed = archive(&[
        ("one.py", "def first():\n    return ''"),
        ("two.rb", "def second\nend"),
    ]);
    assert_eq!(
        inferred(&mixed, &Hints::new().with_entry_point("one.absent")),
        "python-env 3 one.absent"
    );
    assert_eq!(
        inferred(&mixed, &Hints::new().with_image("mine/ruby-env")),
        "mine/ruby-env 3 second"
    );
    assert_eq!(
        inferred(
            &mixed,
            &Hints::new()
                .with_image("mine/ruby-env")
                .with_entry_point("")
        ),
        "mine/ruby-env 3 "
    );
    assert_eq!(
        inferred(
            &mixed,
            &Hints::new().with_image("mine/other").with_env_version(2)
        ),
        "mine/other 2 "
    );
}

#[test]
fn only_go_is_built_unasked() {
    let builder = |name, hints: Hints| {
        infer(&Code::bytes(name, "package main").scan().unwrap(), &hints).map(|found| found.builder)
    };
    assert_eq!(
        builder("a.go", Hints::new()).unwrap().unwrap(),
        "ghcr.io/fission/go-builder"
    );
    assert_eq!(builder("a.py", Hints::new()).unwrap(), None);
    assert_eq!(
        builder("a.py", Hints::new().with_source(true))
            .unwrap()
            .unwrap(),
        "ghcr.io/fission/python-builder"
    );
    assert_eq!(
        builder("a.py", Hints::new().with_builder("mine"))
            .unwrap()
            .unwrap(),
        "mine"
    );
    assert!(builder("a.pm", Hints::new().with_source(true)).is_err());
}

#[test]
fn a_function_that_is_defined_twice_is_one_candidate() {
    let code = Code::bytes(
        "hello.rb",
        "def greet\n  'old'\nend\ndef greet\n  'new'\nend\n",
    );
    assert_eq!(inferred(&code, &Hints::new()), "ruby-env 3 greet");
}

#[test]
#[cfg(feature = "javascript")]
fn compiled_typescript_gives_its_export() {
    let compiled = "var __importDefault = (this && this.__importDefault) || ((found) => found);
        Object.defineProperty(exports, '__esModule', { value: true });
        exports.greet = void 0;
        const greet = async () => ({ status: 200 });
        exports.greet = greet;";
    let code = Code::bytes("hello.js", compiled);
    assert_eq!(inferred(&code, &Hints::new()), "node-env 3 hello.greet");
}

#[test]
#[cfg(feature = "javascript")]
fn a_module_that_passes_on_another_offers_its_exports() {
    let code = archive(&[
        ("index.js", "module.exports = require('./lib/api');"),
        (
            "lib/api.js",
            "exports.limit = 1;\nexports.greet = () => ({ status: 200 });",
        ),
    ]);
    assert_eq!(inferred(&code, &Hints::new()), "node-env 3 index.greet");
}
