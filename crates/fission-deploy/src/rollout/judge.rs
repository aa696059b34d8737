//! Decides whether pods are in the state that a write should lead to. No I/O and no clock.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_types::{ExecutorType, Manifest};

use super::pods::{FunctionService, Group, Pod, State};
use crate::Wait;
use crate::fields::{function_spec, generation, version_number};

/// What must become true of the pods.
#[derive(Clone, Debug)]
pub(crate) enum Expect {
    /// A pool or a Deployment has at least `at_least` pods, all ready, and none from an `old` template.
    Renewed {
        group: Group,
        old: BTreeSet<String>,
        at_least: usize,
    },
    /// None of a Deployment's pods is draining.
    Drained(Group),
    /// A function that has left an executor has no pod or Service there.
    Gone(Group),
    /// A poolmgr function has no pod with an earlier spec, and no cold start will create one.
    Switched(Switch),
}

#[derive(Clone, Debug)]
pub(crate) struct Switch {
    pub(super) function: Group,
    pub(super) generation: i64,
    pub(super) version: u64,
    /// The pool that cold starts of the earlier spec may still be waiting for.
    pub(super) pool: Option<Group>,
    /// How long a call to the earlier spec may run.
    pub(super) call_timeout: Duration,
    /// After this long, every cold start of the earlier spec has ended.
    pub(super) load_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Verdict {
    /// The expectation holds. The names are of idle pool pods, and must stay the same while the result settles.
    Met(BTreeSet<String>),
    Waiting(Wait),
    /// The expectation will hold only after these corrections.
    Needs(Vec<Correction>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Correction {
    /// Make this Service select the pods of this generation.
    Select(String, i64),
    /// Delete this pod, which then drains.
    Evict(String),
}

impl Correction {
    /// The name of the Service or pod.
    pub(super) fn target(&self) -> &String {
        match self {
            Self::Select(name, _) | Self::Evict(name) => name,
        }
    }

    /// The warning to give if the correction is not allowed.
    pub(super) fn consequence(&self) -> &'static str {
        match self {
            Self::Select(..) => "its Service may still lead to the old code",
            Self::Evict(_) => "pods with its old code stay until they have been idle",
        }
    }
}

impl Expect {
    /// Expects the pods of `object` to be ready, and all from one template.
    pub(crate) fn started(object: &Manifest, at_least: i64) -> Self {
        Self::renewed(object, &[], at_least)
    }

    /// Expects the current `pods` of `object` to be replaced by ready ones from a new template.
    pub(crate) fn renewed(object: &Manifest, pods: &[Pod], at_least: i64) -> Self {
        let group = Group::of(object);
        // If an earlier rollout is still under way, this one may go back to one of its templates.
        let is_settled = !is_unsettled(object, pods);
        let members = pods
            .iter()
            .filter(|pod| is_settled && pod.is_member(&group));
        Self::Renewed {
            old: members.map(|pod| pod.template().to_owned()).collect(),
            at_least: at_least.try_into().unwrap_or_default(),
            group,
        }
    }

    /// Expects the poolmgr pods of `earlier` to be gone, now that `written` is stored. `environment` is `earlier`'s.
    pub(crate) fn switched(
        earlier: &Manifest,
        environment: Option<&Manifest>,
        written: &Manifest,
    ) -> Self {
        let spec = function_spec(earlier);
        // A `onceOnly` function uses up a pod for each call, so its pool is never idle.
        let is_reused = spec.once_only != Some(true);
        Self::Switched(Switch {
            function: Group::of(earlier),
            generation: generation(written),
            version: version_number(written.resource_version()).unwrap_or_default(),
            pool: environment.filter(|_| is_reused).map(Group::of),
            call_timeout: seconds(spec.timeout_seconds()),
            load_timeout: seconds(spec.load_timeout_seconds()),
        })
    }

    pub(super) fn group(&self) -> &Group {
        match self {
            Self::Renewed { group, .. } | Self::Drained(group) | Self::Gone(group) => group,
            Self::Switched(switch) => &switch.function,
        }
    }

    pub(super) fn concerns(&self, pod: &Pod) -> bool {
        pod.group == *self.group()
            || matches!(self, Self::Switched(switch) if switch.pool.as_ref() == Some(&pod.group))
    }

    /// The new pods, which must become ready.
    pub(super) fn awaited<'a>(&'a self, pods: &'a [Pod]) -> impl Iterator<Item = &'a Pod> + Clone {
        pods.iter().filter(move |pod| match self {
            Self::Renewed { group, old, .. } => {
                pod.is_member(group) && !old.contains(pod.template())
            }
            _ => false,
        })
    }

    pub(super) fn judge(&self, pods: &[Pod], services: &[FunctionService]) -> Verdict {
        let group = self.group();
        let mut own = pods.iter().filter(|pod| pod.group == *group);
        let is_held_up = match self {
            Self::Renewed { old, at_least, .. } => return renewed(pods, group, old, *at_least),
            Self::Switched(switch) => return switch.judge(pods, services),
            Self::Drained(_) => own.any(|pod| pod.state == State::Draining),
            Self::Gone(_) => {
                own.next().is_some() || services.iter().any(|service| service.group == *group)
            }
        };
        match is_held_up {
            true => Verdict::Waiting(Wait::Drain),
            false => Verdict::Met(BTreeSet::new()),
        }
    }
}

fn renewed(pods: &[Pod], group: &Group, old: &BTreeSet<String>, at_least: usize) -> Verdict {
    let members: Vec<_> = pods.iter().filter(|pod| pod.is_member(group)).collect();
    let ready = members
        .iter()
        .filter(|pod| pod.state == State::Ready)
        .count();
    // A pool that is in use always has pods that are starting.
    let is_up = ready >= at_least && (ready == members.len() || matches!(group, Group::Pool(_)));
    let has_old = members.iter().any(|pod| old.contains(pod.template()));
    match is_up && !has_old && !has_several_templates(&members) {
        true => Verdict::Met(BTreeSet::new()),
        false => Verdict::Waiting(Wait::Start),
    }
}

fn has_several_templates(pods: &[&Pod]) -> bool {
    BTreeSet::from_iter(pods.iter().filter_map(|pod| pod.template_hash())).len() > 1
}

/// Whether `object` has pods that an earlier write should have replaced.
pub(crate) fn is_unsettled(object: &Manifest, pods: &[Pod]) -> bool {
    let group = Group::of(object);
    let members: Vec<_> = pods.iter().filter(|pod| pod.is_member(&group)).collect();
    let mut generations = members.iter().filter_map(|pod| pod.generation());
    match group {
        Group::Function(_, ExecutorType::Poolmgr) => {
            generations.any(|loaded| loaded < generation(object))
        }
        _ => has_several_templates(&members),
    }
}

impl Switch {
    /// An update deletes the function's pods once, but a cold start that was waiting for a pod then
    /// loads the earlier spec. The executor may also leave the Service on the earlier generation, or
    /// move it back there. So the switch is complete only when no pool pod is starting or being taken.
    fn judge(&self, pods: &[Pod], services: &[FunctionService]) -> Verdict {
        let own = services.iter().filter(|found| found.group == self.function);
        let mut corrections: Vec<_> = own
            .filter(|service| {
                service
                    .generation
                    .is_some_and(|found| found < self.generation)
            })
            .map(|service| Correction::Select(service.name.clone(), self.generation))
            .collect();
        let mut is_loading = false;
        for pod in pods.iter().filter(|pod| pod.is_member(&self.function)) {
            match (pod.generation(), pod.loaded_version()) {
                (Some(generation), _) if generation >= self.generation => {}
                (None, Some(version)) if version >= self.version => {}
                (_, None) => is_loading = true,
                // Deleting the pod would cut a call. It gets no new calls, and is removed once idle.
                _ if pod.info.grace_period < self.call_timeout => {}
                _ => corrections.push(Correction::Evict(pod.info.name.clone())),
            }
        }
        let is_idle = |pod: &&Pod| self.pool.as_ref().is_some_and(|pool| pod.is_member(pool));
        let idle: Vec<_> = pods.iter().filter(is_idle).collect();
        if !corrections.is_empty() {
            Verdict::Needs(corrections)
        } else if is_loading || idle.iter().any(|pod| pod.state == State::Starting) {
            Verdict::Waiting(Wait::ColdStarts)
        } else {
            Verdict::Met(idle.iter().map(|pod| pod.info.name.clone()).collect())
        }
    }
}

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or_default())
}
