//! Code as an OCI image, whose file tree is the unpacked package.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader, Read, Write};

use fission_types::{Error, ErrorKind, Result};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde_json::json;
use sha2::{Digest as _, Sha256};
use tar::{EntryType, Header};

use crate::archive::BUFFER_SIZE;
use crate::blob::Blob;
use crate::entry::Sums;
use crate::rules::Verdict;
use crate::signature::Signature;
use crate::unzip::Location;
use crate::{Archive, ArchiveWriter, Contents, Digest, Entry, Limits, Shape, errors, names, pack};

/// The most that Fission's fetcher unpacks.
const LARGEST_TREE: u64 = 2 << 30;
/// A file with this prefix deletes the file named by the rest from the lower layers.
const WHITEOUT: &str = ".wh.";
/// After the whiteout prefix, this name deletes the whole folder's contents from the lower layers.
const WHOLE_FOLDER: &str = ".wh..opq";

/// An OCI image in Fission's format: no base image, and one gzipped layer with no times or owners.
#[derive(Clone, Debug)]
pub struct Image {
    manifest: Vec<u8>,
    blobs: [Archive; 2],
}

impl Image {
    /// The media type of the manifest.
    pub const MEDIA_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

    /// The manifest's digest, which pins the image: `sha256:` and 64 hex digits.
    pub fn digest(&self) -> String {
        format!("sha256:{}", Digest::of(&self.manifest))
    }

    /// The manifest, as JSON.
    pub fn manifest(&self) -> &[u8] {
        &self.manifest
    }

    /// The configuration and the layer.
    pub fn blobs(&self) -> &[Archive] {
        &self.blobs
    }
}

impl Contents {
    /// Makes an image of the files. The same files always give the same image.
    ///
    /// # Errors
    /// For a raw file, which has no place in a file tree; for over 2 GiB; and as [`pack`](Self::pack).
    pub fn to_image(&self) -> Result<Image> {
        if self.shape() == Shape::File {
            return Err(
                errors::invalid("an image holds a folder, and this is a raw file")
                    .with_help("give its folder, or use `Code::zipped`"),
            );
        }
        if self.size() > LARGEST_TREE {
            let message = "the code is larger than the 2 GiB that Fission unpacks from an image";
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let (layer, tree_digest) = self.layer()?;
        let rootfs = json!({"diff_ids": [format!("sha256:{tree_digest}")], "type": "layers"});
        let config = json!({"architecture": "", "config": {}, "os": "", "rootfs": rootfs});
        let config = Archive::from_bytes(config.to_string());
        let describe = |blob: &Archive, kind: &str| {
            let digest = format!("sha256:{}", blob.sha256());
            json!({"digest": digest, "mediaType": format!("application/vnd.oci.image.{kind}"), "size": blob.size()})
        };
        // The keys are written in sorted order, since another crate's feature decides whether serde_json sorts them.
        let manifest = json!({
            "config": describe(&config, "config.v1+json"),
            "layers": [describe(&layer, "layer.v1.tar+gzip")],
            "mediaType": Image::MEDIA_TYPE,
            "schemaVersion": 2,
        });
        Ok(Image {
            manifest: manifest.to_string().into(),
            blobs: [config, layer],
        })
    }

    /// The gzipped tar, and the digest of the tar itself.
    fn layer(&self) -> Result<(Archive, Digest)> {
        let level = Compression::new(pack::LEVEL as u32);
        let gzip = GzEncoder::new(ArchiveWriter::unbounded(self.limits()), level);
        let (mut tar, mut folders) = (
            tar::Builder::new(Hashed(gzip, Sha256::new())),
            BTreeSet::new(),
        );
        let failed = |cause: io::Error| {
            cause
                .downcast()
                .unwrap_or_else(|cause| errors::failed("cannot write the image", cause))
        };
        for entry in self.files_and_folders() {
            if entry.path.split('/').any(|name| name.starts_with(WHITEOUT)) {
                let message = format!(
                    "{} has a name that starts with `.wh.`, which marks a deletion in an image",
                    entry.path
                );
                return Err(errors::invalid(message).with_help("rename it, or leave it out"));
            }
            for (end, _) in entry.path.match_indices('/') {
                let folder = &entry.path[..=end];
                if folders.insert(folder) {
                    let mut header = header(EntryType::Directory, 0o755, 0);
                    (tar.append_data(&mut header, folder, io::empty())).map_err(failed)?;
                }
            }
            if !entry.is_folder() {
                let mut header = header(EntryType::Regular, entry.mode(), entry.size());
                let written = tar.append_data(&mut header, &entry.path, entry.open()?);
                written
                    .map_err(|cause| cause.downcast().unwrap_or_else(|cause| entry.error(cause)))?;
            }
        }
        let Hashed(gzip, hasher) = tar.into_inner().map_err(failed)?;
        Ok((
            gzip.finish().map_err(failed)?.finish()?,
            Digest::finish(hasher),
        ))
    }

    /// Reads back the files under `sub_path` of an image, given its layers from the lowest up.
    ///
    /// # Errors
    /// If a layer is not a tar, plain or gzipped; holds a link or a name outside its root, which
    /// Fission refuses; or exceeds a limit. Also if there is no file.
    pub fn from_layers(layers: &[Archive], sub_path: &str, limits: &Limits) -> Result<Self> {
        let root = format!("{}/", names::folder_path(sub_path.trim_start_matches('/'))?);
        let (root, mut tree, mut total) = (root.trim_start_matches('/'), BTreeMap::new(), 0);
        for layer in layers {
            let tar = inflated(layer, limits)?;
            total += tar.size();
            limits.check_total_size(total)?;
            lay_over(&mut tree, list(&tar, limits).map_err(damaged)?);
        }
        let mut entries = Vec::new();
        for (path, entry) in tree {
            let Some(path) = path.strip_prefix(root).filter(|path| !path.is_empty()) else {
                continue;
            };
            if entry.is_link {
                return Err(damaged(io::Error::other(format!("{path:?} is a link"))));
            }
            entries.push(Entry {
                path: path.to_owned(),
                ..entry
            });
        }
        if entries.iter().all(Entry::is_folder) {
            return Err(damaged(io::Error::other("it holds no files")));
        }
        Self::to_be_zipped(entries, limits)
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

fn inflated(layer: &Archive, limits: &Limits) -> Result<Archive> {
    if layer.handle.read_at(0, 2).map_err(damaged)? != [0x1f, 0x8b] {
        return Ok(layer.clone());
    }
    let mut gzip = MultiGzDecoder::new(BufReader::with_capacity(BUFFER_SIZE, layer.reader()?));
    let (mut tar, mut buffer) = (ArchiveWriter::unbounded(limits), vec![0; BUFFER_SIZE]);
    loop {
        match gzip.read(&mut buffer).map_err(damaged)? {
            0 => return tar.finish(),
            count => tar.append(&buffer[..count])?,
        }
        limits.check_expansion(layer.size(), tar.size())?;
    }
}

/// Lists the files, folders and links of a tar. The entries point into the tar, and copy nothing.
fn list(tar: &Archive, limits: &Limits) -> io::Result<Vec<Entry>> {
    let (mut entries, mut buffer) = (Vec::new(), vec![0; BUFFER_SIZE]);
    let bytes = BufReader::with_capacity(BUFFER_SIZE, tar.handle.section(0, tar.size()));
    for member in tar::Archive::new(bytes).entries()? {
        let member = member?;
        let (kind, mode) = (member.header().entry_type(), member.header().mode()?);
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let path = names::clean(&name)
            .map_err(|problem| io::Error::other(format!("{name:?} {problem}")))?;
        let is_link = kind.is_symlink() || kind.is_hard_link();
        if path.is_empty() || !(is_link || kind.is_file() || kind.is_dir()) {
            continue;
        }
        (limits.check_depth(&path))
            .and_then(|()| limits.check_count(entries.len() / 2, "files"))
            .map_err(io::Error::other)?;
        entries.push(Entry {
            path: if kind.is_dir() { path + "/" } else { path },
            executable: kind.is_file() && mode & 0o111 != 0,
            location: Some(Location::stored(member.raw_file_position(), member.size())),
            sums: Sums::read(member, &mut buffer, |_| {})?,
            blob: Blob::Open(tar.handle.clone()),
            is_link,
            verdict: Verdict::Given,
            signature: Signature::Other,
        });
    }
    Ok(entries)
}

/// Applies a layer. It deletes what its whiteouts name, and may replace a file by a folder or the reverse.
fn lay_over(tree: &mut BTreeMap<String, Entry>, layer: Vec<Entry>) {
    let mut added = Vec::new();
    for entry in layer {
        let (folder, name) = (names::folder_of(&entry.path), names::base_name(&entry.path));
        let emptied = match name.strip_prefix(WHITEOUT) {
            Some(WHOLE_FOLDER) => folder.to_owned(),
            Some(name) => format!("{folder}{name}/"),
            None => format!("{}/", entry.path.trim_end_matches('/')),
        };
        tree.remove(emptied.trim_end_matches('/'));
        if !entry.is_folder() {
            let inside = tree.range(emptied.clone()..).map(|(path, _)| path.clone());
            for path in Vec::from_iter(inside.take_while(|path| path.starts_with(&emptied))) {
                tree.remove(&path);
            }
        }
        if !name.starts_with(WHITEOUT) {
            added.push((entry.path.clone(), entry));
        }
    }
    tree.extend(added);
}

fn damaged(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| {
        Error::new(
            ErrorKind::Corrupt,
            "the image is not one that Fission unpacks",
        )
        .with_source(cause)
    })
}

/// Hashes what passes through it.
struct Hashed<W>(W, Sha256);

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
