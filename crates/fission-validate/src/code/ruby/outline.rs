//! Parses one Ruby file, and keeps what loading it would define and require.

use std::collections::HashSet;
use std::sync::Arc;

use ruby_prism::{self as prism, CallNode, DefNode, Node, Visit};

use super::method::{self, Method};
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::problem::Problem;
use crate::code::source::{Source, is_listed};

/// A method defined in one of these is visible to the server, which is a module.
const SHARED_CLASSES: &str = "Object BasicObject Kernel Module Specializer";

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    /// What keeps it from compiling.
    pub(super) findings: Vec<Finding>,
    /// Its plain top-level methods.
    pub(super) methods: Vec<Method>,
    /// The top-level methods that it may define in some other way.
    pub(super) other_names: HashSet<String>,
    /// Its methods that are out of the server's reach, with their offsets.
    pub(super) hidden: Vec<(String, usize)>,
    pub(super) defines_dynamically: bool,
    pub(super) alters_load_path: bool,
    /// All that it names in a `require` or a `require_relative`, anywhere.
    pub(super) required: Vec<String>,
    /// What its top level, and the bodies of its methods, are sure to do.
    pub(super) steps: Vec<Step>,
}

impl Outline {
    /// Whether it defines a method of this name, anywhere.
    pub(super) fn defines(&self, name: &str) -> bool {
        self.methods.iter().any(|method| method.name == name)
            || self.other_names.contains(name)
            || self.hidden.iter().any(|(hidden, _)| hidden == name)
    }
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) offset: usize,
    /// The offset of the method that it stands in, if any.
    pub(super) method: Option<usize>,
}

pub(super) enum Action {
    Require(String),
    RequireRelative(String),
    /// A method's call of `raise`, `exit` or `abort`, by that name.
    Stop(String),
}

pub(super) fn parse(source: Source) -> Outline {
    let source = Arc::new(source);
    let options = prism::Options::default()
        .version(prism::Version::CRuby3_4)
        .build();
    let parsed = prism::parse_with_options(&source.bytes, &options);
    let mut walker = Walker {
        outline: Outline {
            source: Arc::clone(&source),
            findings: Vec::new(),
            methods: Vec::new(),
            other_names: HashSet::new(),
            hidden: Vec::new(),
            defines_dynamically: parsed.is_failure(),
            alters_load_path: false,
            required: Vec::new(),
            steps: Vec::new(),
        },
        here: Place {
            owner: Owner::TopLevel,
            method: None,
        },
        sure: HashSet::new(),
        may_have_left: false,
    };
    if parsed.is_success() {
        walker.body(
            parsed
                .node()
                .as_program_node()
                .map(|program| program.statements().as_node()),
        );
        return walker.outline;
    }
    let (problem, certain) = match prism::parse(&source.bytes).is_success() {
        true => (Problem::SyntaxVersion, Certain::OnCurrentImage),
        false => (Problem::Syntax, Certain::Everywhere),
    };
    let errors = parsed
        .errors()
        .map(|error| (error.location().start() as usize, text(error.message())));
    let finding = |(offset, message)| {
        Finding::new(
            problem,
            message,
            "correct the syntax; the runtime is Ruby 3.4",
        )
        .at(&source, offset)
        .certain(certain)
    };
    Outline {
        findings: first_of_each_line(&source, errors)
            .into_iter()
            .map(finding)
            .collect(),
        ..walker.outline
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn literal(node: &Node<'_>) -> Option<String> {
    node.as_string_node()
        .map(|string| text(string.unescaped()))
        .or_else(|| node.as_symbol_node().map(|symbol| text(symbol.unescaped())))
}

fn span(location: &prism::Location<'_>) -> (usize, usize) {
    (location.start() as usize, location.as_slice().len())
}

/// What a `def` adds its method to.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    TopLevel,
    /// A block, a module, or a class that everything inherits from: it may amount to the top level.
    Unclear,
    Class,
}

#[derive(Clone, Copy)]
struct Place {
    owner: Owner,
    method: Option<usize>,
}

struct Walker {
    outline: Outline,
    here: Place,
    /// The statements that stand in no branch or block.
    sure: HashSet<(usize, usize)>,
    /// An earlier statement of this body may have returned.
    may_have_left: bool,
}

impl Walker {
    fn within(&mut self, place: Place, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.here, place);
        walk(self);
        self.here = outer;
    }

    /// Visits the body of a file or a method. With a `rescue` or an `ensure`, nothing in it is sure.
    fn body(&mut self, body: Option<Node<'_>>) {
        let Some(list) = body.as_ref().and_then(Node::as_statements_node) else {
            return body.iter().for_each(|body| self.visit(body));
        };
        let outer = std::mem::take(&mut self.may_have_left);
        for statement in &list.body() {
            if !self.may_have_left {
                self.sure.insert(span(&statement.location()));
            }
            self.visit(&statement);
        }
        self.may_have_left = outer;
    }

    fn inside(&mut self, name: &[u8], owner: Owner, walk: impl FnOnce(&mut Self)) {
        let owner = if is_listed(SHARED_CLASSES, &text(name)) {
            Owner::Unclear
        } else {
            owner
        };
        self.within(Place { owner, ..self.here }, walk);
    }

    fn step(&mut self, action: Action, call: &CallNode<'_>) {
        if self.sure.contains(&span(&call.location())) {
            self.outline.steps.push(Step {
                action,
                offset: call.location().start() as usize,
                method: self.here.method,
            });
        }
    }

    fn define(&mut self, name: String, offset: usize) {
        match self.here.owner {
            Owner::TopLevel | Owner::Unclear => drop(self.outline.other_names.insert(name)),
            Owner::Class => self.outline.hidden.push((name, offset)),
        }
    }

    /// `memoize def name` and `memoize :name` may put another method in its place.
    fn note_decorated(&mut self, call: &CallNode<'_>) {
        let is_decorator = self.here.owner == Owner::TopLevel
            && self.here.method.is_none()
            && call.receiver().is_none()
            && !is_listed("private public protected", &text(call.name().as_slice()));
        let first = call
            .arguments()
            .filter(|_| is_decorator)
            .and_then(|list| list.arguments().first());
        self.outline.other_names.extend(first.and_then(|first| {
            match first.as_def_node() {
                Some(definition) => Some(text(definition.name().as_slice())),
                None => first
                    .as_symbol_node()
                    .map(|symbol| text(symbol.unescaped())),
            }
        }));
    }

    fn call(&mut self, call: &CallNode<'_>) {
        let mut arguments: Vec<_> = call
            .arguments()
            .iter()
            .flat_map(|arguments| {
                arguments
                    .arguments()
                    .iter()
                    .take(2)
                    .map(|node| literal(&node))
            })
            .collect();
        let mut name = text(call.name().as_slice());
        if is_listed("send __send__ public_send", &name) && !arguments.is_empty() {
            name = arguments.remove(0).unwrap_or_default();
        }
        let first = arguments.into_iter().next().flatten();
        let is_bare = call.receiver().is_none();
        match (name.as_str(), first) {
            ("require", Some(feature)) if is_bare => {
                self.outline.required.push(feature.clone());
                self.step(Action::Require(feature), call)
            }
            ("require_relative", Some(path)) if is_bare => {
                self.outline.required.push(path.clone());
                self.step(Action::RequireRelative(path), call)
            }
            ("raise" | "fail" | "exit" | "abort", _) if is_bare && self.here.method.is_some() => {
                self.step(Action::Stop(name), call)
            }
            ("define_method" | "define_singleton_method" | "alias_method", Some(defined)) => {
                let owner = if is_bare {
                    self.here.owner
                } else {
                    Owner::Unclear
                };
                self.within(Place { owner, ..self.here }, |walker| {
                    walker.define(defined, call.location().start() as usize)
                });
            }
            ("define_method" | "alias_method", None)
                if is_bare && self.here.owner == Owner::Class => {}
            (
                "define_method"
                | "define_singleton_method"
                | "alias_method"
                | "eval"
                | "class_eval"
                | "module_eval"
                | "instance_eval"
                | "def_delegator"
                | "def_delegators",
                _,
            ) => {
                self.outline.defines_dynamically = true;
            }
            ("require" | "require_relative" | "load", _) if is_bare => {
                self.outline.defines_dynamically = true
            }
            ("gemfile" | "gem" | "chdir" | "use_paths", _) => self.outline.alters_load_path = true,
            _ => {}
        }
    }
}

impl<'a> Visit<'a> for Walker {
    fn visit_block_node(&mut self, node: &prism::BlockNode<'a>) {
        let owner = if self.here.owner == Owner::TopLevel {
            Owner::Unclear
        } else {
            self.here.owner
        };
        self.within(Place { owner, ..self.here }, |walker| {
            prism::visit_block_node(walker, node)
        });
    }

    fn visit_class_node(&mut self, node: &prism::ClassNode<'a>) {
        self.inside(node.name().as_slice(), Owner::Class, |walker| {
            prism::visit_class_node(walker, node)
        });
    }

    fn visit_module_node(&mut self, node: &prism::ModuleNode<'a>) {
        self.inside(node.name().as_slice(), Owner::Unclear, |walker| {
            prism::visit_module_node(walker, node)
        });
    }

    fn visit_singleton_class_node(&mut self, node: &prism::SingletonClassNode<'a>) {
        let owner = if self.here.owner == Owner::Unclear {
            Owner::Unclear
        } else {
            Owner::Class
        };
        self.inside(b"", owner, |walker| {
            prism::visit_singleton_class_node(walker, node)
        });
    }

    fn visit_def_node(&mut self, node: &DefNode<'a>) {
        let (name, offset) = (
            text(node.name().as_slice()),
            node.location().start() as usize,
        );
        self.outline.defines_dynamically |=
            name == "respond_to_missing?" && self.here.owner != Owner::Class;
        self.outline.alters_load_path |= name == "require";
        match node.receiver() {
            None if self.here.owner == Owner::TopLevel
                && self.here.method.is_none()
                && self.sure.contains(&span(&node.location())) =>
            {
                self.outline.methods.push(method::describe(node))
            }
            Some(_) if self.here.owner != Owner::Unclear => {
                self.outline.hidden.push((name, offset))
            }
            _ => self.define(name, offset),
        }
        let place = Place {
            method: Some(offset),
            ..self.here
        };
        self.within(place, |walker| walker.body(node.body()));
    }

    fn visit_alias_method_node(&mut self, node: &prism::AliasMethodNode<'a>) {
        match literal(&node.new_name()) {
            Some(name) => self.define(name, node.location().start() as usize),
            None => self.outline.defines_dynamically = true,
        }
    }

    fn visit_return_node(&mut self, node: &prism::ReturnNode<'a>) {
        prism::visit_return_node(self, node);
        self.may_have_left = true;
    }

    fn visit_global_variable_read_node(&mut self, node: &prism::GlobalVariableReadNode<'a>) {
        self.outline.alters_load_path |= is_listed(
            "$LOAD_PATH $: $-I $LOADED_FEATURES $\"",
            &text(node.name().as_slice()),
        );
    }

    fn visit_call_node(&mut self, node: &CallNode<'a>) {
        // `private def name` defines the method as surely as the `def` alone.
        if self.sure.contains(&span(&node.location())) {
            let arguments = node.arguments().and_then(|list| list.arguments().first());
            let definition = arguments.filter(|first| first.as_def_node().is_some());
            self.sure
                .extend(definition.map(|definition| span(&definition.location())));
        }
        prism::visit_call_node(self, node);
        self.note_decorated(node);
        self.call(node);
    }
}
