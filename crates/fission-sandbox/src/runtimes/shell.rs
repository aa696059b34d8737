//! The binary environment: each call runs a shell on the function's file.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::{Handler, Load};
use crate::fission::Fission;
use crate::wire::{Response, path_and_query, text_reply};
use crate::workspace::Workspace;

pub(super) struct Shell {
    script: PathBuf,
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
            let message = format!(
                "Error: the entry point {entry_point:?} is not a regular file of the archive"
            );
            load.log.write(&message);
            return Err(message);
        }
        Ok(Self {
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
