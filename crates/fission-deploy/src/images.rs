//! Code that goes to a registry as an OCI image.

use std::collections::BTreeMap;

use fission_client::Registry;
use fission_project::{Project, marks};
use fission_types::{Error, ErrorKind, Manifest, Release, Result};

use crate::tasks::blocking;

/// Like [`Project::render`], but first pushes code to `registry` as OCI images where it can. The size
/// of such code does not matter.
///
/// # Errors
///
/// As [`Project::render`] and [`Registry::push`], and [`ErrorKind::Unsupported`] before v1.26.
pub async fn render_with_registry(
    project: &Project,
    release: Release,
    registry: &Registry,
) -> Result<Vec<Manifest>> {
    Error::refuse_errors(project.diagnostics().to_vec())?;
    require_images(release)?;
    let (project, mut images) = (
        project.clone().with_default_namespace("default"),
        BTreeMap::new(),
    );
    for (package, code) in project.code_for_images() {
        let pushed = registry.push(&repository_of(package), code).await;
        let pushed = pushed.map_err(|error| error.with_object(package.id()))?;
        images.insert(package.id(), pushed.archive);
    }
    blocking(move || project.render_with_images(release, &images)).await
}

pub(crate) fn require_images(release: Release) -> Result<()> {
    if release >= Release::V1_26 {
        return Ok(());
    }
    let message = format!("Fission {release} cannot run code from an image, which needs v1.26");
    Err(Error::new(ErrorKind::Unsupported, message).with_help("deploy without a registry"))
}

/// A package's repository, named as Fission would, except that all revisions of a function share one.
pub(crate) fn repository_of(package: &Manifest) -> String {
    let name = package.label(marks::REVISION_OF).unwrap_or(package.name());
    format!("{}/{name}", package.namespace())
}
