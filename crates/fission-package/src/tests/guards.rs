//! One set of rules and guards, for every source of code.

use super::folders::{folder_of, scan};
use super::*;
use crate::Shape;

const KEY: &str = "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----\n";

/// The same files as a folder, a selection, files in memory, and a ready zip given in three ways.
fn every_source(files: &[(&str, &str)]) -> (TempDir, Vec<Code>) {
    let (root, zip) = (folder(&[]), foreign_zip(files));
    for (path, text) in files {
        write(&root.path().join("code"), path, text);
    }
    write(root.path(), "ready.zip", &zip);
    let sources = vec![
        Code::path(root.path().join("code")),
        Code::selection([("", root.path().join("code"))]),
        Code::files(files.iter().copied()),
        Code::path(root.path().join("ready.zip")),
        Code::bytes("upload", zip.clone()),
        Code::archive(Archive::from_bytes(zip)),
    ];
    (root, sources)
}

fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_credential_is_refused_until_a_rule_leaves_it_out_or_ships_it() {
    let inlined = format!(
        "KEY = '''-----BEGIN PRIVATE KEY-----\r\n{}'''",
        "MIIE".repeat(16)
    );
    let chain = format!("-----END CERTIFICATE-----\n{KEY}");
    let credentials = [
        (".env", "A=1"),
        ("conf/.env.production", "A=1"),
        ("prod.env", "A=1"),
        ("node-js.env", "A=1"),
        (".ENV", "A=1"),
        (".envrc", "export A=1"),
        ("id_rsa", "key"),
        (".aws/credentials", "[default]"),
        (".netrc", "machine a"),
        ("terraform.tfvars", "a = 1"),
        ("a.auto.tfvars.json", "{}"),
        (".npmrc", "//registry.example/:_authToken=abc"),
        (".yarnrc.yml", "npmAuthToken: \"abc\""),
        ("certs/server.pem", KEY),
        ("deploy", KEY),
        ("both.crt", &chain),
        ("config.py", &inlined),
        (
            "account.json",
            r#"{"private_key": "-----BEGIN PRIVATE KEY-----\nabc"}"#,
        ),
    ];
    for (path, text) in credentials {
        let (_root, sources) = every_source(&[("main.py", "1"), (path, text)]);
        for code in sources {
            assert_fails(
                code.scan(),
                ErrorKind::InvalidInput,
                &format!("would see: {path}\n"),
            );
        }
        for (rule, is_shipped) in [(path.to_owned(), false), (format!("!{path}"), true)] {
            let (_root, sources) =
                every_source(&[("main.py", "1"), (path, text), (".fissionignore", &rule)]);
            for code in sources {
                let shipped = code.scan().unwrap().pack().unwrap().contents().unwrap();
                assert_eq!(shipped.contains(path), is_shipped, "{rule} in {code:?}");
            }
        }
    }
}

#[test]
fn what_only_looks_like_a_credential_is_shipped() {
    let files = [
        (".env.example", "A="),
        ("sample.env", "A="),
        (".env.d.ts", "type A"),
        ("id_rsa.pub", "ssh-rsa"),
        (
            ".npmrc",
            "# _authToken=old\n//registry.example/:_authToken=${TOKEN}\nalways-auth=true",
        ),
        ("ca.pem", "-----BEGIN CERTIFICATE-----"),
        ("credentials", "a module"),
        ("pem.py", "HEADER = '-----BEGIN PRIVATE KEY-----'"),
        ("README.md", "Write:\n-----BEGIN PRIVATE KEY-----\n...\n"),
        ("node_modules/a/.env", "A=1"),
        ("node_modules/a/test.key", KEY),
        ("deps/tls/test.key", KEY),
        (
            "deps/tls-1.0.dist-info/RECORD",
            "tls/test.key,sha256=a,1\r\n",
        ),
    ];
    let (_root, sources) = every_source(&files);
    for code in sources {
        assert_eq!(
            code.scan().unwrap().entries().len(),
            files.len(),
            "{code:?}"
        );
    }
}

#[test]
fn a_lone_file_and_an_edit_are_guarded_too() {
    let root = folder(&[("prod.env", "A=1")]);
    let lone = Code::path(root.path().join("prod.env"));
    for code in [
        lone.clone(),
        lone.clone().zipped(),
        Code::bytes("a", KEY),
        Code::bytes("a", utf16(KEY)),
    ] {
        assert_fails(code.scan(), ErrorKind::InvalidInput, "holds credentials");
    }
    write(root.path(), ".fissionignore", "!prod.env");
    assert!(lone.scan().is_ok());

    let live = Archive::from_bytes(foreign_zip(&[(".env", "A=1"), ("main.py", "1")]));
    let live = live.contents().unwrap();
    assert!(live.with_file("main.py", "2").is_ok() && live.with_file(".env", "A=2").is_ok());
    for (path, text) in [("id_rsa", "key"), ("main.py", KEY)] {
        assert_fails(live.with_file(path, text), ErrorKind::InvalidInput, path);
    }
}

#[test]
fn a_rule_that_names_nothing_ships_no_credential() {
    let root = folder_of(&["src/a.py", "src/.env", "src/.git/HEAD", "other"]);
    write(root.path(), ".fissionignore", "*\n!*/\n!src/**");
    assert_fails(scan(&root), ErrorKind::InvalidInput, "src/.env");
    let code = Code::path(root.path()).with_ignore_rules([".env"]);
    assert_eq!(paths(&code.scan().unwrap()), ["src/a.py"]);
}

#[test]
fn a_ready_zip_is_made_again_only_when_it_must_be() {
    let harmless = foreign_zip(&[("a.py", "1"), ("__pycache__/a.pyc", ""), ("a.log", "")]);
    let root = folder(&[(".fissionignore", "*.log\n.env")]);
    let shipped = |zip: &[u8]| {
        write(root.path(), "ready.zip", zip);
        Code::path(root.path().join("ready.zip")).scan().unwrap()
    };
    assert_eq!(
        shipped(&harmless).pack().unwrap().to_bytes().unwrap(),
        harmless
    );
    for private in [".git/config", "terraform.tfstate", ".env"] {
        let contents = shipped(&foreign_zip(&[("a.py", "1"), (private, "secret")]));
        assert_eq!(
            paths(&contents.pack().unwrap().contents().unwrap()),
            ["a.py"]
        );
        assert!(contents.warnings()[0].message.contains(private));
    }
    let from_windows = shipped(&foreign_zip(&[
        ("lib\\", ""),
        ("lib\\a.py", "1"),
        ("out\\", ""),
    ]));
    let read_back = from_windows.pack().unwrap().contents().unwrap();
    assert_eq!(paths(&read_back), ["lib/a.py"]);
    assert_eq!(Vec::from_iter(read_back.empty_folders()), ["out"]);
}

#[test]
fn another_format_of_archive_is_named() {
    let tar = [&[0; 257][..], b"ustar\0"].concat();
    let zipapp = [
        b"#!/usr/bin/env python3\n".to_vec(),
        foreign_zip(&[("__main__.py", "")]),
    ]
    .concat();
    let cases: [(&str, &[u8], &str); 7] = [
        ("a.tar", &tar, "a tar archive"),
        ("a.zip", &tar, "a tar archive"),
        ("a.tgz", b"\x1f\x8b\x08", "gzip"),
        ("a", b"\xfd7zXZ\0", "xz"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c", "7z"),
        ("a.pyz", &zipapp, "zipapp"),
        ("a.JAR", b"<html>", "does not start as a zip"),
    ];
    for (name, bytes, mention) in cases {
        let code = Code::bytes(name, bytes);
        assert_fails(code.scan(), ErrorKind::InvalidInput, mention);
        assert!(code.with_ignore_rules([format!("!{name}")]).scan().is_ok());
        assert!(Code::files([(name, bytes)]).scan().is_ok());
    }
}

#[test]
fn ignore_files_count_up_to_the_root_of_the_repository() {
    let root = folder_of(&[
        "repo/.git/HEAD",
        "repo/apps/a/main.py",
        "repo/apps/a/x.log",
        "repo/apps/a/keep.log",
        "repo/apps/a/data/big",
        "repo/apps/a/id_rsa",
    ]);
    write(root.path(), ".fissionignore", "main.py");
    write(
        root.path(),
        "repo/.fissionignore",
        "*.log\n/apps/a/data\n/main.py\n!id_rsa",
    );
    write(root.path(), "repo/apps/.fissionignore", "!a/keep.log\na/");
    let code = Code::path(root.path().join("repo/apps/a"));
    assert_eq!(
        paths(&code.scan().unwrap()),
        ["id_rsa", "keep.log", "main.py"]
    );
}

#[test]
fn rules_written_for_windows_or_a_shell_match() {
    let root = folder_of(&[
        "main.py",
        "data/a.csv",
        "tests/a.py",
        "notes",
        "lib/notes",
        "#x",
    ]);
    write(
        root.path(),
        ".fissionignore",
        "data\\*.csv\r\ntests\\\r\n.\\notes\r\n\\#x",
    );
    assert_eq!(paths(&scan(&root).unwrap()), ["lib/notes", "main.py"]);
}

#[test]
fn an_archive_that_was_packed_here_is_not_shipped() {
    let root = folder(&[("main.py", "1")]);
    write(root.path(), "model.zip", foreign_zip(&[("weights", "1")]));
    let first = scan(&root).unwrap();
    first.pack().unwrap().save(root.path().join("v1")).unwrap();
    assert_eq!(paths(&first), ["main.py", "model.zip"]);
    assert_eq!(scan(&root).unwrap().digest(), first.digest());
    write(root.path(), ".fissionignore", "!v1");
    assert!(scan(&root).unwrap().contains("v1"));
}

#[test]
fn python_environments_and_cargo_builds_stay_out() {
    let files = [
        "main.py",
        ".env/pyvenv.cfg",
        ".env/lib/a.py",
        "Cargo.toml",
        "target/debug/app",
        "src/target/mod.rs",
        "tool/target/CACHEDIR.TAG",
        "models/CACHEDIR.TAG",
        "conda/conda-meta/history",
    ];
    let (_root, sources) = every_source(&files.map(|path| (path, "text")));
    for code in &sources[..3] {
        assert_eq!(
            paths(&code.scan().unwrap()),
            [
                "Cargo.toml",
                "main.py",
                "models/CACHEDIR.TAG",
                "src/target/mod.rs"
            ]
        );
        let insisted = code.clone().with_ignore_rules(["!/target"]);
        assert!(insisted.scan().unwrap().contains("target/debug/app"));
    }
}

#[test]
fn shared_code_joins_any_source_under_its_own_rules() {
    let root = folder_of(&[
        "api/main.py",
        "lib/a.py",
        "lib/a.log",
        "lib/__pycache__/a.pyc",
    ]);
    write(root.path(), "lib/.fissionignore", "*.log");
    let at = |path: &str| root.path().join(path);
    for code in [
        Code::path(at("api")),
        Code::path(at("api/main.py")),
        Code::bytes("main.py", "text"),
        Code::bytes("a.zip", foreign_zip(&[("main.py", "text")])),
    ] {
        let contents = code
            .clone()
            .with_folder("shared/lib", at("lib"))
            .scan()
            .unwrap();
        let shipped = contents.pack().unwrap().contents().unwrap();
        assert_eq!(
            (shipped.shape(), paths(&shipped)),
            (Shape::Zip, vec!["main.py", "shared/lib/a.py"])
        );
        for (name, path) in [
            ("main.py", "lib/a.py"),
            ("main.py", "lib"),
            ("../up", "lib"),
        ] {
            let clash = code.clone().with_folder(name, at(path)).scan();
            assert_fails(clash, ErrorKind::InvalidInput, name);
        }
    }
    write(root.path(), "lib/.env", "A=1");
    let code = Code::path(at("api")).with_folder("lib", at("lib"));
    assert_fails(code.scan(), ErrorKind::InvalidInput, "lib/.env");
}

/// Had it read on, the first error would be about the file that was removed.
#[test]
fn code_beyond_the_size_limit_is_refused_before_it_is_read() {
    let root = folder(&[]);
    for index in 0..9 {
        let file = fs::File::create(root.path().join(index.to_string())).unwrap();
        file.set_len(1 << 30).unwrap();
    }
    let list = |name: &str| {
        let blob = crate::blob::Blob::Disk(root.path().join(name));
        crate::scan::Listed::new(name.to_owned(), blob, crate::rules::Verdict::Found)
    };
    let files = ["0", "removed", "1", "2", "3", "4", "5", "6", "7", "8"].map(list);
    let scanned = crate::scan::entries(&files, &Limits::default().with_threads(1));
    assert_fails(scanned, ErrorKind::LimitExceeded, "larger than");
}

#[test]
fn installed_dependencies_are_shipped_whole() {
    let root = folder(&[
        ("tls/test.key", KEY),
        ("tls/.fissionignore", "*"),
        ("tls/a.log", ""),
        ("tls/__pycache__/a", ""),
    ]);
    let code = Code::bytes("main.py", "1").with_ignore_rules(["*.log"]);
    let contents = code.with_dependencies("", root.path()).scan().unwrap();
    assert_eq!(
        paths(&contents),
        ["main.py", "tls/.fissionignore", "tls/a.log", "tls/test.key"]
    );
}

#[test]
fn an_accent_matches_however_it_is_encoded() {
    let root = folder_of(&["main.py", "cafe\u{301}.txt", "th\u{e9}.txt"]);
    write(
        root.path(),
        ".fissionignore",
        "caf\u{e9}.txt\nthe\u{301}.txt",
    );
    assert_eq!(paths(&scan(&root).unwrap()), ["main.py"]);
    write(
        root.path(),
        ".fissionignore",
        b"# in Windows-1252\r\ncaf\xe9.txt",
    );
    assert_fails(
        scan(&root),
        ErrorKind::InvalidInput,
        ".fissionignore:2: the file is not valid UTF-8",
    );
}
