//! Pulling an OCI package, as the fetcher does from v1.26.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::MultiGzDecoder;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::{Fission, fetcher};
use crate::json::Fields as _;
use crate::support::{blocking, explain};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

/// Writes the image's file tree to the folder `target`.
pub(super) async fn pull(fission: &Fission, oci: &Value, target: PathBuf) -> Result<(), String> {
    let image = oci.text("/image");
    let (host, name) = image.split_once('/').unwrap_or_default();
    if !matches!(host.split(':').next(), Some("localhost" | "127.0.0.1")) {
        return Err(format!(
            "the sandbox pulls only from a registry on this machine, and not {image}"
        ));
    }
    let (repository, tag) =
        (name.split_once('@').or(name.split_once(':'))).unwrap_or((name, "latest"));
    let get = async |path: String| {
        let url = format!("http://{host}/v2/{repository}/{path}");
        let reply = fission
            .client
            .get(url)
            .header("accept", MANIFEST_TYPES)
            .send()
            .await?;
        reply.error_for_status()?.bytes().await
    };
    let failed = |error| format!("pulling image {image:?}: {}", explain(error));
    // Fission pulls by tag, and compares the digest afterwards.
    let manifest = get(format!("manifests/{tag}")).await.map_err(failed)?;
    let digest = format!("sha256:{}", hex::encode(Sha256::digest(&manifest)));
    if !["", &digest].contains(&oci.text("/digest")) {
        return Err(format!("image {image:?} digest mismatch: got {digest}"));
    }
    let manifest: Value = serde_json::from_slice(&manifest).map_err(explain)?;
    let [layer] = manifest.items("/layers") else {
        return Err(format!(
            "the sandbox unpacks only images of one layer, and not {image}"
        ));
    };
    let layer = get(format!("blobs/{}", layer.text("/digest")))
        .await
        .map_err(failed)?;
    let sub_path = oci.text("/subPath").trim_matches('/').to_owned();
    blocking(move || unpack(MultiGzDecoder::new(&*layer), &sub_path, &target)).await
}

fn unpack(tar: impl Read, sub_path: &str, target: &Path) -> io::Result<()> {
    for member in tar::Archive::new(tar).entries()? {
        let mut member = member?;
        let (kind, mode) = (member.header().entry_type(), member.header().mode()?);
        let name = PathBuf::from_iter(member.path()?.iter().filter(|part| *part != "."));
        let Ok(inside) = name.strip_prefix(sub_path) else {
            continue;
        };
        let is_plain = (name.components()).all(|part| matches!(part, Component::Normal(_)));
        let path = target.join(inside);
        if !is_plain || kind.is_symlink() || kind.is_hard_link() {
            let problem = format!("image entry {name:?} is a link, or escapes its destination");
            return Err(io::Error::other(problem));
        } else if kind.is_dir() {
            std::fs::create_dir_all(path)?;
        } else if kind.is_file() {
            std::fs::create_dir_all(path.parent().unwrap_or(target))?;
            fetcher::write_file(&mut member, &path, mode)?;
        }
    }
    Ok(())
}
