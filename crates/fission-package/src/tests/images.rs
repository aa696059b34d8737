use std::io::Read as _;

use serde_json::Value;

use super::*;
use crate::Digest;

/// A plain tar. A path that ends in `/` is a folder, and the text `->` makes a link.
fn layer(files: &[(&str, &str)]) -> Archive {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(match *text {
            _ if path.ends_with('/') => tar::EntryType::Directory,
            "->" => tar::EntryType::Symlink,
            _ => tar::EntryType::Regular,
        });
        header.set_mode(0o644);
        header.set_size(text.len() as u64);
        header.set_cksum();
        tar.append(&header, text.as_bytes()).unwrap();
    }
    Archive::from_bytes(tar.into_inner().unwrap())
}

fn read(layers: &[Archive], sub_path: &str) -> Result<Contents> {
    Contents::from_layers(layers, sub_path, &Limits::default())
}

#[test]
fn an_image_is_reproducible_and_reads_back_as_the_same_code() {
    let long = format!("{}/日本語.txt", "deep".repeat(40));
    let files = [("main.sh", "echo 1"), ("lib/empty", ""), (&long, "text")];
    let [contents, again] = [folder(&files), folder(&files)].map(|root| {
        fs::create_dir_all(root.path().join("data/uploads")).unwrap();
        let contents = Code::path(root.path())
            .with_executable("main.sh")
            .scan()
            .unwrap();
        (contents.digest(), contents.to_image().unwrap())
    });
    let (digest, image) = contents;
    assert_eq!(image.digest(), again.1.digest());
    let [config, layer] = image.blobs() else {
        panic!()
    };
    let read_back = read(std::slice::from_ref(layer), "").unwrap();
    assert_eq!(read_back.digest(), digest);
    assert_eq!(
        read_back.pack().unwrap().contents().unwrap().digest(),
        digest
    );
    assert_eq!(read_back.to_image().unwrap().digest(), image.digest());

    let manifest: Value = serde_json::from_slice(image.manifest()).unwrap();
    assert_eq!(
        manifest["layers"][0]["digest"],
        format!("sha256:{}", layer.sha256())
    );
    let (config, mut tar) = (config.to_bytes().unwrap(), Vec::new());
    flate2::read::GzDecoder::new(layer.reader().unwrap())
        .read_to_end(&mut tar)
        .unwrap();
    let config: Value = serde_json::from_slice(&config).unwrap();
    assert_eq!(
        config["rootfs"]["diff_ids"][0],
        format!("sha256:{}", Digest::of(tar))
    );
}

#[test]
fn later_layers_replace_and_delete() {
    let lower = layer(&[
        ("bin/sh", "->"),
        ("./app/a", "old"),
        ("app/gone/b", ""),
        ("app/reset/c", ""),
        ("app/d", ""),
        ("app/kept/e", ""),
    ]);
    let upper = layer(&[
        ("app/a", "new"),
        ("app/.wh.gone", ""),
        ("app/reset/f", ""),
        ("app/reset/.wh..wh..opq", ""),
        ("app/d/", ""),
        ("app/kept/", ""),
    ]);
    let contents = read(&[lower, upper], "app").unwrap();
    assert_eq!(paths(&contents), ["a", "kept/e", "reset/f"]);
    assert_eq!(Vec::from_iter(contents.empty_folders()), ["d"]);
    assert_eq!(contents.read("a").unwrap(), b"new");
}

#[test]
fn what_fission_would_not_unpack_is_refused() {
    let not_a_tar = Archive::from_bytes(noise(2000));
    for bad in [
        layer(&[("a", "->")]),
        layer(&[("../a", "")]),
        layer(&[("a/", "")]),
        not_a_tar,
    ] {
        assert_eq!(read(&[bad], "").unwrap_err().kind(), ErrorKind::Corrupt);
    }
    for (code, mention) in [
        (Code::bytes("a", "1"), "raw file"),
        (Code::files([(".wh.a", "")]), "deletion"),
    ] {
        assert_fails(
            code.scan().unwrap().to_image(),
            ErrorKind::InvalidInput,
            mention,
        );
    }
    let zeros = Code::files([("0", vec![0; 1 << 20])])
        .scan()
        .unwrap()
        .to_image()
        .unwrap();
    let strict = Limits::default().with_expansion_allowance(1000);
    let read = Contents::from_layers(&zeros.blobs()[1..], "", &strict);
    assert_fails(read, ErrorKind::LimitExceeded, "expands");
}
