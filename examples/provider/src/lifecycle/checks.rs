//! Has the SDK check a draft, and decides what each finding means for this one resource.

use std::collections::{BTreeMap, BTreeSet};

use fission_sdk::deploy::{DeployOptions, Plan};
use fission_sdk::project::{DesiredObject, Owner};
use fission_sdk::types::{Kind, ObjectId, Severity};
use fission_sdk::validate::Checker;
use fission_sdk::{Diagnostic as Finding, Error, ErrorKind, Project, Result};

use super::Call;
use super::draft::Draft;
use super::users::{Duty, Users, adopting_own_functions};
use crate::diagnostics::{attribute_of, failure};
use crate::plugin::messages::Diagnostic;

/// A run has its own way to say these, or they mean nothing for a lone resource.
const IRRELEVANT: [&str; 2] = ["checks-skipped", "unused-package"];
/// Another provider, or the deletion of another resource, may yet cure these.
const CURABLE: [&str; 3] = ["missing-secret", "missing-config-map", ROUTE_CONFLICT];
const ROUTE_CONFLICT: &str = "route-conflict";
/// These hold whatever the unknown attributes turn out to be.
const BY_NAME_ALONE: [&str; 4] = [
    "missing-environment",
    "missing-package",
    "missing-function",
    "missing-object",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Plan,
    Apply,
    /// An apply of code that its plan could not read, so that no function was checked against it.
    ApplyUnforeseen,
}

/// What the checks left to do.
#[derive(Default)]
struct Review {
    plan: Option<Plan>,
    findings: Vec<Finding>,
    /// Functions that the new code does not suit until they are updated.
    held: BTreeSet<ObjectId>,
}

impl Call<'_> {
    /// Checks a draft against the cluster as this run will leave it. A function is checked even if
    /// it stays as it is, when its code or runtime changes.
    pub(super) async fn check_ahead(
        &mut self,
        draft: &Draft,
        changes: bool,
    ) -> Result<(), Diagnostic> {
        let run = &self.session.peers;
        let mut peers: Vec<_> = draft
            .references()
            .iter()
            .filter_map(|id| run.get(id).or_else(|| run.written(id).filter(|_| !changes)))
            .collect();
        peers.retain(|peer| peer.changes);
        let is_affected = self.resource.kind == Kind::Function
            && !peers.is_empty()
            && peers.iter().all(|peer| peer.is_checked);
        if !draft.is_checked() || !(changes || is_affected) {
            return Ok(());
        }
        let is_complete = draft.is_complete && peers.iter().all(|peer| peer.is_complete);
        let objects: Vec<_> = peers
            .into_iter()
            .chain([draft.to_peer(changes)])
            .map(|peer| peer.desired)
            .collect();
        // A name that is taken now may be free by then, as when the object is replaced.
        let options = objects
            .iter()
            .map(DesiredObject::id)
            .fold(self.session.options.clone(), |options, id| {
                options.with_adopted(id.kind, id.name)
            });
        let findings = match self.review(draft, objects, options, Stage::Plan).await {
            Ok(review) => review.findings,
            // The same run may install Fission, or have it serve the namespace.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotInstalled | ErrorKind::NotServing
                ) =>
            {
                self.diagnostics
                    .push(failure("Not checked until apply", &error).into_warning());
                return Ok(());
            }
            Err(error) => return Err(failure("Cannot check against the cluster", &error)),
        };
        let is_founded = |finding: &&Finding| {
            let attribute = attribute_of(finding, self.resource, &draft.id(), &draft.values);
            (is_complete || BY_NAME_ALONE.contains(&finding.code.as_str()))
                && attribute.is_none_or(|name| draft.values.is_known(name))
        };
        self.diagnostics.extend(
            findings
                .iter()
                .filter(is_founded)
                .map(|finding| draft.diagnostic(finding)),
        );
        Ok(())
    }

    /// The SDK's plan for the write, unless a check refuses it. The warnings were given when planning.
    pub(super) async fn checked_plan(
        &mut self,
        draft: &Draft,
        stage: Stage,
    ) -> Result<Option<Plan>> {
        let options = self.session.options.clone();
        let review = match draft.is_checked() {
            true => {
                self.review(draft, vec![draft.to_write()], options.clone(), stage)
                    .await?
            }
            false => Review::default(),
        };
        self.diagnostics.extend(
            review
                .findings
                .iter()
                .filter(|finding| finding.is_error())
                .map(|finding| draft.diagnostic(finding)),
        );
        if self.has_failed() {
            self.obstacle = obstacle_in(&review.findings);
            return Ok(None);
        }
        let unchecked = review
            .held
            .into_iter()
            .fold(options.with_check(false), DeployOptions::with_held);
        match review.plan {
            Some(plan) => Ok(Some(plan)),
            None => self
                .sdk_plan(vec![draft.to_write()], unchecked)
                .await
                .map(Some),
        }
    }

    async fn sdk_plan(&self, objects: Vec<DesiredObject>, options: DeployOptions) -> Result<Plan> {
        let fission = self.cluster()?;
        fission
            .with_options(adopting_own_functions(fission, &objects, options).await?)
            .plan(Project::new(Owner::Unmarked).with_objects(objects))
            .await
    }

    fn cluster(&self) -> Result<&fission_sdk::deploy::Fission> {
        self.session
            .connected()
            .map_err(|unknown| Error::new(ErrorKind::InvalidInput, unknown.detail))
    }

    async fn review(
        &self,
        draft: &Draft,
        objects: Vec<DesiredObject>,
        options: DeployOptions,
        stage: Stage,
    ) -> Result<Review> {
        let mut review = Review::default();
        let mut found = match self.sdk_plan(objects, options).await {
            Ok(plan) => review.plan.insert(plan).diagnostics().to_vec(),
            Err(error) if error.kind() == ErrorKind::Validation => error.diagnostics().to_vec(),
            Err(error) => return Err(error),
        };
        found.retain(|finding| !IRRELEVANT.contains(&finding.code.as_str()));
        for finding in &mut found {
            if BY_NAME_ALONE.contains(&finding.code.as_str()) {
                finding.help = Some("it must be in the same namespace; if a resource makes it, refer to that resource's `name`".into());
            }
        }
        let (own, others): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|finding| finding.object.as_ref().is_none_or(|id| *id == draft.id()));
        for finding in own {
            let is_curable = stage == Stage::Plan
                && finding.is_error()
                && CURABLE.contains(&finding.code.as_str());
            review.findings.push(if is_curable {
                softened(finding, "the apply fails unless this run cures it first")
            } else {
                finding
            });
        }
        if draft.code.is_some() {
            self.review_code(draft, others, stage, &mut review).await?;
        }
        Ok(review)
    }

    /// Judges a package's code by the functions that use it, or else by itself.
    async fn review_code(
        &self,
        draft: &Draft,
        about_users: Vec<Finding>,
        stage: Stage,
        review: &mut Review,
    ) -> Result<()> {
        let fission = self.cluster()?;
        let users = Users::of(fission, &draft.id()).await?;
        let foretold = match stage {
            Stage::Plan => BTreeMap::new(),
            _ => users.as_planned(),
        };
        for mut finding in about_users {
            let is_foretold = finding
                .object
                .as_ref()
                .is_some_and(|id| foretold.contains_key(id));
            match users.duty(&finding, &draft.manifest) {
                Duty::Ignore => {}
                Duty::Defer if is_foretold || stage != Stage::ApplyUnforeseen => {
                    review.held.extend(finding.object.clone());
                    review.findings.push(softened(
                        finding,
                        "the function must change in the same run",
                    ));
                }
                Duty::Defer | Duty::Report => {
                    if finding.is_error() && finding.field.is_some() {
                        let help = finding.help.take().unwrap_or_default();
                        finding.help = Some(format!(
                            "{help}; if the function changes in this run too, set `check = false` on the package"
                        ));
                    }
                    review.findings.push(finding);
                }
            }
        }
        let held = foretold
            .into_values()
            .filter(|function| review.held.contains(&function.id()));
        let faults = self.faults_of(held.collect(), draft).await?;
        review.findings.extend(faults);
        if let (true, Some(code), Some(id)) = (users.is_empty(), &draft.code, draft.environment())
            && let Ok(Some(environment)) = self.future_of(&id).await
        {
            let checker = Checker::new(fission.client().server().await?.release());
            review
                .findings
                .extend(code.faults(&environment, &draft.manifest, checker).await?);
        }
        Ok(())
    }

    /// The errors that `functions` would have on the package's new code.
    async fn faults_of(
        &self,
        functions: Vec<DesiredObject>,
        package: &Draft,
    ) -> Result<Vec<Finding>> {
        let ids: BTreeSet<_> = functions.iter().map(DesiredObject::id).collect();
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let objects = functions.into_iter().chain([package.to_write()]).collect();
        let mut found = match self.sdk_plan(objects, self.session.options.clone()).await {
            Err(error) if error.kind() == ErrorKind::Validation => error.diagnostics().to_vec(),
            planned => planned.map(|_| Vec::new())?,
        };
        // The function's own apply judges the settings that its plan may be changing.
        found.retain(|finding| {
            finding.is_error()
                && finding
                    .field
                    .as_deref()
                    .is_none_or(|field| field == "spec.package.functionName")
                && finding.object.as_ref().is_some_and(|id| ids.contains(id))
        });
        Ok(found)
    }
}

/// The kind of the object that is in the way, if another resource's change would cure `findings`.
pub(super) fn obstacle_in(findings: &[Finding]) -> Option<Kind> {
    let is_taken = |finding: &Finding| finding.is_error() && finding.code == ROUTE_CONFLICT;
    findings.iter().any(is_taken).then_some(Kind::HttpTrigger)
}

fn softened(mut finding: Finding, condition: &str) -> Finding {
    finding.severity = Severity::Warning;
    finding.message = format!("{}; {condition}", finding.message);
    finding
}
