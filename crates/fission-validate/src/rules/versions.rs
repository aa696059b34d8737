//! FunctionVersion and FunctionAlias.

use super::function;
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};
use crate::syntax::is_sha256_digest;

pub(super) fn check_version(report: &mut Report<'_>, version: &Field<'_>) {
    let spec = version.at("spec");
    let (function_name, sequence) = (spec.at("functionName"), spec.at("sequence"));
    report.require_label(Verdict::Refused, &function_name);
    report.require_at_least(&sequence, 1);
    report.require_at_least(&spec.at("functionGeneration"), 1);
    report.require_text(Verdict::Refused, &spec.at("functionUID"));
    report.require_text(Verdict::Refused, &spec.at("packageDigest"));
    let expected = format!("{}-v{}", function_name.text(), sequence.number());
    if function_name.is_set() && sequence.is_set() && report.name != expected {
        let problem = version
            .at("metadata.name")
            .must(codes::INVALID_NAME, &format!("be {}", quote(&expected)));
        report.refuse(problem.with_help("a version is named `<functionName>-v<sequence>`"));
    }
    let versioning = spec.at("snapshot.versioning");
    if versioning.is_present() {
        let problem = versioning.problem(
            codes::CONFLICTING_FIELDS,
            "a snapshot cannot have `versioning`",
        );
        report.refuse(problem.with_help("remove the key"));
    }
    function::check_spec(report, &spec.at("snapshot"));
}

pub(super) fn check_alias(report: &mut Report<'_>, alias: &Field<'_>) {
    let spec = alias.at("spec");
    let (function_name, version, digest) = (
        spec.at("functionName"),
        spec.at("version"),
        spec.at("packageDigest"),
    );
    report.require_label(Verdict::Refused, &function_name);
    report.require_label_if_set(Verdict::Refused, &version);
    if version.is_set() == digest.is_set() {
        let problem = version.problem(
            codes::CONFLICTING_FIELDS,
            "an alias needs exactly one of `version` and `packageDigest`",
        );
        report.refuse(problem.with_help("give it one of the two"));
    }
    if digest.is_present() && !is_sha256_digest(digest.text()) {
        report.refuse(digest.must(
            codes::INVALID_VALUE,
            "be `sha256:` and 64 lower-case hex digits",
        ));
    }
    check_split(report, &spec);
    let sequence = report
        .name
        .strip_prefix(function_name.text())
        .and_then(|rest| rest.strip_prefix("-v"));
    if sequence.is_some_and(|digits| {
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    }) {
        let problem = alias.at("metadata.name").must(
            codes::INVALID_NAME,
            "not look like a version of its function",
        );
        report.refuse(problem.with_help("choose a name such as `prod`"));
    }
}

fn check_split(report: &mut Report<'_>, spec: &Field<'_>) {
    let (weight, secondary) = (spec.at("weight"), spec.at("secondaryVersion"));
    report.require_range(Verdict::Refused, &weight, 0..=100);
    report.require_label_if_set(Verdict::Refused, &secondary);
    if weight.is_present() && !secondary.is_set() {
        let problem = weight.problem(
            codes::INVALID_WEIGHTS,
            "`weight` needs a `secondaryVersion` to share traffic with",
        );
        report.refuse(problem.with_help("add `secondaryVersion`, or remove `weight`"));
    }
    if secondary.is_set() && secondary.text() == spec.at("version").text() {
        report.refuse(secondary.must(codes::CONFLICTING_FIELDS, "differ from `version`"));
    }
}
