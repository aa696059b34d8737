use std::collections::HashSet;

use fission_package::{Contents, Shape};
use fission_types::{Diagnostic, Kind, ObjectId, Runtime};

use super::{Subject, World, spec_of, target};
use crate::codes;
use crate::field::{Field, quote, suggestion};
use crate::rules::{empty_package, has_content};
use crate::syntax::resolve_relative;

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
        check_build_script(
            package,
            command.map_or("", |command| command.text()),
            source,
        );
    }
}

/// The builder runs the command in the source's folder. Only a relative path with a slash is looked up there.
fn check_build_script(package: &mut Subject<'_>, command: &str, source: &Contents) {
    let field = package.spec.at("buildcmd");
    let program = command.split_whitespace().next().unwrap_or_default();
    let Some(path) = resolve_relative(program)
        .map(|parts| parts.join("/"))
        .filter(|_| !program.starts_with('/'))
    else {
        return;
    };
    match (source.entry(&path), program.contains('/')) {
        (Some(script), true) if !script.is_executable() => {
            let message = format!("the build script {} lacks its execute bit", quote(&path));
            package.error(field.problem(codes::BUILD_SCRIPT_NOT_EXECUTABLE, message));
        }
        (None, true) => {
            let paths = || source.entries().iter().map(|entry| entry.path());
            let nested = paths().find(|other| other.ends_with(&format!("/{path}")));
            let mut problem = field.problem(
                codes::BUILD_SCRIPT_MISSING,
                format!("the source archive has no {}", quote(&path)),
            );
            problem.help = nested
                .map(|other| format!("did you mean `./{other}`?"))
                .or_else(|| suggestion(&path, paths()));
            package.error(problem);
        }
        // `build` is the standard builders' own program.
        (Some(_), false) if path != "build" => {
            let message = format!(
                "{} is looked for in the builder's PATH, not in the source archive",
                quote(program)
            );
            package.warn(
                field
                    .problem(codes::BUILD_SCRIPT_MISSING, message)
                    .with_help(format!("write `./{program}`")),
            );
        }
        _ => {}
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

/// A set without any function is a library of packages, and draws no warning.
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
    let warning = |id: &ObjectId| {
        Diagnostic::warning(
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
        .map(warning)
        .collect()
}
