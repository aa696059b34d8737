//! Symbolic links, which Fission does not unpack.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::folders::{folder_of, scan};
use super::*;

fn link(root: &TempDir, path: &str, target: &str) {
    let path = root.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

/// Runs a command line in the folder and in what a pod would unpack, and expects `found` of both.
#[track_caller]
fn assert_runs_alike(root: &TempDir, command_line: &str) {
    let pod = folder(&[]);
    let archive = scan(root).unwrap().pack().unwrap();
    archive.contents().unwrap().unpack(pod.path()).unwrap();
    for place in [root.path(), pod.path()] {
        // A script that was just written stays busy while another test's fork holds it open.
        let mut outputs = std::iter::repeat_with(|| {
            let mut shell = Command::new("sh");
            shell
                .args(["-c", command_line])
                .current_dir(place)
                .output()
                .unwrap()
        });
        let output = outputs
            .by_ref()
            .take(20)
            .find(|output| output.status.code() != Some(126))
            .unwrap();
        assert_eq!(output.stdout, b"found a b\n", "{command_line}: {output:?}");
    }
}

fn with_tool(script: (&str, &str), others: &[(&str, &str)]) -> TempDir {
    let root = folder(&[&[script], others].concat());
    set_mode(&root.path().join(script.0), 0o755);
    link(
        &root,
        "node_modules/.bin/tool",
        &format!("../../{}", script.0),
    );
    root
}

#[test]
fn a_linked_shell_script_finds_its_neighbours() {
    let script = "#!/bin/sh\n. \"$(dirname \"$(readlink -f \"$0\")\")/lib.sh\"";
    let root = with_tool(
        ("it's/cli.sh", script),
        &[("it's/lib.sh", "echo found \"$1\"")],
    );
    assert_runs_alike(&root, "node_modules/.bin/tool 'a b'");
    assert_runs_alike(&root, "cd node_modules/.bin; sh tool 'a b'");
}

#[test]
#[ignore = "needs python3 and node"]
fn linked_python_and_node_scripts_find_their_neighbours() {
    let python = "#!/usr/bin/env python3\nimport lib, sys\nprint(lib.WORD, sys.argv[1])";
    let root = with_tool(
        ("tool/cli.py", python),
        &[("tool/lib.py", "WORD = 'found'")],
    );
    assert_runs_alike(&root, "node_modules/.bin/tool 'a b'");

    let common = "#!/usr/bin/env node\nif (require.main === module) console.log(require('./lib'), process.argv[2])";
    let module =
        "#!/usr/bin/env node\nimport word from './lib.js'; console.log(word, process.argv[2])";
    let lib = ("node_modules/tool/lib.js", "module.exports = 'found'");
    for script in [
        ("node_modules/tool/cli.js", common),
        ("node_modules/tool/cli.mjs", module),
    ] {
        let root = with_tool(script, &[lib, ("package.json", r#"{"type": "module"}"#)]);
        link(&root, "bin/tool.js", &format!("../{}", script.0));
        for start in [
            "node_modules/.bin/tool",
            "node node_modules/.bin/tool",
            "bin/tool.js",
        ] {
            assert_runs_alike(&root, &format!("{start} 'a b'"));
        }
    }

    let root = folder(&[
        ("src/a.js", "exports.word = require('./lib')"),
        ("src/lib.js", lib.1),
        (
            "src/b.mjs",
            "export { default } from './lib.js'\n// export default",
        ),
    ]);
    link(&root, "a.js", "src/a.js");
    link(&root, "b.mjs", "src/b.mjs");
    assert_runs_alike(
        &root,
        r#"node -e 'console.log(require("./a").word, "a b")'"#,
    );
    assert_runs_alike(
        &root,
        r#"node -e 'import("./b.mjs").then(b => console.log(b.default, "a b"))'"#,
    );
}

#[test]
fn a_link_that_nothing_can_use_stops_nothing() {
    let root = folder_of(&["main.py", ".venv/pyvenv.cfg"]);
    link(&root, ".venv/bin/python", "/bin/sh");
    link(&root, "node_modules/.bin/removed", "../removed/cli.js");
    link(&root, "node_modules/self", "..");
    link(
        &root,
        "node_modules/a/build/node_gyp_bins/python3",
        "/bin/sh",
    );
    link(&root, ".#main.py", "user@host.1");
    assert_eq!(paths(&scan(&root).unwrap()), ["main.py"]);
}

#[test]
fn a_package_that_a_copy_would_part_from_its_dependencies_is_refused() {
    let store = "node_modules/.pnpm";
    let root = folder_of(&[
        &format!("{store}/a@1/node_modules/a/index.js"),
        &format!("{store}/b@1/node_modules/b/index.js"),
    ]);
    link(&root, "node_modules/a", ".pnpm/a@1/node_modules/a");
    assert!(scan(&root).unwrap().contains("node_modules/a/index.js"));
    link(
        &root,
        &format!("{store}/a@1/node_modules/b"),
        "../../b@1/node_modules/b",
    );
    assert_fails(
        scan(&root),
        ErrorKind::InvalidInput,
        "--node-linker=hoisted",
    );
}

#[test]
fn links_lead_anywhere_in_the_repository_under_its_rules() {
    let root = folder_of(&[
        "outside.py",
        "repo/.git/config",
        "repo/api/main.py",
        "repo/shared/a.py",
        "repo/shared/notes",
    ]);
    write(root.path(), "repo/.fissionignore", "/shared/notes");
    link(&root, "repo/api/lib", "../shared");
    let code = |path: &str| Code::path(root.path().join(path));
    assert_eq!(
        paths(&code("repo/api").scan().unwrap()),
        ["lib/a.py", "main.py"]
    );

    link(&root, "repo/api/settings", "../.git/config");
    assert_fails(
        code("repo/api").scan(),
        ErrorKind::InvalidInput,
        "would see: settings",
    );
    link(&root, "repo/api/away.py", "../../outside.py");
    for path in ["repo/api", "repo/api/away.py"] {
        assert_fails(code(path).scan(), ErrorKind::InvalidInput, "leads outside");
    }
}

#[test]
fn links_in_a_ready_zip_are_followed_to_ship_and_kept_to_read() {
    let with_links = |links: &[(&str, &str)]| {
        foreign_zip_with(|writer| {
            let options = SimpleFileOptions::default();
            writer.start_file("lib/a.txt", options).unwrap();
            writer.write_all(b"text").unwrap();
            for (path, target) in links {
                writer.add_symlink(*path, *target, options).unwrap();
            }
        })
    };
    let zip = with_links(&[
        ("also", "lib"),
        ("bin/a", "../also/a.txt"),
        ("node_modules/.bin/x", "gone"),
    ]);
    let shipped = scan_bytes(zip.clone())
        .unwrap()
        .pack()
        .unwrap()
        .contents()
        .unwrap();
    assert_eq!(paths(&shipped), ["also/a.txt", "bin/a", "lib/a.txt"]);
    assert_eq!(shipped.read("bin/a").unwrap(), b"text");
    let stored = Archive::from_bytes(zip.clone()).contents().unwrap();
    assert_eq!(stored.read("also").unwrap(), b"lib");
    assert_eq!(stored.pack().unwrap().to_bytes().unwrap(), zip);
    for target in ["/etc", "../../up", "link", ".", "missing"] {
        let code = scan_bytes(with_links(&[("lib/link", target)]));
        assert_fails(
            code,
            ErrorKind::InvalidInput,
            "lib/link leads out of the zip",
        );
    }
}
