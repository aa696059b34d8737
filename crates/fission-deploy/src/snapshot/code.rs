//! Compares the project's code with the archives on the cluster. An archive is downloaded only if its
//! digest annotation does not show that it holds the same code.

use fission_package::{ArchiveRole, Contents, Digest};
use fission_project::{Project, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, PackageArchive, Result};

use super::{Snapshot, StoredCode};
use crate::cluster::Cluster;
use crate::diff::file_changes;
use crate::fields::{ARCHIVES, archive};
use crate::tasks::run_all;

type Place = (ObjectId, ArchiveRole);

impl Snapshot {
    pub(super) async fn read_code(&mut self, cluster: &Cluster, project: &Project) -> Result<()> {
        let declared = || {
            let objects = project.objects().iter();
            objects.filter(|object| object.manifest().kind() == Kind::Package)
        };
        let existing = Vec::from_iter(declared().filter_map(|package| self.get(&package.id())));
        let lost = cluster.lost_archives(&existing).await;
        let (mut own, mut replaced) = (Vec::new(), Vec::new());
        for (package, role) in declared().flat_map(|package| ARCHIVES.map(|role| (package, role))) {
            let (place, Some(code)) = ((package.id(), role), package.code(role)) else {
                continue;
            };
            if let Some(previous) = self.replaced_by(package.manifest()) {
                replaced.push(compare(cluster, place.clone(), previous, code));
            }
            if let Some(live) = self.get(&place.0).filter(|_| !lost.contains(&place)) {
                own.push(compare(cluster, place, live, code));
            }
        }
        let limit = cluster.options.concurrency;
        let (own, replaced) = (run_all(limit, own).await?, run_all(limit, replaced).await?);
        self.code.extend(own);
        self.code
            .extend(lost.into_iter().map(|place| (place, StoredCode::Lost)));
        self.replaced_code.extend(replaced);
        Ok(())
    }

    /// The package that the function uses now, and that `revision` replaces.
    fn replaced_by(&self, revision: &Manifest) -> Option<&Manifest> {
        let id = revision.id();
        let function = id.sibling(Kind::Function, revision.label(marks::REVISION_OF)?);
        let present = self.get(&function)?.package_id()?;
        self.get(&present).filter(|_| present != id)
    }
}

async fn compare(
    cluster: &Cluster,
    place: Place,
    live: &Manifest,
    code: &Contents,
) -> Result<(Place, StoredCode)> {
    let held = match archive(live, place.1) {
        Some(archive) if vouched_digest(live, place.1, &archive) == Some(code.digest()) => {
            return Ok((place, StoredCode::Same));
        }
        // An archive that cannot be read is replaced, which repairs it.
        Some(archive) => cluster.contents(&archive).await.ok(),
        None => None,
    };
    if let Some(held) = &held {
        refuse_loss(&place.0, held, code)?;
    }
    let stored = match held {
        Some(held) if held.digest() == code.digest() => StoredCode::Same,
        held => StoredCode::Differs(file_changes(held.as_ref(), code)),
    };
    Ok((place, stored))
}

/// Refuses to drop a file that the project includes and the live archive has, but that is missing locally.
fn refuse_loss(package: &ObjectId, held: &Contents, code: &Contents) -> Result<()> {
    let lost = code.missing().iter().filter(|path| held.contains(path));
    let lost = Vec::from_iter(lost.map(|path| format!("{path:?}"))).join(", ");
    if lost.is_empty() {
        return Ok(());
    }
    let message = format!(
        "its live archive has {lost}, which the project names but the code to deploy lacks"
    );
    Err(Error::new(ErrorKind::InvalidInput, message)
        .with_object(package.clone())
        .with_help("bring it back, or take it out of `include` to deploy without it"))
}

/// The key and value of the annotation that records an archive's digest. The value includes the
/// archive's checksum, so that the digest is ignored if someone replaces the archive.
pub(crate) fn digest_mark(
    role: ArchiveRole,
    digest: Digest,
    checksum: &str,
) -> (&'static str, String) {
    (digest_key(role), format!("v1:{digest}:{checksum}"))
}

/// The digest that a package's annotation records, if the annotation matches the archive's checksum.
pub(crate) fn vouched_digest(
    live: &Manifest,
    role: ArchiveRole,
    archive: &PackageArchive,
) -> Option<Digest> {
    let checksum = checksum_of(archive)?;
    let mark = live.annotation(digest_key(role))?;
    let digest = mark.split(':').nth(1)?.parse().ok()?;
    (digest_mark(role, digest, &checksum).1 == mark).then_some(digest)
}

/// The checksum or image digest that identifies an archive's content, if there is one.
pub(crate) fn checksum_of(archive: &PackageArchive) -> Option<String> {
    match (&archive.oci, archive.literal()) {
        (Some(image), _) => image.digest.clone().filter(|_| image.sub_path.is_none()),
        (None, Some(bytes)) => Some(Digest::of(bytes).to_string()),
        (None, None) => archive.sum().map(str::to_owned),
    }
}

fn digest_key(role: ArchiveRole) -> &'static str {
    match role {
        ArchiveRole::Source => marks::SOURCE_DIGEST,
        _ => marks::DEPLOYMENT_DIGEST,
    }
}
