//! Prints the digest of a function's code, and with `-o` writes the archive that a deploy would ship.

mod common;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use common::progress::Progress;
use common::{diagnostics, outcome};
use fission_sdk::package::{Archive, ArchiveRole, Contents, Digest};
use fission_sdk::project::LoadOptions;
use fission_sdk::{Code, Diagnostic, Error, ErrorKind, Project, Result};
use serde_json::{Value, json};

/// Prints the digest of a function's code, and with -o writes its archive.
#[derive(Parser)]
#[command(name = "pack", version)]
struct Arguments {
    /// A code file (shipped raw), a folder of code (zipped), a project that holds specs/, or a spec directory
    path: PathBuf,
    /// Also write the archive to FILE
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// In a project, only the code of this Package, as NAME or as listed
    #[arg(long, value_name = "NAME")]
    package: Option<String>,
    /// Print one JSON value
    #[arg(long)]
    json: bool,
}

/// The code found at the path. Only a project has more than one archive, and labels for them.
struct Found {
    archives: BTreeMap<String, Contents>,
    diagnostics: Vec<Diagnostic>,
}

fn main() -> ExitCode {
    let arguments: Arguments = outcome::parse();
    let is_project = Project::detect(&arguments.path);
    if arguments.package.is_some() && !is_project {
        return outcome::wrong_usage(
            "--package needs a project or a spec directory",
            arguments.json,
        );
    }
    let found = if is_project {
        read_project(&arguments)
    } else {
        read_code(&arguments)
    };
    match found.and_then(|found| pack(&arguments, &found)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => outcome::failure(&error, arguments.json),
    }
}

fn read_code(arguments: &Arguments) -> Result<Found> {
    let contents = arguments
        .output
        .iter()
        .fold(Code::path(&arguments.path), Code::excluding)
        .scan()?;
    let diagnostics = contents.warnings().to_vec();
    Ok(Found {
        archives: BTreeMap::from([(String::new(), contents)]),
        diagnostics,
    })
}

fn read_project(arguments: &Arguments) -> Result<Found> {
    let options = arguments
        .output
        .iter()
        .fold(LoadOptions::default(), LoadOptions::excluding);
    let project = Project::load_with(&arguments.path, &options)?;
    let diagnostics = Error::refuse_errors(project.diagnostics().to_vec())?;
    let mut archives = BTreeMap::new();
    for object in project.objects() {
        let id = object.id();
        let qualified = format!("{}/{}", id.namespace, id.name);
        for (role, key) in [
            (ArchiveRole::Source, "source"),
            (ArchiveRole::Deployment, "deployment"),
        ] {
            let label = format!("{}:{key}", qualified.trim_start_matches('/'));
            if let Some(contents) = object.code(role)
                && arguments
                    .package
                    .as_ref()
                    .is_none_or(|wanted| [&id.name, &qualified, &label].contains(&wanted))
            {
                archives.insert(label, contents.clone());
            }
        }
    }
    if archives.is_empty() {
        let named = arguments
            .package
            .as_ref()
            .map(|name| format!(" named {name:?}"))
            .unwrap_or_default();
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("the project has no Package{named} with local code"),
        ));
    }
    Ok(Found {
        archives,
        diagnostics,
    })
}

fn pack(arguments: &Arguments, found: &Found) -> Result<()> {
    diagnostics::print(&found.diagnostics);
    let archive = arguments
        .output
        .as_deref()
        .map(|output| write(found, output, &arguments.path))
        .transpose()?;
    if arguments.json {
        outcome::print_json(&found.to_json(archive.as_ref()));
        return Ok(());
    }
    for (label, contents) in &found.archives {
        let count = contents.entries().len();
        let line = format!(
            "{}  {count} file{}  {label}",
            contents.digest(),
            if count == 1 { "" } else { "s" }
        );
        outcome::print(outcome::printable(line.trim_end()) + "\n");
    }
    if let (Some(archive), Some(output)) = (archive, &arguments.output) {
        let route = if archive.is_literal() {
            "inlined in the Package"
        } else {
            "uploaded to storage"
        };
        let (size, sha256) = (archive.size(), archive.sha256());
        outcome::print(format!(
            "wrote {}: {size} bytes, sha256 {sha256} (would be {route})\n",
            output.display()
        ));
    }
    Ok(())
}

fn write(found: &Found, output: &Path, input: &Path) -> Result<Archive> {
    let contents = found.only_archive().ok_or_else(|| {
        let labels: Vec<_> = found.archives.keys().map(String::as_str).collect();
        Error::new(
            ErrorKind::InvalidInput,
            "the project has several archives, and -o writes one",
        )
        .with_help(format!("choose with --package: {}", labels.join(", ")))
    })?;
    let progress = Progress::default();
    let archive =
        contents.pack_with_progress(|done, total| progress.bytes("packing", done, total))?;
    if would_destroy_code(output, input, &archive) {
        let message = format!(
            "{} is among the code, and is not an earlier archive",
            output.display()
        );
        return Err(Error::new(ErrorKind::AlreadyExists, message)
            .with_help("choose another output file, or remove it first"));
    }
    archive.save(output)?;
    Ok(archive)
}

/// A slip such as `pack . -o main.py` must not replace source with a zip that lacks it.
fn would_destroy_code(output: &Path, input: &Path, archive: &Archive) -> bool {
    let (Ok(output), Ok(input)) = (output.canonicalize(), input.canonicalize()) else {
        return false;
    };
    if !output.starts_with(input) || !output.is_file() {
        return false;
    }
    let mut start = Vec::new();
    let is_zip_or_blank = std::fs::File::open(&output)
        .and_then(|file| file.take(4).read_to_end(&mut start))
        .is_ok_and(|_| start.is_empty() || start == b"PK\x03\x04");
    let is_the_same = || {
        Code::path(&output).scan().is_ok_and(|old| {
            old.entries()
                .iter()
                .all(|file| file.sha256() == archive.sha256())
        })
    };
    !is_zip_or_blank && !is_the_same()
}

impl Found {
    /// Several packages may share one archive.
    fn only_archive(&self) -> Option<&Contents> {
        let first = self.archives.values().next()?;
        self.archives
            .values()
            .all(|other| other.digest() == first.digest())
            .then_some(first)
    }

    /// For several archives, the digest is one that changes whenever any of them does.
    fn digest_and_file_count(&self) -> (Digest, usize) {
        if let Some(contents) = self.only_archive() {
            return (contents.digest(), contents.entries().len());
        }
        let listing: String = self
            .archives
            .iter()
            .map(|(label, code)| format!("{} {label}\n", code.digest()))
            .collect();
        (
            Digest::of(listing),
            self.archives
                .values()
                .map(|code| code.entries().len())
                .sum(),
        )
    }

    fn to_json(&self, written: Option<&Archive>) -> Value {
        let (digest, files) = self.digest_and_file_count();
        let packages = self.archives.iter().filter(|(label, _)| !label.is_empty());
        let packages: Vec<_> =
            packages.map(|(label, code)| json!({"name": label, "digest": code.digest(), "files": code.entries().len()})).collect();
        json!({
            "digest": digest,
            "files": files,
            "bytes": written.map(Archive::size),
            "sha256": written.map(Archive::sha256),
            "packages": packages,
            "diagnostics": self.diagnostics,
        })
    }
}
