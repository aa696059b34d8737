//! Splits Perl into tokens, well enough to match brackets and find statements.
//!
//! Only Perl can parse Perl. Where a character could be read in two ways, the scanner picks the
//! usual one and records that it guessed.

use crate::code::source::{Source, is_listed};

/// After these words a `/` starts a pattern.
const BEFORE_PATTERN: &str = "and cmp elsif eq grep if join map ne not or print push return say split unless unshift until when while x xor";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Variable,
    /// A number or a plain string.
    Literal,
    /// A pattern, a list of words, a here-document or a prototype.
    Quoted,
    Open,
    Close,
    Operator,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a [u8],
    pub(super) offset: usize,
    /// How many brackets are open around it.
    pub(super) depth: usize,
}

pub(super) struct Scan<'a> {
    pub(super) tokens: Vec<Token<'a>>,
    pub(super) error: Option<(usize, &'static str)>,
    pub(super) has_guessed: bool,
}

pub(super) fn scan(source: &Source) -> Scan<'_> {
    let mut scanner = Scanner {
        code: &source.bytes,
        at: source.bytes.len() - source.body().len(),
        tokens: Vec::new(),
        open: Vec::new(),
        here_documents: Vec::new(),
        has_guessed: false,
        closed_subscript: false,
    };
    let error = scanner.run().err();
    Scan {
        tokens: scanner.tokens,
        error,
        has_guessed: scanner.has_guessed,
    }
}

type Step<T> = Result<T, (usize, &'static str)>;

struct Bracket {
    closer: u8,
    offset: usize,
    is_subscript: bool,
}

struct Scanner<'a> {
    code: &'a [u8],
    at: usize,
    tokens: Vec<Token<'a>>,
    open: Vec<Bracket>,
    /// The terminators of the here-documents that start on the next line.
    here_documents: Vec<&'a [u8]>,
    has_guessed: bool,
    closed_subscript: bool,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn closer_of(opener: u8) -> u8 {
    match opener {
        b'(' => b')',
        b'[' => b']',
        b'{' => b'}',
        b'<' => b'>',
        same => same,
    }
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.code.get(self.at..).unwrap_or_default()
    }

    fn skip_while(&mut self, belongs: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| belongs(**byte)).count();
        self.at += length;
        rest.get(..length).unwrap_or_default()
    }

    fn line(&mut self) -> &'a [u8] {
        let line = self.skip_while(|byte| byte != b'\n');
        self.at += 1;
        line
    }

    fn previous(&self, back: usize) -> &'a [u8] {
        self.tokens
            .iter()
            .rev()
            .nth(back)
            .map_or(b"", |token| token.text)
    }

    fn run(&mut self) -> Step<()> {
        while let [byte, after @ ..] = self.rest() {
            let start = self.at;
            let starts_line = start == 0 || self.code.get(start - 1) == Some(&b'\n');
            match byte {
                b'\n' => self.finish_line(),
                b'#' => drop(self.skip_while(|byte| byte != b'\n')),
                b'=' if starts_line && after.first().is_some_and(u8::is_ascii_alphabetic) => {
                    while !self.rest().is_empty() && !self.line().starts_with(b"=cut") {}
                }
                b'\x04' | b'\x1A' => break,
                _ if byte.is_ascii_whitespace() => self.at += 1,
                _ => {
                    let depth = self.open.len();
                    let kind = self.token(*byte, after)?;
                    let text = self.code.get(start..self.at).unwrap_or_default();
                    if kind == Kind::Word && matches!(text, b"__END__" | b"__DATA__") {
                        break;
                    }
                    self.tokens.push(Token {
                        kind,
                        text,
                        offset: start,
                        depth: depth.min(self.open.len()),
                    });
                }
            }
        }
        self.open.last().map_or(Ok(()), |bracket| {
            Err((bracket.offset, "this bracket is never closed"))
        })
    }

    fn finish_line(&mut self) {
        self.at += 1;
        for terminator in std::mem::take(&mut self.here_documents) {
            let mut is_ended = false;
            while !is_ended && !self.rest().is_empty() {
                is_ended = self.line().trim_ascii() == terminator.trim_ascii();
            }
            self.has_guessed |= !is_ended;
        }
    }

    fn token(&mut self, byte: u8, after: &'a [u8]) -> Step<Kind> {
        let start = self.at;
        self.at += 1;
        Ok(match (byte, after) {
            (b'"' | b'\'' | b'`', _) => {
                // `isn't` is an old spelling of `isn::t`.
                self.has_guessed |= byte == b'\''
                    && start > 0
                    && self.code.get(start - 1).copied().is_some_and(is_word);
                self.delimited(byte)?;
                if byte == b'`' {
                    Kind::Quoted
                } else {
                    Kind::Literal
                }
            }
            (b'(', _) if self.is_prototype(after) => self.delimited(byte).map(|()| Kind::Quoted)?,
            (b'(' | b'[' | b'{', _) => {
                let is_subscript = self.tokens.last().is_some_and(|last| {
                    last.kind == Kind::Variable
                        || matches!(last.text, b"->" | b"]")
                        || (last.text == b"}" && self.closed_subscript)
                });
                self.open.push(Bracket {
                    closer: closer_of(byte),
                    offset: start,
                    is_subscript,
                });
                Kind::Open
            }
            (b')' | b']' | b'}', _) => {
                let bracket = self
                    .open
                    .pop()
                    .filter(|bracket| bracket.closer == byte)
                    .ok_or((start, "this bracket matches none before it"))?;
                self.closed_subscript = bracket.is_subscript;
                Kind::Close
            }
            (b'$', _) => self.scalar(after),
            (b'@' | b'%' | b'&' | b'*', [next, ..]) if is_word(*next) => {
                self.name();
                Kind::Variable
            }
            (
                b'*' | b'%',
                [
                    b'"' | b'\'' | b'`' | b'(' | b')' | b'[' | b']' | b'#' | b'/',
                    ..,
                ],
            ) if !self.follows_term() => {
                self.has_guessed = true;
                Kind::Operator
            }
            (b'/', _) if !self.follows_term() => {
                self.delimited(byte)?;
                self.skip_while(is_word);
                Kind::Quoted
            }
            (b'<', [b'<', marker @ ..]) if self.here_document(marker) => Kind::Quoted,
            (b'-' | b'=', [b'>', ..])
            | (b'/', [b'/', ..])
            | (b'&', [b'&', ..])
            | (b'<', [b'<', ..]) => {
                self.at += 1;
                Kind::Operator
            }
            _ if byte.is_ascii_digit() => {
                self.skip_while(is_word);
                Kind::Literal
            }
            _ if is_word(byte) => self.word(start)?,
            _ => Kind::Operator,
        })
    }

    fn name(&mut self) {
        self.skip_while(is_word);
        while self.rest().starts_with(b"::") {
            self.at += 2;
            self.skip_while(is_word);
        }
    }

    fn scalar(&mut self, after: &[u8]) -> Kind {
        match after {
            [b'#', ..] => self.at += 1,
            [b'{', ..] => return Kind::Variable,
            // Alone, `$$` is the process's id.
            [b'$', next, ..] if is_word(*next) || b"{$".contains(next) => return Kind::Variable,
            // In a signature, `$)` is a parameter with no name.
            [b')', ..] => self.has_guessed = true,
            [next, ..] if next.is_ascii_punctuation() && !matches!(next, b'_' | b':') => {
                self.at += 1;
                return Kind::Variable;
            }
            _ => {}
        }
        self.name();
        Kind::Variable
    }

    fn is_prototype(&self, after: &[u8]) -> bool {
        let length = after
            .iter()
            .take_while(|byte| b"$@%&*;\\[]+_ ".contains(byte))
            .count();
        after.get(length) == Some(&b')')
            && (self.previous(0) == b"sub"
                || self.previous(1) == b"sub"
                || self.previous(0) == b"prototype")
    }

    /// Whether an operator comes next, and not a value.
    fn follows_term(&mut self) -> bool {
        let Some(last) = self.tokens.last() else {
            return false;
        };
        match last.kind {
            Kind::Variable | Kind::Literal | Kind::Quoted => true,
            Kind::Close => {
                self.has_guessed |= last.text == b"}" && !self.closed_subscript;
                last.text != b"}" || self.closed_subscript
            }
            Kind::Word if self.previous(1) == b"->" => true,
            Kind::Word if is_listed(BEFORE_PATTERN, &String::from_utf8_lossy(last.text)) => false,
            Kind::Word => {
                self.has_guessed = true;
                true
            }
            Kind::Operator
                if matches!(last.text, b"+" | b"-" | b">" | b"*")
                    && matches!(self.previous(1), b"+" | b"-" | b"@" | b"%") =>
            {
                self.has_guessed = true;
                true
            }
            Kind::Open | Kind::Operator => false,
        }
    }

    fn here_document(&mut self, marker: &'a [u8]) -> bool {
        let indented = marker.strip_prefix(b"~").unwrap_or(marker);
        let bare = indented.strip_prefix(b"\\").unwrap_or(indented);
        let spaced = bare.trim_ascii_start();
        let (terminator, length) = match (bare, spaced) {
            (_, [quote @ (b'"' | b'\'' | b'`'), body @ ..]) => {
                let terminator = body
                    .split(|byte| byte == quote || *byte == b'\n')
                    .next()
                    .unwrap_or_default();
                (
                    terminator,
                    marker.len() - spaced.len() + terminator.len() + 2,
                )
            }
            ([first, ..], _) if is_word(*first) && !first.is_ascii_digit() => {
                let terminator = bare
                    .split(|byte| !is_word(*byte))
                    .next()
                    .unwrap_or_default();
                (terminator, marker.len() - bare.len() + terminator.len())
            }
            _ => return false,
        };
        self.at += 1 + length;
        self.here_documents.push(terminator);
        true
    }

    fn word(&mut self, start: usize) -> Step<Kind> {
        self.name();
        let word = self.code.get(start..self.at).unwrap_or_default();
        let next = self.rest().trim_ascii_start();
        // A format's body is free text.
        self.has_guessed |= word == b"format"
            && self
                .tokens
                .last()
                .is_none_or(|last| matches!(last.text, b";" | b"}" | b"{"))
            && !next.starts_with(b"=>");
        let is_file_test = word == b"s" && start > 0 && self.code.get(start - 1) == Some(&b'-');
        let is_name = is_file_test
            || matches!(self.previous(0), b"->" | b"sub")
            || next.starts_with(b"=>")
            || (self.previous(0) == b"{" && next.starts_with(b"}"));
        let parts = match word {
            b"q" | b"qq" | b"qw" | b"qr" | b"qx" | b"m" if !is_name => 1,
            b"s" | b"tr" | b"y" if !is_name => 2,
            _ => return Ok(Kind::Word),
        };
        let opener = self.opener(start)?;
        self.delimited(opener)?;
        if parts == 2 {
            let second = if closer_of(opener) == opener {
                opener
            } else {
                self.opener(start)?
            };
            self.delimited(second)?;
        }
        self.skip_while(|byte| byte.is_ascii_lowercase());
        Ok(if matches!(word, b"q" | b"qq") {
            Kind::Literal
        } else {
            Kind::Quoted
        })
    }

    /// The delimiter of a quoting operator. After white space, `#` starts a comment instead.
    fn opener(&mut self, start: usize) -> Step<u8> {
        while !self
            .skip_while(|byte| byte.is_ascii_whitespace())
            .is_empty()
            && self.rest().starts_with(b"#")
        {
            self.skip_while(|byte| byte != b'\n');
        }
        let opener = *self
            .rest()
            .first()
            .ok_or((start, "this quotation never starts"))?;
        self.has_guessed |= is_word(opener) || b",;)=".contains(&opener);
        self.at += 1;
        Ok(opener)
    }

    /// Skips to just past the delimiter that matches `opener`.
    fn delimited(&mut self, opener: u8) -> Step<()> {
        let (start, closer) = (self.at.saturating_sub(1), closer_of(opener));
        let mut depth = 1;
        while depth > 0 {
            let byte = *self
                .rest()
                .first()
                .ok_or((start, "this quotation is never closed"))?;
            self.at += if byte == b'\\' { 2 } else { 1 };
            self.has_guessed |= byte == b'\n' && !self.here_documents.is_empty();
            if byte == closer {
                depth -= 1;
            } else if byte == opener {
                depth += 1;
            }
        }
        Ok(())
    }
}
