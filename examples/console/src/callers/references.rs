//! Keeps a tenant's objects from referring to Fission's Secrets, or to another namespace.

use fission_sdk::types::{Function, MessageQueueTriggerSpec, QueueConsumer, is_dns_subdomain};
use serde_json::{Value, json};

use super::Caller;
use crate::failure::{Failure, Outcome};

impl Caller {
    /// Admits a Secret as a mount, a pull secret or a queue's secret.
    pub(crate) fn admit_secret(&self, name: &str) -> Outcome<()> {
        if !is_dns_subdomain(name) {
            return Err(Failure::bad_request(format!(
                "{name:?} is not the name of a Secret"
            )));
        }
        self.forbid_tenant(
            self.tenants.reserves_secret(name),
            format!("the Secret {name:?} is reserved for Fission"),
        )
    }

    /// Admits a function that another tool may have made, to be called, changed or copied.
    pub(crate) fn admit_function(&self, function: &Function) -> Outcome<()> {
        self.forbid_tenant(
            self.reaches_out(&json!(function.spec), false),
            "this function refers to another namespace or to a Secret that is reserved for Fission, so it can only be shown and deleted",
        )
    }

    fn reaches_out(&self, value: &Value, is_about_secret: bool) -> bool {
        match value {
            Value::String(name) => is_about_secret && self.tenants.reserves_secret(name),
            Value::Array(items) => items
                .iter()
                .any(|item| self.reaches_out(item, is_about_secret)),
            Value::Object(entries) => entries.iter().any(|(key, entry)| match key.as_str() {
                "namespace" => entry != "" && entry != self.namespace(),
                "name" => self.reaches_out(entry, is_about_secret),
                _ => self.reaches_out(entry, key.to_ascii_lowercase().contains("secret")),
            }),
            _ => false,
        }
    }

    pub(crate) fn admit_queue(&self, queue: &MessageQueueTriggerSpec) -> Outcome<()> {
        self.forbid_tenant(
            queue.consumer != Some(QueueConsumer::Keda),
            "a tenant's queue trigger must use KEDA: Fission's own consumer reads one broker for every namespace",
        )?;
        for (key, value) in &queue.metadata {
            // Each setting becomes a variable of the consumer's pod, and could replace the address that it calls.
            let name: String = key
                .to_ascii_lowercase()
                .matches(char::is_alphanumeric)
                .collect();
            let is_reserved = name.starts_with("fission")
                || name.ends_with("fromenv")
                || name.ends_with("proxy")
                || name == "httpendpoint";
            self.forbid_tenant(
                is_reserved || value.contains("$("),
                format!("the scaler setting {key:?} is not allowed"),
            )?;
        }
        queue
            .secret
            .iter()
            .try_for_each(|secret| self.admit_secret(secret))
    }
}
