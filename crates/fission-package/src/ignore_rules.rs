//! Which files of a folder stay out of its archive.

use std::path::Path;

use fission_types::Result;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{decode_text, errors};

pub(crate) const IGNORE_FILE: &str = ".fissionignore";

/// The `.fissionignore` files from the root down to the folder being read.
#[derive(Default)]
pub(crate) struct IgnoreRules {
    /// Each with the length of its folder's path in the archive.
    files: Vec<(usize, Gitignore)>,
}

impl IgnoreRules {
    pub(crate) fn push(&mut self, file: &Path, prefix: &str) -> Result<()> {
        // Passing over a broken link or a pipe would ship all that the rules were meant to keep out.
        if !file.is_file() {
            return Err(errors::invalid(format!(
                "{} is not a regular file, nor a link to one",
                file.display()
            ))
            .with_help("put the rules there, or remove it"));
        }
        let bytes = std::fs::read(file).map_err(|cause| errors::unreadable(file, cause))?;
        let bad_line = |line: usize, problem: &dyn std::fmt::Display| {
            errors::invalid(format!("{}:{line}: {problem}", file.display()))
        };
        let text = decode_text(&bytes).map_err(|problem| {
            errors::invalid(format!("{}: {problem}", file.display())).with_help("save it as UTF-8")
        })?;
        let mut builder = GitignoreBuilder::new(".");
        for (index, line) in text.lines().enumerate() {
            builder
                .add_line(None, &with_plain_braces(line))
                .map_err(|problem| bad_line(index + 1, &problem))?;
        }
        let rules = builder.build().map_err(|problem| bad_line(1, &problem))?;
        self.files.push((prefix.len(), rules));
        Ok(())
    }

    pub(crate) fn pop(&mut self) {
        self.files.pop();
    }

    /// The nearest file with a matching rule decides; a `!` rule also overrides the defaults.
    pub(crate) fn ignores(&self, path: &str, name: &str, is_folder: bool) -> bool {
        for (prefix_length, rules) in self.files.iter().rev() {
            match rules.matched(path.get(*prefix_length..).unwrap_or(path), is_folder) {
                Match::Ignore(_) => return true,
                Match::Whitelist(_) => return false,
                Match::None => {}
            }
        }
        is_ignored_by_default(name)
    }
}

/// To git a brace is a character like any other, but the `ignore` crate reads `{a,b}` as a choice.
fn with_plain_braces(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let (mut characters, mut is_in_class) = (line.chars(), false);
    while let Some(character) = characters.next() {
        match character {
            '{' | '}' if !is_in_class => escaped.push('\\'),
            '[' | ']' => is_in_class = character == '[',
            _ => {}
        }
        escaped.push(character);
        if character == '\\' {
            escaped.extend(characters.next());
        }
    }
    escaped
}

fn is_ignored_by_default(name: &str) -> bool {
    matches!(
        name,
        IGNORE_FILE | ".git" | "__pycache__" | ".DS_Store" | ".terraform" | ".terraform.lock.hcl"
    ) || name.ends_with(".tfstate")
        || name.contains(".tfstate.")
}
