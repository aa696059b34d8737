//! Reads the TOML, and remembers the line of each key.

use std::collections::BTreeMap;

use fission_types::{Diagnostic, Error, ErrorKind, Result};
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use super::ProjectFile;
use super::format::Document;

/// The code of every finding in the file itself.
const CODE: &str = "project-file";

/// The line of each key, by its path.
#[derive(Clone, Default)]
pub(super) struct Lines(BTreeMap<Vec<String>, usize>);

impl Lines {
    /// The line of the key at `path`, or else of its nearest parent.
    pub(super) fn of(&self, path: &[&str]) -> Option<usize> {
        let mut parents = (1..=path.len())
            .rev()
            .filter_map(|length| path.get(..length));
        parents.find_map(|parent| self.exactly(parent))
    }

    pub(super) fn exactly(&self, path: &[&str]) -> Option<usize> {
        self.0
            .get(&Vec::from_iter(path.iter().map(|key| key.to_string())))
            .copied()
    }

    pub(super) fn problem(&self, path: &[&str], message: impl Into<String>) -> Diagnostic {
        problem_at(self.of(path), message).with_field(path.join("."))
    }
}

pub(super) fn problem_at(line: Option<usize>, message: impl Into<String>) -> Diagnostic {
    let mut found = Diagnostic::error(CODE, message).with_file(ProjectFile::NAME);
    found.line = line;
    found
}

pub(super) fn refused(problem: Diagnostic) -> Error {
    Error::new(ErrorKind::Validation, "the project cannot be read").with_diagnostics([problem])
}

/// Advice for a name that is not one of `known`.
pub(super) fn suggest<'a>(name: &str, known: impl Iterator<Item = &'a String> + Clone) -> String {
    let likeness = |other: &&String| strsim::jaro_winkler(&name.to_lowercase(), other);
    let nearest = known
        .clone()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|nearest| likeness(nearest) > 0.8) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!(
            "write one of: {}",
            Vec::from_iter(known.map(String::as_str)).join(", ")
        ),
    }
}

/// Parses any TOML. The error quotes no line, since that may hold a credential.
pub(super) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| refused(syntax_problem(text, &error)))
}

fn syntax_problem(text: &str, error: &toml::de::Error) -> Diagnostic {
    let before = error.span().and_then(|span| text.get(..span.start));
    let line = before.map(|text| text.matches('\n').count());
    let problem = problem_at(line.map(|it| it + 1), error.message().trim());
    match line.and_then(|it| text.lines().nth(it)) {
        Some(line) if line.contains(['\u{a0}', '\u{201c}', '\u{2018}']) => problem.with_help(
            "this line has a no-break space or curly quotes, as pasted text does: type plain ones",
        ),
        _ => problem,
    }
}

pub(super) fn schema(is_inlined: bool) -> Value {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = is_inlined);
    (settings.into_generator().into_root_schema_for::<Document>()).to_value()
}

pub(super) fn read(text: &str) -> Result<(Document, toml::Table, Lines)> {
    let spanned = DeTable::parse(text).map_err(|error| refused(syntax_problem(text, &error)))?;
    let table: toml::Table = parse(text)?;
    let mut walk = Walk {
        line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
        ..Walk::default()
    };
    walk.table(spanned.get_ref(), &schema(true), &[]);
    // The version is reported before unknown keys, since a later version may have other keys.
    let version = table.get("version").and_then(toml::Value::as_integer);
    if let Some(version) = version.filter(|version| *version != 1) {
        let message =
            format!("this is version {version} of the format, and the SDK reads version 1");
        return Err(refused(walk.lines.problem(&["version"], message)));
    }
    Error::refuse_errors(walk.problems)?;
    Ok((parse(text)?, table, walk.lines))
}

#[derive(Default)]
struct Walk {
    line_ends: Vec<usize>,
    lines: Lines,
    problems: Vec<Diagnostic>,
}

impl Walk {
    fn table(&mut self, table: &DeTable<'_>, schema: &Value, parent: &[String]) {
        for (key, value) in table {
            let (name, start) = (key.get_ref().as_ref(), key.span().start);
            let line = self.line_ends.partition_point(|end| *end < start) + 1;
            let path = [parent, &[name.to_owned()]].concat();
            self.lines.0.entry(path.clone()).or_insert(line);
            let known = schema["properties"].as_object();
            match known.and_then(|known| known.get(name)) {
                Some(schema) => self.value(value.get_ref(), schema, &path),
                None if let Some(known) = known => {
                    let unknown = problem_at(Some(line), format!("there is no key `{name}` here"));
                    let unknown = unknown.with_field(path.join("."));
                    let is_variables = ["env", "environment", "vars"].contains(&name);
                    let meant = if is_variables { "variables" } else { name };
                    self.problems
                        .push(unknown.with_help(suggest(meant, known.keys())));
                }
                None => self.value(value.get_ref(), &schema["additionalProperties"], &path),
            }
        }
    }

    /// Descends only as far as the schema does. The parser reports values of the wrong type.
    fn value(&mut self, value: &DeValue<'_>, schema: &Value, path: &[String]) {
        match value {
            _ if !schema.is_object() => {}
            DeValue::Table(table) => self.table(table, schema, path),
            DeValue::Array(items) => {
                (items.iter()).for_each(|item| self.value(item.get_ref(), &schema["items"], path));
            }
            _ => {}
        }
    }
}
