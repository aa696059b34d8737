//! The patterns of Go's `filepath.Glob`: `*`, `?` and `[a-z]` within one part of a path.
//!
//! Rust's glob crates differ where it would change an archive: they give `**`, `{a,b}` and `[!a]`
//! a meaning. A backslash escapes on every system, so that a project packs the same everywhere.

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use std::str::Chars;
use std::{fs, io};

/// Why a pattern could not be expanded.
#[derive(Debug)]
pub(super) enum GlobError {
    Malformed(&'static str),
    Unreadable(PathBuf, io::Error),
    TooMany,
}

/// The paths that `pattern` names under the absolute `root`, sorted.
///
/// Unlike in Go, a part also names the file that has exactly that name, such as `[id].js`, and
/// `root` is never read as a pattern.
pub(super) fn expand(root: &Path, pattern: &str, limit: usize) -> Result<Vec<PathBuf>, GlobError> {
    let (mut start, mut parts) = (root.to_owned(), Vec::new());
    // As in Go's `filepath.Join`, `..` is resolved on the text and a leading `/` means nothing.
    for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." if parts.is_empty() => drop(start.pop()),
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let mut paths = vec![start];
    for part in parts {
        let (parsed, mut found) = (Pattern::parse(part), Vec::new());
        for folder in &paths {
            found.extend(children(folder, part, parsed.as_ref().ok())?);
            if found.len() > limit {
                return Err(GlobError::TooMany);
            }
        }
        match parsed {
            Err(problem) if found.is_empty() => return Err(GlobError::Malformed(problem)),
            _ => paths = found,
        }
    }
    Ok(paths)
}

pub(super) fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

fn children(
    folder: &Path,
    part: &str,
    pattern: Option<&Pattern>,
) -> Result<Vec<PathBuf>, GlobError> {
    let unreadable = |cause| GlobError::Unreadable(folder.to_owned(), cause);
    let Some(pattern) = pattern.filter(|_| part.contains(['*', '?', '[', '\\'])) else {
        let path = folder.join(part);
        return match path.symlink_metadata() {
            Ok(_) => Ok(vec![path]),
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Err(unreadable(cause)),
            Err(_) => Ok(Vec::new()),
        };
    };
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for child in fs::read_dir(folder).map_err(unreadable)? {
        let name = child.map_err(unreadable)?.file_name();
        if name == part || pattern.matches(&name.to_string_lossy()) {
            found.push(folder.join(name));
        }
    }
    found.sort();
    Ok(found)
}

/// Resolves `.` and `..` in an absolute path on its text, as Go's `filepath.Clean` does.
pub(super) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(cleaned.pop()),
            _ => cleaned.push(component),
        }
    }
    cleaned
}

/// A pattern for one file name.
pub(super) struct Pattern(Vec<Token>);

enum Token {
    AnyText,
    OneOf {
        ranges: Vec<RangeInclusive<char>>,
        negated: bool,
    },
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let (mut rest, mut tokens) = (text.chars(), Vec::new());
        let only = |character| Token::OneOf {
            ranges: vec![character..=character],
            negated: false,
        };
        while let Some(character) = rest.next() {
            tokens.push(match character {
                '*' => Token::AnyText,
                '?' => Token::OneOf {
                    ranges: Vec::new(),
                    negated: true,
                },
                '[' => parse_class(&mut rest)?,
                '\\' => only(rest.next().ok_or("it ends with a backslash")?),
                _ => only(character),
            });
        }
        Ok(Self(tokens))
    }

    /// Backtracks only to the latest `*`, so the time cannot grow exponentially.
    pub(super) fn matches(&self, name: &str) -> bool {
        let (mut tokens, mut rest) = (self.0.iter(), name.chars());
        let mut latest_star = None;
        loop {
            let is_going_well = match tokens.next() {
                None if rest.as_str().is_empty() => return true,
                None => false,
                Some(Token::AnyText) => {
                    latest_star = Some((tokens.clone(), rest.clone()));
                    true
                }
                Some(Token::OneOf { ranges, negated }) => rest.next().is_some_and(|character| {
                    ranges.iter().any(|range| range.contains(&character)) != *negated
                }),
            };
            if !is_going_well {
                let Some((after_star, untaken)) = &mut latest_star else {
                    return false;
                };
                if untaken.next().is_none() {
                    return false;
                }
                (tokens, rest) = (after_star.clone(), untaken.clone());
            }
        }
    }
}

fn parse_class(rest: &mut Chars<'_>) -> Result<Token, &'static str> {
    let (negated, mut ranges) = (skip(rest, '^'), Vec::new());
    while ranges.is_empty() || !skip(rest, ']') {
        let low = class_character(rest)?;
        let high = if skip(rest, '-') {
            class_character(rest)?
        } else {
            low
        };
        ranges.push(low..=high);
    }
    Ok(Token::OneOf { ranges, negated })
}

fn class_character(rest: &mut Chars<'_>) -> Result<char, &'static str> {
    match rest.next() {
        Some('-' | ']') => return Err("a `-` or `]` inside `[...]` needs a backslash"),
        Some('\\') => rest.next(),
        other => other,
    }
    .ok_or("a `[` is never closed")
}

fn skip(rest: &mut Chars<'_>, wanted: char) -> bool {
    rest.as_str().starts_with(wanted) && rest.next().is_some()
}
