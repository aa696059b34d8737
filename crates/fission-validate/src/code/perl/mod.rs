//! Perl, whose handler is the last value of the file.
//!
//! Only Perl can parse Perl, so a file is read up to its first pattern, here-document or quoting operator.

use std::sync::Arc;

use fission_types::Runtime;

use super::finding::{Certain, Finding};
use super::inspection::Inspection;
use super::language::{Language, Loading, no_entry_points};
use super::source::{Source, is_listed};
use crate::codes;
use crate::syntax::pattern;

pub(super) const LANGUAGE: Language = Language {
    runtimes: &[Runtime::Perl],
    name: "Perl",
    extensions: "pl pm",
    interpreters: "perl",
    manifests: "cpanfile",
    loading: Loading::Interpreted,
    check,
    entry_points: no_entry_points,
};

/// The top-level namespaces of all core modules, and of the modules that the server may depend on.
const NAMESPACES: &str = include_str!("namespaces.txt");

const HANDLER_HELP: &str = "end the file with the handler itself: `sub { ... };` or `\\&name;`";

const TOKENS: &str = r#"(?msx)
    (?<skipped> \s+ | \#[^\n]* | ^=[a-z] .*? (?: ^=cut[^\n]* | \z ) | ^__(?:END|DATA)__ .* )
    | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' | qw\s*\([^()]*\) | qw\s*/[^/]*/ | -> \w+ | \w+\s*=>
    | (?<unclear> << | [/`] | \$[()\[\]\#"'] | \w+' | \b(?:q[qwrx]?|m|s|y|tr|format)\b )
    | [$@%]?[\w:]+ | ."#;

fn check(inspection: &Inspection<'_>) {
    let Some(raw) = inspection
        .lone_file()
        .and_then(|path| inspection.read_code(path, false))
    else {
        return;
    };
    let text = raw.text();
    let source = Arc::new(Source::new(&raw.path, text.as_bytes()));
    let (mut tokens, mut is_whole) = (Vec::new(), true);
    for groups in pattern!(TOKENS)
        .into_iter()
        .flat_map(|pattern| pattern.captures_iter(&text))
    {
        is_whole = groups.name("unclear").is_none();
        match groups.get(0) {
            _ if !is_whole => break,
            Some(token) if groups.name("skipped").is_none() => {
                tokens.push((token.start(), token.as_str()))
            }
            _ => {}
        }
    }
    let report = |offset, finding: Finding| inspection.report(finding.at(&source, offset));
    let may_be_supplied = text.contains("INC") || text.contains("use lib");
    for (offset, name) in used_modules(&tokens)
        .filter(|(_, name)| !is_listed(NAMESPACES, name.split("::").next().unwrap_or_default()))
    {
        let message =
            format!("`{name}` is not a core module, nor one that Fission's image is known to have");
        let help = "Perl has no builder: use a core module, or an image of your own".to_owned();
        report(
            offset,
            Finding::missing_package(message, help).doubtful_if(may_be_supplied),
        );
    }
    match top_level(&tokens, is_whole) {
        Err(offset) => {
            let message = "this bracket or quote is unmatched";
            report(
                offset,
                Finding::new(
                    codes::SYNTAX_ERROR,
                    message,
                    "correct the syntax; `perl -c` shows more",
                ),
            )
        }
        Ok(Some(top)) if let Some((offset, finding)) = handler_problem(&top) => {
            report(offset, finding)
        }
        Ok(_) => {}
    }
    inspection.report(Finding::beyond_reach("most of Perl's syntax").in_file(&source.path));
}

/// An offset and the text there.
type Token<'a> = (usize, &'a str);

/// The modules named by `use`, which runs at compile time wherever it is in the file.
fn used_modules<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = Token<'a>> {
    let is_module = |name: &str| pattern!(r"^[A-Z][\w:]*$").is_some_and(|form| form.is_match(name));
    tokens
        .windows(2)
        .filter(|pair| pair[0].1 == "use")
        .map(|pair| pair[1])
        .filter(move |(_, name)| is_module(name))
}

/// The tokens outside all brackets, unless the file may return early or was not read whole.
/// The error is the offset of an unmatched bracket or quote.
fn top_level<'a>(tokens: &[Token<'a>], is_whole: bool) -> Result<Option<Vec<Token<'a>>>, usize> {
    let (mut top, mut open, mut is_clear, mut is_in_sub) =
        (Vec::new(), Vec::new(), is_whole, false);
    for &(offset, token) in tokens {
        match token {
            "(" | "[" | "{" => open.push((offset, token)),
            ")" | "]" | "}"
                if open.pop().is_some_and(|(_, opener)| {
                    matches!((opener, token), ("(", ")") | ("[", "]") | ("{", "}"))
                }) => {}
            ")" | "]" | "}" | "\"" | "'" => return Err(offset),
            "sub" if open.is_empty() => is_in_sub = true,
            "return" => is_clear &= is_in_sub && !open.is_empty(),
            _ => {}
        }
        if open.is_empty() {
            is_in_sub &= token != "}";
            top.push((offset, token));
        }
    }
    match open.pop().filter(|_| is_whole) {
        Some((offset, _)) => Err(offset),
        None => Ok(is_clear.then_some(top)),
    }
}

fn handler_problem(top: &[Token<'_>]) -> Option<(usize, Finding)> {
    let statements = top.split(|(_, token)| matches!(*token, ";" | "}"));
    let mut running = statements.filter(|statement| match statement {
        [(_, "sub"), (_, name), ..] => !name.starts_with(char::is_alphabetic),
        [] | [(_, "use" | "no" | "package"), ..] => false,
        _ => true,
    });
    match running.next_back() {
        None if !top.iter().any(|(_, token)| *token == "package") => {
            let offset = top
                .iter()
                .rfind(|(_, token)| *token == "sub")
                .map_or(0, |token| token.0);
            let message =
                "the file's last value is the handler, and this file only declares things";
            Some((
                offset,
                Finding::new(codes::ENTRY_POINT_NOT_FOUND, message, HANDLER_HELP),
            ))
        }
        Some([(offset, value)] | [(_, "print" | "say"), (offset, value)])
            if value.starts_with(|first: char| first.is_ascii_digit() || "\"'".contains(first)) =>
        {
            let message = "the file's last value is the handler, and this is not a subroutine";
            Some((
                *offset,
                Finding::new(codes::ENTRY_POINT_NOT_CALLABLE, message, HANDLER_HELP)
                    .certain(Certain::OnFissionImages),
            ))
        }
        _ => None,
    }
}
