//! Parses one file, and reports what Python would refuse to compile.

use std::sync::Arc;

use encoding_rs::Encoding;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{PySourceType, PythonVersion};
use ruff_python_parser::{ParseOptions, parse_unchecked};
use ruff_text_size::Ranged;

use super::grammar;
use super::outline::Outline;
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::source::Source;
use crate::codes;
use crate::syntax::pattern;

const VERSION: PythonVersion = PythonVersion::PY313;

/// A comment that names the encoding on the first line, or on the second if the first holds no code.
const CODING: &str = r"\A(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-_.[:alnum:]]+)";

pub(super) fn parse(raw: Source) -> Outline {
    let (text, first_invalid) = match decode(&raw) {
        Ok(decoded) => decoded,
        Err(finding) => {
            let source = Arc::new(raw);
            return Outline::unreadable(Arc::clone(&source), vec![finding.at(&source, 0)]);
        }
    };
    let text = text.as_str();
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
        errors.extend(grammar::errors(parsed.suite()));
    }
    let mut findings = first_of_each_line(&source, errors, |message| {
        let help = "correct the syntax; the runtime is Python 3.13";
        Finding::new(codes::SYNTAX_ERROR, message, help)
    });
    let too_new = parsed
        .unsupported_syntax_errors()
        .iter()
        .map(|error| (error.range.start().to_usize(), error));
    findings.extend(first_of_each_line(&source, too_new, |error| {
        let help = "write it in a form that Python 3.13 has";
        Finding::new(codes::SYNTAX_UNSUPPORTED, error.to_string(), help)
            .certain(Certain::OnCurrentImage)
    }));
    if let Some(offset) = first_invalid {
        let finding = Finding::new(
            codes::SOURCE_ENCODING,
            "this byte is not valid in the file's encoding",
            "save the file as UTF-8, or declare its encoding on the first line: `# coding: latin-1`",
        );
        // Patch releases of 3.13 differ on bad bytes in a comment.
        let is_in_comment = parsed.tokens().iter().any(|token| {
            token.kind() == TokenKind::Comment && token.range().to_std_range().contains(&offset)
        });
        findings.push(finding.at(&source, offset).doubtful_if(is_in_comment));
    }
    if is_whole {
        Outline::of(source, findings, parsed.suite())
    } else {
        Outline::unreadable(source, findings)
    }
}

/// The text of a file in UTF-8 or Latin-1, and the offset in it of the first invalid byte.
fn decode(raw: &Source) -> Result<(String, Option<usize>), Finding> {
    const HELP: &str = "save the file as UTF-8, with no `coding` comment";
    let refused = |message| Err(Finding::new(codes::SOURCE_ENCODING, message, HELP));
    let (text, invalid) = match str::from_utf8(raw.body()) {
        Ok(text) => (text.into(), None),
        Err(error) => (raw.text(), Some(error.valid_up_to())),
    };
    let declared = pattern!(CODING).and_then(|coding| coding.captures(&text)?.get(1));
    let codec = declared.map_or("utf-8", |codec| codec.as_str());
    let mark = Encoding::for_bom(&raw.bytes);
    match codec.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Ok((text.into_owned(), invalid)),
        "latin1" | "iso88591" if mark.is_some() => {
            refused("the file starts with a UTF-8 byte order mark, but declares Latin-1")
        }
        "latin1" | "iso88591" => Ok((encoding_rs::mem::decode_latin1(&raw.bytes).into(), None)),
        _ => {
            let reason = format!("it declares the encoding `{codec}`");
            Err(Finding::not_checked("the file", &reason, HELP))
        }
    }
}
