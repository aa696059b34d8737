//! What the `build` command of each standard builder image does.

use fission_types::Runtime;
use serde_json::Value;

use super::run::Job;
use crate::fission::fetcher::copy_tree;
use crate::json::Fields as _;
use crate::runtimes::PYTHON_PROGRAM;
use crate::support::{blocking, explain};
use crate::workspace::Workspace;

impl Job<'_> {
    pub(super) async fn standard_build(&mut self, image: &str) -> Result<(), String> {
        match Runtime::from_builder_image(image) {
            Some(Runtime::Python | Runtime::PythonFastApi) => self.pip().await?,
            Some(Runtime::NodeJs) => self.npm().await?,
            Some(Runtime::Rust) => return self.cargo().await,
            Some(Runtime::Binary) if self.source_text("build.sh").is_some() => {
                // The image ignores the script's failure.
                if let Err(failure) = self.run_command("./build.sh").await {
                    self.log += &format!("{failure}\n");
                }
            }
            Some(Runtime::Binary) => {}
            _ => {
                return Err(format!(
                    "the sandbox builds only Python, Node.js, shell and Rust, and has no builder for \
                     {image}: deploy to a cluster, or see Sandbox::register_builder"
                ));
            }
        }
        let (source, output) = (self.build.source.clone(), self.build.output.clone());
        blocking(move || copy_tree(&source, &output)).await
    }

    async fn pip(&mut self) -> Result<(), String> {
        let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
        let requirements = self.source_text("requirements.txt").unwrap_or_default();
        if !requirements.lines().all(is_blank) {
            let install = "-m pip install --disable-pip-version-check -r requirements.txt -t .";
            self.run_tool(PYTHON_PROGRAM, install).await?;
        }
        Ok(())
    }

    async fn npm(&mut self) -> Result<(), String> {
        let manifest = self.source_text("package.json");
        let manifest = manifest.ok_or("npm error: could not read package.json")?;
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
            let install = "install --install-links --no-audit --no-fund --no-update-notifier";
            self.run_tool(npm, install).await?;
        }
        Ok(())
    }

    /// Ships only the binaries. If there is just one, it is renamed `handler`.
    async fn cargo(&mut self) -> Result<(), String> {
        if self.source_text("Cargo.toml").is_none() {
            return Err(
                "the sandbox builds Rust only from a Cargo.toml, since the template for a lone \
                        .rs file is in Fission's image: add one, or deploy to a cluster"
                    .to_owned(),
            );
        }
        let _turn = self.fission.cargo_turn.lock().await;
        let build = "build --release --message-format=json-render-diagnostics";
        let messages = self.run_tool("cargo", build).await?;
        let messages = messages
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let programs = messages.filter_map(|message| Some(message["executable"].as_str()?.into()));
        let programs: Vec<std::path::PathBuf> = programs.collect();
        if programs.is_empty() {
            return Err("the build produced no binaries; define a [[bin]] target".to_owned());
        }
        std::fs::create_dir(&self.build.output).map_err(explain)?;
        for program in &programs {
            let name = program.file_name().filter(|_| programs.len() > 1);
            let copy = self.build.output.join(name.unwrap_or("handler".as_ref()));
            tokio::fs::copy(program, copy).await.map_err(explain)?;
        }
        Ok(())
    }

    fn source_text(&self, name: &str) -> Option<String> {
        let bytes = std::fs::read(self.build.source.join(name)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Runs the user's pip, npm or cargo with the user's environment, which may configure a registry or a proxy.
    async fn run_tool(&mut self, program: &str, arguments: &str) -> Result<String, String> {
        let mut command = Workspace::command(program);
        command
            .args(arguments.split(' '))
            .current_dir(&self.build.source)
            .envs(std::env::vars_os())
            .env(
                "CARGO_TARGET_DIR",
                self.fission.workspace.path().join("cargo"),
            )
            .envs(&self.build.variables);
        self.finish(command, program).await
    }
}
