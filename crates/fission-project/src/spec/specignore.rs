//! `.specignore`, which names the spec files that are not to be read.

use fission_types::Diagnostic;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::codes;

pub(super) const FILE_NAME: &str = ".specignore";

/// Rules in gitignore syntax, applied as Fission's CLI applies them: a rule may start at any depth
/// (`specs/old.yaml` works), and the last that matches a file or a folder above it decides.
#[derive(Default)]
pub(super) struct SpecIgnore {
    rules: Vec<Gitignore>,
}

impl SpecIgnore {
    pub(super) fn parse(file: &str, text: &str, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut rules = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let line = line.trim_matches(' ');
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let mut report = |diagnostic: Diagnostic| {
                diagnostics.push(
                    diagnostic
                        .with_file(file)
                        .with_line(index + 1)
                        .with_excerpt(line),
                );
            };
            match compile(line) {
                Ok(rule) => rules.push(rule),
                Err(problem) => report(Diagnostic::error(
                    codes::PATTERN_INVALID,
                    problem.to_string(),
                )),
            }
            if has_no_effect_in_cli(line.trim_start_matches('!')) {
                let message = "this rule applies here, but Fission's CLI matches nothing with it";
                let help = "write the rule with no leading `/`, no `?`, and no `*.` after a `/`";
                report(Diagnostic::warning(codes::SPECIGNORE_DIFFERS, message).with_help(help));
            }
        }
        Self { rules }
    }

    /// `path` is relative and starts with the spec directory's own name.
    pub(super) fn ignores(&self, path: &str) -> bool {
        let mut verdicts = self
            .rules
            .iter()
            .rev()
            .map(|rule| rule.matched_path_or_any_parents(path, false));
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

fn compile(line: &str) -> Result<Gitignore, ignore::Error> {
    let (negation, pattern) = line
        .strip_prefix('!')
        .map_or(("", line), |pattern| ("!", pattern));
    let start = if pattern.starts_with('/') {
        "/*"
    } else {
        "**/"
    };
    GitignoreBuilder::new(".")
        .add_line(None, &format!("{negation}{start}{pattern}"))?
        .build()
}

/// The CLI takes `?` literally, and anchors the other two forms at the root of the file system.
fn has_no_effect_in_cli(pattern: &str) -> bool {
    let has_star_in_folder = pattern
        .split_once('/')
        .is_some_and(|(_, rest)| rest.contains("*."));
    let starts_anywhere = pattern.trim_start_matches('/').starts_with("**/");
    pattern.contains('?') || ((pattern.starts_with('/') || has_star_in_folder) && !starts_anywhere)
}
