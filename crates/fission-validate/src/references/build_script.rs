//! Checks a custom build command. The builder runs it in the source's folder, without a shell.

use std::io::Read as _;

use fission_package::Contents;
use fission_types::{ImageReference, Runtime, Severity};

use super::Subject;
use crate::codes;
use crate::field::{quote, suggestion};
use crate::syntax::{pattern, resolve_relative};

/// How much of a script is read.
const SCRIPT_BYTES: u64 = 1 << 20;

pub(super) fn check(package: &mut Subject<'_>, command: &str, builder: &str, source: &Contents) {
    let field = package.spec.at("buildcmd");
    let mut report = |severity, code, message: String, help: Option<String>| {
        let mut problem = field.problem(code, message);
        problem.help = help;
        package.report(severity, problem);
    };
    let words: Vec<_> = command.split_whitespace().collect();
    let (shell, program) = match words[..] {
        [shell, script, ..]
            if matches!(file_name(shell), "sh" | "bash") && !script.starts_with('-') =>
        {
            (Some(shell), script)
        }
        [program, ..] => (None, program),
        [] => return,
    };
    let Some(path) = resolve_relative(program)
        .map(|parts| parts.join("/"))
        .filter(|_| !program.starts_with('/'))
    else {
        return;
    };
    if shell.is_none() && !program.contains('/') {
        // `build` is the standard builders' own program.
        if source.entry(&path).is_some() && path != "build" {
            let message = format!(
                "{} is looked for in the builder's PATH, not in the source archive",
                quote(program)
            );
            report(
                Severity::Warning,
                codes::BUILD_SCRIPT_MISSING,
                message,
                Some(format!("write `./{program}`")),
            );
        }
        return;
    }
    let Some(entry) = source.entry(&path) else {
        let paths = || source.entries().iter().map(|entry| entry.path());
        let nested = paths().find(|other| other.ends_with(&format!("/{path}")));
        let help = nested
            .map(|other| format!("did you mean `./{other}`?"))
            .or_else(|| suggestion(&path, paths()));
        return report(
            Severity::Error,
            codes::BUILD_SCRIPT_MISSING,
            format!("the source archive has no {}", quote(&path)),
            help,
        );
    };
    let script = format!("the build script {}", quote(&path));
    if shell.is_none() && !entry.is_executable() {
        report(
            Severity::Error,
            codes::BUILD_SCRIPT_NOT_EXECUTABLE,
            format!("{script} lacks its execute bit"),
            None,
        );
    }
    let text = read(source, &path);
    if text.starts_with("\x7fELF") {
        return;
    }
    let faults = match start_fault(&text, shell, builder) {
        Some(fault) => vec![fault],
        None => step_faults(&text, source),
    };
    for (severity, fault, help) in faults {
        report(
            severity,
            codes::BUILD_SCRIPT_INVALID,
            format!("{script} {fault}"),
            Some(help.to_owned()),
        );
    }
}

/// The severity, what is wrong with the script, and the fix.
type Fault = (Severity, String, &'static str);

fn start_fault(text: &str, shell: Option<&str>, builder: &str) -> Option<Fault> {
    const SAVE_PLAIN: &str = "save it as UTF-8 with LF line ends and no byte order mark";
    let first_line = text.split('\n').next().unwrap_or_default();
    let interpreter = shell.unwrap_or(first_line);
    let severity = |is_sure| {
        if is_sure {
            Severity::Error
        } else {
            Severity::Warning
        }
    };
    let (is_sure, fault, help) = if text.starts_with("\u{fffd}\u{fffd}") {
        (true, "is saved as UTF-16, which no shell reads", SAVE_PLAIN)
    } else if shell.is_none() && text.starts_with('\u{feff}') {
        (
            true,
            "has a byte order mark before its `#!` line, and cannot be started",
            SAVE_PLAIN,
        )
    } else if shell.is_none() && !text.starts_with("#!") {
        (
            true,
            "has no `#!` line, and cannot be started",
            "begin it with `#!/bin/sh`",
        )
    } else if text.contains('\r') {
        (
            shell.is_none() && first_line.contains('\r'),
            "has CRLF or CR line ends, so each line's last word ends in a carriage return",
            SAVE_PLAIN,
        )
    } else if shell.is_none() && !first_line[2..].trim_start().starts_with('/') {
        (
            true,
            "names no absolute path on its `#!` line, and cannot be started",
            "begin it with `#!/bin/sh`",
        )
    } else if let Some(program) = interpreter
        .split([' ', '/'])
        .find(|word| lacks(builder, word))
    {
        // An older release of the image may have had it.
        let is_current = builder.starts_with("ghcr.io/")
            && ImageReference::new(builder)
                .tag()
                .is_none_or(|tag| tag == "latest");
        return Some((
            severity(is_current),
            format!("needs {program}, which Fission's builder for this language lacks"),
            "write it for `/bin/sh`",
        ));
    } else {
        return None;
    };
    Some((severity(is_sure), fault.to_owned(), help))
}

/// Whether `builder` is one of Fission's, and is known not to have the interpreter `program`.
fn lacks(builder: &str, program: &str) -> bool {
    use Runtime::{Binary, NodeJs, Php, Ruby};
    let (image, runtime) = (
        ImageReference::new(builder),
        Runtime::from_builder_image(builder),
    );
    let is_bare_alpine =
        matches!(runtime, Some(NodeJs | Binary | Ruby | Php)) && !image.name().ends_with("-debian");
    image.owner() == Some("fission")
        && match program {
            "bash" | "python" | "python3" => is_bare_alpine,
            "zsh" | "fish" | "ksh" => runtime.is_some(),
            "node" => runtime.is_some_and(|runtime| runtime != NodeJs),
            _ => false,
        }
}

fn step_faults(text: &str, source: &Contents) -> Vec<Fault> {
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#'))
        .collect();
    let steps = lines.join("\n");
    let mut faults = Vec::new();
    if !may_write_result(&steps, source) {
        let fault = "never names `$DEPLOY_PKG`, the only output that the builder keeps".to_owned();
        faults.push((
            Severity::Warning,
            fault,
            "end it with `cp -r \"$SRC_PKG\" \"$DEPLOY_PKG\"`",
        ));
    }
    let requirements =
        pattern!(r#"pip3? .*(?:-r|--requirement)[ =]+"?(?:\$\{?SRC_PKG\}?"?/|\./)?(\w[\w./-]*)"#);
    let files = requirements
        .into_iter()
        .flat_map(|pattern| pattern.captures_iter(&steps));
    // A script that names the file twice may test for it or create it. After a `cd`, it may be in any folder.
    let is_needed = |file: &&str| {
        steps.matches(file).count() == 1
            && !source.entries().iter().any(|entry| {
                entry.path().ends_with(file) && (steps.contains("cd ") || entry.path() == *file)
            })
    };
    for file in files
        .take(16)
        .filter_map(|groups| Some(groups.get(1)?.as_str()))
        .filter(is_needed)
    {
        let fault = format!(
            "installs from {}, which is not in the source archive",
            quote(file)
        );
        faults.push((
            Severity::Warning,
            fault,
            "add the file, or correct its name",
        ));
    }
    faults
}

/// Whether the script, or a script that it runs, may write to `$DEPLOY_PKG`.
fn may_write_result(steps: &str, source: &Contents) -> bool {
    let hands_over = pattern!(r"(?m)(?:^|[;&|] *|exec +|/bin/)(?:build|defaultBuildCmd)(?:\s|$)");
    let is_run = |path: &&str| match *path {
        "Makefile" => steps.contains("make"),
        "package.json" => true,
        _ => path.ends_with(".sh") || (!path.contains('/') && steps.contains(path)),
    };
    let helpers = source
        .entries()
        .iter()
        .map(|entry| entry.path())
        .filter(is_run);
    steps
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .any(|word| word == "DEPLOY_PKG")
        || hands_over.is_some_and(|pattern| pattern.is_match(steps))
        || helpers
            .take(64)
            .filter(|path| !path.ends_with(".sh") || steps.contains(file_name(path)))
            .any(|path| read(source, path).contains("DEPLOY_PKG"))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

fn read(source: &Contents, path: &str) -> String {
    let mut bytes = Vec::new();
    // Packing reports a file that cannot be read.
    let _ = source
        .reader(path)
        .map(|file| file.take(SCRIPT_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
