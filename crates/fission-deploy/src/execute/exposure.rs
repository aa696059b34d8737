//! Checks that the Ingress or HTTPRoute that a trigger asks for exists. If the router cannot create it,
//! the router only logs that, and still admits the trigger.

use std::time::Duration;

use fission_client::{NativeApi, Place};
use fission_types::{Error, ErrorKind, FissionKind, HttpTrigger, Result, RouteProvider};
use k8s_openapi::api::networking::v1::Ingress;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{Metadata, NamespaceResourceScope, Resource};
use serde::{Deserialize, Serialize};

use super::Run;
use crate::tasks::Pace;

/// The router creates the Ingress or HTTPRoute as soon as it sees the trigger.
const TIMEOUT: Duration = Duration::from_secs(5);

impl Run<'_> {
    /// Fails if the object is missing. Returns the reason if the account may not check.
    pub(super) async fn check_exposure(&self, trigger: &HttpTrigger) -> Result<Option<String>> {
        let (id, client) = (trigger.id(), &self.cluster.client);
        let Some(provider) = trigger.spec.exposure().filter(|_| client.kube().is_some()) else {
            return Ok(None);
        };
        let pace = Pace::new(TIMEOUT.min(self.cluster.options.controller_timeout));
        loop {
            let (kind, exists) = if provider == RouteProvider::Gateway {
                let api = NativeApi::<HttpRoute>::new(client, Place::Install);
                (
                    HttpRoute::KIND,
                    api.get(&id.name).await.map(|found| found.is_some()),
                )
            } else {
                let api = NativeApi::<Ingress>::new(client, Place::Install);
                (
                    Ingress::KIND,
                    api.get(&id.name).await.map(|found| found.is_some()),
                )
            };
            match exists {
                Ok(true) => return Ok(None),
                Err(error) if error.kind() == ErrorKind::Forbidden => {
                    return Ok(Some(format!(
                        "its {kind} is not known to exist: {}",
                        error.message()
                    )));
                }
                Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                _ if pace.pause().await => {}
                _ => {
                    return Err(Error::new(
                        ErrorKind::NotServing,
                        format!("the router has made no {kind} for it"),
                    )
                    .with_object(id)
                    .with_help(
                        "read the router's log; an HTTPRoute needs the chart's gatewayAPI.enabled",
                    ));
                }
            }
        }
    }
}

/// The Gateway API's HTTPRoute. Only its existence is checked.
#[derive(Deserialize, Serialize)]
struct HttpRoute {
    metadata: ObjectMeta,
}

impl Resource for HttpRoute {
    const API_VERSION: &str = "gateway.networking.k8s.io/v1";
    const GROUP: &str = "gateway.networking.k8s.io";
    const KIND: &str = "HTTPRoute";
    const VERSION: &str = "v1";
    const URL_PATH_SEGMENT: &str = "httproutes";
    type Scope = NamespaceResourceScope;
}

impl Metadata for HttpRoute {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
