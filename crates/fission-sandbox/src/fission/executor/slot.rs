//! The pods of one function, and which of them gets the next call.

use std::sync::Arc;

use fission_types::Release;

use super::lease::Lease;
use super::pod::Pod;
use super::recipe::{Recipe, Update};
use super::{Callee, services};
use crate::fission::Fission;
use crate::json::Fields as _;

pub(super) struct Slot {
    recipe: Arc<Recipe>,
    /// A new Deployment starts one pod, whatever its minimum scale.
    is_new: bool,
    /// The pod made from the recipe.
    pod: Option<Arc<Pod>>,
    /// The pod of an earlier recipe, which serves until a rolling update succeeds.
    previous: Option<Arc<Pod>>,
    /// From v1.26, a replaced pod that the router may still call.
    stray: Option<Arc<Pod>>,
}

impl Slot {
    pub(super) fn new(recipe: Recipe) -> Self {
        Self {
            recipe: Arc::new(recipe),
            is_new: true,
            pod: None,
            previous: None,
            stray: None,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.recipe.is_pooled() && self.pod.is_none() && self.stray.is_none()
    }

    fn take_pods(&mut self) -> impl Iterator<Item = Arc<Pod>> + use<> {
        [self.pod.take(), self.previous.take()]
            .into_iter()
            .flatten()
    }

    /// Deletes the pods of a function that no longer exists.
    pub(super) fn close(mut self, fission: &Fission) {
        let spares_calls = self.recipe.is_pooled() && !fission.is_from(Release::V1_25);
        for pod in self.take_pods().chain(self.stray) {
            pod.retire(spares_calls);
        }
    }

    pub(super) fn forget(&mut self, pod: &Arc<Pod>) {
        for place in [&mut self.pod, &mut self.previous, &mut self.stray] {
            place.take_if(|held| Arc::ptr_eq(held, pod));
        }
    }

    fn delete(&mut self, fission: &Fission, pod: Arc<Pod>) {
        pod.retire(false);
        if pod.has_kept_connection(fission) {
            self.stray = Some(pod);
        }
    }

    pub(super) fn update(&mut self, fission: &Fission, recipe: Recipe) {
        match self.recipe.update_to(&recipe, fission) {
            Update::None => return,
            // A ready pod keeps running until it times out idle, or is deleted.
            Update::Supersede => {
                (self.take_pods().filter(|pod| !pod.is_ready())).for_each(|pod| pod.retire(true))
            }
            Update::Delete => {
                let is_edit = self.recipe.function.uid() == recipe.function.uid()
                    && self.recipe.function.generation() < recipe.function.generation()
                    && self.recipe.is_pooled();
                // A cold start that is under way has no pod yet that an update could delete.
                let escapes = is_edit && fission.is_from(Release::V1_26);
                if let Some(late) = self.pod.take_if(|pod| escapes && pod.is_starting()) {
                    self.stray = Some(late);
                }
                self.take_pods().for_each(|pod| self.delete(fission, pod));
                self.is_new = true;
            }
            Update::Roll => {
                let outgoing = match self.pod.take() {
                    Some(pod) if pod.is_ready() => self.previous.replace(pod),
                    unready => unready,
                };
                outgoing.inspect(|pod| pod.retire(false));
            }
        }
        self.recipe = Arc::new(recipe);
    }

    /// Starts and deletes pods to match the recipe. With `is_called`, also leases the pod to call.
    pub(super) fn keep_pods(
        &mut self,
        fission: &Arc<Fission>,
        callee: &Callee,
        is_called: bool,
    ) -> Option<Lease> {
        let may_retry = is_called && self.previous.is_none();
        let failed = (self.pod).take_if(|pod| pod.deserves_retry(fission, may_retry));
        failed.inspect(|pod| pod.retire(false));
        let is_up = self.pod.as_ref().is_some_and(|pod| pod.is_ready());
        if let Some(replaced) = self.previous.take_if(|_| is_up) {
            self.delete(fission, replaced);
        }
        self.stray
            .take_if(|pod| !pod.is_ready() && !pod.is_starting());
        let stray = self
            .stray
            .clone()
            .filter(|pod| self.is_reached(fission, pod));
        let is_deployed = std::mem::take(&mut self.is_new) && !self.recipe.is_pooled();
        let is_wanted = (is_called && stray.is_none())
            || is_deployed
            || self.previous.is_some()
            || self.recipe.is_always_on();
        if self.pod.is_none() && is_wanted {
            self.pod = Some(Pod::start(fission, callee, &self.recipe));
        }
        let serving = [&stray, &self.previous, &self.pod]
            .into_iter()
            .flatten()
            .next();
        serving.filter(|_| is_called).map(Lease::new)
    }

    fn is_reached(&self, fission: &Fission, stray: &Pod) -> bool {
        let (then, now) = (&stray.recipe, &self.recipe);
        stray.is_ready()
            && then.function.uid() == now.function.uid()
            && then.executor() == now.executor()
            && (!now.is_pooled() || services::selects(fission, &then.function))
    }
}
