//! Applies an archive's `exclude`. Fission's CLI ignores that key, so it has no defined syntax, and a pattern is read
//! both as a Go glob and as a gitignore rule.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;

use super::archive::is_within;
use super::base;
use super::glob::{self, GlobError};

pub(super) struct Exclusions<'a> {
    root: &'a Path,
    included: &'a BTreeSet<PathBuf>,
    limit: usize,
    /// Each included path, its ancestors up to the root, and its descendants. `None` if they exceed the limit.
    tree: OnceCell<Option<BTreeSet<PathBuf>>>,
}

impl<'a> Exclusions<'a> {
    pub(super) fn new(root: &'a Path, included: &'a BTreeSet<PathBuf>, limit: usize) -> Self {
        Self {
            root,
            included,
            limit,
            tree: OnceCell::new(),
        }
    }

    /// The paths that `pattern` matches and that contain an included path or lie inside one.
    ///
    /// As in `include`, a pattern starts at the root. As in gitignore, it also applies at any depth if it matches
    /// nothing at the root, contains `**`, or is a single path component with a wildcard.
    pub(super) fn paths_of(&self, pattern: &str) -> Result<Vec<PathBuf>, GlobError> {
        if pattern.is_empty() || pattern.starts_with('!') {
            return Err(GlobError::Malformed("it names nothing to leave out"));
        }
        let pattern = &with_slashes(pattern);
        let mut paths = glob::expand(self.root, pattern, self.limit)?;
        paths.retain(|path| {
            let next = self.included.range(path.clone()..).next();
            next.is_some_and(|next| next.starts_with(path)) || is_within(path, self.included)
        });
        let is_one_part = !pattern.trim_end_matches('/').contains('/');
        if paths.is_empty()
            || pattern.contains("**")
            || (is_one_part && glob::has_wildcard(pattern))
        {
            paths.extend(self.at_any_depth(pattern)?);
        }
        Ok(paths)
    }

    fn at_any_depth(&self, pattern: &str) -> Result<Vec<PathBuf>, GlobError> {
        let rule = format!(
            "**/{}",
            pattern.trim_start_matches("./").trim_start_matches('/')
        );
        let mut builder = GitignoreBuilder::new(".");
        let rule = builder
            .add_line(None, &rule)
            .and_then(|builder| builder.build());
        let rule = rule.map_err(|_| GlobError::Malformed("a bracket or brace is not closed"))?;
        let tree = self.tree.get_or_init(|| self.list()).as_ref();
        let matches = |path: &&PathBuf| {
            let way = base::relative(path, self.root);
            rule.matched(&way, true).is_ignore()
                && (path.is_dir() || rule.matched(&way, false).is_ignore())
        };
        Ok(tree
            .ok_or(GlobError::TooMany)?
            .iter()
            .filter(matches)
            .cloned()
            .collect())
    }

    fn list(&self) -> Option<BTreeSet<PathBuf>> {
        let mut tree = BTreeSet::new();
        for path in self.included {
            let above = path
                .ancestors()
                .take_while(|above| !self.root.starts_with(above));
            tree.extend(above.map(Path::to_owned));
            // What cannot be read is reported when it is packed.
            let mut walk = WalkBuilder::new(path);
            for found in walk
                .standard_filters(false)
                .follow_links(true)
                .build()
                .skip(1)
                .flatten()
            {
                tree.insert(found.into_path());
                if tree.len() > self.limit.saturating_mul(2) {
                    return None;
                }
            }
        }
        Some(tree)
    }
}

/// On Windows people write `data\*.csv`. Only a backslash before a bracket is taken as an escape.
fn with_slashes(pattern: &str) -> String {
    let mut pieces = pattern.split('\\');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        text + if piece.starts_with(['[', ']']) {
            "\\"
        } else {
            "/"
        } + piece
    })
}
