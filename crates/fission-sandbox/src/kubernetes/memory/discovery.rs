//! Discovery, OpenAPI and the other paths that name no resource.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::catalog::Resource;
use crate::json::Fields as _;
use crate::wire::{Response, json_reply, page_not_found, text_reply};

const SHORT_NAMES: [(&str, &str); 6] = [
    ("configmaps", "cm"),
    ("functions", "fn"),
    ("namespaces", "ns"),
    ("packages", "pkg"),
    ("pods", "po"),
    ("services", "svc"),
];

pub(super) fn answer(resources: &[Arc<Resource>], path: &str) -> Response {
    let groups = resources.iter().map(|resource| resource.group);
    let groups: BTreeSet<_> = groups.filter(|group| !group.is_empty()).collect();
    let segments: Vec<_> = path
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    let document = match segments.as_slice() {
        ["healthz" | "livez" | "readyz"] => return text_reply(200, "ok"),
        ["version"] => version(),
        ["api"] => {
            json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})
        }
        ["api", "v1"] => resource_list(resources, "", "v1"),
        ["apis"] => {
            let groups: Value = groups.into_iter().map(api_group).collect();
            json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
        }
        ["apis", group] if groups.contains(group) => api_group(group),
        ["apis", group, "v1"] if groups.contains(group) => {
            resource_list(resources, group, &format!("{group}/v1"))
        }
        ["openapi", "v3"] => {
            let paths = ["api/v1", "apis/fission.io/v1"].map(|path| {
                (
                    path,
                    json!({"serverRelativeURL": format!("/openapi/v3/{path}")}),
                )
            });
            json!({"paths": Value::from_iter(paths)})
        }
        ["openapi", "v3", "api", "v1"] => openapi(resources, ""),
        ["openapi", "v3", "apis", "fission.io", "v1"] => openapi(resources, "fission.io"),
        _ => return page_not_found(),
    };
    json_reply(200, &document)
}

fn version() -> Value {
    json!({
        "major": "1", "minor": "34", "gitVersion": "v1.34.0-sandbox", "gitCommit": "", "gitTreeState": "",
        "buildDate": "", "goVersion": "", "compiler": "", "platform": "",
    })
}

fn api_group(name: &str) -> Value {
    let version = json!({"groupVersion": format!("{name}/v1"), "version": "v1"});
    json!({"kind": "APIGroup", "apiVersion": "v1", "name": name, "versions": [version], "preferredVersion": version})
}

fn resource_list(resources: &[Arc<Resource>], group: &str, group_version: &str) -> Value {
    let mut entries = Vec::new();
    for resource in resources.iter().filter(|resource| resource.group == group) {
        let entry = |name: &str, singular: &str, verbs: &[&str]| {
            json!({
                "name": name, "singularName": singular, "kind": resource.kind,
                "namespaced": resource.is_namespaced, "verbs": verbs,
            })
        };
        let verbs = [
            "create", "delete", "get", "list", "patch", "update", "watch",
        ];
        let mut main = entry(&resource.plural, &resource.kind.to_lowercase(), &verbs);
        let short_name = SHORT_NAMES
            .iter()
            .find(|(plural, _)| *plural == resource.plural);
        main.put(
            "/shortNames",
            Value::from_iter(short_name.map(|(_, name)| *name)),
        );
        entries.push(main);
        if resource.has_status {
            entries.push(entry(
                &format!("{}/status", resource.plural),
                "",
                &["get", "patch", "update"],
            ));
        }
    }
    json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": group_version, "resources": entries})
}

/// The schemas, and the one operation from which kubectl learns that the server validates fields.
fn openapi(resources: &[Arc<Resource>], group: &str) -> Value {
    let (mut schemas, mut paths) = (Map::new(), Map::new());
    for resource in resources.iter().filter(|resource| resource.group == group) {
        let kind = json!({"group": group, "version": "v1", "kind": resource.kind});
        if let Some(definition) = &resource.definition {
            let mut schema = definition.schema().clone();
            schema.put("/x-kubernetes-group-version-kind", json!([kind]));
            schemas.insert(format!("io.fission.v1.{}", resource.kind), schema);
        }
        let patch = json!({"patch": {
            "x-kubernetes-group-version-kind": kind,
            "parameters": [{"name": "fieldValidation", "in": "query", "schema": {"type": "string"}}],
        }});
        paths.insert(format!("/{}/{{name}}", resource.plural), patch);
    }
    json!({
        "openapi": "3.0.0",
        "info": {"title": "Kubernetes CRD Swagger", "version": "v0.1.0"},
        "paths": paths,
        "components": {"schemas": schemas},
    })
}
