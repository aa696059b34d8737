//! Running one build.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use fission_types::{Release, Runtime};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::fission::configuration::variables;
use crate::fission::fetcher::{self, blocking};
use crate::fission::pods::Role;
use crate::fission::{Fission, storage};
use crate::json::Fields as _;
use crate::runtimes::{Build, PYTHON_PROGRAM};
use crate::support::{explain, random_suffix};
use crate::workspace::Workspace;

const SHELL_CHARACTERS: [char; 11] = [';', '|', '&', '`', '$', '(', ')', '<', '>', '\n', '\r'];
/// The log goes into the Package, which must stay small enough for etcd.
const LOG_LIMIT: usize = 256 << 10;

/// Returns the deployment archive, as a Package refers to it.
pub(super) async fn build(
    fission: &Fission,
    package: &Value,
    environment: &Value,
    log: &mut String,
) -> Result<Value, String> {
    let folder = fission.workspace.scratch().map_err(explain)?;
    let source_name = format!(
        "{}-{}",
        package.name().chars().take(63).collect::<String>(),
        random_suffix()
    );
    let commands = [
        package.text("/spec/buildcmd"),
        environment.text("/spec/builder/command"),
    ];
    let pod_spec = Role::Builder.pod_spec(environment);
    let build = Build {
        output: folder
            .path()
            .join(format!("{source_name}-{}", random_suffix())),
        source: folder.path().join(source_name),
        command: commands
            .into_iter()
            .find(|command| !command.is_empty())
            .unwrap_or("/build")
            .to_owned(),
        variables: variables(fission, package.namespace(), pod_spec.at("/containers/0")).await?,
    };
    let fetched = fetcher::fetch(
        fission,
        package.at("/spec/source"),
        build.source.clone(),
        true,
    )
    .await;
    fetched.map_err(|failure| format!("error fetching source package: {failure}"))?;
    let output = build.output.clone();
    let outcome = compile(fission, environment.text("/spec/builder/image"), build, log).await;
    log.drain(..log.ceil_char_boundary(log.len().saturating_sub(LOG_LIMIT)));
    outcome.map_err(|failure| format!("Error building deployment package: {failure}"))?;
    let stored = store(fission, output, environment.flag("/spec/keeparchive")).await;
    stored.map_err(|failure| format!("Error uploading deployment package: {failure}"))
}

async fn compile(
    fission: &Fission,
    image: &str,
    build: Build,
    log: &mut String,
) -> Result<(), String> {
    if fission.is_from(Release::V1_23) && build.command.contains(SHELL_CHARACTERS) {
        return Err("invalid build command: it contains shell metacharacters".to_owned());
    }
    if let Some(builder) = fission.images.builder(image) {
        log.push_str(&blocking(move || Ok(builder(&build))).await??);
        return Ok(());
    }
    match build.command.as_str() {
        "build" | "/usr/local/bin/build" => standard_build(fission, image, build, log).await,
        "/build" => Err(
            "/build: no such file or directory; the standard images have `build` on their PATH"
                .to_owned(),
        ),
        command => run(fission, &build, command, log).await,
    }
}

/// What the `build` script of a standard image does.
async fn standard_build(
    fission: &Fission,
    image: &str,
    build: Build,
    log: &mut String,
) -> Result<(), String> {
    let text = |name: &str| std::fs::read_to_string(build.source.join(name));
    let has = |name: &str| build.source.join(name).is_file();
    match Runtime::from_builder_image(image) {
        Some(Runtime::Python | Runtime::PythonFastApi) if has("requirements.txt") => {
            let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
            if !text("requirements.txt").is_ok_and(|text| text.lines().all(is_blank)) {
                let pip = "-m pip install --disable-pip-version-check -r requirements.txt -t .";
                install(fission, &build, PYTHON_PROGRAM, pip, log).await?;
            }
        }
        Some(Runtime::NodeJs) => {
            let manifest =
                text("package.json").map_err(|_| "npm error: could not read package.json")?;
            let has_work = |manifest: Value| {
                let keys = [
                    "/dependencies",
                    "/devDependencies",
                    "/optionalDependencies",
                    "/scripts",
                ];
                keys.iter()
                    .any(|key| manifest.members(key).next().is_some())
            };
            if serde_json::from_str(&manifest).map_or(true, has_work) {
                let npm = if cfg!(windows) { "npm.cmd" } else { "npm" };
                let options = "install --install-links --no-audit --no-fund --no-update-notifier";
                install(fission, &build, npm, options, log).await?;
            }
        }
        Some(Runtime::Binary) if has("build.sh") => {
            // The image ignores the script's failure.
            if let Err(failure) = run(fission, &build, "./build.sh", log).await {
                log.push_str(&format!("{failure}\n"));
            }
        }
        Some(Runtime::Python | Runtime::PythonFastApi | Runtime::Binary) => {}
        _ => {
            return Err(format!(
                "the sandbox has no builder for {image}; see Sandbox::register_builder"
            ));
        }
    }
    log.push_str("sandbox: copied the source to the deployment\n");
    blocking(move || copy_tree(&build.source, &build.output)).await
}

/// Runs the user's own package manager with their settings, which say how to reach a registry.
async fn install(
    fission: &Fission,
    build: &Build,
    program: &str,
    arguments: &str,
    log: &mut String,
) -> Result<(), String> {
    let mut command = Workspace::command(program);
    command
        .args(arguments.split(' '))
        .current_dir(&build.source)
        .envs(std::env::vars_os())
        .envs(&build.variables);
    finish(fission, command, program, log).await
}

/// Runs a command as Fission does: split on spaces, without a shell, in the source folder.
async fn run(
    fission: &Fission,
    build: &Build,
    command_line: &str,
    log: &mut String,
) -> Result<(), String> {
    let folder = build
        .source
        .ancestors()
        .find(|path| path.is_dir())
        .unwrap_or(&build.source);
    let mut words = command_line.split_whitespace();
    let program = words.next().unwrap_or_default();
    let mut command = Workspace::command(if program.contains('/') {
        folder.join(program)
    } else {
        program.into()
    });
    let paths = BTreeMap::from([("SRC_PKG", &build.source), ("DEPLOY_PKG", &build.output)]);
    let home = Workspace::home_in(build.output.parent().unwrap_or(folder)).map_err(explain)?;
    command
        .args(words)
        .current_dir(folder)
        .env("HOME", home)
        .envs(&build.variables)
        .envs(paths);
    finish(fission, command, program, log).await
}

async fn finish(
    fission: &Fission,
    mut command: Command,
    program: &str,
    log: &mut String,
) -> Result<(), String> {
    let failed = |error: io::Error| format!("error running {program:?}: {error}");
    let process = fission
        .workspace
        .spawn_script(&mut command)
        .await
        .map_err(failed)?;
    let output = process.finish(&[]).await.map_err(failed)?;
    log.extend([&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)));
    match output.status.success() {
        true => Ok(()),
        false => Err(format!(
            "error waiting for cmd {program:?}: {}",
            output.status
        )),
    }
}

fn copy_tree(source: &Path, target: &Path) -> io::Result<()> {
    if source.is_file() {
        return std::fs::copy(source, target).map(drop);
    }
    for (path, relative) in fetcher::files_under(source)? {
        match path.is_dir() {
            true => std::fs::create_dir(target.join(relative))?,
            false => drop(std::fs::copy(path, target.join(relative))?),
        }
    }
    Ok(())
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
