//! Names, namespaces, labels and annotations.

use fission_types::Release::{V1_24, V1_25};
use fission_types::{Kind, is_dns_label, is_dns_subdomain};

use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};
use crate::syntax::{is_label_value, is_qualified_name};

const ANNOTATION_BYTES: usize = 256 * 1024;

pub(super) fn check(report: &mut Report<'_>, metadata: &Field<'_>) {
    check_name(report, metadata);
    if report.kind != Kind::FissionTenant {
        report.require_label_if_set(Verdict::Refused, &metadata.at("namespace"));
    }
    check_labels(report, &metadata.at("labels"));
    check_annotations(report, Verdict::Refused, &metadata.at("annotations"));
    for finalizer in metadata
        .at("finalizers")
        .items()
        .filter(|finalizer| !is_qualified_name(finalizer.text()))
    {
        report.refuse(finalizer.must(
            codes::INVALID_LABEL,
            "be a name with an optional `domain/` before it",
        ));
    }
    for owner in metadata.at("ownerReferences").items() {
        let api_version = owner.at("apiVersion");
        let version = api_version
            .text()
            .split_once('/')
            .map_or(api_version.text(), |(_, version)| version);
        if version.is_empty() || version.contains('/') {
            report
                .refuse(api_version.must(codes::INVALID_VALUE, "be `version` or `group/version`"));
        }
        for key in ["kind", "name", "uid"] {
            report.require_text(Verdict::Refused, &owner.at(key));
        }
    }
}

pub(super) fn check_tenant(report: &mut Report<'_>, spec: &Field<'_>) {
    let namespaces = ["namespace", "functionNamespace", "builderNamespace"].map(|key| spec.at(key));
    for namespace in namespaces.iter().filter(|namespace| namespace.is_present()) {
        report.require_label(Verdict::Refused, namespace);
    }
}

fn check_name(report: &mut Report<'_>, metadata: &Field<'_>) {
    let (name, stem) = (metadata.at("name"), metadata.at("generateName"));
    if stem.is_set()
        && !is_dns_subdomain(
            &stem
                .text()
                .strip_suffix('-')
                .map_or(stem.text().into(), |start| format!("{start}x")),
        )
    {
        report.refuse(stem.must(codes::INVALID_NAME, "be the start of a DNS name"));
    }
    let (field, text) = match (name.is_set(), stem.is_set()) {
        (false, false) => return report.require_text(Verdict::Refused, &name),
        // The server cuts the stem to 58 characters and adds five.
        (false, true) => (&stem, stem.text().chars().take(58).chain(['x']).collect()),
        (true, _) => (&name, name.text().to_owned()),
    };
    if is_dns_label(&text) {
        return;
    }
    let takes_subdomain = matches!(
        report.kind,
        Kind::CanaryConfig | Kind::FissionTenant | Kind::FunctionVersion
    );
    let verdict = match (is_dns_subdomain(&text), takes_subdomain) {
        (false, _) if name.is_set() => Verdict::Refused,
        (false, _) | (true, true) => return,
        (true, false) => report.refused_if_fully_validated(Verdict::Doubtful),
    };
    report.add(
        verdict,
        field.must(
            codes::INVALID_NAME,
            if takes_subdomain {
                "be a DNS name"
            } else {
                "be a DNS label"
            },
        ),
    );
}

fn check_labels(report: &mut Report<'_>, labels: &Field<'_>) {
    for (key, value) in labels.entries() {
        if !is_qualified_name(key) {
            report.refuse(labels.problem(
                codes::INVALID_LABEL,
                format!("{} is not a valid label key", quote(key)),
            ));
        }
        if !is_label_value(value.text()) {
            let message = format!(
                "the label {} cannot have the value {}",
                quote(key),
                value.quoted()
            );
            report.refuse(labels.problem(codes::INVALID_LABEL, message));
        }
    }
}

pub(super) fn check_annotations(
    report: &mut Report<'_>,
    verdict: Verdict,
    annotations: &Field<'_>,
) {
    let mut bytes = 0;
    for (key, value) in annotations.entries() {
        bytes += key.len() + value.text().len();
        if !is_qualified_name(&key.to_lowercase()) {
            let message = format!("{} is not a valid annotation key", quote(key));
            report.add(verdict, annotations.problem(codes::INVALID_LABEL, message));
        }
    }
    if bytes > ANNOTATION_BYTES {
        let message =
            format!("the annotations hold {bytes} bytes; the limit is {ANNOTATION_BYTES}");
        report.add(verdict, annotations.problem(codes::TOO_LARGE, message));
    }
}

/// Checks the `name` and `namespace` by which a Function or Package refers to another object.
///
/// Full validation needs a name if the reference `is_used`. From v1.25.0, the schema refuses a blank name.
pub(super) fn check_reference(report: &mut Report<'_>, reference: &Field<'_>, is_used: bool) {
    let (name, namespace) = (reference.at("name"), reference.at("namespace"));
    if report.release >= V1_25 && name.value == "" {
        let problem = name.must(codes::INVALID_NAME, "be a DNS label");
        report.refuse_whole(
            problem.with_help("from v1.25.0, leave the key out instead of leaving it blank"),
        );
    } else if name.is_set() || (is_used && report.is_fully_validated()) {
        report.require_label(Verdict::Refused, &name);
    }
    if !namespace.is_set() {
        return;
    }
    if !is_dns_label(namespace.text()) {
        report.require_label(Verdict::Refused, &namespace);
    } else if report.kind != Kind::FunctionVersion {
        report.require_own_namespace(report.refused_from(V1_24, Verdict::Doubtful), &namespace);
    }
}
