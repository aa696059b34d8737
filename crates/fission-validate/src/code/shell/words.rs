//! Reads the words and operators of a script, as BusyBox's `sh` splits them.

use super::parser::{Node, Parser, Step};

/// Ordered so that a longer operator matches before its prefix.
const OPERATORS: [&str; 19] = [
    "<<-", "&>>", "&&", "||", ";;", "<<", ">>", "<&", ">&", "<>", ">|", "&>", ";", "&", "|", "(",
    ")", "<", ">",
];

pub(super) struct Word {
    pub(super) offset: usize,
    /// The word as written.
    pub(super) raw: String,
    /// The word without its quotes, or `None` if the shell would expand something in it.
    pub(super) value: Option<String>,
    /// The commands in its `$(...)`.
    pub(super) substitutions: Vec<Node>,
}

impl Word {
    pub(super) fn is_assignment(&self) -> bool {
        self.raw.split_once('=').is_some_and(|(name, _)| {
            !name.is_empty()
                && !name.starts_with(|first: char| first.is_ascii_digit())
                && name
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        })
    }
}

fn ends_word(byte: u8) -> bool {
    b" \t\n;&|()<>".contains(&byte)
}

impl<'a> Parser<'a> {
    pub(super) fn rest(&self) -> &'a [u8] {
        self.code.get(self.at..).unwrap_or_default()
    }

    fn take(&mut self) -> Option<u8> {
        let byte = self.rest().first().copied()?;
        self.at += 1;
        Some(byte)
    }

    /// Skips blanks, continued lines and a comment, but not the end of the line.
    pub(super) fn skip_blanks(&mut self) {
        loop {
            self.at += match self.rest() {
                [b' ' | b'\t', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                rest @ [b'#', ..] => rest.iter().take_while(|byte| **byte != b'\n').count(),
                _ => return,
            };
        }
    }

    /// Skips line ends too, and the here-documents that follow them.
    pub(super) fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.rest().starts_with(b"\n") {
            self.at += 1;
            for (terminator, strips_tabs) in std::mem::take(&mut self.here_documents) {
                for line in self.rest().split_inclusive(|byte| *byte == b'\n') {
                    self.at += line.len();
                    let tabs = line
                        .iter()
                        .take_while(|byte| strips_tabs && **byte == b'\t')
                        .count();
                    if line.strip_suffix(b"\n").unwrap_or(line).get(tabs..)
                        == Some(terminator.as_bytes())
                    {
                        break;
                    }
                }
            }
            self.skip_blanks();
        }
    }

    pub(super) fn peek_operator(&mut self) -> Option<&'static str> {
        self.skip_blanks();
        let is_process_substitution = matches!(self.rest(), [b'<' | b'>', b'(', ..]);
        OPERATORS.into_iter().find(|operator| {
            self.rest().starts_with(operator.as_bytes()) && !is_process_substitution
        })
    }

    /// The next word as written, if it is short enough to be a keyword.
    pub(super) fn peek_keyword(&mut self) -> &'a str {
        self.skip_blanks();
        let length = self
            .rest()
            .iter()
            .take(10)
            .take_while(|byte| !ends_word(**byte))
            .count();
        self.rest()
            .get(..length)
            .and_then(|word| str::from_utf8(word).ok())
            .unwrap_or_default()
    }

    pub(super) fn word(&mut self) -> Step<Option<Word>> {
        self.skip_blanks();
        let mut word = Word {
            offset: self.at,
            raw: String::new(),
            value: Some(String::new()),
            substitutions: Vec::new(),
        };
        let mut value = Vec::new();
        loop {
            match self.rest() {
                [b'<' | b'>', b'(', ..] => {
                    self.at += 2;
                    self.substitution(&mut word)?;
                }
                [byte, ..] if !ends_word(*byte) => self.part(&mut word, &mut value, false)?,
                _ => break,
            }
        }
        word.raw = String::from_utf8_lossy(self.code.get(word.offset..self.at).unwrap_or_default())
            .into_owned();
        word.value = word
            .value
            .map(|_| String::from_utf8_lossy(&value).into_owned());
        Ok((!word.raw.is_empty()).then_some(word))
    }

    /// Reads one character of a word, or one whole quotation or expansion.
    fn part(&mut self, word: &mut Word, value: &mut Vec<u8>, is_quoted: bool) -> Step<()> {
        let start = self.at;
        match self.take() {
            Some(b'\\') => value.extend(self.take().filter(|byte| *byte != b'\n')),
            Some(b'\'') if !is_quoted => self.until(b'\'', start, |parser| {
                value.extend(parser.take());
                Ok(())
            })?,
            Some(b'"') => self.until(b'"', start, |parser| parser.part(word, value, true))?,
            Some(b'`') => self.escaped_until(b'`', start, word)?,
            Some(b'$') => self.expansion(word, start, is_quoted)?,
            Some(b'*' | b'?' | b'~') if !is_quoted => word.value = None,
            byte => value.extend(byte),
        }
        Ok(())
    }

    fn expansion(&mut self, word: &mut Word, start: usize, is_quoted: bool) -> Step<()> {
        word.value = None;
        let opener = self.rest();
        self.at += usize::from(
            matches!(opener, [b'(' | b'{', ..]) || (!is_quoted && opener.starts_with(b"'")),
        );
        match opener {
            [b'(', b'(', ..] => self.arithmetic(start),
            [b'(', ..] => self.substitution(word),
            [b'{', ..] => self.until(b'}', start, |parser| {
                parser.part(word, &mut Vec::new(), is_quoted)
            }),
            [b'\'', ..] if !is_quoted => self.escaped_until(b'\'', start, word),
            _ => Ok(()),
        }
    }

    fn substitution(&mut self, word: &mut Word) -> Step<()> {
        word.value = None;
        // A pending here-document starts after the outer line ends, not after a line inside `$(...)`.
        let waiting = std::mem::take(&mut self.here_documents);
        word.substitutions.push(self.list()?);
        self.here_documents.splice(..0, waiting);
        self.expect_operator(")")
    }

    fn arithmetic(&mut self, start: usize) -> Step<()> {
        let mut open = 1;
        while open > 0 {
            match self.take() {
                Some(b'(') => open += 1,
                Some(b')') => open -= 1,
                Some(_) => {}
                None => return Err(self.error_at(start, "this `$((` is never closed")),
            }
        }
        Ok(())
    }

    fn escaped_until(&mut self, closer: u8, start: usize, word: &mut Word) -> Step<()> {
        word.value = None;
        self.until(closer, start, |parser| {
            parser.at += if parser.rest().starts_with(b"\\") {
                2
            } else {
                1
            };
            Ok(())
        })
    }

    fn until(
        &mut self,
        closer: u8,
        start: usize,
        mut read: impl FnMut(&mut Self) -> Step<()>,
    ) -> Step<()> {
        self.nested(|parser| {
            while parser.rest().first() != Some(&closer) {
                if parser.rest().is_empty() {
                    return Err(parser.error_at(
                        start,
                        format!("the closing `{}` is missing", char::from(closer)),
                    ));
                }
                read(parser)?;
            }
            parser.at += 1;
            Ok(())
        })
    }
}
