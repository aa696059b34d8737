//! Finding what Fission's Helm chart installed: its namespace, Services, Secrets and settings.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fission_types::{Credential, Error, ErrorKind, Result};
use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{ConfigMap, EnvVar, Secret, Service};
use serde_json::Value;

use super::{Cluster, Collection, SigningSecret, unless};
use crate::Client;
use crate::settings::{INSTALL_NAMESPACE, PASSWORD, SIGNING_SECRET, SIGNING_SECRET_NAME, USERNAME};

const USUAL_NAMESPACE: &str = "fission";
const USUAL_SIGNING_SECRET: &str = "fission-internal-auth";
const USUAL_USERNAME: &str = "admin";

/// The environment variables of one Deployment of Fission's Helm chart, which hold the chart's settings.
pub struct Component(Vec<EnvVar>);

impl Component {
    fn of(deployment: Deployment) -> Self {
        // The spec is optional in the types of some Kubernetes versions, and required in others.
        let spec: Option<DeploymentSpec> = deployment.spec.into();
        let pod = spec.and_then(|spec| spec.template.spec);
        let containers = pod.unwrap_or_default().containers.into_iter();
        Self(containers.flat_map(|found| found.env).flatten().collect())
    }

    /// Reads the Deployment `name` in Fission's namespace. `None` if it is absent, or this account may not read it.
    ///
    /// # Errors
    ///
    /// `Unavailable`, `Timeout` or `Unauthorized`.
    pub async fn read(client: &Client, name: &str) -> Result<Option<Self>> {
        match client.cluster() {
            Some(cluster) => cluster.read_component(name).await,
            None => Ok(None),
        }
    }

    /// The value of a variable, unless it is absent or blank.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.entry(name)?.value.as_deref();
        value.filter(|value| !value.is_empty())
    }

    /// The Secret that a variable is taken from.
    fn secret_of(&self, name: &str) -> Option<String> {
        let source = self.entry(name)?.value_from.as_ref()?;
        Some(source.secret_key_ref.as_ref()?.name.clone())
    }

    fn entry(&self, name: &str) -> Option<&EnvVar> {
        self.0.iter().rfind(|variable| variable.name == name)
    }
}

/// Leaves out the values, since a variable may hold a credential.
impl std::fmt::Debug for Component {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Component").finish_non_exhaustive()
    }
}

impl Cluster {
    /// The namespace that Fission is installed in, or `fission` if that cannot be found out.
    pub(crate) async fn install_namespace(&self) -> Result<String> {
        let found = self.known_install_namespace().await?;
        Ok(found.unwrap_or_else(|| USUAL_NAMESPACE.to_owned()))
    }

    pub(crate) async fn known_install_namespace(&self) -> Result<Option<String>> {
        if let Some(namespace) = &self.settings.install_namespace {
            return Ok(Some(namespace.clone()));
        }
        let found = self.install_namespace.get(|| self.find_install_namespace());
        Ok(Option::clone(&*found.await?))
    }

    async fn find_install_namespace(&self) -> Result<Option<String>> {
        let everywhere = Collection::all::<Service>();
        let listing = self.api.list(&everywhere, "application=fission-storage");
        let services: Option<Vec<Service>> = unless(ErrorKind::Forbidden, listing.await)?;
        let found: BTreeSet<&str> = (services.iter().flatten())
            .filter_map(|service| service.metadata.namespace.as_deref())
            .collect();
        if found.len() > 1 {
            let names = Vec::from_iter(found).join(", ");
            let message = format!("Fission is installed in several namespaces: {names}");
            return Err(Error::new(ErrorKind::InvalidInput, message)
                .with_help(format!("choose one with {INSTALL_NAMESPACE}")));
        }
        Ok(found.first().map(ToString::to_string))
    }

    async fn installed<K: k8s_openapi::Resource>(&self) -> Result<Collection> {
        let namespace = self.install_namespace().await?;
        Ok(Collection::namespaced::<K>(&namespace))
    }

    pub(crate) async fn service(&self, name: &str) -> Result<Option<Service>> {
        let services = self.installed::<Service>().await?;
        self.api.get(&services, name).await
    }

    /// The executor's settings, or `None` if this account cannot see them.
    pub(crate) async fn executor(&self) -> Result<Arc<Option<Component>>> {
        self.executor.get(|| self.read_component("executor")).await
    }

    pub(crate) async fn read_component(&self, name: &str) -> Result<Option<Component>> {
        let deployments = self.installed::<Deployment>().await?;
        let deployment = self.api.get(&deployments, name).await;
        let deployment = unless(ErrorKind::Forbidden, deployment)?.flatten();
        Ok(deployment.map(Component::of))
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
            let secret = self
                .api
                .get(&secrets.avoided_by(SIGNING_SECRET), name)
                .await?;
            let value = secret.and_then(|secret| secret_value(&secret, "secret"));
            Ok::<_, Error>(value.map(|value| SigningSecret::Known(Credential::from(value))))
        };
        let refusal = match read(self.installed::<Secret>().await?).await {
            Err(error) if error.kind() == ErrorKind::Forbidden => error,
            original => return Ok(original?.unwrap_or(SigningSecret::Absent)),
        };
        // The chart copies the Secret into each namespace that Fission serves.
        let copy = read(Collection::namespaced::<Secret>(&self.namespace)).await;
        let copy = unless(ErrorKind::Forbidden, copy)?.flatten();
        Ok(copy.unwrap_or(SigningSecret::Hidden(refusal)))
    }

    /// The router's username and password. They are not cached, since a Helm upgrade rotates them.
    pub(crate) async fn router_login(&self) -> Result<(String, Credential)> {
        let username = |stored: Option<String>| {
            let username = self.settings.username.clone().or(stored);
            username.unwrap_or_else(|| USUAL_USERNAME.to_owned())
        };
        if let Some(password) = &self.settings.password {
            return Ok((username(None), password.clone()));
        }
        let settings = format!("{USERNAME} and {PASSWORD}");
        let secrets = self.installed::<Secret>().await?.avoided_by(&settings);
        let router = self.read_component("router").await?;
        let name = router.and_then(|router| router.secret_of("AUTH_PASSWORD"));
        let name = name.as_deref().unwrap_or("router");
        let secret = self.api.get(&secrets, name).await;
        let secret = secret
            .map_err(|error| self.explain_unused_addresses(error))?
            .unwrap_or_default();
        let Some(password) = secret_value(&secret, "password") else {
            let message =
                format!("the router asks for a login, but no Secret `{name}` holds a password");
            return Err(Error::new(ErrorKind::Unauthorized, message)
                .with_help(format!("set {settings}, or {INSTALL_NAMESPACE}")));
        };
        let stored_username = secret_value(&secret, "username");
        Ok((username(stored_username), Credential::from(password)))
    }

    /// The login path that the chart configured, if this account can see it.
    pub(crate) async fn installed_login_path(&self) -> Result<Option<String>> {
        let config_maps = self.installed::<ConfigMap>().await?;
        let features = self.api.get(&config_maps, "feature-config").await;
        let features = unless(ErrorKind::Forbidden, features)?.flatten();
        Ok(features.and_then(login_path))
    }
}

fn login_path(features: ConfigMap) -> Option<String> {
    // The chart base64-encodes this value, although it is in a ConfigMap.
    let encoded = features.data?.remove("config.yaml")?;
    let yaml = String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok()?;
    let config: Value = serde_saphyr::from_str(&yaml).ok()?;
    Some(config["auth"]["authUriPath"].as_str()?.to_owned())
}

fn secret_value(secret: &Secret, key: &str) -> Option<String> {
    let text = str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()?;
    (!text.is_empty()).then(|| text.to_owned())
}
