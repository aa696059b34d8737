//! Keeps the lists of diagnostic codes in docs/ in step with the source of every crate.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::folders::files_below;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The text of each string literal that directly follows `marker`.
fn literals_after<'a>(source: &'a str, marker: &'a str) -> impl Iterator<Item = String> + 'a {
    let literal = |rest: &str| {
        Some(
            rest.trim_start()
                .strip_prefix('"')?
                .split('"')
                .next()?
                .to_owned(),
        )
    };
    source.split(marker).skip(1).filter_map(literal)
}

/// A code is written where its diagnostic is made, or is given a name in a file that lists codes.
fn codes_in(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let source: String = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    let source = source.split("#[cfg(test)]mod tests {").next().unwrap();
    let mut markers = vec![
        "Diagnostic::error(",
        "Diagnostic::warning(",
        "Diagnostic::note(",
    ];
    if path.ends_with("codes.rs") {
        markers.push(" = ");
    }
    markers
        .iter()
        .flat_map(|marker| literals_after(source, marker))
        .collect()
}

/// The codes in the first column of each table that heads it "Code".
fn codes_on(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace('\r', "");
    let tables = text
        .split("\n\n")
        .filter(|block| block.starts_with("| Code |"));
    let cells = tables.flat_map(|table| table.lines().filter_map(|row| row.split('|').nth(1)));
    cells
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_docs_list_exactly_the_codes_in_the_source() {
    let sources = files_below(&root().join("crates"), "rs");
    let in_source: BTreeSet<_> = sources.iter().flat_map(|path| codes_in(path)).collect();
    let in_docs: BTreeSet<_> = files_below(&root().join("docs"), "md")
        .iter()
        .flat_map(|page| codes_on(page))
        .collect();
    let undocumented: Vec<_> = in_source.difference(&in_docs).collect();
    assert!(
        undocumented.is_empty(),
        "add these to a table of codes in docs/: {undocumented:?}"
    );

    // Some codes reach their diagnostic through a variable.
    let text: String = sources
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let stale: Vec<_> = in_docs
        .iter()
        .filter(|code| !text.contains(&format!("{code:?}")))
        .collect();
    assert!(
        stale.is_empty(),
        "docs/ lists codes that no crate has: {stale:?}"
    );
}
