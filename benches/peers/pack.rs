//! Packing a dependency tree, beside `zip -qr`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fission_sdk::Code;
use fission_sdk::package::Limits;

use crate::measure::{best, compare, job, once};

pub(crate) fn tree() -> Option<PathBuf> {
    let tree = std::env::var_os("FISSION_BENCH_TREE").map(PathBuf::from);
    if tree.is_none() {
        println!("skipped: FISSION_BENCH_TREE names no folder to pack");
    }
    tree
}

pub(crate) fn run() {
    let Some(tree) = tree() else { return };
    let scratch = tempfile::tempdir().unwrap();
    let [theirs, ours] = ["theirs.zip", "ours.zip"].map(|name| scratch.path().join(name));
    let zip = best(|| {
        let _ = fs::remove_file(&theirs);
        once(
            Command::new("zip")
                .arg("-qr")
                .arg(&theirs)
                .arg(".")
                .current_dir(&tree),
        )
    });
    let contents = Code::path(&tree).scan().unwrap();
    println!(
        "tree: {} files, {} MB",
        contents.entries().len(),
        contents.size() / 1_000_000
    );

    let packed = best(|| once(&mut job("pack", &[&tree, &ours])));
    compare("pack", &packed, "zip -qr", &zip);
    let [their_size, our_size] =
        [&theirs, &ours].map(|file| fs::metadata(file).unwrap().len() as f64);
    println!(
        "size: {:.1} MB; zip -qr: {:.1} MB; {:+.1}%",
        our_size / 1e6,
        their_size / 1e6,
        (our_size / their_size - 1.0) * 100.0
    );
    for threads in ["1", "7"] {
        assert_eq!(
            once(&mut job("pack", &[&tree, &ours, &threads])).result,
            packed.result,
            "the bytes depend on the threads"
        );
    }
    compare(
        "find it unchanged",
        &best(|| once(&mut job("scan", &[&tree]))),
        "zip -qr",
        &zip,
    );
}

/// `copies` of the tree side by side, as hard links. They must be on its file system.
pub(crate) fn multiplied(tree: &Path, copies: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir_in(tree.parent().unwrap()).unwrap();
    for copy in 0..copies {
        once(
            Command::new("cp")
                .arg("-al")
                .arg(tree)
                .arg(folder.path().join(copy.to_string())),
        );
    }
    folder
}

pub(crate) fn pack(path: &str, arguments: &[String]) -> String {
    let limits = arguments
        .get(2)
        .iter()
        .fold(Limits::default(), |limits, threads| {
            limits.with_threads(threads.parse().unwrap())
        });
    let archive = Code::path(path)
        .with_limits(limits)
        .scan()
        .unwrap()
        .pack()
        .unwrap();
    archive.save(&arguments[1]).unwrap();
    archive.sha256().to_string()
}
