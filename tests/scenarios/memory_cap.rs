//! Large input under a cap on memory.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::Command;

use fission_sdk::Code;
use serde_json::Value;

use crate::built_examples::example;

const CAP_KIB: u32 = 96 * 1024;

/// A zip of one file of zeros.
fn zeros(mebibytes: u64) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    File::create(folder.path().join("zeros"))
        .unwrap()
        .set_len(mebibytes << 20)
        .unwrap();
    Code::path(folder.path())
        .scan()
        .unwrap()
        .pack()
        .unwrap()
        .to_bytes()
        .unwrap()
}

/// The same, with a central directory that claims a file of one byte.
fn understated(mut zip: Vec<u8>) -> Vec<u8> {
    const SIZE_OFFSET: usize = 24;
    let entry = zip
        .windows(4)
        .rposition(|signature| signature == b"PK\x01\x02")
        .unwrap();
    zip[entry + SIZE_OFFSET..][..4].copy_from_slice(&1_u32.to_le_bytes());
    zip
}

#[test]
fn archives_are_streamed_or_refused() {
    let pack = example("pack");
    let (folder, bomb) = (tempfile::tempdir().unwrap(), zeros(300));
    let path = folder.path().join("code.zip");
    for (zip, refusal) in [
        (zeros(200), None),
        (bomb.clone(), Some("limit_exceeded")),
        (understated(bomb), Some("corrupt")),
    ] {
        fs::write(&path, zip).unwrap();
        let capped = format!("ulimit -d {CAP_KIB} && exec \"$@\"");
        let output = Command::new("/bin/sh")
            .args(["-c", &capped, "sh"])
            .arg(pack.get_program())
            .arg(&path)
            .arg("--json")
            .output()
            .unwrap();
        let json: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(
            (json["error"]["kind"].as_str(), json["files"] == 1),
            (refusal, refusal.is_none()),
            "{json}"
        );
    }
}

#[test]
fn a_long_file_is_still_checked() {
    const CAP_KIB: u32 = 2 * 1024 * 1024;
    let folder = tempfile::tempdir().unwrap();
    for (name, start, line) in [
        ("a.php", "<?php\n", "$a = f($a[1]) + 1;\n"),
        ("a.rb", "", "a = f(a[1]) + 1\n"),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, format!("{start}{}((", line.repeat(25_000))).unwrap();
        let output = Command::new("/bin/sh")
            .args(["-c", &format!("ulimit -v {CAP_KIB} && exec \"$@\""), "sh"])
            .arg(example("check").get_program())
            .args([path.to_str().unwrap(), "--entrypoint", "a::b"])
            .output()
            .unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains("error[syntax-error]"), "{said}");
    }
}
