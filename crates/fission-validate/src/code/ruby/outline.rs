//! Parses one Ruby file, and keeps what loading it would define and require.

use std::collections::HashSet;
use std::sync::Arc;

use ruby_prism::{self as prism, DefNode, Node, Visit};

use super::method::{self, Method};
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::source::{Source, is_listed};
use crate::codes;

/// A method defined in one of these is visible to the server, which is a module.
const SHARED_CLASSES: &str = "Object BasicObject Module Specializer";

/// Calls that may define any method.
const DEFINERS: &str = "define_method define_singleton_method alias_method eval class_eval module_eval instance_eval \
    def_delegator def_delegators send __send__ public_send load";

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    /// The problems that stop the file from compiling.
    pub(super) findings: Vec<Finding>,
    /// The plain top-level methods, each with the calls that it always makes.
    pub(super) methods: Vec<(Method, Vec<Step>)>,
    /// The top-level methods that the file may define or replace in some other way.
    pub(super) other_names: HashSet<String>,
    pub(super) defines_dynamically: bool,
    /// The calls that the top level always makes.
    pub(super) steps: Vec<Step>,
}

/// A call that has no receiver and is outside any branch or block.
pub(super) struct Step {
    pub(super) name: String,
    /// Its first argument, if that is a plain string.
    pub(super) argument: Option<String>,
    pub(super) offset: usize,
}

pub(super) fn parse(source: Source) -> Outline {
    let source = Arc::new(source);
    let options = prism::Options::default()
        .version(prism::Version::CRuby3_4)
        .build();
    let parsed = prism::parse_with_options(&source.bytes, &options);
    let mut outline = Outline {
        source: Arc::clone(&source),
        findings: Vec::new(),
        methods: Vec::new(),
        other_names: HashSet::new(),
        defines_dynamically: parsed.is_failure(),
        steps: Vec::new(),
    };
    if let Some(program) = parsed
        .node()
        .as_program_node()
        .filter(|_| parsed.is_success())
    {
        program
            .statements()
            .body()
            .iter()
            .for_each(|statement| outline.define(&statement));
        outline.steps = steps(Some(program.statements().as_node()));
        return outline;
    }
    let (problem, certain) = match prism::parse(&source.bytes).is_success() {
        true => (codes::SYNTAX_UNSUPPORTED, Certain::OnCurrentImage),
        false => (codes::SYNTAX_ERROR, Certain::Everywhere),
    };
    let errors = parsed
        .errors()
        .map(|error| (error.location().start() as usize, text(error.message())));
    outline.findings = first_of_each_line(&source, errors, |message| {
        let help = "correct the syntax; the runtime is Ruby 3.4";
        Finding::new(problem, message, help).certain(certain)
    });
    outline
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The steps of a body, up to where it may return. A body with a `rescue` or an `ensure` has none.
fn steps(body: Option<Node<'_>>) -> Vec<Step> {
    let Some(list) = body.as_ref().and_then(Node::as_statements_node) else {
        return Vec::new();
    };
    let stays = |statement: &Node<'_>| {
        statement.as_def_node().is_some()
            || !text(statement.location().as_slice()).contains("return")
    };
    let step = |statement: Node<'_>| {
        let call = statement
            .as_call_node()
            .filter(|call| call.receiver().is_none())?;
        let first = call.arguments().and_then(|list| list.arguments().first());
        Some(Step {
            name: text(call.name().as_slice()),
            argument: first.and_then(|first| {
                first
                    .as_string_node()
                    .map(|string| text(string.unescaped()))
            }),
            offset: call.location().start() as usize,
        })
    };
    list.body()
        .iter()
        .take_while(stays)
        .filter_map(step)
        .collect()
}

impl Outline {
    fn define(&mut self, statement: &Node<'_>) {
        // `private def name` defines the method as surely as the `def` alone.
        let visibility = statement
            .as_call_node()
            .filter(|call| is_listed("private public", &text(call.name().as_slice())));
        let inner = visibility.and_then(|call| call.arguments()?.arguments().first());
        match inner.as_ref().unwrap_or(statement).as_def_node() {
            Some(method) if method.receiver().is_none() => {
                self.defines_dynamically |= method.name().as_slice() == b"respond_to_missing?";
                self.methods
                    .push((method::describe(&method), steps(method.body())));
            }
            Some(_) => {}
            None => self.visit(statement),
        }
    }
}

/// Records every name that a statement may give to a top-level method.
impl<'a> Visit<'a> for Outline {
    fn visit_class_node(&mut self, node: &prism::ClassNode<'a>) {
        if is_listed(SHARED_CLASSES, &text(node.name().as_slice())) {
            prism::visit_class_node(self, node);
        }
    }

    fn visit_def_node(&mut self, node: &DefNode<'a>) {
        self.other_names.insert(text(node.name().as_slice()));
    }

    /// As in `alias name other` and `memoize :name`.
    fn visit_symbol_node(&mut self, node: &prism::SymbolNode<'a>) {
        self.other_names.insert(text(node.unescaped()));
    }

    fn visit_call_node(&mut self, node: &prism::CallNode<'a>) {
        self.defines_dynamically |= is_listed(DEFINERS, &text(node.name().as_slice()));
        prism::visit_call_node(self, node);
    }
}
