//! Workflow and WorkflowRun.

use std::collections::HashSet;

use super::{function_features, function_reference, workflow_choice};
use crate::codes;
use crate::field::{Field, quote, suggestion};
use crate::report::{Report, Verdict};
use crate::syntax::{is_json_path, is_word};

const MOST_ATTEMPTS: i64 = 10;
const MOST_BRANCHES: usize = 10;
const INPUT_BYTES: usize = 256 * 1024;

const BUILT_IN_ERRORS: [&str; 8] = [
    "Fission.All",
    "Fission.PermanentError",
    "Fission.FunctionError",
    "Fission.Timeout",
    "Fission.InvalidPath",
    "Fission.NoChoiceMatched",
    "Fission.Failed",
    "Fission.BranchFailed",
];

/// A graph of states: the workflow itself, or one branch.
struct Scope {
    most_states: usize,
    types: &'static [&'static str],
}

const WORKFLOW: Scope = Scope {
    most_states: 100,
    types: &[
        "Task", "Choice", "Wait", "Succeed", "Fail", "Parallel", "Map",
    ],
};
const BRANCH: Scope = Scope {
    most_states: 20,
    types: &["Task", "Choice", "Wait", "Succeed", "Fail"],
};

/// Which keys belong to which types of state.
const KEYS_BY_TYPE: [(&[&str], &[&str]); 7] = [
    (&["function", "timeout", "retry"], &["Task"]),
    (
        &["catch", "inputPath", "resultPath", "outputPath"],
        &["Task", "Parallel", "Map"],
    ),
    (&["choices", "default"], &["Choice"]),
    (&["branches", "maxConcurrency"], &["Parallel", "Map"]),
    (&["itemsPath"], &["Map"]),
    (&["duration"], &["Wait"]),
    (&["next", "end"], &["Task", "Parallel", "Map", "Wait"]),
];

pub(super) fn check(report: &mut Report<'_>, spec: &Field<'_>) {
    check_timeout(report, &spec.at("timeout"));
    function_features::check_retry(report, &spec.at("defaultRetry"), MOST_ATTEMPTS);
    check_scope(report, spec, &WORKFLOW);
}

pub(super) fn check_run(report: &mut Report<'_>, spec: &Field<'_>) {
    report.require_label(Verdict::Refused, &spec.at("workflowRef"));
    report.require_at_least(&spec.at("workflowGeneration"), 0);
    let input = spec.at("input");
    let encoded = input.value.to_string();
    // Go writes each of these as a six-byte escape.
    let bytes = encoded.len() + 5 * encoded.matches(['<', '>', '&']).count();
    if bytes > INPUT_BYTES {
        report.refuse(input.problem(
            codes::TOO_LARGE,
            format!("the input holds {bytes} bytes; the limit is {INPUT_BYTES}"),
        ));
    }
}

pub(super) fn check_json_path(report: &mut Report<'_>, path: &Field<'_>) {
    if path.is_set() && !is_json_path(path.text()) {
        report.refuse(
            path.must(codes::INVALID_WORKFLOW, "be a JSONPath")
                .with_help("write a path such as `$.order.id` or `$['order-id']`"),
        );
    }
}

fn check_scope(report: &mut Report<'_>, graph: &Field<'_>, scope: &Scope) {
    let states = graph.at("states");
    if !(1..=scope.most_states).contains(&states.count()) {
        let message = format!(
            "there must be 1 to {} states, not {}",
            scope.most_states,
            states.count()
        );
        return report.refuse(states.problem(codes::OUT_OF_RANGE, message));
    }
    let mut is_connected = check_transition(report, &graph.at("startAt"), &states);
    for (name, state) in states.entries() {
        if name.len() > 64 || !is_word(name, "_-") {
            let problem = state.problem(
                codes::INVALID_NAME,
                format!("{} cannot name a state", quote(name)),
            );
            report.refuse(problem.with_help("use 1 to 64 letters, digits, `_` or `-`"));
        }
        report.require_one_of(Verdict::Refused, &state.at("type"), scope.types);
        if scope.types.contains(&state.at("type").text()) {
            check_state(report, &state);
        }
        for transition in transitions(&state) {
            is_connected &= check_transition(report, &transition, &states);
        }
    }
    if is_connected {
        check_reachability(report, graph);
    }
}

fn transitions<'a>(state: &Field<'a>) -> impl Iterator<Item = Field<'a>> + use<'a> {
    let optional = [state.at("next"), state.at("default")]
        .into_iter()
        .filter(Field::is_set);
    optional.chain(
        state
            .at("choices")
            .items()
            .chain(state.at("catch").items())
            .map(|route| route.at("next")),
    )
}

fn check_transition(report: &mut Report<'_>, target: &Field<'_>, states: &Field<'_>) -> bool {
    let is_declared = target.is_set() && states.value.get(target.text()).is_some();
    if !is_declared {
        let mut problem = target.must(
            codes::INVALID_WORKFLOW,
            "name a state of the same workflow or branch",
        );
        problem.help = suggestion(target.text(), states.entries().map(|(name, _)| name));
        report.refuse(problem);
    }
    is_declared
}

fn check_reachability(report: &mut Report<'_>, graph: &Field<'_>) {
    let states = graph.at("states");
    let mut pending = vec![graph.at("startAt").text()];
    let mut reached = HashSet::new();
    let mut can_end = false;
    while let Some(name) = pending.pop() {
        if reached.insert(name) {
            let state = Field::root(&states.value[name]);
            can_end |=
                state.at("end").is_set() || matches!(state.at("type").text(), "Succeed" | "Fail");
            pending.extend(transitions(&state).map(|target| target.text()));
        }
    }
    if !can_end {
        let problem = states.problem(codes::INVALID_WORKFLOW, "no path from `startAt` ever ends");
        report.refuse(
            problem.with_help("lead to a state with `end: true`, or of type Succeed or Fail"),
        );
    }
    for (name, state) in states.entries().filter(|(name, _)| !reached.contains(name)) {
        let problem = state.problem(
            codes::INVALID_WORKFLOW,
            format!("nothing leads to the state {}", quote(name)),
        );
        report.refuse(problem.with_help("name it in a `next`, or remove it"));
    }
}

fn check_state(report: &mut Report<'_>, state: &Field<'_>) {
    let state_type = state.at("type").text();
    for (keys, _) in KEYS_BY_TYPE
        .iter()
        .filter(|(_, types)| !types.contains(&state_type))
    {
        for field in keys.iter().map(|key| state.at(key)).filter(Field::is_set) {
            let problem = field.problem(
                codes::INVALID_WORKFLOW,
                format!("a {state_type} state cannot have `{}`", field.key()),
            );
            report.refuse_whole(problem.with_help("remove the key"));
        }
    }
    if matches!(state_type, "Task" | "Wait" | "Parallel" | "Map")
        && state.at("next").is_set() == state.at("end").is_set()
    {
        let message = format!("a {state_type} state needs exactly one of `next` and `end: true`");
        report.refuse(state.at("next").problem(codes::INVALID_WORKFLOW, message));
    }
    for key in ["inputPath", "resultPath", "outputPath"] {
        check_json_path(report, &state.at(key));
    }
    check_catches(report, &state.at("catch"));
    match state_type {
        "Task" => check_task(report, state),
        "Choice" => workflow_choice::check(report, &state.at("choices")),
        "Parallel" | "Map" => check_fan_out(report, state),
        "Wait"
            if state
                .at("duration")
                .duration()
                .is_none_or(|length| length <= 0) =>
        {
            report.refuse(
                state
                    .at("duration")
                    .must(codes::OUT_OF_RANGE, "be a duration above 0"),
            );
        }
        _ => {}
    }
}

fn check_task(report: &mut Report<'_>, state: &Field<'_>) {
    let function = state.at("function");
    check_timeout(report, &state.at("timeout"));
    function_features::check_retry(report, &state.at("retry"), MOST_ATTEMPTS);
    if !function.is_present() {
        return report.refuse(function.must(
            codes::MISSING_FIELD,
            "name the function that the task calls",
        ));
    }
    for target in [function.at("alias"), function.at("version")]
        .iter()
        .filter(|target| target.is_set())
    {
        let problem = target.problem(
            codes::INVALID_WORKFLOW,
            format!("a task's function cannot have `{}`", target.key()),
        );
        report.refuse_whole(problem.with_help("remove the key"));
    }
    function_reference::check_by_name(report, &function);
}

fn check_fan_out(report: &mut Report<'_>, state: &Field<'_>) {
    let (branches, is_map) = (state.at("branches"), state.at("type").text() == "Map");
    report.require_at_least(&state.at("maxConcurrency"), 0);
    if is_map {
        report.require_text(Verdict::Refused, &state.at("itemsPath"));
    }
    if is_map && branches.count() != 1 {
        report.refuse(branches.problem(
            codes::INVALID_WORKFLOW,
            "a Map state needs exactly one branch",
        ));
    } else if !(1..=MOST_BRANCHES).contains(&branches.count()) {
        report.refuse(branches.problem(
            codes::INVALID_WORKFLOW,
            format!("a Parallel state needs 1 to {MOST_BRANCHES} branches"),
        ));
    }
    for branch in branches.items() {
        check_scope(report, &branch, &BRANCH);
    }
}

fn check_catches(report: &mut Report<'_>, catches: &Field<'_>) {
    let mut seen = HashSet::new();
    for catch in catches.items() {
        let error = catch.at("errorType");
        report.require_text(Verdict::Refused, &error);
        check_json_path(report, &catch.at("resultPath"));
        if !seen.insert(error.text()) {
            report.refuse(error.problem(
                codes::REPEATED_ITEM,
                format!("{} is caught twice", error.quoted()),
            ));
        }
        if error.text().starts_with("Fission.") {
            report.require_one_of(Verdict::Doubtful, &error, &BUILT_IN_ERRORS);
        }
    }
}

fn check_timeout(report: &mut Report<'_>, timeout: &Field<'_>) {
    if timeout.duration().is_some_and(|length| length <= 0) {
        report.refuse(timeout.must(codes::OUT_OF_RANGE, "be above 0"));
    }
}
