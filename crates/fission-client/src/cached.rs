//! A value that is loaded once, however many callers want it at the same moment.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use fission_types::{Error, Result};
use tokio::sync::Mutex;

pub(crate) struct Cached<T> {
    value: RwLock<Option<Arc<T>>>,
    /// Held while loading. Callers that queued behind a failed load share its error.
    last_failure: Mutex<Option<Error>>,
    finished_loads: AtomicU64,
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self {
            value: RwLock::new(None),
            last_failure: Mutex::new(None),
            finished_loads: AtomicU64::new(0),
        }
    }
}

impl<T> Cached<T> {
    pub(crate) fn current(&self) -> Option<Arc<T>> {
        let value = self.value.read().unwrap_or_else(PoisonError::into_inner);
        value.clone()
    }

    /// Returns the value, loading it if there is none.
    pub(crate) async fn get<F>(&self, load: impl FnOnce() -> F) -> Result<Arc<T>>
    where
        F: Future<Output = Result<T>>,
    {
        self.get_if(|_| true, load).await
    }

    /// Returns the value if it is still usable, and otherwise loads another.
    pub(crate) async fn get_if<F>(
        &self,
        is_usable: impl Fn(&Arc<T>) -> bool,
        load: impl FnOnce() -> F,
    ) -> Result<Arc<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let loads_before = self.finished_loads.load(Ordering::Acquire);
        if let Some(value) = self.current().filter(&is_usable) {
            return Ok(value);
        }
        let mut last_failure = self.last_failure.lock().await;
        if self.finished_loads.load(Ordering::Acquire) != loads_before {
            if let Some(failure) = &*last_failure {
                return Err(failure.clone());
            }
            if let Some(value) = self.current().filter(&is_usable) {
                return Ok(value);
            }
        }
        // Boxed, so that the rare load does not swell the future of every call.
        let outcome = Box::pin(load()).await.map(Arc::new);
        *last_failure = outcome.as_ref().err().cloned();
        self.store(outcome.as_ref().ok().cloned());
        self.finished_loads.fetch_add(1, Ordering::Release);
        outcome
    }

    /// Replaces `stale` with a newly loaded value, unless another caller has done so already.
    pub(crate) async fn renew<F>(&self, stale: &Arc<T>, load: impl FnOnce() -> F) -> Result<Arc<T>>
    where
        F: Future<Output = Result<T>>,
    {
        self.get_if(|value| !Arc::ptr_eq(value, stale), load).await
    }

    pub(crate) fn clear(&self) {
        self.store(None);
    }

    fn store(&self, value: Option<Arc<T>>) {
        *self.value.write().unwrap_or_else(PoisonError::into_inner) = value;
    }
}

#[cfg(test)]
mod tests {
    use fission_types::ErrorKind;
    use futures::future::join_all;

    use super::*;

    async fn count(loads: &AtomicU64) -> u64 {
        tokio::task::yield_now().await;
        loads.fetch_add(1, Ordering::SeqCst) + 1
    }

    #[tokio::test]
    async fn concurrent_callers_share_one_load_and_one_renewal() {
        let (cached, loads) = (Cached::default(), AtomicU64::new(0));
        let load = || async { Ok(count(&loads).await) };
        let first = join_all((0..20).map(|_| cached.get(load))).await;
        let stale = first[0].clone().unwrap();
        let renewed = join_all((0..20).map(|_| cached.renew(&stale, load))).await;
        assert!(first.into_iter().all(|value| *value.unwrap() == 1));
        assert!(renewed.into_iter().all(|value| *value.unwrap() == 2));
    }

    #[tokio::test]
    async fn concurrent_callers_share_a_failure_and_a_later_one_tries_again() {
        let (cached, loads) = (Cached::<u64>::default(), AtomicU64::new(0));
        let fail = || async {
            count(&loads).await;
            Err(Error::new(ErrorKind::Timeout, "no reply"))
        };
        let outcomes = join_all((0..20).map(|_| cached.get(fail))).await;
        assert!(outcomes.iter().all(Result::is_err));
        let value = cached.get(|| async { Ok(count(&loads).await) }).await;
        assert_eq!(*value.unwrap(), 2);
    }
}
