//! Time triggers and Kubernetes watch triggers.

use fission_types::{Release, is_dns_label};

use super::function_reference;
use super::http_trigger::METHODS;
use crate::codes;
use crate::cron::{Cron, SYNTAX_HELP};
use crate::field::Field;
use crate::report::{Report, Verdict};

const WATCHABLE: [&str; 4] = ["pod", "service", "replicationcontroller", "job"];

pub(super) fn check_time(report: &mut Report<'_>, spec: &Field<'_>) {
    function_reference::check(report, &spec.at("functionref"));
    check_cron(
        report,
        report.refused_if_fully_validated(Verdict::Broken),
        &spec.at("cron"),
    );
    if spec.at("method").is_set() {
        report.require_one_of(Verdict::Doubtful, &spec.at("method"), &METHODS);
    }
}

pub(super) fn check_cron(report: &mut Report<'_>, verdict: Verdict, field: &Field<'_>) {
    match Cron::parse_or_explain(field.text()) {
        Err(reason) => {
            let message = format!("{} is not a schedule: {reason}", field.quoted());
            report.add(
                verdict,
                field
                    .problem(codes::INVALID_CRON, message)
                    .with_help(SYNTAX_HELP),
            );
        }
        // 30 February is also how people pause a trigger on purpose.
        Ok(cron) if cron.never_fires() => {
            report.doubt(field.problem(
                codes::CRON_NEVER_FIRES,
                format!("the schedule {} never fires", field.quoted()),
            ));
        }
        Ok(_) => {}
    }
}

pub(super) fn check_watch(report: &mut Report<'_>, spec: &Field<'_>) {
    let (watched, namespace, selector) = (
        spec.at("type"),
        spec.at("namespace"),
        spec.at("labelselector"),
    );
    function_reference::check(report, &spec.at("functionref"));
    if !WATCHABLE
        .iter()
        .any(|name| name.eq_ignore_ascii_case(watched.text()))
    {
        report.require_one_of(Verdict::Refused, &watched, &WATCHABLE);
    }
    report.require_label(Verdict::Refused, &namespace);
    if report.release >= Release::V1_24 && is_dns_label(namespace.text()) {
        report.require_own_namespace(Verdict::Refused, &namespace);
    }
    if selector.entries().any(|(_, value)| value.is_present()) {
        report.refuse(selector.problem(
            codes::WATCH_SELECTOR,
            "Fission's webhook refuses every label selector, even a valid one",
        ));
    }
}
