//! Parses one file, and reports what Python would refuse to compile.

use std::cmp::Ordering;
use std::sync::Arc;

use ruff_python_ast::token::{Token, TokenKind};
use ruff_python_ast::{PySourceType, PythonVersion};
use ruff_python_parser::{ParseOptions, parse_unchecked};
use ruff_text_size::Ranged;

use super::encoding::{self, Decoded, Undecodable};
use super::outline::Outline;
use super::{flow, grammar};
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::problem::Problem;
use crate::code::source::Source;

pub(super) const VERSION: PythonVersion = PythonVersion::PY313;

/// The limits of CPython's tokenizer.
const MOST_OPEN_BRACKETS: usize = 200;
const MOST_INDENTS: usize = 100;

const ENCODING_HELP: &str =
    "save the file as UTF-8, or declare its encoding on the first line: `# coding: latin-1`";

pub(super) fn parse(raw: Source) -> Outline {
    let decoded = match encoding::decode(&raw.bytes) {
        Ok(decoded) => decoded,
        Err(reason) => return undecodable(Arc::new(raw), reason),
    };
    let text = decoded.text.as_str();
    let source = Arc::new(Source::new(raw.path, text));
    let options = ParseOptions::from(PySourceType::Python).with_target_version(VERSION);
    let Some(parsed) = parse_unchecked(text, options).try_into_module() else {
        return Outline::unreadable(source, Vec::new());
    };
    let mut errors: Vec<_> = parsed
        .errors()
        .iter()
        .map(|error| (error.location.start().to_usize(), error.error.to_string()))
        .collect();
    errors.extend(
        text.find('\0')
            .map(|offset| (offset, "the file holds a null byte".to_owned())),
    );
    let is_whole = errors.is_empty();
    if is_whole {
        errors.extend(tokenizer_error(text, parsed.tokens()));
        errors.extend(grammar::errors(text, parsed.suite()));
    }
    let mut findings: Vec<_> = first_of_each_line(&source, errors)
        .into_iter()
        .map(|(offset, message)| {
            Finding::new(
                Problem::Syntax,
                message,
                "correct the syntax; the runtime is Python 3.13",
            )
            .at(&source, offset)
        })
        .collect();
    let too_new = parsed
        .unsupported_syntax_errors()
        .iter()
        .map(|error| (error.range.start().to_usize(), error));
    for (offset, error) in first_of_each_line(&source, too_new) {
        let finding = Finding::new(
            Problem::SyntaxVersion,
            error.to_string(),
            "write it in a form that Python 3.13 has",
        );
        findings.push(finding.at(&source, offset).certain(Certain::OnCurrentImage));
    }
    findings.extend(invalid_bytes(&decoded, parsed.tokens(), &source));
    if is_whole {
        Outline {
            findings,
            ..flow::outline(source, text, parsed.suite())
        }
    } else {
        Outline::unreadable(source, findings)
    }
}

fn undecodable(source: Arc<Source>, reason: Undecodable) -> Outline {
    let finding = match reason {
        Undecodable::Refused(message) => {
            Finding::new(Problem::Encoding, message, "save the file as UTF-8")
        }
        Undecodable::UnknownCodec(codec) => Finding::not_checked(
            "the file",
            &format!("it declares the encoding `{codec}`, which Python may not know either"),
            "save the file as UTF-8, and remove the declaration",
        ),
    };
    let finding = finding.at(&source, 0);
    Outline::unreadable(source, vec![finding])
}

fn invalid_bytes(decoded: &Decoded, tokens: &[Token], source: &Arc<Source>) -> Option<Finding> {
    let is_in_comment = |offset: usize| {
        let index = tokens.partition_point(|token| token.end().to_usize() <= offset);
        tokens
            .get(index)
            .is_some_and(|token| token.kind() == TokenKind::Comment)
    };
    // Patch releases of 3.13 differ on bad bytes in a comment.
    let fatal = decoded
        .invalid
        .iter()
        .find(|offset| decoded.comments_are_decoded || !is_in_comment(**offset));
    let offset = fatal.or(decoded.invalid.first())?;
    let finding = Finding::new(
        Problem::Encoding,
        "this byte is not valid in the file's encoding",
        ENCODING_HELP,
    );
    Some(finding.at(source, *offset).doubtful_if(fatal.is_none()))
}

/// What CPython's tokenizer refuses and our parser's does not.
fn tokenizer_error(text: &str, tokens: &[Token]) -> Option<(usize, String)> {
    let mut open_brackets = 0_usize;
    let mut indents = vec![(0, 0)];
    let mut starts_line = true;
    for token in tokens {
        let offset = token.start().to_usize();
        match token.kind() {
            TokenKind::Newline => {
                starts_line = true;
                continue;
            }
            TokenKind::Indent
            | TokenKind::Dedent
            | TokenKind::Comment
            | TokenKind::NonLogicalNewline => continue,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => open_brackets += 1,
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                open_brackets = open_brackets.saturating_sub(1)
            }
            _ => {}
        }
        if std::mem::take(&mut starts_line) && !indent(&mut indents, text.get(..offset)?) {
            return Some((
                offset,
                "inconsistent use of tabs and spaces in indentation".to_owned(),
            ));
        }
        if open_brackets > MOST_OPEN_BRACKETS || indents.len() > MOST_INDENTS {
            return Some((
                offset,
                "the code nests more deeply than Python allows".to_owned(),
            ));
        }
    }
    None
}

/// Enters the indentation at the end of `before`. It must order the same whether a tab is 8 columns or 1.
fn indent(indents: &mut Vec<(usize, usize)>, before: &str) -> bool {
    let code = before.trim_end_matches([' ', '\t']);
    if code.trim_end_matches(['\r', '\n']).ends_with('\\') {
        return true;
    }
    let blanks = before.get(code.len()..).unwrap_or_default();
    let wide = blanks.bytes().fold(0, |column, byte| {
        if byte == b'\t' {
            (column / 8 + 1) * 8
        } else {
            column + 1
        }
    });
    let mut has_dedented = false;
    while let Some(&(outer_wide, outer_narrow)) = indents.last() {
        match wide.cmp(&outer_wide) {
            Ordering::Equal => return blanks.len() == outer_narrow,
            Ordering::Greater => {
                indents.push((wide, blanks.len()));
                return !has_dedented && blanks.len() > outer_narrow;
            }
            Ordering::Less => has_dedented = indents.pop().is_some(),
        }
    }
    true
}
