//! Running one build.

use std::io;
use std::path::PathBuf;

use fission_types::Release;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::fission::configuration::variables;
use crate::fission::pods::Role;
use crate::fission::{Fission, fetcher, storage};
use crate::json::Fields as _;
use crate::runtimes::Build;
use crate::support::{blocking, explain, random_suffix};
use crate::workspace::Workspace;

const SHELL_CHARACTERS: [char; 11] = [';', '|', '&', '`', '$', '(', ')', '<', '>', '\n', '\r'];
/// The log goes into the Package, which must stay small enough for etcd.
const LOG_LIMIT: usize = 256 << 10;

/// A build whose source has been fetched.
pub(super) struct Job<'a> {
    pub(super) fission: &'a Fission,
    pub(super) build: Build,
    pub(super) log: String,
}

/// Builds a package, and returns the value for its `spec.deployment`.
pub(super) async fn build(
    fission: &Fission,
    package: &Value,
    environment: &Value,
    log: &mut String,
) -> Result<Value, String> {
    let folder = fission.workspace.scratch().map_err(explain)?;
    let name = format!("{:.63}-{}", package.name(), random_suffix());
    let commands = [
        package.text("/spec/buildcmd"),
        environment.text("/spec/builder/command"),
    ];
    let command = commands.into_iter().find(|command| !command.is_empty());
    let pod_spec = Role::Builder.pod_spec(environment);
    let build = Build {
        output: folder.path().join(format!("{name}-{}", random_suffix())),
        source: folder.path().join(name),
        command: command.unwrap_or("/build").to_owned(),
        variables: variables(fission, package.namespace(), pod_spec.at("/containers/0")).await?,
    };
    let (source, output) = (build.source.clone(), build.output.clone());
    let fetched = fetcher::fetch(fission, package.at("/spec/source"), source, true).await;
    fetched.map_err(|failure| format!("error fetching source package: {failure}"))?;
    let mut job = Job {
        fission,
        build,
        log: String::new(),
    };
    let outcome = job.compile(environment.text("/spec/builder/image")).await;
    *log = job.log.split_off(
        job.log
            .ceil_char_boundary(job.log.len().saturating_sub(LOG_LIMIT)),
    );
    outcome.map_err(|failure| format!("Error building deployment package: {failure}"))?;
    let stored = store(fission, output, environment.flag("/spec/keeparchive")).await;
    stored.map_err(|failure| format!("Error uploading deployment package: {failure}"))
}

impl Job<'_> {
    async fn compile(&mut self, image: &str) -> Result<(), String> {
        let build = self.build.clone();
        if self.fission.is_from(Release::V1_23) && build.command.contains(SHELL_CHARACTERS) {
            return Err("invalid build command: it contains shell metacharacters".to_owned());
        }
        if let Some(builder) = self.fission.images.builder(image) {
            self.log = blocking(move || Ok(builder(&build))).await??;
            return Ok(());
        }
        match build.command.as_str() {
            "build" | "/usr/local/bin/build" => self.standard_build(image).await,
            "/build" => Err(
                "/build: no such file or directory; the standard images have `build` on their PATH"
                    .to_owned(),
            ),
            command => self.run_command(command).await,
        }
    }

    /// Runs a command as Fission does: split on spaces, without a shell, in the source folder.
    pub(super) async fn run_command(&mut self, command_line: &str) -> Result<(), String> {
        let Build {
            source,
            output,
            variables,
            ..
        } = &self.build;
        let parent = source.parent().unwrap_or(source);
        let folder = if source.is_dir() { source } else { parent };
        let mut words = command_line.split_whitespace();
        let program = words.next().unwrap_or_default();
        let mut command = Workspace::command(match program.contains('/') {
            true => folder.join(program),
            false => program.into(),
        });
        // rustup looks for its toolchains in the home folder.
        let toolchains = std::env::var_os("RUSTUP_HOME").map(PathBuf::from);
        let toolchains = toolchains.or_else(|| Some(std::env::home_dir()?.join(".rustup")));
        command
            .envs(toolchains.map(|folder| ("RUSTUP_HOME", folder)))
            .args(words)
            .current_dir(folder)
            .env("HOME", Workspace::home_in(parent).map_err(explain)?)
            .envs(variables)
            .envs([("SRC_PKG", source), ("DEPLOY_PKG", output)]);
        self.finish(command, program).await.map(drop)
    }

    /// Runs a command and returns its standard output. Its output goes to the build log, except Cargo's JSON lines.
    pub(super) async fn finish(
        &mut self,
        mut command: Command,
        name: &str,
    ) -> Result<String, String> {
        let failed = |error: io::Error| format!("error running {name:?}: {error}");
        let process = self.fission.workspace.spawn_script(&mut command).await;
        let output = process.map_err(failed)?.finish(&[]).await.map_err(failed)?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        let is_for_people = |line: &&str| !line.starts_with(r#"{"reason":"#);
        self.log
            .extend(printed.split_inclusive('\n').filter(is_for_people));
        self.log += &String::from_utf8_lossy(&output.stderr);
        match output.status.success() {
            true => Ok(printed),
            false => Err(format!("error waiting for cmd {name:?}: {}", output.status)),
        }
    }
}

async fn store(fission: &Fission, output: PathBuf, keeps_archive: bool) -> Result<Value, String> {
    if !output.exists() {
        return Err("the build wrote nothing to DEPLOY_PKG".to_owned());
    }
    let file = NamedTempFile::new_in(fission.workspace.path()).map_err(explain)?;
    let (sum, path) = blocking(move || {
        match keeps_archive {
            true => std::fs::copy(output, file.path()).map(drop)?,
            false => fetcher::zip_into(&output, file.as_file())?,
        }
        Ok((fetcher::checksum(file.path())?, file.into_temp_path()))
    })
    .await?;
    let url = storage::url_of(&fission.storage.add(path, ""));
    Ok(json!({"type": "url", "url": url, "checksum": {"type": "sha256", "sum": sum}}))
}
