//! One pass over a whole module, for facts that hold whatever runs.

use std::collections::HashSet;

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};

use super::outline::Habits;

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub(super) habits: Habits,
    /// Every name that is bound, in any scope.
    pub(super) bound: HashSet<&'a str>,
    /// The names that a function declares `global`.
    pub(super) globals: HashSet<&'a str>,
    /// `__all__` is used in more ways than one plain assignment.
    pub(super) mentions_of_all: usize,
}

impl<'a> Survey<'a> {
    pub(super) fn of(module: &'a [Stmt]) -> Self {
        let mut survey = Self::default();
        survey.visit_body(module);
        survey
    }

    fn name(&mut self, name: &'a ast::ExprName) {
        match name.id.as_str() {
            "__all__" => self.mentions_of_all += 1,
            "globals" | "exec" | "global_enum" => self.habits.binds_dynamically = true,
            "__path__" => self.habits.alters_imports = true,
            "builtins" | "__builtins__" | "gettext" => self.habits.alters_builtins = true,
            "abort" | "HTTPException" => self.habits.aborts_requests = true,
            _ => {}
        }
        if name.ctx.is_store() {
            self.bound.insert(name.id.as_str());
        }
    }

    fn attribute(&mut self, attribute: &ast::ExprAttribute) {
        let owner = last_name(&attribute.value).unwrap_or_default();
        match (owner.trim_start_matches('_'), attribute.attr.as_str()) {
            ("sys", "path") | (_, "meta_path" | "path_hooks" | "addsitedir" | "__path__") => {
                self.habits.alters_imports = true
            }
            ("sys", "modules") | (_, "f_globals" | "__globals__" | "global_enum" | "_convert_") => {
                self.habits.binds_dynamically = true
            }
            (_, "abort") => self.habits.aborts_requests = true,
            // `sys` goes by many names, as in `import sys as system`.
            ("path", "append" | "insert" | "extend") => self.habits.alters_imports = true,
            (_, "update") if is_namespace_of_other(&attribute.value) => self.assign_any_attribute(),
            _ => {}
        }
        if attribute.ctx.is_store() && owner != "self" {
            self.habits
                .assigned_attributes
                .insert(attribute.attr.to_string());
        }
    }

    fn assign_any_attribute(&mut self) {
        self.habits
            .assigned_attributes
            .insert(ANY_ATTRIBUTE.to_owned());
    }

    fn call(&mut self, call: &ast::ExprCall) {
        let is_own_name = |argument: &Expr| {
            argument
                .as_name_expr()
                .is_some_and(|name| name.id.as_str() == "__name__")
        };
        match last_name(&call.func) {
            Some("vars" | "locals") if call.arguments.is_empty() => {
                self.habits.binds_dynamically = true
            }
            Some("import_module" | "__import__") if call.arguments.args.iter().any(is_own_name) => {
                self.habits.binds_dynamically = true
            }
            Some(
                "import_module" | "__import__" | "exec" | "exec_module" | "run_path" | "run_module",
            ) => self.habits.loads_unseen_code = true,
            Some("setattr") if call.arguments.args.first().and_then(last_name) != Some("self") => {
                let name = call
                    .arguments
                    .args
                    .get(1)
                    .and_then(Expr::as_string_literal_expr);
                self.habits.assigned_attributes.insert(
                    name.map_or(ANY_ATTRIBUTE, |name| name.value.to_str())
                        .to_owned(),
                );
            }
            Some("setdefault" | "update")
                if call
                    .func
                    .as_attribute_expr()
                    .is_some_and(|method| last_name(&method.value) == Some("modules")) =>
            {
                self.habits.alters_imports = true;
            }
            _ => {}
        }
    }

    fn import_from(&mut self, import: &ast::StmtImportFrom) {
        for alias in &import.names {
            match (import.module.as_deref(), alias.name.as_str()) {
                (Some("sys"), "path" | "meta_path") | (Some("site"), _) => {
                    self.habits.alters_imports = true
                }
                (Some("sys"), "modules") => self.habits.binds_dynamically = true,
                (Some("gettext"), _) => self.habits.alters_builtins = true,
                (Some("werkzeug.exceptions"), _) | (Some("werkzeug"), "exceptions") => {
                    self.habits.aborts_requests = true
                }
                _ => {}
            }
        }
    }
}

/// Stands in `assigned_attributes` for a name that is computed.
pub(super) const ANY_ATTRIBUTE: &str = "*";

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.bound.insert(name.as_str());
            }
            Stmt::Global(global) => self
                .globals
                .extend(global.names.iter().map(ast::Identifier::as_str)),
            Stmt::ImportFrom(import) => self.import_from(import),
            _ => {}
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) => self.name(name),
            Expr::Attribute(attribute) => self.attribute(attribute),
            Expr::Call(call) => self.call(call),
            Expr::Subscript(item)
                if item.ctx.is_store() && last_name(&item.value) == Some("modules") =>
            {
                self.habits.alters_imports = true
            }
            Expr::Subscript(item) if item.ctx.is_store() && is_namespace_of_other(&item.value) => {
                self.assign_any_attribute()
            }
            Expr::StringLiteral(text) => {
                let text = text.value.to_str();
                self.habits.alters_imports |= text == "pip"
                    || text == "pip3"
                    || text.starts_with("pip install")
                    || text.starts_with("pip3 install");
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_alias(&mut self, alias: &'a ast::Alias) {
        self.habits.alters_imports |= alias.name.as_str() == "pip";
        self.habits.alters_builtins |= alias.name.as_str() == "builtins";
        self.habits.aborts_requests |= alias.name.as_str() == "werkzeug.exceptions";
        self.bound.insert(bound_name(alias));
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.bound.insert(parameter.name.as_str());
    }

    fn visit_type_param(&mut self, parameter: &'a ast::TypeParam) {
        self.bound.insert(parameter.name().as_str());
    }

    fn visit_except_handler(&mut self, handler: &'a ast::ExceptHandler) {
        self.bound.extend(
            handler
                .as_except_handler()
                .and_then(|handler| handler.name.as_deref()),
        );
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.bound
            .extend(captured_name(pattern).map(ast::Identifier::as_str));
        visitor::walk_pattern(self, pattern);
    }
}

/// `other.__dict__` or `vars(other)`, where `other` may be a module.
fn is_namespace_of_other(expression: &Expr) -> bool {
    let owner = match expression {
        Expr::Attribute(member) if member.attr.as_str() == "__dict__" => Some(&*member.value),
        Expr::Call(call) if last_name(&call.func) == Some("vars") => call.arguments.args.first(),
        _ => None,
    };
    owner.is_some_and(|owner| last_name(owner) != Some("self"))
}

/// The name that an import binds.
pub(super) fn bound_name(alias: &ast::Alias) -> &str {
    alias
        .asname
        .as_deref()
        .or_else(|| alias.name.split('.').next())
        .unwrap_or_default()
}

pub(super) fn captured_name(pattern: &Pattern) -> Option<&ast::Identifier> {
    match pattern {
        Pattern::MatchAs(capture) => capture.name.as_ref(),
        Pattern::MatchStar(capture) => capture.name.as_ref(),
        Pattern::MatchMapping(mapping) => mapping.rest.as_ref(),
        _ => None,
    }
}

/// The `b` of `b` and of `a.b`.
pub(super) fn last_name(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Name(name) => Some(name.id.as_str()),
        Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        _ => None,
    }
}
