//! What a change to a cluster prints. All but `--json` goes to standard error.

use fission_sdk::client::Client;
use fission_sdk::deploy::{Event, Report, RouteProof};
use serde_json::{Value, json};

use super::diagnostics;
use super::outcome::{one_line, printable};
use super::progress::Progress;
use super::say::say;

pub(crate) fn show_event(progress: &Progress, event: Event) {
    match event {
        Event::Packing {
            package,
            done,
            total,
            ..
        } => progress.bytes(&format!("packing {}", package.name), done, total),
        Event::Uploading {
            package,
            done,
            total,
            ..
        } => progress.bytes(&format!("uploading {}", package.name), done, total),
        Event::Building { package, .. } => progress.line(&format!("building {}", package.name)),
        Event::Calling { function, .. } => {
            progress.line(&format!("calling the new code of {}", function.name))
        }
        Event::AwaitingTurn { holder, .. } => {
            progress.line(&format!("waiting for the deploy by {holder}"))
        }
        Event::Proving { function, .. } => progress.line(&format!(
            "starting a copy of {} with the new code",
            function.name
        )),
        Event::AwaitingPods {
            object,
            wait,
            serves_new_code,
            ..
        } => {
            let state = if serves_new_code {
                "; the new code is serving"
            } else {
                ""
            };
            progress.line(&format!("{object}: waiting for {wait}{state}"))
        }
        Event::Releasing {
            function,
            share,
            calls,
            failures,
            ..
        } => {
            let rate = failures as f64 * 100.0 / calls.max(1) as f64;
            progress.line(&format!("{}: the new code has {share}% of the traffic, and failed {failures} of {calls} calls ({rate:.1}%)", function.name))
        }
        Event::Undoing { object, .. } => progress.line(&format!("undoing {object}")),
        _ => {}
    }
}

/// Prints the target, unless it is a throwaway sandbox, and returns it for `--json`.
pub(crate) fn target(client: &Client, is_throwaway: bool) -> Value {
    let (target, namespace) = (client.target(), client.namespace());
    if !is_throwaway {
        say!(
            "{}",
            printable(&format!("target: {target}, namespace {namespace}"))
        );
    }
    json!({"context": target.context, "server": target.server, "namespace": namespace, "sandbox": is_throwaway})
}

/// Prints a report. `router` is the base URL to show for routes that have no host.
pub(crate) fn show(report: &Report, router: Option<&str>) {
    diagnostics::print(&report.diagnostics);
    say!("{}", printable(&report.to_string()));
    for function in &report.proved_to_load {
        say!("the code of {} is proved to load", one_line(&function.name));
    }
    for route in &report.routes {
        let methods = Vec::from_iter(route.methods.iter().map(|method| method.as_str())).join(",");
        let state = if route.proof == RouteProof::NotVerified {
            "not verified"
        } else {
            "live"
        };
        let origin = route.host.as_ref().map(|host| format!("http://{host}"));
        let origin = origin
            .as_deref()
            .or(router)
            .map(|it| it.trim_end_matches('/'));
        let url = origin
            .map(|origin| format!(" at {origin}{}", route.path))
            .unwrap_or_default();
        say!(
            "{}",
            one_line(&format!("route {methods} {} is {state}{url}", route.path))
        );
    }
}
