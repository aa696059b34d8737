//! Files that pack well but are probably not what the author meant to ship.

use fission_types::Diagnostic;

use crate::{Entry, Shape, names};

pub(crate) fn find(shape: Shape, entries: &[Entry]) -> Vec<Diagnostic> {
    let paths = || entries.iter().map(Entry::path);
    let mut warnings: Vec<_> = paths().filter_map(environment_file).collect();
    warnings.extend(match shape {
        Shape::File => paths().find_map(not_a_zip),
        Shape::Zip => paths().find_map(backslash),
    });
    warnings
}

fn environment_file(path: &str) -> Option<Diagnostic> {
    let suffix = names::base_name(path).strip_prefix(".env")?;
    let is_template = matches!(
        names::extension(path),
        "example" | "sample" | "template" | "dist"
    );
    let is_settings = suffix.is_empty() || (suffix.starts_with('.') && !is_template);
    (is_settings && !names::is_dependency(path)).then(|| {
        let message =
            format!("{path} is in the archive, where anyone who can read the Package sees it");
        Diagnostic::warning("env-file-packed", message)
            .with_file(path)
            .with_help(
                "leave it out, with .fissionignore or `exclude`, and keep secrets in a Secret",
            )
    })
}

fn not_a_zip(path: &str) -> Option<Diagnostic> {
    let extension = names::extension(path).to_ascii_lowercase();
    matches!(
        &*extension,
        "zip" | "jar" | "tar" | "tgz" | "gz" | "bz2" | "xz"
    )
    .then(|| {
        let message =
            format!("{path} is not a zip, so Fission hands it to the runtime as one file");
        Diagnostic::warning("not-a-zip", message)
            .with_file(path)
            .with_help("give the folder itself, or a zip of its contents")
    })
}

fn backslash(path: &str) -> Option<Diagnostic> {
    path.contains('\\').then(|| {
        let message = format!("{path} has a backslash, which does not separate folders in a pod");
        Diagnostic::warning("backslash-in-path", message)
            .with_file(path)
            .with_help("give the folder itself, or zip it with a tool that writes `/`")
    })
}
