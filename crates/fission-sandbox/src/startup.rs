//! Putting the servers of a sandbox together.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use fission_types::{Release, Result};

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
    pub(crate) ports: HashMap<Service, (SocketAddr, Arc<Switch>)>,
}

impl Servers {
    pub(crate) async fn start(settings: Settings, workspace: Arc<Workspace>) -> Result<Self> {
        let identity = Identity::generate()?;
        let definitions = match &settings.crds {
            Some(folder) => Definitions::read(folder, settings.release)?,
            None => Definitions::own(settings.release),
        };
        let server: Arc<dyn ApiServer> = match &settings.kube_bin {
            Some(folder) => Arc::new(
                RealApi::start(
                    folder,
                    settings.release,
                    &definitions,
                    &identity,
                    &workspace,
                )
                .await?,
            ),
            None => Arc::new(MemoryApi::new(settings.release, &definitions)),
        };
        let listener = Listener::bind()?;
        let kubelet = Arc::new(Kubelet::new(Arc::clone(&listener.switch)));
        let front = Arc::new(Front::new(
            Arc::clone(&server),
            Arc::clone(&kubelet),
            listener.address,
            &identity,
        ));
        let fission = Fission::new(
            settings,
            Cluster::new(server),
            kubelet,
            workspace,
            identity.client()?,
        );
        let mut servers = Self {
            fission,
            front,
            traffic: Arc::default(),
            ports: HashMap::new(),
        };
        servers.serve_kubernetes(listener, &identity)?;
        let mut services = vec![Service::Storage, Service::Router];
        services.extend(
            servers
                .fission
                .is_from(Release::V1_23)
                .then_some(Service::InternalRouter),
        );
        let addresses: Result<Vec<_>> = services
            .into_iter()
            .map(|service| Ok((service, servers.serve_fission(service)?)))
            .collect();
        servers
            .fission
            .install(&addresses?)
            .await
            .map_err(cannot("install Fission's objects"))?;
        servers.fission.start_controllers(&definitions);
        Ok(servers)
    }

    /// Opens an account, and returns the path of its kubeconfig.
    pub(crate) async fn write_kubeconfig(&self, account: Account) -> Result<PathBuf> {
        let kubeconfig = format!("{:#}\n", self.front.admit(account).await?);
        let name = format!("kubeconfig-{}", random_suffix());
        self.fission
            .workspace
            .write(&name, kubeconfig)
            .map_err(cannot("write a kubeconfig"))
    }

    fn serve_kubernetes(&mut self, listener: Listener, identity: &Identity) -> Result<()> {
        self.ports.insert(
            Service::Kubernetes,
            (listener.address, Arc::clone(&listener.switch)),
        );
        let (traffic, front) = (Arc::clone(&self.traffic), Arc::clone(&self.front));
        let fission = Arc::clone(&self.fission);
        listener.serve(Some(identity.acceptor()?), move |request| {
            let (front, fission) = (Arc::clone(&front), Arc::clone(&fission));
            Arc::clone(&traffic).observe(Service::Kubernetes, request, |request| async move {
                let edited = fission.edited_by(&request);
                let response = front.handle(request).await;
                if let Some(object) = edited {
                    fission.note_edit(object);
                }
                response
            })
        });
        Ok(())
    }

    fn serve_fission(&mut self, service: Service) -> Result<SocketAddr> {
        let listener = Listener::bind()?;
        let address = listener.address;
        self.ports
            .insert(service, (address, Arc::clone(&listener.switch)));
        let (traffic, fission) = (Arc::clone(&self.traffic), Arc::clone(&self.fission));
        listener.serve(None, move |request| {
            let fission = Arc::clone(&fission);
            Arc::clone(&traffic).observe(service, request, move |request| {
                fission.handle(service, request)
            })
        });
        Ok(address)
    }
}
