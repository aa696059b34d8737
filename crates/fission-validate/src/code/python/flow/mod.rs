//! Follows a module from top to bottom, noting what it binds and what it is sure to do.

mod branches;
mod definitions;

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};
use ruff_text_size::Ranged;

use super::outline::{Action, Binding, Exit, Import, ModuleName, Outline, Step, Value};
use super::survey::{Survey, bound_name, captured_name, last_name};
use super::values;
use crate::code::finding::Reach;
use crate::code::source::Source;

static BUILTINS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("../builtins.txt").split_whitespace().collect());

pub(super) fn outline(source: Arc<Source>, text: &str, module: &[Stmt]) -> Outline {
    let mut flow = Flow {
        text,
        survey: Survey::of(module),
        evaluates_annotations: !super::grammar::postpones_annotations(module),
        outline: Outline::unreadable(source, Vec::new()),
        frame: Frame::new(Place::Module),
    };
    flow.visit_body(module);
    let Flow {
        mut outline,
        survey,
        frame,
        ..
    } = flow;
    for name in survey.globals {
        outline.bindings.insert(
            name.to_owned(),
            Binding {
                value: Value::Unknown,
                offset: 0,
                first_offset: 0,
                is_definition: false,
            },
        );
    }
    outline.steps = frame.steps;
    outline.exported = outline.exported.filter(|_| survey.mentions_of_all == 1);
    outline.habits = survey.habits;
    outline
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Module,
    /// A class body or a comprehension: it runs at once, but binds names of its own.
    Nested,
    Function,
}

/// The body that is being followed.
struct Frame<'a> {
    place: Place,
    reach: Reach,
    /// An earlier statement may have returned.
    may_have_left: bool,
    is_generator: bool,
    /// The names that a function has bound so far.
    locals: HashSet<&'a str>,
    steps: Vec<Step>,
    exits: Vec<Exit>,
}

impl Frame<'_> {
    fn new(place: Place) -> Self {
        Self {
            place,
            reach: Reach::Always,
            may_have_left: false,
            is_generator: false,
            locals: HashSet::new(),
            steps: Vec::new(),
            exits: Vec::new(),
        }
    }
}

struct Flow<'a> {
    text: &'a str,
    survey: Survey<'a>,
    evaluates_annotations: bool,
    outline: Outline,
    frame: Frame<'a>,
}

impl<'a> Flow<'a> {
    fn reach(&self) -> Reach {
        self.frame.reach.max(if self.frame.may_have_left {
            Reach::Sometimes
        } else {
            Reach::Always
        })
    }

    fn step(&mut self, action: Action, node: impl Ranged) {
        let reach = self.reach();
        self.frame.steps.push(Step {
            action,
            offset: node.start().to_usize(),
            reach,
        });
    }

    fn under(&mut self, reach: Reach, walk: impl FnOnce(&mut Self)) {
        let outer = self.frame.reach;
        self.frame.reach = outer.max(reach);
        walk(self);
        self.frame.reach = outer;
    }

    fn bind(&mut self, name: &'a str, node: impl Ranged, value: Value) {
        if self.frame.place != Place::Module {
            self.frame.locals.insert(name);
            return;
        }
        let offset = node.start().to_usize();
        let earlier = self
            .outline
            .bindings
            .get(name)
            .map(|binding| binding.first_offset);
        let value = if earlier.is_some() && self.reach() != Reach::Always {
            Value::Unknown
        } else {
            value
        };
        self.outline.bindings.insert(
            name.to_owned(),
            Binding {
                value,
                offset,
                first_offset: earlier.unwrap_or(offset),
                is_definition: false,
            },
        );
    }

    fn read(&mut self, name: &ast::ExprName) {
        let word = name.id.as_str();
        if self.outline.bindings.contains_key(word) || self.frame.place == Place::Function {
            if !self.survey.habits.used_names.contains(word) && self.survey.bound.contains(word) {
                self.survey.habits.used_names.insert(word.to_owned());
            }
            if self.survey.bound.contains(word) {
                return;
            }
        }
        // Straight down the module, a name must be bound before it is read. Elsewhere any binding will do.
        let is_in_order = self.frame.place == Place::Module
            && self.reach() == Reach::Always
            && !self.survey.globals.contains(word);
        // In a class, `__name` stands for `_Class__name`.
        let may_be_mangled = self.frame.place == Place::Nested && word.starts_with("__");
        if (is_in_order || !self.survey.bound.contains(word))
            && !BUILTINS.contains(word)
            && !may_be_mangled
        {
            self.step(Action::ReadUnbound(word.to_owned()), name);
        }
    }

    fn call(&mut self, call: &ast::ExprCall) {
        let owner = call
            .func
            .as_attribute_expr()
            .and_then(|method| method.value.as_name_expr())
            .map(|name| name.id.as_str());
        let is_application = |name: &str| {
            self.outline
                .bindings
                .get(name)
                .is_some_and(|binding| matches!(binding.value, Value::Application))
        };
        let is_module = |name: &str| {
            self.outline
                .bindings
                .get(name)
                .is_none_or(|binding| matches!(binding.value, Value::Module(_)))
        };
        match (owner, last_name(&call.func)) {
            (Some(owner @ "sys"), Some("exit")) | (Some(owner @ "os"), Some("_exit"))
                if is_module(owner) =>
            {
                self.step(Action::Exit, call)
            }
            (Some(owner), Some("run")) if is_application(owner) || owner == "uvicorn" => {
                self.step(Action::Block, call)
            }
            (Some(_), Some("serve_forever")) => self.step(Action::Block, call),
            (_, Some("abort")) => self.frame.may_have_left |= self.frame.place == Place::Function,
            (None, Some(name)) if call.func.is_name_expr() && !self.frame.locals.contains(name) => {
                if self.survey.bound.contains(name) {
                    self.step(Action::Call(name.to_owned()), call);
                } else if name == "exit" || name == "quit" {
                    self.step(Action::Exit, call);
                }
            }
            _ => {}
        }
    }

    fn import_from(&mut self, import: &'a ast::StmtImportFrom) {
        let module = ModuleName {
            level: import.level as usize,
            dotted: import.module.as_deref().unwrap_or_default().to_owned(),
        };
        let names = import
            .names
            .iter()
            .map(|alias| (alias.name.to_string(), alias.start().to_usize()))
            .collect();
        self.step(
            Action::Import(Import {
                module: module.clone(),
                names,
            }),
            import,
        );
        for alias in &import.names {
            if alias.name.as_str() == "*" {
                self.outline.stars.push(module.clone());
                self.outline
                    .bindings
                    .values_mut()
                    .for_each(|binding| binding.value = Value::Unknown);
            } else {
                self.bind(
                    bound_name(alias),
                    alias,
                    Value::Imported {
                        module: module.clone(),
                        name: alias.name.to_string(),
                    },
                );
            }
        }
    }

    fn nested(&mut self, walk: impl FnOnce(&mut Self)) {
        let place = self.frame.place;
        if place == Place::Module {
            self.frame.place = Place::Nested;
        }
        walk(self);
        self.frame.place = place;
        if place == Place::Module {
            self.frame.locals.clear();
        }
    }
}

impl<'a> Visitor<'a> for Flow<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let module = ModuleName {
                        level: 0,
                        dotted: alias.name.to_string(),
                    };
                    self.step(
                        Action::Import(Import {
                            module,
                            names: Vec::new(),
                        }),
                        alias,
                    );
                    let dotted = if alias.asname.is_some() {
                        alias.name.as_str()
                    } else {
                        bound_name(alias)
                    };
                    self.bind(
                        bound_name(alias),
                        alias,
                        Value::Module(ModuleName {
                            level: 0,
                            dotted: dotted.to_owned(),
                        }),
                    );
                }
            }
            Stmt::ImportFrom(import) => self.import_from(import),
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::ClassDef(class) => self.class(class),
            Stmt::Assign(assignment) => {
                self.visit_expr(&assignment.value);
                assignment
                    .targets
                    .iter()
                    .for_each(|target| self.assign(target, &assignment.value));
            }
            Stmt::AnnAssign(assignment) => {
                if let Some(value) = &assignment.value {
                    self.visit_expr(value);
                    self.assign(&assignment.target, value);
                }
                self.visit_annotation(&assignment.annotation);
            }
            Stmt::TypeAlias(alias) => self.visit_expr(&alias.name),
            Stmt::If(choice) => self.choice(choice),
            Stmt::Try(attempt) => self.attempt(attempt),
            Stmt::With(with) => self.with(with),
            Stmt::While(repeat) if values::is_endless(repeat) => {
                self.step(Action::Block, repeat);
                self.under(Reach::Sometimes, |flow| flow.visit_body(&repeat.body));
            }
            Stmt::For(_) | Stmt::While(_) | Stmt::Match(_) | Stmt::Assert(_) => {
                self.under(Reach::Sometimes, |flow| visitor::walk_stmt(flow, statement));
            }
            Stmt::Return(exit) => {
                visitor::walk_stmt(self, statement);
                self.frame
                    .exits
                    .push(self.exit(exit.value.as_deref(), exit));
                self.frame.may_have_left = true;
            }
            Stmt::Raise(raise) => {
                visitor::walk_stmt(self, statement);
                let raised = raise
                    .exc
                    .as_deref()
                    .map(|raised| raised.as_call_expr().map_or(raised, |call| &call.func));
                let name = raised
                    .and_then(Expr::as_name_expr)
                    .map_or("", |name| name.id.as_str());
                self.step(
                    Action::Raise {
                        is_builtin: BUILTINS.contains(name) && !self.survey.bound.contains(name),
                    },
                    raise,
                );
                self.frame.may_have_left |= self.frame.place == Place::Function;
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_body(&mut self, body: &'a [Stmt]) {
        // What follows a `return` never runs, though a `yield` there still makes a generator.
        let (live, dead) = body.split_at(
            body.iter()
                .position(Stmt::is_return_stmt)
                .map_or(body.len(), |index| index + 1),
        );
        live.iter().for_each(|statement| self.visit_stmt(statement));
        self.under(Reach::Guarded, |flow| {
            dead.iter().for_each(|statement| flow.visit_stmt(statement))
        });
    }

    fn visit_annotation(&mut self, annotation: &'a Expr) {
        if self.evaluates_annotations && self.frame.place != Place::Function {
            self.visit_expr(annotation);
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_store() => {
                self.bind(name.id.as_str(), name, Value::Unknown)
            }
            Expr::Name(name) if name.ctx.is_del() => {
                if self.frame.place == Place::Module && self.reach() == Reach::Always {
                    self.outline.bindings.remove(name.id.as_str());
                }
            }
            Expr::Name(name) => self.read(name),
            Expr::Call(call) => {
                visitor::walk_expr(self, expression);
                self.call(call);
            }
            Expr::Lambda(_) => {}
            Expr::BoolOp(chain) => {
                chain
                    .values
                    .iter()
                    .take(1)
                    .for_each(|first| self.visit_expr(first));
                self.under(Reach::Sometimes, |flow| {
                    chain
                        .values
                        .iter()
                        .skip(1)
                        .for_each(|value| flow.visit_expr(value))
                });
            }
            Expr::If(choice) => {
                self.visit_expr(&choice.test);
                self.under(Reach::Sometimes, |flow| {
                    [&choice.body, &choice.orelse]
                        .into_iter()
                        .for_each(|branch| flow.visit_expr(branch))
                });
            }
            Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_) => {
                self.under(Reach::Sometimes, |flow| {
                    visitor::walk_expr(flow, expression)
                });
            }
            Expr::Yield(_) | Expr::YieldFrom(_) => {
                self.frame.is_generator = true;
                visitor::walk_expr(self, expression);
            }
            _ => visitor::walk_expr(self, expression),
        }
    }

    /// Its variable is its own, and hides no name of the module.
    fn visit_comprehension(&mut self, clause: &'a ast::Comprehension) {
        self.nested(|flow| flow.visit_expr(&clause.target));
        clause
            .ifs
            .iter()
            .chain([&clause.iter])
            .for_each(|part| self.visit_expr(part));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        captured_name(pattern)
            .into_iter()
            .for_each(|name| self.bind(name.as_str(), name, Value::Unknown));
        visitor::walk_pattern(self, pattern);
    }
}
