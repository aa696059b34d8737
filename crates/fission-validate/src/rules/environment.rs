use fission_types::{EnvironmentSpec, ImageReference, Release, Runtime};
use serde::Deserialize as _;

use super::{package, pod, pod_merge};
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};

/// Leaves room, in a Service's 63 characters, for `-` and a resource version of eight digits.
const LONGEST_BUILDER_NAME: usize = 54;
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
    if !report.name.is_empty() {
        pod_merge::check(report, runtime, report.name, Verdict::Broken);
    }
    if Runtime::from_builder_image(image.text()).is_some() {
        report.doubt(image.must(
            codes::IMAGE_MISMATCH,
            "be a runtime's image, not a builder's",
        ));
    }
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
    // Only warnings: Packages that are already built, or that have their own command, still work.
    pod::check_image(report, Verdict::Doubtful, &image);
    package::check_build_command(report, Verdict::Doubtful, &spec.at("builder.command"));
    pod_merge::check(report, &spec.at("builder"), "builder", Verdict::Doubtful);
    if let Some(requirement) = mismatch(spec.at("runtime.image").text(), image.text()) {
        report.doubt(image.must(codes::IMAGE_MISMATCH, requirement));
    }
    if report.name.len() > LONGEST_BUILDER_NAME
        || report
            .name
            .starts_with(|first: char| first.is_ascii_digit())
    {
        let message = "the builder's Service gets this Environment's name and its resource \
            version, and must start with a letter and fit in 63 characters";
        let help = format!(
            "use a name that starts with a letter and has at most {LONGEST_BUILDER_NAME} characters"
        );
        report.doubt(
            spec.at("builder")
                .problem(codes::INVALID_NAME, message)
                .with_help(help),
        );
    }
}

/// The requirement that the builder image fails, judging by the two image names alone.
fn mismatch(runtime_image: &str, builder_image: &str) -> Option<&'static str> {
    if Runtime::from_image(builder_image).is_some()
        && !ImageReference::new(builder_image).name().contains("build")
    {
        return Some("be a builder's image, not a runtime's");
    }
    let (runtime, builder) = (
        Runtime::from_image(runtime_image)?,
        Runtime::from_builder_image(builder_image)?,
    );
    let version = |image| {
        let name = ImageReference::new(image).name();
        name.split('-')
            .find(|part| part.starts_with(|first: char| first.is_ascii_digit()))
    };
    match (version(runtime_image), version(builder_image)) {
        // These runtimes run any program, whichever builder made it.
        _ if matches!(runtime, Runtime::Binary | Runtime::Rust) => None,
        _ if runtime.source_extension() != builder.source_extension() => {
            Some("be the builder of the runtime's language")
        }
        (Some(ours), Some(theirs)) if ours != theirs => {
            Some("be the builder of the runtime's language version")
        }
        // A Go plugin loads only into the exact Go version that built it.
        (ours, theirs)
            if runtime == Runtime::Go
                && (ours != theirs || tag(runtime_image) != tag(builder_image)) =>
        {
            Some("be the builder of the runtime's Go version, with the same suffix and tag")
        }
        _ => None,
    }
}

fn tag(image: &str) -> &str {
    ImageReference::new(image).tag().unwrap_or("latest")
}

fn check_pool(report: &mut Report<'_>, spec: &Field<'_>) {
    let size = spec.at("poolsize");
    if let Ok(actual) = EnvironmentSpec::deserialize(spec.value).map(|spec| spec.pool_size())
        && ![0, actual].contains(&size.number())
    {
        let message =
            format!("below version 3 the pool has {actual} pods whatever `poolsize` says");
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
