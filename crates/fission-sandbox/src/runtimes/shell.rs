//! The binary environment: each call runs a shell on the function's file.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::{Handler, Load, MOUNT_POINTS};
use crate::fission::{Fission, files_under};
use crate::support::explain;
use crate::wire::{Response, path_and_query, text_reply};
use crate::workspace::Workspace;

pub(super) struct Shell {
    script: PathBuf,
    home: PathBuf,
    load: Load,
    workspace: Arc<Workspace>,
}

impl Shell {
    pub(super) fn new(fission: &Fission, load: Load) -> Result<Self, String> {
        let mut script = load.code.clone().unwrap_or_default();
        let entry_point = load.entry_point.as_deref().unwrap_or_default();
        if script.is_dir() {
            script.push(entry_point.trim_start_matches('/'));
        }
        if !script.is_file() {
            return Err(load.fail(format!(
                "Error: the entry point {entry_point:?} is not a regular file of the archive"
            )));
        }
        if load.has_mounts() {
            redirect_mounts(&load).map_err(explain)?;
        }
        Ok(Self {
            home: Workspace::home_in(load.folder.path()).map_err(explain)?,
            script,
            load,
            workspace: Arc::clone(&fission.workspace),
        })
    }

    async fn run(&self, request: &http::Request<Bytes>) -> std::io::Result<std::process::Output> {
        let folder = self.load.folder.path();
        let mut command = shell();
        // As in the image: none of the pod's variables, and a PATH that finds only the function's files.
        command.env_clear().env(
            "PATH",
            format!("$PATH:{0}/deployarchive:{0}", folder.display()),
        );
        // Without it, `~` would be the home of the user who runs the sandbox.
        command.env("HOME", &self.home);
        command.env("REQUEST_METHOD", request.method().as_str());
        command.env("REQUEST_URI", path_and_query(request.uri()));
        command.env("CONTENT_LENGTH", request.body().len().to_string());
        // Go keeps `Host` apart from the headers, and the image takes each header's first value.
        let headers = request.headers();
        for name in headers.keys().filter(|name| *name != http::header::HOST) {
            command.env(
                format!("HTTP_{}", name.as_str().to_uppercase()),
                &*String::from_utf8_lossy(headers[name].as_bytes()),
            );
        }
        command
            .arg(&self.script)
            .current_dir(folder)
            .stdin(Stdio::piped());
        self.workspace
            .spawn(&mut command)?
            .finish(request.body())
            .await
    }
}

/// A process cannot mount `/secrets` and `/configs`, so this rewrites those paths in the scripts to the pod's folder.
fn redirect_mounts(load: &Load) -> std::io::Result<()> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    for (file, _) in files_under(load.code.as_deref().unwrap_or(load.folder.path()))? {
        let Ok(text) = std::fs::read_to_string(&file) else {
            continue;
        };
        let mut edited = String::new();
        for (index, piece) in text.split('/').enumerate() {
            let name = piece.split(|letter| !is_in_name(letter)).next();
            let is_absolute = !edited.ends_with(|last| is_in_name(last) || "/})~".contains(last));
            if index > 0 {
                if is_absolute && name.is_some_and(|name| MOUNT_POINTS.contains(&name)) {
                    edited.push_str(&load.folder.path().to_string_lossy());
                }
                edited.push('/');
            }
            edited.push_str(piece);
        }
        if edited != text {
            std::fs::write(file, edited)?;
        }
    }
    Ok(())
}

/// The image's BusyBox knows `[[ ]]`, `function` and `echo -e`. So does Bash, but not Debian's `/bin/sh`.
fn shell() -> tokio::process::Command {
    const BASH: &str = "/bin/bash";
    if !Path::new(BASH).exists() {
        return Workspace::command(if cfg!(unix) { "/bin/sh" } else { "sh" });
    }
    let mut command = Workspace::command(BASH);
    command.arg("--posix");
    command
}

#[async_trait]
impl Handler for Shell {
    async fn call(&self, request: http::Request<Bytes>) -> Option<Response> {
        // The image's server answers this itself.
        if request.uri().path() == "/healthz" {
            return Some(text_reply(200, ""));
        }
        let failure = match self.run(&request).await {
            Ok(output) => {
                self.load
                    .log
                    .write(&String::from_utf8_lossy(&output.stderr));
                if output.status.success() {
                    return Some(text_reply(200, output.stdout));
                }
                format!("failed to wait for subprocess: {}", output.status)
            }
            Err(error) => format!("failed to start subprocess: {error}"),
        };
        self.load.log.write(&format!("Error: {failure}"));
        Some(text_reply(500, failure))
    }
}
