//! Parallel work whose results arrive in a fixed order.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::{io, thread};

use fission_types::Result;

use crate::errors;

/// Runs `work` on each job, and gives the results to `consume` on this thread, in order.
///
/// At most `ahead` results wait to be consumed, which bounds memory. The first error in the order
/// of the jobs ends the run, so neither output nor errors depend on timing.
pub(crate) fn map_in_order<Job: Send, Output: Send>(
    mut jobs: impl ExactSizeIterator<Item = Job>,
    threads: usize,
    ahead: usize,
    work: impl Fn(Job) -> Result<Output> + Sync,
    mut consume: impl FnMut(Output) -> Result<()>,
) -> Result<()> {
    let threads = threads.min(jobs.len());
    if threads <= 1 {
        return jobs.try_for_each(|job| consume(work(job)?));
    }
    let (submit, queue) = mpsc::channel::<(Job, mpsc::SyncSender<Result<Output>>)>();
    let (queue, stopped) = (Mutex::new(queue), AtomicBool::new(false));
    let next_job = || {
        queue
            .lock()
            .ok()?
            .recv()
            .ok()
            .filter(|_| !stopped.load(Ordering::Relaxed))
    };
    let serve = || {
        while let Some((job, reply)) = next_job() {
            // The receiver is gone if an earlier job has failed.
            let _ = reply.send(work(job));
        }
    };
    thread::scope(|scope| {
        // Owned here so that every way out closes the queue before the threads are joined.
        let submit = submit;
        for _ in 0..threads {
            thread::Builder::new()
                .spawn_scoped(scope, serve)
                .map_err(thread_failure)?;
        }
        let mut replies = jobs.map(|job| {
            let (reply, result) = mpsc::sync_channel(1);
            let _ = submit.send((job, reply));
            result
        });
        let mut waiting: VecDeque<_> = replies.by_ref().take(ahead).collect();
        while let Some(reply) = waiting.pop_front() {
            let result = reply
                .recv()
                .map_err(|cause| thread_failure(io::Error::other(cause)));
            waiting.extend(replies.next());
            (result.flatten().and_then(&mut consume))
                .inspect_err(|_| stopped.store(true, Ordering::Relaxed))?;
        }
        Ok(())
    })
}

fn thread_failure(cause: io::Error) -> fission_types::Error {
    errors::failed("cannot run a packing thread", cause)
}
