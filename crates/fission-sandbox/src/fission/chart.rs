//! The objects that Fission's Helm chart installs, from which a client discovers addresses and credentials.

use std::net::SocketAddr;

use fission_types::Release;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::Fission;
use super::credentials::USERNAME;
use super::pods::{Health, pod_status};
use super::router::LOGIN_PATH;
use crate::json::{Fields as _, encoded};
use crate::kubernetes::{Collection, Refusal};
use crate::support::random_suffix;
use crate::traffic::Service;

pub(crate) const INSTALL_NAMESPACE: &str = "fission";
const METRICS_PORT: u16 = 8080;
const DEPLOYMENTS: [&str; 4] = ["router", "storagesvc", "executor", "buildermgr"];

fn labels(deployment: &str) -> Value {
    match deployment {
        "router" => json!({"svc": "router", "application": "fission-router"}),
        "storagesvc" => json!({"svc": "storagesvc", "application": "fission-storage"}),
        _ => json!({"svc": deployment}),
    }
}

/// A service's name, the Deployment behind it, its port, and the port of its pods.
fn exposure(service: Service) -> (&'static str, &'static str, Value, u16) {
    match service {
        Service::Storage => ("storagesvc", "storagesvc", json!({"port": 80}), 8000),
        Service::InternalRouter => (
            "router-internal",
            "router",
            json!({"name": "internal", "port": 8889}),
            8889,
        ),
        _ => (
            "router",
            "router",
            json!({"name": "http", "port": 80}),
            8888,
        ),
    }
}

impl Fission {
    pub(crate) async fn install(
        &self,
        services: &[(Service, SocketAddr)],
        metrics: SocketAddr,
    ) -> Result<(), Refusal> {
        for namespace in ["default", "kube-system", INSTALL_NAMESPACE] {
            self.add_namespace(namespace, false).await?;
        }
        self.served.lock().insert("default".to_owned());
        for (service, _) in services {
            self.install_service(*service).await?;
        }
        try_join_all(DEPLOYMENTS.map(|name| self.install_deployment(name, services, metrics)))
            .await?;
        let Self { settings, .. } = self;
        let features = format!(
            "auth:\n  enabled: {}\n  authUriPath: {LOGIN_PATH}\n  jwtExpiryTime: {}\n  jwtIssuer: fission\n",
            settings.has_router_login,
            settings.token_lifetime.as_secs(),
        );
        let metadata = json!({"namespace": INSTALL_NAMESPACE, "name": "feature-config"});
        let features = json!({"metadata": metadata, "data": {"config.yaml": encoded(features)}});
        self.create(Collection::CONFIG_MAPS, &features).await?;
        self.publish_credentials().await
    }

    pub(crate) async fn add_namespace(&self, name: &str, is_served: bool) -> Result<(), Refusal> {
        let namespace = json!({"metadata": {"name": name}, "status": {"phase": "Active"}});
        match self
            .cluster
            .create(Collection::NAMESPACES, &namespace)
            .await
        {
            Err(refusal) if refusal.code != 409 => return Err(refusal),
            _ if !is_served => return Ok(()),
            _ => self.served.lock().insert(name.to_owned()),
        };
        // Serialise the patches, so that the last of two concurrent additions writes both namespaces.
        let _turn = self.chart_edits.lock().await;
        for deployment in DEPLOYMENTS {
            let key = (INSTALL_NAMESPACE.to_owned(), deployment.to_owned());
            let patch = json!({"spec": {"template": {"spec": self.pod_spec(deployment)}}});
            self.cluster
                .patch(Collection::DEPLOYMENTS, &key, &patch)
                .await?;
        }
        self.publish_signing_secret(name).await
    }

    /// Writes the present password and signing secret to their Secrets.
    pub(crate) async fn publish_credentials(&self) -> Result<(), Refusal> {
        let _turn = self.chart_edits.lock().await;
        if self.settings.has_router_login {
            let data = json!({
                "username": encoded(USERNAME),
                "password": encoded(self.credentials.password()),
                "jwtSigningKey": encoded(self.credentials.token_key()),
            });
            self.put_secret(INSTALL_NAMESPACE, "router", data).await?;
        }
        let served = self.served.lock().clone();
        for namespace in served.iter().map(String::as_str).chain([INSTALL_NAMESPACE]) {
            match self.publish_signing_secret(namespace).await {
                // The test has deleted that namespace.
                Err(refusal) if matches!(refusal.code, 403 | 404) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    async fn publish_signing_secret(&self, namespace: &str) -> Result<(), Refusal> {
        let Some(secret) = self.credentials.signing_secret() else {
            return Ok(());
        };
        let data = json!({"secret": encoded(secret)});
        (self.put_secret(namespace, "fission-internal-auth", data)).await
    }

    async fn put_secret(&self, namespace: &str, name: &str, data: Value) -> Result<(), Refusal> {
        let secret = json!({"metadata": {"namespace": namespace, "name": name}, "type": "Opaque", "data": data});
        self.cluster
            .put(Collection::SECRETS, &secret)
            .await
            .map(drop)
    }

    /// Creates an object, and then gives it its status as a controller would.
    async fn create(&self, collection: Collection, object: &Value) -> Result<(), Refusal> {
        let created = self.cluster.create(collection, object).await?;
        if let Some(status) = object.get("status") {
            (self
                .cluster
                .patch_status(collection, &created, status.clone()))
            .await?;
        }
        Ok(())
    }

    async fn install_service(&self, service: Service) -> Result<(), Refusal> {
        let (name, deployment, mut port, pod_port) = exposure(service);
        port.put("/targetPort", pod_port);
        port.put("/protocol", "TCP");
        let service_type = if service == Service::Router {
            "LoadBalancer"
        } else {
            "ClusterIP"
        };
        let mut object = json!({
            "metadata": {"namespace": INSTALL_NAMESPACE, "name": name, "labels": labels(deployment)},
            "spec": {"type": service_type, "ports": [port], "selector": {"svc": deployment}},
        });
        object.put("/metadata/labels/svc", name);
        self.create(Collection::SERVICES, &object).await
    }

    async fn install_deployment(
        &self,
        name: &str,
        services: &[(Service, SocketAddr)],
        metrics: SocketAddr,
    ) -> Result<(), Refusal> {
        let mut pod = json!({"metadata": {"labels": labels(name)}, "spec": self.pod_spec(name)});
        let deployment = json!({
            "metadata": {"namespace": INSTALL_NAMESPACE, "name": name, "labels": labels(name)},
            "spec": {"replicas": 1, "selector": {"matchLabels": labels(name)}, "template": pod},
            "status": {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "updatedReplicas": 1},
        });
        self.create(Collection::DEPLOYMENTS, &deployment).await?;
        pod.put("/metadata/namespace", INSTALL_NAMESPACE);
        pod.put("/metadata/name", format!("{name}-{}", random_suffix()));
        pod.put("/status", pod_status(&pod, &Health::Ready));
        self.create(Collection::PODS, &pod).await?;
        if name == "router" {
            self.kubelet.expose(pod.key(), METRICS_PORT, metrics);
        }
        for (service, address) in services {
            let (_, deployment, _, port) = exposure(*service);
            if deployment == name {
                self.kubelet.expose(pod.key(), port, *address);
            }
        }
        Ok(())
    }

    fn pod_spec(&self, name: &str) -> Value {
        let namespaces = Vec::from_iter(self.served.lock().clone()).join(",");
        let tag = if self.is_from(Release::Main) {
            "latest".to_owned()
        } else {
            self.settings.release.to_string()
        };
        let mut variables = vec![
            json!({"name": "FISSION_DEFAULT_NAMESPACE", "value": "default"}),
            json!({"name": "FISSION_RESOURCE_NAMESPACES", "value": namespaces}),
        ];
        if name == "router" && self.is_from(Release::V1_26) {
            variables.push(json!({"name": "ROUTER_ENDPOINTSLICE_CACHE_MODE", "value": "on"}));
        }
        let image = format!("ghcr.io/fission/fission-bundle:{tag}");
        json!({"containers": [{"name": name, "image": image, "env": variables}]})
    }
}
