//! What a run prints. Standard output gets the plan, the manifests or the function's answer;
//! everything else goes to standard error.

use base64::prelude::{BASE64_STANDARD, Engine};
use fission_sdk::client::{Client, Response};
use fission_sdk::deploy::{Event, Plan, Report, RouteProof};
use fission_sdk::http::header::LOCATION;
use serde_json::{Value, json};

use crate::common::diagnostics;
use crate::common::outcome::{print, print_json, printable};
use crate::common::progress::Progress;
use crate::common::say::say;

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
        Event::Undoing { object, .. } => progress.line(&format!("undoing {object}")),
        _ => {}
    }
}

/// Names the target, and returns it as `--json` has it.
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

pub(crate) fn show_plan(plan: &Plan, target: Value, json: bool) {
    diagnostics::print(plan.diagnostics());
    if json {
        let mut json = json!(plan);
        json["target"] = target;
        print_json(&json)
    } else {
        print(printable(&format!("{plan}\n")))
    }
}

pub(crate) fn show_report(report: &Report) {
    diagnostics::print(&report.diagnostics);
    say!("{}", printable(&report.to_string()));
    for function in &report.proved_to_load {
        say!(
            "the code of {} is proved to load",
            printable(&function.name)
        );
    }
    for route in &report.routes {
        let methods: Vec<_> = route.methods.iter().map(|method| method.as_str()).collect();
        let state = if route.proof == RouteProof::NotVerified {
            "not verified"
        } else {
            "live"
        };
        say!(
            "route {} {} is {state}",
            methods.join(","),
            printable(&route.path)
        );
    }
}

/// Shows the function's reply, or with `as_json` returns `base` with that and the target added.
pub(crate) fn reply(
    mut base: Value,
    target: Value,
    reply: Option<&Response>,
    as_json: bool,
) -> Option<Value> {
    if !as_json {
        reply.into_iter().for_each(show_reply);
        return None;
    }
    base["target"] = target;
    base["response"] = json!(reply.map(|reply| {
        let headers = reply.headers().iter();
        let headers =
            headers.map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
        json!({
            "status": reply.status().as_u16(),
            "body": reply.text(),
            "body_base64": BASE64_STANDARD.encode(reply.body()),
            "headers": Vec::from_iter(headers),
        })
    }));
    Some(base)
}

fn show_reply(response: &Response) {
    say!("the function answered {}", response.status());
    for location in response.headers().get_all(LOCATION) {
        say!(
            "location: {}",
            printable(&String::from_utf8_lossy(location.as_bytes()))
        );
    }
    print(response.body());
    if !response.body().ends_with(b"\n") && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        print("\n");
    }
}
