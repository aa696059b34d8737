//! Polls the pods until they meet an [`Expect`], and corrects Services and pods where the verdict asks for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fission_client::{NativeApi, Place, PodProblem, PodProblemKind};
use fission_types::{Diagnostic, Error, ErrorKind, ObjectId, Result};
use k8s_openapi::api::core::v1 as core;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::judge::{Correction, Expect, Verdict};
use super::load_failure::load_failure;
use super::pods::{FunctionService, GENERATION, Pod, State};
use super::{read_pods, read_services, services_of};
use crate::behaviour::Behaviour;
use crate::cluster::{Cluster, Seen, seen};
use crate::tasks::{Pace, locked};
use crate::{Event, Wait, codes};

/// How long a pod's problem is tolerated: long enough for the kubelet to retry a pull or a container.
const RETRYING: Duration = Duration::from_secs(15);
/// How long an unscheduled pod is tolerated: long enough for a cluster autoscaler to add a node.
const SCHEDULING: Duration = Duration::from_secs(180);
const LOG_INTERVAL: Duration = Duration::from_secs(1);
const MOST_PAUSE: Duration = Duration::from_millis(250);

/// One listing of a namespace's pods and Services, shared by all waits in that namespace.
struct Look {
    started: Instant,
    ended: Instant,
    pods: Seen<Vec<Pod>>,
    services: Seen<Vec<FunctionService>>,
}

pub(crate) struct Follower<'a> {
    cluster: &'a Cluster,
    looks: tokio::sync::Mutex<BTreeMap<String, Arc<Look>>>,
    /// The functions whose calls reach the new code already.
    serving: Mutex<BTreeSet<ObjectId>>,
    unverified: Mutex<Vec<Diagnostic>>,
    /// The executor handles ten functions at a time, so each wait that succeeds restarts the others' timeouts.
    last_success: Mutex<Instant>,
}

/// The state of one wait between polls.
#[derive(Default)]
struct Progress {
    announced: Option<Wait>,
    /// Since when the expectation has held, and on which evidence.
    met: Option<(Instant, BTreeSet<String>)>,
    stuck_since: BTreeMap<String, Instant>,
    logs_read: Option<Instant>,
    /// Corrections that the account may not make.
    denied: Vec<Correction>,
    longest_grace_period: Duration,
}

impl<'a> Follower<'a> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            looks: tokio::sync::Mutex::default(),
            serving: Mutex::default(),
            unverified: Mutex::default(),
            last_success: Mutex::new(Instant::now()),
        }
    }

    /// Lists the pods of a namespace. Empty if the account may not list them.
    pub(crate) async fn pods(&self, namespace: &str) -> Result<Vec<Pod>> {
        let look = self.look(namespace).await?;
        Ok(look.pods.clone().ok().unwrap_or_default())
    }

    pub(crate) fn note_serving(&self, function: &ObjectId) {
        locked(&self.serving).insert(function.clone());
    }

    /// What the waits could not confirm.
    pub(crate) fn take_unverified(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut locked(&self.unverified))
    }

    /// Waits until `expect` has held without a break for the duration `settle`.
    pub(crate) async fn follow(
        &self,
        object: &ObjectId,
        expect: Expect,
        settle: Duration,
    ) -> Result<()> {
        let started = Instant::now();
        let mut progress = Progress::default();
        loop {
            let look = self.look(&object.namespace).await?;
            let pods = match &look.pods {
                Seen::Yes(pods) => pods,
                Seen::Denied(why) => {
                    self.warn(object, "its pods were not watched", why);
                    tokio::time::sleep(settle).await;
                    return Ok(());
                }
            };
            let wait = match self
                .judge(object, &expect, &look, pods, &mut progress)
                .await?
            {
                Verdict::Met(evidence) => {
                    let since = match progress.met.take() {
                        Some((since, earlier)) if earlier == evidence => since,
                        _ => look.ended,
                    };
                    if settle.is_zero() || look.started >= since + settle {
                        *locked(&self.last_success) = Instant::now();
                        return Ok(());
                    }
                    progress.met = Some((since, evidence));
                    None
                }
                Verdict::Waiting(wait) => Some(wait),
                Verdict::Needs(_) => Some(Wait::ColdStarts),
            };
            if let Some(wait) = wait {
                progress.met = None;
                self.announce(object, wait, &mut progress);
                self.refuse_failed(object, &expect, pods, &mut progress)
                    .await?;
                if let Some(outcome) =
                    self.at_deadline(object, &expect, pods, started, &mut progress)
                {
                    return outcome;
                }
            }
            // Most pods are ready within seconds, and callers wait for as long as that goes unseen.
            let pause = Pace::pause_after(started.elapsed() / 4).min(MOST_PAUSE);
            let settled = progress.met.as_ref().map(|(since, _)| *since + settle);
            let next = Instant::now() + pause;
            sleep_until(settled.map_or(next, |settled| settled.min(next))).await;
        }
    }

    /// Judges one look, and makes the corrections that it asks for.
    async fn judge(
        &self,
        object: &ObjectId,
        expect: &Expect,
        look: &Look,
        pods: &[Pod],
        progress: &mut Progress,
    ) -> Result<Verdict> {
        let is_denied = |name: &String| progress.denied.iter().any(|done| done.target() == name);
        let mut services = look.services.clone().ok().unwrap_or_default();
        services.retain(|service| !is_denied(&service.name));
        let is_relevant = |pod: &&Pod| expect.concerns(pod) && !is_denied(&pod.info.name);
        let pods: Vec<_> = pods.iter().filter(is_relevant).cloned().collect();
        if let (Expect::Switched(_), Seen::Denied(why)) = (expect, &look.services)
            && Behaviour::of(self.cluster.release().await?).selects_one_generation
        {
            self.warn(object, "its Service may still lead to the old code", why);
        }
        let verdict = expect.judge(&pods, &services);
        if let Verdict::Needs(corrections) = &verdict {
            for correction in corrections {
                if let Seen::Denied(why) = seen(self.correct(&object.namespace, correction).await)?
                {
                    self.warn(object, correction.consequence(), &why);
                    progress.denied.push(correction.clone());
                }
            }
        }
        Ok(verdict)
    }

    async fn correct(&self, namespace: &str, correction: &Correction) -> Result<()> {
        match correction {
            Correction::Select(service, generation) => {
                let patch = json!({"spec": {"selector": {GENERATION: generation.to_string()}}});
                services_of(self.cluster, namespace)
                    .patch(service, &patch)
                    .await
            }
            Correction::Evict(pod) => {
                let place = Place::PodsOf(namespace.to_owned());
                let api = NativeApi::<core::Pod>::new(&self.cluster.client, place);
                api.delete(pod, None).await
            }
        }
    }

    /// Fails if a new pod's code does not load, or if its problem has lasted too long to be temporary.
    async fn refuse_failed(
        &self,
        object: &ObjectId,
        expect: &Expect,
        pods: &[Pod],
        progress: &mut Progress,
    ) -> Result<()> {
        let mut unready = expect.awaited(pods).filter(|pod| pod.state != State::Ready);
        for pod in unready.clone() {
            let State::Stuck(problem) = &pod.state else {
                continue;
            };
            let since = progress.stuck_since.entry(pod.info.name.clone());
            if has_lasted(problem, since.or_insert_with(Instant::now).elapsed()) {
                return Err(cannot_start(
                    object,
                    "its pods cannot start",
                    &describe(pod),
                ));
            }
        }
        let is_due = |read: Instant| read.elapsed() > LOG_INTERVAL;
        if let Some(pod) = unready.next()
            && progress.logs_read.is_none_or(is_due)
        {
            progress.logs_read = Some(Instant::now());
            // Without the log, the wait still ends at its deadline.
            let failure = load_failure(&self.cluster.client, &object.namespace, pod).await;
            if let Ok(Some(error)) = failure {
                return Err(error.with_object(object.clone()));
            }
        }
        Ok(())
    }

    /// The wait's result if its deadline has passed, and otherwise `None`.
    fn at_deadline(
        &self,
        object: &ObjectId,
        expect: &Expect,
        pods: &[Pod],
        started: Instant,
        progress: &mut Progress,
    ) -> Option<Result<()>> {
        let (options, waited) = (&self.cluster.options, started.elapsed());
        let own = pods.iter().filter(|pod| pod.group == *expect.group());
        let grace_periods = own.map(|pod| pod.info.grace_period);
        progress.longest_grace_period = grace_periods.fold(progress.longest_grace_period, Ord::max);
        match expect {
            // Other functions can keep a shared pool busy forever, so this deadline is no failure.
            Expect::Switched(switch) => {
                (waited > switch.load_timeout.saturating_add(RETRYING)).then_some(Ok(()))
            }
            Expect::Drained(_) | Expect::Gone(_) => {
                let limit = options
                    .pod_timeout
                    .saturating_add(progress.longest_grace_period);
                let message = format!("its replaced pods are still there after {limit:?}");
                let error = Error::new(ErrorKind::Timeout, message)
                    .with_object(object.clone())
                    .with_help("check that their nodes and Fission's executor are running");
                (waited > limit).then_some(Err(error))
            }
            Expect::Renewed { .. } => {
                let waited = waited.min(locked(&self.last_success).elapsed());
                let worst = expect
                    .awaited(pods)
                    .min_by_key(|pod| pod.info.problem.is_none());
                let (limit, why) = match worst {
                    Some(pod) => (options.pod_timeout, describe(pod)),
                    None => (
                        options.pod_timeout.min(options.controller_timeout),
                        NONE_APPEARED.into(),
                    ),
                };
                let what = format!("its new pods are not ready after {limit:?}");
                (waited > limit).then(|| Err(cannot_start(object, &what, &why)))
            }
        }
    }

    fn announce(&self, object: &ObjectId, wait: Wait, progress: &mut Progress) {
        if progress.announced.replace(wait) != Some(wait) {
            let serves_new_code = locked(&self.serving).contains(object);
            self.cluster.options.emit(Event::AwaitingPods {
                object: object.clone(),
                wait,
                serves_new_code,
            });
        }
    }

    fn warn(&self, object: &ObjectId, consequence: &str, why: &str) {
        let warning = Diagnostic::warning(codes::NOT_VERIFIED, format!("{consequence}: {why}"));
        let (warning, mut warnings) = (
            warning.with_object(object.clone()),
            locked(&self.unverified),
        );
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// Returns a listing that started after this call did. Concurrent callers share one.
    async fn look(&self, namespace: &str) -> Result<Arc<Look>> {
        let asked = Instant::now();
        let mut looks = self.looks.lock().await;
        if let Some(last) = looks.get(namespace) {
            if last.started >= asked {
                return Ok(Arc::clone(last));
            }
            // Pause as long as the last listing took, so that a large namespace does not keep the server busy.
            sleep_until(last.ended + (last.ended - last.started).min(Duration::from_secs(2))).await;
        }
        let started = Instant::now();
        let (pods, services) = futures::try_join!(
            read_pods(self.cluster, namespace),
            read_services(self.cluster, namespace)
        )?;
        let look = Arc::new(Look {
            started,
            ended: Instant::now(),
            pods,
            services,
        });
        looks.insert(namespace.to_owned(), Arc::clone(&look));
        Ok(look)
    }
}

const NONE_APPEARED: &str = "none has appeared, as happens when a quota or a policy refuses them, \
    when Fission does not serve this namespace, or when FISSION_FUNCTION_NAMESPACE must say where they run";

/// If none of `pods` is ready, describes one that has a problem and is too old for it to be temporary.
pub(crate) fn lasting_problem<'a>(
    pods: impl Iterator<Item = &'a fission_client::PodInfo> + Clone,
) -> Option<String> {
    let mut candidates = pods
        .clone()
        .filter(|_| !pods.clone().any(|pod| pod.is_ready));
    candidates.find_map(|pod| {
        let (problem, age) = (pod.problem.as_ref()?, pod.created?.elapsed().ok()?);
        has_lasted(problem, age).then(|| format!("pod {}: {problem}", pod.name))
    })
}

fn has_lasted(problem: &PodProblem, time: Duration) -> bool {
    match problem.kind {
        PodProblemKind::NotScheduled => time > SCHEDULING,
        _ => time > RETRYING,
    }
}

fn describe(pod: &Pod) -> String {
    match &pod.info.problem {
        Some(problem) => format!("pod {}: {problem}", pod.info.name),
        None => "they are still starting".to_owned(),
    }
}

pub(crate) fn cannot_start(object: &ObjectId, what: &str, why: &str) -> Error {
    Error::new(ErrorKind::NotServing, format!("{what}: {why}"))
        .with_object(object.clone())
        .with_help("check the image, its pull secret, and the resources and node selector that it asks for")
}
