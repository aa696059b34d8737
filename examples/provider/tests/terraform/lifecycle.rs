//! Creating, updating, replacing and destroying, and changes that someone else makes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fission_sdk::client::Invocation;
use fission_sdk::types::Kind;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tonic::codegen::http::Response;

use crate::cluster::{RUNTIME, SANDBOX, wait_until};
use crate::workspace::{SHELL, Workspace, stack};

with_both_tools!(
    an_edit_is_planned_and_served,
    slow_calls_survive_an_update,
    drift_is_repaired,
    what_cannot_change_in_place_is_replaced,
    every_attribute_reaches_the_cluster,
);

fn an_edit_is_planned_and_served(workspace: Workspace) {
    let cluster = &workspace.cluster;
    // Spelled-out names give Terraform no order to keep.
    let second = "resource \"fission_function\" \"second\" {\n name = \"second\"\n environment = \"hello\"\n package_name = \"hello\"\n executor_type = \"newdeploy\"\n min_scale = 2\n}\n";
    workspace.configure(&(stack("hello", SHELL, "code_path = \"hello.sh\"", "") + second));
    workspace.write("hello.sh", "echo one");
    let answers = || {
        [
            cluster.call("/hello"),
            cluster.answer(Invocation::function("second")),
        ]
    };

    // The shell's runtime loads nothing ahead of a call.
    let unproved =
        ["hello", "second"].map(|name| format!("fission_function.{name} package_name: Not proved"));
    assert_eq!(workspace.apply().diagnostics("warning"), unproved);
    assert_eq!(answers(), ["one", "one"]);
    let defaults = [
        (
            "fission_environment.hello",
            json!({"version": 3, "poolsize": 3, "grace_period": null, "builder_command": null}),
        ),
        (
            "fission_package.hello",
            json!({"deploy_type": "literal", "build_status": "none", "id": format!("{}/hello", cluster.namespace)}),
        ),
        (
            "fission_function.hello",
            json!({"executor_type": "poolmgr", "entrypoint": "", "max_scale": 1, "uid": cluster.get(Kind::Function, "hello").uid()}),
        ),
        (
            "fission_function.second",
            json!({"min_scale": 2, "max_scale": 2}),
        ),
        (
            "fission_http_trigger.hello",
            json!({"methods": ["GET"], "create_ingress": false, "namespace": cluster.namespace}),
        ),
    ];
    for (address, expected) in &defaults {
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| {
                assert_eq!(
                    workspace.attribute(address, name),
                    *value,
                    "{address} {name}"
                )
            });
    }
    workspace.assert_settled();

    workspace.write("hello.sh", "echo two");
    assert_eq!(
        workspace
            .run(&["plan", "-json", "-out=saved"])
            .succeeded()
            .changes(),
        ["update fission_package.hello"]
    );
    workspace.write("hello.sh", "echo unreviewed");
    workspace
        .run(&["apply", "-json", "saved"])
        .refused(&["fission_package.hello code_path: The code changed after the plan"]);
    assert_eq!(answers(), ["one", "one"]);

    workspace.write("hello.sh", "echo two");
    workspace.apply();
    assert_eq!(answers(), ["two", "two"]);
    assert_eq!(
        workspace.attribute("fission_package.hello", "code_hash"),
        cluster.code("hello", "deployment").digest().to_string()
    );
    workspace.assert_settled();
    workspace.destroy();
}

/// The same calls to an environment with no grace period are cut, so this test can fail.
fn slow_calls_survive_an_update(workspace: Workspace) {
    const CALLS: usize = 30;
    let cluster = &workspace.cluster;
    let (running, release) = (Arc::new(AtomicUsize::new(0)), CancellationToken::new());
    let (counter, released) = (Arc::clone(&running), release.clone());
    SANDBOX.register_runtime(format!("slow-{}", cluster.namespace), move |call| {
        let (code, released) = (
            std::fs::read(call.code().unwrap()).unwrap(),
            released.clone(),
        );
        counter.fetch_add(1, Ordering::SeqCst);
        async move {
            released.cancelled().await;
            Response::new(code)
        }
    });
    let slow = |name, grace| {
        stack(
            name,
            &format!("image = \"slow-NAMESPACE\"\n{grace}"),
            "code_path = \"answer\"",
            "function_timeout = 300",
        )
    };
    workspace.configure(&(slow("patient", "") + &slow("abrupt", "grace_period = 0")));
    workspace.write("answer", "old");
    workspace.apply();

    let start_calls = |name: &str| -> Vec<_> {
        let call = |_| {
            let (router, path) = (
                cluster.client.router(),
                format!("/{}/{name}", cluster.namespace),
            );
            RUNTIME.spawn(async move {
                router
                    .invoke(Invocation::route(path))
                    .await
                    .is_ok_and(|reply| reply.text() == "old")
            })
        };
        (0..CALLS).map(call).collect()
    };
    let calls = [start_calls("patient"), start_calls("abrupt")];
    wait_until("every call has reached its function", || {
        running.load(Ordering::SeqCst) == 2 * CALLS
    });
    workspace.write("answer", "new");
    workspace.apply();
    // Earlier releases let busy pods finish.
    let cuts_calls = SANDBOX.release() >= fission_sdk::types::Release::V1_25;
    wait_until("the pod with no grace period is gone", || {
        !cuts_calls || calls[1].iter().all(|call| call.is_finished())
    });
    release.cancel();

    let [patient, abrupt] = calls.map(|calls| {
        calls
            .into_iter()
            .map(|call| usize::from(RUNTIME.block_on(call).unwrap()))
            .sum::<usize>()
    });
    assert_eq!(
        (patient, abrupt),
        (CALLS, if cuts_calls { 0 } else { CALLS })
    );
    assert_eq!(cluster.call("/patient"), "new");
}

fn drift_is_repaired(workspace: Workspace) {
    let cluster = &workspace.cluster;
    let package = "code_path = \"hello.sh\"";
    let pinned = stack(
        "pinned",
        SHELL,
        &format!("{package}\ncode_hash = \"v1\""),
        "",
    );
    workspace
        .configure(&(stack("hello", SHELL, package, "resource_limits = { cpu = 0.5 }") + &pinned));
    workspace.write("hello.sh", "echo ours");
    workspace.apply();

    cluster.edit(Kind::Environment, "hello", "/spec/poolsize", json!(7));
    cluster.edit(Kind::Function, "pinned", "/spec/functionTimeout", json!(5));
    // Fission's controllers respell quantities whenever they write a function.
    cluster.edit(
        Kind::Function,
        "hello",
        "/spec/resources/limits/cpu",
        json!("500m"),
    );
    for name in ["hello", "pinned"] {
        cluster.edit(
            Kind::Package,
            name,
            "/spec/deployment",
            json!({"type": "literal", "literal": STANDARD.encode("echo theirs")}),
        );
    }
    assert_eq!(cluster.call("/hello"), "theirs");
    cluster.edit(
        Kind::Package,
        "hello",
        "/spec/deployment",
        json!({"type": "url", "url": "http://127.0.0.1:1/never-fetched"}),
    );
    cluster.delete(Kind::HttpTrigger, "hello");

    let repairs = [
        "create fission_http_trigger.hello",
        "update fission_environment.hello",
        "update fission_function.pinned",
        "update fission_package.hello",
        "update fission_package.pinned",
    ];
    assert_eq!(workspace.apply().changes(), repairs);
    assert_eq!(
        [cluster.call("/hello"), cluster.call("/pinned")],
        ["ours", "ours"]
    );
    assert_eq!(
        cluster.field(Kind::Environment, "hello", "/spec/poolsize"),
        3
    );
    assert_eq!(
        cluster.field(Kind::Function, "pinned", "/spec/functionTimeout"),
        60
    );

    // The user's own hash decides when code is deployed.
    workspace.write("hello.sh", "echo edited");
    cluster.delete(Kind::Package, "hello");
    assert_eq!(
        workspace.apply().changes(),
        ["create fission_package.hello"]
    );
    assert_eq!(
        [cluster.call("/hello"), cluster.call("/pinned")],
        ["edited", "ours"]
    );
    workspace.reconfigure("\"v1\"", "\"v2\"");
    assert_eq!(
        workspace.apply().changes(),
        ["update fission_package.pinned"]
    );
    assert_eq!(cluster.call("/pinned"), "edited");
}

fn what_cannot_change_in_place_is_replaced(workspace: Workspace) {
    let (package, deployed) = ("code_path = \"hello.sh\"", "executor_type = \"newdeploy\"");
    let stacks = [
        stack(
            "versioned",
            &format!("{SHELL}\nversion = 2"),
            package,
            deployed,
        ),
        stack("moved", SHELL, package, deployed),
    ];
    workspace.configure(&stacks.concat());
    workspace.write("hello.sh", "echo one");
    workspace.apply();

    workspace.reconfigure("version = 2", "version = 3");
    workspace.reconfigure(
        "environment = fission_environment.moved.name",
        "environment = fission_environment.versioned.name",
    );
    workspace.reconfigure(
        "name = \"moved\"\n  function",
        "name = \"renamed\"\n  function",
    );
    let changes = [
        "replace fission_environment.versioned",
        "replace fission_http_trigger.moved",
        "update fission_function.moved",
        "update fission_package.moved",
    ];
    assert_eq!(workspace.apply().changes(), changes);

    // A Deployment that still selected the old environment would never take up new code.
    workspace.write("hello.sh", "echo two");
    assert_eq!(
        workspace.apply().changes(),
        [
            "update fission_package.moved",
            "update fission_package.versioned"
        ]
    );
    assert_eq!(
        [
            workspace.cluster.call("/versioned"),
            workspace.cluster.call("/moved")
        ],
        ["two", "two"]
    );
}

fn every_attribute_reaches_the_cluster(workspace: Workspace) {
    let cluster = &workspace.cluster;
    SANDBOX.register_runtime("web-server", |_| async { Response::new("container") });
    cluster.create_mountables("settings");
    workspace.configure(include_str!("everything.tf"));
    workspace.write("hello.sh", "echo hello");
    workspace.apply();
    workspace.assert_settled();

    let expected: Vec<(String, String, String, serde_json::Value)> = serde_json::from_str(
        &include_str!("everything.json").replace("NAMESPACE", &cluster.namespace),
    )
    .unwrap();
    for (kind, name, pointer, value) in expected {
        assert_eq!(
            cluster.field(Kind::from_exact(&kind).unwrap(), &name, &pointer),
            value,
            "{kind} {name} {pointer}"
        );
    }
    assert_eq!(cluster.call("/web"), "container");

    // A canary's steps are no drift, and an update of the trigger does not take them back.
    let split = format!("split-{}", cluster.namespace);
    let weights = "/spec/functionref/functionweights";
    cluster.edit(
        Kind::HttpTrigger,
        &split,
        weights,
        json!({"full": 40, "web": 60}),
    );
    workspace.reconfigure("keep_prefix         = true", "");
    assert_eq!(
        workspace.apply().changes(),
        ["update fission_http_trigger.split"]
    );
    assert_eq!(
        cluster.field(Kind::HttpTrigger, &split, weights),
        json!({"full": 40, "web": 60})
    );
    cluster.edit(
        Kind::HttpTrigger,
        &split,
        weights,
        json!({"full": 90, "web": 10}),
    );

    // Importing all of it gives the same state, but for what only the configuration knows.
    let state: serde_json::Value =
        serde_json::from_str(&workspace.read("terraform.tfstate")).unwrap();
    let import = |resource: &serde_json::Value| {
        let (kind, label) = (
            resource["type"].as_str().unwrap(),
            resource["name"].as_str().unwrap(),
        );
        format!(
            "import {{\n to = {kind}.{label}\n id = {}\n}}\n",
            resource["instances"][0]["attributes"]["id"]
        )
    };
    workspace.write(
        "imports.tf",
        state["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(import)
            .collect::<String>(),
    );
    std::fs::remove_file(workspace.path("terraform.tfstate")).unwrap();
    let mut changes = workspace.apply().saying("10 imported").changes();
    changes.retain(|change| !change.starts_with("import ") && !change.starts_with("noop "));
    assert_eq!(
        changes,
        [
            "update fission_http_trigger.web",
            "update fission_package.full"
        ],
        "only a path and empty values differ"
    );
    workspace.destroy();
}
