use std::io::Read;
use std::process::Command;

use super::*;
use crate::pack::BATCH_SIZE;
use crate::{ArchiveWriter, Digest};

const BATCH: usize = BATCH_SIZE as usize;

/// Every way a file can be written: empty, tiny, stored, deflated, and larger than a batch.
fn varied_files() -> Vec<(String, Vec<u8>)> {
    let mut files = vec![
        ("empty".to_owned(), Vec::new()),
        ("naïve/日本語.txt".to_owned(), b"x".to_vec()),
        ("noise-large.gz".to_owned(), noise(2 * BATCH + 1)),
        ("noise-small.png".to_owned(), noise(40_000)),
        (
            "noise-then-text".to_owned(),
            [noise(BATCH), prose(9000)].concat(),
        ),
        (
            "text-then-noise".to_owned(),
            [prose(BATCH), noise(BATCH + 70_000)].concat(),
        ),
        ("text-two-batches".to_owned(), prose(2 * BATCH)),
        ("noise-unnamed".to_owned(), noise(70_000)),
        ("text-one-batch".to_owned(), prose(BATCH)),
        ("text-one-over".to_owned(), prose(BATCH + 1)),
    ];
    files.extend((0..300).map(|index| (format!("small/{index}.js"), prose(index * 7))));
    files
}

fn open_with_zip_crate(archive: &Archive) -> zip::ZipArchive<Cursor<Vec<u8>>> {
    zip::ZipArchive::new(Cursor::new(archive.to_bytes().unwrap())).unwrap()
}

#[test]
fn the_literal_limit_holds_to_the_byte() {
    for (size, is_literal) in [(262_143, true), (262_144, false)] {
        let raw = Code::bytes("blob", noise(size))
            .scan()
            .unwrap()
            .pack()
            .unwrap();
        // Headers of 30 and 46 bytes, each with the name, and an end record of 22.
        let zip = Code::files([("a.gz", noise(size - 106))])
            .scan()
            .unwrap()
            .pack()
            .unwrap();
        for archive in [raw, zip] {
            assert_eq!(
                (archive.size(), archive.is_literal()),
                (size as u64, is_literal)
            );
        }
    }
    let compressible = Code::files([("zeros", vec![0; 1 << 20])]);
    assert!(compressible.scan().unwrap().pack().unwrap().is_literal());
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let code = Code::files(varied_files());
    let pack = |threads| {
        let limits = Limits::default().with_threads(threads);
        code.clone()
            .with_limits(limits)
            .scan()
            .unwrap()
            .pack()
            .unwrap()
    };
    let serial = pack(1);
    assert_eq!(serial.sha256(), Digest::of(serial.to_bytes().unwrap()));
    for threads in [2, 3, 16] {
        assert_eq!(pack(threads), serial, "{threads} threads");
    }
}

#[test]
fn this_reader_and_the_zip_crate_get_every_file_back() {
    let files = varied_files();
    let contents = Code::files(files.clone())
        .with_executable("empty")
        .scan()
        .unwrap();
    for archive in [contents.pack().unwrap(), pack_as_zip64(&contents)] {
        assert_eq!(archive.contents().unwrap().digest(), contents.digest());
        let mut zip = open_with_zip_crate(&archive);
        assert_eq!(zip.len(), files.len());
        for (path, expected) in &files {
            let (mut file, mut bytes) = (zip.by_name(path).unwrap(), Vec::new());
            file.read_to_end(&mut bytes).unwrap();
            assert!(bytes == *expected, "{path}");
            assert_eq!(
                file.unix_mode(),
                Some(if path == "empty" {
                    0o100_755
                } else {
                    0o100_644
                })
            );
        }
    }
}

const GO_READER: &str = r#"package main

import ("archive/zip"; "crypto/sha256"; "fmt"; "io"; "os")

func main() {
	for _, path := range os.Args[2:] {
		archive, err := zip.OpenReader(path)
		if err != nil { panic(err) }
		for _, file := range archive.File {
			data, err := file.Open()
			if err != nil { panic(err) }
			hash := sha256.New()
			if _, err := io.Copy(hash, data); err != nil { panic(err) }
			fmt.Printf("%x %o %s\n", hash.Sum(nil), file.Mode(), file.Name)
		}
	}
}
"#;

#[test]
#[ignore = "needs unzip and go"]
fn unzip_and_go_read_plain_and_zip64_archives() {
    let contents = Code::files(varied_files())
        .with_executable("empty")
        .scan()
        .unwrap();
    let root = folder(&[("reader.go", GO_READER)]);
    contents
        .pack()
        .unwrap()
        .save(root.path().join("plain.zip"))
        .unwrap();
    pack_as_zip64(&contents)
        .save(root.path().join("wide.zip"))
        .unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(root.path())
            .env("GOTOOLCHAIN", "local");
        let output = command.output().expect(program);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    run("unzip", &["-tq", "plain.zip"]);
    run("unzip", &["-tq", "wide.zip"]);
    let listing = run("go", &["run", "reader.go", "--", "plain.zip", "wide.zip"]);
    let line = |entry: &Entry| format!("{} {:o} {}\n", entry.sha256(), entry.mode(), entry.path);
    let expected: String = contents.entries().iter().map(line).collect();
    assert_eq!(listing, expected.repeat(2));
}

#[test]
fn more_than_65535_files_need_zip64() {
    let contents = Code::files((0..65_536).map(|index| (index.to_string(), "")))
        .scan()
        .unwrap();
    let archive = contents.pack().unwrap();
    assert_eq!(open_with_zip_crate(&archive).len(), 65_536);
    assert_eq!(archive.contents().unwrap().digest(), contents.digest());
}

#[test]
fn what_does_not_shrink_is_stored_and_the_rest_deflated() {
    let mut files = varied_files();
    files.push((
        "even-but-repeating".to_owned(),
        (0..=255).cycle().take(50_000).collect(),
    ));
    let mut zip = open_with_zip_crate(&Code::files(files).scan().unwrap().pack().unwrap());
    for path in [
        "noise-large.gz",
        "noise-small.png",
        "noise-unnamed",
        "empty",
    ] {
        assert_eq!(
            zip.by_name(path).unwrap().compression(),
            zip::CompressionMethod::Stored
        );
    }
    for path in [
        "even-but-repeating",
        "text-two-batches",
        "text-then-noise",
        "noise-then-text",
    ] {
        let file = zip.by_name(path).unwrap();
        assert!(file.compressed_size() + 5000 < file.size(), "{path}");
    }
}

#[test]
fn progress_rises_to_the_total() {
    for code in [Code::files(varied_files()), Code::bytes("raw", "text")] {
        let (contents, mut reports) = (code.scan().unwrap(), Vec::new());
        contents
            .pack_with_progress(|done, total| reports.push((done, total)))
            .unwrap();
        assert!(reports.is_sorted());
        assert_eq!(reports.last(), Some(&(contents.size(), contents.size())));
    }
}

#[test]
fn a_file_that_changes_or_vanishes_after_the_scan_is_an_error() {
    for original in [
        prose(100),
        prose(BATCH + 100),
        noise(BATCH + 100),
        foreign_zip(&[("a", "1")]),
    ] {
        let mut edited = original.clone();
        edited[40] ^= 1;
        let grown = [&original[..], b"\n"].concat();
        let root = folder(&[("other", "1")]);
        let file = root.path().join("victim");
        fs::write(&file, &original).unwrap();
        for contents in [root.path(), &file].map(|path| Code::path(path).scan().unwrap()) {
            for bytes in [&edited[..], &grown, &original[..50]] {
                fs::write(&file, bytes).unwrap();
                assert_fails(contents.pack(), ErrorKind::Conflict, "victim changed");
                if contents.entry("victim").is_some() {
                    assert_fails(
                        contents.read("victim"),
                        ErrorKind::Conflict,
                        "victim changed",
                    );
                }
            }
            fs::remove_file(&file).unwrap();
            assert_fails(contents.pack(), ErrorKind::Conflict, "victim was removed");
        }
    }
}

#[test]
fn a_file_that_changes_in_the_middle_of_packing_is_an_error() {
    let root = folder(&[]);
    // More batches than the threads may run ahead.
    for index in 0..40 {
        write(root.path(), &format!("early-{index}"), vec![0; BATCH]);
    }
    write(root.path(), "large", vec![b'a'; 20 * BATCH]);
    let code = Code::path(root.path()).with_limits(Limits::default().with_threads(2));
    let mut edit = Some(vec![b'b'; 20 * BATCH]);
    let result = code.scan().unwrap().pack_with_progress(|done, _| {
        if let Some(bytes) = edit.take_if(|_| done > 0) {
            write(root.path(), "large", bytes);
        }
    });
    assert_fails(result, ErrorKind::Conflict, "large changed");
}

#[test]
fn an_archive_outlives_the_file_it_came_from() {
    let (root, bytes) = (folder(&[]), noise(3 << 20));
    write(root.path(), "program", &bytes);
    let archive = Code::path(root.path().join("program"))
        .scan()
        .unwrap()
        .pack()
        .unwrap();
    write(root.path(), "program", "rebuilt");
    let (mut first, mut second) = (archive.reader().unwrap(), archive.reader().unwrap());
    first.read_exact(&mut [0; 10]).unwrap();
    let mut streamed = Vec::new();
    second.read_to_end(&mut streamed).unwrap();
    assert!(streamed == bytes);
}

#[test]
fn only_large_archives_need_the_temporary_folder_and_leave_nothing_in_it() {
    let root = folder(&[]);
    let pack = |size, directory: &Path| {
        let limits = Limits::default().with_temporary_directory(directory);
        Code::files([("data", noise(size))])
            .with_limits(limits)
            .scan()
            .unwrap()
            .pack()
    };
    let missing = root.path().join("missing");
    assert!(pack(1 << 20, &missing).is_ok());
    assert_fails(
        pack(3 << 20, &missing),
        ErrorKind::Io,
        "cannot write a temporary file",
    );
    drop(pack(3 << 20, root.path()).unwrap());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

#[test]
fn a_temporary_file_that_cannot_be_written_is_explained() {
    let root = folder(&[]);
    let limits = Limits::default().with_temporary_directory(root.path().join("missing"));
    let with_full_memory = || {
        let mut writer = ArchiveWriter::new().with_limits(&limits);
        writer.append(&vec![0; 2 << 20]).unwrap();
        writer
    };
    let mention = "cannot write a temporary file";
    assert_fails(
        with_full_memory().append(&vec![0; 1 << 20]),
        ErrorKind::Io,
        mention,
    );
    let mut buffered = with_full_memory();
    buffered.append(b"tail").unwrap();
    assert_fails(buffered.finish(), ErrorKind::Io, mention);

    // Each part fits in memory, and the whole does not.
    let code = Code::files(["a", "b", "c"].map(|name| (name, noise(1 << 20))));
    let error = code.with_limits(limits).scan().unwrap().pack().unwrap_err();
    assert!(error.message().contains(mention), "{error}");
    assert!(
        std::error::Error::source(&error).is_some_and(|cause| !cause.to_string().contains(mention))
    );
}

#[test]
fn a_stream_that_never_ends_is_cut_off() {
    let mut writer = ArchiveWriter::new().with_limits(&Limits::default().with_max_total_size(9000));
    let error = std::io::copy(&mut std::io::repeat(0), &mut writer).unwrap_err();
    assert!(
        error.to_string().contains("larger than 9000 bytes"),
        "{error}"
    );
}

#[test]
fn one_file_is_replaced_and_the_others_stay() {
    let mut files = varied_files();
    let scan = |files: &[_]| {
        Code::files(files.to_vec())
            .with_executable("empty")
            .scan()
            .unwrap()
    };
    let root = folder(&[]);
    scan(&files)
        .pack()
        .unwrap()
        .save(root.path().join("ready.zip"))
        .unwrap();
    let ready = Code::path(root.path().join("ready.zip")).scan().unwrap();
    let edited = ready
        .with_file("empty", "filled")
        .unwrap()
        .with_file("new/file", "1")
        .unwrap();
    write(root.path(), "ready.zip", "overwritten");

    files[0].1 = b"filled".to_vec();
    files.push(("new/file".to_owned(), b"1".to_vec()));
    assert_eq!(
        edited.pack().unwrap().contents().unwrap().digest(),
        scan(&files).digest()
    );
    assert_fails(
        edited.with_file("new", "1"),
        ErrorKind::InvalidInput,
        "file and a folder",
    );

    let raw = scan_bytes("old")
        .unwrap()
        .with_file("any.py", "new")
        .unwrap();
    assert_eq!(raw.pack().unwrap().to_bytes().unwrap(), b"new");
}
