use fission_types::{Release, RouteTemplate, is_dns_subdomain};

use super::{function_reference, metadata};
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};
use crate::route_path::{has_capture_group, literals, split_outside_braces};
use crate::syntax::{is_host_name, is_origin, is_posix_regex, pattern};

pub(super) const METHODS: [&str; 9] = [
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE",
];
const ROUTER_PATHS: [&str; 4] = ["/router-healthz", "/readyz", "/_version", "/auth/login"];
const ROUTER_PREFIX: &str = "/fission-function/";

pub(super) fn check(report: &mut Report<'_>, spec: &Field<'_>) {
    function_reference::check(report, &spec.at("functionref"));
    check_methods(report, spec);
    check_paths(report, spec);
    let host = spec.at("host");
    if host.is_set() && !is_dns_subdomain(host.text()) {
        let verdict = if is_host_name(host.text()) {
            report.refused_if_fully_validated(Verdict::Doubtful)
        } else {
            Verdict::Refused
        };
        let problem = host.must(codes::INVALID_ROUTE, "be a host name in lower case");
        report.add(
            verdict,
            problem.with_help("leave out the scheme and the port, as in `api.example.com`"),
        );
    }
    check_ingress(report, &spec.at("ingressconfig"));
    check_ingress_path(report, spec);
    check_cors(report, &spec.at("corsConfig"));
    check_route_config(report, &spec.at("routeConfig"));
    report.require_one_of(Verdict::Refused, &spec.at("invocationMode"), &["", "async"]);
}

fn check_methods(report: &mut Report<'_>, spec: &Field<'_>) {
    let methods: Vec<_> = spec
        .at("methods")
        .items()
        .chain(Some(spec.at("method")).filter(Field::is_set))
        .collect();
    if methods.is_empty() {
        report.broken(spec.at("methods").problem(
            codes::ROUTE_WITHOUT_METHODS,
            "a trigger without methods matches no request",
        ));
    }
    for method in &methods {
        report.require_one_of(Verdict::Refused, method, &METHODS);
    }
}

fn check_paths(report: &mut Report<'_>, spec: &Field<'_>) {
    let (exact, prefix) = (spec.at("relativeurl"), spec.at("prefix"));
    if !exact.is_set() && !prefix.is_set() {
        let problem = exact.problem(
            codes::INVALID_ROUTE,
            "the trigger has neither `relativeurl` nor `prefix`",
        );
        return report.add(
            report.refused_from(Release::V1_25, Verdict::Broken),
            problem,
        );
    }
    if report.release >= Release::V1_25 && !exact.is_present() {
        let problem = exact.problem(
            codes::MISSING_FIELD,
            "the key `relativeurl` is needed even beside `prefix`",
        );
        report.refuse(problem.with_help("add `relativeurl: \"\"`"));
    }
    if prefix.is_set() {
        check_path(report, &prefix, Verdict::Broken);
    }
    if exact.is_set() && prefix.is_set() {
        report.doubt(exact.problem(
            codes::IGNORED_FIELD,
            "`relativeurl` is ignored beside a `prefix`",
        ));
        check_path(report, &exact, Verdict::Doubtful);
    } else if exact.is_set() {
        check_path(report, &exact, Verdict::Broken);
    }
}

/// `unmatchable` is the verdict for a path that no request can match.
fn check_path(report: &mut Report<'_>, field: &Field<'_>, unmatchable: Verdict) {
    let path = field.text();
    let (before_refusal, requirement) = if !path.starts_with('/') {
        (unmatchable, "start with `/`")
    } else if path == "/" {
        (Verdict::Doubtful, "not be just `/`")
    } else if path.split('/').any(|segment| segment == "..") {
        (unmatchable, "have no `..` segment")
    } else if ROUTER_PATHS.contains(&path) || path.starts_with(ROUTER_PREFIX) {
        (Verdict::Doubtful, "not be one of the router's own paths")
    } else {
        return check_template(report, field, unmatchable);
    };
    report.add(
        report.refused_from(Release::V1_25, before_refusal),
        field.must(codes::INVALID_ROUTE, requirement),
    );
}

fn check_template(report: &mut Report<'_>, field: &Field<'_>, unmatchable: Verdict) {
    if let Err(error) = field.text().parse::<RouteTemplate>() {
        let problem = field.problem(codes::INVALID_ROUTE, error.message());
        report.add(
            unmatchable,
            problem.with_help("write variables as `{name}` or `{name:pattern}`"),
        );
    } else if report.release <= Release::V1_26 && has_capture_group(field.text()) {
        let problem = field.must(
            codes::INVALID_ROUTE,
            "have no capture group, which crashes this release's router",
        );
        report.add(
            unmatchable,
            problem.with_help("write `(?:a|b)` for `(a|b)`"),
        );
    } else if let Some((written, ours)) = foreign_syntax(field.text()) {
        let message = format!(
            "{} is another router's syntax, and does not match here as it does there",
            quote(written)
        );
        report.doubt(
            field
                .problem(codes::INVALID_ROUTE, message)
                .with_help(format!("write `{ours}`")),
        );
    } else if literals(field.text()).any(|literal| literal.contains(['?', '#'])) {
        let problem = field.must(
            codes::INVALID_ROUTE,
            "be a path without a query or a fragment",
        );
        report.doubt(
            problem.with_help("drop it; the function receives whichever query the caller sends"),
        );
    } else if literals(field.text()).any(|literal| literal.contains("//")) {
        let problem = field.must(codes::INVALID_ROUTE, "have no empty segment");
        report.doubt(problem.with_help("write `/` for `//`"));
    }
}

/// Finds a segment in Express, Flask, Next.js, API Gateway or glob syntax. Returns it with Fission's equivalent.
fn foreign_syntax(path: &str) -> Option<(&str, String)> {
    let variable = pattern!(r"^(?::|\$\{?|<(?:\w+:)?|\[)([A-Za-z_]\w*)(?:[?>\]}.(-].*)?$")?;
    let rest = pattern!(
        r"^(?:[^{]*\*[^}]*|\(?\.\+\)?|<path:\w+>|:\w+[*+]|\[+\.{3}\w+\]+|\{(?:\*+\w+|\w+(?:\+|\.{3}|:path))\})$"
    )?;
    split_outside_braces(path).into_iter().find_map(|segment| {
        if rest.is_match(segment) {
            return Some((segment, "{rest:.*}".to_owned()));
        }
        if !segment.contains('{') && (segment.contains("]+") || segment.contains('\\')) {
            return Some((segment, format!("{{name:{segment}}}")));
        }
        let name = variable.captures(segment)?.get(1)?.as_str();
        // OData has segments such as `$metadata`.
        (segment.strip_prefix('$') != Some(name)).then(|| (segment, format!("{{{name}}}")))
    })
}

/// Fission copies the route into the Ingress, where braces are plain text.
fn check_ingress_path(report: &mut Report<'_>, spec: &Field<'_>) {
    if !spec.at("createingress").is_set() && spec.at("routeConfig.provider").text() != "ingress" {
        return;
    }
    let own =
        Some(spec.at("ingressconfig.path")).filter(|_| spec.at("ingressconfig.host").is_set());
    let mut paths = [spec.at("routeConfig.path")]
        .into_iter()
        .chain(own)
        .chain([spec.at("prefix"), spec.at("relativeurl")]);
    let has_variable = |path: &Field<'_>| {
        pattern!(r"\{[A-Za-z_]").is_some_and(|variable| variable.is_match(path.text()))
    };
    if let Some(path) = paths.find(Field::is_set).filter(has_variable) {
        let problem = path.problem(
            codes::INVALID_INGRESS,
            "the Ingress gets this path with its braces, which most controllers take for plain text",
        );
        report.doubt(problem.with_help(
            "set `ingressconfig.host`, and `ingressconfig.path` to the part before the variable",
        ));
    }
}

/// From v1.25.0 the router runs these checks instead of the webhook, and serves no trigger that fails them.
fn check_ingress(report: &mut Report<'_>, ingress: &Field<'_>) {
    let late = report.refused_if_fully_validated(Verdict::Broken);
    let (path, host) = (ingress.at("path"), ingress.at("host"));
    if path.is_set() && !path.text().starts_with('/') {
        report.refuse(path.must(codes::INVALID_INGRESS, "start with `/`"));
    } else if !is_posix_regex(path.text()) {
        report.add(
            late,
            path.must(codes::INVALID_INGRESS, "be a POSIX regular expression"),
        );
    }
    if host.is_set() && host.text() != "*" && !is_dns_subdomain(host.text()) {
        let verdict = if is_host_name(without_wildcard(host.text())) {
            late
        } else {
            Verdict::Refused
        };
        report.add(
            verdict,
            host.must(
                codes::INVALID_INGRESS,
                "be `*` alone, or a host name with no wildcard or port",
            ),
        );
    }
    metadata::check_annotations(report, late, &ingress.at("annotations"));
}

fn check_cors(report: &mut Report<'_>, cors: &Field<'_>) {
    let late = report.refused_if_fully_validated(Verdict::Broken);
    let (credentials, age) = (cors.at("allowCredentials"), cors.at("maxAge"));
    for origin in cors.at("allowOrigins").items() {
        if origin.text() == "*" && credentials.is_set() {
            report.refuse(credentials.problem(
                codes::INVALID_CORS,
                "credentials cannot be allowed for the origin `*`",
            ));
        } else if origin.text() != "*" && !is_origin(origin.text()) {
            report.add(
                late,
                origin.must(
                    codes::INVALID_CORS,
                    "be a scheme and a host, with an optional port",
                ),
            );
        }
    }
    if age.is_set() && age.duration().is_none_or(i64::is_negative) {
        report.add(
            late,
            age.must(codes::INVALID_CORS, "be a duration of 0 or more")
                .with_help("write, for example, `10m`"),
        );
    }
}

fn check_route_config(report: &mut Report<'_>, config: &Field<'_>) {
    let (provider, path, parents) = (
        config.at("provider"),
        config.at("path"),
        config.at("gateway.parentRefs"),
    );
    report.require_one_of(Verdict::Refused, &provider, &["ingress", "gateway"]);
    if path.is_set() && !path.text().starts_with('/') {
        report.refuse(path.must(codes::INVALID_INGRESS, "start with `/`"));
    }
    if provider.text() == "gateway" && parents.count() == 0 {
        let problem = config.at("gateway").problem(
            codes::INVALID_INGRESS,
            "the gateway provider needs a parent",
        );
        report.refuse(problem.with_help("name a Gateway in `gateway.parentRefs`"));
    }
    if provider.text() == "gateway" && config.at("tls").is_set() {
        let problem = config.at("tls").problem(
            codes::CONFLICTING_FIELDS,
            "the gateway provider takes no `tls`",
        );
        report.refuse(problem.with_help("set up TLS on the Gateway's listener"));
    }
    for parent in parents.items() {
        report.require_text(Verdict::Doubtful, &parent.at("name"));
        report.require_range(Verdict::Refused, &parent.at("port"), 1..=65535);
    }
    for host in config.at("hostnames").items() {
        if !matches!(host.text(), "" | "*") && !is_dns_subdomain(without_wildcard(host.text())) {
            report.doubt(host.must(
                codes::INVALID_INGRESS,
                "be a host name, with an optional `*.` before it",
            ));
        }
    }
    metadata::check_annotations(report, Verdict::Doubtful, &config.at("annotations"));
}

fn without_wildcard(host: &str) -> &str {
    host.strip_prefix("*.").unwrap_or(host)
}
