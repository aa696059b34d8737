//! Translates Go's regular expressions, which routes use, into the syntax of the `regex` crate.
//!
//! Go reads some text literally that the crate rejects or treats as syntax, such as the `-` of `[\w-.]`. A pattern that
//! Go rejects is passed on unchanged.

pub(crate) fn from_go(pattern: &str) -> String {
    let mut reader = Reader {
        rest: pattern,
        written: String::new(),
    };
    while !reader.rest.is_empty() {
        reader.term();
    }
    reader.written
}

/// Go's shorthand classes match only ASCII, while those of the `regex` crate match Unicode.
const CLASSES: [(&str, &str); 6] = [
    (r"\d", "[0-9]"),
    (r"\D", "[^0-9]"),
    (r"\w", "[0-9A-Za-z_]"),
    (r"\W", "[^0-9A-Za-z_]"),
    (r"\s", r"[\t\n\f\r ]"),
    (r"\S", r"[^\t\n\f\r ]"),
];

struct Reader<'a> {
    rest: &'a str,
    written: String,
}

impl Reader<'_> {
    fn term(&mut self) {
        if let Some(quoted) = self.rest.strip_prefix(r"\Q") {
            let (text, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            self.written += &regex::escape(text);
            self.rest = rest;
        } else if self.copy("[") {
            self.class();
        } else if self.is_at_count() {
            self.copy_through("}");
        } else if !self.named_class() {
            self.character(|sign| sign == '{');
        }
    }

    /// Whether `{2}`, `{2,}` or `{2,5}` follows.
    fn is_at_count(&self) -> bool {
        let is_number = |text: &str| {
            text.parse::<u32>()
                .is_ok_and(|number| number.to_string() == text)
        };
        let braced = self
            .rest
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'));
        braced.is_some_and(|(count, _)| {
            let (least, most) = count.split_once(',').unwrap_or((count, ""));
            is_number(least) && (most.is_empty() || is_number(most))
        })
    }

    fn class(&mut self) {
        self.copy("^");
        // The first member may be `]`.
        while !self.rest.is_empty() {
            if self.rest.starts_with("[:") && self.rest.contains(":]") {
                self.copy_through(":]");
            } else if !self.named_class() {
                self.character(|_| true);
                if !self.rest.starts_with("-]") && self.copy("-") {
                    self.character(|_| true);
                }
            }
            if self.copy("]") {
                return;
            }
        }
    }

    fn named_class(&mut self) -> bool {
        for (name, members) in CLASSES {
            if let Some(rest) = self.rest.strip_prefix(name) {
                self.written += members;
                self.rest = rest;
                return true;
            }
        }
        let is_unicode = self.copy(r"\p") || self.copy(r"\P");
        if is_unicode && self.rest.starts_with('{') {
            self.copy_through("}");
        } else if is_unicode {
            self.character(|_| false);
        }
        is_unicode
    }

    /// One character, which may be written as an escape.
    fn character(&mut self, is_plain: impl Fn(char) -> bool) {
        if self.rest.starts_with(r"\x{") {
            return self.copy_through("}");
        }
        let mut signs = self.rest.chars();
        match signs.next() {
            Some('\\') => match signs.next() {
                Some(sign @ ('<' | '>')) => self.written.push(sign),
                next => self.written.extend(['\\'].into_iter().chain(next)),
            },
            Some(sign) if is_plain(sign) => self.written += &regex::escape(&sign.to_string()),
            sign => self.written.extend(sign),
        }
        self.rest = signs.as_str();
    }

    fn copy(&mut self, text: &str) -> bool {
        let is_next = self.rest.starts_with(text);
        if is_next {
            self.copy_through(text);
        }
        is_next
    }

    fn copy_through(&mut self, end: &str) {
        let length = self
            .rest
            .find(end)
            .map_or(self.rest.len(), |at| at + end.len());
        let (copied, rest) = self.rest.split_at(length);
        self.written += copied;
        self.rest = rest;
    }
}
