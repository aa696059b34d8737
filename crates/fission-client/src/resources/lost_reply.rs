//! Finding out whether a write took effect when its reply does not say.

use std::time::{Duration, SystemTime};

use fission_types::{Error, ErrorKind, Manifest, ObjectId, Result};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::ext::Part;
use super::kubernetes::{KubernetesResources, collection_of, patch_call, put_call};
use super::merge::merge;
use super::{DeleteOptions, Patch, ResourceApi, WriteOptions};
use crate::cluster::{Call, unless};

const SPEC: &str = "/spec";
const FINALIZERS: &str = "/metadata/finalizers";

/// The parts of an object that a client writes, as opposed to those that the server sets.
const CONTENT: [&str; 6] = [
    SPEC,
    "/status",
    "/metadata/labels",
    "/metadata/annotations",
    FINALIZERS,
    "/metadata/ownerReferences",
];

/// Both `Date` and `creationTimestamp` are whole seconds, perhaps from two API servers.
const CLOCK_MARGIN: Duration = Duration::from_secs(3);

pub(super) enum Write<'a> {
    Create(&'a Manifest),
    Replace(&'a Manifest, Part),
    Patch(&'a Patch),
}

enum Verdict {
    Applied(Manifest),
    NotApplied,
    Unknown,
}

impl KubernetesResources {
    /// Finds out whether a write that ended in `failure` took effect. If so, returns the stored object.
    pub(super) async fn recognise(
        &self,
        id: &ObjectId,
        write: Write<'_>,
        started: Instant,
        failure: Error,
    ) -> Result<Manifest> {
        let verdict = match write {
            Write::Create(sent) => self.judge_create(sent, started).await,
            Write::Replace(sent, part) => self.judge_replace(sent, part).await,
            // A patch is checked with a dry run, which the server would refuse in the same way.
            Write::Patch(_) if failure.kind() == ErrorKind::InvalidInput => Ok(Verdict::NotApplied),
            Write::Patch(patch) => self.judge_patch(id, patch).await,
        };
        match verdict {
            Ok(Verdict::Applied(live)) => Ok(live),
            Ok(Verdict::NotApplied) => Err(failure),
            Ok(Verdict::Unknown) | Err(_) => Err(outcome_unknown(failure)),
        }
    }

    pub(super) async fn recognise_delete(
        &self,
        id: &ObjectId,
        options: &DeleteOptions,
        failure: Error,
    ) -> Result<bool> {
        let is_deleted = |live: &Manifest| {
            let is_successor = options
                .uid
                .as_deref()
                .is_some_and(|uid| live.uid() != Some(uid));
            is_successor || live.get("/metadata/deletionTimestamp").is_some()
        };
        match self.get(id).await {
            Ok(live) if live.as_ref().is_none_or(is_deleted) => Ok(true),
            Ok(_) => Err(failure),
            Err(_) => Err(outcome_unknown(failure)),
        }
    }

    /// The object is ours if it is no older than our first attempt and holds what we sent.
    async fn judge_create(&self, sent: &Manifest, started: Instant) -> Result<Verdict> {
        let call = collection_of(&sent.id()).get(sent.name())?;
        let reply = self.cluster.api.send(&call).await;
        let Some(reply) = unless(ErrorKind::NotFound, reply.result)? else {
            return Ok(Verdict::NotApplied);
        };
        let date = reply.headers.get(http::header::DATE);
        let server_time = date.and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let live = Manifest::of_kind(sent.kind(), reply.json().await?);
        let is_older = (server_time.zip(creation_time(&live)))
            .and_then(|(now, created)| now.duration_since(created).ok())
            .is_some_and(|age| age > started.elapsed() + CLOCK_MARGIN);
        if is_older {
            return Ok(Verdict::NotApplied);
        }
        let mut again = live.clone();
        for part in CONTENT
            .into_iter()
            .filter(|part| !["/status", FINALIZERS].contains(part))
        {
            if let Some(ours) = sent.get(part) {
                let stored = again.remove(part).unwrap_or_default();
                again.set(part, merge(stored, &Value::Null, ours));
            }
        }
        self.judge_by(&put_call(&again, Part::Object, &dry_run())?, live)
            .await
    }

    async fn judge_replace(&self, sent: &Manifest, part: Part) -> Result<Verdict> {
        let Some(live) = self.get(&sent.id()).await? else {
            return Ok(Verdict::NotApplied);
        };
        let is_other_object = sent.uid().is_some_and(|uid| live.uid() != Some(uid));
        if is_other_object || live.resource_version() == sent.resource_version() {
            return Ok(Verdict::NotApplied);
        }
        let mut again = sent.clone();
        again.set("/metadata/resourceVersion", live.resource_version());
        let rehearsal = put_call(&again, part, &dry_run())?;
        let differences = self.differences(&rehearsal, &live).await?;
        let generation = |manifest: &Manifest| manifest.get("/metadata/generation")?.as_i64();
        let changes = generation(&live)
            .zip(generation(sent))
            .map(|(now, then)| now - then);
        Ok(match (changes, differences.as_slice()) {
            // A controller may add its finalizer at any moment.
            (_, []) | (Some(1..), [FINALIZERS]) => Verdict::Applied(live),
            (Some(0 | 1), [SPEC, ..]) => Verdict::NotApplied,
            // Controllers rewrite the status at any time, so report the conflict and let the caller edit again.
            (Some(0), _) if part == Part::Status => Verdict::NotApplied,
            // Ours may have been the first of several changes.
            _ => Verdict::Unknown,
        })
    }

    async fn judge_patch(&self, id: &ObjectId, patch: &Patch) -> Result<Verdict> {
        let Patch::Merge(body) = patch else {
            return Ok(Verdict::Unknown);
        };
        let Some(live) = self.get(id).await? else {
            return Ok(Verdict::NotApplied);
        };
        let mut again = body.clone();
        if let Some(version) = again.pointer_mut("/metadata/resourceVersion") {
            *version = live.resource_version().into();
        }
        self.judge_by(&patch_call(id, &Patch::Merge(again), &dry_run())?, live)
            .await
    }

    /// A write has taken effect if making it again would change nothing.
    async fn judge_by(&self, rehearsal: &Call, live: Manifest) -> Result<Verdict> {
        Ok(match self.differences(rehearsal, &live).await?[..] {
            [] => Verdict::Applied(live),
            _ => Verdict::NotApplied,
        })
    }

    /// The parts that the write would still change. A dry run brings the server's defaults and
    /// webhooks into the comparison.
    async fn differences(&self, rehearsal: &Call, live: &Manifest) -> Result<Vec<&'static str>> {
        let result = Manifest::of_kind(live.kind(), self.cluster.api.json(rehearsal).await?);
        let differs = |part: &&str| result.get(part) != live.get(part);
        Ok(CONTENT.into_iter().filter(differs).collect())
    }
}

fn dry_run() -> WriteOptions {
    WriteOptions::default().with_dry_run(true)
}

fn outcome_unknown(failure: Error) -> Error {
    let message = format!(
        "the write may or may not have taken effect: {}",
        failure.message()
    );
    Error::new(ErrorKind::OutcomeUnknown, message).with_help("read the object before trying again")
}

fn creation_time(manifest: &Manifest) -> Option<SystemTime> {
    let text = manifest.text("/metadata/creationTimestamp")?;
    Some(text.parse::<Timestamp>().ok()?.into())
}
