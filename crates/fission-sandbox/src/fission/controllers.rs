//! The controllers: watches, a work queue, and the reconciler of each kind.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use fission_types::{Kind, Release};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::cache::Change;
use super::{Fission, builds, executor, router, versions};
use crate::json::{Fields as _, Key};
use crate::kubernetes::{Collection, Definitions, Refusal};
use crate::support::Shared;

const FINALIZER: &str = "fission.io/function-cleanup";
const ATTEMPTS: u32 = 8;
const FIRST_BACKOFF: Duration = Duration::from_millis(10);
/// Keeps a burst of changes from starving outside callers of the API server.
const CONCURRENT_RECONCILES: usize = 8;

pub(super) struct Queue {
    /// The objects being reconciled, and for each whether it has changed again meanwhile.
    active: Shared<HashMap<(Kind, Key), bool>>,
    /// The objects that wait for a change to any object of some kind.
    waiting: Shared<HashMap<Kind, HashSet<(Kind, Key)>>>,
    permits: Semaphore,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            active: Shared::default(),
            waiting: Shared::default(),
            permits: Semaphore::new(CONCURRENT_RECONCILES),
        }
    }
}

impl Fission {
    pub(crate) fn start_controllers(self: &Arc<Self>, definitions: &Definitions) {
        let kinds = [
            Kind::Environment,
            Kind::Package,
            Kind::Function,
            Kind::HttpTrigger,
            Kind::CanaryConfig,
            Kind::FunctionVersion,
            Kind::FunctionAlias,
        ];
        let kinds = kinds.into_iter().filter(|kind| definitions.has(*kind));
        let native = [
            Collection::SECRETS,
            Collection::CONFIG_MAPS,
            Collection::PODS,
            Collection::SERVICES,
        ];
        let native = native.map(|collection| (collection, None));
        for (collection, kind) in kinds.map(|kind| (kind.into(), Some(kind))).chain(native) {
            let fission = Arc::clone(self);
            tokio::spawn(async move {
                let report = |change: &Change| match collection {
                    Collection::PODS => executor::follow_pod(&fission, change),
                    Collection::SERVICES => executor::follow_service(&fission, change),
                    _ => fission.react(kind, change),
                };
                fission.inform(collection, report).await;
            });
        }
        tokio::spawn(router::keep_routes(Arc::clone(self)));
    }

    /// Handles a watch event. `kind` is `None` for a Secret or a ConfigMap.
    fn react(self: &Arc<Self>, kind: Option<Kind>, change: &Change) {
        let namespace = &change.key.0;
        match kind {
            Some(Kind::Function) => executor::follow_function(self, &change.key),
            Some(Kind::HttpTrigger | Kind::FunctionAlias | Kind::CanaryConfig) => {}
            _ => executor::follow_namespace(self, namespace),
        }
        let Some(kind) = kind else {
            for environment in self.cache.within(Kind::Environment, namespace) {
                self.enqueue(Kind::Environment, environment.key());
            }
            return;
        };
        let generation =
            |object: &Option<Arc<Value>>| object.as_ref().map(|object| object.generation());
        let is_spec_change = generation(&change.old) != generation(&change.new);
        let woken = self.queue.waiting.lock().remove(&kind).unwrap_or_default();
        for (kind, key) in woken {
            self.enqueue(kind, key);
        }
        if is_spec_change && !matches!(kind, Kind::Environment | Kind::Package) {
            self.router.invalidate();
        }
        self.enqueue(kind, change.key.clone());
    }

    /// Reconciles an object again at the next change to any object of the kind `awaited`.
    ///
    /// Call this before reading objects of that kind, or a change in between is missed.
    pub(super) fn revisit(&self, kind: Kind, object: &Value, awaited: Kind) {
        let mut waiting = self.queue.waiting.lock();
        waiting
            .entry(awaited)
            .or_default()
            .insert((kind, object.key()));
    }

    /// Reconciles an object soon, and never twice at once.
    pub(super) fn enqueue(self: &Arc<Self>, kind: Kind, key: Key) {
        let item = (kind, key);
        let was_active = self.queue.active.lock().insert(item.clone(), true);
        if was_active.is_some() {
            return;
        }
        let fission = Arc::clone(self);
        tokio::spawn(async move {
            while fission.queue.take(&item) {
                for attempt in 0..ATTEMPTS {
                    let Err(refusal) = fission.reconcile(kind, &item.1).await else {
                        break;
                    };
                    tracing::debug!(%kind, name = item.1.1, %refusal, "reconciling failed");
                    tokio::time::sleep(FIRST_BACKOFF * 2_u32.pow(attempt)).await;
                }
            }
        });
    }

    async fn reconcile(self: &Arc<Self>, kind: Kind, key: &Key) -> Result<(), Refusal> {
        let permit = self.queue.permits.acquire().await;
        match kind {
            Kind::Environment => executor::keep_standby_pods(self, key).await,
            Kind::Function => executor::keep_service(self, key).await?,
            Kind::HttpTrigger => router::keep_ingress(self, key).await?,
            _ => {}
        }
        let Some(object) = self.cache.get(kind, key) else {
            return Ok(());
        };
        match kind {
            Kind::Package => {
                // A build can be slow, and must not block other reconciles.
                drop(permit);
                builds::reconcile(self, &object).await
            }
            Kind::Function => {
                self.keep_finalizer(&object).await?;
                versions::reconcile_function(self, &object).await
            }
            Kind::HttpTrigger => router::report_admission(self, &object).await,
            Kind::CanaryConfig => router::start_canary(self, &object).await,
            Kind::FunctionAlias => versions::reconcile_alias(self, &object).await,
            _ => Ok(()),
        }
    }

    async fn keep_finalizer(&self, function: &Value) -> Result<(), Refusal> {
        let present = function.items("/metadata/finalizers");
        let mut finalizers = present.to_vec();
        if function.has("/metadata/deletionTimestamp") {
            // The garbage collector would remove `foregroundDeletion`, but the sandbox has none.
            finalizers.retain(|name| name != FINALIZER && name != "foregroundDeletion");
        } else if self.is_from(Release::V1_25) && !present.contains(&FINALIZER.into()) {
            finalizers.push(FINALIZER.into());
        }
        if finalizers == present {
            return Ok(());
        }
        let patch =
            json!({"metadata": {"resourceVersion": function.version(), "finalizers": finalizers}});
        self.cluster
            .patch(Kind::Function, &function.key(), &patch)
            .await
            .map(drop)
    }
}

impl Queue {
    /// Whether the item needs another pass. If not, it leaves the queue.
    fn take(&self, item: &(Kind, Key)) -> bool {
        let mut active = self.active.lock();
        let is_dirty = active.get_mut(item).is_some_and(std::mem::take);
        if !is_dirty {
            active.remove(item);
        }
        is_dirty
    }
}
