//! The SDK's errors and findings as Terraform shows them.

use std::error::Error as _;
use std::path::Path;

use fission_sdk::deploy::Cancellation;
use fission_sdk::deploy::codes::NOT_PROVED;
use fission_sdk::types::{Kind, ObjectId};
use fission_sdk::validate::codes;
use fission_sdk::{Diagnostic as Finding, Error, ErrorKind};

use crate::code::code_attribute;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::{Resource, import_id};

pub(crate) fn failure(summary: &str, error: &Error) -> Diagnostic {
    let mut detail = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| (*cause).source()) {
        detail.push_str(&format!("\ncause: {cause}"));
    }
    Diagnostic::error(summary, detail)
}

/// Runs `work`, unless Terraform has asked the provider to stop or does so meanwhile.
pub(crate) async fn unless_stopped<T>(
    stop: &Cancellation,
    work: impl Future<Output = Result<T, Diagnostic>>,
) -> Result<T, Diagnostic> {
    let outcome = stop.guard(async { Ok(work.await) }).await;
    outcome.unwrap_or_else(|_| {
        Err(Diagnostic::error(
            "Interrupted",
            "The operation was stopped.",
        ))
    })
}

pub(crate) fn name_taken(resource: &Resource, id: &ObjectId) -> Diagnostic {
    let (type_name, import_id) = (resource.type_name, import_id(id));
    let detail = format!(
        "{id} already exists. Choose another name, or import it, with this resource's label for LABEL:\n\n  terraform import {type_name}.LABEL {import_id}\n\nA replacement under `create_before_destroy` needs a name of its own."
    );
    Diagnostic::error("The name is taken", detail).on("name")
}

pub(crate) fn in_use(id: &ObjectId, users: &[ObjectId]) -> Diagnostic {
    let names = Vec::from_iter(users.iter().map(ObjectId::to_string)).join(", ");
    let detail = format!(
        "{id} is used by {names}, which this run neither deletes nor moves.\nhelp: delete or move those first, or leave it in place with `terraform state rm`"
    );
    Diagnostic::error("The object is in use", detail)
}

/// Converts a finding about the resource `own`, whose effective values are `values`, or about a function using it.
pub(crate) fn of_finding(
    finding: &Finding,
    resource: &Resource,
    own: &ObjectId,
    values: &Object,
) -> Diagnostic {
    let mut lines = Vec::new();
    if let Some(user) = finding.object.as_ref().filter(|object| *object != own) {
        lines.push(format!("For {user}:"));
    }
    // A raw file that was read from the cluster has no name worth showing.
    let is_placed = finding.line.is_some() || finding.file.as_deref() != Some("code");
    if let Some(location) = finding.location().filter(|_| is_placed) {
        let folder = values.text("source_dir").unwrap_or_default();
        lines.push(format!(
            "At {}:",
            Path::new(folder).join(location).display()
        ));
    }
    // Terraform wraps a line unless it is indented.
    lines.extend(finding.excerpt.iter().map(|excerpt| format!("  {excerpt}")));
    lines.push(format!("{} [{}]", finding.message, finding.code));
    let help = if is_missing_reference(finding) {
        Some(
            "it must be in the same namespace; if a resource makes it, refer to that resource's `name`",
        )
    } else if finding.code == NOT_PROVED {
        Some("set `health_check_path` to have new code called before it gets traffic")
    } else {
        finding.help.as_deref()
    };
    lines.extend(help.map(|help| format!("help: {help}")));
    let mut summary = finding.code.replace('-', " ");
    summary
        .get_mut(..1)
        .into_iter()
        .for_each(str::make_ascii_uppercase);
    let diagnostic = Diagnostic::error(summary, lines.join("\n"))
        .on(attribute_of(finding, resource, own, values));
    if finding.is_error() {
        diagnostic
    } else {
        diagnostic.into_warning()
    }
}

pub(crate) fn is_missing_reference(finding: &Finding) -> bool {
    matches!(
        finding.code.as_str(),
        codes::MISSING_ENVIRONMENT
            | codes::MISSING_PACKAGE
            | codes::MISSING_FUNCTION
            | codes::MISSING_OBJECT
    )
}

pub(crate) fn attribute_of(
    finding: &Finding,
    resource: &Resource,
    own: &ObjectId,
    values: &Object,
) -> Option<&'static str> {
    let field = finding
        .field
        .as_deref()
        .filter(|_| finding.object.as_ref() == Some(own));
    match (field, resource.kind) {
        (Some("spec.source"), Kind::Package) => Some("deploy_type"),
        (_, Kind::Package) => field
            .and_then(|field| resource.attribute_of(field))
            .or(Some(code_attribute(values))),
        (_, Kind::Environment) if finding.code == codes::MISSING_SECRET => Some("secret_variables"),
        (Some(field), _) => resource.attribute_of(field),
        (None, Kind::Function) => Some(match finding.code.as_str() {
            codes::ENVIRONMENT_VERSION_UNSUPPORTED | codes::RUNTIME_UNKNOWN => "environment",
            _ if values.is_blank("package_name") => "image",
            _ => "package_name",
        }),
        (None, _) => None,
    }
}

pub(crate) fn unusable_code(values: &Object, error: &Error) -> Diagnostic {
    let mut refusal = failure("Cannot use the code", error).on(code_attribute(values));
    if error.kind() == ErrorKind::NotFound && values.is_blank("code_hash") {
        refusal.detail += "\nhelp: if another resource writes it during the apply, set `code_hash` to an attribute of that resource";
    }
    refusal
}

pub(crate) fn edited_since_plan(values: &Object) -> Diagnostic {
    let detail = "The files are no longer those that the plan was made from, so nothing was deployed. Plan and apply again, with refresh on.";
    Diagnostic::error("The code changed after the plan", detail).on(code_attribute(values))
}
