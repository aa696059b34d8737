//! Checking Python modules, beside `python3 -m compileall`.

use std::fs;
use std::process::Command;

use fission_sdk::Code;
use fission_sdk::validate::{Checker, CodeTarget};

use crate::measure::{best, compare, job, once};

const MODULES: usize = 1_000;

/// Files of the installed standard library that compile, that the checks can decode, and that stand alone under another name.
const LIST_MODULES: &str = r#"
import pathlib, re, sysconfig, warnings
warnings.simplefilter("ignore")
found = []
for path in sorted(pathlib.Path(sysconfig.get_path("stdlib")).rglob("*.py")):
    source = path.read_bytes()
    try:
        compile(source, path, "exec")
    except (SyntaxError, ValueError):
        continue
    if source and "site-packages" not in path.parts and not re.search(rb"from \.|coding: koi8", source):
        found.append(str(path))
print("\t".join(found))
"#;

pub(crate) fn run() {
    standard_library();
    for count in [4_000, 40_000] {
        many_names(count);
    }
}

/// Ten times the names must take about ten times as long.
fn many_names(count: usize) {
    let lines = |line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    let reads = lines(|number| format!("    name{number}b\n"));
    for (what, top) in [
        (
            "undefined names",
            lines(|number| format!("name{number}a = 1\n")),
        ),
        (
            "star imports",
            lines(|number| format!("from module{number} import *\n")),
        ),
    ] {
        let code = tempfile::tempdir().unwrap();
        let main = code.path().join("main.py");
        fs::write(&main, format!("{top}def main():\n{reads}")).unwrap();
        let compiled = best(|| {
            once(
                Command::new("python3")
                    .args(["-m", "py_compile"])
                    .arg(&main),
            )
        });
        let checked = best(|| once(&mut job("check", &[&main.as_path()])));
        compare(
            &format!("check {count} {what}"),
            &checked,
            "py_compile",
            &compiled,
        );
    }
}

fn standard_library() {
    let listed = once(Command::new("python3").args(["-c", LIST_MODULES])).result;
    let [code, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (mut main, mut bytes) = (String::new(), 0);
    for (index, source) in listed.split('\t').cycle().take(MODULES).enumerate() {
        bytes += fs::copy(source, code.path().join(format!("module{index}.py"))).unwrap();
        main += &format!("import module{index}\n");
    }
    fs::write(
        code.path().join("main.py"),
        format!("{main}\ndef main():\n    return 'hi'\n"),
    )
    .unwrap();
    let compileall = best(|| {
        once(
            Command::new("python3")
                .args(["-W", "ignore", "-m", "compileall", "-q", "-f"])
                .arg(code.path())
                .env("PYTHONPYCACHEPREFIX", cache.path()),
        )
    });

    // The check must reach the last module, or its time means nothing.
    fs::write(
        code.path().join(format!("module{}.py", MODULES - 1)),
        "def broken(:\n",
    )
    .unwrap();
    let checked = best(|| once(&mut job("check", &[&code.path()])));
    assert!(
        checked
            .result
            .contains(&format!("module{}.py", MODULES - 1))
            && !checked.result.contains("not-checked"),
        "{}",
        checked.result
    );
    compare(
        &format!("check {MODULES} modules, {} MB", bytes / 1_000_000),
        &checked,
        "compileall",
        &compileall,
    );
}

pub(crate) fn check(path: &str) -> String {
    // On a custom image an import that does not resolve is only a note.
    let target = CodeTarget::new("example.com/python-env").with_entry_point("main.main");
    let found = Checker::default().check_code(&Code::path(path).scan().unwrap(), &target);
    found
        .iter()
        .map(|found| {
            format!(
                "{} {} ",
                found.code,
                found.file.as_deref().unwrap_or_default()
            )
        })
        .collect()
}
