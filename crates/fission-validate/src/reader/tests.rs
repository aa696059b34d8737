use fission_types::Kind;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::{seeded, yaml};

fn read(text: impl AsRef<[u8]>) -> ManifestFile {
    ManifestFile::read("a.yaml", text.as_ref())
}

fn values(file: &ManifestFile) -> Value {
    file.documents()
        .iter()
        .map(|document| document.value().clone())
        .collect()
}

fn problems(diagnostics: &[Diagnostic]) -> Vec<String> {
    diagnostics
        .iter()
        .map(|found| format!("{} {}", found.location().unwrap(), found.code))
        .collect()
}

#[test]
fn plain_values_mean_what_they_do_in_go() {
    let read = yaml(
        "a: [0644, 0o17, 0x1F, -0b11, 1_000, 1e3, 3.0, 089, .5, yes, Off, n, ~, 'no', !!str 1, 1:30, 2026-01-31, -inf, 0x]",
    );
    let expected = json!([
        420,
        15,
        31,
        -3,
        1000,
        1000,
        3,
        89,
        0.5,
        true,
        false,
        false,
        null,
        "no",
        "1",
        "1:30",
        "2026-01-31",
        "-inf",
        "0x"
    ]);
    assert_eq!(read["a"], expected);
    assert_eq!(yaml("on: 1\n2: 3"), json!({"on": 1, "2": 3}));
}

#[test]
fn anchors_and_merge_keys_are_expanded() {
    let read = yaml(
        "one: &one {a: 1, b: 1}\ntwo: &two {a: 2, c: 2}\nboth: {c: 3, <<: [*one, *two], b: 3}",
    );
    assert_eq!(read["both"], json!({"a": 1, "b": 3, "c": 2}));
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    let file = read("a: 1\na: 2\n");
    assert_eq!(values(&file), json!([{"a": 2}]));
    assert_eq!(problems(file.diagnostics()), ["a.yaml:2:1 repeated-key"]);
}

#[test]
fn every_way_of_saving_gives_the_same_value_and_lines() {
    let text = "# é\n---\nspec:\n  text: |\n    ü\n  list:\n    - Name: x\n";
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    for bytes in [
        text.into(),
        text.replace('\n', "\r").into(),
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ] {
        let file = read(bytes);
        assert_eq!(
            values(&file),
            json!([{"spec": {"text": "ü\n", "list": [{"Name": "x"}]}}])
        );
        let located = file.documents()[0]
            .source_map()
            .locate(Diagnostic::error("a", "b").with_field("spec.list[0].name"));
        assert_eq!(
            (
                located.location().unwrap().as_str(),
                located.excerpt.unwrap().as_str()
            ),
            ("a.yaml:7:7", "    - Name: x")
        );
    }
    assert_eq!(
        problems(read(b"a: 1\nb: caf\xe9\n").diagnostics()),
        ["a.yaml:2:7 manifest-encoding"]
    );
    assert_eq!(
        problems(read(utf16(text, u16::to_le_bytes)).diagnostics()),
        ["a.yaml:1:2 manifest-encoding"]
    );
}

#[test]
fn absent_fields_stand_at_their_parent_and_keys_may_hold_dots() {
    let file = read("a: 1\nlabels:\n  app: 1\n  app.kubernetes.io/name: 2\n");
    let line = |field| file.documents()[0].source_map().position(field).line;
    assert_eq!(
        [
            "",
            "b.c",
            "labels.none",
            "labels.app",
            "labels.app.kubernetes.io/name"
        ]
        .map(line),
        [1, 1, 2, 3, 4]
    );
}

#[test]
fn lists_are_flattened_and_a_broken_document_hides_no_other() {
    let file = read(
        "---\n---\nkind: List\nitems:\n- a: 1\n- a: 2\n---\na: b: c\n--- # next\na: 3\n---\ntext\n",
    );
    assert_eq!(values(&file), json!([{"a": 1}, {"a": 2}, {"a": 3}]));
    assert_eq!(file.documents()[1].source_map().position("a").line, 6);
    assert_eq!(
        problems(file.diagnostics()),
        ["a.yaml:8:5 manifest-syntax", "a.yaml:12:1 not-a-manifest"]
    );
}

#[test]
fn json_may_follow_json() {
    let file = read("{\n\t\"a\":\"\\ud83d\\ude00\\/\"\n}\n{\"a\": \"\u{7f}\"}{\"a\":3}");
    assert_eq!(
        values(&file),
        json!([{"a": "😀/"}, {"a": "\u{7f}"}, {"a": 3}])
    );
    assert_eq!(
        file.documents()[2].source_map().position("a"),
        Position::new(4, 12)
    );
}

#[test]
fn json_that_is_awkward_as_yaml_is_read() {
    let rare: String = ('\u{7f}'..='\u{a0}')
        .chain("\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".chars())
        .collect();
    for text in [
        json!({&rare: rare}).to_string(),
        json!({"k".repeat(1000): 1}).to_string(),
        "{\"a\"\n:\n1,\"b\"\t:\t[\n\t2\n]}".to_owned(),
        "\t{\"a\":\t1}\t\n\t{\"a\":\t-2}\t".to_owned(),
    ] {
        let expected = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        let expected: Value = expected.map(Result::unwrap).collect();
        assert_eq!(values(&read(&text)), expected, "{text:.40}");
    }
}

#[test]
fn depth_size_and_expansion_are_bounded() {
    let limits = ReadLimits::default()
        .with_max_values(5000)
        .with_max_alias_bytes(5000)
        .with_max_file_bytes(100_000);
    let doubling: String = (1..40)
        .map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1))
        .collect();
    let deepening: String = (1..70)
        .map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1))
        .collect();
    for text in [
        "[".repeat(200) + &"]".repeat(200),
        "- ".repeat(40_000),
        format!("a0: &a0 1\n{doubling}"),
        format!("a0: &a0 1\n{deepening}"),
        format!("a: &a {}\nb: [*a, *a]", "x".repeat(2000)),
        "#".repeat(100_001),
    ] {
        let file = ManifestFile::read_with_limits("a.yaml", text.as_bytes(), &limits);
        assert_eq!(
            (file.documents().len(), file.diagnostics()[0].code.as_str()),
            (0, "manifest-limit"),
            "{text:.40}"
        );
    }
    assert_eq!(read("a: &a [*a]").diagnostics()[0].code, "manifest-syntax");
}

#[test]
fn normalizing_reads_as_the_cli_does() {
    let text = "\
Kind: Function
metadata: {name: 7, labels: {release: 1.10, blank: null}}
spec:
  owner: me
  Concurrency: 5
  secrets: null
  environment: {name: python}
  package: {packageRef: {resourceVersion: 12}}
  resources: {limits: {cpu: 0.5}}
";
    let (mut documents, _) = read(text).into_parts();
    assert_eq!(documents[0].kind_name(), Some("Function"));
    let warnings = documents[0].normalize(Kind::Function);
    let expected = json!({
        "apiVersion": "fission.io/v1", "kind": "Function",
        "metadata": {"name": "7", "labels": {"release": "1.10", "blank": ""}},
        "spec": {
            "concurrency": 5, "InvokeStrategy": {}, "environment": {"name": "python", "namespace": ""},
            "package": {"packageref": {"resourceversion": "12"}}, "resources": {"limits": {"cpu": "0.5"}},
        },
    });
    assert_eq!(documents[0].value(), &expected);
    assert_eq!(problems(&warnings), ["a.yaml:4:3 unknown-field"]);
}

#[test]
fn normalizing_takes_a_schema_of_the_callers() {
    let (mut documents, _) = read("Include: [1, null]\nexclde: []").into_parts();
    let texts = json!({"type": "array", "items": {"type": "string"}});
    let warnings = documents[0].normalize_with_schema(
        &json!({"type": "object", "properties": {"include": texts, "exclude": texts}}),
    );
    assert_eq!(documents[0].value(), &json!({"include": ["1"]}));
    assert_eq!(warnings[0].help.as_deref(), Some("did you mean `exclude`?"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reading_never_panics(text in r#"(---|<<|&a|\*a|!!int |[-:\[\]{},#|>"' \n\t\r?%aé0.])*"#) {
        prop_assert!(read(text).diagnostics().iter().all(|found| found.line.is_some_and(|line| line > 0)));
    }

    #[test]
    fn any_json_text_is_read_back(key in any::<String>(), text in any::<String>(), number in any::<i64>()) {
        let written = json!({"map": {key: [text, number]}});
        prop_assert_eq!(values(&read(written.to_string())), json!([written]));
    }
}
