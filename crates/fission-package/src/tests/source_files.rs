use super::*;
use crate::{ArchiveRole, SourceFile};

fn shown(files: &[(&str, &str)], entry_point: &str) -> Option<String> {
    let contents = scan_bytes(foreign_zip(files)).unwrap();
    contents.main_source(entry_point).map(|file| file.path)
}

#[test]
fn the_entry_points_file_comes_first() {
    let files = [
        ("main.py", ""),
        ("api.py", ""),
        ("shop/cart.py", ""),
        ("shop/pay/__init__.py", ""),
        ("src/worker.mjs", ""),
        ("web/page.php", ""),
        ("bin/run", ""),
        ("a.go", "// func Serve is elsewhere\nfunc ServeAll() {}"),
        ("z.go", "package main\n\nfunc Serve(w, r) {}"),
        ("src/main/java/io/demo/Hello.java", ""),
    ];
    let cases = [
        ("", "main.py"),
        ("run", "main.py"),
        ("api.get", "api.py"),
        ("shop.cart.add", "shop/cart.py"),
        ("shop.pay.charge", "shop/pay/__init__.py"),
        ("src/worker.handle", "src/worker.mjs"),
        ("src/worker", "src/worker.mjs"),
        ("web/page.php::Shop\\show", "web/page.php"),
        ("bin/run", "bin/run"),
        ("io.demo.Hello", "src/main/java/io/demo/Hello.java"),
    ];
    for (entry_point, expected) in cases {
        assert_eq!(
            shown(&files, entry_point).unwrap(),
            expected,
            "{entry_point}"
        );
    }
    assert_eq!(shown(&files[1..], "Serve").unwrap(), "z.go");
}

#[test]
fn without_a_match_the_authors_own_source_is_preferred() {
    let mut files = vec![
        ("README.md", ""),
        ("build.sh", ""),
        ("node_modules/a/index.js", ""),
        ("z.js", ""),
    ];
    assert_eq!(shown(&files, "gone.handler").unwrap(), "z.js");
    files.push(("index.js", ""));
    assert_eq!(shown(&files, "").unwrap(), "index.js");
    files.push(("package.json", r#"{"main": "z.js"}"#));
    assert_eq!(shown(&files, "").unwrap(), "z.js");
}

#[test]
fn programs_and_hidden_files_are_never_offered() {
    assert_eq!(
        shown(
            &[("handler", "\x7fELF\0"), (".settings", "KEY=1")],
            "handler"
        ),
        None
    );
    assert_eq!(
        shown(&[("A.class", "\0"), ("META-INF/MANIFEST.MF", "v1")], "A"),
        None
    );
}

#[test]
fn source_comes_before_deployment() {
    let text = scan_bytes("\u{feff}print(1)\r\n").unwrap();
    let zipped = scan_bytes(foreign_zip(&[("main.py", "print(2)")])).unwrap();
    let program = scan_bytes(b"\x7fELF\0").unwrap();
    let find = |source, deployment| {
        SourceFile::find(source, deployment, "").map(|(role, file)| (role, file.text))
    };
    assert_eq!(
        find(Some(&zipped), Some(&text)),
        Some((ArchiveRole::Source, "print(2)".into()))
    );
    let deployed = Some((ArchiveRole::Deployment, "\u{feff}print(1)\r\n".into()));
    assert_eq!(find(Some(&program), Some(&text)), deployed);
    assert_eq!(find(None, Some(&program)), None);
}
