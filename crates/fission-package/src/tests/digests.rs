use super::*;
use crate::{Digest, Shape};

/// Clusters hold these digests, so they must never change. They were computed from the format in
/// docs/packaging.md with Python's hashlib.
#[test]
fn version_1_is_frozen() {
    let files: [(&str, &[u8]); 4] = [
        ("main.py", b"def main():\n    return 'hi'\n"),
        ("build.sh", b"#!/bin/sh\n"),
        ("lib/é.txt", b""),
        ("lib.py", b"\x00\xff"),
    ];
    let zip = Code::files(files)
        .with_executable("build.sh")
        .scan()
        .unwrap();
    let raw = Code::bytes("hello.sh", "echo hi\n").scan().unwrap();
    assert_eq!(Digest::FORMAT_VERSION, 1);
    assert_eq!(
        zip.digest().to_string(),
        "0e6232691ae73992603521ed35b59e70f33f0ce06236e2ff588d850b2eb79061"
    );
    assert_eq!(
        raw.digest().to_string(),
        "fa1fc29a95fae48df523ccc6023c26af0a0a128e5260dbeb45df2c4791a8e3c2"
    );
}

#[test]
fn paths_bytes_execute_bits_and_shape_all_count() {
    let variants = [
        Code::files([("a", "1")]),
        Code::files([("b", "1")]),
        Code::files([("a", "2")]),
        Code::files([("a", "1")]).with_executable("a"),
        Code::files([("a", "1"), ("b", "")]),
        Code::files([("a", ""), ("b", "1")]),
        Code::bytes("a", "1"),
    ];
    let digests: std::collections::HashSet<_> = variants
        .iter()
        .map(|code| code.scan().unwrap().digest())
        .collect();
    assert_eq!(digests.len(), variants.len());
}

#[test]
fn a_raw_file_keeps_its_digest_after_losing_name_and_mode() {
    let contents = Code::bytes("run.sh", "echo 1")
        .with_executable("run.sh")
        .scan()
        .unwrap();
    let read_back = contents.pack().unwrap().contents().unwrap();
    assert_eq!(
        (read_back.shape(), read_back.digest()),
        (Shape::File, contents.digest())
    );
}

#[test]
fn a_folder_and_anyones_zip_of_it_agree() {
    let root = folder(&[("main.py", "import lib"), ("lib/__init__.py", "")]);
    let zip = foreign_zip(&[
        ("./lib/", ""),
        ("./lib/__init__.py", ""),
        ("main.py", "import lib"),
    ]);
    assert_eq!(
        scan_bytes(zip).unwrap().digest(),
        Code::path(root.path()).scan().unwrap().digest()
    );
}

#[test]
fn digests_read_and_write_as_hex() {
    let hex = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(serde_json::to_value(Digest::of("abc")).unwrap(), hex);
    assert_eq!(
        serde_json::from_value::<Digest>(hex.into()).unwrap(),
        Digest::of("abc")
    );
    assert_fails(
        "ba78".parse::<Digest>(),
        ErrorKind::InvalidInput,
        "64 hexadecimal",
    );
}

#[test]
fn an_empty_folder_is_shipped_and_counts() {
    let root = folder(&[("main.py", "1"), ("old/__pycache__/a.pyc", "")]);
    let without = Code::path(root.path()).scan().unwrap();
    assert_eq!(
        without.digest(),
        Code::files([("main.py", "1")]).scan().unwrap().digest()
    );

    fs::create_dir_all(root.path().join("data/uploads")).unwrap();
    write(root.path(), "seen/.DS_Store", "");
    let contents = Code::path(root.path()).scan().unwrap();
    assert_eq!(
        Vec::from_iter(contents.empty_folders()),
        ["data/uploads", "seen"]
    );
    assert_eq!(paths(&contents), ["main.py"]);
    assert_eq!(
        contents.digest().to_string(),
        "7e4f8019e2be2662674f3c10c604f91f1564bd7a5fbfdffd6d039828e4252d49"
    );
    let theirs = foreign_zip(&[
        ("seen/", ""),
        ("data/", ""),
        ("data/uploads/", ""),
        ("main.py", "1"),
    ]);
    assert_eq!(scan_bytes(theirs).unwrap().digest(), contents.digest());

    let read_back = contents.pack().unwrap().contents().unwrap();
    assert_eq!(read_back.digest(), contents.digest());
    let edited = read_back.with_file("seen/now", "").unwrap();
    assert_eq!(Vec::from_iter(edited.empty_folders()), ["data/uploads"]);
    let target = folder(&[]);
    edited.unpack(target.path()).unwrap();
    assert!(target.path().join("data/uploads").is_dir());
}
