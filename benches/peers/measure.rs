//! Clocks and memory gauges. The SDK's side runs in a process of its own, as its peer does.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use fission_sdk::Code;

pub(crate) const CHILD: &str = "--child";
const ROUNDS: usize = 3;

/// One run of the SDK.
pub(crate) struct Run {
    pub(crate) time: Duration,
    peak_mib: Option<u64>,
    /// What the job printed.
    pub(crate) result: String,
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.2?}", self.time)?;
        self.peak_mib
            .iter()
            .try_for_each(|peak| write!(formatter, ", peak {peak} MiB"))
    }
}

pub(crate) fn job(name: &str, arguments: &[&dyn AsRef<OsStr>]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([CHILD, name]).args(arguments);
    command
}

/// One of the workspace's programs, which `scripts/bench` builds beside the benchmark.
pub(crate) fn program(name: &str) -> PathBuf {
    let benchmark = std::env::current_exe().unwrap();
    benchmark.ancestors().nth(2).unwrap().join(name)
}

pub(crate) fn once(command: &mut Command) -> Run {
    let started = Instant::now();
    let output = command.output().unwrap();
    let (time, text) = (started.elapsed(), String::from_utf8_lossy(&output.stdout));
    assert!(
        output.status.success(),
        "{:?} failed: {text}{}",
        command.get_program(),
        String::from_utf8_lossy(&output.stderr)
    );
    let peak_mib = text
        .lines()
        .find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .split_whitespace()
                .next()?
                .parse::<u64>()
                .ok()
        })
        .map(|kib| kib / 1024);
    Run {
        time,
        peak_mib,
        result: text.lines().next().unwrap_or_default().to_owned(),
    }
}

pub(crate) fn best(mut run: impl FnMut() -> Run) -> Run {
    (0..ROUNDS)
        .map(|_| run())
        .min_by_key(|run| run.time)
        .unwrap()
}

pub(crate) fn compare(work: &str, ours: &Run, peer_name: &str, peer: &Run) {
    println!(
        "{work}: {ours}; {peer_name}: {peer}; {:.1}x",
        peer.time.div_duration_f64(ours.time)
    );
}

pub(crate) async fn serve_child(job: &str, arguments: &[String]) {
    let path = &arguments[0];
    let result = match job {
        "scan" => Code::path(path).scan().unwrap().entries().len().to_string(),
        "pack" => crate::pack::pack(path, arguments),
        "upload" => crate::memory::upload(path).await,
        "check" => crate::check::check(path),
        "apply" => crate::apply::apply(path).await,
        "create" => crate::apply::create(path).await,
        _ => panic!("no job is called {job}"),
    };
    // Only Linux reports the peak.
    println!(
        "{result}\n{}",
        std::fs::read_to_string("/proc/self/status").unwrap_or_default()
    );
}
