//! Installs a function's Python or Node.js dependencies on this machine, and caches them until their list changes.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fission_package::{Code, Digest};
use fission_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::format::{Arch, Libc, Platform};
use super::{read_text, unreadable};

/// The folder of a project in which installed dependencies are kept.
pub(super) const CACHE: &str = ".fission";
const TIMEOUT: Duration = Duration::from_secs(600);
/// How many bytes from the end of a command's output an error quotes.
const QUOTED: u64 = 4000;
const REQUIREMENTS: &str = "requirements.txt";
const PACKAGE: &str = "package.json";
const NPM_LOCK: &str = "package-lock.json";
/// The Python of Fission's standard image, which is built on Alpine.
const STANDARD_PYTHON: &str = "3.13";

/// The dependencies that a folder of code lists.
pub(super) struct List {
    folder: PathBuf,
    tool: Tool,
    /// The files and folders that decide what is installed.
    inputs: Vec<PathBuf>,
}

enum Tool {
    Pip,
    /// Holds `package.json`, with each local path made absolute.
    Npm(Value),
}

impl List {
    pub(super) fn in_folder(folder: &Path) -> Result<Option<Self>> {
        let list = |tool, inputs| Self {
            folder: folder.to_owned(),
            tool,
            inputs,
        };
        let requirements = folder.join(REQUIREMENTS);
        if requirements.is_file() {
            let (mut inputs, mut is_empty) = (Vec::new(), true);
            let mut unread = vec![requirements];
            while let Some(path) = unread.pop() {
                if path.extension().is_some_and(|it| it == "txt") && !inputs.contains(&path) {
                    let text = read_text(&path)?;
                    let lines = text.lines().filter_map(|line| line.split('#').next());
                    let words = Vec::from_iter(
                        lines
                            .flat_map(|line| line.split([' ', '=']))
                            .filter(|it| !it.is_empty()),
                    );
                    is_empty &= words.is_empty();
                    let named = words
                        .iter()
                        .filter_map(|it| path.with_file_name(it).canonicalize().ok());
                    unread.extend(named);
                }
                inputs.push(path);
            }
            return Ok((!is_empty).then(|| list(Tool::Pip, inputs)));
        }
        let path = folder.join(PACKAGE);
        if !path.is_file() {
            return Ok(None);
        }
        let mut package: Value = serde_json::from_str(&read_text(&path)?).map_err(|error| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("{} is not JSON: {error}", path.display()),
            )
        })?;
        let mut inputs = vec![path, folder.join(NPM_LOCK)];
        let listed = package
            .get_mut("dependencies")
            .and_then(Value::as_object_mut);
        let Some(listed) = listed.filter(|listed| !listed.is_empty()) else {
            return Ok(None);
        };
        for version in listed.values_mut() {
            if let Some(local) = version
                .as_str()
                .and_then(|it| it.strip_prefix("file:"))
                .map(|it| folder.join(it))
            {
                *version = format!("file:{}", local.display()).into();
                inputs.push(local);
            }
        }
        Ok(Some(list(Tool::Npm(package), inputs)))
    }

    /// The folder of the archive that the dependencies go into.
    pub(super) fn place(&self) -> &'static str {
        match self.tool {
            Tool::Pip => "",
            Tool::Npm(_) => "node_modules",
        }
    }

    /// Installs the dependencies, unless they are cached, and returns their folder. No `platform` means this machine.
    pub(super) fn installed(
        &self,
        root: &Path,
        function: &str,
        platform: Option<&Platform>,
    ) -> Result<PathBuf> {
        let mut command = self.command(platform);
        let mut key = format!("{:?}", Vec::from_iter(command.get_args()));
        for input in self.inputs.iter().filter(|input| input.exists()) {
            key += &Code::path(input)
                .scan()
                .map(|it| it.digest().to_string())
                .unwrap_or_default();
        }
        let cache = root.join(CACHE);
        let slot = cache.join(format!(
            "{function}-{}",
            platform.map_or("here", |_| "image")
        ));
        let folder = slot.join(Digest::of(key).to_string());
        if !folder.is_dir() {
            let io = |error| unreadable(&cache, error);
            // Drops what was installed for an earlier list.
            let _ = fs::remove_dir_all(&slot);
            fs::create_dir_all(&slot)
                .and_then(|()| fs::write(cache.join(".gitignore"), "*\n"))
                .map_err(io)?;
            let work = tempfile::tempdir_in(&slot).map_err(io)?;
            self.aim(&mut command, work.path()).map_err(io)?;
            run(&mut command, "installing its dependencies").map_err(|error| match platform {
                Some(_) => error
                    .with_help("a package that must be compiled needs dependencies = \"cluster\""),
                None => error,
            })?;
            fs::create_dir_all(work.path().join(self.place())).map_err(io)?;
            fs::rename(work.path(), &folder).map_err(io)?;
        }
        Ok(folder.join(self.place()))
    }

    fn command(&self, platform: Option<&Platform>) -> Command {
        let is_arm = platform.is_some_and(|it| it.arch == Some(Arch::Arm64));
        let is_glibc = platform.is_some_and(|it| it.libc == Some(Libc::Glibc));
        if let Tool::Npm(_) = self.tool {
            let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
            npm.args([
                "install",
                "--omit=dev",
                "--install-links",
                "--no-bin-links",
                "--no-audit",
                "--no-fund",
            ]);
            if platform.is_some() {
                // An install script would build for this machine.
                npm.args(["--ignore-scripts", "--os=linux"]);
                npm.arg(if is_arm { "--cpu=arm64" } else { "--cpu=x64" });
                npm.arg(if is_glibc {
                    "--libc=glibc"
                } else {
                    "--libc=musl"
                });
            }
            return npm;
        }
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--no-compile",
            "--disable-pip-version-check",
            "-r",
            REQUIREMENTS,
        ]);
        if let Some(platform) = platform {
            let tags: &[&str] = match is_glibc {
                true => &["manylinux_2_28", "manylinux2014"],
                false => &["musllinux_1_2", "musllinux_1_1"],
            };
            let arch = if is_arm { "aarch64" } else { "x86_64" };
            pip.args(tags.iter().map(|tag| format!("--platform={tag}_{arch}")));
            pip.args(["--only-binary=:all:", "--python-version"]);
            pip.arg(platform.python.as_deref().unwrap_or(STANDARD_PYTHON));
        }
        pip
    }

    /// Makes `command` install into the folder `work`.
    fn aim(&self, command: &mut Command, work: &Path) -> std::io::Result<()> {
        let Tool::Npm(package) = &self.tool else {
            command.current_dir(&self.folder).arg("--target").arg(work);
            return Ok(());
        };
        let mut package = package.clone();
        // Scripts and workspaces refer to files in the code's folder, which `work` lacks.
        package
            .as_object_mut()
            .map(|it| ["scripts", "workspaces"].map(|key| it.remove(key)));
        fs::write(work.join(PACKAGE), package.to_string())?;
        if self.folder.join(NPM_LOCK).is_file() {
            fs::copy(self.folder.join(NPM_LOCK), work.join(NPM_LOCK))?;
        }
        if self.folder.join(".npmrc").is_file() {
            command
                .arg("--globalconfig")
                .arg(self.folder.join(".npmrc"));
        }
        command.current_dir(work);
        Ok(())
    }
}

pub(super) fn shell(line: &str) -> Command {
    let [program, flag] = if cfg!(windows) {
        ["cmd", "/C"]
    } else {
        ["sh", "-c"]
    };
    let mut command = Command::new(program);
    command.args([flag, line]);
    command
}

/// Runs `command` to its end. If it fails, the error has the end of its output.
pub(super) fn run(command: &mut Command, what: &str) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let mut attempt = || -> std::io::Result<_> {
        let mut log = tempfile::tempfile()?;
        let mut child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        let started = Instant::now();
        while child.try_wait()?.is_none() && started.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(10));
        }
        let is_late = child.try_wait()?.is_none() && child.kill().is_ok();
        let (status, mut end) = (child.wait()?, Vec::new());
        log.seek(SeekFrom::Start(
            log.metadata()?.len().saturating_sub(QUOTED),
        ))?;
        log.read_to_end(&mut end)?;
        Ok((status, is_late, end))
    };
    let (status, is_late, end) = attempt().map_err(|error| {
        Error::new(
            ErrorKind::BuildFailed,
            format!("{what} needs {program}, which did not start: {error}"),
        )
    })?;
    let message = match is_late {
        _ if status.success() => return Ok(()),
        true => format!("{what} was stopped after {TIMEOUT:?}"),
        false => format!("{what} failed, with {status}"),
    };
    Err(Error::new(ErrorKind::BuildFailed, message)
        .with_log(String::from_utf8_lossy(&end).trim_end()))
}
