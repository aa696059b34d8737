//! Taking over from the earlier provider.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fission_sdk::types::Kind;
use serde_json::{Value, json};

use crate::workspace::{SHELL, SOURCE, Workspace, stack};

with_both_tools!(version_0_upgrades_without_replacing);

fn version_0_upgrades_without_replacing(mut workspace: Workspace) {
    let cluster = &workspace.cluster;
    let (hello, route) = (
        cluster.reference("hello"),
        format!("/{}/hello", cluster.namespace),
    );
    let execution = json!({"StrategyType": "execution", "ExecutionStrategy": {"ExecutorType": "poolmgr", "MinScale": 0, "MaxScale": 1}});
    let objects = [
        (
            Kind::Environment,
            json!({"version": 3, "poolsize": 3, "runtime": {"image": "ghcr.io/fission/binary-env"}}),
        ),
        (
            Kind::Package,
            json!({"environment": hello, "deployment": {"type": "literal", "literal": STANDARD.encode("echo earlier")}}),
        ),
        (
            Kind::Function,
            json!({"environment": hello, "package": {"packageref": hello}, "InvokeStrategy": execution, "functionTimeout": 60, "idletimeout": 120}),
        ),
        (
            Kind::HttpTrigger,
            json!({"functionref": {"type": "name", "name": "hello"}, "relativeurl": route, "methods": ["GET"]}),
        ),
    ];
    let kinds = objects.map(|(kind, spec)| {
        cluster.create(kind, "hello", spec);
        kind
    });
    let uids = || kinds.map(|kind| cluster.field(kind, "hello", "/metadata/uid"));
    let (before, archive) = (
        uids(),
        cluster.field(Kind::Package, "hello", "/spec/deployment"),
    );

    let frozen = include_str!("../frozen/state-0.json")
        .replace("\"shop\"", &format!("{:?}", cluster.namespace))
        .replace("shop/", &format!("{}/", cluster.namespace));
    let frozen: Value = serde_json::from_str(&frozen).unwrap();
    let resource = |(kind, uid): (&str, &Value)| {
        let mut attributes = frozen[kind].clone();
        attributes["uid"] = uid.clone();
        let instances = json!([{"schema_version": 0, "attributes": attributes, "private": STANDARD.encode("null")}]);
        json!({"mode": "managed", "type": kind, "name": "hello", "provider": format!("provider[{SOURCE:?}]"), "instances": instances})
    };
    let types = [
        "fission_environment",
        "fission_package",
        "fission_function",
        "fission_http_trigger",
    ];
    let resources: Vec<_> = types.into_iter().zip(&before).map(resource).collect();
    workspace.write("terraform.tfstate", json!({"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "earlier", "resources": resources}).to_string());
    workspace.configure(&stack("hello", SHELL, "source_dir = \"src\"", ""));
    workspace.write("src/main.sh", "echo earlier");
    // The earlier provider may have had another idea of the default namespace.
    workspace.variables.remove("FISSION_DEFAULT_NAMESPACE");

    // The environment gains its grace period, and the package today's kind of hash.
    assert_eq!(
        workspace.apply().changes(),
        [
            "update fission_environment.hello",
            "update fission_package.hello"
        ]
    );
    assert_eq!(
        (
            uids(),
            cluster.field(Kind::Package, "hello", "/spec/deployment")
        ),
        (before, archive)
    );
    assert_eq!(
        workspace.instance("fission_function.hello")["schema_version"],
        1
    );
    assert_eq!(cluster.call("/hello"), "earlier");
    workspace.assert_settled();
}
