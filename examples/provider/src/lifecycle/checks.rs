//! Has the SDK check a draft, and shows the findings that hold at this point of the run.

use fission_sdk::deploy::{Fission, Plan};
use fission_sdk::project::DesiredObject;
use fission_sdk::types::{Kind, Severity};
use fission_sdk::validate::codes;
use fission_sdk::{Diagnostic as Finding, ErrorKind, Result};

use super::draft::Draft;
use super::{Call, users};
use crate::diagnostics::{attribute_of, failure, is_missing_reference};
use crate::plugin::messages::Diagnostic;

/// Findings that another provider, or the deletion of another resource, may still fix during this run.
const CURABLE: [&str; 3] = [
    codes::MISSING_SECRET,
    codes::MISSING_CONFIG_MAP,
    codes::ROUTE_CONFLICT,
];

impl Call<'_> {
    /// Checks a draft against the cluster as this run will leave it. A function is checked even if
    /// it stays as it is, when its code or runtime changes.
    pub(super) async fn check_ahead(
        &mut self,
        fission: &Fission,
        draft: &Draft,
        changes: bool,
    ) -> Result<(), Diagnostic> {
        let references = draft.references().into_iter();
        let peers = references.filter_map(|id| self.session.peers.get(&id));
        let peers: Vec<_> = peers.filter(|peer| peer.changes).collect();
        let is_affected = self.resource.kind == Kind::Function
            && !peers.is_empty()
            && peers.iter().all(|peer| peer.is_checked);
        if !draft.is_checked() || !(changes || is_affected) {
            return Ok(());
        }
        let is_complete = draft.is_complete && peers.iter().all(|peer| peer.is_complete);
        let ahead: Vec<_> = peers.into_iter().map(|peer| peer.desired).collect();
        // A name that is taken now may be free by then, as when the object is replaced.
        let ids = ahead.iter().map(DesiredObject::id).chain([draft.id()]);
        let options = ids.fold(fission.options().clone(), |options, id| {
            options.with_adopted(id.kind, id.name)
        });
        let object = draft.to_peer(changes).desired;
        let findings = match sdk_plan(&fission.with_options(options), object, ahead).await {
            Ok(plan) => plan.diagnostics().to_vec(),
            Err(error) => match error.kind() {
                ErrorKind::Validation => error.diagnostics().to_vec(),
                // The same run may install Fission, or have it serve the namespace.
                ErrorKind::NotInstalled | ErrorKind::NotServing => {
                    let warning = failure("Not checked until apply", &error).into_warning();
                    self.diagnostics.push(warning);
                    return Ok(());
                }
                _ => return Err(failure("Cannot check against the cluster", &error)),
            },
        };
        // A missing reference holds whatever the unknown attributes turn out to be.
        let is_founded = |finding: &Finding| {
            let attribute = attribute_of(finding, self.resource, &draft.id(), &draft.values);
            (is_complete || is_missing_reference(finding))
                && attribute.is_none_or(|name| draft.values.is_known(name))
        };
        let founded = findings.into_iter().filter(is_founded).map(softened);
        self.diagnostics
            .extend(founded.map(|finding| draft.diagnostic(&finding)));
        Ok(())
    }
}

/// The SDK's plan for `object`, once the objects `ahead` of it are written.
pub(super) async fn sdk_plan(
    fission: &Fission,
    object: DesiredObject,
    ahead: Vec<DesiredObject>,
) -> Result<Plan> {
    let mut manifests = ahead.iter().map(DesiredObject::manifest);
    let package = manifests.find(|found| found.kind() == Kind::Package);
    let package = package.unwrap_or(object.manifest()).clone();
    let dependent = |function: &_| users::dependent(function, &package);
    fission.plan_object(object, ahead, dependent).await
}

fn softened(mut finding: Finding) -> Finding {
    if finding.is_error() && CURABLE.contains(&finding.code.as_str()) {
        finding.severity = Severity::Warning;
        finding.message += "; the apply fails unless this run fixes it first";
    }
    finding
}
