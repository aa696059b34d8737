//! Groups and prices what was counted.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::time::Duration;

use fission_types::{Error, ErrorKind, Result, is_dns_label};
use serde::Serialize;

use crate::count::Count;
use crate::gaps::length_within;
use crate::ledger::Ledger;
use crate::period::{Millis, now};
use crate::pods::{self, PodUse};
use crate::row::from_micros;
use crate::{
    DeclaredMemory, Gap, MemorySource, Note, NoteKind, Period, Prices, Prometheus, Row, invalid,
};
use fission_client::calls::{CALLS, FunctionId, SECONDS};

/// What a report's rows are split by. They are always split by namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupBy {
    /// By namespace only.
    Namespace,
    /// By function.
    Function,
    /// By day, in the period's time zone.
    Day,
    /// By month, in the period's time zone.
    Month,
}

impl FromStr for GroupBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "namespace" => Ok(Self::Namespace),
            "function" => Ok(Self::Function),
            "day" => Ok(Self::Day),
            "month" => Ok(Self::Month),
            _ => Err(invalid("group by function, namespace, day or month")),
        }
    }
}

/// What to put in a report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReportOptions {
    /// How rows are split. By function, unless set.
    pub group_by: Vec<GroupBy>,
    /// Limits the report to this namespace.
    pub namespace: Option<String>,
    /// The prices. Without them, the report has no costs.
    pub prices: Option<Prices>,
    /// The memory to assume for functions that the kubelet's metrics do not cover.
    pub declared_memory: DeclaredMemory,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            group_by: vec![GroupBy::Function],
            namespace: None,
            prices: None,
            declared_memory: DeclaredMemory::default(),
        }
    }
}

impl ReportOptions {
    fission_types::setters! {
        with_group_by(group_by: impl Into<Vec<GroupBy>>);
        with_namespace(namespace: impl Into<String> as String);
        with_prices(prices: Prices);
        with_declared_memory(declared_memory: DeclaredMemory);
    }
}

/// Usage and cost. `Display` gives a table, and `Serialize` the JSON of `fissionctl usage`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The start of the period, in RFC 3339.
    pub from: String,
    /// The end of the period, or the time of the report if that is earlier.
    pub to: String,
    /// The time zone of the report's days and months.
    pub time_zone: String,
    /// The currency of the prices, if any were given.
    pub currency: Option<String>,
    /// The rows, sorted by namespace, function and period.
    pub rows: Vec<Row>,
    /// One row for each tenant (a namespace), with the amount that it owes.
    pub tenants: Vec<Row>,
    /// The times for which calls may be missing, oldest first.
    pub gaps: Vec<Gap>,
    /// Caveats to read before billing from this report.
    pub notes: Vec<Note>,
}

impl Prometheus {
    /// Reports the usage of every function in `period`. A call is counted at the first scrape that shows it, so reports
    /// of adjacent periods add up exactly.
    ///
    /// # Errors
    ///
    /// `NotFound` if there is no data for any of the period, `InvalidInput` if it has not begun,
    /// and those of any [query](Self).
    pub async fn report(&self, period: &Period, options: &ReportOptions) -> Result<Report> {
        let (from, now) = (period.show(period.from), now());
        if period.from >= now {
            return Err(invalid(format!("the period from {from} has not begun")));
        }
        let matchers = match &options.namespace {
            // Calls that the router counted under no namespace may be this one's.
            Some(name) if is_dns_label(name) => format!("function_namespace=~\"{name}|\""),
            Some(name) => return Err(invalid(format!("{name:?} cannot be a namespace"))),
            None => String::new(),
        };
        let (edges, to) = (period.days(now), period.show(period.to.min(now)));
        let count = Count {
            server: self,
            edges: &edges,
            matchers: &matchers,
        };
        let mut ledger = count.run().await?;
        if !ledger.has_routers {
            let fault = format!("has no data on Fission's calls from {from} to {to}");
            return Err(self.fault(ErrorKind::NotFound, &fault).with_help(format!(
                "either nothing was called, or {CALLS} is not scraped from port 8080 of the \
                 router, or not kept that long"
            )));
        }
        let mut notes = std::mem::take(&mut ledger.notes);
        notes.extend(take_unnamed(&mut ledger));
        let slices = ledger.accounts.values().flat_map(|it| it.slices.values());
        let findings = Findings {
            is_timed: slices.into_iter().any(|calls| !calls.time.is_zero()),
            pods: pods::read(self, &edges, &ledger, &options.declared_memory).await?,
            period,
            edges: &edges,
            options,
            ledger: &ledger,
        };
        notes.extend(findings.notes());
        if period.to > now {
            let message = format!("the period is not over, so this report ends at {to}");
            notes.push(Note::new(NoteKind::Unfinished, message));
        }
        Ok(Report {
            from,
            to,
            time_zone: period.zone_name().to_owned(),
            currency: options.prices.as_ref().map(|it| it.currency().to_owned()),
            rows: findings.rows(&options.group_by),
            tenants: findings.rows(&[GroupBy::Namespace]),
            gaps: ledger.gaps.clone(),
            notes,
        })
    }
}

/// From `main` on, a router with 2,000 counters puts all further calls in one that has no labels.
fn take_unnamed(ledger: &mut Ledger) -> Option<Note> {
    let slices = ledger.accounts.remove(&FunctionId::new("", ""))?.slices;
    let calls = slices
        .values()
        .map(|it| it.calls)
        .reduce(u64::saturating_add)?;
    let message = format!(
        "{calls} calls are left out, because a router had too many series to name their function: \
         set OTEL_GO_X_CARDINALITY_LIMIT=0 on the router"
    );
    Some(Note::new(NoteKind::UnnamedCalls, message))
}

struct Findings<'a> {
    period: &'a Period,
    edges: &'a [Millis],
    options: &'a ReportOptions,
    ledger: &'a Ledger,
    pods: PodUse,
    is_timed: bool,
}

impl Findings<'_> {
    fn rows(&self, by: &[GroupBy]) -> Vec<Row> {
        let (by_function, by_day) = (by.contains(&GroupBy::Function), by.contains(&GroupBy::Day));
        let mut rows = BTreeMap::<_, Row>::new();
        let mut gap_lengths = BTreeMap::<_, Duration>::new();
        for (day, edge) in self.edges.windows(2).zip(1..) {
            let format = match by.contains(&GroupBy::Month) {
                _ if by_day => Some("%Y-%m-%d"),
                by_month => by_month.then_some("%Y-%m"),
            };
            let period = format.map(|it| self.period.date(day[0]).strftime(it).to_string());
            *gap_lengths.entry(period.clone()).or_default() +=
                length_within(&self.ledger.gaps, day[0], day[1]);
            for (id, account) in &self.ledger.accounts {
                let calls = account.slices.get(&edge).copied();
                let used = self.pods.get(id).and_then(|days| days.get(&edge));
                let cpu_micros = used.and_then(|used| used.cpu_micros);
                if calls.is_some() || cpu_micros > Some(0) {
                    let key = (
                        &id.namespace,
                        by_function.then_some(&id.name),
                        period.clone(),
                    );
                    let row = rows.entry(key).or_default();
                    row.add(calls.unwrap_or_default(), self.memory(id, edge), cpu_micros);
                }
            }
        }
        let finished = rows
            .into_iter()
            .map(|((namespace, function, period), mut row)| {
                let gaps = gap_lengths.get(&period).copied().unwrap_or_default();
                row.gap_seconds = from_micros(gaps.as_micros());
                (row.namespace, row.function, row.period) =
                    (namespace.clone(), function.cloned(), period);
                row.gb_seconds = row.gb_seconds.filter(|_| self.is_timed || row.calls == 0);
                if let Some(prices) = &self.options.prices {
                    row.cost = prices.cost(namespace, row.calls, row.gb_seconds);
                    let billed = row.cost.filter(|_| !by_function && !by_day);
                    row.amount = billed.map(|cost| prices.round(cost));
                }
                row
            });
        finished.collect()
    }

    fn memory(&self, function: &FunctionId, edge: usize) -> Option<(u64, MemorySource)> {
        let measured = self
            .pods
            .get(function)
            .and_then(|days| days.get(&edge)?.bytes);
        let declared = self.options.declared_memory.bytes.get(function).copied();
        let default = self
            .options
            .prices
            .as_ref()
            .and_then(Prices::default_memory);
        [
            (measured, MemorySource::Kubelet),
            (declared, MemorySource::Declared),
            (default, MemorySource::Default),
        ]
        .into_iter()
        .find_map(|(bytes, source)| Some((bytes?, source)))
    }

    fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        let mut note = |kind, message: String| notes.push(Note::new(kind, message));
        let called = self
            .ledger
            .accounts
            .iter()
            .filter(|(_, it)| !it.slices.is_empty());
        let tenants = BTreeSet::from_iter(called.clone().map(|(id, _)| &id.namespace));
        if tenants.is_empty() {
            note(
                NoteKind::NoCalls,
                "the routers show no call in this period".into(),
            );
        } else if !self.is_timed {
            let message = format!("Prometheus has no {SECONDS}, so the time of calls is unknown");
            note(NoteKind::NoTime, message);
        }
        let copies = self.ledger.copies.iter();
        let copies = copies.filter(|(copy, _)| self.ledger.called_copies.contains(copy));
        for (copy, FunctionId { namespace, name }) in copies {
            let copy = &copy.name;
            let message =
                format!("{namespace}/{name} includes {copy}, its stand-in during a deploy");
            note(NoteKind::ScratchCopy, message);
        }
        let Some(prices) = &self.options.prices else {
            return notes;
        };
        let unpriced = called.filter(|(id, account)| {
            let mut days = account.slices.keys();
            prices.cost(&id.namespace, 0, None).is_none()
                && days.any(|day| self.memory(id, *day).is_none())
        });
        let unpriced = Vec::from_iter(unpriced.map(|(id, _)| id));
        if let [FunctionId { namespace, name }, others @ ..] = &unpriced[..] {
            let more = match others.len() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let message = format!(
                "the memory of {namespace}/{name}{more} is unknown, and so is the cost: \
                 name a cluster to read declared memory from, or set default_memory in the price file"
            );
            note(NoteKind::NoMemory, message);
        }
        let is_whole = self.options.namespace.is_none();
        for tenant in prices
            .tenants()
            .filter(|it| is_whole && !tenants.contains(it))
        {
            let message = format!("the price file names {tenant}, which had no call");
            note(NoteKind::UnusedPrices, message);
        }
        notes
    }
}
