//! What the top level of a Python module defines and imports.

use std::sync::Arc;

use foldhash::HashMap;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, CmpOp, Expr, Pattern, Stmt};
use ruff_text_size::Ranged;

use super::function::{Function, data_kind, is_endless};
use super::survey::{Habits, Survey, bound_name, captured_name, last_name};
use crate::code::finding::Finding;
use crate::code::source::{Source, is_listed};
use crate::codes;

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    /// The problems that stop the module from loading.
    pub(super) findings: Vec<Finding>,
    /// The imports outside any block, which run on every load.
    pub(super) imports: Vec<Import>,
    pub(super) bindings: HashMap<String, Binding>,
    pub(super) habits: Habits,
}

pub(super) struct Import {
    pub(super) module: ModuleName,
    pub(super) offset: usize,
    /// The names after `from ... import`, each with its offset.
    pub(super) names: Vec<(String, usize)>,
}

#[derive(Clone)]
pub(super) struct ModuleName {
    /// The number of leading dots in a relative import.
    pub(super) level: usize,
    pub(super) dotted: String,
}

pub(super) struct Binding {
    pub(super) value: Value,
    pub(super) offset: usize,
}

#[derive(Clone)]
pub(super) enum Value {
    Function(Arc<Function>),
    /// A `def` that a decorator may have replaced, or that is inside a block.
    Definition,
    Imported {
        module: ModuleName,
        name: String,
    },
    /// A value that cannot be called, with a description such as "a string".
    Data(&'static str),
    /// A Flask or FastAPI application.
    Application,
    Unknown,
}

impl Import {
    /// The imports of one statement.
    pub(super) fn of(statement: &Stmt) -> Vec<Self> {
        let plain = |alias: &ast::Alias| Self {
            module: ModuleName {
                level: 0,
                dotted: alias.name.to_string(),
            },
            offset: alias.start().to_usize(),
            names: Vec::new(),
        };
        let named = |alias: &ast::Alias| (alias.name.to_string(), alias.start().to_usize());
        match statement {
            Stmt::Import(import) => import.names.iter().map(plain).collect(),
            Stmt::ImportFrom(import) => vec![Self {
                module: ModuleName::of(import),
                offset: import.start().to_usize(),
                names: import.names.iter().map(named).collect(),
            }],
            _ => Vec::new(),
        }
    }
}

impl ModuleName {
    fn of(import: &ast::StmtImportFrom) -> Self {
        Self {
            level: import.level as usize,
            dotted: import.module.as_deref().unwrap_or_default().to_owned(),
        }
    }
}

impl Outline {
    /// A module that may define anything.
    pub(super) fn unreadable(source: Arc<Source>, findings: Vec<Finding>) -> Self {
        Self {
            source,
            findings,
            imports: Vec::new(),
            bindings: HashMap::default(),
            habits: Habits {
                binds_dynamically: true,
                ..Habits::default()
            },
        }
    }

    pub(super) fn of(source: Arc<Source>, findings: Vec<Finding>, module: &[Stmt]) -> Self {
        let statements = || module.iter().filter(|statement| !is_main_guard(statement));
        let mut survey = Survey::default();
        statements().for_each(|statement| survey.visit_stmt(statement));
        let mut outline = Self::unreadable(source, findings);
        for statement in statements() {
            outline.imports.extend(Import::of(statement));
            outline.define(statement, &survey);
            if outline.never_returns(statement) {
                let finding = Finding::new(
                    codes::LOAD_HANGS,
                    "this runs on import and never returns, so the function never starts",
                    "move it under `if __name__ == \"__main__\":`",
                );
                let offset = statement.start().to_usize();
                outline.findings.push(finding.at(&outline.source, offset));
            }
        }
        for name in &survey.globals {
            outline.bind(name.as_str(), name, Value::Unknown);
        }
        // A star import may have replaced any name bound before it.
        for binding in outline.bindings.values_mut() {
            if Some(binding.offset) < survey.habits.last_star_import {
                binding.value = match binding.value {
                    Value::Function(_) | Value::Definition => Value::Definition,
                    _ => Value::Unknown,
                };
            }
        }
        outline.habits = survey.habits;
        outline
    }

    fn bind(&mut self, name: &str, node: impl Ranged, value: Value) {
        let offset = node.start().to_usize();
        self.bindings
            .insert(name.to_owned(), Binding { value, offset });
    }

    fn define(&mut self, statement: &Stmt, survey: &Survey<'_>) {
        match statement {
            Stmt::FunctionDef(definition)
                if definition
                    .decorator_list
                    .iter()
                    .all(|one| self.is_route(one)) =>
            {
                let function = Arc::new(Function::of_definition(definition, survey));
                self.bind(
                    &definition.name,
                    &definition.name,
                    Value::Function(function),
                );
            }
            Stmt::Assign(assignment) if let [Expr::Name(name)] = assignment.targets.as_slice() => {
                let value = self.value_of(&assignment.value, survey);
                self.visit_expr(&assignment.value);
                self.bind(&name.id, name, value);
            }
            Stmt::ImportFrom(import) => {
                for alias in &import.names {
                    let (module, name) = (ModuleName::of(import), alias.name.to_string());
                    self.bind(bound_name(alias), alias, Value::Imported { module, name });
                }
            }
            _ => self.visit_stmt(statement),
        }
    }

    fn value_of(&self, expression: &Expr, survey: &Survey<'_>) -> Value {
        match expression {
            Expr::Name(name) => self
                .value_named(&name.id)
                .cloned()
                .unwrap_or(Value::Unknown),
            Expr::Lambda(lambda) => Value::Function(Arc::new(Function::of_lambda(lambda, survey))),
            Expr::Call(call)
                if let Some(class @ ("Flask" | "FastAPI")) = last_name(&call.func)
                    && matches!(self.value_named(class), None | Some(Value::Imported { .. })) =>
            {
                Value::Application
            }
            _ => data_kind(expression).map_or(Value::Unknown, Value::Data),
        }
    }

    fn value_named(&self, name: &str) -> Option<&Value> {
        self.bindings.get(name).map(|binding| &binding.value)
    }

    fn is_application(&self, name: &str) -> bool {
        matches!(self.value_named(name), Some(Value::Application))
    }

    /// A route decorator returns the function unchanged.
    fn is_route(&self, decorator: &ast::Decorator) -> bool {
        method_call(&decorator.expression).is_some_and(|(owner, method)| {
            self.is_application(owner)
                && is_listed("route api_route get post put delete patch", method)
        })
    }

    fn never_returns(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::While(repeat) => is_endless(repeat),
            Stmt::Expr(line) => match method_call(&line.value) {
                Some((owner, "run")) => owner == "uvicorn" || self.is_application(owner),
                Some((_, method)) => method == "serve_forever",
                None => false,
            },
            _ => false,
        }
    }
}

/// Binds whatever a statement may bind in the module, to values that are not known.
impl Visitor<'_> for Outline {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                self.bind(&function.name, &function.name, Value::Definition)
            }
            Stmt::ClassDef(class) => self.bind(&class.name, &class.name, Value::Unknown),
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) if !name.ctx.is_load() => self.bind(&name.id, name, Value::Unknown),
            _ => visitor::walk_expr(self, expression),
        }
    }

    fn visit_alias(&mut self, alias: &ast::Alias) {
        self.bind(bound_name(alias), alias, Value::Unknown);
    }

    fn visit_pattern(&mut self, pattern: &Pattern) {
        if let Some(name) = captured_name(pattern) {
            self.bind(name, name, Value::Unknown);
        }
        visitor::walk_pattern(self, pattern);
    }
}

/// The `owner` and `method` of `owner.method(...)`.
pub(super) fn method_call(expression: &Expr) -> Option<(&str, &str)> {
    let method = expression.as_call_expr()?.func.as_attribute_expr()?;
    Some((&method.value.as_name_expr()?.id, &method.attr))
}

/// Whether this is `if __name__ == "__main__":` with no `else`. Fission never runs such a block.
fn is_main_guard(statement: &Stmt) -> bool {
    let Stmt::If(choice) = statement else {
        return false;
    };
    let Expr::Compare(test) = &*choice.test else {
        return false;
    };
    choice.elif_else_clauses.is_empty()
        && last_name(&test.left) == Some("__name__")
        && *test.ops == [CmpOp::Eq]
        && matches!(&*test.comparators, [Expr::StringLiteral(text)] if text.value.to_str() == "__main__")
}
