//! No input may panic, overflow the stack or go unreported.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{CodeLimits, Hints, infer};

const RUNTIMES: [&str; 10] = [
    "python", "node", "ruby", "php", "go", "perl", "binary", "jvm", "rust", "dotnet",
];

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Text made of the pieces that our own scanners tell apart.
fn scanner_input() -> impl Strategy<Value = Vec<u8>> {
    let pieces = "( ) { } [ ] < > << <<- <<~ $ $( $(( ${ $# ' \" ` \\ # / ; ;; & && | = => -> é if then fi case in esac for do done function exit sub use q s y END =cut";
    let pieces: Vec<&[u8]> = pieces
        .split(' ')
        .map(str::as_bytes)
        .chain([&b" "[..], b"\n", b"\r", b"\xFF"])
        .collect();
    prop::collection::vec(prop::sample::select(pieces), 1..24).prop_map(|pieces| pieces.concat())
}

/// A panic in a parser is caught and reported, which must not hide it from these tests.
fn assert_no_parser_failed(found: &[Diagnostic]) {
    assert!(
        !found
            .iter()
            .any(|diagnostic| diagnostic.message.contains("the parser failed")),
        "{found:?}"
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn our_scanners_never_panic(code in scanner_input()) {
        for runtime in ["perl", "binary"] {
            for found in diagnose(&lone(code.clone()), &target(runtime, "").with_env_version(1)) {
                prop_assert!(found.help.is_some() && found.line != Some(0));
            }
        }
        for comments in [super::super::nesting::Comments::Hash, super::super::nesting::Comments::Slashes] {
            prop_assert!(super::super::nesting::depth(&code, comments) <= 10 * code.len());
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_entry_point_panics(entry_point in r"(main|\.|\.\.|/|::|\\| |é|js|php|\x00){0,6}", runtime in prop::sample::select(&RUNTIMES[..])) {
        let code = archive(&[("main.py", "main = str"), ("main.js", "exports.main = String"), ("main.rb", "def main; end"), ("main.php", "<?php"), ("main", "echo")]);
        assert_no_parser_failed(&diagnose(&code, &target(runtime, &entry_point)));
        let hints = Hints::new().with_entry_point(&entry_point);
        prop_assert!(infer(&code.scan().unwrap(), &hints).map_or(true, |found| found.entry_point == entry_point));
    }

    #[test]
    fn no_text_fails_a_parser(code in scanner_input(), runtime in prop::sample::select(&RUNTIMES[..5])) {
        let start: &[u8] = if runtime == "php" { b"<?php " } else { b"" };
        assert_no_parser_failed(&diagnose(&lone([start, &code].concat()), &target(runtime, "Main").with_source(runtime == "go")));
    }
}

const CHAINS: [(&str, &str); 5] = [("(", ")"), ("[", "]"), ("-", ""), ("a+", ""), ("a.", "")];

fn nested(runtime: &str, (opener, closer): (&str, &str), depth: usize) -> Code {
    let start = match runtime {
        "php" => "<?php $x = ",
        "go" => "package main\nvar x = ",
        _ => "x = ",
    };
    let opener = opener.replace('-', "- ");
    lone(format!(
        "{start}{}a{};\n",
        opener.repeat(depth),
        closer.repeat(depth)
    ))
}

#[test]
fn absurd_nesting_is_not_checked() {
    for runtime in &RUNTIMES[..5] {
        for chain in CHAINS {
            let found = verdict(
                &nested(runtime, chain, 50_000),
                &target(runtime, "Main").with_source(*runtime == "go"),
            );
            assert_eq!(found, "W code-not-checked", "{runtime} {chain:?}");
        }
    }
    assert_eq!(
        verdict(&lone("$(".repeat(50_000)), &target("binary", "")),
        "W code-not-checked"
    );
}

#[test]
fn the_stack_suffices_where_the_nesting_limit_is_lifted() {
    let checker =
        Checker::default().with_code_limits(CodeLimits::default().with_max_nesting(usize::MAX));
    for runtime in &RUNTIMES[..5] {
        for chain in CHAINS {
            let code = nested(runtime, chain, 6_000).scan().unwrap();
            let entry_point = if *runtime == "php" { "::Main" } else { "Main" };
            let found = checker.check_code(
                &code,
                &target(runtime, entry_point).with_source(*runtime == "go"),
            );
            assert_no_parser_failed(&found);
            assert!(!found.is_empty(), "{runtime} {chain:?}");
        }
    }
}

#[test]
fn the_stack_suffices_for_chains_that_the_estimate_misses() {
    let hidden =
        |start: &str, link: &str, end: &str| lone(format!("{start}{}{end}", link.repeat(30_000)));
    for (runtime, code) in [
        ("ruby", hidden("if a\n", "elsif a\n", "end")),
        ("ruby", hidden("/\"/; a", ".a", "")),
        ("php", hidden("<?php `\"`; ", "$", "a;")),
        ("php", hidden("<?php `\"`; function f(", "A|", "A $a) {}")),
        ("node", hidden("/\"/; ", "[", "")),
    ] {
        let found = diagnose(&code, &target(runtime, "::absent"));
        assert_no_parser_failed(&found);
        assert!(!found.is_empty(), "{runtime}");
    }
}

#[test]
fn a_long_chain_of_imports_is_followed_to_its_end() {
    let link = |number: usize| {
        (
            format!("m{number}.py"),
            format!("import m{}\nmain = str", number + 1),
        )
    };
    let found = diagnose(
        &Code::files((0..2_000).map(link)),
        &target("python", "m0.main"),
    );
    assert_eq!(
        (summary(&found).as_str(), found[0].file.as_deref()),
        ("E import-not-found:1", Some("m1999.py"))
    );
}

#[test]
fn a_flood_of_problems_gets_few_suggestions() {
    let lines = |line: fn(usize) -> String| (0..4_000).map(line).collect::<String>();
    let bindings = lines(|number| format!("name_{number:04}a = 1\n"));
    let reads = lines(|number| format!("    name_{number:04}b\n"));
    let found = diagnose(
        &lone(format!("{bindings}def main():\n{reads}    return ''")),
        &target("python", ""),
    );
    // Each suggestion compares every binding, so their number must not grow with the file.
    let is_suggestion = |found: &&Diagnostic| {
        found
            .help
            .as_ref()
            .is_some_and(|help| help.starts_with("did you mean"))
    };
    assert!(found.len() > 1_000);
    assert!((1..200).contains(&found.iter().filter(is_suggestion).count()));
}

#[test]
fn each_limit_is_reported() {
    let code = lone("import a\nimport b\nimport c\nmain = str")
        .scan()
        .unwrap();
    let within = |limits| {
        summary(
            &Checker::default()
                .with_code_limits(limits)
                .check_code(&code, &target("python", "")),
        )
    };
    assert_eq!(
        within(CodeLimits::default().with_max_file_bytes(10)),
        "W code-not-checked"
    );
    assert_eq!(
        within(CodeLimits::default().with_max_total_bytes(10)),
        "W code-not-checked"
    );
    assert_eq!(
        within(CodeLimits::default().with_max_diagnostics(1)),
        "W code-not-checked, E import-not-found:1"
    );
}
