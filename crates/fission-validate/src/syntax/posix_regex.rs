//! Whether Go's `regexp.CompilePOSIX` takes a pattern. The `regex` crate's dialect differs both ways.

const MOST_REPEATS: u64 = 1000;
const CLASS_NAMES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

pub(crate) fn is_posix_regex(pattern: &str) -> bool {
    Scanner { rest: pattern }.expression().is_some()
}

/// Each method gives `None` for a syntax error.
struct Scanner<'a> {
    rest: &'a str,
}

impl Scanner<'_> {
    fn expression(&mut self) -> Option<()> {
        let mut open_groups = 0_usize;
        let mut has_operand = false;
        while let Some(letter) = self.next() {
            match letter {
                '(' => open_groups += 1,
                ')' => open_groups = open_groups.checked_sub(1)?,
                '*' | '+' | '?' if !has_operand => return None,
                '{' if self.repeat()? && !has_operand => return None,
                '[' => self.class()?,
                '\\' => self.escape().map(drop)?,
                _ => {}
            }
            has_operand = !matches!(letter, '(' | '|');
        }
        (open_groups == 0).then_some(())
    }

    fn next(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    /// Whether a count such as `2,5}` follows. Any other brace is plain text.
    fn repeat(&self) -> Option<bool> {
        let after_bounds = self
            .rest
            .trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',');
        let bounds = &self.rest[..self.rest.len() - after_bounds.len()];
        let (low, high) = match bounds.split_once(',') {
            Some((low, "")) => (low, low),
            Some(both) => both,
            None => (bounds, bounds),
        };
        let is_count = |digits: &str| {
            digits == "0" || !(digits.is_empty() || digits.starts_with('0') || digits.contains(','))
        };
        if !(after_bounds.starts_with('}') && is_count(low) && is_count(high)) {
            return Some(false);
        }
        let (low, high): (u64, u64) = (low.parse().ok()?, high.parse().ok()?);
        (low <= high && high <= MOST_REPEATS).then_some(true)
    }

    fn class(&mut self) -> Option<()> {
        self.skip("^");
        let mut is_first = true;
        while is_first || !self.skip("]") {
            if !is_first && self.rest.starts_with('-') && !self.rest.starts_with("-]") {
                return None;
            }
            is_first = false;
            self.class_item()?;
        }
        Some(())
    }

    fn class_item(&mut self) -> Option<()> {
        if let Some((name, rest)) = self
            .rest
            .strip_prefix("[:")
            .and_then(|named| named.split_once(":]"))
        {
            self.rest = rest;
            return CLASS_NAMES
                .contains(&name.strip_prefix('^').unwrap_or(name))
                .then_some(());
        }
        let low = self.class_character()?;
        let is_range = !self.rest.starts_with("-]") && self.skip("-");
        (!is_range || low <= self.class_character()?).then_some(())
    }

    fn class_character(&mut self) -> Option<u32> {
        match self.next()? {
            '\\' => self.escape(),
            letter => Some(letter.into()),
        }
    }

    /// The code point after a backslash. POSIX has no `\d`, `\w` or back references.
    fn escape(&mut self) -> Option<u32> {
        let is_octal = |letter: char| letter.is_digit(8);
        match self.next()? {
            letter if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Some(letter.into()),
            letter if letter == '0' || (is_octal(letter) && self.rest.starts_with(is_octal)) => {
                let more = self
                    .rest
                    .chars()
                    .take(2)
                    .take_while(|&digit| is_octal(digit))
                    .count();
                let digits = format!("{letter}{}", &self.rest[..more]);
                self.rest = &self.rest[more..];
                u32::from_str_radix(&digits, 8).ok()
            }
            'x' => {
                let (digits, rest) = if self.skip("{") {
                    self.rest.split_once('}')?
                } else {
                    self.rest.split_at_checked(2)?
                };
                self.rest = rest;
                u32::from_str_radix(digits, 16)
                    .ok()
                    .filter(|&code| code <= char::MAX.into() && !digits.starts_with('+'))
            }
            letter => "abtnvfr"
                .chars()
                .zip(7..)
                .find(|&(name, _)| name == letter && name != 'b')
                .map(|(_, code)| code),
        }
    }
}
