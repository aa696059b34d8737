//! Python, Node.js and Rust: a local process that serves the function on a loopback port.

use std::io;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncReadExt as _, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, mpsc};

use super::{Handler, Load};
use crate::fission::Fission;
use crate::kubernetes::PodLog;
use crate::support::free_port;
use crate::wire::{Response, relay};
use crate::workspace::{Process, Workspace};

pub(crate) const PYTHON_PROGRAM: &str = if cfg!(windows) { "python" } else { "python3" };
/// A server prints this and its port once the function is loaded.
const READY_MARKER: &str = "fission-sandbox-port=";
/// How long a Rust program may take to listen.
const START_TIMEOUT: Duration = Duration::from_secs(30);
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
            let program = language.program;
            load.fail(format!(
                "the sandbox cannot start {program}, which this function needs: {error}"
            ))
        })?;
        let (mut lines, mut last_words) = (follow(&mut process, &load.log), String::new());
        while let Some(line) = lines.recv().await {
            match line.strip_prefix(READY_MARKER).map(str::parse) {
                Some(Ok(port)) => return Ok(Self::new(fission, port, process, load)),
                _ => last_words = line,
            }
        }
        Err(format!(
            "Internal error - the runtime could not load the function: {last_words}"
        ))
    }

    /// Starts a function that is a server itself, as the Rust image's supervisor does.
    pub(super) async fn start_program(fission: &Fission, load: Load) -> Result<Self, String> {
        let started = run_program(fission, &load).await;
        let (port, process) =
            started.map_err(|error| load.fail(format!("cannot start the function: {error}")))?;
        Ok(Self::new(fission, port, process, load))
    }

    fn new(fission: &Fission, port: u16, process: Process, load: Load) -> Self {
        Self {
            port,
            client: fission.client.clone(),
            process: process.into(),
            _load: load,
        }
    }
}

async fn run_program(fission: &Fission, load: &Load) -> io::Result<(u16, Process)> {
    let code = load.code.as_deref().unwrap_or(load.folder.path());
    let program = find_program(code, load.entry_point.as_deref().unwrap_or_default())?;
    #[cfg(unix)]
    std::fs::set_permissions(
        &program,
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )?;
    let (port, mut command) = (free_port()?, Workspace::command(&program));
    command
        .current_dir(program.parent().unwrap_or(code))
        .env("HOME", Workspace::home_in(load.folder.path())?)
        .env("TMPDIR", load.folder.path())
        .envs(&load.variables)
        .envs(["FISSION_RUNTIME_PORT", "PORT"].map(|name| (name, port.to_string())));
    let mut process = fission.workspace.spawn_script(&mut command).await?;
    follow(&mut process, &load.log);
    let listening = tokio::time::timeout(START_TIMEOUT, async {
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port))
            .await
            .is_err()
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    });
    let problem = tokio::select! {
        listening = listening => listening.err().map(|_| "does not listen on FISSION_RUNTIME_PORT".to_owned()),
        status = process.child.wait() => Some(format!("ended with {}", status?)),
    };
    problem.map_or(Ok((port, process)), |problem| {
        Err(io::Error::other(format!("it {problem}")))
    })
}

fn find_program(code: &Path, entry_point: &str) -> io::Result<PathBuf> {
    if code.is_file() {
        return Ok(code.to_owned());
    }
    let files = code.read_dir()?.flatten().map(|file| file.path());
    let files = Vec::from_iter(files.filter(|file| file.is_file()));
    let program = match (entry_point, &files[..]) {
        ("", [only]) => only.clone(),
        ("", _) => code.join("handler"),
        _ => code.join(entry_point),
    };
    let missing = format!(
        "the archive has no program {:?}; name one as the entry point",
        program.file_name().unwrap_or_default()
    );
    program
        .is_file()
        .then_some(program)
        .ok_or(io::Error::other(missing))
}

/// Copies a process's output to its log. The lines can also be read from the result.
fn follow(process: &mut Process, log: &PodLog) -> mpsc::Receiver<String> {
    let ((sender, lines), child) = (mpsc::channel(1), &mut process.child);
    tokio::spawn(copy_to_log(
        child.stdout.take(),
        log.clone(),
        sender.clone(),
    ));
    tokio::spawn(copy_to_log(child.stderr.take(), log.clone(), sender));
    lines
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
    // A version manager needs the user's `HOME` to find the interpreter, so the server changes `HOME` once it runs.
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

/// Copies a pipe to the log. Each line is also sent to `listener`, until its receiver is dropped.
async fn copy_to_log(
    pipe: Option<impl AsyncRead + Unpin>,
    log: PodLog,
    listener: mpsc::Sender<String>,
) -> io::Result<()> {
    let Some(mut reader) = pipe.map(BufReader::new) else {
        return Ok(());
    };
    let mut bytes = Vec::new();
    while (&mut reader)
        .take(LINE_LIMIT)
        .read_until(b'\n', &mut bytes)
        .await?
        > 0
    {
        let line = String::from_utf8_lossy(&bytes);
        let (output, marker) = line.split_at(line.find(READY_MARKER).unwrap_or(line.len()));
        log.write(output);
        let shown = if marker.is_empty() { output } else { marker };
        let _ = listener.send(shown.trim_end().to_owned()).await;
        bytes.clear();
    }
    Ok(())
}

#[async_trait]
impl Handler for Server {
    async fn call(&self, request: http::Request<Bytes>) -> Option<Response> {
        let url = format!("http://127.0.0.1:{}", self.port);
        relay(&self.client, &url, request).await.ok()
    }

    async fn ended(&self) {
        let _ = self.process.lock().await.child.wait().await;
    }
}
