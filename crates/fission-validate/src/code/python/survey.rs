//! One pass over a whole module, to collect facts that do not depend on which code runs.

use foldhash::HashSet;
use ruff_python_ast::name::Name;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt};
use ruff_text_size::Ranged;

use super::outline::Import;

/// Dynamic behaviour anywhere in a module that makes other findings uncertain.
#[derive(Default)]
pub(super) struct Habits {
    /// The module may bind names that its source does not show.
    pub(super) binds_dynamically: bool,
    pub(super) last_star_import: Option<usize>,
    /// The module changes where imports are found.
    pub(super) alters_imports: bool,
    /// The module runs programs or modules that cannot be analysed, and that may install packages.
    pub(super) runs_unseen_code: bool,
    /// The module may add names to other modules.
    pub(super) patches_modules: bool,
    /// The module may add built-in names.
    pub(super) alters_builtins: bool,
    /// The module sends responses by raising exceptions, so a function need not return.
    pub(super) aborts_requests: bool,
    /// The attributes that the module assigns on any object. That object may be another module.
    pub(super) assigned_attributes: HashSet<String>,
    pub(super) used_names: HashSet<Name>,
    /// Every import, in blocks and functions too.
    pub(super) imports: Vec<Import>,
}

#[derive(Default)]
pub(super) struct Survey<'a> {
    pub(super) habits: Habits,
    /// Every name that is bound, in any scope.
    pub(super) bound: HashSet<&'a str>,
    /// The names that an import binds, and no later assignment.
    pub(super) imported: HashSet<&'a str>,
    /// The names that a function declares `global`.
    pub(super) globals: Vec<&'a ast::Identifier>,
}

impl Survey<'_> {
    /// Records a name, an attribute or part of an import. A false match only makes the checks more lenient.
    fn mention(&mut self, word: &str) {
        let habits = &mut self.habits;
        match word {
            "globals" | "locals" | "f_globals" | "__globals__" | "global_enum" | "_convert_" => {
                habits.binds_dynamically = true
            }
            "exec" => {
                habits.binds_dynamically = true;
                habits.runs_unseen_code = true;
            }
            "modules" => {
                habits.binds_dynamically = true;
                habits.alters_imports = true;
            }
            "meta_path" | "path_hooks" | "addsitedir" | "__path__" => habits.alters_imports = true,
            "import_module" | "__import__" | "exec_module" | "runpy" | "pip" | "subprocess"
            | "system" | "popen" => habits.runs_unseen_code = true,
            "setattr" | "vars" | "__dict__" => habits.patches_modules = true,
            "builtins" | "__builtins__" | "gettext" => habits.alters_builtins = true,
            "abort" | "HTTPException" | "werkzeug" => habits.aborts_requests = true,
            _ => {}
        }
    }

    fn import(&mut self, import: Import) {
        let dotted = import.module.dotted.as_str();
        dotted.split('.').for_each(|part| self.mention(part));
        self.habits.alters_imports |= dotted == "site";
        for (name, _) in &import.names {
            self.mention(name);
            self.habits.alters_imports |= dotted == "sys" && name == "path";
        }
        self.habits.imports.push(import);
    }

    fn attribute(&mut self, attribute: &ast::ExprAttribute) {
        let name = attribute.attr.as_str();
        let owner = last_name(&attribute.value).unwrap_or_default();
        if owner == "self" {
            return;
        }
        self.mention(name);
        // `sys` goes by many names, as in `import sys as system`.
        self.habits.alters_imports |= matches!(
            (owner.trim_start_matches('_'), name),
            ("sys", "path") | ("path", "append" | "insert" | "extend")
        );
        if attribute.ctx.is_store() {
            self.habits.assigned_attributes.insert(name.to_owned());
        }
    }
}

impl<'a> Visitor<'a> for Survey<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. })
            | Stmt::ClassDef(ast::StmtClassDef { name, .. }) => {
                self.bound.insert(name);
            }
            Stmt::Global(global) => self.globals.extend(&global.names),
            _ => Import::of(statement)
                .into_iter()
                .for_each(|import| self.import(import)),
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Name(name) if name.ctx.is_store() => {
                self.habits.alters_imports |= name.id == "__path__";
                self.bound.insert(&name.id);
                self.imported.remove(name.id.as_str());
            }
            Expr::Name(name) if !self.habits.used_names.contains(&name.id) => {
                self.mention(&name.id);
                self.habits.used_names.insert(name.id.clone());
            }
            Expr::Attribute(attribute) => self.attribute(attribute),
            Expr::Call(call)
                if last_name(&call.func) == Some("setattr")
                    && let Some(Expr::StringLiteral(name)) = call.arguments.args.get(1) =>
            {
                self.habits
                    .assigned_attributes
                    .insert(name.value.to_string());
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }

    fn visit_alias(&mut self, alias: &'a ast::Alias) {
        if alias.name.as_str() == "*" {
            self.habits.last_star_import = Some(alias.start().to_usize());
        }
        self.bound.insert(bound_name(alias));
        if alias.asname.is_none() {
            self.imported.insert(bound_name(alias));
        }
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.bound.insert(&parameter.name);
    }

    fn visit_type_param(&mut self, parameter: &'a ast::TypeParam) {
        self.bound.insert(parameter.name());
    }

    fn visit_except_handler(&mut self, handler: &'a ast::ExceptHandler) {
        let ast::ExceptHandler::ExceptHandler(clause) = handler;
        self.bound.extend(clause.name.as_deref());
        visitor::walk_except_handler(self, handler);
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        self.bound
            .extend(captured_name(pattern).map(ast::Identifier::as_str));
        visitor::walk_pattern(self, pattern);
    }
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
