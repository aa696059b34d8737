//! The optional blocks of a Function: streaming, tools, state, asynchronous calls, warm pods and versions.

use super::{executor, function_reference, queue_trigger, triggers};
use crate::codes;
use crate::field::Field;
use crate::report::{Report, Verdict};
use crate::syntax::{is_keyspace, is_simple_duration, is_word};

const MOST_ASYNC_ATTEMPTS: i64 = 3;
const WEEK_IN_NANOSECONDS: i64 = 168 * 3600 * 1_000_000_000;
const MOST_WINDOWS: usize = 32;

pub(super) fn check(report: &mut Report<'_>, spec: &Field<'_>) {
    check_streaming(report, &spec.at("streaming"));
    if spec.at("tool").is_present() {
        check_tool(report, &spec.at("tool"));
    }
    if spec.at("state").is_present() {
        check_state(report, &spec.at("state"), executor(spec));
    }
    check_invocation(report, &spec.at("invocation"));
    if spec.at("provisionedConcurrency").is_present() {
        check_provisioning(report, &spec.at("provisionedConcurrency"), executor(spec));
    }
    report.require_one_of(
        Verdict::Refused,
        &spec.at("versioning.mode"),
        &["auto", "manual"],
    );
    report.require_at_least(&spec.at("versioning.retain"), 1);
}

fn check_streaming(report: &mut Report<'_>, streaming: &Field<'_>) {
    let (idle, longest) = (
        streaming.at("idleTimeoutSeconds"),
        streaming.at("maxDurationSeconds"),
    );
    report.require_one_of(
        Verdict::Refused,
        &streaming.at("protocol"),
        &["auto", "sse", "chunked", "websocket"],
    );
    report.require_at_least(&idle, 0);
    report.require_at_least(&longest, 0);
    if (1..idle.number()).contains(&longest.number()) {
        let problem = longest.must(codes::OUT_OF_RANGE, "be at least `idleTimeoutSeconds`");
        report.add(
            report.refused_if_fully_validated(Verdict::Doubtful),
            problem,
        );
    }
}

fn check_tool(report: &mut Report<'_>, tool: &Field<'_>) {
    let verdict = report.refused_if_fully_validated(Verdict::Doubtful);
    let (name, description, schema) = (
        tool.at("toolName"),
        tool.at("description"),
        tool.at("inputSchema"),
    );
    if name.is_present() && !(name.text().len() <= 64 && is_word(name.text(), "_-")) {
        report.refuse(name.must(
            codes::INVALID_VALUE,
            "be 1 to 64 letters, digits, `_` or `-`",
        ));
    }
    if description.text().trim().is_empty() {
        report.add(
            verdict,
            description.must(codes::MISSING_FIELD, "say what the tool does"),
        );
    }
    if schema.is_present() && schema.value.get("type").is_none() {
        let problem = schema.problem(
            codes::INVALID_VALUE,
            "`inputSchema` must be a JSON Schema with a `type` key",
        );
        report.add(verdict, problem.with_help("start from `{type: object}`"));
    }
    report.require_label_if_set(Verdict::Refused, &tool.at("alias"));
}

fn check_state(report: &mut Report<'_>, state: &Field<'_>, executor: &str) {
    let verdict = report.refused_if_fully_validated(Verdict::Doubtful);
    let keyspace = state.at("keyspace");
    if keyspace.is_present() && !is_keyspace(keyspace.text()) {
        report.refuse(keyspace.must(
            codes::INVALID_NAME,
            "be a DNS label, which may also hold dots",
        ));
    }
    report.require_at_least(&state.at("maxValueBytes"), 0);
    report.require_at_least(&state.at("maxKeys"), 0);
    require_not_negative(report, verdict, &state.at("defaultTTL"));
    if state.at("sticky").is_present() {
        report.require_one_of(
            Verdict::Refused,
            &state.at("sticky.source"),
            &["header", "queryparam"],
        );
        report.require_text(verdict, &state.at("sticky.name"));
    }
    if executor == "container" {
        report.add(
            verdict,
            state.problem(
                codes::CONFLICTING_FIELDS,
                "`state` does not work on the container executor",
            ),
        );
    }
}

fn check_invocation(report: &mut Report<'_>, invocation: &Field<'_>) {
    check_retry(report, &invocation.at("retry"), MOST_ASYNC_ATTEMPTS);
    let age = invocation.at("maxAge");
    if age
        .duration()
        .is_some_and(|length| !(1..=WEEK_IN_NANOSECONDS).contains(&length))
    {
        report.refuse(age.must(codes::OUT_OF_RANGE, "be above 0 and at most 168h"));
    }
    for destination in [invocation.at("onSuccess"), invocation.at("onFailure")]
        .iter()
        .filter(|field| field.is_present())
    {
        check_destination(report, destination);
    }
}

pub(super) fn check_retry(report: &mut Report<'_>, retry: &Field<'_>, most_attempts: i64) {
    let (base, cap) = (retry.at("backoffBase"), retry.at("backoffCap"));
    report.require_range(
        Verdict::Refused,
        &retry.at("maxAttempts"),
        1..=most_attempts,
    );
    require_not_negative(report, Verdict::Refused, &base);
    require_not_negative(report, Verdict::Refused, &cap);
    if base
        .duration()
        .zip(cap.duration())
        .is_some_and(|(base, cap)| (0..base).contains(&cap))
    {
        report.refuse(cap.must(codes::OUT_OF_RANGE, "be at least `backoffBase`"));
    }
}

fn require_not_negative(report: &mut Report<'_>, verdict: Verdict, duration: &Field<'_>) {
    if duration.duration().is_some_and(i64::is_negative) {
        report.add(
            verdict,
            duration.must(codes::OUT_OF_RANGE, "not be negative"),
        );
    }
}

fn check_destination(report: &mut Report<'_>, destination: &Field<'_>) {
    let (function, topic) = (destination.at("function"), destination.at("topic"));
    if function.is_present() == topic.is_present() {
        let problem = destination.problem(
            codes::CONFLICTING_FIELDS,
            "a destination needs exactly one of `function` and `topic`",
        );
        report.refuse(problem.with_help("give it one of the two"));
    } else if function.is_present() {
        function_reference::check_by_name(report, &function);
    } else {
        let queue_type = topic.at("messageQueueType");
        report.require_one_of(Verdict::Refused, &queue_type, &["statestore", "kafka"]);
        queue_trigger::check_topic(report, queue_type.text(), &topic.at("topic"));
    }
}

fn check_provisioning(report: &mut Report<'_>, provisioning: &Field<'_>, executor: &str) {
    if executor != "poolmgr" {
        let problem = provisioning.problem(
            codes::CONFLICTING_FIELDS,
            "`provisionedConcurrency` needs the poolmgr executor",
        );
        report.refuse(problem.with_help("on other executors `MinScale` keeps pods warm"));
    }
    report.require_at_least(&provisioning.at("target"), 1);
    let windows = provisioning.at("windows");
    if windows.count() > MOST_WINDOWS {
        report.refuse(windows.problem(
            codes::OUT_OF_RANGE,
            format!("there can be at most {MOST_WINDOWS} windows"),
        ));
    }
    for window in windows.items() {
        let (name, duration) = (window.at("name"), window.at("duration"));
        if !(1..=63).contains(&name.text().chars().count()) {
            report.refuse(name.must(codes::INVALID_VALUE, "have 1 to 63 characters"));
        }
        if !is_simple_duration(duration.text())
            || duration.duration().is_none_or(|length| length == 0)
        {
            report.refuse(duration.must(
                codes::INVALID_VALUE,
                "be one number above 0 and one unit, such as `90m`",
            ));
        }
        report.require_at_least(&window.at("target"), 0);
        triggers::check_cron(report, Verdict::Refused, &window.at("start"));
    }
}
