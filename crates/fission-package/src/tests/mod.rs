mod digests;
mod folders;
mod guards;
#[cfg(feature = "oci")]
mod images;
#[cfg(unix)]
mod links;
mod packing;
mod properties;
mod reading_back;
mod source_files;

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use fission_types::{ErrorKind, Result};
use tempfile::TempDir;
use zip::write::SimpleFileOptions;

use crate::{Archive, Code, Contents, Entry, Limits, pack};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, text) in files {
        write(root.path(), path, text);
    }
    root
}

fn write(root: &Path, path: &str, bytes: impl AsRef<[u8]>) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
}

fn paths(contents: &Contents) -> Vec<&str> {
    contents.entries().iter().map(Entry::path).collect()
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// Text that compresses about as well as code.
fn prose(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    let mut text = Vec::new();
    while text.len() < length {
        writeln!(
            text,
            "const value{} = require('./{}');",
            random.u16(..),
            random.u8(..)
        )
        .unwrap();
    }
    text.truncate(length);
    text
}

/// Gives every file the zip64 fields, however small it is.
fn pack_as_zip64(contents: &Contents) -> Archive {
    let options = |entry: &Entry| pack::options_for(entry).large_file(true);
    pack::zip_with(
        contents.entries(),
        &Limits::default(),
        &mut |_, _| {},
        options,
    )
    .unwrap()
}

type ForeignWriter = zip::ZipWriter<Cursor<Vec<u8>>>;

/// A zip made by the `zip` crate.
fn foreign_zip_with(build: impl FnOnce(&mut ForeignWriter)) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::default());
    build(&mut writer);
    writer.finish().unwrap().into_inner()
}

fn foreign_zip(files: &[(&str, &str)]) -> Vec<u8> {
    foreign_zip_with(|writer| {
        for (path, text) in files {
            writer
                .start_file(*path, SimpleFileOptions::default())
                .unwrap();
            writer.write_all(text.as_bytes()).unwrap();
        }
    })
}

fn scan_bytes(bytes: impl Into<Vec<u8>>) -> Result<Contents> {
    Code::bytes("upload", bytes).scan()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, mention: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        error.to_string().contains(mention),
        "{mention:?} is not in: {error}"
    );
}

#[test]
fn values_cross_threads_and_hide_code_from_debug() {
    fn shown(value: impl std::fmt::Debug + Send + Sync + 'static) -> String {
        format!("{value:?}")
    }
    let code = Code::files([("main.py", "KEY = 'hunter2'")]);
    let contents = code.scan().unwrap();
    for text in [
        shown(contents.pack().unwrap()),
        shown(contents.main_source("")),
        shown(contents.entries().to_vec()),
        shown(Code::bytes("main.py", "hunter2")),
        shown(contents),
        shown(code),
    ] {
        assert!(!text.contains("hunter2"), "{text}");
    }
}
