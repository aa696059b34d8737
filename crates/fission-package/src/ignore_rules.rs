//! Which files of a folder stay out of its archive.

use std::path::Path;

use fission_types::Result;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::errors;

pub(crate) const IGNORE_FILE: &str = ".fissionignore";

/// The `.fissionignore` files from the root down to the folder being read.
#[derive(Default)]
pub(crate) struct IgnoreRules {
    /// Each with the length of its folder's path in the archive.
    files: Vec<(usize, Gitignore)>,
}

impl IgnoreRules {
    pub(crate) fn push(&mut self, file: &Path, prefix: &str) -> Result<()> {
        let bytes = std::fs::read(file).map_err(|cause| errors::unreadable(file, cause))?;
        let bad_line = |line: usize, problem: &dyn std::fmt::Display| {
            errors::invalid(format!("{}:{line}: {problem}", file.display()))
        };
        if bytes.contains(&0) {
            // Read as UTF-8, a UTF-16 file would match nothing and so ship everything.
            return Err(bad_line(1, &"this is not UTF-8 text").with_hint("save it as UTF-8"));
        }
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        let mut builder = GitignoreBuilder::new(".");
        for (index, line) in text
            .trim_start_matches('\u{feff}')
            .split(['\n', '\r'])
            .enumerate()
        {
            builder
                .add_line(None, line)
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

fn is_ignored_by_default(name: &str) -> bool {
    matches!(
        name,
        IGNORE_FILE | ".git" | "__pycache__" | ".DS_Store" | ".terraform" | ".terraform.lock.hcl"
    ) || name.ends_with(".tfstate")
        || name.contains(".tfstate.")
}
