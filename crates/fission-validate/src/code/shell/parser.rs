//! Parses the grammar of BusyBox's `sh`: that of POSIX, with `function`, `[[` and a few redirections.

use super::words::Word;
use crate::code::source::is_listed;

/// Far beyond real scripts, and well within any thread's stack.
const DEEPEST: usize = 64;

/// The keywords that end a list of commands.
const CLOSERS: &str = "then elif else fi do done esac }";

pub(super) enum Node {
    Simple(Vec<Word>),
    /// A list of commands or a pipeline. Its status is that of the last command.
    Sequence(Vec<Node>),
    /// `a && b`, and longer such chains.
    All(Vec<Node>),
    /// Commands that may not all run, or whose status is not passed on.
    Optional(Vec<Node>),
    Function(String, Box<Node>),
}

pub(super) enum Stop {
    Syntax { offset: usize, message: String },
    TooDeep,
}

pub(super) type Step<T> = Result<T, Stop>;

/// The commands of a script, up to the point where it could not be read any further.
pub(super) fn parse(code: &[u8]) -> (Vec<Node>, Option<Stop>) {
    let mut parser = Parser {
        code,
        at: 0,
        depth: 0,
        here_documents: Vec::new(),
    };
    let mut commands = Vec::new();
    let outcome = parser.commands(&mut commands).and_then(|()| {
        if parser.rest().is_empty() {
            Ok(())
        } else {
            Err(parser.unexpected("a command"))
        }
    });
    (commands, outcome.err())
}

pub(super) struct Parser<'a> {
    pub(super) code: &'a [u8],
    pub(super) at: usize,
    depth: usize,
    /// The terminators of the here-documents that start on the next line, and whether tabs are stripped.
    pub(super) here_documents: Vec<(String, bool)>,
}

impl Parser<'_> {
    pub(super) fn error_at(&self, offset: usize, message: impl Into<String>) -> Stop {
        Stop::Syntax {
            offset,
            message: message.into(),
        }
    }

    fn unexpected(&mut self, expected: &str) -> Stop {
        let found = match (self.peek_operator(), self.peek_keyword()) {
            (Some(found), _) => format!("`{found}`"),
            (None, "") if self.rest().is_empty() => "the end of the file".to_owned(),
            (None, "") => "the end of the line".to_owned(),
            (None, found) => format!("`{}`", found.replace('\r', "\\r")),
        };
        self.error_at(self.at, format!("expected {expected}, and found {found}"))
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        if self.depth >= DEEPEST {
            return Err(Stop::TooDeep);
        }
        self.depth += 1;
        let outcome = read(self);
        self.depth -= 1;
        outcome
    }

    fn operator(&mut self, wanted: &str) -> bool {
        let is_next = self.peek_operator() == Some(wanted);
        self.at += if is_next { wanted.len() } else { 0 };
        is_next
    }

    fn keyword(&mut self, wanted: &str) -> bool {
        let is_next = self.peek_keyword() == wanted;
        self.at += if is_next { wanted.len() } else { 0 };
        is_next
    }

    pub(super) fn expect_operator(&mut self, wanted: &str) -> Step<()> {
        if self.operator(wanted) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{wanted}`")))
        }
    }

    fn expect_keyword(&mut self, wanted: &str) -> Step<()> {
        if self.keyword(wanted) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{wanted}`")))
        }
    }

    fn expect_word(&mut self) -> Step<Word> {
        self.word()?.ok_or_else(|| self.unexpected("a word"))
    }

    fn is_at_end_of_list(&mut self) -> bool {
        self.skip_lines();
        self.rest().is_empty()
            || matches!(self.peek_operator(), Some(")" | ";;"))
            || is_listed(CLOSERS, self.peek_keyword())
    }

    fn commands(&mut self, commands: &mut Vec<Node>) -> Step<()> {
        while !self.is_at_end_of_list() {
            let command = self.chain()?;
            let is_background = self.operator("&");
            if !is_background
                && !self.operator(";")
                && !self.rest().starts_with(b"\n")
                && !self.is_at_end_of_list()
            {
                return Err(self.unexpected("the end of the command"));
            }
            commands.push(if is_background {
                Node::Optional(vec![command])
            } else {
                command
            });
        }
        Ok(())
    }

    pub(super) fn list(&mut self) -> Step<Node> {
        let mut commands = Vec::new();
        self.nested(|parser| parser.commands(&mut commands))?;
        Ok(Node::Sequence(commands))
    }

    /// A list that may not be empty.
    fn body(&mut self) -> Step<Node> {
        if self.is_at_end_of_list() {
            Err(self.unexpected("a command"))
        } else {
            self.list()
        }
    }

    fn chain(&mut self) -> Step<Node> {
        let first = self.pipeline()?;
        let (mut rest, mut has_or) = (Vec::new(), false);
        while let Some(operator @ ("&&" | "||")) = self.peek_operator() {
            self.operator(operator);
            has_or |= operator == "||";
            self.skip_lines();
            rest.push(self.pipeline()?);
        }
        if rest.is_empty() {
            return Ok(first);
        }
        rest.insert(0, first);
        Ok(if has_or {
            Node::Optional(rest)
        } else {
            Node::All(rest)
        })
    }

    fn pipeline(&mut self) -> Step<Node> {
        let is_negated = self.keyword("!");
        let mut stages = vec![self.command()?];
        while self.operator("|") {
            self.skip_lines();
            stages.push(self.command()?);
        }
        let Some(last) = stages.pop() else {
            return Ok(Node::Sequence(stages));
        };
        let pipeline = if stages.is_empty() {
            last
        } else {
            Node::Sequence(vec![Node::Optional(stages), last])
        };
        Ok(if is_negated {
            Node::Optional(vec![pipeline])
        } else {
            pipeline
        })
    }

    fn command(&mut self) -> Step<Node> {
        let node = if self.operator("(") {
            let body = self.body()?;
            self.expect_operator(")").map(|()| body)?
        } else if self.keyword("{") {
            let body = self.body()?;
            self.expect_keyword("}").map(|()| body)?
        } else if self.keyword("if") {
            self.choice()?
        } else if self.keyword("while") || self.keyword("until") {
            Node::Optional(vec![self.body()?, self.loop_body()?])
        } else if self.keyword("for") {
            self.each()?
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("function") {
            let name = self.expect_word()?;
            return self.function(name);
        } else if is_listed(CLOSERS, self.peek_keyword()) {
            return Err(self.unexpected("a command"));
        } else {
            return self.simple();
        };
        while self.redirection()? {}
        Ok(node)
    }

    fn choice(&mut self) -> Step<Node> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.keyword("elif") {
            parts.push(self.body()?);
            self.expect_keyword("then")?;
            parts.push(self.body()?);
        }
        if self.keyword("else") {
            parts.push(self.body()?);
        }
        self.expect_keyword("fi").map(|()| Node::Optional(parts))
    }

    fn loop_body(&mut self) -> Step<Node> {
        self.expect_keyword("do")?;
        let body = self.body()?;
        self.expect_keyword("done").map(|()| body)
    }

    fn each(&mut self) -> Step<Node> {
        let mut parts = self.expect_word()?.substitutions;
        self.skip_lines();
        if self.keyword("in") {
            while let Some(word) = self.word()? {
                parts.extend(word.substitutions);
            }
        }
        self.operator(";");
        self.skip_lines();
        parts.push(self.loop_body()?);
        Ok(Node::Optional(parts))
    }

    fn case(&mut self) -> Step<Node> {
        let mut parts = self.expect_word()?.substitutions;
        self.skip_lines();
        self.expect_keyword("in")?;
        self.skip_lines();
        while !self.keyword("esac") {
            self.operator("(");
            self.expect_word()?;
            while self.operator("|") {
                self.expect_word()?;
            }
            self.expect_operator(")")?;
            parts.push(self.list()?);
            if self.peek_keyword() != "esac" {
                self.expect_operator(";;")?;
            }
            self.skip_lines();
        }
        Ok(Node::Optional(parts))
    }

    fn function(&mut self, name: Word) -> Step<Node> {
        if self.operator("(") {
            self.expect_operator(")")?;
        }
        self.skip_lines();
        Ok(Node::Function(
            name.raw,
            Box::new(self.nested(Self::command)?),
        ))
    }

    fn simple(&mut self) -> Step<Node> {
        let mut words: Vec<Word> = Vec::new();
        let (start, mut is_in_test) = (self.at, false);
        loop {
            // Inside `[[ ]]`, these join tests and not commands.
            if self.redirection()? || (is_in_test && (self.operator("&&") || self.operator("||"))) {
                continue;
            }
            let Some(word) = self.word()? else { break };
            is_in_test = word.raw == "[[" || (is_in_test && word.raw != "]]");
            if words.is_empty() && !word.is_assignment() && self.peek_operator() == Some("(") {
                return self.function(word);
            }
            words.push(word);
        }
        if self.at == start || self.peek_operator() == Some("(") {
            return Err(self.unexpected(if words.is_empty() {
                "a command"
            } else {
                "a word"
            }));
        }
        Ok(Node::Simple(words))
    }

    /// Reads one redirection, and returns whether there was one.
    fn redirection(&mut self) -> Step<bool> {
        self.skip_blanks();
        let digits = self
            .rest()
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        let start = self.at;
        self.at += if matches!(self.rest().get(digits), Some(b'<' | b'>')) {
            digits
        } else {
            0
        };
        let Some(operator) = self
            .peek_operator()
            .filter(|operator| operator.contains(['<', '>']))
        else {
            self.at = start;
            return Ok(false);
        };
        self.at += operator.len();
        let target = self.expect_word()?;
        if operator.starts_with("<<") {
            self.here_documents
                .push((target.raw.replace(['"', '\'', '\\'], ""), operator == "<<-"));
        }
        Ok(true)
    }
}
