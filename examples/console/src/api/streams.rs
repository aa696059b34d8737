//! Logs, and the changes that keep the page current. What is followed comes as server-sent events.

use std::convert::Infallible;

use axum::extract::State;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::{Extension, Json};
use fission_sdk::client::{LogLine, LogOptions, PodSelector};
use fission_sdk::types::Package;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::Fields;
use super::inputs::{Named, Parameters};
use super::summaries::timestamp;
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};
use crate::server::Console;

const DEFAULT_TAIL: u16 = 200;
/// Sockets that a followed log uses: the caller's, the pod watch, and one for each container of a few pods.
const SOCKETS_OF_A_LOG: u32 = 8;

pub(super) async fn events(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
) -> Outcome<Response> {
    let changes = caller.changes.follow();
    followed(&console, caller, 1, changes)
}

pub(super) async fn logs(
    State(console): State<Console>,
    named: Named,
    Parameters(query): Parameters,
) -> Outcome<Response> {
    // An earlier function of this name may still have pods.
    let uid = named.admitted().await?.function.metadata.uid;
    let pods = uid.into_iter().fold(
        PodSelector::function(named.caller.namespace(), &named.name),
        PodSelector::with_uid,
    );
    let options = log_options(&query)?;
    let lines = named
        .caller
        .fission
        .client()
        .logs(pods, options.clone())
        .map_ok(line);
    if options.follow {
        return followed(&console, named.caller, SOCKETS_OF_A_LOG, lines.err_into());
    }
    let lines: Vec<_> = lines.try_collect().await?;
    Ok(Json(json!({"lines": lines})).into_response())
}

/// Fission stores a build's log only when the build ends. A running build is followed in the builder pod's log.
pub(super) async fn build_log(
    State(console): State<Console>,
    named: Named,
    Parameters(query): Parameters,
) -> Outcome<Response> {
    let (info, options) = (named.admitted().await?, log_options(&query)?);
    if !options.follow {
        let package = info.package.as_ref();
        let log = package.and_then(Package::build_log).unwrap_or_default();
        return Ok(
            Json(json!({"status": package.and_then(Package::build_status), "log": log}))
                .into_response(),
        );
    }
    let environment = info
        .function
        .spec
        .environment
        .name()
        .ok_or_else(|| Failure::not_found("it has no environment"))?;
    let lines = named.caller.fission.client().logs(
        PodSelector::builder(named.caller.namespace(), environment),
        options,
    );
    followed(
        &console,
        named.caller,
        SOCKETS_OF_A_LOG,
        lines.map_ok(line).err_into(),
    )
}

#[derive(Deserialize)]
struct LogQuery {
    tail: Option<u16>,
    #[serde(default)]
    follow: bool,
}

fn log_options(query: &Fields) -> Outcome<LogOptions> {
    let LogQuery { tail, follow } = query.read()?;
    Ok(LogOptions::default()
        .with_tail(tail.unwrap_or(DEFAULT_TAIL).into())
        .with_follow(follow))
}

fn line(line: LogLine) -> Value {
    json!({"pod": line.pod, "container": line.container, "time": line.time.and_then(timestamp), "text": line.text})
}

/// Sends `items` as server-sent events. An error ends the stream with an `{error}` event.
pub(super) fn followed(
    console: &Console,
    caller: Caller,
    sockets: u32,
    items: impl Stream<Item = Outcome<Value>> + Send + 'static,
) -> Outcome<Response> {
    let permit = caller.open_stream(sockets)?;
    let events = stream::unfold(Some((items.boxed(), caller, permit)), async |state| {
        let (mut items, caller, permit) = state?;
        Some(match items.next().await? {
            Ok(item) => (item, Some((items, caller, permit))),
            Err(error) => (caller.may_know(error).to_json(), None),
        })
    });
    let events = events.map(|item| Event::default().data(item.to_string()));
    let events = stream::iter([Event::default().comment("open")])
        .chain(events)
        .map(Ok::<_, Infallible>);
    let events = events.take_until(console.stopping.clone().cancelled_owned());
    // Without this header an nginx ingress holds the events back.
    Ok((
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::default()),
    )
        .into_response())
}
