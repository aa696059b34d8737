//! Peak memory on large inputs, and growth at ten times the files.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use fission_sdk::Code;
use fission_sdk::client::{Client, UploadOptions};
use fission_sdk::sandbox::Sandbox;

use crate::measure::{job, once};
use crate::pack::{multiplied, tree};

const MEBIBYTE: usize = 1 << 20;

pub(crate) async fn run() {
    let scratch = tempfile::tempdir().unwrap();
    let (code, output) = (scratch.path().join("code"), scratch.path().join("code.zip"));
    fs::create_dir(&code).unwrap();

    write_data(&code.join("model.bin"), 191, |rng| rng.u8(..));
    let sandbox = Sandbox::start().await.unwrap();
    let uploaded = once(
        job("upload", &[&code])
            .envs(sandbox.env())
            .env("KUBECONFIG", sandbox.kubeconfig()),
    );
    println!("pack, sign and upload {} MB: {uploaded}", uploaded.result);

    write_data(&code.join("model.bin"), 1024, |rng| rng.u8(b'a'..=b'p'));
    println!(
        "pack one compressible file of 1 GiB: {}",
        once(&mut job("pack", &[&code, &output]))
    );

    let Some(tree) = tree() else { return };
    for copies in [1, 10] {
        let folder = multiplied(&tree, copies);
        let (scanned, packed) = (
            once(&mut job("scan", &[&folder.path()])),
            once(&mut job("pack", &[&folder.path(), &output])),
        );
        println!(
            "{copies} trees, {} files: scan {scanned}; pack {packed}",
            scanned.result
        );
    }
}

fn write_data(path: &Path, mebibytes: usize, mut byte: impl FnMut(&mut fastrand::Rng) -> u8) {
    let (mut file, mut rng) = (File::create(path).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..mebibytes {
        file.write_all(&(0..MEBIBYTE).map(|_| byte(&mut rng)).collect::<Vec<_>>())
            .unwrap();
    }
}

pub(crate) async fn upload(path: &str) -> String {
    let archive = Code::path(path).scan().unwrap().pack().unwrap();
    Client::connect()
        .await
        .unwrap()
        .storage()
        .upload(&archive, UploadOptions::default())
        .await
        .unwrap();
    (archive.size() / 1_000_000).to_string()
}
