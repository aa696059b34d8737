//! One line of a report.

use rust_decimal::Decimal;
use serde::{Serialize, Serializer};

use fission_client::calls::Calls;

const BYTES_IN_A_GB: u64 = 1 << 30;
const MICRO: u32 = 6;

/// Where a row's memory comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemorySource {
    /// The kubelet's metrics: the daily peak of any of the function's pods.
    Kubelet,
    /// The memory limit of the function or its environment, or else the memory request.
    Declared,
    /// The price file's `default_memory`.
    Default,
    /// The row combines several of the sources above.
    Mixed,
    /// The memory of some of the row's calls is unknown.
    Unknown,
}

impl MemorySource {
    /// A stable name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Kubelet => "kubelet",
            Self::Declared => "declared",
            Self::Default => "default",
            Self::Mixed => "mixed",
            Self::Unknown => "unknown",
        }
    }
}

impl Serialize for MemorySource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// The usage of one tenant (a namespace), or of one of its functions, days or months. In JSON, money is a string.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The tenant's namespace.
    pub namespace: String,
    /// The function's name, if the report is grouped by function.
    pub function: Option<String>,
    /// The day or month, such as `2026-12-31` or `2026-12`, if the report is grouped by one.
    pub period: Option<String>,
    /// All calls, failed or not.
    pub calls: u64,
    /// The calls answered with a status of 400 or more.
    pub errors: u64,
    /// The calls' total time.
    #[serde(serialize_with = "as_number")]
    pub seconds: Decimal,
    /// The largest memory size that went into `gb_seconds`.
    pub memory_bytes: Option<u64>,
    /// Where the memory size comes from. `None` if there was no call.
    pub memory_source: Option<MemorySource>,
    /// Seconds times memory, in GB of 2³⁰ bytes, if both are known.
    #[serde(serialize_with = "as_optional_number")]
    pub gb_seconds: Option<Decimal>,
    /// The CPU time of the pods that the kubelet's metrics show, idle or not.
    #[serde(serialize_with = "as_optional_number")]
    pub cpu_seconds: Option<Decimal>,
    /// How much of the row's time lies in a [`Gap`](super::Gap). Above 0, calls may be missing.
    #[serde(serialize_with = "as_number")]
    pub gap_seconds: Decimal,
    /// The unrounded cost. `None` without prices, or if it depends on memory that is not known.
    pub cost: Option<Decimal>,
    /// The cost, rounded for an invoice. Only a tenant's row for the period or a month has it.
    pub amount: Option<Decimal>,
}

impl Row {
    /// Adds one function's use on one day.
    pub(crate) fn add(
        &mut self,
        calls: Calls,
        memory: Option<(u64, MemorySource)>,
        cpu_micros: Option<u64>,
    ) {
        if let Some(micros) = cpu_micros {
            let total = self.cpu_seconds.get_or_insert_default();
            *total = total.saturating_add(from_micros(micros.into()));
        }
        if self.memory_source.is_none() {
            self.gb_seconds = Some(Decimal::ZERO);
        }
        if calls == Calls::default() {
            return;
        }
        let seconds = from_micros(calls.time.as_micros());
        self.calls = self.calls.saturating_add(calls.calls);
        self.errors = self.errors.saturating_add(calls.errors);
        self.seconds = self.seconds.saturating_add(seconds);

        let (bytes, source) = memory.unzip();
        self.memory_bytes = self.memory_bytes.max(bytes);
        self.memory_source = Some(match (self.memory_source, source) {
            (Some(MemorySource::Unknown), _) | (_, None) => MemorySource::Unknown,
            (Some(one), Some(other)) if one != other => MemorySource::Mixed,
            (_, Some(source)) => source,
        });
        self.gb_seconds = self.gb_seconds.zip(bytes).and_then(|(total, bytes)| {
            let more = seconds.checked_mul(bytes.into())? / Decimal::from(BYTES_IN_A_GB);
            total.checked_add(more.round_dp(MICRO))
        });
    }
}

pub(crate) fn from_micros(micros: u128) -> Decimal {
    let micros = i128::try_from(micros).unwrap_or(i128::MAX);
    Decimal::try_from_i128_with_scale(micros, MICRO).unwrap_or(Decimal::MAX)
}

/// Converts through a string, which gives the nearest float.
pub(crate) fn to_float(number: Decimal) -> f64 {
    number.to_string().parse().unwrap_or_default()
}

fn as_number<S: Serializer>(number: &Decimal, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(to_float(*number))
}

fn as_optional_number<S: Serializer>(
    number: &Option<Decimal>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    number.map(to_float).serialize(serializer)
}
