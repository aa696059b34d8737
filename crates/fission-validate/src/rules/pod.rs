//! Pod specs, containers, images and resource amounts.

use fission_types::{Release, parse_quantity};

use crate::codes;
use crate::field::Field;
use crate::report::{Report, Verdict};
use crate::syntax::is_image;

const CAPABILITIES_BANNED_IN_V1_24: [&str; 6] = [
    "SYS_ADMIN",
    "NET_ADMIN",
    "SYS_PTRACE",
    "SYS_MODULE",
    "DAC_READ_SEARCH",
    "DAC_OVERRIDE",
];

/// These catch missing units: Fission's CLI takes mebibytes and millicores, but a manifest takes bytes and cores.
const SMALLEST_MEMORY: f64 = 4_000_000.0;
const MOST_CORES: f64 = 20.0;

pub(super) fn check_safety(report: &mut Report<'_>, pod: &Field<'_>) {
    for key in [
        "hostNetwork",
        "hostPID",
        "hostIPC",
        "serviceAccountName",
        "serviceAccount",
    ] {
        forbid(report, &pod.at(key));
    }
    for volume in pod.at("volumes").items() {
        forbid(report, &volume.at("hostPath"));
    }
    for container in pod
        .at("containers")
        .items()
        .chain(pod.at("initContainers").items())
    {
        check_container_safety(report, &container);
    }
}

pub(super) fn check_container_safety(report: &mut Report<'_>, container: &Field<'_>) {
    let context = container.at("securityContext");
    forbid(report, &context.at("privileged"));
    forbid(report, &context.at("allowPrivilegeEscalation"));
    for capability in context.at("capabilities.add").items() {
        let is_banned = match report.release {
            Release::V1_22 | Release::V1_23 => false,
            Release::V1_24 => CAPABILITIES_BANNED_IN_V1_24.contains(&capability.text()),
            _ => capability.text() != "NET_BIND_SERVICE",
        };
        if is_banned {
            let message = format!("the capability {} may not be added", capability.quoted());
            report.refuse(capability.problem(codes::UNSAFE_POD, message));
        }
    }
}

fn forbid(report: &mut Report<'_>, field: &Field<'_>) {
    if report.release >= Release::V1_24 && field.is_set() {
        report.refuse(field.problem(
            codes::UNSAFE_POD,
            format!("`{}` is not allowed in Fission's pods", field.key()),
        ));
    }
}

/// Checks resource amounts. Fission admits bad ones, but Kubernetes then refuses the pod.
pub(super) fn check_resources(report: &mut Report<'_>, verdict: Verdict, resources: &Field<'_>) {
    // Amounts are floats here, so `100m` and `0.1` may differ in their last digit.
    const ROUNDING: f64 = 1.0 + 1e-12;
    let amount =
        |value: &serde_json::Value| value.as_f64().or_else(|| parse_quantity(value.as_str()?));
    for (name, field) in resources
        .at("requests")
        .entries()
        .chain(resources.at("limits").entries())
    {
        let meaning = match (name, amount(field.value).unwrap_or_default()) {
            ("memory" | "ephemeral-storage", bytes) if bytes > 0.0 && bytes < SMALLEST_MEMORY => {
                format!("{bytes} bytes")
            }
            ("cpu", cores) if cores >= MOST_CORES => format!("{cores} whole cores"),
            _ => continue,
        };
        report.doubt(field.problem(
            codes::QUANTITY_UNIT,
            format!("`{name}` of {} means {meaning}", field.quoted()),
        ));
    }
    for (name, request) in resources.at("requests").entries() {
        if let (Some(requested), Some(limit)) = (
            amount(request.value),
            amount(&resources.value["limits"][name]),
        ) && limit > 0.0
            && requested > limit * ROUNDING
        {
            report.add(
                verdict,
                request.must(codes::REQUEST_ABOVE_LIMIT, "not be above its limit"),
            );
        }
    }
}

pub(super) fn check_image(report: &mut Report<'_>, verdict: Verdict, image: &Field<'_>) {
    if !is_image(image.text()) {
        report.add(
            verdict,
            image.must(codes::INVALID_IMAGE, "name a container image"),
        );
    }
}
