//! Prints the digest of a function's code, and with `-o` writes the archive that a deploy would ship.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use fission_sdk::package::{Archive, ArchiveRole, Contents, Digest, Entry};
use fission_sdk::{Code, Diagnostic, Error, ErrorKind, Project, Result};
use serde_json::{Value, json};

use crate::common::progress::Progress;
use crate::common::{diagnostics, outcome};

/// Prints the digest of a function's code, and with -o writes its archive.
#[derive(Parser)]
#[command(name = "pack", version)]
pub(crate) struct Arguments {
    /// A code file (shipped raw), a folder of code (zipped), a project that holds specs/, or a spec directory
    #[arg(default_value = ".")]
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
    /// The input files and folders. The output must not overwrite one of them, or a file inside one.
    inputs: Vec<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> ExitCode {
    let is_project = Project::detect(&arguments.path);
    if arguments.package.is_some() && !is_project {
        return outcome::wrong_usage(
            "--package needs a project or a spec directory",
            arguments.json,
        );
    }
    let found = if is_project {
        read_project(arguments)
    } else {
        read_code(arguments)
    };
    match found.and_then(|found| pack(arguments, &found)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => outcome::failure(&error, arguments.json),
    }
}

fn read_code(arguments: &Arguments) -> Result<Found> {
    let contents = Code::path(&arguments.path).scan()?;
    Ok(Found {
        diagnostics: contents.warnings().to_vec(),
        inputs: files_of(&contents)
            .chain([arguments.path.clone()])
            .collect(),
        archives: BTreeMap::from([(String::new(), contents)]),
    })
}

fn files_of(contents: &Contents) -> impl Iterator<Item = PathBuf> {
    (contents.entries().iter().filter_map(Entry::disk_path)).map(Path::to_owned)
}

fn read_project(arguments: &Arguments) -> Result<Found> {
    let project = Project::load(&arguments.path)?;
    let diagnostics = Error::refuse_errors(project.diagnostics().to_vec())?;
    let is_root = ["specs", "fission.toml"]
        .iter()
        .any(|name| arguments.path.join(name).exists());
    let mut inputs = vec![arguments.path.join(if is_root { "." } else { ".." })];
    let mut archives = BTreeMap::new();
    for object in project.objects() {
        let id = object.id();
        let qualified = format!("{}/{}", id.namespace, id.name);
        for (role, key) in [
            (ArchiveRole::Source, "source"),
            (ArchiveRole::Deployment, "deployment"),
        ] {
            let label = format!("{}:{key}", qualified.trim_start_matches('/'));
            inputs.extend(object.code(role).into_iter().flat_map(files_of));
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
        inputs,
    })
}

fn pack(arguments: &Arguments, found: &Found) -> Result<()> {
    diagnostics::print(&found.diagnostics);
    let archive = arguments
        .output
        .as_deref()
        .map(|output| write(found, output))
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
        outcome::print(outcome::one_line(line.trim_end()) + "\n");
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
            outcome::one_line(&output.to_string_lossy())
        ));
    }
    Ok(())
}

fn write(found: &Found, output: &Path) -> Result<Archive> {
    let contents = found.only_archive().ok_or_else(|| {
        let labels: Vec<_> = found.archives.keys().map(String::as_str).collect();
        Error::new(
            ErrorKind::InvalidInput,
            "the project has several archives, and -o writes one",
        )
        .with_help(format!(
            "choose with --package: {}",
            outcome::one_line(&labels.join(", "))
        ))
    })?;
    let progress = Progress::default();
    let archive =
        contents.pack_with_progress(|done, total| progress.bytes("packing", done, total))?;
    archive.save_apart_from(output, found.inputs.iter().map(PathBuf::as_path))?;
    Ok(archive)
}

impl Found {
    /// The archive, if all the packages have the same code.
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
