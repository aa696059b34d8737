//! What a Function brings into its pod: environment variables, and Secrets and ConfigMaps as files.

use std::collections::HashSet;

use fission_types::Release;

use super::executor;
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};
use crate::syntax::resolve_relative;

const RESERVED_PREFIX: &str = "FISSION_";
const RESERVED_NAMES: [&str; 10] = [
    "RESOURCE_VERSION_COUNT",
    "LD_PRELOAD",
    "NODE_OPTIONS",
    "PYTHONPATH",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

pub(super) fn check(report: &mut Report<'_>, spec: &Field<'_>) {
    if report.release < Release::Main {
        return;
    }
    check_executor(report, spec);
    check_variables(report, &spec.at("env"));
    for source in spec.at("envFrom").items() {
        require_one_named(report, &source, ["secretRef", "configMapRef"]);
    }
    check_mounts(report, &spec.at("secrets"));
    check_mounts(report, &spec.at("configmaps"));
}

fn check_executor(report: &mut Report<'_>, spec: &Field<'_>) {
    let (variables, sources) = (spec.at("env"), spec.at("envFrom"));
    for list in [&variables, &sources]
        .into_iter()
        .filter(|list| list.is_set() && executor(spec) == "poolmgr")
    {
        let problem = list.problem(
            codes::CONFLICTING_FIELDS,
            format!("the poolmgr executor takes no `{}`", list.key()),
        );
        report.refuse(
            problem.with_help(
                "use the newdeploy executor, or the Environment's `runtime.container.env`",
            ),
        );
    }
    if executor(spec) == "container"
        && sources.is_set()
        && (spec.at("secrets").is_set() || spec.at("configmaps").is_set())
    {
        let message =
            "on the container executor `envFrom` cannot be used with `secrets` or `configmaps`";
        report.refuse(
            sources
                .problem(codes::CONFLICTING_FIELDS, message)
                .with_help("list them all in `envFrom`"),
        );
    }
}

fn check_variables(report: &mut Report<'_>, variables: &Field<'_>) {
    let mut seen = HashSet::new();
    for variable in variables.items() {
        let name = variable.at("name");
        report.require_text(Verdict::Refused, &name);
        if name.text().starts_with(RESERVED_PREFIX) || RESERVED_NAMES.contains(&name.text()) {
            report.refuse(name.problem(
                codes::RESERVED_VARIABLE,
                format!("Fission reserves the variable {}", name.quoted()),
            ));
        }
        if !seen.insert(name.text()) {
            report.refuse(name.problem(
                codes::REPEATED_ITEM,
                format!("the variable {} is set twice", name.quoted()),
            ));
        }
        if variable.at("valueFrom").is_present() {
            check_value_source(report, &variable);
        }
    }
}

fn check_value_source(report: &mut Report<'_>, variable: &Field<'_>) {
    let source = variable.at("valueFrom");
    if variable.at("value").is_set() {
        report.refuse(source.problem(
            codes::CONFLICTING_FIELDS,
            "a variable cannot have both `value` and `valueFrom`",
        ));
    }
    match [source.at("fieldRef"), source.at("resourceFieldRef")]
        .into_iter()
        .find(Field::is_present)
    {
        Some(field) => {
            let problem = field.problem(
                codes::INVALID_VALUE,
                format!("a Function's variable cannot use `{}`", field.key()),
            );
            report.refuse(problem.with_help("use `value`, `secretKeyRef` or `configMapKeyRef`"));
        }
        None => require_one_named(report, &source, ["secretKeyRef", "configMapKeyRef"]),
    }
}

fn require_one_named(report: &mut Report<'_>, source: &Field<'_>, [first, second]: [&str; 2]) {
    match [source.at(first), source.at(second)]
        .iter()
        .filter(|field| field.is_present())
        .collect::<Vec<_>>()[..]
    {
        [only] => report.require_text(Verdict::Refused, &only.at("name")),
        _ => {
            let problem = source.problem(
                codes::CONFLICTING_FIELDS,
                format!("exactly one of `{first}` and `{second}` is needed"),
            );
            report.refuse(problem.with_help("give it one of the two"));
        }
    }
}

fn check_mounts(report: &mut Report<'_>, mounts: &Field<'_>) {
    let mut directories = HashSet::new();
    let mut names = HashSet::new();
    // A repeated name is reported elsewhere, so do not also report it as a shared directory.
    for mount in mounts
        .items()
        .filter(|mount| names.insert(mount.at("name").text()))
    {
        let field = mount.at("mountPath");
        let default = format!(
            "{}/{}",
            mount.at("namespace").text(),
            mount.at("name").text()
        );
        let path = if field.is_set() {
            field.text()
        } else {
            &default
        };
        let directory = resolve_relative(path).unwrap_or_default().join("/");
        if field.is_set() && (path.starts_with('/') || path.contains('\\') || directory.is_empty())
        {
            let problem = field.must(
                codes::INVALID_VALUE,
                "be a relative path that stays below its root",
            );
            report.refuse(problem.with_help("write a path such as `database/primary`"));
        } else if let Some(taken) = directories.replace(directory) {
            report.refuse(field.problem(
                codes::REPEATED_ITEM,
                format!("the directory {} is used twice", quote(&taken)),
            ));
        }
    }
}
