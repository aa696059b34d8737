//! What a plan would do, and what an apply did.

use std::fmt;

use fission_types::ObjectId;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A plan as text lists at most this many files of one package.
const FILES_SHOWN: usize = 20;

/// What happens to an object or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// The object or file is created.
    Create,
    /// The object or file is changed.
    Update,
    /// The object or file is deleted.
    Delete,
    /// The object is already in the desired state.
    Unchanged,
}

impl Action {
    fn sign(self) -> char {
        match self {
            Self::Create => '+',
            Self::Update => '~',
            Self::Delete => '-',
            Self::Unchanged => '=',
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Unchanged => "unchanged",
        })
    }
}

/// What happens to one object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// What happens to the object.
    pub action: Action,
    /// The object's kind, namespace and name.
    #[serde(flatten)]
    pub object: ObjectId,
    /// Whether the update deletes the object and creates it again.
    pub replaces: bool,
    /// The fields that an update changes. For a new object, the metadata that the caller gave it.
    pub fields: Vec<FieldChange>,
    /// The files of a package that change.
    pub files: Vec<FileChange>,
    /// The reasons for the change that `fields` and `files` do not show.
    pub reasons: Vec<String>,
    /// What can still go wrong for the function's callers while the change is applied.
    pub risks: Vec<String>,
}

/// One line for the object, and an indented one for each detail.
impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let replaced = if self.replaces { " (replaced)" } else { "" };
        write!(
            formatter,
            "{} {:9} {}{replaced}",
            self.action.sign(),
            self.action,
            self.object
        )?;
        for field in &self.fields {
            write!(formatter, "\n    {field}")?;
        }
        for file in self.files.iter().take(FILES_SHOWN) {
            write!(formatter, "\n    {} {}", file.action.sign(), file.path)?;
        }
        if self.files.len() > FILES_SHOWN {
            write!(
                formatter,
                "\n    and {} more files",
                self.files.len() - FILES_SHOWN
            )?;
        }
        for reason in &self.reasons {
            write!(formatter, "\n    {reason}")?;
        }
        self.risks
            .iter()
            .try_for_each(|risk| write!(formatter, "\n    risk: {risk}"))
    }
}

/// One field of an update. The values of variables are hidden.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// The field's path, such as `spec.functionTimeout`.
    pub field: String,
    /// The value on the cluster. Null if it is unset or zero.
    pub before: Value,
    /// The new value. Null if it is unset or zero.
    pub after: Value,
}

impl fmt::Display for FieldChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Value| {
            if value.is_null() {
                "(none)".to_owned()
            } else {
                value.to_string()
            }
        };
        write!(
            formatter,
            "{}: {} -> {}",
            self.field,
            shown(&self.before),
            shown(&self.after)
        )
    }
}

/// One file of a package that is added, edited or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// What happens to it.
    pub action: Action,
    /// Its path in the archive.
    pub path: String,
}

/// Writes each change, then the number of changes per action.
pub(crate) fn write_changes<'a>(
    formatter: &mut fmt::Formatter<'_>,
    changes: impl Iterator<Item = &'a Change> + Clone,
) -> fmt::Result {
    for change in changes.clone() {
        writeln!(formatter, "{change}")?;
    }
    let count = |action| {
        changes
            .clone()
            .filter(|change| change.action == action)
            .count()
    };
    let [create, update, delete, unchanged] = [
        Action::Create,
        Action::Update,
        Action::Delete,
        Action::Unchanged,
    ]
    .map(count);
    write!(
        formatter,
        "create: {create}, update: {update}, delete: {delete}, unchanged: {unchanged}"
    )
}
