//! One call's use of a pod.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, HttpBody as _};
use bytes::Bytes;
use http_body_util::BodyExt as _;

use super::Failure;
use super::pod::{Pod, State};
use crate::fission::Fission;
use crate::wire::Response;

/// A call in progress on a pod. A deleted pod keeps running until its leases or its grace period end.
pub(super) struct Lease {
    pub(super) pod: Arc<Pod>,
    is_running: bool,
}

impl Lease {
    pub(super) fn new(pod: &Arc<Pod>) -> Self {
        pod.leases.send_modify(|leases| *leases += 1);
        pod.is_connected.store(true, Ordering::SeqCst);
        Self {
            pod: Arc::clone(pod),
            is_running: false,
        }
    }

    pub(super) async fn call(
        mut self,
        fission: &Arc<Fission>,
        request: http::Request<Bytes>,
        capacity: u64,
    ) -> Result<Response, Failure> {
        self.is_running = true;
        if self.pod.running.fetch_add(1, Ordering::SeqCst) >= capacity
            && self.pod.recipe.is_pooled()
        {
            return Err(Failure::Capacity);
        }
        let State::Ready(handler) = self.pod.settled().await else {
            return Err(Failure::Function);
        };
        let _replica = self.pod.free_replica(fission).await;
        let answer = self
            .pod
            .killed
            .run_until_cancelled(handler.call(request))
            .await;
        let (mut parts, body) = answer.flatten().ok_or(Failure::Function)?.into_parts();
        if let Some(length) = body.size_hint().exact() {
            parts
                .headers
                .entry(http::header::CONTENT_LENGTH)
                .or_insert(length.into());
        }
        // The lease lasts until the last byte of the reply.
        let body = body.map_frame(move |frame| {
            let _lease = &self;
            frame
        });
        Ok(Response::from_parts(parts, Body::new(body)))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pod
            .running
            .fetch_sub(self.is_running.into(), Ordering::SeqCst);
        self.pod.leases.send_modify(|leases| *leases -= 1);
    }
}
