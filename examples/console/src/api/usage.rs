//! Charts of calls, and reports of usage and cost.

use std::time::Duration;

use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fission_sdk::ErrorKind;
use fission_sdk::client::Scope;
use fission_sdk::types::Kind;
use fission_sdk::usage::{DeclaredMemory, NoteKind, Period, Report, ReportOptions};
use serde::Deserialize;
use serde_json::json;

use super::inputs::{Parameters, existing_name};
use super::summaries::timestamp;
use super::{Answer, blocking};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};
use crate::metering::Metering;
use crate::server::Console;

const POINTS: u16 = 30;
const FEWEST_MINUTES: u16 = 15;
const MOST_MINUTES: u16 = 7 * 24 * 60;
/// Sockets that one request uses: the caller's, and the concurrent Prometheus queries.
const SOCKETS_OF_A_QUERY: u32 = 4;
const WORKBOOK: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

#[derive(Deserialize)]
struct ChartQuery {
    function: Option<String>,
    minutes: Option<u16>,
}

pub(super) async fn metrics(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters,
) -> Answer {
    let ChartQuery { function, minutes } = query.read()?;
    let function = function.as_deref().map(existing_name).transpose()?;
    let minutes = minutes.unwrap_or(FEWEST_MINUTES);
    if !(FEWEST_MINUTES..=MOST_MINUTES).contains(&minutes) {
        return Err(Failure::bad_request(format!(
            "`minutes` must be from {FEWEST_MINUTES} to {MOST_MINUTES}"
        )));
    }
    let (namespace, length) = (
        caller.namespace(),
        Duration::from_secs(u64::from(minutes) * 60),
    );
    let points = match &console.metering {
        Metering::Routers(counters) => counters.chart(namespace, function, length, POINTS).await,
        Metering::Prometheus(server, _) => {
            let _permits = caller.open_stream(SOCKETS_OF_A_QUERY)?;
            let points = server
                .chart(namespace, function, &Period::last(length)?, POINTS)
                .await;
            let pairs = points.map(|all| all.into_iter().map(|it| (it.time, it.calls)).collect());
            pairs.map_err(without_address)
        }
    };
    let points =
        points.map_err(|it| caller.may_know_in_short(it, "the console cannot read the metrics"))?;
    let points = points
        .into_iter()
        .map(|(time, calls)| json!({"time": timestamp(time), "calls": calls}));
    Ok(Json(json!({"points": Vec::from_iter(points)})))
}

#[derive(Deserialize)]
struct UsageQuery {
    from: String,
    to: Option<String>,
    time_zone: Option<String>,
    format: Option<Format>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
    Xlsx,
}

pub(super) async fn report(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Parameters(query): Parameters,
) -> Outcome<Response> {
    let Metering::Prometheus(server, prices) = &console.metering else {
        return Err(Failure::not_found(
            "usage comes from Prometheus: start the console with `--prometheus URL`",
        ));
    };
    let query: UsageQuery = query.read()?;
    let to = query.to.as_deref().unwrap_or("now");
    let period = Period::parse(&query.from, to, query.time_zone.as_deref())?;
    let _permits = caller.open_stream(SOCKETS_OF_A_QUERY)?;
    let mut options = ReportOptions::default();
    options.prices = prices.as_deref().cloned();
    options.namespace = caller.is_tenant().then(|| caller.namespace().to_owned());
    options.declared_memory = declared_memory(&console, &caller).await?;
    let mut report = server
        .report(&period, &options)
        .await
        .map_err(without_address)?;
    if caller.is_tenant() {
        keep_to_tenant(&mut report);
    }
    let download = |media_type: &str, name: &str, bytes: Vec<u8>| {
        let disposition = format!("attachment; filename={name}");
        (
            [
                (CONTENT_TYPE, media_type),
                (CONTENT_DISPOSITION, &disposition),
            ],
            bytes,
        )
            .into_response()
    };
    blocking(move || {
        Ok(match query.format.unwrap_or(Format::Json) {
            Format::Json => Json(report).into_response(),
            Format::Csv => download("text/csv; charset=utf-8", "usage.csv", report.to_csv()?),
            Format::Xlsx => download(WORKBOOK, "usage.xlsx", report.to_xlsx()?),
        })
    })
    .await
}

/// The console's account may have rights only in the namespaces that it manages.
async fn declared_memory(console: &Console, caller: &Caller) -> Outcome<DeclaredMemory> {
    let scope = match caller.is_tenant() {
        true => caller.namespace().into(),
        false => Scope::Cluster,
    };
    match DeclaredMemory::read(caller.fission.client(), scope).await {
        Err(error) if error.kind() == ErrorKind::Forbidden && !caller.is_tenant() => {}
        memory => return Ok(memory?),
    }
    let mut objects = Vec::new();
    for namespace in console.callers.namespaces() {
        for kind in [Kind::Function, Kind::Environment] {
            objects.extend(caller.fission.in_namespace(namespace).objects(kind).await?);
        }
    }
    Ok(DeclaredMemory::from_manifests(&objects))
}

/// Removes what describes the cluster or the price file: most notes, and the router that each gap names.
fn keep_to_tenant(report: &mut Report) {
    use NoteKind::{NoCalls, NoMemory, ScratchCopy, Unfinished};

    report
        .notes
        .retain(|note| matches!(note.kind, Unfinished | NoCalls | NoMemory | ScratchCopy));
    report.gaps.iter_mut().for_each(|gap| gap.router = None);
}

/// Replaces the SDK's not-found message, which names the server, because tenants see the message of a 404.
fn without_address(error: fission_sdk::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound => {
            Failure::not_found("Prometheus has no data of Fission's routers for this period")
        }
        _ => error.into(),
    }
}
