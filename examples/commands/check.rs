//! The command `check`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use fission_sdk::project::{Destination, ProjectFile, name_from_path};
use fission_sdk::types::{Release, Severity};
use fission_sdk::validate::Checker;
use fission_sdk::{Code, Diagnostic, Error, ErrorKind, FunctionDeployment, Project, Result};
use serde_json::json;

use crate::common::code_flags::CodeFlags;
use crate::common::say::say;
use crate::common::{diagnostics, outcome};

/// Finds what would fail after a deploy to Fission, with no cluster. Exits 1 only for errors.
#[derive(Debug, clap::Parser)]
#[command(name = "check")]
pub(crate) struct Arguments {
    /// A project, a spec directory, a file or folder of manifests (`-` for standard input), or a file or folder of code
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The release to check against: v1.22.0 to v1.27.0, or main
    #[arg(long, value_name = "RELEASE", default_value_t = Release::default())]
    fission: Release,
    /// The stage of a fission.toml to check [default: all]
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// Leave out diagnostics with this code; may be repeated
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
    /// Print one JSON value on standard output
    #[arg(long)]
    json: bool,
    /// Print each finding on standard output as an annotation for GitHub Actions
    #[arg(long, conflicts_with = "json")]
    github: bool,
    /// Show the notes, which are otherwise only counted
    #[arg(long)]
    notes: bool,
    #[command(flatten)]
    code: CodeFlags,
}

#[derive(Clone, Copy)]
enum Subject {
    ProjectFile,
    Folder,
    ManifestFile,
    StandardInput,
    Code,
}

pub(crate) fn run(arguments: &Arguments) -> ExitCode {
    let (path, json) = (&arguments.path, arguments.json);
    let checker = arguments
        .allow
        .iter()
        .fold(Checker::new(arguments.fission), Checker::allow);
    let subject = classify(path);
    if arguments.code.any() && !matches!(subject, Subject::Code) {
        return outcome::wrong_usage(
            "the flags for code do not apply to a project or to manifests",
            json,
        );
    }
    if arguments.stage.is_some() && !matches!(subject, Subject::ProjectFile) {
        return outcome::wrong_usage("--stage needs a project with a fission.toml", json);
    }
    let found = match subject {
        Subject::ProjectFile => ProjectFile::read(path)
            .and_then(|file| file.check(&checker, arguments.stage.as_deref())),
        Subject::Folder => Project::check_folder(path, &checker),
        Subject::ManifestFile => check_file(&checker, path),
        Subject::StandardInput => Project::check_manifests("<stdin>", std::io::stdin(), &checker),
        Subject::Code => check_code(&checker, path, &arguments.code),
    };
    let outcome = found.and_then(Error::refuse_errors);
    let found = outcome
        .as_deref()
        .unwrap_or_else(|error| error.diagnostics());
    let is_note = |found: &&Diagnostic| found.severity == Severity::Note;
    diagnostics::print(
        found
            .iter()
            .filter(|found| arguments.notes && is_note(found)),
    );
    if arguments.github {
        let shown = found
            .iter()
            .filter(|found| arguments.notes || !is_note(found));
        shown.for_each(|found| {
            outcome::print(diagnostics::annotation(found, folder_of(path, subject)))
        });
    }
    if let Err(error) = &outcome {
        let status = outcome::failure_beside(error, json.then(|| json!({"diagnostics": []})));
        if found.iter().any(|found| !found.is_error()) {
            say!("Besides the errors{}.", tally(found, arguments));
        } else if found.is_empty() && arguments.github {
            let mut failure = Diagnostic::error(error.kind().as_str(), error.message());
            failure.help = error.help().map(str::to_owned);
            outcome::print(diagnostics::annotation(&failure, None));
        }
        return status;
    }
    diagnostics::print(found.iter().filter(|found| !is_note(found)));
    if json {
        outcome::print_json(&json!({"diagnostics": found}));
    } else {
        outcome::print(format!(
            "No errors for Fission {}{}.\n",
            arguments.fission,
            tally(found, arguments)
        ));
    }
    ExitCode::SUCCESS
}

fn classify(path: &Path) -> Subject {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if path == "-" {
        Subject::StandardInput
    } else if ProjectFile::is_at(path) {
        Subject::ProjectFile
    } else if !path.is_dir()
        && matches!(extension.to_str(), Some("yaml" | "yml" | "json" | "jsonl"))
    {
        Subject::ManifestFile
    } else if Project::detect(path) {
        Subject::Folder
    } else {
        Subject::Code
    }
}

/// The folder from which diagnostics name their files.
fn folder_of(path: &Path, subject: Subject) -> Option<&Path> {
    match subject {
        Subject::StandardInput => None,
        _ if path.is_dir() => Some(path),
        _ => path.parent(),
    }
}

fn check_file(checker: &Checker, path: &Path) -> Result<Vec<Diagnostic>> {
    let file = File::open(path).map_err(|error| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("cannot read {}", path.display()),
        )
        .with_source(error)
    })?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Project::check_manifests(&name, file, checker)
}

fn check_code(checker: &Checker, path: &Path, flags: &CodeFlags) -> Result<Vec<Diagnostic>> {
    // The name does not affect the check, so a path that yields no name is not an error.
    let name = name_from_path(path).unwrap_or_else(|_| "function".to_owned());
    let function = flags.apply(FunctionDeployment::new(name, Code::path(path)));
    let destination = Destination::new("default").with_release(checker.release());
    Ok(function.to_project(&destination)?.check(checker))
}

/// How many warnings and notes there are, each after a comma.
fn tally(found: &[Diagnostic], arguments: &Arguments) -> String {
    let count = |severity| match found
        .iter()
        .filter(|found| found.severity == severity)
        .count()
    {
        0 => String::new(),
        1 => format!(", 1 {severity}"),
        many => format!(", {many} {severity}s"),
    };
    let (warnings, notes) = (count(Severity::Warning), count(Severity::Note));
    let hint = if notes.is_empty() || arguments.notes {
        ""
    } else {
        " (see --notes)"
    };
    format!("{warnings}{notes}{hint}")
}
