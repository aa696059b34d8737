//! Keeps deeply nested code from overflowing a parser's stack.
//!
//! There are two measures. [`depth`] skips strings and comments, so it is a close estimate but can be too low. It
//! rejects absurd input quickly. [`Census`] counts every token, so it is a safe upper bound. It sizes the stack, whose
//! pages cost nothing until they are used. If the system refuses that much, [`cautious_depth`] sizes the stack.

/// The extra stack that a parser can use for each bracket, in an unoptimised build.
const STACK_PER_BRACKET: usize = 10 << 10;
const STACK_BASE: usize = 2 << 20;

const BRACKET_DEPTH: usize = 10;

/// How a language writes comments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comments {
    Hash,
    Slashes,
}

/// Small enough that a count within one chunk fits a byte.
const CHUNK: usize = 192;

fn count(flags: impl Iterator<Item = bool>) -> usize {
    flags.map(u8::from).fold(0, u8::wrapping_add).into()
}

fn is_word(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    is_letter | byte.is_ascii_digit() | (byte == b'_') | !byte.is_ascii()
}

/// Counts the tokens that could each add a level to the syntax tree, including those in strings and comments.
pub(super) struct Census {
    tokens: usize,
    brackets: usize,
}

impl Census {
    pub(super) fn of(code: &[u8]) -> Self {
        let (mut tokens, mut brackets) = (1, 0);
        let following = code.get(1..).unwrap_or_default();
        // Counts that fit a byte, without branches, are what the compiler turns into vector code.
        for (bytes, next) in code
            .chunks(CHUNK)
            .zip(following.chunks(CHUNK).chain([&[][..]]))
        {
            let pairs = bytes.iter().zip(next);
            let word_starts = pairs.map(|(byte, next)| !is_word(*byte) & is_word(*next));
            let operators = bytes.iter().map(|&byte| {
                !is_word(byte) & (byte > b' ') & (byte != b',') & (byte != b';') & (byte != b')')
            });
            let opening =
                (bytes.iter()).map(|&byte| (byte == b'(') | (byte == b'[') | (byte == b'{'));
            tokens += count(word_starts) + count(operators);
            brackets += count(opening);
        }
        Self { tokens, brackets }
    }

    /// The highest counts that code of this length could have.
    pub(super) fn at_most(bytes: usize) -> Self {
        Self {
            tokens: bytes.saturating_add(1),
            brackets: bytes,
        }
    }

    /// A stack that suffices to parse, walk and drop any tree that the code could make.
    pub(super) fn stack_needed(&self, per_token: usize) -> usize {
        let for_tokens = self.tokens.saturating_mul(per_token);
        STACK_BASE
            .saturating_add(for_tokens)
            .saturating_add(self.brackets.saturating_mul(STACK_PER_BRACKET))
    }

    /// Whether there is enough code to reach a [`depth`] beyond `limit`.
    pub(super) fn could_exceed(&self, limit: usize) -> bool {
        self.brackets
            .saturating_mul(BRACKET_DEPTH)
            .saturating_add(self.tokens)
            > limit
    }
}

/// An estimate of how deep the syntax tree of `code` goes.
pub(super) fn depth(code: &[u8], comments: Comments) -> usize {
    let mut enclosing = Vec::new();
    let (mut base, mut current, mut deepest) = (0, 0, 0);
    let mut ends_operand = false;
    let mut rest = code;
    while let [byte, tail @ ..] = rest {
        let comment = comment_length(rest, comments);
        if comment > 0 {
            rest = rest.get(comment..).unwrap_or_default();
            continue;
        }
        let mut length = 1;
        match byte {
            b' ' | b'\t' | b'\r' => {}
            // A line break ends a chain unless an operator on either side carries it on.
            b'\n'
                if ends_operand
                    && tail
                        .trim_ascii_start()
                        .first()
                        .is_none_or(|next| !b".+-*|&?:".contains(next)) =>
            {
                current = base;
            }
            b'\n' => {}
            b',' | b';' => current = base,
            b'(' | b'[' | b'{' => {
                enclosing.push((base, current + 1));
                current += BRACKET_DEPTH;
                base = current;
            }
            b')' | b']' | b'}' => (base, current) = enclosing.pop().unwrap_or_default(),
            b'"' | b'\'' => length = string_length(rest, *byte),
            _ if is_word(*byte) => {
                length = rest.iter().take_while(|byte| is_word(**byte)).count();
                current += 1;
            }
            _ => current += 1,
        }
        if byte.is_ascii_whitespace() {
            length = 1 + if *byte == b'\n' {
                tail.len() - tail.trim_ascii_start().len()
            } else {
                0
            };
        } else {
            ends_operand = is_word(*byte) || b")]}\"'".contains(byte);
        }
        deepest = deepest.max(current);
        rest = rest.get(length..).unwrap_or_default();
    }
    deepest
}

/// [`depth`], raised by what it can miss: chains of `else`, and code that it takes for a string or a comment.
pub(super) fn cautious_depth(code: &[u8], comments: Comments) -> usize {
    let bare: Vec<_> = code
        .iter()
        .map(|&byte| if b"\"'#/".contains(&byte) { b'+' } else { byte })
        .collect();
    let branches = code
        .windows(3)
        .filter(|start| matches!(*start, b"els" | b"eli"))
        .count();
    depth(code, comments).max(depth(&bare, comments)) + branches
}

fn comment_length(code: &[u8], comments: Comments) -> usize {
    match (comments, code) {
        (Comments::Hash, [b'#', ..]) | (Comments::Slashes, [b'/', b'/', ..]) => {
            code.iter().take_while(|byte| **byte != b'\n').count()
        }
        (Comments::Slashes, [b'/', b'*', body @ ..]) => body
            .windows(2)
            .position(|pair| pair == b"*/")
            .map_or(code.len(), |end| end + 4),
        _ => 0,
    }
}

/// A string without triple quotes is assumed to end with its line, so that a stray quote hides little.
fn string_length(code: &[u8], quote: u8) -> usize {
    let triple = [quote; 3];
    if let Some(body) = code.strip_prefix(&triple) {
        return body
            .windows(3)
            .position(|window| window == triple)
            .map_or(code.len(), |end| end + 6);
    }
    let mut index = 1;
    while let Some(&byte) = code.get(index) {
        match byte {
            b'\n' => return index,
            b'\\' => index += 2,
            _ if byte == quote => return index + 1,
            _ => index += 1,
        }
    }
    code.len()
}

#[test]
fn the_census_counts_alike_wherever_a_chunk_ends() {
    for spaces in 1..=2 * CHUNK {
        let code = " ".repeat(spaces) + &"f(é_1, [Z]) @".repeat(CHUNK);
        let census = Census::of(code.as_bytes());
        assert_eq!((census.tokens, census.brackets), (1 + 7 * CHUNK, 2 * CHUNK));
    }
}
