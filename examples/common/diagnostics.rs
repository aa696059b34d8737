//! Diagnostics as a compiler prints them.

use fission_sdk::Diagnostic;
use fission_sdk::validate::codes;

use super::outcome::printable;
use super::say::say;

/// Prints each diagnostic on standard error.
pub(crate) fn print(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        say!("{}", render(diagnostic));
    }
}

/// The message, its place, the source line with a mark under the column, and the fix.
pub(crate) fn render(diagnostic: &Diagnostic) -> String {
    let mut text = format!(
        "{}[{}]: {}\n",
        diagnostic.severity, diagnostic.code, diagnostic.message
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
        text += &format!("{gutter}--> {}\n", place.join(", "));
    }
    if let Some(excerpt) = &diagnostic.excerpt {
        text += &format!("{gutter} |\n{number} | {}\n", excerpt.trim_end());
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
        text += &format!("{gutter} = help: {help}\n");
    }
    if let Some(flag) = flag_for(diagnostic) {
        text += &format!("{gutter} = note: {flag}\n");
    }
    printable(&text)
}

/// The flag that bears on a finding, which the library cannot know of.
fn flag_for(diagnostic: &Diagnostic) -> Option<&'static str> {
    match diagnostic.code.as_str() {
        codes::IMPORT_NOT_FOUND | codes::ARTIFACT_NOT_RUNNABLE => {
            Some("for a file or folder of code, --source has the cluster build it")
        }
        _ => None,
    }
}
