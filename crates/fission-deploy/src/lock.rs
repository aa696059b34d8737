//! Runs one owner's deploys one at a time, by holding a Lease in each of the project's namespaces.
//!
//! The holder renews its Lease, and one that is no longer renewed expires. A Lease cannot stop a
//! write that is already on its way, so each write still carries its precondition.

use std::time::Duration;

use fission_client::{NativeApi, Place};
use fission_project::{Owner, derived_name};
use fission_types::{Error, ErrorKind, Result};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use crate::Event;
use crate::cluster::{Cluster, Seen, seen};
use crate::tasks::Pace;

const DURATION: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(4);
/// A Lease that is overdue by this much has expired, even if the holder's clock differs from ours.
const CLOCK_SKEW: Duration = Duration::from_secs(120);
/// A Lease that cannot be deleted in this time is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// One owner's Lease in one namespace.
pub(crate) struct Turn<'a> {
    cluster: &'a Cluster,
    api: NativeApi<Lease>,
    name: String,
}

/// The Leases that a deploy holds. Dropping this releases them in the background.
pub(crate) struct Lock {
    /// Why the account cannot take a Lease, if it cannot.
    pub(crate) denied: Option<String>,
    lost: CancellationToken,
    released: DropGuard,
    renewals: TaskTracker,
}

impl<'a> Turn<'a> {
    /// `None` for an unmarked owner, such as the Terraform provider, which does its own locking.
    pub(crate) fn of(cluster: &'a Cluster, owner: &Owner, namespace: &str) -> Option<Self> {
        let parts = owner.identity()?;
        Some(Self {
            cluster,
            api: NativeApi::new(&cluster.client, Place::Namespace(namespace.to_owned())),
            name: derived_name("fission-sdk", &parts),
        })
    }

    /// Whether a deploy is running, or was killed.
    pub(crate) async fn is_taken(&self) -> Result<bool> {
        Ok(matches!(
            seen(self.api.get(&self.name).await)?,
            Seen::Yes(Some(_))
        ))
    }

    /// Waits until nobody holds the Lease, without taking it.
    pub(crate) async fn wait(&self) -> Result<()> {
        seen(self.vacancy("").await).map(drop)
    }

    /// Waits until the Lease is absent, expired or held by `identity`, and returns it if it exists.
    async fn vacancy(&self, identity: &str) -> Result<Option<Lease>> {
        let options = &self.cluster.options;
        let pace = Pace::new(options.lock_timeout);
        let mut last: Option<(Lease, Instant)> = None;
        loop {
            let lease = match self.api.get(&self.name).await? {
                Some(lease) if holder(&lease) != identity && !is_long_expired(&lease) => lease,
                vacant => return Ok(vacant),
            };
            let holder = holder(&lease).to_owned();
            match &last {
                Some((same, since)) if *same == lease && since.elapsed() > DURATION => {
                    return Ok(Some(lease));
                }
                Some((same, _)) if *same == lease => {}
                Some((earlier, _)) if self::holder(earlier) == holder => {
                    last = Some((lease, Instant::now()));
                }
                _ => {
                    let holder = holder.clone();
                    options.emit(Event::AwaitingTurn { holder });
                    last = Some((lease, Instant::now()));
                }
            }
            if !pace.pause().await {
                let waited = options.lock_timeout;
                let message = format!("the deploy by {holder} is still running after {waited:?}");
                return Err(Error::new(ErrorKind::Timeout, message)
                    .with_help("deploy again when it has ended, or raise the lock timeout"));
            }
        }
    }

    async fn take(&self, identity: &str) -> Result<Lease> {
        let pace = Pace::new(self.cluster.options.lock_timeout);
        loop {
            let vacant = self.vacancy(identity).await?;
            let fresh = ObjectMeta {
                name: Some(self.name.clone()),
                ..ObjectMeta::default()
            };
            let metadata = vacant.map_or(fresh, |lease| lease.metadata);
            let is_new = metadata.resource_version.is_none();
            match self.api.write(&held(metadata, identity)).await {
                // There is no such namespace.
                Err(error) if is_new && error.kind() == ErrorKind::NotFound => return Err(error),
                Err(error) if is_lost_race(&error) && pace.pause().await => {}
                outcome => return outcome,
            }
        }
    }
}

impl Lock {
    /// Takes the Leases. Every caller lists them in the same order, so two deploys cannot deadlock.
    pub(crate) async fn take(turns: Vec<Turn<'_>>) -> Result<Self> {
        let released = CancellationToken::new();
        let mut lock = Self {
            denied: None,
            lost: CancellationToken::new(),
            released: released.clone().drop_guard(),
            renewals: TaskTracker::new(),
        };
        let identity = identity();
        for turn in turns {
            match seen(turn.take(&identity).await) {
                Ok(Seen::Yes(lease)) => {
                    let holding = hold(turn.api, lease, lock.lost.clone(), released.clone());
                    lock.renewals.spawn(holding);
                }
                Ok(Seen::Denied(why)) => lock.denied = Some(why),
                // The first write to that namespace gives the better error.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    lock.release().await;
                    return Err(error);
                }
            }
        }
        Ok(lock)
    }

    /// Runs `work` until it ends, or until another deploy has taken a Lease that had expired.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.lost.run_until_cancelled(work).await;
        outcome.unwrap_or_else(|| {
            let message = "this deploy's lock expired, and another deploy has taken over";
            Err(Error::new(ErrorKind::Conflict, message).with_help("deploy again after that one"))
        })
    }

    pub(crate) async fn release(self) {
        drop(self.released);
        self.renewals.close();
        let _ = timeout(RELEASE_TIMEOUT, self.renewals.wait()).await;
    }
}

/// Renews `lease` until it is released, and then deletes it.
async fn hold(
    api: NativeApi<Lease>,
    mut lease: Lease,
    lost: CancellationToken,
    released: CancellationToken,
) {
    let name = lease.metadata.name.clone().unwrap_or_default();
    let identity = holder(&lease).to_owned();
    while released.run_until_cancelled(sleep(RENEWAL)).await.is_some() {
        match api.write(&held(lease.metadata.clone(), &identity)).await {
            Ok(renewed) => lease = renewed,
            // An earlier renewal may have been applied although its reply was lost.
            Err(error) if is_lost_race(&error) => match api.get(&name).await {
                Ok(Some(latest)) if holder(&latest) == identity => lease = latest,
                Ok(_) => return lost.cancel(),
                Err(_) => {}
            },
            // The Lease stays ours through an outage, unless another deploy takes it.
            Err(_) => {}
        }
    }
    let version = lease.metadata.resource_version.as_deref();
    let _ = api.delete(&name, version).await;
}

fn held(metadata: ObjectMeta, identity: &str) -> Lease {
    let spec = LeaseSpec {
        holder_identity: Some(identity.to_owned()),
        lease_duration_seconds: DURATION.as_secs().try_into().ok(),
        renew_time: Some(MicroTime(Timestamp::now())),
        ..LeaseSpec::default()
    };
    Lease {
        metadata,
        spec: Some(spec),
    }
}

fn holder(lease: &Lease) -> &str {
    let spec = lease.spec.as_ref();
    let holder = spec.and_then(|spec| spec.holder_identity.as_deref());
    holder.unwrap_or("someone")
}

fn is_long_expired(lease: &Lease) -> bool {
    let spec = lease.spec.as_ref();
    let renewed = spec.and_then(|spec| spec.renew_time.as_ref());
    renewed.is_none_or(|renewed| renewed.0 < Timestamp::now() - DURATION - CLOCK_SKEW)
}

fn is_lost_race(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::AlreadyExists | ErrorKind::Conflict | ErrorKind::NotFound
    )
}

/// The Lease's holder: readable by a person, and different for two deploys of one process.
fn identity() -> String {
    let host = gethostname::gethostname();
    let (process, run) = (std::process::id(), fastrand::u32(..));
    format!("process {process} on {} ({run:08x})", host.display())
}
