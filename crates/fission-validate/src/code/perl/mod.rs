//! Perl, whose handler is the last value of the file.

mod scanner;

use fission_types::Runtime;

use super::finding::{Certain, Finding};
use super::inspection::Inspection;
use super::language::{Language, Loading, no_entry_points};
use super::problem::Problem;
use super::source::is_listed;
use scanner::{Kind, Token};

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

/// The first part of the name of every core module, and of those that the server's may depend on.
const NAMESPACES: &str = include_str!("namespaces.txt");

const HANDLER_HELP: &str = "end the file with the handler itself: `sub { ... };` or `\\&name;`";

fn check(inspection: &Inspection<'_>) {
    let Some(source) = inspection
        .lone_file()
        .and_then(|path| inspection.read_shared(path))
    else {
        return;
    };
    let scan = scanner::scan(&source);
    let statements = statements(&scan.tokens);
    let mut found = absent_modules(&scan.tokens, &statements);
    match scan.error {
        Some((offset, message)) => found.push((
            offset,
            Finding::new(
                Problem::Syntax,
                message,
                "correct the syntax; `perl -c` shows more",
            ),
        )),
        None => found.extend(handler_problem(&statements)),
    }
    for (offset, finding) in found {
        inspection.report(finding.at(&source, offset).doubtful_if(scan.has_guessed));
    }
    inspection.report(
        Finding::beyond_reach("Perl's syntax, beyond its brackets and quotes,")
            .in_file(&source.path),
    );
}

fn text(token: &Token<'_>) -> String {
    String::from_utf8_lossy(token.text).into_owned()
}

fn is_named_sub(statement: &[Token<'_>]) -> bool {
    match statement {
        [first, name, ..] if first.text == b"sub" => name.kind == Kind::Word,
        [first, brace, ..] => matches!(first.text, b"BEGIN" | b"END") && brace.text == b"{",
        _ => false,
    }
}

/// The top-level statements, without their semicolons. One with a block may run into the next.
fn statements<'a>(tokens: &'a [Token<'a>]) -> Vec<&'a [Token<'a>]> {
    let mut statements = Vec::new();
    let mut start = 0;
    for (index, token) in tokens
        .iter()
        .enumerate()
        .filter(|(_, token)| token.depth == 0)
    {
        let so_far = tokens.get(start..index).unwrap_or_default();
        if token.text == b";" || (token.text == b"}" && is_named_sub(so_far)) {
            statements.push(so_far);
            start = index + 1;
        }
    }
    statements.extend(tokens.get(start..));
    statements.retain(|statement| !statement.is_empty());
    statements
}

fn absent_modules(tokens: &[Token<'_>], statements: &[&[Token<'_>]]) -> Vec<(usize, Finding)> {
    let pairs = || tokens.iter().zip(tokens.iter().skip(1));
    let may_be_supplied = tokens
        .iter()
        .any(|token| token.kind == Kind::Variable && token.text.ends_with(b"INC"))
        || pairs().any(|(first, second)| first.text == b"use" && second.text == b"lib");
    // `use` runs while the file is compiled, wherever it stands.
    let starts_statement = |index: usize| {
        index
            .checked_sub(1)
            .and_then(|before| tokens.get(before))
            .is_none_or(|before| matches!(before.text, b";" | b"{" | b"}"))
    };
    let used = pairs()
        .enumerate()
        .filter(|(index, (first, _))| first.text == b"use" && starts_statement(*index))
        .map(|(_, (_, module))| module);
    let required = statements.iter().filter_map(|statement| match statement {
        [first, module] if first.text == b"require" => Some(module),
        _ => None,
    });
    let finding = |module: &Token<'_>| {
        let name = text(module);
        let is_version = name
            .strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_digit()));
        let is_absent = !is_listed(NAMESPACES, name.split("::").next()?);
        (module.kind == Kind::Word && !is_version && is_absent).then(|| {
            let message = format!(
                "`{name}` is not a core module, nor one that Fission's image is known to have"
            );
            let finding = Finding::new(
                Problem::ImportNotFound,
                message,
                "Perl has no builder: use a core module, or an image of your own",
            );
            (
                module.offset,
                finding
                    .certain(Certain::OnCurrentImage)
                    .doubtful_if(may_be_supplied),
            )
        })
    };
    used.chain(required).filter_map(finding).collect()
}

fn handler_problem(statements: &[&[Token<'_>]]) -> Option<(usize, Finding)> {
    let is_declaration = |statement: &[Token<'_>]| match statement {
        [first, rest @ ..] if first.text == b"package" => {
            !rest.iter().any(|token| token.text == b"{")
        }
        [first, ..] => matches!(first.text, b"use" | b"no") || is_named_sub(statement),
        [] => true,
    };
    let running: Vec<_> = statements
        .iter()
        .copied()
        .filter(|statement| !is_declaration(statement))
        .collect();
    let Some((last, earlier)) = running.split_last() else {
        let offset = statements
            .iter()
            .rfind(|statement| is_named_sub(statement))
            .and_then(|statement| statement.first())
            .map_or(0, |token| token.offset);
        return Some((
            offset,
            Finding::new(
                Problem::EntryPointNotFound,
                "the file's last value is the handler, and this file only declares things",
                HANDLER_HELP,
            ),
        ));
    };
    let may_return_early = earlier
        .iter()
        .copied()
        .flatten()
        .any(|token| token.text == b"return" && token.depth == 0)
        || earlier.iter().any(|statement| {
            statement.iter().any(|token| token.text == b"return")
                && !statement.iter().any(|token| token.text == b"sub")
        });
    let may_return_early = may_return_early
        || last
            .iter()
            .any(|token| token.text == b"return" && token.depth > 0);
    let constant = match last {
        [value] => Some(value),
        [first, value] if matches!(first.text, b"print" | b"say") => Some(value),
        [before @ .., value]
            if before.last().is_some_and(|token| token.text == b"}")
                || matches!(before, [only] if only.text == b"return") =>
        {
            Some(value)
        }
        _ => None,
    };
    let value = constant.filter(|value| value.kind == Kind::Literal && !may_return_early)?;
    let finding = Finding::new(
        Problem::EntryPointNotCallable,
        "the file's last value is the handler, and this is no subroutine",
        HANDLER_HELP,
    );
    Some((value.offset, finding.certain(Certain::OnFissionImages)))
}
