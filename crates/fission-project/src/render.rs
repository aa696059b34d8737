//! Plain manifests, for `kubectl` and GitOps.

use std::collections::BTreeMap;

use fission_package::{ArchiveRole, Contents, Shape};
use fission_types::{
    Error, ErrorKind, Kind, LITERAL_LIMIT, Manifest, ObjectId, PackageArchive, Release, Result,
};
use serde_json::json;

use crate::{DesiredObject, Project, choose_grace_periods, derived_name};

impl Project {
    /// The project's objects as manifests that `release` admits: in dependency order, marked with their owner, and with
    /// their code inlined. Objects without a namespace go to `default`.
    ///
    /// The same project always gives the same manifests. A Function's `packageref.resourceversion` is derived from the
    /// code, so that applying new code replaces its pods.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Validation`] if reading the project found errors, and
    /// [`ErrorKind::LimitExceeded`] for code that is too large to inline.
    pub fn render(&self, release: Release) -> Result<Vec<Manifest>> {
        self.render_with_images(release, &BTreeMap::new())
    }

    /// The Packages whose deployment can be delivered as an OCI image, each with its code.
    #[doc(hidden)]
    pub fn code_for_images(&self) -> impl Iterator<Item = (&Manifest, &Contents)> {
        self.objects().iter().filter_map(|object| {
            let (package, code) = (object.manifest(), object.code(ArchiveRole::Deployment)?);
            let environment = package.environment_id().and_then(|id| self.object(&id));
            fits_an_image(code, environment.map(DesiredObject::manifest)).then_some((package, code))
        })
    }

    /// As [`Project::render`], with these images as the deployments of their packages.
    #[doc(hidden)]
    pub fn render_with_images(
        &self,
        release: Release,
        images: &BTreeMap<ObjectId, PackageArchive>,
    ) -> Result<Vec<Manifest>> {
        Error::refuse_errors(self.diagnostics().to_vec())?;
        let placed =
            choose_grace_periods(self.clone().with_default_namespace("default"), [].iter());
        let mut manifests = placed
            .objects()
            .iter()
            .map(|object| inlined(object, images.get(&object.id())))
            .collect::<Result<Vec<_>>>()?;
        manifests.sort_by_cached_key(Manifest::id);
        let packages = placed
            .objects()
            .iter()
            .map(DesiredObject::manifest)
            .filter(|object| object.kind() == Kind::Package);
        let stamps: BTreeMap<_, _> = packages
            .map(|package| (package.id(), stamp_of(package)))
            .collect();
        for manifest in &mut manifests {
            if let Some(stamp) = manifest
                .package_id()
                .and_then(|package| stamps.get(&package))
            {
                manifest.set("/spec/package/packageref/resourceversion", stamp.as_str());
            }
            self.owner().mark(manifest);
            manifest.spell_for(release);
        }
        Ok(manifests.into_iter().map(sorted).collect())
    }
}

/// Manifests as one YAML stream.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if a value has no YAML form.
pub fn to_yaml(manifests: &[Manifest]) -> Result<String> {
    let document = |manifest: &Manifest| {
        serde_saphyr::to_string(manifest).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, error.to_string()).with_object(manifest.id())
        })
    };
    Ok(manifests
        .iter()
        .map(document)
        .collect::<Result<Vec<_>>>()?
        .join("---\n"))
}

/// Sorts the keys, because a dependency may turn on serde_json's `preserve_order` feature.
fn sorted(manifest: Manifest) -> Manifest {
    let (kind, mut json) = (manifest.kind(), manifest.into_json());
    json.sort_all_objects();
    Manifest::of_kind(kind, json)
}

/// Hashes the spec, whose `archive://` URLs hold the code's digests. So the result does not depend on the compressor.
fn stamp_of(package: &Manifest) -> String {
    derived_name(
        "code",
        &[&sorted(package.clone())
            .get("/spec")
            .map(ToString::to_string)
            .unwrap_or_default()],
    )
}

/// Whether `code` can be an OCI image. An image arrives as a folder, so the Environment must not load a single file.
pub fn fits_an_image(code: &Contents, environment: Option<&Manifest>) -> bool {
    let loads_a_file = |environment: &Manifest| {
        let spec = &environment.as_json()["spec"];
        spec["version"] == 1 || spec["keeparchive"] == true
    };
    code.shape() == Shape::Zip && !environment.is_some_and(loads_a_file)
}

fn inlined(object: &DesiredObject, image: Option<&PackageArchive>) -> Result<Manifest> {
    let mut manifest = object.manifest().clone();
    for (role, pointer, image) in [
        (ArchiveRole::Source, "/spec/source", None),
        (ArchiveRole::Deployment, "/spec/deployment", image),
    ] {
        if let Some(code) = object.code(role) {
            let archive = image.cloned().map_or_else(|| literal_of(code), Ok);
            let archive = archive.map_err(|error| error.with_object(object.id()))?;
            manifest.set(pointer, json!(archive));
        }
    }
    Ok(manifest)
}

fn literal_of(code: &Contents) -> Result<PackageArchive> {
    let archive = code.pack()?;
    if archive.is_literal() {
        return Ok(PackageArchive::from_literal(archive.to_bytes()?));
    }
    let message = format!(
        "its archive is {} bytes, and only one below {LITERAL_LIMIT} can be inlined",
        archive.size()
    );
    Err(Error::new(ErrorKind::LimitExceeded, message).with_help(
        "give a registry, or deploy it instead, which uploads it; or pack it, put the archive where the cluster can download it, \
         and give the Package that URL and its SHA-256 checksum",
    ))
}
