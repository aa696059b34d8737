//! Parses one Ruby file, and keeps what loading it would define and require.

use std::collections::HashSet;
use std::sync::Arc;

use ruby_prism::{self as prism, CallNode, DefNode, Node, Visit};

use super::method::{self, Method};
use crate::code::finding::{Certain, Finding, Reach};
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
    /// The instance methods of its modules, which an `include` can bring to the top level.
    pub(super) mixin_names: HashSet<String>,
    /// Its methods that are out of the server's reach, with their offsets.
    pub(super) hidden: Vec<(String, usize)>,
    pub(super) includes_mixin: bool,
    pub(super) defines_dynamically: bool,
    pub(super) alters_load_path: bool,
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
    pub(super) reach: Reach,
}

pub(super) enum Action {
    Require(String),
    RequireRelative(String),
    /// A call of `raise`, `exit` or `abort`, by that name.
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
            mixin_names: HashSet::new(),
            hidden: Vec::new(),
            includes_mixin: false,
            defines_dynamically: parsed.is_failure(),
            alters_load_path: false,
            steps: Vec::new(),
        },
        here: Place {
            owner: Owner::TopLevel,
            method: None,
            reach: Reach::Always,
        },
        may_have_left: false,
    };
    if parsed.is_success() {
        walker.visit(&parsed.node());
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

/// What a `def` adds its method to.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    TopLevel,
    /// A block, or a class that everything inherits from: it may amount to the top level.
    Unclear,
    Module,
    Class,
}

#[derive(Clone, Copy)]
struct Place {
    owner: Owner,
    method: Option<usize>,
    reach: Reach,
}

struct Walker {
    outline: Outline,
    here: Place,
    /// An earlier statement of this body may have returned.
    may_have_left: bool,
}

impl Walker {
    fn within(&mut self, place: Place, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.here, place);
        walk(self);
        self.here = outer;
    }

    fn under(&mut self, reach: Reach, walk: impl FnOnce(&mut Self)) {
        self.within(
            Place {
                reach: reach.max(self.here.reach),
                ..self.here
            },
            walk,
        );
    }

    fn inside(&mut self, name: &[u8], owner: Owner, walk: impl FnOnce(&mut Self)) {
        let owner = if is_listed(SHARED_CLASSES, &text(name)) {
            Owner::Unclear
        } else {
            owner
        };
        self.within(Place { owner, ..self.here }, walk);
    }

    /// A branch that a condition picks.
    fn branch(&mut self, condition: &Node<'_>, walk: impl FnOnce(&mut Self)) {
        let words = text(condition.location().as_slice());
        let is_guard = ["__FILE__", "RUBY_", "defined?"]
            .iter()
            .any(|word| words.contains(word))
            || words == "false";
        self.under(
            if is_guard {
                Reach::Guarded
            } else {
                Reach::Sometimes
            },
            walk,
        );
    }

    fn step(&mut self, action: Action, call: &CallNode<'_>) {
        let reach = self.here.reach.max(if self.may_have_left {
            Reach::Sometimes
        } else {
            Reach::Always
        });
        self.outline.steps.push(Step {
            action,
            offset: call.location().start() as usize,
            method: self.here.method,
            reach,
        });
    }

    fn define(&mut self, name: String, offset: usize) {
        match self.here.owner {
            Owner::TopLevel | Owner::Unclear => drop(self.outline.other_names.insert(name)),
            Owner::Module => {
                self.outline.mixin_names.insert(name.clone());
                self.outline.hidden.push((name, offset));
            }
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
            ("require", Some(feature)) if is_bare => self.step(Action::Require(feature), call),
            ("require_relative", Some(path)) if is_bare => {
                self.step(Action::RequireRelative(path), call)
            }
            ("raise" | "fail" | "exit" | "abort", _) if is_bare => {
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
            ("include" | "prepend" | "extend", _) => {
                self.outline.includes_mixin |= !is_bare
                    || (name != "extend"
                        && matches!(self.here.owner, Owner::TopLevel | Owner::Unclear))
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

/// Visits nodes whose children do not always run.
macro_rules! visit_under {
    ($($visit:ident($node:ident) => $reach:ident,)*) => {
        $(fn $visit(&mut self, node: &prism::$node<'a>) {
            self.under(Reach::$reach, |walker| prism::$visit(walker, node));
        })*
    };
}

impl<'a> Visit<'a> for Walker {
    visit_under! {
        visit_and_node(AndNode) => Sometimes,
        visit_or_node(OrNode) => Sometimes,
        visit_case_node(CaseNode) => Sometimes,
        visit_case_match_node(CaseMatchNode) => Sometimes,
        visit_while_node(WhileNode) => Sometimes,
        visit_until_node(UntilNode) => Sometimes,
        visit_for_node(ForNode) => Sometimes,
        visit_parameters_node(ParametersNode) => Sometimes,
        visit_local_variable_or_write_node(LocalVariableOrWriteNode) => Sometimes,
        visit_instance_variable_or_write_node(InstanceVariableOrWriteNode) => Sometimes,
        visit_global_variable_or_write_node(GlobalVariableOrWriteNode) => Sometimes,
        visit_constant_or_write_node(ConstantOrWriteNode) => Sometimes,
        visit_defined_node(DefinedNode) => Guarded,
        visit_lambda_node(LambdaNode) => Guarded,
        visit_post_execution_node(PostExecutionNode) => Guarded,
    }

    fn visit_if_node(&mut self, node: &prism::IfNode<'a>) {
        self.branch(&node.predicate(), |walker| {
            prism::visit_if_node(walker, node)
        });
    }

    fn visit_unless_node(&mut self, node: &prism::UnlessNode<'a>) {
        self.branch(&node.predicate(), |walker| {
            prism::visit_unless_node(walker, node)
        });
    }

    fn visit_rescue_modifier_node(&mut self, node: &prism::RescueModifierNode<'a>) {
        let is_require = node
            .expression()
            .as_call_node()
            .is_some_and(|call| call.name().as_slice().starts_with(b"require"));
        self.under(
            if is_require {
                Reach::Always
            } else {
                Reach::Sometimes
            },
            |walker| walker.visit(&node.expression()),
        );
        self.under(Reach::Sometimes, |walker| {
            walker.visit(&node.rescue_expression())
        });
    }

    /// `LoadError` is no `StandardError`, so a plain `rescue` does not catch it.
    fn visit_begin_node(&mut self, node: &prism::BeginNode<'a>) {
        let clauses = || std::iter::successors(node.rescue_clause(), prism::RescueNode::subsequent);
        let is_ordinary = |caught: Node<'_>| caught.location().as_slice() == b"StandardError";
        let catches_load_error =
            clauses().any(|clause| !clause.exceptions().iter().all(is_ordinary));
        let last_ensured = node
            .ensure_clause()
            .and_then(|clause| clause.statements()?.body().last());
        // A `return` in `ensure` drops whatever was raised.
        let catches_load_error =
            catches_load_error || last_ensured.is_some_and(|last| last.as_return_node().is_some());
        let first_step = self.outline.steps.len();
        if catches_load_error || node.rescue_clause().is_none() {
            return self.under(
                if catches_load_error {
                    Reach::Guarded
                } else {
                    Reach::Always
                },
                |walker| prism::visit_begin_node(walker, node),
            );
        }
        self.under(Reach::Sometimes, |walker| {
            prism::visit_begin_node(walker, node)
        });
        // Nothing can have been raised before the very first statement.
        let start = node
            .statements()
            .map(|statements| statements.location().start() as usize);
        if let Some(step) = self.outline.steps.get_mut(first_step).filter(|step| {
            Some(step.offset) == start
                && !matches!(step.action, Action::Stop(_))
                && !self.may_have_left
        }) && node
            .statements()
            .and_then(|statements| statements.body().first())
            .is_some_and(|first| first.as_call_node().is_some())
        {
            step.reach = self.here.reach;
        }
    }

    fn visit_block_node(&mut self, node: &prism::BlockNode<'a>) {
        let owner = if self.here.owner == Owner::TopLevel {
            Owner::Unclear
        } else {
            self.here.owner
        };
        self.within(
            Place {
                owner,
                reach: Reach::Guarded,
                ..self.here
            },
            |walker| prism::visit_block_node(walker, node),
        );
    }

    fn visit_class_node(&mut self, node: &prism::ClassNode<'a>) {
        self.inside(node.name().as_slice(), Owner::Class, |walker| {
            prism::visit_class_node(walker, node)
        });
    }

    fn visit_module_node(&mut self, node: &prism::ModuleNode<'a>) {
        self.inside(node.name().as_slice(), Owner::Module, |walker| {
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
                && self.here.reach == Reach::Always =>
            {
                self.outline.methods.push(method::describe(node))
            }
            Some(_) if self.here.owner != Owner::Unclear => {
                self.outline.hidden.push((name, offset))
            }
            _ => self.define(name, offset),
        }
        let had_left = std::mem::take(&mut self.may_have_left);
        self.within(
            Place {
                method: Some(offset),
                reach: Reach::Always,
                ..self.here
            },
            |walker| prism::visit_def_node(walker, node),
        );
        self.may_have_left = had_left;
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
        prism::visit_call_node(self, node);
        self.note_decorated(node);
        self.call(node);
    }
}
