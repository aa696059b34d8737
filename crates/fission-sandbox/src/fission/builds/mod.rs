//! The build manager: a Package's life cycle, which differs by release.

mod run;
mod standard;

use fission_types::{Kind, Release};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::Fission;
use super::executor::{is_builder_outdated, log_build};
use super::pods::{Role, obstacle};
use crate::json::{Fields as _, condition, now};
use crate::kubernetes::Refusal;

fn has_content(archive: &Value) -> bool {
    archive.has("/oci") || !archive.text("/literal").is_empty() || !archive.text("/url").is_empty()
}

pub(crate) fn initial_status(package: &Value) -> &'static str {
    if has_content(package.at("/spec/deployment")) {
        "none"
    } else if has_content(package.at("/spec/source")) {
        "pending"
    } else {
        "failed"
    }
}

/// Whether the fetcher would serve the package.
pub(super) fn is_ready(package: &Value) -> bool {
    matches!(package.text("/status/buildstatus"), "succeeded" | "none")
}

pub(super) fn has_builder(environment: &Value) -> bool {
    environment.integer("/spec/version") != 1 && !environment.text("/spec/builder/image").is_empty()
}

/// Identifies an archive's content. A checksum wins over the URL, so the same bytes at a new URL have the same digest.
pub(super) fn digest(archive: &Value) -> String {
    let identity = match archive.text("/checksum/sum") {
        _ if archive.has("/oci") => archive.at("/oci").to_string().into_bytes(),
        _ if archive.has("/literal") => archive.decoded("/literal"),
        "" => archive.text("/url").into(),
        sum => return format!("sha256:{sum}"),
    };
    format!("sha256:{}", hex::encode(Sha256::digest(identity)))
}

fn content_hash(package: &Value) -> String {
    let source = package.at("/spec/source");
    digest(if has_content(source) {
        source
    } else {
        package.at("/spec/deployment")
    })
}

/// Moves a Package through its build states. Acting on a stale Package ends in a conflict on its `resourceVersion`.
pub(super) async fn reconcile(fission: &Fission, package: &Value) -> Result<(), Refusal> {
    match package.text("/status/buildstatus") {
        "" if fission.is_from(Release::V1_25) => {
            let status = initial_status(package);
            let log = if status == "failed" {
                "Both deploy and source archive are empty"
            } else {
                ""
            };
            set_status(fission, package, status, log).await.map(drop)
        }
        "pending" => build(fission, package).await,
        "running" => Ok(()),
        _ if fission.is_from(Release::Main)
            && package.text("/status/contentHash") != content_hash(package) =>
        {
            follow_content(fission, package).await
        }
        _ => Ok(()),
    }
}

/// On `main`, changed source is rebuilt, and a changed deployment archive restamps the package's functions.
async fn follow_content(fission: &Fission, package: &Value) -> Result<(), Refusal> {
    let (mut status, log) = (
        package.text("/status/buildstatus"),
        package.text("/status/buildlog"),
    );
    if !package.has("/status/contentHash") {
        // Nothing to compare with: the present content becomes the baseline.
    } else if has_content(package.at("/spec/source")) {
        status = "pending";
    } else {
        restamp(fission, package).await?;
    }
    set_status(fission, package, status, log).await.map(drop)
}

async fn build(fission: &Fission, package: &Value) -> Result<(), Refusal> {
    fission.revisit(Kind::Package, package, Kind::Environment);
    let environment = fission
        .cluster
        .get(Kind::Environment, &package.reference("/spec/environment"))
        .await;
    let can_build = |environment: &Value| {
        has_builder(environment)
            && !is_builder_outdated(fission, environment)
            && obstacle(fission, &Role::Builder.pod_spec(environment)).is_none()
    };
    if fission.is_from(Release::V1_25)
        && environment
            .as_ref()
            .is_ok_and(|environment| !can_build(environment))
    {
        // It stays pending until a builder appears.
        return Ok(());
    }
    let running = set_status(fission, package, "running", "").await?;
    let mut log = String::new();
    let deployment = match environment {
        Ok(environment) if can_build(&environment) => {
            run::build(fission, &running, &environment, &mut log).await
        }
        Ok(_) => {
            tokio::time::sleep(fission.settings.failure_delay).await;
            Err("Build timeout due to environment builder not ready".to_owned())
        }
        Err(refusal) => Err(format!("environment does not exist: {refusal}")),
    };
    // Fission restamps the functions before it stores the result, and a conflict there fails the build.
    let deployment = match deployment {
        Ok(archive) => (restamp(fission, &running).await.map(|()| archive)).map_err(|refusal| {
            format!("error updating function package resource version: {refusal}")
        }),
        failure => failure,
    };
    let deployment = deployment
        .inspect_err(|failure| log.push_str(&format!("{failure}\n")))
        .ok();
    log_build(fission, &package.reference("/spec/environment"), &log);
    record_result(fission, running, deployment, &log).await
}

async fn record_result(
    fission: &Fission,
    mut package: Value,
    deployment: Option<Value>,
    log: &str,
) -> Result<(), Refusal> {
    let status = if deployment.is_some() {
        "succeeded"
    } else {
        "failed"
    };
    if !fission.is_from(Release::V1_25) {
        // One write: if the package was edited during the build, it conflicts and the result is lost.
        if let Some(deployment) = deployment {
            package.put("/spec/deployment", deployment);
        }
        return set_status(fission, &package, status, log).await.map(drop);
    }
    // From v1.25 the result is written to the current package, even if it was edited during the build.
    loop {
        let outcome = async {
            let mut current = fission.cluster.get(Kind::Package, &package.key()).await?;
            if current.uid() != package.uid() {
                return Ok(());
            }
            if let Some(deployment) = &deployment {
                current.put("/spec/deployment", deployment.clone());
                current = fission.cluster.replace(Kind::Package, &current).await?;
            }
            set_status(fission, &current, status, log).await.map(drop)
        };
        match outcome.await {
            Err(Refusal { code: 409, .. }) => {}
            outcome => return outcome,
        }
    }
}

/// Writes the package's `resourceVersion` into each function that uses it, so that their pods are replaced.
async fn restamp(fission: &Fission, package: &Value) -> Result<(), Refusal> {
    let uses_it =
        |function: &Value| function.reference("/spec/package/packageref") == package.key();
    for cached in fission
        .cache
        .within(Kind::Function, package.namespace())
        .iter()
        .filter(|function| uses_it(function))
    {
        let Ok(mut function) = fission.cluster.get(Kind::Function, &cached.key()).await else {
            continue;
        };
        if uses_it(&function) {
            function.put(
                "/spec/package/packageref/resourceversion",
                package.version(),
            );
            fission.cluster.replace(Kind::Function, &function).await?;
        }
    }
    Ok(())
}

async fn set_status(
    fission: &Fission,
    package: &Value,
    status: &str,
    log: &str,
) -> Result<Value, Refusal> {
    let mut package = package.clone();
    package.put(
        "/status",
        json!({"buildstatus": status, "lastUpdateTimestamp": now()}),
    );
    if !log.is_empty() {
        package.put("/status/buildlog", log);
    }
    if fission.is_from(Release::V1_24) {
        let reason = match status {
            "succeeded" => "BuildSucceeded",
            "none" => "NoBuildRequired",
            "pending" => "BuildPending",
            "running" => "BuildRunning",
            _ => "BuildFailed",
        };
        let conditions = ["BuildSucceeded", "Ready"]
            .map(|name| condition(&package, name, is_ready(&package), reason));
        package.put("/status/conditions", conditions);
    }
    if fission.is_from(Release::Main) {
        package.put("/status/contentHash", content_hash(&package));
    }
    match fission.is_from(Release::V1_25) {
        true => {
            fission
                .cluster
                .replace_status(Kind::Package, &package)
                .await
        }
        false => fission.cluster.replace(Kind::Package, &package).await,
    }
}
