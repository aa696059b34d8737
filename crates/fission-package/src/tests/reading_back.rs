use super::*;

/// Offsets in a central header.
const MADE_ON: usize = 5;
const FLAGS: usize = 8;
const METHOD: usize = 10;
const CRC: usize = 16;
const PACKED_SIZE: usize = 20;
const SIZE: usize = 24;
const MODE: usize = 40;
const OFFSET: usize = 42;
const NAME: usize = 46;

/// Overwrites a field of the last record with this signature.
fn patch(mut zip: Vec<u8>, signature: &[u8], offset: usize, value: &[u8]) -> Vec<u8> {
    let start = zip
        .windows(4)
        .rposition(|window| window == signature)
        .unwrap()
        + offset;
    zip[start..start + value.len()].copy_from_slice(value);
    zip
}

fn patch_last_file(zip: Vec<u8>, offset: usize, value: &[u8]) -> Vec<u8> {
    patch(zip, b"PK\x01\x02", offset, value)
}

fn sample() -> Vec<u8> {
    foreign_zip(&[("a", "first"), ("b", &"text ".repeat(200))])
}

#[track_caller]
fn assert_refused(zip: Vec<u8>, mention: &str) {
    assert_fails(scan_bytes(zip), ErrorKind::Corrupt, mention);
}

#[test]
fn names_that_leave_the_root_are_refused() {
    for name in ["../evil", "a/../../evil", "..\\evil", "../"] {
        assert_refused(
            foreign_zip(&[("fine", "1"), (name, "")]),
            "leaves the archive's root",
        );
    }
    for name in ["/etc/evil", "C:\\evil", "\\\\host\\evil"] {
        assert_refused(foreign_zip(&[(name, "1")]), "absolute path");
    }
}

#[test]
fn devices_encryption_and_other_methods_are_refused() {
    assert_refused(
        patch_last_file(sample(), MODE, &0o020_644_u16.to_le_bytes()),
        "device",
    );
    assert_refused(patch_last_file(sample(), FLAGS, &[1]), "encrypted");
    assert_refused(patch_last_file(sample(), METHOD, &[14]), "another method");
}

#[test]
fn false_sizes_offsets_counts_and_checksums_are_refused() {
    let cases = [
        (SIZE, 999_u32, "larger than its stated size"),
        (SIZE, 1001, "smaller than its stated size"),
        (CRC, 7, "does not match its checksum"),
        (PACKED_SIZE, 3, "damaged"),
        (PACKED_SIZE, 1 << 30, "false sizes"),
        (OFFSET, 1, "not where the zip says"),
        (OFFSET, 1 << 30, "not where the zip says"),
    ];
    for (field, value, mention) in cases {
        assert_refused(
            patch_last_file(sample(), field, &value.to_le_bytes()),
            mention,
        );
    }
    let end_cases = [
        (10, 1, "its end is missing or damaged"),
        (10, 3, "its end is missing or damaged"),
        (16, 0, "damaged"),
    ];
    for (field, value, mention) in end_cases {
        assert_refused(patch(sample(), b"PK\x05\x06", field, &[value]), mention);
    }
}

#[test]
fn files_that_only_some_programs_would_see_are_refused() {
    let counts_one = patch(sample(), b"PK\x05\x06", 8, &[1, 0, 1, 0]);
    assert_refused(counts_one, "more or fewer files");
    let joined = [sample(), foreign_zip(&[("hidden", "1")])].concat();
    assert_fails(scan_bytes(joined), ErrorKind::Corrupt, "not a usable zip");
}

#[test]
fn a_name_in_an_extra_field_is_ignored_as_fission_ignores_it() {
    let field = [&[1][..], &crc32fast::hash(b"real").to_le_bytes(), b"other"].concat();
    let zip = foreign_zip_with(|writer| {
        let mut options = zip::write::FullFileOptions::default();
        options.add_extra_field(0xbeef, field, true).unwrap();
        writer.start_file("real", options).unwrap();
    });
    let with_unicode_path = patch_last_file(zip, NAME + 4, &0x7075_u16.to_le_bytes());
    assert_eq!(paths(&scan_bytes(with_unicode_path).unwrap()), ["real"]);
}

#[test]
fn a_zip_cut_anywhere_is_refused() {
    let zip = sample();
    for length in 4..zip.len() {
        assert_refused(zip[..length].to_vec(), "end is missing");
    }
    assert_refused(foreign_zip(&[]), "holds no files");
}

#[test]
fn the_last_file_of_a_repeated_name_counts_as_in_fission() {
    let repeated = patch_last_file(foreign_zip(&[("a", "1"), ("b", "2")]), NAME, b"a");
    for zip in [repeated, foreign_zip(&[("a", "1"), ("./a", "2")])] {
        let contents = scan_bytes(zip.clone()).unwrap();
        assert_eq!(
            (paths(&contents), contents.read("a").unwrap()),
            (vec!["a"], b"2".into())
        );
        assert_eq!(contents.pack().unwrap().to_bytes().unwrap(), zip);
    }
    assert_refused(
        foreign_zip(&[("a", "1"), ("a/b", "2")]),
        "both a file and a folder",
    );
}

#[test]
fn bzip2_is_read() {
    let zip = foreign_zip_with(|writer| {
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Bzip2);
        writer.start_file("a", options).unwrap();
        writer.write_all(b"text").unwrap();
    });
    assert_eq!(scan_bytes(zip).unwrap().read("a").unwrap(), b"text");
}

#[test]
fn a_name_that_a_pod_cannot_create_is_refused() {
    let name = |bytes: usize| format!("lib/{}{}", "é".repeat(100), "a".repeat(bytes - 200));
    assert!(scan_bytes(foreign_zip(&[(&name(255), "1")])).is_ok());
    for path in [name(256), name(259) + "/a"] {
        assert_refused(foreign_zip(&[(&path, "1")]), "255 bytes");
        assert_fails(
            Code::files([(path, "1")]).scan(),
            ErrorKind::InvalidInput,
            "255 bytes",
        );
    }
}

#[test]
fn huge_expansion_is_refused_before_inflating() {
    for claimed in [3 << 30, u32::MAX] {
        assert_fails(
            scan_bytes(patch_last_file(sample(), SIZE, &claimed.to_le_bytes())),
            ErrorKind::LimitExceeded,
            "more than 100 times",
        );
    }

    let zeros = Code::archive(
        Code::files([("0", vec![0; 1 << 20])])
            .scan()
            .unwrap()
            .pack()
            .unwrap(),
    );
    let strict = Limits::default().with_expansion_allowance(1000);
    assert!(zeros.scan().is_ok());
    assert_fails(
        zeros.clone().with_limits(strict.clone()).scan(),
        ErrorKind::LimitExceeded,
        "expands",
    );
    assert!(
        zeros
            .with_limits(strict.with_max_expansion(2000))
            .scan()
            .is_ok()
    );
}

#[test]
fn zips_from_other_systems_are_read() {
    let with_extras = foreign_zip_with(|writer| {
        writer.set_comment("made by hand").unwrap();
        writer
            .add_directory("lib", SimpleFileOptions::default())
            .unwrap();
        let options = SimpleFileOptions::default()
            .large_file(true)
            .unix_permissions(0o750);
        writer.start_file("lib/x", options).unwrap();
        writer.write_all(b"wide").unwrap();
    });
    let contents = scan_bytes(with_extras.clone()).unwrap();
    assert_eq!(
        (paths(&contents), contents.read("lib/x").unwrap()),
        (vec!["lib/x"], b"wide".into())
    );
    assert!(contents.entries()[0].is_executable());

    let from_windows = patch_last_file(
        patch_last_file(with_extras, MADE_ON, &[0]),
        NAME + 4,
        &[0xe9],
    );
    let contents = scan_bytes(from_windows).unwrap();
    assert!(!contents.entry("lib/é").unwrap().is_executable());
}

#[test]
fn unpacking_overwrites_nothing_and_follows_no_link() {
    let contents = Code::files([("lib/a", "new")]).scan().unwrap();
    let root = folder(&[
        ("taken/lib/a", "old"),
        ("linked/other", ""),
        ("outside/other", ""),
    ]);
    assert_fails(
        contents.unpack(root.path().join("taken")),
        ErrorKind::Io,
        "cannot write",
    );
    assert_eq!(fs::read(root.path().join("taken/lib/a")).unwrap(), b"old");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("../outside", root.path().join("linked/lib")).unwrap();
        assert_fails(
            contents.unpack(root.path().join("linked")),
            ErrorKind::Io,
            "cannot write",
        );
        assert!(!root.path().join("outside/a").exists());
    }
}
