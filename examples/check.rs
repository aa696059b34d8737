//! Checks a project, a manifest file or function code, with no cluster.
//!
//! ```sh
//! cargo run --example check -- path/to/function.py
//! ```

mod common;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use common::code_flags::CodeFlags;
use common::{diagnostics, outcome};
use fission_sdk::project::{Destination, name_from_path};
use fission_sdk::types::{Release, Severity};
use fission_sdk::validate::{Checker, ReadLimits};
use fission_sdk::{Code, Diagnostic, Error, ErrorKind, FunctionDeployment, Project, Result};
use serde_json::json;

/// Finds what would fail after a deploy to Fission, with no cluster. Exits 1 only for errors.
#[derive(Debug, clap::Parser)]
#[command(name = "check")]
struct Arguments {
    /// A project, a spec directory, a YAML or JSON manifest file, or a file or folder of code
    path: PathBuf,
    /// The release to check against: v1.22.0 to v1.27.0, or main
    #[arg(long, value_name = "RELEASE", default_value_t = Release::default())]
    fission: Release,
    /// Leave out diagnostics with this code; may be repeated
    #[arg(long, value_name = "CODE")]
    allow: Vec<String>,
    /// Print one JSON value on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    code: CodeFlags,
}

enum Subject {
    Project,
    ManifestFile,
    Code,
}

fn main() -> ExitCode {
    outcome::exit(run(outcome::parse()))
}

fn run(arguments: Arguments) -> ExitCode {
    let (path, json) = (&arguments.path, arguments.json);
    let checker = arguments
        .allow
        .iter()
        .fold(Checker::new(arguments.fission), Checker::allow);
    let found = match classify(path) {
        Subject::Code => check_code(&checker, path, &arguments.code),
        _ if arguments.code.any() => {
            return outcome::wrong_usage(
                "the flags for code do not apply to a project or a manifest file",
                json,
            );
        }
        Subject::Project => Project::load(path).map(|project| project.check(&checker)),
        Subject::ManifestFile => check_manifest_file(&checker, path),
    };
    match found.and_then(Error::refuse_errors) {
        Ok(found) => {
            report(&found, &arguments);
            ExitCode::SUCCESS
        }
        Err(error) => outcome::failure_beside(&error, json.then(|| json!({"diagnostics": []}))),
    }
}

fn classify(path: &Path) -> Subject {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !path.is_dir() && matches!(extension.to_str(), Some("yaml" | "yml" | "json" | "jsonl")) {
        Subject::ManifestFile
    } else if Project::detect(path) {
        Subject::Project
    } else {
        Subject::Code
    }
}

fn check_manifest_file(checker: &Checker, path: &Path) -> Result<Vec<Diagnostic>> {
    // One byte past the limit is enough for the checker to refuse the file.
    let most_bytes = ReadLimits::default().max_file_bytes as u64 + 1;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most_bytes).read_to_end(&mut bytes))
        .map_err(|error| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("cannot read {}", path.display()),
            )
            .with_source(error)
        })?;
    Ok(checker.check_manifest_file(
        &path.file_name().unwrap_or_default().to_string_lossy(),
        &bytes,
    ))
}

fn check_code(checker: &Checker, path: &Path, flags: &CodeFlags) -> Result<Vec<Diagnostic>> {
    // The name plays no part in the verdict, so a path that gives none is no reason to fail.
    let name = name_from_path(path).unwrap_or_else(|_| "function".to_owned());
    let function = flags.apply(FunctionDeployment::new(name, Code::path(path)));
    let destination = Destination::new("default").with_release(checker.release());
    Ok(function.to_project(&destination)?.check(checker))
}

fn report(found: &[Diagnostic], arguments: &Arguments) {
    diagnostics::print(found);
    if arguments.json {
        return outcome::print_json(&json!({"diagnostics": found}));
    }
    let count = |severity| match found
        .iter()
        .filter(|diagnostic| diagnostic.severity == severity)
        .count()
    {
        0 => String::new(),
        1 => format!(", 1 {severity}"),
        many => format!(", {many} {severity}s"),
    };
    let (warnings, notes) = (count(Severity::Warning), count(Severity::Note));
    outcome::print(format!(
        "No errors for Fission {}{warnings}{notes}.\n",
        arguments.fission
    ));
}
