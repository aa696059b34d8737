//! What stands between outside callers and the services: listeners, the request log and faults.

mod effects;
mod fault;
mod listener;
mod log;

use std::sync::Arc;

pub use fault::{Fault, FaultHandle};
pub(crate) use listener::{Cut, Listener, Switch};
pub use log::{RecordedRequest, Service};

use crate::support::Shared;
use crate::wire::{Request, Response};

/// The requests that outside callers have sent, and the faults that wait for more.
#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) log: Shared<log::RequestLog>,
    pub(crate) faults: Shared<Vec<FaultHandle>>,
}

impl Traffic {
    /// Records a request and lets `handle` answer it, applying a fault if one is due.
    pub(crate) async fn observe<F: Future<Output = Response>>(
        self: Arc<Self>,
        service: Service,
        request: Request,
        handle: impl FnOnce(Request) -> F,
    ) -> Result<Response, Cut> {
        let record = RecordedRequest::new(service, &request);
        let fault = self.fault_for(&record);
        let number = self.log.lock().add(record);
        let response = match fault {
            Some(fault) => effects::apply(&fault, request, handle).await?,
            None => handle(request).await,
        };
        self.log.lock().answer(number, response.status().as_u16());
        Ok(response)
    }

    /// Each matching fault counts the request, but only the oldest that is due takes effect.
    fn fault_for(&self, request: &RecordedRequest) -> Option<FaultHandle> {
        let faults = self.faults.lock();
        let due: Vec<_> = faults
            .iter()
            .filter(|fault| fault.is_due(request))
            .collect();
        let fault = due.first().copied().cloned()?;
        fault.spend();
        Some(fault)
    }
}
