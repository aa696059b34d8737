use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use fission_types::Diagnostic;

use super::text::SourceText;
use crate::codes;
use crate::secrets::is_secret;

/// A place in a file. Both numbers start at 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl Position {
    pub(super) fn new(line: usize, column: usize) -> Self {
        Self { line, column }
    }

    /// The position after `text`, if `text` starts at this position.
    pub(super) fn after(self, text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        self.advanced(text.matches('\n').count(), last_line.chars().count())
    }

    /// Moves down by `lines`, then right by `columns`. Moving down starts again at column 1.
    pub(super) fn advanced(self, lines: usize, columns: usize) -> Self {
        let first_column = if lines == 0 { self.column } else { 1 };
        Self::new(self.line + lines, first_column + columns)
    }
}

/// The position of a value and of its children. List items are keyed by their index.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) position: Position,
    /// Boxed, because a map of any size takes room for eleven entries.
    pub(super) children: BTreeMap<Box<str>, Box<Place>>,
    /// The text of a number or boolean that prints differently, such as `0644` or `no`.
    pub(super) written: Option<Box<str>>,
}

impl Place {
    pub(super) fn new(position: Position) -> Self {
        Self {
            position,
            children: BTreeMap::new(),
            written: None,
        }
    }

    /// The child that `path` starts with, and the rest of the path. Keys may themselves hold dots.
    fn step<'p>(&self, path: &'p str) -> Option<(&Self, &'p str)> {
        if let Some(indexed) = path.strip_prefix('[') {
            let (index, rest) = indexed.split_once(']')?;
            return Some((&**self.children.get(index)?, rest));
        }
        let path = path.strip_prefix('.').unwrap_or(path);
        let ends = path
            .match_indices(['.', '['])
            .map(|(end, _)| end)
            .chain([path.len()]);
        let splits: Vec<_> = ends.map(|end| path.split_at(end)).collect();
        let exact = splits
            .iter()
            .rev()
            .find_map(|&(key, rest)| Some((&**self.children.get(key)?, rest)));
        exact.or_else(|| {
            let &(key, rest) = splits.first()?;
            let (_, child) = self
                .children
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
            Some((&**child, rest))
        })
    }
}

/// Finds the line of a field of one [`Document`](crate::Document). Cloning is cheap.
#[derive(Clone)]
pub struct SourceMap {
    text: Arc<SourceText>,
    root: Arc<Place>,
}

impl SourceMap {
    pub(super) fn new(text: Arc<SourceText>, root: Place) -> Self {
        Self {
            text,
            root: Arc::new(root),
        }
    }

    /// The name that the file was read under.
    #[must_use]
    pub fn file(&self) -> &str {
        &self.text.name
    }

    /// The position of `field`, a path such as `spec.secrets[0].name`. Keys match in any case.
    ///
    /// An absent field gets the position of its nearest parent, and `""` gets the start of the document.
    #[must_use]
    pub fn position(&self, field: &str) -> Position {
        self.nearest(field).0.position
    }

    /// Adds the file, line, column and source excerpt that belong to the diagnostic's field.
    ///
    /// The excerpt shows only that field's value, and hides it if it may be secret.
    #[must_use]
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        let field = diagnostic.field.as_deref().unwrap_or_default();
        let (place, rest) = self.nearest(field);
        // A list item or a document shares its line with its first key, whose value may be secret.
        let is_own_line = !field.is_empty() && (place.children.is_empty() || !field.ends_with(']'));
        let is_public = rest.is_empty()
            && is_own_line
            && !is_secret(field)
            && diagnostic.code != codes::UNKNOWN_FIELD;
        self.text.quote_at(diagnostic, place.position, is_public)
    }

    /// How a number or boolean was written, if that differs from how it prints.
    pub(super) fn written(&self, field: &str) -> Option<&str> {
        let (place, rest) = self.nearest(field);
        place.written.as_deref().filter(|_| rest.is_empty())
    }

    fn nearest<'p>(&self, field: &'p str) -> (&Place, &'p str) {
        let mut found = (&*self.root, field);
        while !found.1.is_empty()
            && let Some(deeper) = found.0.step(found.1)
        {
            found = deeper;
        }
        found
    }
}

impl fmt::Debug for SourceMap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("SourceMap");
        fields
            .field("file", &self.file())
            .field("start", &self.root.position)
            .finish_non_exhaustive()
    }
}
