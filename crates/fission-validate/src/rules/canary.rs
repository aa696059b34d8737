//! Checks what the canary controller needs. Admission checks no value of a CanaryConfig.

use fission_types::Release;

use crate::codes;
use crate::field::Field;
use crate::report::{Report, Setting, Verdict};

pub(super) fn check(report: &mut Report<'_>, canary: &Field<'_>) {
    let spec = canary.at("spec");
    let (new, duration, step) = (
        spec.at("newfunction"),
        spec.at("duration"),
        spec.at("weightincrement"),
    );
    for key in ["trigger", "newfunction", "oldfunction"] {
        report.require_text(Verdict::Broken, &spec.at(key));
    }
    if new.is_set() && new.text() == spec.at("oldfunction").text() {
        report.broken(new.must(codes::INVALID_CANARY, "differ from `oldfunction`"));
    }
    if duration.duration().is_none_or(|length| length <= 0) {
        report.broken(duration.must(codes::INVALID_CANARY, "be a duration above 0, such as `2m`"));
    }
    if step.number() <= 0 {
        report.broken(step.must(codes::INVALID_CANARY, "be above 0"));
    }
    report.require_range(Verdict::Doubtful, &spec.at("failurethreshold"), 0..=100);
    report.require_one_of(
        Verdict::Doubtful,
        &spec.at("failureType"),
        &["", "status-code"],
    );
    let status = canary.at("status.status");
    if report.setting == Setting::Lone && report.release <= Release::V1_24 && !status.is_set() {
        let problem = status.must(codes::INVALID_CANARY, "be pending for the rollout to start");
        report.broken(problem.with_help("add `status: {status: pending}`"));
    }
}
