//! Waits for Fission's build manager.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_client::{PodInfo, PodSelector, ResourceApiExt, WriteOptions};
use fission_package::ArchiveRole;
use fission_project::marks;
use fission_types::{BuildStatus, Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use crate::cluster::{Cluster, seen};
use crate::diff::Comparison;
use crate::fields::{
    BUILD_LOG, BUILD_STATUS, CONTENT_HASH, build_status, changed_meanwhile, has_archive, is_built,
};
use crate::rollout::lasting_problem;
use crate::tasks::Pace;

/// The builder's pods are checked only after this time, since most builds start sooner.
const FIRST_LOOK: Duration = Duration::from_millis(500);
/// The build manager replaces an outdated builder within this time, if it is going to.
const BUILDER_REPLACEMENT: Duration = Duration::from_secs(15);

/// Waits until each package `is_done`. A failed status fails the wait, so none may be left from an earlier build.
pub(super) async fn await_packages(
    cluster: &Cluster,
    mut waiting: Vec<Manifest>,
    is_done: impl Fn(&Manifest) -> bool + Sync,
) -> Result<Vec<Manifest>> {
    let release = cluster.release().await?;
    let mut done = Vec::new();
    let mut pace = Pace::new(cluster.options.build_timeout);
    loop {
        if let Some(failed) = waiting
            .iter()
            .find(|package| build_status(package) == Some(BuildStatus::Failed))
        {
            return Err(with_log(
                Error::new(ErrorKind::BuildFailed, "its build failed"),
                failed,
            )
            .with_help("fix what the log shows, and deploy again"));
        }
        let count = done.len();
        done.extend(waiting.extract_if(.., |package| is_done(package)));
        let Some(first) = waiting.first() else {
            return Ok(done);
        };
        if done.len() > count {
            pace = Pace::new(cluster.options.build_timeout);
        }
        if pace.elapsed() > FIRST_LOOK {
            refuse_stalled(cluster, &waiting, pace.elapsed()).await?;
        }
        if !pace.pause().await {
            return Err(timed_out(cluster, first).await);
        }
        let mut found = cluster
            .read(&waiting.iter().map(Manifest::id).collect::<Vec<_>>())
            .await?;
        for package in &mut waiting {
            // A result counts only for the source that we wrote.
            let latest = found.remove(&package.id()).filter(|latest| {
                Comparison::of(package, release).untouched(Some(package), Some(latest))
            });
            *package = latest.ok_or_else(|| changed_meanwhile(package.id()))?;
        }
    }
}

/// Waits until no build of the package is under way, and returns the package as it is then.
/// A pending build counts only if the environment `has_builder`, since otherwise it never starts.
pub(super) async fn await_idle(
    cluster: &Cluster,
    package: &Manifest,
    has_builder: bool,
) -> Result<Option<Manifest>> {
    let is_busy = |package: &Manifest| match build_status(package) {
        Some(BuildStatus::Pending) => has_builder && has_archive(package, ArchiveRole::Source),
        status => status == Some(BuildStatus::Running),
    };
    let pace = Pace::new(cluster.options.build_timeout);
    let mut latest = Some(package.clone());
    while let Some(busy) = latest.as_ref().filter(|package| is_busy(package)) {
        if !pace.pause().await {
            return Err(timed_out(cluster, busy).await);
        }
        latest = cluster.get(&package.id()).await?;
    }
    Ok(latest)
}

/// Gives a package whose archives were just replaced the status that `target` has.
pub(super) async fn settle_package(
    cluster: &Cluster,
    written: Manifest,
    target: &Manifest,
) -> Result<Manifest> {
    let (wanted_hash, stored_hash) = (target.text(CONTENT_HASH), written.text(CONTENT_HASH));
    // A release that records content hashes rebuilds a changed source, even if the built archive came with it.
    let rebuilds = has_archive(&written, ArchiveRole::Source)
        && wanted_hash.is_some()
        && stored_hash.is_some()
        && wanted_hash != stored_hash;
    let wanted = build_status(target).unwrap_or(BuildStatus::None);
    let log = target.text(BUILD_LOG).unwrap_or_default();
    let is_settled = build_status(&written).as_ref() == Some(&wanted)
        && written.text(BUILD_LOG).unwrap_or_default() == log;
    let change = |package: &mut Manifest| {
        if !rebuilds {
            package.set(BUILD_STATUS, wanted.as_str());
            package.set(BUILD_LOG, log);
        } else if build_status(package) == Some(BuildStatus::Failed) {
            package.set(BUILD_STATUS, BuildStatus::Pending.as_str());
        }
        Ok(())
    };
    let needs_write = if rebuilds {
        !is_built(&written)
    } else {
        !is_settled
    };
    let package = if needs_write {
        cluster
            .api()
            .edit_status(&written.id(), WriteOptions::default(), change)
            .await?
    } else {
        written
    };
    if !rebuilds || !wanted.is_ready() {
        return Ok(package);
    }
    let id = package.id();
    let is_rebuilt =
        |package: &Manifest| is_built(package) && package.text(CONTENT_HASH) == wanted_hash;
    await_packages(cluster, vec![package], is_rebuilt)
        .await?
        .pop()
        .ok_or_else(|| changed_meanwhile(id))
}

/// Fails if a build will not start: the build manager ignores it, or its builder is broken or outdated.
async fn refuse_stalled(cluster: &Cluster, waiting: &[Manifest], waited: Duration) -> Result<()> {
    if let Some(ignored) = waiting
        .iter()
        .find(|package| build_status(package).is_none())
        .filter(|_| waited > cluster.options.controller_timeout)
    {
        return Err(Error::new(
            ErrorKind::NotServing,
            "Fission's build manager has not looked at it",
        )
        .with_object(stands_for(ignored))
        .with_help("check that Fission is running, and that it serves this namespace"));
    }
    let environments: BTreeSet<_> = waiting
        .iter()
        .filter(|package| has_archive(package, ArchiveRole::Source))
        .filter_map(Manifest::environment_id)
        .collect();
    for id in environments {
        let pods = builders(cluster, &id).await?.unwrap_or_default();
        if let Some(why) = lasting_problem(pods.iter()) {
            return Err(Error::new(
                ErrorKind::BuildFailed,
                format!("its builder cannot start: {why}"),
            )
            .with_object(id)
            .with_help("check the builder's image, its pull secret and its resources"));
        }
        if waited > BUILDER_REPLACEMENT
            && waiting
                .iter()
                .all(|package| build_status(package) != Some(BuildStatus::Running))
            && let Some(environment) = cluster.get(&id).await?
            && is_builder_outdated(cluster, &environment).await?
        {
            let message = "Fission builds nothing for it, because its labels or annotations changed after its builder was made";
            return Err(Error::new(ErrorKind::BuildFailed, message)
                .with_object(id)
                .with_help(
                    "change any field of its spec, which makes Fission replace the builder",
                ));
        }
    }
    Ok(())
}

/// The builder pods that are not terminating. `None` if the account may not list them.
async fn builders(cluster: &Cluster, environment: &ObjectId) -> Result<Option<Vec<PodInfo>>> {
    let selector = PodSelector::builder(&environment.namespace, &environment.name);
    let mut pods = seen(cluster.client.pods(&selector).await)?.ok();
    pods.iter_mut()
        .for_each(|pods| pods.retain(|pod| !pod.is_terminating));
    Ok(pods)
}

/// A builder serves only the resource version of the environment that it was created for.
pub(super) async fn is_builder_outdated(cluster: &Cluster, environment: &Manifest) -> Result<bool> {
    let pods = builders(cluster, &environment.id())
        .await?
        .unwrap_or_default();
    let made_for = |pod: &PodInfo| pod.labels.get("envResourceVersion").cloned();
    let is_current = |pod: &PodInfo| made_for(pod).as_deref() == environment.resource_version();
    Ok(!pods.is_empty() && !pods.iter().any(is_current))
}

async fn timed_out(cluster: &Cluster, package: &Manifest) -> Error {
    let pods = match package.environment_id() {
        Some(environment) => builders(cluster, &environment).await.ok().flatten(),
        None => None,
    };
    let builder = match pods.as_deref() {
        None => "its builder's pods cannot be seen".to_owned(),
        Some([]) => "its environment has no builder pod".to_owned(),
        Some([pod, ..]) => match &pod.problem {
            Some(problem) => format!("its builder cannot start: pod {}: {problem}", pod.name),
            None if pod.is_ready => format!("the builder pod {} is ready", pod.name),
            None => format!(
                "the builder pod {} is {} and not ready",
                pod.name, pod.phase
            ),
        },
    };
    let status = build_status(package).map_or("not started".into(), String::from);
    let message = format!(
        "its build is still {status} after {:?}, and {builder}",
        cluster.options.build_timeout
    );
    with_log(Error::new(ErrorKind::Timeout, message), package)
        .with_help("look at the builder's pod, or raise the build timeout")
}

fn with_log(error: Error, package: &Manifest) -> Error {
    package
        .text(BUILD_LOG)
        .into_iter()
        .fold(error.with_object(stands_for(package)), Error::with_log)
}

/// Errors name the user's package, not its scratch copy.
fn stands_for(package: &Manifest) -> ObjectId {
    package.id().sibling(
        Kind::Package,
        package
            .annotation(marks::TRIAL_OF)
            .unwrap_or(package.name()),
    )
}
