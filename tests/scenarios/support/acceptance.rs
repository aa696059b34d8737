//! Scenarios on the user's own cluster leave nothing behind, even when they fail.

use std::path::PathBuf;

use fission_sdk::client::{Client, DeleteOptions, ListOptions, ResourceApiExt};
use fission_sdk::types::{Kind, Manifest};
use fission_sdk::{Fission, Result};

use super::{TestCluster, unique_suffix};

impl TestCluster {
    pub(super) async fn users_own(kubeconfig: PathBuf) -> Self {
        let client = Client::builder()
            .with_kubeconfig(&kubeconfig)
            .with_process_env()
            .connect()
            .await
            .unwrap();
        let release = client.server().await.unwrap().release();
        Self {
            fission: Fission::new(client),
            release,
            kubeconfig,
            sandbox: None,
            suffix: unique_suffix(),
            turn: (None, None),
        }
    }
}

/// The objects whose names hold `suffix`, which derived names keep.
pub(super) async fn marked(client: &Client, kind: Kind, suffix: &str) -> Result<Vec<Manifest>> {
    let mut objects = client
        .resource_api()
        .list_all(kind, client.namespace().into(), ListOptions::default())
        .await?;
    objects.retain(|object| object.name().contains(suffix));
    Ok(objects)
}

impl Drop for TestCluster {
    fn drop(&mut self) {
        if self.sandbox.is_some() {
            return;
        }
        let clean_up = async {
            let client = self.builder().connect().await?;
            for kind in Kind::all()
                .iter()
                .rev()
                .filter(|kind| kind.is_namespaced() && kind.since() <= self.release)
            {
                for object in marked(&client, *kind, &self.suffix).await? {
                    client
                        .resource_api()
                        .delete(&object.id(), DeleteOptions::default())
                        .await?;
                }
            }
            Result::<()>::Ok(())
        };
        // The scenario's runtime is blocked by this very drop.
        let run = || tokio::runtime::Runtime::new().unwrap().block_on(clean_up);
        if let Err(error) = std::thread::scope(|scope| scope.spawn(run).join().unwrap()) {
            eprintln!("objects named *{}* may remain: {error}", self.suffix);
        }
    }
}
