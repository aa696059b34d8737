//! The rules of a workflow's Choice state.

use super::workflow::check_json_path;
use crate::codes;
use crate::field::Field;
use crate::report::{Report, Verdict};

const OPERATORS: [&str; 7] = [
    "stringEquals",
    "numericEquals",
    "numericGreaterThan",
    "numericLessThan",
    "booleanEquals",
    "isPresent",
    "isNull",
];

pub(super) fn check(report: &mut Report<'_>, choices: &Field<'_>) {
    if choices.count() == 0 {
        report.refuse(choices.problem(
            codes::INVALID_WORKFLOW,
            "a Choice state needs at least one choice",
        ));
    }
    for choice in choices.items() {
        let compounds = ["and", "or", "not"]
            .iter()
            .filter(|key| choice.at(key).is_set())
            .count();
        let is_comparison = choice.at("variable").is_set() || operators(&choice) > 0;
        if compounds == 0 {
            check_comparison(report, &choice);
        } else if compounds > 1 || is_comparison {
            let message = "a choice is one comparison, or exactly one of `and`, `or` and `not`";
            report.refuse(choice.problem(codes::INVALID_WORKFLOW, message));
        }
        let negated = Some(choice.at("not")).filter(Field::is_present);
        for comparison in choice
            .at("and")
            .items()
            .chain(choice.at("or").items())
            .chain(negated)
        {
            check_comparison(report, &comparison);
        }
    }
}

fn operators(comparison: &Field<'_>) -> usize {
    OPERATORS
        .iter()
        .filter(|key| comparison.at(key).is_present())
        .count()
}

fn check_comparison(report: &mut Report<'_>, comparison: &Field<'_>) {
    report.require_text(Verdict::Refused, &comparison.at("variable"));
    check_json_path(report, &comparison.at("variable"));
    if operators(comparison) != 1 {
        let message = format!("a comparison needs exactly one of {}", OPERATORS.join(", "));
        report.refuse(comparison.problem(codes::INVALID_WORKFLOW, message));
    }
}
