use super::*;

const MAIN: &str = "def main():\n    return 'ok'\n";

fn flask() -> CodeTarget {
    target("python", "main.main")
}

/// Checks each piece of code with a working handler after it.
#[track_caller]
fn assert_preambles(cases: &[(&str, &'static str)]) {
    assert_verdicts(cases.iter().map(|(text, expected)| {
        (
            format!("{text:?}"),
            diagnose(&lone(format!("{text}\n{MAIN}")), &flask()),
            *expected,
        )
    }));
}

#[test]
fn syntax_is_that_of_python_3_13() {
    assert_preambles(&[
        ("type Row[T = int] = list[T]", ""),
        ("text = t'{1}'", "E syntax-unsupported:1"),
        ("return 1", "E syntax-error:1"),
        ("class Rows:\n    yield 1", "E syntax-error:2"),
        (
            "def rows(feed):\n    async with feed: pass",
            "E syntax-error:2",
        ),
        (
            "def rows(feed):\n    return (await row for row in feed), lambda: (yield)",
            "",
        ),
        (
            "for row in []:\n    pass\nelse:\n    break",
            "E syntax-error:4",
        ),
        (
            "def outer():\n    def inner():\n        nonlocal later\n    later = 1",
            "",
        ),
        (
            "async def rows(feed):\n    return [await row async for row in feed]",
            "",
        ),
        ("if True:\n\tif True:\n\t    pass", ""),
    ]);
    let mixed = lone("if True:\n        pass\n\tpass");
    assert_eq!(verdict(&mixed, &flask()), "E syntax-error:3");
}

#[test]
fn utf_8_and_latin_1_are_decoded_as_python_does() {
    let with = |start: &[u8]| verdict(&lone([start, b"\n", MAIN.as_bytes()].concat()), &flask());
    assert_eq!(with(b"\xEF\xBB\xBFcaf\xC3\xA9 = 1\r"), "");
    assert_eq!(
        with(b"#!/usr/bin/python\n# -*- coding: Latin_1 -*-\nword = '\xE9'"),
        ""
    );
    assert_eq!(
        with(b"# coding: shift_jis\nword = '\x95\x5C'"),
        "W code-not-checked:1"
    );
    assert_eq!(
        with(b"import os\n# coding: latin-1\nword = '\xE9'"),
        "E source-encoding:3"
    );
    assert_eq!(
        with(b"\xEF\xBB\xBF# coding: latin-1"),
        "E source-encoding:1"
    );
    assert_eq!(with(b"# caf\xE9"), "W source-encoding:1");
}

#[test]
fn an_import_is_an_error_only_where_it_must_run() {
    assert_preambles(&[
        (
            "import os, numpy\nimport cgi",
            "E import-not-found:1, E import-not-found:2",
        ),
        (
            "try:\n    import json\nexcept ImportError:\n    import simplejson",
            "",
        ),
        (
            "import contextlib\nwith contextlib.suppress(ImportError):\n    import numpy",
            "",
        ),
        (
            "import typing\nif typing.TYPE_CHECKING:\n    import numpy",
            "",
        ),
        ("if __name__ == '__main__':\n    import pytest", ""),
        ("import os\nif os.getenv('DEBUG'):\n    import debugpy", ""),
        (
            "import subprocess\nsubprocess.run(['./install'])\nimport numpy",
            "W import-not-found:3",
        ),
        ("def later():\n    import numpy", ""),
        (
            "import sys\nsys.path.append('/mnt/lib')\nimport numpy",
            "W import-not-found:3",
        ),
    ]);
}

#[test]
fn a_load_that_cannot_finish_is_an_error() {
    assert_preambles(&[
        (
            "import os\nif not os.getenv('KEY'):\n    raise SystemExit(1)",
            "",
        ),
        ("while True:\n    pass", "E load-hangs:1"),
        ("while True:\n    break", ""),
        (
            "from flask import Flask\napp = Flask(__name__)\napp.run()",
            "E load-hangs:3",
        ),
        (
            "from __future__ import annotations\ndef helper(row: Row): pass",
            "",
        ),
        ("from os.path import *\nHERE = dirname(__file__)", ""),
    ]);
}

#[test]
fn flask_calls_a_plain_function_with_nothing() {
    assert_files(
        &flask(),
        &[
            (
                "def main(context=None, *more, **options):\n    return 'ok'",
                "",
            ),
            (
                "def main(*, name):\n    return name",
                "E handler-signature:1",
            ),
            ("main = lambda event: 'ok'", "E handler-signature:1"),
            (
                "def inject(inner):\n    return lambda: inner(1)\n@inject\ndef main(number):\n    return str(number)",
                "",
            ),
            (
                "async def main():\n    return 'old'\ndef main():\n    return 'new'",
                "",
            ),
            ("def main():\n    print('done')", "E handler-result:1"),
            ("def main():\n    return None, 204", "E handler-result:2"),
            ("def main():\n    yield 'ok'", ""),
            (
                "def main():\n    import numpy\n    return 'ok'",
                "E import-not-found:2",
            ),
            (
                "import sys\ndef main():\n    sys.exit(1)\n    return 'ok'",
                "E handler-aborts:3",
            ),
            (
                "def main():\n    return 'ok' or reply",
                "W name-undefined:2",
            ),
            (
                "def main():\n    try:\n        return unicode()\n    except NameError:\n        return ''",
                "",
            ),
            (
                "from os.path import *\ndef main():\n    return dirname(__file__)",
                "",
            ),
            (
                "import os\ndef main():\n    if os.getenv('A'):\n        return 'ok'",
                "W handler-result:2",
            ),
            ("def main():\n    return request.args", "E name-undefined:2"),
            (
                "from flask import Flask\nmain = Flask(__name__)",
                "E entry-point-not-callable:2",
            ),
            (
                "def main():\n    raise NotImplementedError",
                "E handler-aborts:2",
            ),
            ("def main():\n    return 'ok'\n    import numpy", ""),
            (
                "def main(name):\n    return name\nmain.__defaults__ = ('ok',)",
                "",
            ),
            ("main = 'ok'", "E entry-point-not-callable:1"),
            (
                "if __name__ == '__main__':\n    def main(): return 'ok'",
                "E entry-point-not-found:1",
            ),
            (
                "def setup():\n    global main\n    main = lambda: 'ok'\nsetup()",
                "",
            ),
        ],
    );
}

#[test]
fn fastapi_passes_the_request() {
    assert_files(
        &target("python-fastapi", ""),
        &[
            ("async def main(request, limit=10):\n    return None", ""),
            (
                "def main(request, context):\n    return 1",
                "E handler-signature:1",
            ),
            (
                "import requests\ndef main(request):\n    return 1",
                "E import-not-found:1",
            ),
        ],
    );
}

#[test]
fn modules_are_followed_through_the_archive() {
    assert_archives(
        &flask(),
        &[
            (
                &[
                    ("main.py", "from api import main"),
                    ("api/__init__.py", "from .views import main"),
                    ("api/views.py", "def main(event): return 'ok'"),
                ],
                "E handler-signature:1",
            ),
            (
                &[
                    ("main.py", "from api import views\nmain = views.main"),
                    ("api/views.py", "def main(:"),
                ],
                "E syntax-error:1",
            ),
            (
                &[
                    ("main.py", "URL = ''\nimport db\nmain = str"),
                    ("db.py", "from main import URL"),
                ],
                "",
            ),
            (
                &[
                    (
                        "main.py",
                        "import sys\nsys.path.insert(0, 'lib')\nimport tool\nmain = str",
                    ),
                    ("lib/tool.py", "pass"),
                ],
                "",
            ),
            (
                &[
                    ("main.py", "import fast\nmain = str"),
                    ("fast.cpython-313-x86_64-linux-musl.so", "x"),
                ],
                "",
            ),
            (
                &[
                    ("main.py", "import api\nmain = str"),
                    ("api/__init__.py", "from . import views"),
                    ("api/views.py", "import numpy"),
                ],
                "E import-not-found:1",
            ),
            (
                &[("main.py", "from größe import main"), ("größe.py", MAIN)],
                "",
            ),
        ],
    );
}

#[test]
fn a_builder_or_another_image_puts_imports_in_doubt() {
    let code = |requirements| {
        archive(&[
            ("main.py", "import yaml\nmain = str"),
            ("requirements.txt", requirements),
        ])
    };
    assert_eq!(verdict(&code("PyYAML"), &flask()), "E import-not-found:1");
    assert_eq!(verdict(&code("PyYAML"), &flask().with_source(true)), "");
    assert_eq!(
        verdict(&code("kubernetes"), &flask().with_source(true)),
        "W import-not-found:1"
    );
    assert_eq!(
        verdict(&code("# none"), &flask().with_source(true)),
        "E import-not-found:1"
    );
    assert_eq!(
        verdict(
            &code("# none"),
            &flask().with_source(true).with_build_command("./build.sh")
        ),
        "W import-not-found:1"
    );
    assert_eq!(
        verdict(&code("# none"), &CodeTarget::new("fission/python-env")),
        "W import-not-found:1"
    );
}

#[test]
fn a_diagnostic_points_at_the_place_and_names_the_fix() {
    let code = Code::bytes("café.py", "\u{FEFF}é = 1; handle = lambda: 'ok'\r\n");
    let [found] = &diagnose(&code, &target("python", "api.handler"))[..] else {
        panic!()
    };
    assert_eq!(
        (found.file.as_deref(), found.line, found.column),
        (Some("café.py"), Some(1), Some(8))
    );
    assert_eq!(
        found.excerpt.as_deref(),
        Some("é = 1; handle = lambda: 'ok'")
    );
    assert_eq!(found.field.as_deref(), Some("spec.package.functionName"));
    assert_eq!(
        found.help.as_deref(),
        Some("set the entry point to `api.handle`")
    );
}

#[test]
fn the_search_path_can_be_changed_by_any_road() {
    for (road, expected) in [
        ("import os; os.sys.path.append('lib')", ""),
        ("import sys as system; system.path.insert(0, 'lib')", ""),
        ("__import__('sys').path.append('lib')", ""),
        (
            "import importlib; importlib.import_module('boot')",
            "W import-not-found:2",
        ),
        ("import os; os.path.join('lib')", "E import-not-found:2"),
    ] {
        let main = format!("{road}\nimport extra\n{MAIN}");
        let code = archive(&[("main.py", &main), ("lib/extra.py", "")]);
        assert_eq!(verdict(&code, &flask()), expected, "{road}");
    }
}

#[test]
fn a_module_can_be_changed_from_outside() {
    let base = "def fetch():\n    raise NotImplementedError";
    for (main, expected) in [
        ("from base import fetch as main", "E handler-aborts:2"),
        (
            "import base\nbase.fetch = str\nfrom base import fetch as main",
            "",
        ),
        (
            "import base\nsetattr(base, 'fetch', str)\nfrom base import fetch as main",
            "",
        ),
        (
            "import base\nvars(base).update(main=str)\nfrom base import main",
            "W import-name-not-found:3",
        ),
        (
            "import base\nbase.__dict__['main'] = str\nfrom base import main",
            "W import-name-not-found:3",
        ),
    ] {
        let code = archive(&[("main.py", main), ("base.py", base)]);
        assert_eq!(verdict(&code, &flask()), expected, "{main}");
    }
}

#[test]
fn what_only_looks_fatal_is_no_error() {
    assert_files(
        &flask(),
        &[
            (
                "from werkzeug.exceptions import Gone\ndef retire():\n    raise Gone()\ndef main():\n    retire()",
                "W handler-result:4",
            ),
            (
                "from flask import abort\ndef retire():\n    abort(410)\ndef main():\n    retire()\n    raise AssertionError",
                "W handler-aborts:6",
            ),
            (
                "def main():\n    try:\n        raise ValueError\n    finally:\n        return 'ok'",
                "",
            ),
        ],
    );
    assert_preambles(&[
        (
            "import argparse\nsys = argparse.Namespace(exit=str)\nsys.exit()",
            "",
        ),
        ("_Box__size = 1\nclass Box:\n    size = __size", ""),
    ]);
}
