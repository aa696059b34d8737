//! A real Prometheus on loopback. The benchmark uses it too.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fission_sdk::usage::Prometheus;
use tempfile::TempDir;

pub(crate) struct Server {
    process: Child,
    pub(crate) url: String,
    folder: TempDir,
}

impl Server {
    /// Starts it on the data in `folder`, which is deleted when it stops.
    pub(crate) async fn start(folder: TempDir, configuration: &str, flags: &[&str]) -> Self {
        fs::write(folder.path().join("prometheus.yml"), configuration).unwrap();
        let process = Command::new(program("prometheus"))
            .current_dir(&folder)
            .args([
                "--web.listen-address=127.0.0.1:0",
                "--storage.tsdb.retention.time=100y",
            ])
            // Debian's build has other defaults.
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .args(flags)
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        let url = String::new();
        let mut server = Self {
            process,
            url,
            folder,
        };
        for _ in 0..1200 {
            let log = server.log();
            let listening = log.lines().find(|line| line.contains("Listening on"));
            let address = listening.and_then(|line| line.split_once("address="));
            if let Some((_, address)) = address.filter(|_| log.contains("Server is ready")) {
                server.url = format!("http://{address}");
                return server;
            }
            if server.process.try_wait().unwrap().is_some() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        panic!("Prometheus did not start:\n{}", server.log());
    }

    pub(crate) fn client(&self) -> Prometheus {
        Prometheus::builder(&self.url).build().unwrap()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Adds the samples of an OpenMetrics file to the data in `folder`.
pub(crate) fn backfill(folder: &Path, samples: &Path, block_hours: u64) {
    let output = Command::new(program("promtool"))
        .args(["tsdb", "create-blocks-from", "--quiet"])
        .arg(format!("--max-block-duration={block_hours}h"))
        .arg("openmetrics")
        .args([samples, &folder.join("data")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn program(name: &str) -> PathBuf {
    let folder = std::env::var_os("FISSION_TEST_PROMETHEUS_BIN");
    Path::new(&folder.expect("set FISSION_TEST_PROMETHEUS_BIN")).join(name)
}
