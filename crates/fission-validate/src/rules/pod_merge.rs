//! Fission merges an Environment's `container`, and then its `podspec`, into a pod of its own.
//! If the merge fails, Fission still admits the Environment but creates no pod.

use std::collections::{HashMap, HashSet};

use super::pod;
use crate::codes;
use crate::field::{Field, quote};
use crate::report::{Report, Verdict};

const FETCHER: &str = "fetcher";
const OWN_VOLUMES: [&str; 4] = ["userfunc", "secrets", "configmaps", "podinfo"];

/// `part` is `runtime` or `builder`, whose container Fission names `usual_name`.
pub(super) fn check(report: &mut Report<'_>, part: &Field<'_>, usual_name: &str, verdict: Verdict) {
    let (container, pod) = (part.at("container"), part.at("podspec"));
    let (name, is_runtime) = (container.at("name"), part.key() == "runtime");
    let listed = |name: &str| {
        pod.at("containers")
            .items()
            .find(|other| other.at("name").text() == name)
    };
    let main = if name.is_set() {
        name.text()
    } else {
        usual_name
    };
    if name.is_set() && is_runtime && pod.is_present() {
        if listed(main).is_none() {
            let problem = name.must(
                codes::RUNTIME_CONTAINER_NAME,
                "be among the `podspec`'s containers",
            );
            report.add(
                verdict,
                problem.with_help(format!("add `- name: {main}` to `podspec.containers`")),
            );
        }
    } else if main != usual_name {
        let problem = name.must(
            codes::RUNTIME_CONTAINER_NAME,
            &format!(
                "be {}, by which Fission finds the container",
                quote(usual_name)
            ),
        );
        report.add(
            verdict,
            problem.with_help(format!("write `name: {usual_name}`")),
        );
    }
    check_repeats(report, verdict, &container, listed(main).as_ref());

    let own_paths = [
        if is_runtime { "/userfunc" } else { "/packages" },
        "/secrets",
        "/configs",
        "/etc/podinfo",
    ];
    let mounts = [Some(container.clone()), listed(main)]
        .into_iter()
        .flatten()
        .flat_map(|holder| holder.at("volumeMounts").items());
    for path in mounts
        .map(|mount| mount.at("mountPath"))
        .filter(|path| own_paths.contains(&path.text()))
    {
        let problem = path.problem(
            codes::POD_CONFLICT,
            format!("Fission already mounts a volume at {}", path.quoted()),
        );
        report.add(verdict, problem.with_help("choose another path"));
    }

    let others = pod
        .at("containers")
        .items()
        .filter(|other| ![main, FETCHER].contains(&other.at("name").text()));
    for other in others
        .chain(pod.at("initContainers").items())
        .filter(|other| !other.at("image").is_set())
    {
        let message = format!(
            "the container {} is added beside Fission's, and has no image",
            other.at("name").quoted()
        );
        let help = format!(
            "give it an `image`, or name it {} to change Fission's container",
            quote(main)
        );
        report.add(
            verdict,
            other
                .at("image")
                .problem(codes::INVALID_IMAGE, message)
                .with_help(help),
        );
    }

    let mut volumes = HashSet::from(OWN_VOLUMES);
    for name in pod.at("volumes").items().map(|volume| volume.at("name")) {
        volumes.insert(name.text());
        if OWN_VOLUMES.contains(&name.text()) {
            let problem = name.problem(
                codes::POD_CONFLICT,
                format!("Fission's pod already has a volume {}", name.quoted()),
            );
            report.add(verdict, problem.with_help("choose another name"));
        }
    }
    for container in pod
        .at("containers")
        .items()
        .chain(pod.at("initContainers").items())
        .chain([container])
    {
        pod::check_resources(report, Verdict::Doubtful, &container.at("resources"));
        // The chart can add volumes to every pod.
        for name in container
            .at("volumeMounts")
            .items()
            .map(|mount| mount.at("name"))
        {
            if !volumes.contains(name.text()) {
                report.doubt(name.problem(
                    codes::MISSING_VOLUME,
                    format!("the pod has no volume {}", name.quoted()),
                ));
            }
        }
    }
}

/// The merge concatenates lists, and fails if two items have the same name, even a blank one.
fn check_repeats(
    report: &mut Report<'_>,
    verdict: Verdict,
    container: &Field<'_>,
    listed: Option<&Field<'_>>,
) {
    let own_mounts: &[_] = if listed.is_some() { &OWN_VOLUMES } else { &[] };
    for (key, own) in [
        ("env", &[][..]),
        ("volumeDevices", &[]),
        ("ports", &["http-env"]),
        ("volumeMounts", own_mounts),
    ] {
        let mut seen: HashMap<_, _> = own
            .iter()
            .map(|name| (*name, "Fission's own container"))
            .collect();
        for (holder, place) in [(Some(container), "`container`"), (listed, "`podspec`")] {
            for name in holder
                .into_iter()
                .flat_map(|holder| holder.at(key).items())
                .map(|item| item.at("name"))
            {
                // The schema reports a variable that one list repeats.
                if let Some(earlier) = seen
                    .insert(name.text(), place)
                    .filter(|earlier| key != "env" || *earlier != place)
                {
                    let message = format!(
                        "`{key}` of {earlier} already has the name {}, and Fission cannot merge duplicates",
                        quote(name.text())
                    );
                    report.add(verdict, name.problem(codes::POD_CONFLICT, message));
                }
            }
        }
    }
}
