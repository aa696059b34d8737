//! Finding what Fission's Helm chart installed: its namespace, Services, Secrets and settings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fission_types::{Credential, Error, ErrorKind, Result};
use serde_json::Value;

use super::{Cluster, Collection, SigningSecret, Verb, unless};
use crate::settings::{INSTALL_NAMESPACE, PASSWORD, SIGNING_SECRET, SIGNING_SECRET_NAME, USERNAME};

const USUAL_NAMESPACE: &str = "fission";
const USUAL_SIGNING_SECRET: &str = "fission-internal-auth";
const USUAL_USERNAME: &str = "admin";

/// The executor's environment variables, which hold the chart's settings.
pub(crate) struct Executor(BTreeMap<String, String>);

impl Executor {
    fn of(deployment: &Value) -> Self {
        let containers = deployment["spec"]["template"]["spec"]["containers"].as_array();
        let variables = (containers.into_iter().flatten())
            .filter_map(|container| container["env"].as_array())
            .flatten()
            .filter_map(|entry| Some((entry["name"].as_str()?, entry["value"].as_str()?)))
            .filter(|(_, value)| !value.is_empty());
        Self(
            variables
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

impl Cluster {
    /// Where Fission is installed.
    pub(crate) async fn install_namespace(&self) -> Result<Arc<String>> {
        let load = || async {
            let configured = self.settings.install_namespace.clone();
            match configured {
                Some(namespace) => Ok(namespace),
                None => self.find_install_namespace().await,
            }
        };
        self.install_namespace.get(load).await
    }

    async fn find_install_namespace(&self) -> Result<String> {
        let call = Collection::new("", "services", None).call(Verb::List)?;
        let call = call.query("labelSelector", "application=fission-storage");
        let services = unless(ErrorKind::Forbidden, self.api.items(&call).await)?;
        let found: BTreeSet<&str> = (services.iter().flatten())
            .filter_map(|service| service["metadata"]["namespace"].as_str())
            .collect();
        if found.len() > 1 {
            let names = Vec::from_iter(found).join(", ");
            let message = format!("Fission is installed in several namespaces: {names}");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help(format!("choose one with {INSTALL_NAMESPACE}")));
        }
        Ok(found.first().unwrap_or(&USUAL_NAMESPACE).to_string())
    }

    async fn installed(&self, group: &'static str, plural: &'static str) -> Result<Collection> {
        let namespace = self.install_namespace().await?;
        Ok(Collection::new(group, plural, Some(&namespace)))
    }

    pub(crate) async fn service(&self, name: &str) -> Result<Option<Value>> {
        let services = self.installed("", "services").await?;
        self.api.optional(&services.call_on(Verb::Get, name)?).await
    }

    /// The executor's settings, or `None` if this account cannot see them.
    pub(crate) async fn executor(&self) -> Result<Arc<Option<Executor>>> {
        self.executor.get(|| self.read_executor()).await
    }

    /// Like [`Self::executor`], for an answer that must not be stale.
    pub(crate) async fn read_executor(&self) -> Result<Option<Executor>> {
        let deployments = self.installed("apps", "deployments").await?;
        let call = deployments.call_on(Verb::Get, "executor")?;
        let deployment = unless(ErrorKind::Forbidden, self.api.optional(&call).await)?;
        Ok(deployment.flatten().as_ref().map(Executor::of))
    }

    pub(crate) async fn read_signing_secret(&self) -> Result<SigningSecret> {
        if let Some(secret) = &self.settings.signing_secret {
            return Ok(SigningSecret::Known(secret.clone()));
        }
        if let Some(name) = &self.settings.signing_secret_name {
            return self.signing_secret_named(name).await;
        }
        let usual = self.signing_secret_named(USUAL_SIGNING_SECRET).await?;
        if matches!(usual, SigningSecret::Absent)
            && let Some(executor) = &*self.executor().await?
            && let Some(name) = executor.variable(SIGNING_SECRET_NAME)
        {
            return self.signing_secret_named(name).await;
        }
        Ok(usual)
    }

    async fn signing_secret_named(&self, name: &str) -> Result<SigningSecret> {
        let read = async |secrets: Collection| {
            let call = secrets.call_on(Verb::Get, name)?.avoided_by(SIGNING_SECRET);
            let secret = self.api.optional(&call).await?;
            let value = secret.and_then(|secret| secret_value(&secret, "secret"));
            Ok::<_, Error>(value.map(|value| SigningSecret::Known(Credential::from(value))))
        };
        let refusal = match read(self.installed("", "secrets").await?).await {
            Err(error) if error.kind() == ErrorKind::Forbidden => error,
            original => return Ok(original?.unwrap_or(SigningSecret::Absent)),
        };
        // The chart copies the Secret into each namespace that Fission serves.
        let copy = read(Collection::core("secrets", &self.namespace)).await;
        let copy = unless(ErrorKind::Forbidden, copy)?.flatten();
        Ok(copy.unwrap_or(SigningSecret::Hidden(refusal)))
    }

    /// The router's username and password. They are read anew each time, since upgrades rotate them.
    pub(crate) async fn router_login(&self) -> Result<(String, Credential)> {
        let username = |stored: Option<String>| {
            let username = self.settings.username.clone().or(stored);
            username.unwrap_or_else(|| USUAL_USERNAME.to_owned())
        };
        if let Some(password) = &self.settings.password {
            return Ok((username(None), password.clone()));
        }
        let settings = format!("{USERNAME} and {PASSWORD}");
        let secrets = self.installed("", "secrets").await?;
        let call = secrets.call_on(Verb::Get, "router")?.avoided_by(&settings);
        let secret = self.api.optional(&call).await?.unwrap_or_default();
        let Some(password) = secret_value(&secret, "password") else {
            let message = "the router asks for a login, but no Secret `router` holds a password";
            return Err(Error::new(ErrorKind::Unauthorized, message)
                .with_help(format!("set {settings}, or {INSTALL_NAMESPACE}")));
        };
        let stored_username = secret_value(&secret, "username");
        Ok((username(stored_username), Credential::from(password)))
    }

    /// The login path that the chart configured, if this account can see it.
    pub(crate) async fn installed_login_path(&self) -> Result<Option<String>> {
        let config_maps = self.installed("", "configmaps").await?;
        let call = config_maps.call_on(Verb::Get, "feature-config")?;
        let features = unless(ErrorKind::Forbidden, self.api.optional(&call).await)?;
        Ok(features.flatten().and_then(|features| {
            // The chart encodes this value as a Secret's would be.
            let yaml = secret_value(&features, "config.yaml")?;
            let config: Value = serde_saphyr::from_str(&yaml).ok()?;
            Some(config["auth"]["authUriPath"].as_str()?.to_owned())
        }))
    }
}

fn secret_value(secret: &Value, key: &str) -> Option<String> {
    let bytes = STANDARD.decode(secret["data"][key].as_str()?.trim()).ok()?;
    String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.is_empty())
}
