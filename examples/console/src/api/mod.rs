//! The HTTP API. Each handler translates one request into calls of the SDK.

mod admission;
mod assistant;
mod code;
mod environments;
mod fields;
mod functions;
mod history;
mod inputs;
mod invoke;
mod new_function;
mod objects;
mod streams;
mod summaries;
mod triggers;
mod uploads;
mod usage;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{delete, get, post, put};
use axum::{Extension, Json, Router, middleware};
use fission_sdk::types::{FissionKind, Manifest, Package};
use serde_json::{Value, json};

use crate::callers::Caller;
use crate::failure::{Failure, Outcome};
use crate::metering::Metering;
use crate::server::{Console, no_such_path, wrong_method};

type Answer = Outcome<Json<Value>>;
type Created = Outcome<(StatusCode, Json<Value>)>;

/// Every route here needs a token.
pub(crate) fn router(console: &Console) -> Router {
    Router::new()
        .route("/session", get(session))
        .route("/events", get(streams::events))
        .route("/status", get(status))
        .route("/metrics", get(usage::metrics))
        .route("/usage", get(usage::report))
        .route("/assistant", post(assistant::ask))
        .route("/check", post(new_function::check))
        .route("/cron", get(triggers::next_runs))
        .route(
            "/functions",
            get(functions::list).post(new_function::create),
        )
        .route(
            "/functions/{name}",
            get(functions::show).delete(functions::delete),
        )
        .route("/functions/{name}/code", get(code::show).put(code::replace))
        .route("/functions/{name}/check", post(code::check))
        .route("/functions/{name}/rollback", post(history::roll_back))
        .route("/functions/{name}/history", get(history::list))
        .route("/functions/{name}/files", post(code::add_file))
        .route("/functions/{name}/route", put(functions::set_route))
        .route("/functions/{name}/invoke", post(invoke::invoke))
        .route("/functions/{name}/clone", post(functions::clone))
        .route(
            "/functions/{name}/variables",
            get(functions::variables).put(functions::set_variables),
        )
        .route("/functions/{name}/ttl", put(functions::set_lifetime))
        .route("/functions/{name}/logs", get(streams::logs))
        .route("/functions/{name}/buildlog", get(streams::build_log))
        .route("/packages", get(summaries::list_packages))
        .route("/packages/{name}", delete(objects::delete::<Package>))
        .route("/httptriggers", get(summaries::list_routes))
        .route(
            "/environments",
            get(environments::list).post(environments::create),
        )
        .route("/environments/{name}", delete(environments::delete))
        .merge(triggers::router())
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_such_path)
        // The admission layer has limits of its own.
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(
            console.clone(),
            admission::admit,
        ))
        .with_state(console.clone())
}

async fn session(State(console): State<Console>, Extension(caller): Extension<Caller>) -> Answer {
    Ok(Json(json!({
        "namespace": caller.namespace(),
        "prefix": caller.prefix(),
        "release": caller.fission.client().server().await?.release().to_string(),
        "sandbox": console.is_sandbox,
        "assistant": console.assistant.is_some(),
        "metrics": match console.metering {
            Metering::Prometheus(..) => "prometheus",
            Metering::Routers(_) => "router",
        },
    })))
}

async fn status(Extension(caller): Extension<Caller>) -> Answer {
    let revision = caller.changes.revision();
    let revision = revision
        .map_err(|it| caller.may_know_in_short(it, "the console cannot read the cluster"))?;
    Ok(Json(json!({"revision": revision})))
}

async fn all<K: FissionKind>(caller: &Caller) -> Outcome<Vec<K>> {
    let objects = caller.fission.objects(K::KIND).await?;
    blocking(move || {
        Ok(objects
            .iter()
            .map(Manifest::decode)
            .collect::<Result<_, _>>()?)
    })
    .await
}

/// Runs work that reads or parses code.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Outcome<T> + Send + 'static,
) -> Outcome<T> {
    tokio::task::spawn_blocking(work).await.map_err(crashed)?
}

fn crashed(_: tokio::task::JoinError) -> Failure {
    Failure::new(
        StatusCode::INTERNAL_SERVER_ERROR,
        "the console failed; its log says why",
    )
}
