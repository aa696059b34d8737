//! Seeded, so that a failure repeats. PROPTEST_CASES and PROPTEST_RNG_SEED make a longer search.

use fission_types::Release;
use fission_validate::Checker;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::spec::glob::Pattern;

const SPECS: &str = r#"kind: DeploymentConfig
name: shop
uid: 7c0f
---
kind: ArchiveUploadSpec
name: code
rootdir: app
include: ["*.sh", "l[h-j]b"]
exclude:
- lib/skip?
---
kind: Environment
metadata: &named {name: shop, labels: {tier: 1}}
spec: {version: 3, runtime: {image: ghcr.io/fission/binary-env}}
---
kind: Package
metadata: {name: shop}
spec:
  environment: {name: shop}
  deployment: {url: "archive://code"}
---
kind: Function
metadata:
  name: shop
spec:
  environment: {name: shop}
  secrets: [{name: key}]
  package: {functionName: run.sh, packageref: {name: shop}}
"#;

/// No `/` or `.`, so that no mutation points a pattern outside the test's folder.
const FRAGMENTS: [&str; 24] = [
    "\n", "\n---\n", " ", "  ", "\t", ": ", "- ", "[", "]", "{", "}", "*", "&named ", "*named",
    "<<: ", "null", "\"", "\\", "é", "\0", "1e999", "!", "?", "#",
];

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn mutated(text: &'static str) -> impl Strategy<Value = String> {
    vec((any::<Index>(), 0..8_usize, select(&FRAGMENTS[..])), 0..3).prop_map(move |edits| {
        let mut characters: Vec<char> = text.chars().collect();
        for (place, removed, fragment) in edits {
            let start = place.index(characters.len());
            characters.splice(
                start..characters.len().min(start + removed),
                fragment.chars(),
            );
        }
        characters.into_iter().collect()
    })
}

fn matches_by_definition(pattern: &[char], name: &[char]) -> bool {
    match (pattern, name) {
        ([], _) => name.is_empty(),
        (['*', rest @ ..], _) => {
            (0..=name.len()).any(|taken| matches_by_definition(rest, &name[taken..]))
        }
        ([wanted, rest @ ..], [first, others @ ..]) => {
            (*wanted == '?' || wanted == first) && matches_by_definition(rest, others)
        }
        _ => false,
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn wildcards_match_by_their_definition(pattern in "[aé*?]{0,7}", name in "[aéb]{0,6}") {
        let characters = |text: &str| text.chars().collect::<Vec<_>>();
        let expected = matches_by_definition(&characters(&pattern), &characters(&name));
        prop_assert_eq!(Pattern::parse(&pattern).unwrap().matches(&name), expected);
    }

    #[test]
    fn any_name_matches_itself_once_escaped(name in r"[]a^é*?\\\[-]{0,9}") {
        if let Ok(unescaped) = Pattern::parse(&name) {
            unescaped.matches(&name);
        }
        let escaped: String = name.chars().flat_map(|character| ['\\', character]).collect();
        prop_assert!(Pattern::parse(&escaped).unwrap().matches(&name));
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn damaged_specs_give_located_findings_or_render(specs in mutated(SPECS), rules in mutated("old-*\n!sub/keep.yml\n/top/\n")) {
        let code = [("app/run.sh", "echo 1"), ("app/lib/a", "1"), ("app/lib/skip1", "1")];
        let root = folder(&[&code[..], &[("specs/all.yaml", &specs), ("specs/.specignore", &rules)]].concat());
        let Ok(project) = Project::load(root.path()) else { return Ok(()) };
        let found = project.check(&Checker::new(Release::V1_27));
        for diagnostic in &found {
            prop_assert!(diagnostic.file.is_some(), "{diagnostic}");
        }
        if !found.iter().any(|diagnostic| diagnostic.is_error()) {
            let rendered = crate::to_yaml(&project.render(Release::V1_27)?)?;
            prop_assert!(!rendered.contains("url: archive://"), "{rendered}");
        }
    }
}
