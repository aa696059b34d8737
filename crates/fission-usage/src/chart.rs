//! Short series of calls, for charts.

use std::time::SystemTime;

use fission_types::Result;
use serde::Serialize;

use crate::count::Count;
use crate::gaps::{GapKind, length_within};
use crate::period::{Millis, as_rfc3339, timestamp};
use crate::query::quote;
use crate::{Period, Prometheus, invalid};
use fission_client::calls::Calls;

const MOST_POINTS: u16 = 1000;

/// One step of a chart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// The end of the step.
    #[serde(serialize_with = "as_rfc3339")]
    pub time: SystemTime,
    /// The calls in the step, or `None` if none were counted and Prometheus lacks data for some of the step.
    pub calls: Option<Calls>,
}

impl Prometheus {
    /// The calls, errors and time of one function or a whole namespace, in `points` equal steps of `period`. Calls are
    /// counted as in a [report](Self::report), so the points add up to the report's row.
    ///
    /// # Errors
    ///
    /// `InvalidInput` unless there are 1 to 1,000 `points`, and those of any [query](Self).
    pub async fn chart(
        &self,
        namespace: &str,
        function: Option<&str>,
        period: &Period,
        points: u16,
    ) -> Result<Vec<Point>> {
        if !(1..=MOST_POINTS).contains(&points) {
            return Err(invalid(format!("a chart has 1 to {MOST_POINTS} points")));
        }
        let (steps, length) = (Millis::from(points), period.to - period.from);
        let edges = Vec::from_iter((0..=steps).map(|step| period.from + length * step / steps));
        let mut matchers = format!("function_namespace={}", quote(namespace));
        if let Some(function) = function {
            // Match by prefix, to include the function's scratch copies (see `copies.rs`).
            let is_plain = |character: &char| character.is_ascii_alphanumeric();
            let start = String::from_iter(function.chars().take_while(is_plain).take(32));
            matchers += &format!(",function_name=~\"{start}.*\"");
        }
        let count = Count {
            server: self,
            edges: &edges,
            matchers: &matchers,
        };
        let mut ledger = count.run().await?;
        ledger
            .accounts
            .retain(|id, _| function.is_none_or(|name| id.name == name));
        ledger.gaps.retain(|gap| gap.kind == GapKind::NoData);

        let points = edges.windows(2).zip(1..).map(|(step, edge)| {
            let mut total = Calls::default();
            let accounts = ledger.accounts.values();
            accounts
                .filter_map(|it| it.slices.get(&edge))
                .for_each(|it| total += *it);
            let is_covered = length_within(&ledger.gaps, step[0], step[1]).is_zero();
            Point {
                time: timestamp(step[1]).into(),
                calls: (is_covered || total.calls > 0).then_some(total),
            }
        });
        Ok(points.collect())
    }
}
