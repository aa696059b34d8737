//! Starting `etcd` and `kube-apiserver`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fission_types::{Error, ErrorKind, Result};
use tokio::process::Command;

use super::POLL_INTERVAL;
use crate::kubernetes::Identity;
use crate::support::{cannot, free_port, random_text};
use crate::workspace::{Process, Workspace};

/// Another process can take a port between our choosing it and the program's binding it.
const PORT_ATTEMPTS: usize = 3;
/// These name Unix sockets in the data folder. etcd has no login, so a TCP port would be open to all local users.
const ETCD_URL: &str = "unix://localhost:2379";
const ETCD_PEER_URL: &str = "unix://localhost:2380";
const PROGRAMS: [&str; 2] = ["etcd", "kube-apiserver"];

pub(super) struct Programs {
    pub(super) url: String,
    pub(super) token: String,
    processes: Vec<(PathBuf, Process)>,
}

impl Programs {
    pub(super) async fn start(
        folder: &Path,
        identity: &Identity,
        workspace: &Arc<Workspace>,
        client: &reqwest::Client,
    ) -> Result<Self> {
        let folder =
            std::path::absolute(folder).map_err(cannot("find the folder of kube-apiserver"))?;
        if let Some(missing) = PROGRAMS
            .into_iter()
            .find(|name| !program(&folder, name).is_file())
        {
            let message = format!("there is no {missing} in {}", folder.display());
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help("name a folder that holds both kube-apiserver and etcd"));
        }
        let mut attempts = 0;
        loop {
            attempts += 1;
            let mut programs = Self::spawn(&folder, identity, workspace)
                .map_err(cannot("start the API server"))?;
            match programs.until_ready(client).await {
                Ok(()) => return Ok(programs),
                Err(log) if log.contains("address already in use") && attempts < PORT_ATTEMPTS => {}
                Err(log) => {
                    return Err(Error::new(
                        ErrorKind::Io,
                        format!("the API server did not start:\n{log}"),
                    ));
                }
            }
        }
    }

    fn spawn(folder: &Path, identity: &Identity, workspace: &Arc<Workspace>) -> io::Result<Self> {
        let data = workspace.scratch()?.keep();
        let (token, port) = (random_text(), free_port()?);
        std::fs::write(
            data.join("tokens.csv"),
            format!("{token},admin,1,system:masters\n"),
        )?;
        std::fs::write(data.join("server.crt"), identity.certificate_pem())?;
        std::fs::write(data.join("server.key"), identity.key().serialize_pem())?;
        std::fs::write(data.join("server.pub"), identity.key().public_key_pem())?;
        let commands = [etcd(folder), api_server(folder, port)];
        let mut processes = Vec::new();
        for (name, mut command) in PROGRAMS.into_iter().zip(commands) {
            let log_path = data.join(format!("{name}.log"));
            let log = File::create(&log_path)?;
            command
                .current_dir(&data)
                .stdout(log.try_clone()?)
                .stderr(log);
            processes.push((log_path, workspace.spawn(&mut command)?));
        }
        Ok(Self {
            url: format!("https://127.0.0.1:{port}"),
            token,
            processes,
        })
    }

    /// Fails with the end of the log of a program that has stopped.
    async fn until_ready(&mut self, client: &reqwest::Client) -> Result<(), String> {
        loop {
            for (log_path, process) in &mut self.processes {
                if !matches!(process.child.try_wait(), Ok(None)) {
                    let log = std::fs::read_to_string(log_path).unwrap_or_default();
                    let skipped = log.lines().count().saturating_sub(10);
                    return Err(log.lines().skip(skipped).collect::<Vec<_>>().join("\n"));
                }
            }
            let probe = client
                .get(format!("{}/readyz", self.url))
                .bearer_auth(&self.token);
            if probe
                .timeout(POLL_INTERVAL * 50)
                .send()
                .await
                .is_ok_and(|reply| reply.status().is_success())
            {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn program(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX))
}

fn etcd(folder: &Path) -> Command {
    let mut command = Workspace::command(program(folder, "etcd"));
    command.args([
        "--data-dir=etcd".to_owned(),
        format!("--listen-client-urls={ETCD_URL}"),
        format!("--advertise-client-urls={ETCD_URL}"),
        format!("--listen-peer-urls={ETCD_PEER_URL}"),
        format!("--initial-advertise-peer-urls={ETCD_PEER_URL}"),
        format!("--initial-cluster=default={ETCD_PEER_URL}"),
    ]);
    command
}

fn api_server(folder: &Path, port: u16) -> Command {
    let mut command = Workspace::command(program(folder, "kube-apiserver"));
    command.args([
        format!("--etcd-servers={ETCD_URL}"),
        format!("--secure-port={port}"),
    ]);
    command.args([
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--cert-dir=certificates",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-key-file=server.pub",
        "--service-account-signing-key-file=server.key",
        "--service-account-issuer=https://127.0.0.1",
        "--service-cluster-ip-range=10.96.0.0/16",
        // No controller makes the service accounts that pods would need.
        "--disable-admission-plugins=ServiceAccount",
        // The watch cache needs progress notifications, which older releases of etcd cannot send.
        "--watch-cache=false",
    ]);
    command
}
