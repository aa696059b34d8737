//! How triggers, destinations and workflow tasks name a function.

use fission_types::{Kind, Release};

use crate::codes;
use crate::field::Field;
use crate::report::{Report, Verdict};

const WEIGHTED: &str = "function-weights";

/// The reference of a trigger.
pub(super) fn check(report: &mut Report<'_>, reference: &Field<'_>) {
    let (form, weights) = (reference.at("type"), reference.at("functionweights"));
    report.require_one_of(Verdict::Refused, &form, &["name", WEIGHTED]);
    check_target(report, reference);
    match form.text() {
        "name" => report.require_label(Verdict::Refused, &reference.at("name")),
        WEIGHTED => check_weighted(report, reference),
        _ => {}
    }
    if form.text() == "name" && weights.count() > 0 {
        let problem = weights.problem(
            codes::IGNORED_FIELD,
            "`functionweights` is ignored when the type is `name`",
        );
        report.doubt(problem.with_help(format!("set `type: {WEIGHTED}`")));
    }
}

/// A reference that cannot be weighted.
pub(super) fn check_by_name(report: &mut Report<'_>, reference: &Field<'_>) {
    // A webhook fills in the type of a workflow's task.
    if report.kind != Kind::Workflow || reference.at("type").is_set() {
        report.require_one_of(Verdict::Refused, &reference.at("type"), &["name"]);
    }
    report.require_label(Verdict::Refused, &reference.at("name"));
    check_target(report, reference);
}

fn check_target(report: &mut Report<'_>, reference: &Field<'_>) {
    let (alias, version) = (reference.at("alias"), reference.at("version"));
    if alias.is_set() && version.is_set() {
        report.refuse(version.problem(
            codes::CONFLICTING_FIELDS,
            "a reference cannot have both `alias` and `version`",
        ));
    }
    for target in [&alias, &version]
        .into_iter()
        .filter(|target| target.is_set())
    {
        report.require_label(Verdict::Refused, target);
        if reference.at("type").text() == WEIGHTED {
            report.refuse(target.problem(
                codes::CONFLICTING_FIELDS,
                format!("`{}` cannot be combined with weights", target.key()),
            ));
        }
    }
}

fn check_weighted(report: &mut Report<'_>, reference: &Field<'_>) {
    let (name, weights) = (reference.at("name"), reference.at("functionweights"));
    if report.release >= Release::Main && name.text().chars().count() > 63 {
        report.refuse(name.must(codes::INVALID_NAME, "have at most 63 characters"));
    }
    if report.kind != Kind::HttpTrigger {
        let problem = reference.at("type").problem(
            codes::INVALID_WEIGHTS,
            "only an HTTPTrigger can use weights",
        );
        let verdict = if name.is_set() {
            Verdict::Doubtful
        } else {
            Verdict::Broken
        };
        return report.add(
            verdict,
            problem.with_help("set `type: name`, and name one function"),
        );
    }
    for (_, weight) in weights.entries().filter(|(_, weight)| weight.number() < 0) {
        report.broken(weight.must(codes::INVALID_WEIGHTS, "not be negative"));
    }
    let total: i128 = weights
        .entries()
        .map(|(_, weight)| i128::from(weight.number()))
        .sum();
    let (verdict, message) = match weights.count() {
        0 => (
            Verdict::Broken,
            "the reference lists no function".to_owned(),
        ),
        _ if total != 100 => (
            Verdict::Doubtful,
            format!("the weights add up to {total}, not 100"),
        ),
        3.. if report.release <= Release::V1_23 => (
            Verdict::Doubtful,
            "this release shares traffic wrongly among more than two functions".to_owned(),
        ),
        _ => return,
    };
    report.add(verdict, weights.problem(codes::INVALID_WEIGHTS, message));
}
