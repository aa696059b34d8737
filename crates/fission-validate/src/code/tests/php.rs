use super::*;

const HANDLER: &str =
    "function handler($context) { $context['response']->getBody()->write('ok'); }";

/// Checks each piece of code with a working handler on the line after it.
#[track_caller]
fn assert_preambles(cases: &[(&str, &'static str)]) {
    let target = target("php", "index.php::handler");
    assert_verdicts(cases.iter().map(|(text, expected)| {
        (
            format!("{text:?}"),
            diagnose(&lone(format!("{text}\n{HANDLER}")), &target),
            *expected,
        )
    }));
}

#[test]
fn syntax_is_that_of_php_8_3() {
    assert_preambles(&[
        ("<?php class Box { const int SIZE = 1; }", ""),
        (
            "<?php class Box { public int $size { get => 1; } }",
            "E syntax-unsupported:1",
        ),
        ("<?php $size = 1 |> abs(...);", "E syntax-unsupported:1"),
        ("<?php $size = 1", "E syntax-error:2"),
        ("<?php class Box { $size = 1; }", "E syntax-error:1"),
        ("<?php class Box { function size(); }", "E syntax-error:1"),
        ("<?php this->size = 1;", "E syntax-error:1"),
        ("<?php echo 1 ? 2 : 3 ? 4 : 5;", "E syntax-error:1"),
        ("<?php echo 1 ? 2 : (3 ?: 4 ?: 5);", ""),
        ("<?php break;", "E syntax-error:1"),
        ("\u{FEFF}<?php", ""),
        ("\u{FEFF}<?php declare(strict_types=1);", "E syntax-error:1"),
        ("<?php function HANDLER() {}", "E redeclaration:2"),
        ("", "E entry-point-not-found:1"),
    ]);
}

#[test]
fn includes_must_resolve() {
    assert_preambles(&[
        (
            "<?php require __DIR__ . '/lib.php';",
            "E import-not-found:1",
        ),
        ("<?php include 'lib.php';", "W import-not-found:1"),
        (
            "<?php if (file_exists('lib.php')) { require 'lib.php'; }",
            "",
        ),
        ("<?php die('no');", "E handler-aborts:1"),
    ]);
    let library = format!("<?php {HANDLER}");
    assert_archives(
        &target("php", "src/api.php::handler"),
        &[
            (
                &[
                    (
                        "src/api.php",
                        "<?php require_once dirname(__DIR__) . '/lib.php';",
                    ),
                    ("lib.php", &library),
                ],
                "",
            ),
            (
                &[
                    ("src/api.php", "<?php require 'lib.php';"),
                    ("src/lib.php", &library),
                    ("unused.php", "<?php ("),
                ],
                "",
            ),
            (
                &[
                    ("src/api.php", "<?php require './lib.php';"),
                    ("src/lib.php", &library),
                ],
                "E import-not-found:1",
            ),
            (
                &[(
                    "src/api.php",
                    "<?php foreach (glob(__DIR__ . '/*.inc') as $file) require $file;",
                )],
                "",
            ),
        ],
    );
}

#[test]
fn the_handler_takes_one_array() {
    assert_files(
        &target("php", "index.php::handler"),
        &[
            (
                "<?php function handler(?array $context, $more = 1) { reply($context); }",
                "",
            ),
            (
                "<?php function handler(Request $request) { }",
                "E handler-signature:1",
            ),
            (
                "<?php function handler($context) { return 'ok'; }",
                "W handler-result:1",
            ),
            (
                "<?php function handler($request) { $request->getBody(); }",
                "W handler-result:1, E handler-signature:1",
            ),
            (
                "<?php class Api { static function handler($context) {} }",
                "E entry-point-not-found:1",
            ),
        ],
    );
}

#[test]
fn a_page_cannot_declare_anything() {
    assert_files(
        &target("php", "index.php"),
        &[
            ("<p><?= 1 ?></p>", ""),
            ("<?php function shout() {} echo 1;", "E redeclaration:1"),
            (
                "<?php if (!function_exists('shout')) { function shout() {} }",
                "",
            ),
        ],
    );
    assert_eq!(
        verdict(&lone("<?php echo 1;"), &target("php", "")),
        "E entry-point-empty"
    );
}

#[test]
fn a_page_must_include_declarations_once() {
    let library = ("library.php", "<?php\nfunction greet() {}");
    assert_archives(
        &target("php", "index.php"),
        &[
            (
                &[("index.php", "<?php require 'library.php';"), library],
                "E redeclaration:2",
            ),
            (
                &[("index.php", "<?php require_once 'library.php';"), library],
                "",
            ),
        ],
    );
}

#[test]
fn what_only_looks_fatal_is_no_error() {
    assert_files(
        &target("php", "index.php::handler"),
        &[
            (
                "<?php function handler($response) { try { throw new Error; } finally { return $response; } }",
                "",
            ),
            (
                "<?php function handler($context = new Acme\\Context) { $context['response']; }",
                "",
            ),
            (
                "<?php function handler($response) { extract(func_get_arg(0)); $response->getBody(); }",
                "",
            ),
        ],
    );
}
