//! Python and Node.js: a local process that loads the function and serves it on a loopback port.

use std::io;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, BufReader};
use tokio::sync::{Mutex, mpsc};

use super::{Handler, Load};
use crate::fission::Fission;
use crate::kubernetes::PodLog;
use crate::wire::{Response, path_and_query, relayed};
use crate::workspace::{Process, Workspace};

pub(crate) const PYTHON_PROGRAM: &str = if cfg!(windows) { "python" } else { "python3" };
/// A server prints this and its port once the function is loaded.
const READY_MARKER: &str = "fission-sandbox-port=";
/// A longer line is logged in pieces.
const LINE_LIMIT: u64 = 16 << 10;

pub(super) struct Language {
    program: &'static str,
    options: &'static [&'static str],
    /// The server, then the other files that it needs.
    files: &'static [(&'static str, &'static str)],
}

pub(super) const PYTHON: Language = Language {
    program: PYTHON_PROGRAM,
    options: &["-u", "-B", "-X", "utf8"],
    files: &[
        ("server.py", include_str!("python/server.py")),
        ("pod_files.py", include_str!("python/pod_files.py")),
        (
            "flask_stand_in.py",
            include_str!("python/flask_stand_in.py"),
        ),
    ],
};

pub(super) const NODE: Language = Language {
    program: "node",
    options: &[],
    files: &[
        ("server.mjs", include_str!("node/server.mjs")),
        ("loader.mjs", include_str!("node/loader.mjs")),
        ("pod_files.mjs", include_str!("node/pod_files.mjs")),
        ("express.mjs", include_str!("node/express.mjs")),
        // Ends Node's search, or a project around the temporary folder would set the module type.
        ("../package.json", "{}"),
    ],
};

pub(super) struct Server {
    port: u16,
    client: reqwest::Client,
    process: Mutex<Process>,
    _load: Load,
}

impl Server {
    pub(super) async fn start(
        fission: &Fission,
        language: &Language,
        load: Load,
    ) -> Result<Self, String> {
        let mut process = spawn(fission, language, &load).map_err(|error| {
            let message = format!(
                "the sandbox cannot start {}, which this function needs: {error}",
                language.program
            );
            load.log.write(&message);
            message
        })?;
        let (announce, mut announced) = mpsc::channel(1);
        tokio::spawn(copy_to_log(
            process.child.stdout.take(),
            load.log.clone(),
            announce.clone(),
        ));
        tokio::spawn(copy_to_log(
            process.child.stderr.take(),
            load.log.clone(),
            announce,
        ));
        let mut last_words = String::new();
        while let Some(line) = announced.recv().await {
            match line
                .strip_prefix(READY_MARKER)
                .and_then(|port| port.parse().ok())
            {
                Some(port) => {
                    return Ok(Self {
                        port,
                        client: fission.client.clone(),
                        process: process.into(),
                        _load: load,
                    });
                }
                None => last_words = line,
            }
        }
        Err(format!(
            "Internal error - the runtime could not load the function: {last_words}"
        ))
    }
}

fn spawn(fission: &Fission, language: &Language, load: &Load) -> io::Result<Process> {
    let app = load.folder.path().join("app");
    std::fs::create_dir(&app)?;
    for (name, source) in language.files {
        std::fs::write(app.join(name), source)?;
    }
    let mut command = Workspace::command(language.program);
    command
        .args(language.options)
        .args(language.files.first().map(|(name, _)| name));
    command
        .args(&load.code)
        .args(&load.entry_point)
        .current_dir(app)
        // What the function leaves in temporary files goes with its pod.
        .env("TMPDIR", load.folder.path())
        .envs(&load.variables);
    // A version manager finds the interpreter through the user's home, so the server moves out itself.
    let home = Workspace::home_in(load.folder.path())?;
    let chosen = load.variables.get("HOME").map(Into::into);
    command.env("FISSION_SANDBOX_HOME", chosen.unwrap_or(home));
    command.envs(std::env::var_os("HOME").map(|own| ("HOME", own)));
    if load.has_mounts() {
        command.env("FISSION_SANDBOX_ROOT", load.folder.path());
    }
    if !fission.settings.uses_flask {
        command.env("FISSION_SANDBOX_WITHOUT_FLASK", "1");
    }
    fission.workspace.spawn(&mut command)
}

/// Also shows each line to `listener`, for as long as that listens.
async fn copy_to_log(
    pipe: Option<impl AsyncRead + Unpin>,
    log: PodLog,
    listener: mpsc::Sender<String>,
) -> io::Result<()> {
    let Some(mut reader) = pipe.map(BufReader::new) else {
        return Ok(());
    };
    loop {
        let mut bytes = Vec::new();
        if (&mut reader)
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut bytes)
            .await?
            == 0
        {
            return Ok(());
        }
        let line = String::from_utf8_lossy(&bytes);
        let (output, marker) = line.split_at(line.find(READY_MARKER).unwrap_or(line.len()));
        log.write(output);
        let _ = listener
            .send(
                if marker.is_empty() { output } else { marker }
                    .trim_end()
                    .to_owned(),
            )
            .await;
    }
}

#[async_trait]
impl Handler for Server {
    async fn call(&self, request: http::Request<Bytes>) -> Option<Response> {
        let (parts, body) = request.into_parts();
        let url = format!(
            "http://127.0.0.1:{}{}",
            self.port,
            path_and_query(&parts.uri)
        );
        let request = self
            .client
            .request(parts.method, url)
            .headers(parts.headers)
            .body(body);
        request.send().await.ok().map(relayed)
    }

    async fn ended(&self) {
        let _ = self.process.lock().await.child.wait().await;
    }
}
