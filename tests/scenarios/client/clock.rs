//! Timeouts without timing: a test sets a limit that no loaded machine reaches, and then moves the
//! client's clock. The sandbox has a runtime of its own, whose clock stays true.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use tokio::time;

/// A timeout that only [`skip`] can reach.
pub(super) const HOUR: Duration = Duration::from_secs(3600);

/// A timeout that must not be the one that ends a call.
pub(super) const NEVER: Duration = Duration::MAX;

pub(super) fn skip(span: Duration) {
    time::pause();
    // The first poll moves the clock. Waiting while it is paused would let it run on by itself.
    let _ = time::advance(span).now_or_never();
    time::resume();
}

/// Runs `call` until `stuck` has ended, and then lets hours pass until it gives up.
pub(super) async fn outwait<T>(
    call: impl Future<Output = T>,
    stuck: impl Future<Output = ()>,
) -> T {
    let mut call = pin!(call);
    tokio::select! {
        _ = &mut call => panic!("the call ended before it was stuck"),
        () = stuck => {}
    }
    for _ in 0..1000 {
        match time::timeout(Duration::from_millis(10), &mut call).await {
            Ok(outcome) => return outcome,
            Err(_) => skip(HOUR),
        }
    }
    panic!("the call never gave up");
}
