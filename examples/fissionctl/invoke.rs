//! The `invoke` command.

use std::io::Read;
use std::process::ExitCode;

use fission_sdk::http::{HeaderName, HeaderValue};
use fission_sdk::types::HttpMethod;
use fission_sdk::{DeployOptions, Error, ErrorKind, Result};
use serde_json::json;

use crate::common::place::{Outcome, PlaceFlags};
use crate::common::{outcome, replies};
use crate::scope::Scope;

/// Calls a function, and changes nothing. A status of 400 or more exits 1
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The function
    name: String,
    /// The method [default: one that its route allows, preferring GET, or POST with --data]
    #[arg(long, short = 'X')]
    method: Option<String>,
    /// The path, with any query. A stage's prefix may be left out [default: its route's]
    #[arg(long)]
    path: Option<String>,
    /// A header, such as 'Content-Type: application/json'; repeatable
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = crate::stress::header)]
    header: Vec<(HeaderName, HeaderValue)>,
    /// The body: text, @FILE, or @- for standard input
    #[arg(long, short)]
    data: Option<String>,
    /// Call the function as its time trigger would
    #[arg(long, conflicts_with_all = ["method", "path", "data"])]
    schedule: bool,
    #[command(flatten)]
    pub(crate) place: PlaceFlags,
}

pub(crate) fn read_input(source: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match source {
        "-" => std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        path => std::fs::read(path),
    };
    read.map_err(|error| {
        Error::new(ErrorKind::InvalidInput, format!("cannot read {source}")).with_source(error)
    })
}

pub(crate) async fn run(arguments: &Arguments) -> Outcome {
    use HttpMethod::{Get, Patch, Post, Put};

    let scope = Scope::open(&arguments.place, DeployOptions::default()).await?;
    let function = scope.function(&arguments.name)?;
    let methods = match (&arguments.method, &arguments.data) {
        (Some(method), _) => vec![method.to_ascii_uppercase().into()],
        (None, Some(_)) => vec![Post, Put, Patch, Get],
        (None, None) => Vec::new(),
    };
    let path = arguments.path.as_deref();
    let mut call = match (arguments.schedule, path.zip(scope.stage.as_ref())) {
        (true, _) => function.timer_invocation().await?,
        (_, Some((path, stage))) => match function.invocation_for(Some(path), &methods).await {
            Err(_) => {
                function
                    .invocation_for(Some(&stage.route_path(path)), &methods)
                    .await?
            }
            Ok(call) => call,
        },
        _ => function.invocation_for(path, &methods).await?,
    };
    for (name, value) in &arguments.header {
        call = call.with_header(name, value);
    }
    if let Some(data) = &arguments.data {
        call = call.with_body(
            data.strip_prefix('@')
                .map_or(Ok(data.clone().into()), read_input)?,
        );
    }
    let client = scope.fission.client();
    let reply = client.router().invoke(call).await?;
    let json = (arguments.place.json).then(|| json!({"response": replies::to_json(&reply)}));
    if json.is_none() {
        replies::show(&reply);
    }
    if let Err(error) = reply.error_for_status() {
        let causes = client.diagnose(function.id()).await.unwrap_or_default();
        return Ok(outcome::failure_beside(
            &error.with_diagnostics(causes),
            json,
        ));
    }
    json.iter().for_each(outcome::print_json);
    Ok(ExitCode::SUCCESS)
}
