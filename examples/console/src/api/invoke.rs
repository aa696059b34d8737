//! Calling a function. Nothing of the caller's own request, such as its token, is passed on.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use fission_sdk::client::{Invocation, Router};
use fission_sdk::deploy::FunctionInfo;
use fission_sdk::types::{HttpMethod, HttpTrigger, Route, RouteMatch, absolute_path};
use fission_sdk::{Error, ErrorKind};
use futures::TryStreamExt;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use super::inputs::{Named, Submission};
use crate::failure::{Failure, Outcome};

const DIAGNOSIS_TIMEOUT: Duration = Duration::from_secs(5);
/// Headers that choose the function, or that belong to the connection.
const REFUSED_HEADERS: [&str; 10] = [
    "host",
    "forwarded",
    "connection",
    "content-length",
    "expect",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const REFUSED_HEADER_STARTS: [&str; 3] = ["x-fission-", "x-forwarded-", "proxy-"];
/// The characters to escape again in a decoded path, because they would change its meaning.
const ESCAPED_AGAIN: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');

#[derive(Deserialize)]
struct Call {
    method: Option<String>,
    path: Option<String>,
    #[serde(default)]
    query: BTreeMap<String, String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Value>,
}

pub(super) async fn invoke(named: Named, Submission { fields, .. }: Submission) -> Answer {
    let request: Call = fields.read()?;
    let call = with_content(aim(&named, &named.admitted().await?, &request)?, request)?;
    let timeout = named.caller.limits.invoke_timeout;
    // The deadline here covers the body too, so the client's own must not come first.
    let calling = exchange(
        named.caller.fission.client().router(),
        call.with_timeout(timeout.saturating_mul(2)),
        named.caller.limits.max_shown,
    );
    let reason = match tokio::time::timeout(timeout, calling).await {
        Ok(Ok(reply)) => return Ok(Json(reply)),
        Ok(Err(error)) if error.kind() == ErrorKind::NotServing => error.message().to_owned(),
        Ok(Err(error)) => return Err(error.into()),
        Err(_) => format!("the function did not answer within {timeout:?}"),
    };
    Err(diagnosed(&named, reason).await)
}

/// Chooses the route and the method.
fn aim(named: &Named, info: &FunctionInfo, request: &Call) -> Outcome<Invocation> {
    let target = request.path.as_deref().unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = (!path.is_empty()).then(|| absolute_path(path));
    let method = request
        .method
        .as_deref()
        .map(|method| HttpMethod::from(method.to_ascii_uppercase()));
    let usual = if request.body.is_some() {
        HttpMethod::Post
    } else {
        HttpMethod::Get
    };
    if info.http_triggers.is_empty() {
        let call = by_name(
            named,
            &percent_decode_str(&path.unwrap_or_default()).decode_utf8_lossy(),
            query,
        )?;
        return Ok(call.with_method(method.unwrap_or(usual).as_str()));
    }

    let mut ways: Vec<_> = info
        .http_triggers
        .iter()
        .filter_map(|trigger| Way::through(trigger, path.as_deref()))
        .collect();
    let allowed: Vec<_> = ways
        .iter()
        .flat_map(|way| way.route.methods())
        .cloned()
        .collect();
    let method = method.or_else(|| {
        allowed
            .iter()
            .find(|method| **method == usual)
            .or(allowed.first())
            .cloned()
    });
    ways.retain(|way| {
        method
            .as_ref()
            .is_some_and(|method| way.route.methods().contains(method))
    });
    let (Some(way), Some(method)) = (ways.first(), method) else {
        let routes: Vec<_> = info.http_triggers.iter().map(describe_route).collect();
        return Err(Failure::bad_request(format!(
            "this function answers only {}",
            routes.join("; ")
        )));
    };
    Ok(way.call(named, query)?.with_method(method.as_str()))
}

fn describe_route(trigger: &HttpTrigger) -> String {
    let methods: Vec<_> = trigger
        .spec
        .all_methods()
        .iter()
        .map(HttpMethod::to_string)
        .collect();
    format!("{} {}", methods.join(", "), trigger.spec.path())
}

/// One of the function's routes, and a path that it matches.
struct Way {
    route: Route,
    is_shared: bool,
    /// Absent for a template that was given no values.
    matched: Option<(String, RouteMatch)>,
}

impl Way {
    fn through(trigger: &HttpTrigger, path: Option<&str>) -> Option<Self> {
        let route = Route::of(&trigger.spec).ok()?;
        let own_path =
            Some(trigger.spec.path()).filter(|_| route.template().variables().is_empty());
        let matched = match path.or(own_path) {
            Some(path) => Some((
                path.to_owned(),
                route.match_path(&percent_decode_str(path).decode_utf8_lossy())?,
            )),
            None => None,
        };
        Some(Self {
            route,
            is_shared: trigger.spec.function.function_names().len() > 1,
            matched,
        })
    }

    /// A tenant's call goes by function name, with the path and parameters that the route would pass on. Through the
    /// public route, the function would see the router's token, and another tenant's trigger might answer.
    fn call(&self, named: &Named, query: &str) -> Outcome<Invocation> {
        let Some((path, found)) = &self.matched else {
            return by_name(named, "", query);
        };
        let target = if query.is_empty() {
            path.clone()
        } else {
            format!("{path}?{query}")
        };
        if !named.caller.is_tenant() && !self.is_shared {
            return Ok(self
                .route
                .host()
                .into_iter()
                .fold(Invocation::route(target), Invocation::with_host));
        }
        let mut call = by_name(named, &found.forwarded_path, query)?;
        for (name, value) in &found.parameters {
            call = call.with_header(format!("x-fission-params-{name}"), value);
        }
        Ok(call)
    }
}

fn by_name(named: &Named, subpath: &str, query: &str) -> Outcome<Invocation> {
    named.caller.admit_subpath(subpath)?;
    let mut call = Invocation::function(&named.name).with_namespace(named.caller.namespace());
    if !matches!(subpath, "" | "/") {
        call = call.with_sub_path(utf8_percent_encode(subpath, ESCAPED_AGAIN).to_string());
    }
    let parameters = form_urlencoded::parse(query.as_bytes());
    Ok(parameters.fold(call, |call, (name, value)| call.with_query(name, value)))
}

fn with_content(mut call: Invocation, request: Call) -> Outcome<Invocation> {
    for (name, value) in request.headers {
        // Some servers read `_` in a header's name as `-`.
        let plain = name.to_ascii_lowercase().replace('_', "-");
        if REFUSED_HEADERS.contains(&plain.as_str())
            || REFUSED_HEADER_STARTS
                .iter()
                .any(|start| plain.starts_with(start))
        {
            return Err(Failure::bad_request(format!(
                "the header {name} cannot be set"
            )));
        }
        call = call.with_header(name, value);
    }
    for (name, value) in request.query {
        call = call.with_query(name, value);
    }
    Ok(match request.body {
        None => call,
        Some(Value::String(text)) => call.with_body(text),
        Some(value) => call.with_json(&value),
    })
}

/// A reply that the router made in the function's place is [`ErrorKind::NotServing`].
async fn exchange(router: Router, call: Invocation, limit: usize) -> fission_sdk::Result<Value> {
    let start = Instant::now();
    let response = router.invoke_streaming(call).await?;
    let status = response.status().as_u16();
    if let Some(failure) = response.failure() {
        return Err(Error::new(
            ErrorKind::NotServing,
            format!("{failure} (status {status})"),
        ));
    }
    let mut headers = BTreeMap::<String, String>::new();
    let mut header_list = Vec::new();
    for (name, value) in response.headers() {
        let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        let joined = headers
            .entry(name.to_string())
            .and_modify(|earlier| earlier.push_str(", "));
        joined.or_default().push_str(&value);
        header_list.push((name.to_string(), value));
    }
    let (mut pieces, mut body) = (response.into_body(), Vec::new());
    while body.len() <= limit
        && let Some(piece) = pieces.try_next().await?
    {
        body.extend_from_slice(&piece);
    }
    let truncated = body.len() > limit;
    body.truncate(limit);
    Ok(json!({
        "status": status,
        "latency_ms": start.elapsed().as_millis(),
        "response_raw": String::from_utf8_lossy(&body),
        "response_base64": BASE64_STANDARD.encode(&body),
        "headers": headers,
        "header_list": header_list,
        "truncated": truncated,
    }))
}

async fn diagnosed(named: &Named, mut reason: String) -> Failure {
    let function = named.function();
    let diagnosis = tokio::time::timeout(
        DIAGNOSIS_TIMEOUT,
        named.caller.fission.client().diagnose(function.id()),
    )
    .await;
    let Ok(Ok(mut findings)) = diagnosis else {
        reason += "\nthe cluster could not be asked why";
        return Failure::new(StatusCode::BAD_GATEWAY, reason);
    };
    if findings.is_empty() {
        reason += "\nno fault was found in its package, environment, pods or log";
    }
    // `not-checked` findings describe the console's account, so tenants do not see them.
    findings.retain(|finding| finding.code != "not-checked" || !named.caller.is_tenant());
    for finding in findings.iter().filter(|finding| !finding.is_error()) {
        reason += &format!("\n{}", finding.message);
    }
    Failure::new(StatusCode::BAD_GATEWAY, reason).with_diagnostics(findings)
}
