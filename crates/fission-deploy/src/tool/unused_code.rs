//! Checks the code of a package that no function uses yet.

use fission_package::ArchiveRole;
use fission_project::DesiredObject;
use fission_types::{Diagnostic, Environment, ObjectId, Result};
use fission_validate::{CodeTarget, Hints, codes, infer};

use crate::Plan;
use crate::cluster::Cluster;
use crate::fields::ARCHIVES;
use crate::tasks::blocking;

/// The errors that stop the code from loading, whatever its entry point will be.
pub(super) async fn errors(
    cluster: &Cluster,
    plan: &Plan,
    id: &ObjectId,
    package: &DesiredObject,
) -> Result<Vec<Diagnostic>> {
    let future = |id: &ObjectId| plan.work.future(&plan.snapshot, id);
    let given = (ARCHIVES.into_iter()).find_map(|role| Some((role, package.code(role)?.clone())));
    // The check of the resources reports an object that is missing or does not decode.
    let environment = future(id).and_then(|package| future(&package.environment_id()?));
    let environment = environment.and_then(|found| found.decode::<Environment>().ok());
    let (Some((role, code)), Some(environment)) = (given, environment) else {
        return Ok(Vec::new());
    };
    let Ok(package) = package.manifest().decode() else {
        return Ok(Vec::new());
    };
    let checker = cluster.options.checker(plan.snapshot.behaviour.release);
    blocking(move || {
        let hints = Hints::new().with_image(&environment.spec.runtime.image);
        let entry_point = infer(&code, &hints.with_source(false)).map(|found| found.entry_point);
        let target = CodeTarget::for_function(&environment, &package, &Default::default())
            .with_entry_point(entry_point.unwrap_or_default())
            .with_source(role == ArchiveRole::Source);
        let is_certain = |finding: &Diagnostic| match finding.code.as_str() {
            codes::SYNTAX_ERROR | codes::SYNTAX_UNSUPPORTED | codes::SOURCE_ENCODING => true,
            // With several files, the guessed entry point may be a script that never runs on the cluster.
            codes::IMPORT_NOT_FOUND | codes::IMPORT_NAME_NOT_FOUND => code.entries().len() == 1,
            _ => false,
        };
        let mut found = checker.check_code(&code, &target);
        found.retain(|finding| finding.is_error() && is_certain(finding));
        Ok(found)
    })
    .await
}
