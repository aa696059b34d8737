//! States that users have on disk. The samples under `tests/frozen` never change.

use fission_sdk::package::Digest;
use serde_json::{Map, Value, json};

use super::to_json;
use crate::resources::{RESOURCES, named};
use crate::state::{OnDisk, Private, STATE_VERSION, upgrade};

fn upgraded(type_name: &str, version: i64, stored: &Value) -> Value {
    let resource = named(type_name).unwrap();
    to_json(
        resource,
        &upgrade(resource, version, stored.to_string().as_bytes()).unwrap(),
    )
}

#[test]
fn version_0_keeps_its_values_and_gains_the_defaults() {
    let frozen: Map<String, Value> =
        serde_json::from_str(include_str!("../../tests/frozen/state-0.json")).unwrap();
    let gained = json!({
        "fission_environment": {"grace_period": null, "keep_archive": false, "variables": null, "check": true},
        "fission_package": {"namespace": "shop", "check": true},
        "fission_function": {"concurrency": 500, "requests_per_pod": 1, "image": null, "port": null},
        "fission_http_trigger": {"prefix": null, "keep_prefix": false, "ingress_host": null},
    });
    assert_eq!(frozen.len(), 4);
    for (type_name, stored) in frozen {
        let mut expected = stored.as_object().unwrap().clone();
        expected.extend(gained[&type_name].as_object().unwrap().clone());
        let state = upgraded(&type_name, 0, &stored);
        expected.iter().for_each(|(name, value)| {
            assert_eq!(state.get(name), Some(value), "{type_name} {name}")
        });
    }
}

#[test]
fn version_1_is_read_as_it_was_written() {
    let frozen: Value =
        serde_json::from_str(include_str!("../../tests/frozen/state-1.json")).unwrap();
    for resource in RESOURCES.iter() {
        let (stored, type_name) = (&frozen[resource.type_name], resource.type_name);
        let state = upgraded(type_name, 1, stored);
        stored
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| {
                assert_eq!(state.get(name), Some(value), "{type_name} {name}")
            });
    }
}

#[test]
fn an_id_is_made_from_namespace_and_name() {
    let state = upgraded(
        "fission_environment",
        0,
        &json!({"id": "hello", "name": "hello", "namespace": "shop", "dropped": 1}),
    );
    assert_eq!(state["id"], "shop/hello");
}

#[test]
fn a_newer_or_damaged_state_is_refused() {
    let resource = named("fission_package").unwrap();
    assert_eq!(
        upgrade(resource, STATE_VERSION + 1, b"{}")
            .err()
            .unwrap()
            .summary,
        "State is too new"
    );
    assert_eq!(
        upgrade(resource, 0, b"").err().unwrap().summary,
        "Unreadable state"
    );
}

#[test]
fn the_private_note_keeps_its_format() {
    let digest = Digest::of("");
    let stored = format!(
        r#"{{"deployed":"{digest}","is_unsettled":true,"on_disk":{{"origin":"{digest}","digest":null}}}}"#
    );
    let note = Private {
        deployed: Some(digest),
        is_unsettled: true,
        on_disk: Some(OnDisk {
            origin: digest,
            digest: None,
        }),
        ..Private::default()
    };
    assert_eq!(String::from_utf8(note.encode()).unwrap(), stored);
    assert_eq!(Private::decode(stored.as_bytes()), note);
    for foreign in ["", "null", r#"{"schema_version":"0"}"#] {
        assert_eq!(Private::decode(foreign.as_bytes()), Private::default());
    }
}

#[test]
fn stored_variables_gain_their_revisions_without_a_refresh() {
    let state = upgraded(
        "fission_environment",
        1,
        &json!({"id": "shop/a", "variables": {"A": "b"}}),
    );
    assert_eq!(state["variable_revisions"], json!({"A": 1}));
}
