//! Plain manifests, for `kubectl` and GitOps.

use std::collections::BTreeMap;

use fission_package::{ArchiveRole, Contents};
use fission_types::{
    Error, ErrorKind, Kind, LITERAL_LIMIT, Manifest, PackageArchive, Release, Result,
};
use serde_json::json;

use crate::{DesiredObject, Project, choose_grace_periods, derived_name};

impl Project {
    /// Its objects as `release` admits them, in dependency order, marked with their owner and with
    /// their code inlined. Objects without a namespace go to `default`.
    ///
    /// The same project always gives the same manifests. A function's package stamp is derived from
    /// the code, so that applying new code replaces its pods.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Validation`] if reading the project found errors, and
    /// [`ErrorKind::LimitExceeded`] for code that is too large to inline.
    pub fn render(&self, release: Release) -> Result<Vec<Manifest>> {
        Error::refuse_errors(self.diagnostics().to_vec())?;
        let placed =
            choose_grace_periods(self.clone().with_default_namespace("default"), [].iter());
        let mut manifests = placed
            .objects()
            .iter()
            .map(inlined)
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

/// A dependency may switch serde_json to keeping keys in the order they were added.
fn sorted(manifest: Manifest) -> Manifest {
    let (kind, mut json) = (manifest.kind(), manifest.into_json());
    json.sort_all_objects();
    Manifest::of_kind(kind, json)
}

/// The stand-in URLs hold the digests, so this follows the code and not the compressor.
fn stamp_of(package: &Manifest) -> String {
    derived_name(
        "code",
        &[&sorted(package.clone())
            .get("/spec")
            .map(ToString::to_string)
            .unwrap_or_default()],
    )
}

fn inlined(object: &DesiredObject) -> Result<Manifest> {
    let mut manifest = object.manifest().clone();
    for (role, pointer) in [
        (ArchiveRole::Source, "/spec/source"),
        (ArchiveRole::Deployment, "/spec/deployment"),
    ] {
        if let Some(code) = object.code(role) {
            manifest.set(
                pointer,
                json!(literal_of(code).map_err(|error| error.with_object(object.id()))?),
            );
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
        "deploy it instead, which uploads it; or pack it, put the archive where the cluster can download it, \
         and give the Package that URL and its SHA-256 checksum",
    ))
}
