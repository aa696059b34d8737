//! Collects what the rules find in one object, and gives each finding its severity.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use fission_types::{Diagnostic, Kind, Release, Severity, is_dns_label};

use crate::codes;
use crate::field::{Field, quote, suggestion};

/// The consequence of breaking a rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// The API server or a webhook refuses the object.
    Refused,
    /// The object is admitted, but is certain not to work.
    Broken,
    /// The object is admitted, but may not do what was meant.
    Doubtful,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Setting {
    /// A single manifest, applied as written. Only what admission refuses is an error.
    Lone,
    /// An object of a project. Anything that is certain not to work is an error.
    Project,
}

pub(crate) struct Report<'a> {
    pub(crate) release: Release,
    pub(crate) setting: Setting,
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    /// Empty if the manifest names no namespace.
    pub(crate) namespace: &'a str,
    diagnostics: Vec<Diagnostic>,
    /// Fields that are missing or of the wrong type. Further findings about them would be noise.
    malformed: HashSet<String>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(release: Release, setting: Setting, kind: Kind, object: &Field<'a>) -> Self {
        Self {
            release,
            setting,
            kind,
            name: object.at("metadata.name").text(),
            namespace: object.at("metadata.namespace").text(),
            diagnostics: Vec::new(),
            malformed: HashSet::new(),
        }
    }

    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    pub(crate) fn add(&mut self, verdict: Verdict, mut diagnostic: Diagnostic) {
        if self.is_malformed(diagnostic.field.as_deref().unwrap_or_default()) {
            return;
        }
        diagnostic.severity = match (verdict, self.setting) {
            (Verdict::Refused, _) | (Verdict::Broken, Setting::Project) => Severity::Error,
            (Verdict::Broken, Setting::Lone) | (Verdict::Doubtful, _) => Severity::Warning,
        };
        self.diagnostics.push(diagnostic);
    }

    pub(crate) fn refuse(&mut self, diagnostic: Diagnostic) {
        self.add(Verdict::Refused, diagnostic);
    }

    pub(crate) fn broken(&mut self, diagnostic: Diagnostic) {
        self.add(Verdict::Broken, diagnostic);
    }

    pub(crate) fn doubt(&mut self, diagnostic: Diagnostic) {
        self.add(Verdict::Doubtful, diagnostic);
    }

    /// Refuses a field, and silences all later findings in it.
    pub(crate) fn refuse_whole(&mut self, diagnostic: Diagnostic) {
        let path = diagnostic.field.clone();
        self.refuse(diagnostic);
        self.malformed.extend(path);
    }

    fn is_malformed(&self, path: &str) -> bool {
        let mut ends = path
            .match_indices(['.', '['])
            .map(|(end, _)| end)
            .chain([path.len()]);
        ends.any(|end| self.malformed.contains(&path[..end]))
    }

    /// The verdict for a rule that admission enforces from `release` on. Earlier releases get `before`.
    pub(crate) fn refused_from(&self, release: Release, before: Verdict) -> Verdict {
        if self.release >= release {
            Verdict::Refused
        } else {
            before
        }
    }

    /// Whether a webhook runs all of Fission's validation. From v1.25.0, only the CLI does so for the older kinds.
    pub(crate) fn is_fully_validated(&self) -> bool {
        self.release <= Release::V1_24 || self.kind.since() == Release::Main
    }

    /// The verdict for a rule that admission enforces only when `is_fully_validated`.
    pub(crate) fn refused_if_fully_validated(&self, otherwise: Verdict) -> Verdict {
        if self.is_fully_validated() {
            Verdict::Refused
        } else {
            otherwise
        }
    }

    /// Whether Go code decodes the object before it is stored.
    pub(crate) fn has_webhook(&self) -> bool {
        match self.kind {
            Kind::CanaryConfig | Kind::FissionTenant => false,
            Kind::HttpTrigger | Kind::TimeTrigger => self.release <= Release::V1_24,
            _ => true,
        }
    }

    pub(crate) fn require_label(&mut self, verdict: Verdict, field: &Field<'_>) {
        if !is_dns_label(field.text()) {
            self.add(verdict, field.must(codes::INVALID_NAME, "be a DNS label"));
        }
    }

    pub(crate) fn require_label_if_set(&mut self, verdict: Verdict, field: &Field<'_>) {
        if field.is_set() {
            self.require_label(verdict, field);
        }
    }

    /// An absent field passes.
    pub(crate) fn require_one_of(&mut self, verdict: Verdict, field: &Field<'_>, allowed: &[&str]) {
        if !field.is_present() || allowed.contains(&field.text()) {
            return;
        }
        let named: Vec<_> = allowed
            .iter()
            .copied()
            .filter(|value| !value.is_empty())
            .collect();
        let choice = if named.len() > 1 { "be one of" } else { "be" };
        let mut problem = field.must(
            codes::INVALID_VALUE,
            &format!("{choice} {}", named.join(", ")),
        );
        problem.help = suggestion(field.text(), named);
        self.add(verdict, problem);
    }

    /// An absent field passes.
    pub(crate) fn require_range(
        &mut self,
        verdict: Verdict,
        field: &Field<'_>,
        range: RangeInclusive<i64>,
    ) {
        if field.integer().is_none_or(|number| range.contains(&number)) {
            return;
        }
        let requirement = match range.into_inner() {
            (low, i64::MAX) => format!("be {low} or more"),
            (low, high) => format!("be from {low} to {high}"),
        };
        self.add(verdict, field.must(codes::OUT_OF_RANGE, &requirement));
    }

    /// Refuses a number below `minimum`. An absent field passes.
    pub(crate) fn require_at_least(&mut self, field: &Field<'_>, minimum: i64) {
        self.require_range(Verdict::Refused, field, minimum..=i64::MAX);
    }

    pub(crate) fn require_text(&mut self, verdict: Verdict, field: &Field<'_>) {
        if field.text().is_empty() {
            let problem = field.problem(
                codes::MISSING_FIELD,
                format!("`{}` must not be empty", field.key()),
            );
            self.add(verdict, problem.with_help("give it a value"));
        }
    }

    /// Requires `field` to name the object's own namespace.
    pub(crate) fn require_own_namespace(&mut self, verdict: Verdict, field: &Field<'_>) {
        if self.namespace.is_empty() && field.is_set() {
            if self.setting == Setting::Lone && verdict == Verdict::Refused {
                let message = format!(
                    "this is admitted only when applied in the namespace {}",
                    field.quoted()
                );
                self.doubt(field.problem(codes::NAMESPACE_ASSUMED, message));
            }
        } else if self.namespace.is_empty() {
            self.add(
                verdict,
                field.must(codes::CROSS_NAMESPACE, "be the object's own namespace"),
            );
        } else if field.text() != self.namespace {
            let requirement = format!("be the object's own namespace, {}", quote(self.namespace));
            self.add(verdict, field.must(codes::CROSS_NAMESPACE, &requirement));
        }
    }
}
