//! The rules for a single object, beyond its schema.

mod canary;
mod environment;
mod function;
mod function_features;
mod function_reference;
mod function_variables;
mod http_trigger;
mod metadata;
mod package;
mod pod;
mod pod_merge;
mod queue_trigger;
#[cfg(test)]
mod tests;
mod triggers;
mod versions;
mod workflow;
mod workflow_choice;

use fission_types::{API_VERSION, Diagnostic, Kind, ObjectId, Release};
use serde_json::Value;

pub(crate) use self::environment::grace_period;
pub(crate) use self::function::executor;
pub(crate) use self::package::{empty_package, has_content};
use crate::codes;
use crate::field::{Field, near_miss, quote, suggestion};
use crate::report::{Report, Setting};
use crate::schema;

/// Checks a standalone manifest, whose kind is not yet known.
pub(crate) fn check_lone(release: Release, document: &Value) -> Vec<Diagnostic> {
    match identify(&Field::root(document)) {
        Ok(kind) => {
            let metadata = Field::root(document).at("metadata");
            let id = ObjectId::new(
                kind,
                metadata.at("namespace").text(),
                metadata.at("name").text(),
            );
            let found = check(release, Setting::Lone, kind, document);
            found
                .into_iter()
                .map(|diagnostic| diagnostic.with_object(id.clone()))
                .collect()
        }
        Err(problem) => vec![*problem],
    }
}

pub(crate) fn check(
    release: Release,
    setting: Setting,
    kind: Kind,
    object: &Value,
) -> Vec<Diagnostic> {
    let object = Field::root(object);
    if release < kind.since() {
        let message = format!(
            "Fission {release} has no {kind}; it came with {}",
            kind.since()
        );
        return vec![object.at("kind").problem(codes::KIND_UNAVAILABLE, message)];
    }
    let mut report = Report::new(release, setting, kind, &object);
    schema::check(&mut report, &object);
    metadata::check(&mut report, &object.at("metadata"));
    check_kind(&mut report, &object);
    report.into_diagnostics()
}

fn check_kind(report: &mut Report<'_>, object: &Field<'_>) {
    let spec = &object.at("spec");
    match report.kind {
        Kind::Environment => environment::check(report, spec),
        Kind::Package => package::check(report, object),
        Kind::Function => function::check(report, object),
        Kind::HttpTrigger => http_trigger::check(report, spec),
        Kind::TimeTrigger => triggers::check_time(report, spec),
        Kind::KubernetesWatchTrigger => triggers::check_watch(report, spec),
        Kind::MessageQueueTrigger => queue_trigger::check(report, spec),
        Kind::CanaryConfig => canary::check(report, object),
        Kind::FissionTenant => metadata::check_tenant(report, spec),
        Kind::FunctionVersion => versions::check_version(report, object),
        Kind::FunctionAlias => versions::check_alias(report, object),
        Kind::Workflow => workflow::check(report, spec),
        Kind::WorkflowRun => workflow::check_run(report, spec),
        _ => {}
    }
}

fn identify(document: &Field<'_>) -> Result<Kind, Box<Diagnostic>> {
    let (api_version, kind_field) = (document.at("apiVersion"), document.at("kind"));
    if kind_field.text().is_empty() {
        return Err(kind_field
            .problem(codes::NOT_A_MANIFEST, "the document has no `kind`")
            .into());
    }
    let kind = Kind::from_exact(kind_field.text());
    if is_foreign(api_version.text(), kind_field.text()) {
        let message = format!(
            "not checked: {} of {} is not a Fission object",
            kind_field.quoted(),
            api_version.quoted()
        );
        return Err(Diagnostic::note(codes::FOREIGN_KIND, message)
            .with_field("kind")
            .into());
    }
    let kind = kind.ok_or_else(|| unknown_kind(&kind_field))?;
    if api_version.text() != API_VERSION {
        let problem = api_version.must(codes::INVALID_VALUE, &format!("be {}", quote(API_VERSION)));
        return Err(problem
            .with_help(format!("write `apiVersion: {API_VERSION}`"))
            .into());
    }
    Ok(kind)
}

pub(crate) fn is_foreign(api_version: &str, kind: &str) -> bool {
    match api_version.split_once('/') {
        Some((group, _)) => near_miss(group, ["fission.io", "fission"]).is_none(),
        None => {
            api_version == "v1"
                && near_miss(kind, Kind::all().iter().map(|kind| kind.as_str())).is_none()
        }
    }
}

fn unknown_kind(field: &Field<'_>) -> Diagnostic {
    let mut problem = field.problem(
        codes::UNKNOWN_KIND,
        format!("a Fission cluster has no kind {}", field.quoted()),
    );
    problem.help = match field.text() {
        "DeploymentConfig" | "ArchiveUploadSpec" => {
            Some("it belongs to a spec directory; check that directory".into())
        }
        written => suggestion(written, Kind::all().iter().map(|kind| kind.as_str())),
    };
    problem
}
