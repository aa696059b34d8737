use std::collections::HashSet;

use fission_package::Shape;
use fission_types::{Diagnostic, Kind, ObjectId, Runtime};

use super::{Subject, World, build_script, spec_of, target};
use crate::codes;
use crate::field::{Field, quote};
use crate::rules::{empty_package, has_content};

pub(super) fn check(package: &mut Subject<'_>) {
    let (spec, surroundings) = (package.spec.clone(), package.world.surroundings);
    let source = surroundings.sources.get(&package.id);
    let has_source = source.is_some() || has_content(&spec.at("source"));
    let has_deployment =
        surroundings.deployments.contains_key(&package.id) || has_content(&spec.at("deployment"));
    if !has_source && !has_deployment {
        package.error(empty_package(&spec));
    }
    let environment_id = target(&package.id, Kind::Environment, &spec.at("environment"));
    let environment = package.follow(&environment_id, &spec.at("environment.name"));
    let Some(environment) = environment.filter(|_| has_source && !has_deployment) else {
        return;
    };
    if environment.at("version").number() == 1 || !environment.at("builder.image").is_set() {
        let message = format!(
            "the source is never built, because the Environment {} has no builder",
            quote(&environment_id.name)
        );
        package.error(
            spec.at("source")
                .problem(codes::SOURCE_WITHOUT_BUILDER, message),
        );
    } else if let Some(source) = source.filter(|source| source.shape() == Shape::Zip) {
        let command = [spec.at("buildcmd"), environment.at("builder.command")]
            .into_iter()
            .find(Field::is_set);
        let command = command.map_or("", |command| command.text());
        build_script::check(
            package,
            command,
            environment.at("builder.image").text(),
            source,
        );
    }
}

/// A jar is a zip, so without `keeparchive` it is unpacked before the JVM runtime looks for it.
pub(super) fn check_jar(
    function: &mut Subject<'_>,
    package_id: &ObjectId,
    package: &Field<'_>,
    environment: &Field<'_>,
) {
    if environment.at("keeparchive").is_set() {
        return;
    }
    let deployment = function.world.surroundings.deployments.get(package_id);
    let is_jar = deployment
        .is_some_and(|contents| contents.entry("META-INF/MANIFEST.MF").is_some())
        || package.at("deployment.url").text().ends_with(".jar");
    let message = "the jar is unpacked before the runtime can load it, because the Environment lacks `keeparchive`";
    let problem = function
        .spec
        .at("environment.name")
        .problem(codes::JAR_NEEDS_KEEPARCHIVE, message);
    match Runtime::from_image(environment.at("runtime.image").text()) {
        Some(Runtime::Jvm) if !package.at("deployment.oci").is_present() => function.error(problem),
        None if is_jar => function.warn(problem),
        _ => {}
    }
}

/// Notes each Package that no Function uses. A set with no Function is a library of packages, and gets no notes.
pub(super) fn unused(world: &World<'_>) -> Vec<Diagnostic> {
    if !world.declared.keys().any(|id| id.kind == Kind::Function) {
        return Vec::new();
    }
    let references = world
        .all(Kind::Function)
        .map(|(id, function)| (id, spec_of(function).at("package.packageref")));
    let used: HashSet<_> = references
        .map(|(id, reference)| target(id, Kind::Package, &reference))
        .collect();
    let note = |id: &ObjectId| {
        Diagnostic::note(
            codes::UNUSED_PACKAGE,
            format!("no function uses the Package {}", quote(&id.name)),
        )
        .with_field("metadata.name")
        .with_object(id.clone())
    };
    world
        .declared
        .keys()
        .filter(|id| id.kind == Kind::Package && !used.contains(id))
        .map(note)
        .collect()
}
