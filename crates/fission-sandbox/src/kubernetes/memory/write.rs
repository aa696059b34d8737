//! Create, replace, patch and delete.

use std::sync::Arc;

use http::HeaderValue;
use serde_json::{Value, json};

use super::store::Store;
use super::{Call, MemoryApi, schema};
use crate::json::{Fields as _, encoded, now};
use crate::kubernetes::refusal::Cause;
use crate::kubernetes::{Refusal, admission};
use crate::support::random_suffix;
use crate::wire::{Response, json_reply};

/// The metadata that only the server may change.
const SERVER_FIELDS: [&str; 6] = [
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/generation",
    "/metadata/resourceVersion",
    "/metadata/deletionTimestamp",
    "/metadata/deletionGracePeriodSeconds",
];

impl Call<'_> {
    pub(super) fn existing(&self, store: &Store) -> Result<Arc<Value>, Refusal> {
        let object = store.get(&self.resource.plural, &self.target.key());
        object.ok_or_else(|| self.resource.not_found(&self.target.name))
    }

    fn is_dry_run(&self) -> bool {
        !self.query.text("dryRun").is_empty()
    }

    fn is_for_status(&self) -> bool {
        self.target.subresource == "status"
    }

    fn conflict(&self, cause: &str) -> Refusal {
        self.resource.conflict(&self.target.name, cause)
    }

    /// Prunes and defaults an object, and returns the unknown fields of which to warn.
    fn decode(&self, object: &mut Value) -> Result<Vec<String>, Refusal> {
        self.check_address(object)?;
        self.resource.label(object);
        object.put("/metadata/namespace", self.target.namespace.as_str());
        let mut unknown = Vec::new();
        schema::normalize_metadata(object, &mut unknown);
        match &self.resource.definition {
            Some(definition) => schema::normalize(definition.schema(), object, "", &mut unknown),
            None if self.resource.kind == "Secret" => encode_string_data(object),
            None => {}
        }
        let warnings: Vec<_> = unknown
            .iter()
            .map(|field| format!("unknown field {field:?}"))
            .collect();
        match self.query.text("fieldValidation") {
            "Ignore" => Ok(Vec::new()),
            "Strict" if !warnings.is_empty() => {
                let (kind, error) = (
                    &self.resource.kind,
                    format!("strict decoding error: {}", warnings.join(", ")),
                );
                Err(match self.verb() {
                    "patch" => Refusal::invalid(
                        object,
                        &[Cause::new("patch", format!("Invalid value: {error}"))],
                    ),
                    _ => Refusal::new(
                        400,
                        format!("{kind} in version \"v1\" cannot be handled as a {kind}: {error}"),
                    ),
                })
            }
            _ => Ok(warnings),
        }
    }

    fn check_address(&self, object: &Value) -> Result<(), Refusal> {
        let Call {
            resource, target, ..
        } = self;
        let is_typed = object.text("/kind") == resource.kind
            && object.text("/apiVersion") == resource.api_version();
        let problem = if !object.is_object() || (resource.definition.is_some() && !is_typed) {
            "the kind and API version in the data do not match the expected ones"
        } else if resource.is_namespaced && !["", &target.namespace].contains(&object.namespace()) {
            "the namespace of the provided object does not match the namespace sent on the request"
        } else if !target.name.is_empty() && object.name() != target.name {
            "the name of the object does not match the name on the URL"
        } else {
            return Ok(());
        };
        Err(Refusal::new(400, problem))
    }

    fn check_preconditions(&self, old: &Value, uid: &str, version: &str) -> Result<(), Refusal> {
        if !uid.is_empty() && uid != old.uid() {
            let cause = format!(
                "Precondition failed: UID in precondition: {uid}, UID in object meta: {}",
                old.uid()
            );
            return Err(self.conflict(&cause));
        }
        if !version.is_empty() && version != old.version() {
            return Err(self.conflict(
                "the object has been modified; please apply your changes to the latest version and try again",
            ));
        }
        Ok(())
    }
}

impl MemoryApi {
    pub(super) fn create(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let (resource, mut object) = (call.resource, call.body()?);
        let warnings = call.decode(&mut object)?;
        if object.name().is_empty() && object.has("/metadata/generateName") {
            let name = format!(
                "{}{}",
                object.text("/metadata/generateName"),
                random_suffix()
            );
            object.put("/metadata/name", name);
        }
        let mut store = self.store.lock();
        let namespace = &call.target.namespace;
        if resource.is_namespaced
            && store
                .get("namespaces", &(String::new(), namespace.clone()))
                .is_none()
        {
            let refusal = Refusal::new(404, format!("namespaces {namespace:?} not found"));
            return Err(refusal.with_details(json!({"name": namespace, "kind": "namespaces"})));
        }
        admission::mutate(self.release, &mut object);
        if resource.has_status {
            object.discard("/status");
        }
        self.validate(call, &object, None)?;
        if !object.version().is_empty() && !call.is_dry_run() {
            return Err(Refusal::new(
                500,
                "resourceVersion should not be set on objects to be created",
            ));
        }
        if store.get(&resource.plural, &object.key()).is_some() {
            return Err(resource
                .refusal(409, object.name(), "already exists")
                .with_reason("AlreadyExists"));
        }
        SERVER_FIELDS
            .into_iter()
            .for_each(|pointer| object.discard(pointer));
        object.put("/metadata/uid", uuid::Uuid::new_v4().to_string());
        object.put("/metadata/creationTimestamp", now());
        object.put("/metadata/generation", 1);
        let object = if call.is_dry_run() {
            Arc::new(object)
        } else {
            store.save(&resource.plural, object)
        };
        drop(store);
        Ok(reply_with_warnings(201, &object, &warnings))
    }

    pub(super) fn replace(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let object = call.body()?;
        self.update(call, |_| Ok(object))
    }

    pub(super) fn patch(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let content_type = call
            .header("content-type")
            .split(';')
            .next()
            .unwrap_or_default();
        let is_merge = content_type == "application/merge-patch+json";
        if !is_merge && content_type != "application/json-patch+json" {
            return Err(Refusal::new(
                415,
                "the sandbox's in-memory API takes only merge patches and JSON patches",
            ));
        }
        let patch = call.body()?;
        self.update(call, |old| {
            let mut object = old.clone();
            if is_merge {
                json_patch::merge(&mut object, &patch);
            } else {
                let steps: json_patch::Patch = serde_json::from_value(patch)
                    .map_err(|error| Refusal::new(400, error.to_string()))?;
                json_patch::patch(&mut object, &steps)
                    .map_err(|error| Refusal::new(422, error.to_string()))?;
            }
            if call.is_for_status() {
                object.inherit("/metadata/uid", old);
            } else if object.uid() != old.uid() {
                return Err(Refusal::invalid(
                    old,
                    &[Cause::new(
                        "metadata.uid",
                        "Invalid value: field is immutable",
                    )],
                ));
            }
            Ok(object)
        })
    }

    fn update(
        &self,
        call: &Call<'_>,
        edit: impl FnOnce(&Value) -> Result<Value, Refusal>,
    ) -> Result<Response, Refusal> {
        let mut store = self.store.lock();
        let old = call.existing(&store)?;
        let mut object = edit(&old)?;
        let warnings = call.decode(&mut object)?;
        if object.version().is_empty() && call.resource.definition.is_some() {
            let cause = Cause::new(
                "metadata.resourceVersion",
                "Invalid value: 0: must be specified for an update",
            );
            return Err(Refusal::invalid(&object, &[cause]));
        }
        call.check_preconditions(&old, object.uid(), object.version())?;
        let object = self.successor(call, &old, object);
        self.validate(call, &object, Some(&old))?;
        let plural = &call.resource.plural;
        let object = if object == *old || call.is_dry_run() {
            Arc::new(object)
        } else if object.has("/metadata/deletionTimestamp")
            && object.items("/metadata/finalizers").is_empty()
        {
            store.remove(plural, object)
        } else {
            store.save(plural, object)
        };
        drop(store);
        Ok(reply_with_warnings(200, &object, &warnings))
    }

    /// What is stored when `sent` replaces `old`.
    fn successor(&self, call: &Call<'_>, old: &Value, mut sent: Value) -> Value {
        if call.is_for_status() {
            let mut object = old.clone();
            object.inherit("/status", &sent);
            return object;
        }
        admission::mutate(self.release, &mut sent);
        SERVER_FIELDS
            .into_iter()
            .for_each(|pointer| sent.inherit(pointer, old));
        if call.resource.has_status {
            sent.inherit("/status", old);
        }
        let differs =
            |(key, _): (&String, &Value)| key != "metadata" && sent.get(key) != old.get(key);
        if sent.members("").chain(old.members("")).any(differs) {
            sent.put("/metadata/generation", old.generation() + 1);
        }
        sent
    }

    fn validate(
        &self,
        call: &Call<'_>,
        object: &Value,
        old: Option<&Value>,
    ) -> Result<(), Refusal> {
        let mut causes = Vec::new();
        schema::check_metadata(object, &mut causes);
        if let Some(definition) = &call.resource.definition {
            schema::check(definition.schema(), object, "", &mut causes);
        }
        if !causes.is_empty() {
            return Err(Refusal::invalid(object, &causes));
        }
        if call.is_for_status() || call.resource.definition.is_none() {
            return Ok(());
        }
        admission::validate(self.release, object, old).map_err(|mut refusal| {
            if refusal.code == 403 {
                refusal.message = format!(
                    "admission webhook {:?} denied the request: {refusal}",
                    admission::WEBHOOK_NAME
                );
            }
            refusal
        })
    }

    pub(super) fn delete(&self, call: &Call<'_>) -> Result<Response, Refusal> {
        let options = if call.request.body().is_empty() {
            Value::Null
        } else {
            call.body()?
        };
        let is_dry_run = call.is_dry_run() || !options.items("/dryRun").is_empty();
        let mut store = self.store.lock();
        let mut object = Arc::unwrap_or_clone(call.existing(&store)?);
        let required = options.at("/preconditions");
        call.check_preconditions(
            &object,
            required.text("/uid"),
            required.text("/resourceVersion"),
        )?;
        if object.items("/metadata/finalizers").is_empty() {
            let mut details = call.resource.details(object.name());
            details.put("/uid", object.uid());
            if !is_dry_run {
                store.remove(&call.resource.plural, object);
            }
            let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details});
            return Ok(json_reply(200, &status));
        }
        if !object.has("/metadata/deletionTimestamp") {
            object.put("/metadata/deletionTimestamp", now());
            object.put("/metadata/deletionGracePeriodSeconds", 0);
            object.put("/metadata/generation", object.generation() + 1);
            if !is_dry_run {
                return Ok(json_reply(200, &store.save(&call.resource.plural, object)));
            }
        }
        Ok(json_reply(200, &object))
    }
}

fn encode_string_data(secret: &mut Value) {
    let entries = secret
        .members("/stringData")
        .map(|(key, text)| (format!("/data/{key}"), encoded(text.text(""))));
    for (pointer, data) in entries.collect::<Vec<_>>() {
        secret.put(&pointer, data);
    }
    secret.discard("/stringData");
}

fn reply_with_warnings(status: u16, object: &Value, warnings: &[String]) -> Response {
    let mut response = json_reply(status, object);
    for value in warnings
        .iter()
        .filter_map(|warning| HeaderValue::try_from(format!("299 - {warning:?}")).ok())
    {
        response.headers_mut().append("warning", value);
    }
    response
}
