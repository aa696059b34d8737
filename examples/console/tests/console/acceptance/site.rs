//! A console with two tenants, on the user's cluster or else on a sandbox.

use std::env;
use std::panic::{AssertUnwindSafe, resume_unwind};

use fission_sdk::sandbox::Sandbox;
use futures::FutureExt;
use serde_json::json;

use crate::support::{Api, Console, TOKEN, file_with, program, program_for, prometheus_for};

pub(super) const KUBECONFIG: &str = "FISSION_TEST_KUBECONFIG";

pub(super) struct Tenant {
    pub(super) api: Api,
    pub(super) namespace: String,
}

pub(super) struct Site {
    pub(super) operator: Api,
    pub(super) tenants: [Tenant; 2],
    /// Unique to the test. Whatever has it in its name is deleted afterwards.
    pub(super) name: String,
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("set {name} with {KUBECONFIG}"))
}

/// Runs `scenario`, and cleans up even if it fails.
pub(super) async fn on_site(scenario: impl AsyncFnOnce(&Site)) {
    let (mut command, namespaces, prometheus, _servers) = match env::var_os(KUBECONFIG) {
        Some(kubeconfig) => {
            let mut command = program();
            command.envs(env::vars().filter(|(name, _)| name.starts_with("FISSION_")));
            command.arg("--kubeconfig").arg(kubeconfig);
            let namespaces = setting("FISSION_TEST_TENANTS");
            let (first, second) = namespaces.split_once(',').expect("two namespaces: A,B");
            let namespaces = [first, second].map(str::to_owned);
            (
                command,
                namespaces,
                setting("FISSION_TEST_PROMETHEUS_URL"),
                None,
            )
        }
        None => {
            let sandbox = Sandbox::start().await.unwrap();
            let namespaces = ["ann", "bob"].map(str::to_owned);
            for namespace in &namespaces {
                sandbox.add_namespace(namespace, true).await.unwrap();
            }
            let server = prometheus_for(&sandbox).await;
            (
                program_for(&sandbox),
                namespaces,
                server.url.clone(),
                Some((sandbox, server)),
            )
        }
    };
    let token = |namespace: &str| format!("token-of-{namespace}");
    let tenants = namespaces
        .each_ref()
        .map(|it| json!({"token": token(it), "namespace": it}));
    let tenants = file_with(json!({"version": 1, "tenants": tenants}).to_string());
    command.env("FISSION_CONSOLE_TOKEN", TOKEN);
    command.args(["--prometheus", &prometheus, "--tenants"]);
    let console = Console::start(command.arg(tenants.path())).await;
    let site = Site {
        operator: console.api(TOKEN),
        tenants: namespaces.map(|namespace| Tenant {
            api: console.api(&token(&namespace)),
            namespace,
        }),
        name: std::iter::repeat_with(fastrand::lowercase)
            .take(10)
            .collect(),
    };
    let outcome = AssertUnwindSafe(scenario(&site)).catch_unwind().await;
    for Tenant { api, .. } in &site.tenants {
        for collection in ["functions", "packages", "environments"] {
            let names = api.names(collection).await;
            for name in names.iter().filter(|name| name.contains(&site.name)) {
                api.delete(&format!("{collection}/{name}"))
                    .await
                    .expect(200);
            }
        }
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}
