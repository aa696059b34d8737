//! Follows a module from top to bottom, noting what it binds and what it is sure to do.

use std::collections::HashSet;
use std::sync::Arc;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};
use ruff_text_size::Ranged;

use super::outline::{Action, Binding, Exit, Import, ModuleName, Outline, Step, Value};
use super::survey::{Survey, bound_name, captured_name, last_name};
use super::values;
use crate::code::finding::Reach;
use crate::code::source::{Source, is_listed};

const BUILTINS: &str = include_str!("builtins.txt");

/// Words in a condition which show that it picks between interpreters or systems.
const PORTABILITY_WORDS: [&str; 8] = [
    "version",
    "platform",
    "os.name",
    "PY2",
    "PY3",
    "py2",
    "py3",
    "find_spec",
];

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

    fn value_of(&self, expression: &Expr) -> Value {
        let known = |name: &ast::ExprName| {
            self.outline
                .bindings
                .get(name.id.as_str())
                .map(|binding| binding.value.clone())
        };
        match expression {
            Expr::Name(name) => known(name).unwrap_or(Value::Unknown),
            Expr::Attribute(member) => match member.value.as_name_expr().and_then(known) {
                Some(Value::Module(module)) => Value::Imported {
                    module,
                    name: member.attr.to_string(),
                },
                _ => Value::Unknown,
            },
            Expr::Lambda(lambda) => {
                let mut function = values::signature(
                    lambda.start().to_usize(),
                    lambda.parameters.as_deref(),
                    false,
                );
                function.exits.push(self.exit(Some(&lambda.body), lambda));
                Value::Function(Arc::new(function))
            }
            Expr::Call(call) => match (
                call.func.as_name_expr().and_then(known),
                last_name(&call.func),
            ) {
                (Some(Value::PlainClass(instance)), _) => *instance,
                (None | Some(Value::Imported { .. }), Some("Flask" | "FastAPI")) => {
                    Value::Application
                }
                _ => Value::Unknown,
            },
            _ => values::data_kind(expression).map_or(Value::Unknown, Value::Data),
        }
    }

    fn exit(&self, value: Option<&Expr>, node: impl Ranged) -> Exit {
        let is_builtin =
            |name: &str| !self.survey.bound.contains(name) && !self.survey.bound.contains("*");
        let refused = value.map_or(Some("`None`"), |value| {
            values::refused_by_flask(value, &is_builtin)
        });
        Exit {
            offset: node.start().to_usize(),
            refused,
        }
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        let Expr::Name(name) = target else {
            return self.visit_expr(target);
        };
        if name.id.as_str() == "__all__" {
            let items = value
                .as_list_expr()
                .map(|list| &list.elts)
                .or(value.as_tuple_expr().map(|tuple| &tuple.elts));
            let text_of = |item: &Expr| {
                item.as_string_literal_expr()
                    .map(|text| text.value.to_str().to_owned())
            };
            self.outline.exported = items.and_then(|items| items.iter().map(text_of).collect());
        }
        let meaning = self.value_of(value);
        // `name = module.attribute` fails where `from module import attribute` would.
        if let (Expr::Attribute(member), Value::Imported { module, name }, Place::Module) =
            (value, &meaning, self.frame.place)
        {
            let names = vec![(name.clone(), member.attr.start().to_usize())];
            self.step(
                Action::ReadAttribute(Import {
                    module: module.clone(),
                    names,
                }),
                value,
            );
        }
        self.bind(name.id.as_str(), name, meaning);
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
        if (is_in_order || !self.survey.bound.contains(word)) && !is_listed(BUILTINS, word) {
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
        match (owner, last_name(&call.func)) {
            (Some("sys"), Some("exit")) | (Some("os"), Some("_exit")) => {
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

    fn function(&mut self, definition: &'a ast::StmtFunctionDef) {
        definition
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        if definition.type_params.is_none() {
            self.visit_parameters(&definition.parameters);
            definition
                .returns
                .iter()
                .for_each(|annotation| self.visit_annotation(annotation));
        }
        let is_application = |name: &str| {
            self.outline
                .bindings
                .get(name)
                .is_some_and(|binding| matches!(binding.value, Value::Application))
        };
        let is_as_written = definition.decorator_list.iter().all(|decorator| {
            values::is_route(decorator).is_some_and(is_application) || values::is_cache(decorator)
        });
        let value = if self.frame.place == Place::Module {
            self.function_value(definition, false)
        } else {
            Value::Unknown
        };
        self.bind(
            definition.name.as_str(),
            &definition.name,
            if is_as_written { value } else { Value::Unknown },
        );
        if let Some(binding) = self.outline.bindings.get_mut(definition.name.as_str()) {
            binding.is_definition |= self.frame.place == Place::Module;
        }
    }

    fn function_value(&mut self, definition: &'a ast::StmtFunctionDef, is_method: bool) -> Value {
        let outer = std::mem::replace(&mut self.frame, Frame::new(Place::Function));
        self.frame.locals.extend(
            definition
                .parameters
                .iter()
                .map(|parameter| parameter.name().as_str()),
        );
        self.visit_body(&definition.body);
        let body = std::mem::replace(&mut self.frame, outer);
        let mut function = values::signature(
            definition.name.start().to_usize(),
            Some(&definition.parameters),
            is_method,
        );
        function.is_async = definition.is_async;
        function.is_generator = body.is_generator;
        function.steps = body.steps;
        function.exits = body.exits;
        function.exits.extend(values::implicit_exit(
            definition,
            !function.exits.is_empty(),
        ));
        Value::Function(Arc::new(function))
    }

    fn class(&mut self, class: &'a ast::StmtClassDef) {
        class
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        class
            .arguments
            .iter()
            .filter(|_| class.type_params.is_none())
            .for_each(|bases| self.visit_arguments(bases));
        self.nested(|flow| flow.visit_body(&class.body));
        let text = self
            .text
            .get(class.range().to_std_range())
            .unwrap_or_default();
        let is_plain = class.decorator_list.is_empty()
            && class
                .arguments
                .as_ref()
                .is_none_or(|bases| bases.is_empty());
        let call = class
            .body
            .iter()
            .filter_map(Stmt::as_function_def_stmt)
            .find(|method| method.name.as_str() == "__call__");
        let value = match call {
            _ if !is_plain
                || text.contains("__new__")
                || self.survey.habits.assigned_attributes.contains("__call__") =>
            {
                Value::Unknown
            }
            Some(method) if method.decorator_list.is_empty() => {
                Value::PlainClass(Box::new(self.function_value(method, true)))
            }
            None if !text.contains("__call__") => {
                Value::PlainClass(Box::new(Value::Data("an object with no `__call__`")))
            }
            _ => Value::Unknown,
        };
        self.bind(class.name.as_str(), &class.name, value);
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

    fn choice(&mut self, choice: &'a ast::StmtIf) {
        let clauses = choice
            .elif_else_clauses
            .iter()
            .map(|clause| (clause.test.as_ref(), &clause.body));
        let mut reach = Reach::Always;
        for (test, body) in [(Some(&*choice.test), &choice.body)]
            .into_iter()
            .chain(clauses)
        {
            test.into_iter()
                .for_each(|test| self.under(reach, |flow| flow.visit_expr(test)));
            match test.map_or(Some(true), values::truth) {
                Some(false) => {}
                Some(true) => return self.under(reach, |flow| flow.visit_body(body)),
                None => {
                    let words = test
                        .and_then(|test| self.text.get(test.range().to_std_range()))
                        .unwrap_or_default();
                    let is_portability = PORTABILITY_WORDS.iter().any(|word| words.contains(word));
                    reach = reach.max(if is_portability {
                        Reach::Guarded
                    } else {
                        Reach::Sometimes
                    });
                    self.under(reach, |flow| flow.visit_body(body));
                }
            }
        }
    }

    fn attempt(&mut self, attempt: &'a ast::StmtTry) {
        let handlers = || {
            attempt
                .handlers
                .iter()
                .filter_map(ast::ExceptHandler::as_except_handler)
        };
        let catcher =
            handlers().position(|handler| values::may_catch_load_errors(handler.type_.as_deref()));
        let mut reach = if catcher.is_some() {
            Reach::Guarded
        } else {
            Reach::Always
        };
        for statement in &attempt.body {
            if !attempt.handlers.is_empty()
                && !matches!(statement, Stmt::Import(_) | Stmt::ImportFrom(_))
            {
                reach = reach.max(Reach::Sometimes);
            }
            self.under(reach, |flow| flow.visit_stmt(statement));
        }
        self.under(reach, |flow| flow.visit_body(&attempt.orelse));
        for (index, handler) in handlers().enumerate() {
            handler
                .name
                .iter()
                .for_each(|name| self.bind(name.as_str(), name, Value::Unknown));
            let catches_imports = handler.type_.as_deref().is_none_or(|caught| {
                last_name(caught).is_some_and(|name| {
                    is_listed("ImportError ModuleNotFoundError Exception", name)
                })
            });
            match attempt
                .body
                .first()
                .and_then(imported_package)
                .filter(|_| catcher == Some(index) && catches_imports)
            {
                Some(tried) => self.fallback(
                    tried,
                    handlers().any(values::may_catch_syntax_errors),
                    handler,
                ),
                None => self.under(Reach::Guarded, |flow| flow.visit_body(&handler.body)),
            }
        }
        self.visit_body(&attempt.finalbody);
    }

    fn fallback(
        &mut self,
        tried: &str,
        catches_syntax_errors: bool,
        handler: &'a ast::ExceptHandlerExceptHandler,
    ) {
        let reach = self.reach();
        let outer_steps = std::mem::take(&mut self.frame.steps);
        for statement in &handler.body {
            let start = self.frame.steps.len();
            self.under(Reach::Sometimes, |flow| flow.visit_stmt(statement));
            // Its bindings are conditional, but within the block a plain statement always runs.
            let is_exit = matches!(
                self.frame.steps.get(start..),
                Some([Step {
                    action: Action::Exit,
                    ..
                }])
            ) && statement
                .as_expr_stmt()
                .is_some_and(|line| line.value.is_call_expr());
            if is_exit
                || matches!(
                    statement,
                    Stmt::Import(_) | Stmt::ImportFrom(_) | Stmt::Raise(_)
                )
            {
                self.frame
                    .steps
                    .iter_mut()
                    .skip(start)
                    .for_each(|step| step.reach = reach);
            }
        }
        let steps = std::mem::replace(&mut self.frame.steps, outer_steps);
        self.step(
            Action::Fallback {
                tried: tried.to_owned(),
                catches_syntax_errors,
                steps,
            },
            handler,
        );
    }

    fn with(&mut self, with: &'a ast::StmtWith) {
        with.items
            .iter()
            .for_each(|item| self.visit_with_item(item));
        // Any context manager but a file's may swallow an error.
        let reach = with.items.iter().map(|item| {
            match item
                .context_expr
                .as_call_expr()
                .and_then(|call| last_name(&call.func))
            {
                Some("open") => Reach::Always,
                Some("suppress") => Reach::Guarded,
                _ => Reach::Sometimes,
            }
        });
        self.under(reach.max().unwrap_or(Reach::Always), |flow| {
            flow.visit_body(&with.body)
        });
    }
}

/// The top-level package that an absolute import names first.
fn imported_package(statement: &Stmt) -> Option<&str> {
    let dotted = match statement {
        Stmt::Import(import) => import.names.first()?.name.as_str(),
        Stmt::ImportFrom(import) if import.level == 0 => import.module.as_deref()?,
        _ => return None,
    };
    dotted.split('.').next()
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
                        is_builtin: is_listed(BUILTINS, name) && !self.survey.bound.contains(name),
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
