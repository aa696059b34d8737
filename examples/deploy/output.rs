//! What a run prints. Standard output gets the plan, the manifests or the function's answer;
//! everything else goes to standard error.

use fission_sdk::client::Response;
use fission_sdk::deploy::{Event, Plan, Report, RouteProof};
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

pub(crate) fn show_plan(plan: &Plan, json: bool) {
    diagnostics::print(plan.diagnostics());
    if json {
        print_json(&json!(plan))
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

pub(crate) fn show_answer(response: &Response) {
    say!("the function answered {}", response.status());
    print(response.body());
    if !response.body().ends_with(b"\n") && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
        print("\n");
    }
}

pub(crate) fn to_json(report: &Report, response: Option<&Response>) -> Value {
    let mut value = json!(report);
    value["response"] = json!(
        response
            .map(|response| json!({"status": response.status().as_u16(), "body": response.text()}))
    );
    value
}
