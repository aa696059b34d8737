//! Reads YAML and JSON as `kubectl` and Fission's CLI do, and records the position of each field.

mod document;
mod limits;
mod normalize;
mod scalar;
mod source_map;
#[cfg(test)]
mod tests;
mod text;
mod tree;

use std::sync::Arc;

use fission_types::Diagnostic;
use serde_json::Value;

pub use self::document::Document;
pub use self::limits::ReadLimits;
pub use self::source_map::{Position, SourceMap};
use self::text::SourceText;
use self::tree::{Node, TreeBuilder};
use crate::codes;

/// The documents of one YAML or JSON file.
///
/// Plain values follow YAML 1.1, as in Go: `no` is a boolean and `0644` is octal. Anchors and merge keys are
/// expanded, empty documents are skipped, and the items of a `kind: List` become documents of their own.
/// The file may be UTF-8, or UTF-16 with a byte order mark, and may have any line endings.
///
/// ```
/// use fission_validate::ManifestFile;
///
/// let file = ManifestFile::read("env.yaml", b"kind: Environment\nspec:\n  version: 3\n");
/// let document = &file.documents()[0];
/// assert_eq!(document.value()["spec"]["version"], 3);
/// assert_eq!(document.source_map().position("spec.version").line, 3);
/// ```
#[derive(Clone, Debug)]
pub struct ManifestFile {
    documents: Vec<Document>,
    diagnostics: Vec<Diagnostic>,
}

impl ManifestFile {
    /// Reads `bytes` within the default [`ReadLimits`]. `file_name` is only quoted in diagnostics.
    #[must_use]
    pub fn read(file_name: &str, bytes: &[u8]) -> Self {
        Self::read_with_limits(file_name, bytes, &ReadLimits::default())
    }

    /// Reads `bytes` within the given limits.
    #[must_use]
    pub fn read_with_limits(file_name: &str, bytes: &[u8], limits: &ReadLimits) -> Self {
        let mut file = Self {
            documents: Vec::new(),
            diagnostics: Vec::new(),
        };
        match decode(file_name, bytes, limits) {
            Ok(text) => file.read_sections(&Arc::new(text), limits),
            Err(problem) => file.diagnostics.push(problem.with_file(file_name)),
        }
        file
    }

    /// The documents that could be read, in file order.
    #[must_use]
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    /// An error for each document that could not be read, and a diagnostic for each repeated key that hides a value.
    #[must_use]
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Splits the file into its documents and its diagnostics.
    #[must_use]
    pub fn into_parts(self) -> (Vec<Document>, Vec<Diagnostic>) {
        (self.documents, self.diagnostics)
    }

    fn read_sections(&mut self, text: &Arc<SourceText>, limits: &ReadLimits) {
        let sections = text.sections();
        let mut builder = TreeBuilder::new(text, limits);
        for section in &sections {
            match builder.build(section) {
                Ok(nodes) => nodes.into_iter().for_each(|node| self.add(text, node)),
                Err(problem) => self.diagnostics.push(*problem),
            }
            if builder.is_exhausted() {
                break;
            }
        }
        self.diagnostics.extend(builder.into_repeats());
    }

    fn add(&mut self, text: &Arc<SourceText>, node: Node) {
        match node.value {
            Value::Null => {}
            Value::Object(_) if !is_list(&node.value) => {
                let source_map = SourceMap::new(Arc::clone(text), node.place);
                self.documents.push(Document::new(node.value, source_map));
            }
            Value::Object(_) => self.add(text, node.into_child("items")),
            Value::Array(_) => node.into_items().for_each(|item| self.add(text, item)),
            _ => {
                let problem = Diagnostic::error(
                    codes::NOT_A_MANIFEST,
                    "this document is a lone value, not an object",
                )
                .with_help("a manifest has the keys `apiVersion`, `kind`, `metadata` and `spec`");
                self.diagnostics
                    .push(text.point_at(problem, node.place.position));
            }
        }
    }
}

fn decode(
    file_name: &str,
    bytes: &[u8],
    limits: &ReadLimits,
) -> Result<SourceText, Box<Diagnostic>> {
    if bytes.len() > limits.max_file_bytes {
        let message = format!("the file is larger than {} bytes", limits.max_file_bytes);
        let help = "split the file, or raise `ReadLimits::max_file_bytes`";
        return Err(Diagnostic::error(codes::MANIFEST_LIMIT, message)
            .with_help(help)
            .into());
    }
    SourceText::decode(file_name, bytes)
}

fn is_list(value: &Value) -> bool {
    value["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"))
        && matches!(value.get("items"), Some(Value::Array(_) | Value::Null))
}
