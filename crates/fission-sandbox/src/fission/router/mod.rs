//! The router's two ports.

mod forward;
mod metrics;
mod table;
mod triggers;

use std::sync::Arc;

use fission_types::Release;
use http::Method;
use http::request::Parts;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use self::forward::{Destination, forward, own_reply};
pub(crate) use self::metrics::Metrics;
use self::table::Lookup;
pub(super) use self::table::{Router, keep_routes, report_admission};
pub(super) use self::triggers::{keep_ingress, start_canary};
use super::{Fission, versions};
use crate::json::{Fields as _, now};
use crate::wire::{
    Request, Response, bearer_token, decoded_path, error_reply, json_reply, page_not_found,
    read_body, reply, set_header, text_reply,
};

pub(super) const LOGIN_PATH: &str = "/auth/login";
const INTERNAL_BODY_LIMIT: usize = 64 << 20;
/// Fission has no such limit, but the sandbox holds a request's body in memory.
const PUBLIC_BODY_LIMIT: usize = 256 << 20;

/// What a request to the public port is for.
enum Endpoint {
    Function(Destination),
    Login,
    Health,
    Version,
    Home,
    WrongMethod,
    Unknown,
}

pub(super) async fn handle_public(fission: &Arc<Fission>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let body = match read_body(body, PUBLIC_BODY_LIMIT).await {
        Ok(body) => body,
        Err(status) => return reply(status, ""),
    };
    if let Some(redirect) = redirect_to_clean_path(fission, &request) {
        return redirect;
    }
    let endpoint = public_endpoint(fission, &request);
    let needs_token = match endpoint {
        Endpoint::Login | Endpoint::Health => false,
        // Before v1.27 the router checks the token only on routes that match.
        Endpoint::WrongMethod | Endpoint::Unknown => {
            fission.is_from(Release::V1_27) && request.uri.path() != LOGIN_PATH
        }
        _ => true,
    };
    if needs_token
        && fission.settings.has_router_login
        && let Err(reason) = fission
            .credentials
            .check_token(bearer_token(&request.headers).unwrap_or_default())
    {
        return own_reply(
            fission,
            &request,
            error_reply(401, &format!("unauthorized: {reason}")),
        );
    }
    let response = match endpoint {
        Endpoint::Function(destination) => {
            return forward(fission, destination, request, body).await;
        }
        Endpoint::Login => log_in(fission, &body),
        Endpoint::Health | Endpoint::Home => reply(200, ""),
        Endpoint::Version => version(fission),
        Endpoint::WrongMethod if fission.is_from(Release::V1_27) => {
            error_reply(405, "405 method not allowed")
        }
        Endpoint::WrongMethod => reply(405, ""),
        Endpoint::Unknown => page_not_found(),
    };
    own_reply(fission, &request, response)
}

fn public_endpoint(fission: &Fission, request: &Parts) -> Endpoint {
    let path = decoded_path(request.uri.path());
    let miss = match fission.router.look_up(fission, request, &path) {
        Lookup::Found(destination) => return Endpoint::Function(destination),
        Lookup::WrongMethod => Endpoint::WrongMethod,
        Lookup::Unknown => Endpoint::Unknown,
    };
    let (method, endpoint) = match path.as_str() {
        LOGIN_PATH if fission.settings.has_router_login => (Method::POST, Endpoint::Login),
        "/router-healthz" => (Method::GET, Endpoint::Health),
        "/readyz" if fission.is_from(Release::V1_25) => (Method::GET, Endpoint::Health),
        "/_version" => (Method::GET, Endpoint::Version),
        "/" => (Method::GET, Endpoint::Home),
        _ if fission.is_from(Release::V1_23) => return miss,
        _ => return by_name(fission, &path).map_or(miss, Endpoint::Function),
    };
    if request.method == method {
        endpoint
    } else {
        Endpoint::WrongMethod
    }
}

pub(super) async fn handle_internal(fission: &Arc<Fission>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let is_signed = fission
        .credentials
        .expect_signature("router-internal", &request);
    let body = match read_body(body, INTERNAL_BODY_LIMIT).await {
        Ok(body) if is_signed(&Sha256::digest(&body)) => body,
        Ok(_) => return reply(401, ""),
        Err(status) => return reply(status, ""),
    };
    if let Some(redirect) = redirect_to_clean_path(fission, &request) {
        return redirect;
    }
    if let Some(destination) = by_name(fission, &decoded_path(request.uri.path())) {
        return forward(fission, destination, request, body).await;
    }
    let mut response = page_not_found();
    if fission.is_from(Release::Main) {
        set_header(response.headers_mut(), "x-fission-route-miss", "1");
    }
    own_reply(fission, &request, response)
}

/// Parses `/fission-function/[NAMESPACE/]NAME[:SELECTOR][/PATH]`. `default/` is accepted only with a selector.
fn by_name(fission: &Fission, path: &str) -> Option<Destination> {
    let rest = path.strip_prefix("/fission-function/")?;
    let in_namespace = |namespace: &str, rest: &str| {
        let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
        let key = |name: &str| (namespace.to_owned(), name.to_owned());
        let callee = match name
            .split_once(':')
            .filter(|_| fission.is_from(Release::Main))
        {
            Some((name, selector)) => versions::resolve(fission, key(name), selector),
            None => key(name).into(),
        };
        versions::function_of(fission, &callee)?;
        Some(Destination {
            callee,
            path: format!("/{below}"),
            route: String::new(),
            parameters: Vec::new(),
            is_asynchronous: false,
        })
    };
    let qualified = rest.split_once('/').and_then(|(namespace, rest)| {
        in_namespace(namespace, rest)
            .filter(|found| namespace != "default" || found.callee.version.is_some())
    });
    qualified.or_else(|| in_namespace("default", rest))
}

fn redirect_to_clean_path(fission: &Fission, request: &Parts) -> Option<Response> {
    if fission.is_from(Release::V1_27) {
        return None;
    }
    let path = request.uri.path();
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let ending = if path.ends_with('/') && !segments.is_empty() {
        "/"
    } else {
        ""
    };
    let clean = format!("/{}{ending}", segments.join("/"));
    (clean != path).then(|| {
        let mut response = reply(301, "");
        set_header(
            response.headers_mut(),
            "location",
            &forward::with_query(&clean, request),
        );
        response
    })
}

fn log_in(fission: &Fission, body: &[u8]) -> Response {
    let login = match serde_json::from_slice::<Value>(body) {
        Ok(login) => login,
        Err(error) => return error_reply(400, &error.to_string()),
    };
    match fission
        .credentials
        .log_in(login.text("/username"), login.text("/password"))
    {
        Some(token) => text_reply(
            201,
            json!({"accesstoken": token, "tokentype": "Bearer"}).to_string(),
        ),
        None => error_reply(401, "unauthorized: invalid username or password"),
    }
}

fn version(fission: &Fission) -> Response {
    let build = json!({"GitCommit": "", "BuildDate": "", "Version": fission.settings.release});
    json_reply(
        200,
        &json!({"Build": build, "ServerTime": {"Timezone": "UTC", "CurrentTime": now()}}),
    )
}
