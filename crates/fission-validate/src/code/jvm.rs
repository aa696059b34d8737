//! The JVM runtimes, which load a class from a jar.

use fission_types::Runtime;

use super::finding::{Certain, Finding, entry_point_advice};
use super::inspection::Inspection;
use super::language::{Language, Loading, no_entry_points};
use super::paths;
use crate::codes;
use crate::field::near_miss;

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Jvm, Runtime::JvmJersey],
    name: "Java",
    extensions: "",
    interpreters: "",
    manifests: "pom.xml",
    loading: Loading::Compiled,
    check,
    entry_points: no_entry_points,
};

const CLASS_HELP: &str =
    "name the class that implements `io.fission.Function` in full, as in `com.example.Hello`";

fn check(inspection: &Inspection<'_>) {
    let report = |finding: Finding| inspection.report(finding.certain(Certain::OnFissionImages));
    let class = inspection.target.entry_point.as_str();
    if class.is_empty() {
        report(Finding::new(
            codes::ENTRY_POINT_EMPTY,
            "the JVM runtime has no default entry point",
            CLASS_HELP,
        ));
    }
    if let Some(path) = inspection.lone_file() {
        let help = "ship a jar, or a zipped Maven project as source";
        return report(
            Finding::new(
                codes::ARTIFACT_NOT_RUNNABLE,
                "the JVM runtime loads a jar, and this file is not a jar",
                help,
            )
            .in_file(path),
        );
    }
    if inspection.target.is_source {
        if !inspection.has_file("pom.xml") {
            report(Finding::new(
                codes::BUILD_FAILS,
                "the builder runs Maven, which needs a pom.xml",
                "put pom.xml at the root of the archive",
            ));
        }
    } else if !class.is_empty()
        && !inspection.has_file(&format!("{}.class", class.replace('.', "/")))
    {
        report(missing_class(inspection, class));
    }
    inspection.report(Finding::beyond_reach("the Java code itself"));
}

fn missing_class(inspection: &Inspection<'_>, class: &str) -> Finding {
    let classes: Vec<_> = inspection
        .paths()
        .filter_map(|path| path.strip_suffix(".class"))
        .collect();
    let wanted = class.replace('.', "/");
    let namesake = classes
        .iter()
        .copied()
        .find(|found| paths::file_name(found) == paths::file_name(&wanted));
    let working = Vec::from_iter(
        namesake
            .or_else(|| near_miss(&wanted, classes.iter().copied()))
            .map(|found| found.replace('/', ".")),
    );
    let help = if classes.is_empty() {
        "ship the jar itself, or deploy the project as source"
    } else {
        CLASS_HELP
    };
    Finding::new(
        codes::ENTRY_POINT_NOT_FOUND,
        format!("the jar has no class `{class}`"),
        entry_point_advice(&working, help),
    )
}
