use super::*;
use crate::{Limits, Shape};

pub(super) fn scan(root: &TempDir) -> Result<Contents> {
    Code::path(root.path()).scan()
}

pub(super) fn folder_of(paths: &[&str]) -> TempDir {
    folder(&paths.iter().map(|path| (*path, "text")).collect::<Vec<_>>())
}

#[test]
fn tool_droppings_stay_out_and_dependencies_go_in() {
    let kept = [".gitignore", "index.js", "node_modules/left-pad/index.js"];
    let dropped = [
        ".git/HEAD",
        "lib/.git",
        "lib/__pycache__/a.pyc",
        ".DS_Store",
        ".terraform/providers/big",
        ".terraform.lock.hcl",
        ".terraform.tfstate.lock.info",
        "terraform.tfstate",
        "terraform.tfstate.backup",
        "terraform.tfstate.d/dev/notes",
    ];
    let root = folder_of(&[&kept[..], &dropped[..]].concat());
    write(root.path(), ".gitignore", "node_modules");
    assert_eq!(paths(&scan(&root).unwrap()), kept);
}

#[test]
fn ignore_files_follow_gitignore() {
    let root = folder_of(&[
        "a.log",
        "keep.log",
        "top",
        "tests/a.py",
        "lib/top",
        "lib/tests",
        "lib/b.log",
        "lib/own",
        "own",
        "fixture.tfstate",
        "zoo/b.log",
    ]);
    let rules = "\u{feff}*.log\r\n# note\r\n!keep.log\r\n/top\r\ntests/\r\n!fixture.tfstate\r\n";
    write(root.path(), ".fissionignore", rules);
    write(root.path(), "lib/.fissionignore", "!b.log\r/own\r");
    assert_eq!(
        paths(&scan(&root).unwrap()),
        [
            "fixture.tfstate",
            "keep.log",
            "lib/b.log",
            "lib/tests",
            "lib/top",
            "own"
        ]
    );
}

#[test]
fn braces_in_a_rule_are_plain_characters() {
    let root = folder_of(&["a.py", "{a,b}.py", "{{name}}/b", "c{", "d}", "e{"]);
    write(
        root.path(),
        ".fissionignore",
        "{a,b}.py\n{{name}}/\nc{\nd\\}\ne[{]",
    );
    assert_eq!(paths(&scan(&root).unwrap()), ["a.py"]);
}

#[test]
fn an_ignore_file_that_cannot_be_understood_is_an_error() {
    let root = folder(&[("a", "1"), (".fissionignore", "fine\n[z-a]\n")]);
    assert_fails(scan(&root), ErrorKind::InvalidInput, ".fissionignore:2");
    for not_text in [&b"a\0\n\0"[..], b"caf\xe9"] {
        write(root.path(), ".fissionignore", not_text);
        assert_fails(
            scan(&root),
            ErrorKind::InvalidInput,
            ":1: the file is not valid UTF-8",
        );
    }
}

#[test]
fn an_ignore_file_may_be_utf16_with_a_byte_order_mark() {
    let root = folder_of(&["a", "b"]);
    write(root.path(), ".fissionignore", b"\xff\xfea\0\n\0");
    assert_eq!(paths(&scan(&root).unwrap()), ["b"]);
}

#[test]
fn the_output_file_stays_out() {
    let root = folder(&[("main.py", "1"), ("out/keep", "2")]);
    let output = root.path().join("out/../out/code.zip");
    let code = Code::path(root.path()).excluding(&output);
    let first = code.scan().unwrap().pack().unwrap();
    first.save(&output).unwrap();
    assert_eq!(code.scan().unwrap().pack().unwrap(), first);
    assert_eq!(fs::read(output).unwrap(), first.to_bytes().unwrap());
}

#[test]
fn nothing_to_ship_is_an_error() {
    let root = folder(&[(".git/HEAD", "main")]);
    assert_fails(scan(&root), ErrorKind::InvalidInput, "no files");
    assert_fails(
        Code::path(root.path().join("typo")).scan(),
        ErrorKind::NotFound,
        "typo",
    );
    write(root.path(), "blank.py", "");
    let blank = Code::path(root.path().join("blank.py"));
    assert_fails(blank.scan(), ErrorKind::InvalidInput, "blank.py is empty");
    assert_fails(
        blank.zipped().scan(),
        ErrorKind::InvalidInput,
        "blank.py is empty",
    );
}

#[test]
fn a_lone_file_is_raw_unless_zipped_and_a_ready_zip_is_untouched() {
    let root = folder(&[("hello.py", "print(1)")]);
    let code = Code::path(root.path().join("hello.py"));
    assert_eq!(
        code.scan().unwrap().pack().unwrap().to_bytes().unwrap(),
        b"print(1)"
    );
    let zipped = code
        .zipped()
        .scan()
        .unwrap()
        .pack()
        .unwrap()
        .contents()
        .unwrap();
    assert_eq!(
        (zipped.shape(), paths(&zipped)),
        (Shape::Zip, vec!["hello.py"])
    );

    let zip = foreign_zip(&[("a.py", "1")]);
    write(root.path(), "ready", &zip);
    let ready = Code::path(root.path().join("ready"))
        .zipped()
        .scan()
        .unwrap();
    assert_eq!(
        (paths(&ready), ready.pack().unwrap().to_bytes().unwrap()),
        (vec!["a.py"], zip)
    );
}

#[test]
fn a_selection_follows_the_ignore_rules() {
    let root = folder_of(&[
        "src/.git/HEAD",
        "src/a.py",
        "src/a.log",
        "src/skip/b.py",
        "other/c.py",
        "other/d",
    ]);
    write(root.path(), "src/.fissionignore", "*.log");
    let at = |path: &str| root.path().join(path);
    let chosen = [
        ("lib", "src"),
        ("c.py", "other/c.py"),
        ("c.py", "src/../other/c.py"),
        ("b", "src/skip/b.py"),
        ("log", "src/a.log"),
    ];
    let code =
        Code::selection(chosen.map(|(name, path)| (name, at(path)))).excluding(at("src/skip"));
    assert_eq!(paths(&code.scan().unwrap()), ["c.py", "lib/a.py"]);
    let clash = Code::selection([("x", at("other/c.py")), ("x", at("other/d"))]);
    assert_fails(
        clash.scan(),
        ErrorKind::InvalidInput,
        "would both be named \"x\"",
    );
}

#[test]
fn names_given_by_the_caller_are_checked() {
    for name in [
        "",
        ".",
        "/etc/passwd",
        "../up",
        "a/../../up",
        "C:\\x",
        "dir/",
        "nul\0",
    ] {
        let error = Code::files([(name, "1")]).scan().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{name}");
    }
    let twice = Code::files([("a", "1"), ("./a", "2")]);
    assert_fails(twice.scan(), ErrorKind::InvalidInput, "two different files");
    let nested = Code::files([("a", "1"), ("a.txt", "2"), ("a/b", "3")]);
    assert_fails(
        nested.scan(),
        ErrorKind::InvalidInput,
        "both a file and a folder",
    );
    assert_fails(
        Code::files([("a", "1")]).with_executable("b").scan(),
        ErrorKind::NotFound,
        "b",
    );
}

#[test]
fn limits_hold_exactly_for_folders_memory_and_zips() {
    let files = [("a", "12"), ("b/c/d", "345"), ("e", "")];
    let root = folder(&files);
    let exact = Limits::default()
        .with_max_files(3)
        .with_max_depth(3)
        .with_max_total_size(5);
    for code in [
        Code::path(root.path()),
        Code::files(files),
        Code::bytes("z", foreign_zip(&files)),
    ] {
        let scan = |limits: Limits| code.clone().with_limits(limits).scan();
        assert_fails(
            scan(exact.clone().with_max_total_size(4)),
            ErrorKind::LimitExceeded,
            "4 bytes",
        );
        // A ready zip's own bytes count against the size too.
        let roomy = || exact.clone().with_max_total_size(1000);
        assert_fails(
            scan(roomy().with_max_files(2)),
            ErrorKind::LimitExceeded,
            "more than 2",
        );
        assert_fails(
            scan(roomy().with_max_depth(2)),
            ErrorKind::LimitExceeded,
            "2 deep",
        );
        let contents = scan(roomy().with_max_read_size(2)).unwrap();
        assert_eq!(contents.read("a").unwrap(), b"12");
        assert_fails(contents.read("b/c/d"), ErrorKind::LimitExceeded, "3 bytes");
    }
    assert_eq!(
        Code::path(root.path())
            .with_limits(exact)
            .scan()
            .unwrap()
            .size(),
        5
    );
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::symlink;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn links_inside_the_folder_become_copies() {
        let root = folder(&[("store/tool/cli.js", "run()")]);
        set_mode(&root.path().join("store/tool/cli.js"), 0o700);
        symlink("store/tool", root.path().join("tool")).unwrap();
        symlink("tool/cli.js", root.path().join("cli")).unwrap();
        let contents = scan(&root).unwrap().pack().unwrap().contents().unwrap();
        assert_eq!(
            paths(&contents),
            ["cli", "store/tool/cli.js", "tool/cli.js"]
        );
        assert_eq!(contents.read("cli").unwrap(), b"run()");
        assert!(contents.entries().iter().all(Entry::is_executable));
    }

    #[test]
    fn links_that_leave_loop_or_dangle_are_errors_unless_ignored() {
        let cases = [
            ("../../secret", "leads outside"),
            ("..", "loop"),
            (".", "loop"),
            ("link", "back to itself"),
            ("missing", "leads nowhere"),
        ];
        for (target, mention) in cases {
            let root = folder_of(&["secret", "code/lib/a.py"]);
            symlink(target, root.path().join("code/lib/link")).unwrap();
            let code = Code::path(root.path().join("code"));
            assert_fails(code.scan(), ErrorKind::InvalidInput, mention);
            write(root.path(), "code/.fissionignore", "link");
            assert_eq!(paths(&code.scan().unwrap()), ["lib/a.py"]);
        }
    }

    #[test]
    fn a_link_root_widens_folders_and_bounds_selected_links() {
        let root = folder_of(&["secret", "repo/shared/a.py", "repo/code/b.py"]);
        let at = |path: &str| root.path().join(path);
        symlink("../shared", at("repo/code/shared")).unwrap();
        symlink("../secret", at("repo/leak")).unwrap();
        let code = Code::path(at("repo/code")).with_link_root(at("repo"));
        assert_eq!(paths(&code.scan().unwrap()), ["b.py", "shared/a.py"]);
        let leak = Code::selection([("leak", at("repo/leak"))]).with_link_root(at("repo"));
        assert_fails(leak.scan(), ErrorKind::InvalidInput, "leads outside");
    }

    #[test]
    fn links_that_multiply_without_looping_hit_the_limit() {
        let root = folder_of(&["30/file"]);
        for level in 0..30 {
            fs::create_dir(root.path().join(level.to_string())).unwrap();
            for name in ["a", "b"] {
                let link = root.path().join(format!("{level}/{name}"));
                symlink(format!("../{}", level + 1), link).unwrap();
            }
        }
        let code = Code::path(root.path()).with_limits(Limits::default().with_max_files(200));
        assert_fails(code.scan(), ErrorKind::LimitExceeded, "more than 200");
    }

    #[test]
    fn special_files_are_errors() {
        let root = folder_of(&["a.py"]);
        let socket = root.path().join("socket");
        let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        assert_fails(scan(&root), ErrorKind::InvalidInput, "not a regular file");
        assert_fails(
            Code::path(socket).scan(),
            ErrorKind::InvalidInput,
            "not a regular file",
        );
    }

    #[test]
    fn an_ignore_file_that_leads_nowhere_is_an_error() {
        let root = folder_of(&["a.py"]);
        symlink("../moved", root.path().join(".fissionignore")).unwrap();
        assert_fails(
            scan(&root),
            ErrorKind::InvalidInput,
            ".fissionignore is not a regular file",
        );
    }

    #[test]
    fn what_cannot_be_read_is_an_error() {
        for locked in ["a.py", "lib", ".fissionignore"] {
            let root = folder_of(&["a.py", "lib/b.py", ".fissionignore"]);
            let path = root.path().join(locked);
            set_mode(&path, 0);
            if fs::File::open(&path).is_ok() {
                return run_as_nobody("tests::folders::unix::what_cannot_be_read_is_an_error");
            }
            let scanned = scan(&root);
            set_mode(&path, 0o700);
            assert_fails(scanned, ErrorKind::Io, locked);
        }
    }

    /// Root reads every file, so it hands the test to a user who cannot.
    fn run_as_nobody(test: &str) {
        const IS_RERUN: &str = "FISSION_TEST_AS_NOBODY";
        // This path needs no right to enter the folders above the program.
        let mut rerun = Command::new("/proc/self/exe");
        rerun
            .args(["--exact", test])
            .uid(65534)
            .env(IS_RERUN, "1")
            .env_remove("TMPDIR");
        assert!(
            std::env::var_os(IS_RERUN).is_none(),
            "every user can read every file"
        );
        let output = rerun.output().expect("cannot become another user");
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("ok. 1 passed"), "{report}");
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_name_that_is_not_utf8_is_an_error() {
        let root = folder_of(&["a.py"]);
        let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xe9");
        fs::write(root.path().join(name), "1").unwrap();
        assert_fails(scan(&root), ErrorKind::InvalidInput, "not valid UTF-8");
    }
}
