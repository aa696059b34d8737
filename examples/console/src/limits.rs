//! The limits that the command line can change.

use std::num::NonZeroU16;
use std::time::Duration;

use fission_sdk::types::GoDuration;

pub(crate) const MEBIBYTE: usize = 1024 * 1024;

/// Sizes are given in MiB, and kept in bytes.
#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct Limits {
    /// The largest JSON body
    #[arg(long, value_name = "MIB", default_value = "8", value_parser = parse_size)]
    pub(crate) max_json: usize,

    /// The largest zip or form, which is held in memory
    #[arg(long, value_name = "MIB", default_value = "32", value_parser = parse_size)]
    pub(crate) max_upload: usize,

    /// The most that an uploaded zip may unpack to
    #[arg(long, value_name = "MIB", default_value = "512", value_parser = parse_size)]
    pub(crate) max_unpacked: usize,

    /// The largest file that is shown, and where a function's response is cut
    #[arg(long, value_name = "MIB", default_value = "4", value_parser = parse_size)]
    pub(crate) max_shown: usize,

    /// How many logs and watches one token may follow at once
    #[arg(long, value_name = "COUNT", default_value = "64")]
    pub(crate) max_streams: NonZeroU16,

    /// How long a request's body may pause
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_timeout)]
    pub(crate) body_timeout: Duration,

    /// How long a connection may stay open without sending a request
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = parse_timeout)]
    pub(crate) idle_timeout: Duration,

    /// How long a function may take to answer
    #[arg(long, value_name = "DURATION", env = "FISSION_INVOKE_TIMEOUT", default_value = "20s", value_parser = parse_timeout)]
    pub(crate) invoke_timeout: Duration,

    /// How long a build may take
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_timeout)]
    pub(crate) build_timeout: Duration,

    /// How long new pods may take to become ready
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_timeout)]
    pub(crate) pod_timeout: Duration,
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    let mebibytes = text.parse::<usize>().ok().filter(|count| *count > 0);
    mebibytes
        .and_then(|count| count.checked_mul(MEBIBYTE))
        .ok_or("give a positive whole number of MiB, such as 64")
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(GoDuration::to_std);
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a positive duration, such as 20s or 2m")
}
