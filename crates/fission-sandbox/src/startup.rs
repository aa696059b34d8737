//! Putting the servers of a sandbox together.

use std::collections::HashMap;
use std::future::ready;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use fission_types::{Release, Result};
use tokio_rustls::TlsAcceptor;

use crate::fission::Fission;
use crate::kubernetes::{
    Account, ApiServer, Cluster, Definitions, Front, Identity, Kubelet, MemoryApi, RealApi,
};
use crate::settings::Settings;
use crate::support::{cannot, random_suffix};
use crate::traffic::{Listener, Service, Switch, Traffic};
use crate::workspace::Workspace;

/// A sandbox's running servers.
pub(crate) struct Servers {
    pub(crate) fission: Arc<Fission>,
    pub(crate) front: Arc<Front>,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) metrics: SocketAddr,
    pub(crate) ports: HashMap<Service, (SocketAddr, Arc<Switch>)>,
}

impl Servers {
    pub(crate) async fn start(settings: Settings, workspace: Arc<Workspace>) -> Result<Self> {
        let identity = Identity::generate()?;
        let definitions = match &settings.crds {
            Some(folder) => Definitions::read(folder, settings.release)?,
            None => Definitions::own(settings.release),
        };
        let release = settings.release;
        let server: Arc<dyn ApiServer> = match &settings.kube_bin {
            Some(bin) => {
                Arc::new(RealApi::start(bin, release, &definitions, &identity, &workspace).await?)
            }
            None => Arc::new(MemoryApi::new(release, &definitions)),
        };
        let (api, router) = (Listener::bind(0)?, Listener::bind(settings.router_port)?);
        let mut metrics = Listener::bind(0)?;
        metrics.switch = Arc::clone(&router.switch);
        let kubelet = Arc::new(Kubelet::new(Arc::clone(&api.switch)));
        let front = Front::new(
            Arc::clone(&server),
            Arc::clone(&kubelet),
            api.address,
            &identity,
        );
        let (cluster, client) = (Cluster::new(server), identity.client()?);
        let fission = Fission::new(settings, cluster, kubelet, workspace, client);
        let mut servers = Self {
            fission: Arc::clone(&fission),
            front: Arc::new(front),
            traffic: Arc::default(),
            metrics: metrics.address,
            ports: HashMap::new(),
        };
        let mut services = vec![servers.serve(Service::Router, router, None)];
        services.push(servers.serve(Service::Storage, Listener::bind(0)?, None));
        if release >= Release::V1_23 {
            services.push(servers.serve(Service::InternalRouter, Listener::bind(0)?, None));
        }
        servers.serve(Service::Kubernetes, api, Some(identity.acceptor()?));
        let installed = fission.install(&services, metrics.address).await;
        installed.map_err(cannot("install Fission's objects"))?;
        fission.start_controllers(&definitions);
        metrics.serve(None, move |request| {
            ready(Ok(fission.serve_metrics(&request)))
        });
        Ok(servers)
    }

    /// Creates an account, and returns the path of its kubeconfig.
    pub(crate) async fn write_kubeconfig(&self, account: Account) -> Result<PathBuf> {
        let kubeconfig = format!("{:#}\n", self.front.admit(account).await?);
        let name = format!("kubeconfig-{}", random_suffix());
        self.fission
            .workspace
            .write(&name, kubeconfig)
            .map_err(cannot("write a kubeconfig"))
    }

    fn serve(
        &mut self,
        service: Service,
        listener: Listener,
        tls: Option<TlsAcceptor>,
    ) -> (Service, SocketAddr) {
        let address = listener.address;
        (self.ports).insert(service, (address, Arc::clone(&listener.switch)));
        let parts = (
            Arc::clone(&self.traffic),
            Arc::clone(&self.front),
            Arc::clone(&self.fission),
        );
        listener.serve(tls, move |request| {
            let (traffic, front, fission) = parts.clone();
            traffic.observe(service, request, move |request| async move {
                if service != Service::Kubernetes {
                    return fission.handle(service, request).await;
                }
                let edited = fission.edited_by(&request);
                let response = front.handle(request).await;
                if let Some(object) = edited {
                    fission.note_edit(object);
                }
                response
            })
        });
        (service, address)
    }
}
