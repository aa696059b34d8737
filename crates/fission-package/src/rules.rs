//! Which files stay out of an archive: `.fissionignore` files, and the defaults.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use fission_types::Result;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization as _;

use crate::{decode_text, decode_text_lossy, errors, names};

pub(crate) const IGNORE_FILE: &str = ".fissionignore";

/// What the rules say about one file or folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// A walk found it, and no rule matches it.
    Found,
    /// The caller gave it by name.
    Given,
    /// A `!` rule includes it, even if it is a credential.
    Insisted,
    /// A tool made it, and it is left out because no pod needs it.
    Clutter,
    /// It is left out because others must not see it.
    Private,
}

impl Verdict {
    pub(crate) fn is_left_out(self) -> bool {
        matches!(self, Self::Clutter | Self::Private)
    }
}

/// The ignore rules that apply at one path. Each set comes with that path, relative to the set's folder.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    /// The rules that the caller passed, which take precedence.
    own: Option<(Arc<Gitignore>, String)>,
    /// The ignore files, nearest first.
    files: Vec<(Arc<Gitignore>, String)>,
    /// Whether a package manager installed the files, so that rules and guards do not apply.
    is_installed: bool,
}

impl Rules {
    /// The caller's rules, at the root of the archive.
    pub(crate) fn own(lines: &[String]) -> Result<Self> {
        let parsed = (!lines.is_empty()).then(|| parse(&"ignore rule", &lines.join("\n")));
        Ok(Self {
            own: parsed.transpose()?.map(|rules| (rules, String::new())),
            ..Self::default()
        })
    }

    pub(crate) fn for_dependencies() -> Self {
        Self {
            is_installed: true,
            ..Self::default()
        }
    }

    /// The rules for `path` inside this folder.
    pub(crate) fn below(&self, path: &str) -> Self {
        let mut rules = self.clone();
        for (_, way) in rules.own.iter_mut().chain(&mut rules.files) {
            if !way.is_empty() {
                way.push('/');
            }
            // macOS stores `é` as two characters, and keyboards type one.
            way.extend(path.nfc());
        }
        rules
    }

    /// Adds the ignore files of `other`, which apply only where none of these rules matches.
    pub(crate) fn or(mut self, other: Self) -> Self {
        self.files.extend(other.files);
        self
    }

    /// Adds this folder's own ignore file.
    pub(crate) fn add(&mut self, file: &dyn Display, bytes: &[u8]) -> Result<()> {
        let text = decode_text(bytes).map_err(|problem| {
            let line = decode_text_lossy(bytes)[..problem.offset]
                .split('\n')
                .count();
            errors::invalid(format!("{file}:{line}: {problem}")).with_help("save it as UTF-8")
        })?;
        self.files.insert(0, (parse(file, &text)?, String::new()));
        Ok(())
    }

    /// Adds the ignore file of `folder`, if it has one.
    pub(crate) fn add_from(&mut self, folder: &Path) -> Result<()> {
        let file = folder.join(IGNORE_FILE);
        if self.is_installed || file.symlink_metadata().is_err() {
            return Ok(());
        }
        // Skipping a broken link or a pipe would ship every file that its rules were meant to keep out.
        if !file.is_file() {
            let message = format!(
                "{} is not a regular file, nor a link to one",
                file.display()
            );
            return Err(errors::invalid(message).with_help("put the rules there, or remove it"));
        }
        let bytes = std::fs::read(&file).map_err(|cause| errors::unreadable(&file, cause))?;
        self.add(&file.display(), &bytes)
    }

    /// The nearest matching rule decides. If none matches, the default for `name` does.
    pub(crate) fn verdict(&self, name: &str, is_folder: bool) -> Verdict {
        if self.is_installed {
            return if comes_and_goes(name) || name == "node_gyp_bins" {
                Verdict::Clutter
            } else {
                Verdict::Insisted
            };
        }
        let all = self.own.iter().chain(&self.files);
        let mut matches = all.map(|(rules, way)| rules.matched(way, is_folder));
        match matches.find(|found| !found.is_none()) {
            Some(Match::Ignore(_)) => Verdict::Private,
            // `!*` and `!src/**` undo other rules, but are not meant to include `.git` or a key.
            Some(Match::Whitelist(rule)) if names_something(rule.original()) => Verdict::Insisted,
            _ => by_default(name),
        }
    }
}

fn names_something(rule: &str) -> bool {
    let last = names::base_name(rule.trim_end_matches('/'));
    !last.trim_matches(['!', '*']).is_empty()
}

fn by_default(name: &str) -> Verdict {
    match name {
        ".git" | ".hg" | ".svn" | ".terraform" => Verdict::Private,
        _ if name.ends_with(".tfstate") || name.contains(".tfstate.") => Verdict::Private,
        IGNORE_FILE | ".terraform.lock.hcl" | "node_gyp_bins" => Verdict::Clutter,
        _ if comes_and_goes(name) => Verdict::Clutter,
        _ => Verdict::Found,
    }
}

/// Whether `name` is a cache that appears from merely running the code or viewing its folder.
pub(crate) fn comes_and_goes(name: &str) -> bool {
    matches!(name, "__pycache__" | ".DS_Store")
}

/// Whether a folder is a Python environment or Cargo's build folder, which work only on the machine
/// that made them. `holds` tests for a name inside the folder, and `is_beside` for one next to it.
pub(crate) fn is_local_build(
    name: &str,
    holds: impl Fn(&str) -> bool,
    is_beside: impl Fn(&str) -> bool,
) -> bool {
    holds("pyvenv.cfg")
        || holds("conda-meta")
        || holds(".rustc_info.json")
        || (name == "target" && (holds("CACHEDIR.TAG") || is_beside("Cargo.toml")))
}

fn parse(file: &dyn Display, text: &str) -> Result<Arc<Gitignore>> {
    let mut builder = GitignoreBuilder::new(".");
    for (index, line) in text.lines().enumerate() {
        let bad_line = |problem| errors::invalid(format!("{file}:{}: {problem}", index + 1));
        builder.add_line(None, &as_meant(line)).map_err(bad_line)?;
    }
    let rules = builder.build().map(Arc::new);
    rules.map_err(|problem| errors::invalid(format!("{file}: {problem}")))
}

/// Rewrites patterns that would match nothing and so ship a file: `./a` and Windows' `a\b`. Also
/// escapes braces, which git takes literally and the `ignore` crate takes as alternatives.
fn as_meant(line: &str) -> String {
    let mut rule = String::with_capacity(line.len());
    let (mut characters, mut is_in_class) = (line.nfc().peekable(), false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next_if(|next| " !#?[]{}\\".contains(*next)) {
                Some(escaped) => rule.extend(['\\', escaped]),
                None => rule.push('/'),
            },
            '{' | '}' if !is_in_class => rule.extend(['\\', character]),
            '[' | ']' => {
                is_in_class = character == '[';
                rule.push(character);
            }
            _ => rule.push(character),
        }
        if matches!(rule.as_str(), "./" | "!./") {
            rule = rule.replace('.', "");
        }
    }
    rule
}
