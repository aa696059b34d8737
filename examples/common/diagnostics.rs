//! Diagnostics as a compiler prints them.

use std::path::Path;

use fission_sdk::Diagnostic;
use fission_sdk::types::Severity;
use fission_sdk::validate::codes;

use super::colour::{ERROR, NOTE, WARNING, paint};
use super::outcome::{one_line, printable};
use super::say::say;

/// Prints each diagnostic on standard error.
pub(crate) fn print<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) {
    for diagnostic in diagnostics {
        say!("{}", render(diagnostic));
    }
}

/// The message, its place, the source line with a mark under the column, and the fix.
pub(crate) fn render(diagnostic: &Diagnostic) -> String {
    let style = match diagnostic.severity {
        Severity::Error => ERROR,
        Severity::Warning => WARNING,
        _ => NOTE,
    };
    let mut text = format!(
        "{}: {}\n",
        paint(
            style,
            format!("{}[{}]", diagnostic.severity, diagnostic.code)
        ),
        one_line(&diagnostic.message)
    );
    let number = diagnostic
        .line
        .map(|line| line.to_string())
        .unwrap_or_default();
    let gutter = " ".repeat(number.len());
    let object = diagnostic.object.as_ref().map(ToString::to_string);
    let place: Vec<_> = [diagnostic.location(), object, diagnostic.field.clone()]
        .into_iter()
        .flatten()
        .collect();
    if !place.is_empty() {
        text += &format!("{gutter}--> {}\n", one_line(&place.join(", ")));
    }
    if let Some(excerpt) = &diagnostic.excerpt {
        text += &format!("{gutter} |\n{number} | {}\n", one_line(excerpt.trim_end()));
        if let Some(column) = diagnostic.column {
            // Tabs stay tabs, so that the mark lines up at any tab width.
            let before = excerpt.chars().take(column.saturating_sub(1));
            let indent: String = before
                .map(|character| if character == '\t' { '\t' } else { ' ' })
                .collect();
            text += &format!("{gutter} | {indent}^\n");
        }
    }
    if let Some(help) = &diagnostic.help {
        text += &format!("{gutter} = {}: {}\n", paint(NOTE, "help"), one_line(help));
    }
    if let Some(flag) = flag_for(diagnostic) {
        text += &format!("{gutter} = {}: {flag}\n", paint(NOTE, "note"));
    }
    text
}

/// A workflow command, which GitHub Actions shows on the line. Files are named from `folder`.
pub(crate) fn annotation(diagnostic: &Diagnostic, folder: Option<&Path>) -> String {
    let escape = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let level = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        _ => "notice",
    };
    let mut properties = vec![("title", diagnostic.code.clone())];
    if let (Some(folder), Some(file)) = (folder, &diagnostic.file) {
        properties.push(("file", from_working_folder(&folder.join(file))));
        properties.extend(diagnostic.line.map(|line| ("line", line.to_string())));
        properties.extend(diagnostic.column.map(|column| ("col", column.to_string())));
    }
    let properties: Vec<_> = properties
        .iter()
        .map(|(key, value)| {
            format!(
                "{key}={}",
                escape(value).replace(':', "%3A").replace(',', "%2C")
            )
        })
        .collect();
    let help = diagnostic
        .help
        .as_ref()
        .map(|help| format!("\nhelp: {help}"));
    let message = escape(&format!(
        "{}{}",
        diagnostic.message,
        help.unwrap_or_default()
    ));
    printable(&format!("::{level} {}::{message}\n", properties.join(",")))
}

/// GitHub matches a file by its plain path in the repository, with no `.` or `..`.
fn from_working_folder(path: &Path) -> String {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let shown = real.strip_prefix(here).unwrap_or(&real).to_string_lossy();
    shown.replace(std::path::MAIN_SEPARATOR, "/")
}

/// A hint about the flag that may fix a finding. The library cannot give it, since it knows no flags.
fn flag_for(diagnostic: &Diagnostic) -> Option<&'static str> {
    match diagnostic.code.as_str() {
        codes::IMPORT_NOT_FOUND | codes::ARTIFACT_NOT_RUNNABLE => {
            Some("for a file or folder of code, --source has the cluster build it")
        }
        codes::MISSING_SECRET => Some("`fissionctl secret set SECRET KEY` creates one"),
        _ => None,
    }
}
