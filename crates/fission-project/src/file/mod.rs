//! `fission.toml`: a project's functions, and the stages that they are deployed to.

mod dependencies;
mod format;
mod function;
mod init;
mod source;
mod stage;
#[cfg(test)]
mod tests;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fission_package::decode_text;
use fission_types::{Diagnostic, Error, ErrorKind, Result, is_dns_label};
use fission_validate::Checker;

use self::format::{Document, Text};
pub use self::function::Preparation;
use self::source::{Lines, refused, suggest};
pub use self::stage::{Stage, parse_duration};
pub use self::watch::SourceWatch;
use crate::LoadOptions;

const MOST_BYTES: u64 = 4 << 20;

/// A project's `fission.toml`, read and found well-formed. Its code is not read yet.
///
/// ```
/// use fission_project::{LoadOptions, ProjectFile};
///
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("hello.sh"), "echo hello")?;
/// std::fs::write(folder.path().join("fission.toml"), r#"
///     version = 1
///     name = "shop"
///     functions.hello = { code = "hello.sh", routes = ["GET /hello"] }
///     stages."pr-*" = { route_prefix = "/${stage}" }
/// "#)?;
///
/// let preview = ProjectFile::read(folder.path())?.stage(Some("pr-12"))?;
/// assert_eq!(preview.function_name("hello")?, "shop-pr-12-hello");
/// assert_eq!(preview.load(&LoadOptions::default())?.objects().len(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ProjectFile {
    root: PathBuf,
    document: Arc<Document>,
    table: Arc<toml::Table>,
    lines: Arc<Lines>,
}

impl ProjectFile {
    /// The file's name.
    pub const NAME: &str = "fission.toml";

    /// Whether `path` is a `fission.toml`, or a folder that holds one.
    pub fn is_at(path: impl AsRef<Path>) -> bool {
        folder_of(path.as_ref()).join(Self::NAME).is_file()
    }

    /// The nearest folder at or above `path` that holds a `fission.toml`.
    pub fn around(path: impl AsRef<Path>) -> Option<PathBuf> {
        let path = path.as_ref().canonicalize().ok()?;
        path.ancestors()
            .find(|it| Self::is_at(it))
            .map(Path::to_owned)
    }

    /// Reads a `fission.toml`. `path` is the file or its folder.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Validation`] with a diagnostic for each unknown key or for the first other
    /// fault, and the errors of reading a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let folder = folder_of(path.as_ref());
        let file = folder.join(Self::NAME);
        let (document, table, lines) = source::read(&read_text(&file)?)?;
        let stages = document.stages.iter();
        let mut names = vec![(vec!["name"], document.name.clone())];
        names.extend(
            document
                .functions
                .keys()
                .map(|it| (vec!["functions", it], it.clone())),
        );
        names.extend(
            stages
                .clone()
                .map(|(it, _)| (vec!["stages", it], it.replace('*', "a"))),
        );
        let invalid = names.iter().filter(|(_, name)| !is_dns_label(name));
        let mut problems = Vec::from_iter(invalid.map(|(path, _)| {
            (lines.problem(path, "this cannot be part of an object's name")).with_help(
                "use lower-case letters, digits and `-`, with a letter or digit at each end",
            )
        }));
        for (stage, settings) in stages {
            let unknown =
                (settings.functions.keys()).filter(|it| !document.functions.contains_key(*it));
            problems.extend(unknown.map(|name| {
                let path = ["stages", stage, "functions", name];
                (lines.problem(&path, format!("the project has no function `{name}`")))
                    .with_help(suggest(name, document.functions.keys()))
            }));
        }
        if document.functions.is_empty() {
            // A deploy of an empty project would prune every object.
            let problem = lines.problem(&["functions"], "the project has no function");
            problems.push(
                problem.with_help("add a table such as [functions.hello], or destroy the project"),
            );
        }
        Error::refuse_errors(problems)?;
        Ok(Self {
            root: folder
                .canonicalize()
                .map_err(|error| unreadable(&file, error))?,
            document: document.into(),
            table: table.into(),
            lines: lines.into(),
        })
    }

    /// The format as a JSON Schema, for editors.
    pub fn json_schema() -> serde_json::Value {
        source::schema(false)
    }

    /// The project's name.
    pub fn name(&self) -> &str {
        &self.document.name
    }

    /// Checks `stage`, or every stage if it is `None`. No `build` command runs, and nothing is installed.
    ///
    /// # Errors
    ///
    /// As [`ProjectFile::stage`].
    pub fn check(&self, checker: &Checker, stage: Option<&str>) -> Result<Vec<Diagnostic>> {
        let mut stages = Vec::new();
        if stage.is_some() || self.default_stage().is_some() || self.document.stages.is_empty() {
            stages.push(self.stage(stage)?);
        }
        for name in self.document.stages.keys().filter(|_| stage.is_none()) {
            stages.push(self.stage(Some(&name.replace('*', "1")))?);
        }
        let options = LoadOptions::default().with_preparation(Preparation::Skipped);
        // Most findings repeat in each stage, and differ only in the object's name.
        let key = |it: &Diagnostic| (it.location(), it.code.clone(), it.field.clone());
        let mut found = Vec::new();
        for stage in stages {
            let seen = BTreeSet::from_iter(found.iter().map(key));
            let own = stage.load(&options)?.check(checker).into_iter();
            found.extend(own.filter(|it| !seen.contains(&key(it))));
        }
        Ok(found)
    }

    /// The stage `name`, or the default stage if it is `None`. For a file with no stages, pass `None`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if there is no such stage, or if one must be named.
    pub fn stage(&self, name: Option<&str>) -> Result<Stage> {
        let stages = &self.document.stages;
        let invalid = |message: String, help: String| {
            Err(Error::new(ErrorKind::InvalidInput, message).with_help(help))
        };
        let Some(wanted) = name.or(self.document.default_stage.as_deref()) else {
            if stages.is_empty() {
                return Stage::new(self, None);
            }
            let help = format!(
                "name a stage, or set `default_stage`; {}",
                suggest("", stages.keys())
            );
            return invalid(
                format!("{} has stages, and none is chosen", Self::NAME),
                help,
            );
        };
        let matches = |pattern: &&String| {
            let parts = pattern.split_once('*');
            parts.is_some_and(|(start, end)| {
                wanted
                    .strip_prefix(start)
                    .is_some_and(|it| it.ends_with(end))
            })
        };
        let key = stages.get_key_value(wanted).map(|(key, _)| key);
        let key = key.or(stages
            .keys()
            .filter(matches)
            .max_by_key(|pattern| pattern.len()));
        let help = match stages.is_empty() {
            true => format!("add the table [stages.{wanted}]"),
            false => suggest(wanted, stages.keys()),
        };
        match key {
            Some(_) if !is_dns_label(wanted) => invalid(
                format!("{wanted:?} is not a valid name for a stage"),
                "use lower-case letters, digits and `-`".into(),
            ),
            Some(key) => Stage::new(self, Some((key, wanted))),
            None if name.is_some() => {
                invalid(format!("{} has no stage {wanted:?}", Self::NAME), help)
            }
            None => {
                let problem = self
                    .lines
                    .problem(&["default_stage"], "there is no such stage");
                Err(refused(problem.with_help(help)))
            }
        }
    }

    /// The project with no stage's settings, for running it locally.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Validation`] if its settings do not fit together.
    pub fn without_stage(&self) -> Result<Stage> {
        Stage::new(self, None)
    }

    /// The stage that is used when none is named.
    pub fn default_stage(&self) -> Option<&str> {
        self.document.default_stage.as_deref()
    }
}

impl fmt::Debug for ProjectFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter
            .debug_struct("ProjectFile")
            .field("root", &self.root))
        .finish_non_exhaustive()
    }
}

/// Reads local values for Secrets: a TOML file with a table of keys for each Secret.
///
/// # Errors
///
/// [`ErrorKind::Validation`] if it has another shape, and the errors of reading a file.
pub fn read_secrets(path: &Path) -> Result<BTreeMap<String, BTreeMap<String, String>>> {
    let secrets = source::parse::<BTreeMap<String, BTreeMap<String, Text>>>(&read_text(path)?);
    let secrets = secrets.map_err(|error| {
        let line = error.diagnostics().first().and_then(|found| found.line);
        // The parser's message may quote a value.
        let problem = source::problem_at(line, "this is not a table of text for each Secret");
        let problem = problem.with_file(path.to_string_lossy());
        refused(problem.with_help("write [shop], and below it key = \"value\""))
    })?;
    let texts = |keys: BTreeMap<_, Text>| {
        keys.into_iter()
            .map(|(key, it)| (key, it.to_string()))
            .collect()
    };
    Ok(secrets
        .into_iter()
        .map(|(name, keys)| (name, texts(keys)))
        .collect())
}

fn folder_of(path: &Path) -> &Path {
    let is_file = path
        .file_name()
        .is_some_and(|name| name == ProjectFile::NAME);
    let folder = path.parent().filter(|_| is_file).unwrap_or(path);
    if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|it| it.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(path, error))? as u64 > MOST_BYTES {
        let message = format!("{} is larger than {} MiB", path.display(), MOST_BYTES >> 20);
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    decode_text(&bytes).map_err(|error| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("{}: {}", path.display(), error),
        )
        .with_help("save it as UTF-8")
    })
}

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    let kind = match error.kind() {
        std::io::ErrorKind::NotFound => ErrorKind::NotFound,
        _ => ErrorKind::Io,
    };
    Error::new(kind, format!("cannot use {}", path.display())).with_source(error)
}
