//! Reports a month of 1,000 functions from a real Prometheus with its default limits.
//!
//! `FISSION_BENCH_SCRAPE_SECONDS` sets the interval of the history, which is 300 otherwise.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "../tests/scenarios/usage/server.rs"]
mod server;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use fission_sdk::usage::{GroupBy, MemorySource, Period, Prices, ReportOptions};

use server::{Server, backfill};

const FUNCTIONS: u64 = 1000;
const ROUTERS: u64 = 2;
/// January 2025.
const START: u64 = 1_735_689_600;
const DAY: u64 = 86_400;
const END: u64 = START + 31 * DAY;
/// promtool reads a file once for each block, so each file holds one.
const BLOCK_HOURS: u64 = 18;
const PRICES: &str = "version = 1\ncurrency = 'USD'\nper_1000_calls = 0.2\nper_gb_second = 0.00002";

#[tokio::main]
async fn main() {
    let interval = std::env::var("FISSION_BENCH_SCRAPE_SECONDS");
    let interval: u64 = interval.map_or(300, |text| text.parse().unwrap());
    assert!(
        DAY.is_multiple_of(interval),
        "the interval must divide a day"
    );
    let folder = tempfile::tempdir().unwrap();
    let samples = fill(folder.path(), interval);
    println!("{samples} samples, scraped every {interval} s");
    let server = Server::start(folder, "", &[]).await;

    let month = Period::month("2025-01", None).unwrap();
    let options = ReportOptions::default().with_prices(Prices::parse(PRICES).unwrap());
    for by in [&[GroupBy::Function][..], &[GroupBy::Function, GroupBy::Day]] {
        let (started, options) = (Instant::now(), options.clone().with_group_by(by));
        let report = server.client().report(&month, &options).await.unwrap();
        let (time, rows) = (started.elapsed(), report.rows.len());
        println!("by {by:?}: {rows} rows in {time:.2?}, peak {}", peak());

        let each_scrape: u64 = (0..FUNCTIONS).flat_map(counters).map(|it| it.1).sum();
        let calls: u64 = report.rows.iter().map(|row| row.calls).sum();
        assert_eq!(calls, each_scrape * ROUTERS * (END - START) / interval);
        let mut sources = report.rows.iter().map(|row| row.memory_source);
        assert!(sources.all(|source| source == Some(MemorySource::Kubelet)));
    }
}

/// A function's statuses, each with its calls from one scrape of a router to the next.
fn counters(function: u64) -> impl Iterator<Item = (u16, u64)> {
    let errors = function.is_multiple_of(10).then_some((500, 1));
    [(200, 1 + function % 50)].into_iter().chain(errors)
}

/// Writes the history, and returns how many samples it has.
fn fill(folder: &Path, interval: u64) -> u64 {
    let (path, block) = (folder.join("samples"), BLOCK_HOURS * 3600);
    let mut samples = 0;
    for start in (START / block * block..=END).step_by(block as usize) {
        let mut file = BufWriter::new(File::create(&path).unwrap());
        let times = (start..start + block).filter(|time| time.is_multiple_of(interval));
        let times = Vec::from_iter(times.filter(|time| (START + 1..=END).contains(time)));
        write_block(interval, &mut |series, value| {
            for time in &times {
                writeln!(file, "{series} {} {time}", value(*time)).unwrap();
            }
            samples += times.len() as u64;
        });
        writeln!(file, "# EOF").unwrap();
        file.flush().unwrap();
        backfill(folder, &path, BLOCK_HOURS);
    }
    fs::remove_file(path).unwrap();
    samples
}

/// Gives `write` each series, and its value at any time.
fn write_block(interval: u64, write: &mut impl FnMut(String, &dyn Fn(u64) -> u64)) {
    for router in 0..ROUTERS {
        let target = format!(r#"job="router",instance="10.0.0.{router}:8080""#);
        // Each restarts about once a week, just after a scrape.
        let life = (6 + router) * DAY + 12 * 3600 / interval * interval;
        let start = |time| START + (time - 1 - START) / life * life;
        write(format!("process_start_time_seconds{{{target}}}"), &start);
        for function in 0..FUNCTIONS {
            let name = format!(
                r#"function_namespace="t{}",function_name="f{function}""#,
                function % 50
            );
            for (code, calls) in counters(function) {
                let labels = format!(
                    r#"{{{name},path="/f{function}",method="GET",code="{code}",{target}}}"#
                );
                let total = |time| calls * (time - start(time)) / interval;
                write(format!("fission_function_calls_total{labels}"), &total);
                write(
                    format!("fission_function_overhead_seconds_sum{labels}"),
                    &total,
                );
            }
        }
    }
    for function in 0..FUNCTIONS {
        let tenant = format!("t{}", function % 50);
        let pod = format!("newdeploy-f{function}-{tenant}-8f3a-0123456789ab-5d9c7b-x2x4z");
        let labels = format!(r#"{{namespace="{tenant}",pod="{pod}",container="python"}}"#);
        write(
            format!("container_memory_working_set_bytes{labels}"),
            &|time| (64 << 20) + time % 4096,
        );
        write(
            format!("container_cpu_usage_seconds_total{labels}"),
            &|time| (time - START) / 100,
        );
    }
}

/// Only Linux reports it.
fn peak() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    peak.unwrap_or("unknown").trim().to_owned()
}
