//! Finds the commands of a script that the runtime could not start, and whether that fails the call.

use std::collections::HashSet;
use std::sync::Arc;

use super::parser::{Node, Stop, parse};
use super::words::Word;
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::Inspection;
use crate::code::paths;
use crate::code::source::{Source, is_listed};
use crate::codes;

const BUILTINS: &str = ". : [ [[ alias bg break cd chdir command continue echo eval exec exit export \
    false fg getopts hash help history jobs kill let local printf pwd read readonly return set shift \
    source test times trap true type ulimit umask unalias unset wait";

/// Programs that scripts often use, but that the image does not have.
const ABSENT_PROGRAMS: &str = "bash curl jq node perl php python python3 ruby";

const WRONG_FOLDER: &str =
    "the script does not start in its own folder: begin it with `cd \"${0%/*}\"`";

pub(super) fn check(inspection: &Inspection<'_>, source: &Arc<Source>) {
    let (statements, stop) = parse(&source.bytes);
    let script = Script::new(inspection, source, &statements);
    let fatal = script.fatal_command(&statements, stop.is_none());
    let may_leave = statements.iter().any(may_leave);
    match stop {
        Some(Stop::TooDeep) => inspection.report(
            Finding::not_checked("the script", "it nests too deeply", "flatten it")
                .in_file(&source.path),
        ),
        // The shell parses one command at a time, so it may exit before it reaches the mistake.
        Some(Stop::Syntax { offset, message }) => {
            let finding = Finding::new(codes::SYNTAX_ERROR, message, script.syntax_advice())
                .certain(Certain::OnCurrentImage);
            inspection.report(
                finding
                    .at(source, offset)
                    .doubtful_if(may_leave || script.uses("alias")),
            );
        }
        None => {}
    }
    if let Some(file) = sourced_from_own_folder(&statements)
        && !script.changes_folder
        && file
            .value
            .as_deref()
            .is_some_and(|path| path.starts_with("../") || script.is_shipped_anywhere(path))
    {
        let message = format!("the shell cannot open `{}`", file.raw.escape_debug());
        inspection.report(
            Finding::new(codes::IMPORT_NOT_FOUND, message, WRONG_FOLDER)
                .at(source, file.offset)
                .certain(Certain::OnFissionImages),
        );
    }
    // If the script is in another language, every line would be reported.
    let is_foreign = script.foreign_interpreter.is_some();
    for command in &script.commands {
        let is_fatal = fatal.is_some_and(|fatal| fatal.offset == command.offset);
        if let Some(finding) = script
            .not_found(command)
            .filter(|_| is_fatal || !is_foreign)
        {
            inspection.report(
                finding
                    .at(source, command.offset)
                    .certain(Certain::OnCurrentImage)
                    .doubtful_if(!is_fatal),
            );
        } else if is_fatal {
            let finding = Finding::new(
                codes::HANDLER_ABORTS,
                "the script always ends in failure here, which the runtime answers with 500",
                "end it with status 0",
            );
            inspection.report(finding.at(source, command.offset));
        }
    }
}

fn children(node: &Node) -> Vec<&Node> {
    match node {
        Node::Simple(words) => words.iter().flat_map(|word| &word.substitutions).collect(),
        Node::Sequence(nodes) | Node::All(nodes) | Node::Optional(nodes) => nodes.iter().collect(),
        Node::Function(_, body) => vec![body],
    }
}

fn descendants<'a>(roots: impl IntoIterator<Item = &'a Node>) -> impl Iterator<Item = &'a Node> {
    let mut waiting: Vec<_> = roots.into_iter().collect();
    std::iter::from_fn(move || waiting.pop().inspect(|node| waiting.extend(children(node))))
}

/// The words of a simple command, past its assignments.
fn arguments(node: &Node) -> &[Word] {
    let Node::Simple(words) = node else {
        return &[];
    };
    words
        .get(words.iter().take_while(|word| word.is_assignment()).count()..)
        .unwrap_or_default()
}

/// The word that names what a simple command runs.
fn program(node: &Node) -> Option<&Word> {
    match arguments(node) {
        [first, second, ..] if first.raw == "exec" && !second.raw.starts_with('-') => Some(second),
        words => words.first(),
    }
}

fn may_leave(statement: &Node) -> bool {
    descendants([statement]).any(|node| match arguments(node) {
        [first, status] if first.raw == "exit" => !is_failure(status),
        [only] if only.raw == "exec" => false,
        [first, ..] => first
            .value
            .as_deref()
            .is_none_or(|name| is_listed("exit exec return trap eval . source", name)),
        [] => false,
    })
}

fn may_set_path(node: &Node) -> bool {
    let names_path = |word: &Word| {
        let name = word.raw.split('=').next().unwrap_or_default();
        name.trim_matches(['"', '\'']) == "PATH"
            || word.raw.contains("{PATH:=")
            || word.raw.contains("{PATH=")
    };
    matches!(node, Node::Simple(words) if words.iter().any(names_path))
}

/// The file of a `. ./file` that always runs. That fails, because scripts start in the server's folder.
fn sourced_from_own_folder(statements: &[Node]) -> Option<&Word> {
    let first = statements.iter().find(|statement| may_leave(statement))?;
    match arguments(first) {
        [command, file, ..] if is_listed(". source", &command.raw) => Some(file).filter(|file| {
            file.value
                .as_ref()
                .is_some_and(|path| path.starts_with("./") || path.starts_with("../"))
        }),
        _ => None,
    }
}

fn is_failure(status: &Word) -> bool {
    status.raw.parse::<u8>().is_ok_and(|status| status != 0)
}

struct Script<'a> {
    inspection: &'a Inspection<'a>,
    /// The interpreter in the `#!` line, if it is not a shell.
    foreign_interpreter: Option<&'a str>,
    has_carriage_returns: bool,
    may_ignore_errors: bool,
    commands: Vec<&'a Word>,
    functions: HashSet<&'a str>,
    sets_path: bool,
    changes_folder: bool,
    /// The script may install programs, or define commands that cannot be seen.
    is_open: bool,
}

impl<'a> Script<'a> {
    fn new(inspection: &'a Inspection<'a>, source: &'a Source, statements: &'a [Node]) -> Self {
        let functions = descendants(statements).filter_map(|node| {
            if let Node::Function(name, _) = node {
                Some(name.as_str())
            } else {
                None
            }
        });
        let mut script = Self {
            inspection,
            foreign_interpreter: source.interpreter().filter(|name| !name.ends_with("sh")),
            has_carriage_returns: source.bytes.contains(&b'\r'),
            may_ignore_errors: source.text().contains("set +"),
            commands: descendants(statements).filter_map(program).collect(),
            functions: functions.collect(),
            sets_path: descendants(statements).any(may_set_path),
            changes_folder: false,
            is_open: false,
        };
        script.changes_folder = script.uses("cd");
        script.is_open = [".", "source", "eval", "alias", "apk"]
            .iter()
            .any(|name| script.uses(name));
        script
    }

    fn uses(&self, name: &str) -> bool {
        self.commands
            .iter()
            .any(|command| paths::file_name(&command.raw) == name)
    }

    fn is_shipped_anywhere(&self, name: &str) -> bool {
        self.inspection.namesake(name).is_some()
    }

    fn syntax_advice(&self) -> String {
        match self.foreign_interpreter {
            Some(name) => {
                format!("the runtime ignores the `#!` line and runs `/bin/sh`: use an environment for {name}")
            }
            None if self.has_carriage_returns => "save the file with LF line endings".to_owned(),
            None => {
                "correct the syntax; the runtime runs BusyBox's `sh`, which has no arrays, `<<<` or `for ((`".to_owned()
            }
        }
    }

    /// The command with which the script is sure to fail: the last that runs, or one after `set -e`.
    fn fatal_command(&self, statements: &'a [Node], is_whole: bool) -> Option<&'a Word> {
        let mut stops_on_error = false;
        for (index, statement) in statements.iter().enumerate() {
            let is_last = may_leave(statement) || (is_whole && index + 1 == statements.len());
            if is_last || (stops_on_error && !matches!(statement, Node::All(_))) {
                let failing = self
                    .failing(statement)
                    .filter(|_| matches!(statement, Node::Simple(_)) || !may_leave(statement));
                if is_last || failing.is_some() {
                    return failing;
                }
            }
            if let [name, options, ..] = arguments(statement)
                && name.raw == "set"
            {
                stops_on_error = options.raw.starts_with("-e") && !self.may_ignore_errors;
            }
        }
        None
    }

    /// The command that is sure to give `node` a failing status.
    fn failing(&self, node: &'a Node) -> Option<&'a Word> {
        match (node, arguments(node)) {
            (_, [first, status]) if first.raw == "exit" => is_failure(status).then_some(first),
            (Node::Simple(words), []) => {
                let assignment = words.last().filter(|word| !word.raw.contains("${"))?;
                self.failing(assignment.substitutions.last()?)
            }
            (Node::Sequence(nodes), _) => self.failing(nodes.last()?),
            (Node::All(nodes), _) => nodes.iter().find_map(|node| self.failing(node)),
            _ => program(node).filter(|command| self.not_found(command).is_some()),
        }
    }

    fn not_found(&self, command: &Word) -> Option<Finding> {
        let name = command.value.as_deref().filter(|name| {
            !self.is_open && !is_listed(BUILTINS, name) && !self.functions.contains(name)
        })?;
        let shipped = self
            .inspection
            .contents
            .entry(name)
            .filter(|_| self.inspection.has_file(name));
        let is_shipped_anywhere = || self.is_shipped_anywhere(name);
        let help = match shipped {
            _ if self.foreign_interpreter.is_some() || name.ends_with('\r') && !name.contains("#!") => {
                self.syntax_advice()
            }
            _ if is_listed(ABSENT_PROGRAMS, paths::file_name(name)) && !is_shipped_anywhere() => {
                "the image does not have it: ship a static build in the archive, or use an image of your own".to_owned()
            }
            _ if name.starts_with("./") && !self.changes_folder && is_shipped_anywhere() => WRONG_FOLDER.to_owned(),
            _ if name.contains('/') || self.sets_path => return None,
            Some(entry) if entry.is_executable() => return None,
            Some(_) => format!("make it executable: `chmod +x {name}`"),
            None => {
                "the runtime's PATH holds no system folder: begin the script with `PATH=/usr/bin:/bin:$PATH`".to_owned()
            }
        };
        Some(Finding::new(
            codes::COMMAND_NOT_FOUND,
            format!("the shell cannot run `{}`", name.escape_debug()),
            help,
        ))
    }
}
