//! The sandbox's folder and child processes, none of which outlives it.

use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::Shared;

/// What interpreters and their version managers need in order to start. Children inherit nothing else.
const INHERITED_VARIABLES: [&str; 6] = [
    "PATH",
    "HOME",
    "PYENV_ROOT",
    "PYENV_VERSION",
    "SYSTEMROOT",
    "TMPDIR",
];

#[derive(Debug)]
pub(crate) struct Workspace {
    folder: TempDir,
    /// Runs `janitor.sh`, on Unix.
    janitor: Shared<Option<std::process::Child>>,
}

impl Workspace {
    pub(crate) fn create() -> io::Result<Arc<Self>> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("fission-sandbox-").tempdir()?;
        let janitor = Shared::new(start_janitor(folder.path())?);
        Ok(Arc::new(Self { folder, janitor }))
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.path().join(name);
        std::fs::write(&path, contents)?;
        Ok(path)
    }

    /// A folder that goes away when it is dropped.
    pub(crate) fn scratch(&self) -> io::Result<TempDir> {
        tempfile::Builder::new()
            .prefix("work-")
            .tempdir_in(self.path())
    }

    /// An empty home inside `folder`, which keeps users' code from their real credentials.
    pub(crate) fn home_in(folder: &Path) -> io::Result<PathBuf> {
        let home = folder.join("home");
        std::fs::create_dir_all(&home).map(|()| home)
    }

    /// A command with no standard input, and only the `INHERITED_VARIABLES` in its environment.
    pub(crate) fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
        let inherited = INHERITED_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.env_clear().envs(inherited).stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn spawn(self: &Arc<Self>, command: &mut Command) -> io::Result<Process> {
        #[cfg(unix)]
        command.process_group(0);
        let child = command.kill_on_drop(true).spawn()?;
        let group = child.id().unwrap_or_default();
        self.tell_janitor("add", group);
        let workspace = Arc::clone(self);
        Ok(Process {
            child,
            group,
            workspace,
        })
    }

    /// Starts a file that was just written. Retries while it is busy, as another thread's fork may still hold it open.
    pub(crate) async fn spawn_script(
        self: &Arc<Self>,
        command: &mut Command,
    ) -> io::Result<Process> {
        for _ in 0..50 {
            match self.spawn(command) {
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {}
                outcome => return outcome,
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        self.spawn(command)
    }

    /// Ends every process and removes every file.
    pub(crate) fn clear(&self) {
        if let Some(mut janitor) = self.janitor.lock().take() {
            // Waiting closes its standard input.
            let _ = janitor.wait();
        }
        let _ = std::fs::remove_dir_all(self.path());
    }

    fn tell_janitor(&self, verb: &str, group: u32) {
        let mut janitor = self.janitor.lock();
        if let Some(input) = janitor.as_mut().and_then(|janitor| janitor.stdin.as_mut()) {
            let _ = input.write_all(format!("{verb} {group}\n").as_bytes());
        }
    }
}

#[cfg(unix)]
fn start_janitor(folder: &Path) -> io::Result<Option<std::process::Child>> {
    use std::os::unix::process::CommandExt as _;
    std::process::Command::new("/bin/sh")
        .args(["-c", include_str!("janitor.sh"), "fission-sandbox-janitor"])
        .arg(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // In a group of its own it survives the Ctrl-C that ends its parent.
        .process_group(0)
        .spawn()
        .map(Some)
}

#[cfg(not(unix))]
fn start_janitor(_folder: &Path) -> io::Result<Option<std::process::Child>> {
    Ok(None)
}

/// A child process. Dropping it kills it and whatever it started.
#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) child: Child,
    group: u32,
    workspace: Arc<Workspace>,
}

impl Process {
    /// Feeds the process its input, and collects its output until it ends.
    pub(crate) async fn finish(mut self, input: &[u8]) -> io::Result<std::process::Output> {
        use tokio::io::AsyncWriteExt as _;
        let pipe = self.child.stdin.take();
        let feed = async {
            if let Some(mut pipe) = pipe {
                // A program need not read its input.
                let _ = pipe.write_all(input).await;
            }
        };
        let (stdout, stderr) = (self.child.stdout.take(), self.child.stderr.take());
        let ((), stdout, stderr, status) =
            tokio::join!(feed, read_all(stdout), read_all(stderr), self.child.wait());
        Ok(std::process::Output {
            status: status?,
            stdout: stdout?,
            stderr: stderr?,
        })
    }
}

/// Keeps a program that never stops writing from using up the memory of the test.
const OUTPUT_LIMIT: u64 = 256 << 20;

async fn read_all(pipe: Option<impl tokio::io::AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    use tokio::io::AsyncReadExt as _;
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(OUTPUT_LIMIT).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

impl Drop for Process {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = i32::try_from(self.group)
            .ok()
            .and_then(rustix::process::Pid::from_raw)
        {
            use rustix::process::{Signal, kill_process_group};
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.workspace.tell_janitor("remove", self.group);
    }
}
