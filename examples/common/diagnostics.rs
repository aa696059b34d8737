//! Diagnostics as a compiler prints them.

use fission_sdk::Diagnostic;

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
        // The library cannot know that this program has a flag for it.
        let help = with_flags(help);
        text += &format!("{gutter} = help: {help}\n");
    }
    printable(&text)
}

/// The library's advice, with the flag for each setting that it names.
pub(crate) fn with_flags(advice: &str) -> String {
    [
        ("as source", "--source"),
        ("as the entry point", "--entrypoint"),
        ("the runtime's image", "--image"),
        ("name a builder image", "--builder"),
    ]
    .iter()
    .fold(advice.to_owned(), |advice, (setting, flag)| {
        advice.replace(setting, &format!("{setting} ({flag})"))
    })
}
