use fission_types::Release;

use super::{package, pod};
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};

const FIXED_POOL_SIZE: i64 = 3;
const GRACE_PERIOD_ON_MAIN: i64 = 90;

pub(super) fn check(report: &mut Report<'_>, spec: &Field<'_>) {
    report.require_range(Verdict::Refused, &spec.at("version"), 1..=3);
    report.require_at_least(&spec.at("poolsize"), 0);
    report.require_at_least(&spec.at("terminationGracePeriod"), 0);
    let sharing = spec.at("allowedFunctionsPerContainer");
    if sharing.is_set() || report.release >= Release::V1_25 {
        report.require_one_of(Verdict::Refused, &sharing, &["single", "infinite"]);
    }
    for part in [spec.at("runtime"), spec.at("builder")] {
        pod::check_safety(report, &part.at("podspec"));
        pod::check_container_safety(report, &part.at("container"));
    }
    check_runtime(report, &spec.at("runtime"));
    check_builder(report, spec);
    check_pool(report, spec);
}

/// How many seconds a pod that is being replaced gets to finish its requests.
pub(crate) fn grace_period(release: Release, spec: &Field<'_>) -> i64 {
    let default = if release >= Release::Main {
        GRACE_PERIOD_ON_MAIN
    } else {
        0
    };
    spec.at("terminationGracePeriod")
        .integer()
        .unwrap_or(default)
}

fn check_runtime(report: &mut Report<'_>, runtime: &Field<'_>) {
    let image = runtime.at("image");
    let mut may_be_overridden = runtime.at("container.image").is_set();
    for container in runtime.at("podspec.containers").items() {
        let (name, own_image) = (container.at("name"), container.at("image"));
        may_be_overridden |= own_image.is_set() && name.text() == report.name;
        if own_image.text() == image.text()
            && !container.at("command").is_present()
            && name.text() != report.name
        {
            let requirement = format!(
                "be {} in the container that runs the runtime's image",
                quote(report.name)
            );
            report.refuse(name.must(codes::RUNTIME_CONTAINER_NAME, &requirement));
        }
    }
    pod::check_image(
        report,
        if may_be_overridden {
            Verdict::Doubtful
        } else {
            Verdict::Broken
        },
        &image,
    );
}

fn check_builder(report: &mut Report<'_>, spec: &Field<'_>) {
    let image = spec.at("builder.image");
    if !image.is_set() {
        return;
    }
    if spec.at("version").number() == 1 {
        let problem = image.problem(
            codes::IGNORED_FIELD,
            "an Environment of version 1 gets no builder",
        );
        return report.doubt(problem.with_help("use version 2 or 3"));
    }
    // Packages that are already built, or have a command of their own, work all the same.
    pod::check_image(report, Verdict::Doubtful, &image);
    package::check_build_command(report, Verdict::Doubtful, &spec.at("builder.command"));
}

fn check_pool(report: &mut Report<'_>, spec: &Field<'_>) {
    let size = spec.at("poolsize");
    if matches!(spec.at("version").number(), 1 | 2)
        && size.number() > 0
        && size.number() != FIXED_POOL_SIZE
    {
        let message =
            format!("below version 3 the pool has {FIXED_POOL_SIZE} pods whatever `poolsize` says");
        report.doubt(
            size.problem(codes::IGNORED_FIELD, message)
                .with_help("use version 3"),
        );
    }
    if grace_period(report.release, spec) == 0 {
        let message = "the grace period is 0 seconds, so replacing a pod cuts the requests that it is serving";
        report.doubt(
            spec.at("terminationGracePeriod")
                .problem(codes::SHORT_GRACE_PERIOD, message),
        );
    }
    pod::check_resources(report, Verdict::Doubtful, &spec.at("resources"));
}
