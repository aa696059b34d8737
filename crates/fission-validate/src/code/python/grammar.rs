//! The syntax errors that Python raises after parsing, such as `await` outside a coroutine.

use std::cell::RefCell;
use std::collections::HashMap;

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Comprehension, Expr, Parameters, PythonVersion, Stmt};
use ruff_python_parser::semantic_errors::{
    LazyImportContext, SemanticSyntaxChecker, SemanticSyntaxContext, SemanticSyntaxError,
};
use ruff_text_size::{Ranged, TextRange};

pub(super) fn errors(text: &str, module: &[Stmt]) -> Vec<(usize, String)> {
    let context = Context {
        text,
        scopes: Vec::new(),
        postpones_annotations: postpones_annotations(module),
        errors: RefCell::default(),
    };
    let mut walker = Walker {
        checker: SemanticSyntaxChecker::new(),
        context,
    };
    walker.within(Scope::new(Kind::Module), |walker| walker.visit_body(module));
    walker.context.errors.into_inner()
}

pub(super) fn postpones_annotations(module: &[Stmt]) -> bool {
    module
        .iter()
        .filter_map(Stmt::as_import_from_stmt)
        .any(|import| {
            import.module.as_deref() == Some("__future__")
                && import
                    .names
                    .iter()
                    .any(|alias| alias.name.as_str() == "annotations")
        })
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Module,
    Class,
    Function,
    Coroutine,
    Comprehension,
    Generator,
}

struct Scope<'a> {
    kind: Kind,
    range: TextRange,
    parameters: Option<&'a Parameters>,
    globals: HashMap<&'a str, TextRange>,
    is_in_loop: bool,
}

impl Scope<'_> {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            range: TextRange::default(),
            parameters: None,
            globals: HashMap::new(),
            is_in_loop: false,
        }
    }

    fn is_function(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Coroutine)
    }
}

impl<'a> StatementVisitor<'a> for Scope<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::Global(global) => {
                for name in &global.names {
                    self.globals.entry(name.as_str()).or_insert(global.range());
                }
            }
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) => {}
            _ => statement_visitor::walk_stmt(self, statement),
        }
    }
}

struct Context<'a> {
    text: &'a str,
    scopes: Vec<Scope<'a>>,
    postpones_annotations: bool,
    errors: RefCell<Vec<(usize, String)>>,
}

impl Context<'_> {
    fn kind(&self) -> Kind {
        self.scopes.last().map_or(Kind::Module, |scope| scope.kind)
    }

    /// The kinds of the scopes around here, past any that `is_skipped`.
    fn nearest(&self, is_skipped: impl Fn(Kind) -> bool) -> Kind {
        self.scopes
            .iter()
            .rev()
            .map(|scope| scope.kind)
            .find(|kind| !is_skipped(*kind))
            .unwrap_or(Kind::Module)
    }

    fn owner(&self) -> Kind {
        self.nearest(|kind| matches!(kind, Kind::Comprehension | Kind::Generator))
    }
}

impl SemanticSyntaxContext for Context<'_> {
    fn future_annotations_or_stub(&self) -> bool {
        self.postpones_annotations
    }

    fn lazy_import_context(&self) -> Option<LazyImportContext> {
        None
    }

    fn python_version(&self) -> PythonVersion {
        super::syntax::VERSION
    }

    fn source(&self) -> &str {
        self.text
    }

    fn global(&self, name: &str) -> Option<TextRange> {
        self.scopes.last()?.globals.get(name).copied()
    }

    /// Any mention in an enclosing function counts, so this errs towards accepting.
    fn has_nonlocal_binding(&self, name: &str) -> bool {
        let Some((inner, enclosing)) = self.scopes.split_last() else {
            return true;
        };
        let mentions = |start: ruff_text_size::TextSize, end: ruff_text_size::TextSize| {
            self.text
                .get(start.to_usize()..end.to_usize())
                .is_none_or(|text| text.contains(name))
        };
        name.starts_with("__")
            || !name.is_ascii()
            || enclosing
                .iter()
                .find(|scope| scope.is_function())
                .is_some_and(|outer| {
                    mentions(outer.range.start(), inner.range.start())
                        || mentions(inner.range.end(), outer.range.end())
                })
    }

    fn in_async_context(&self) -> bool {
        self.owner() == Kind::Coroutine
    }

    fn in_await_allowed_context(&self) -> bool {
        !matches!(
            self.nearest(|kind| kind == Kind::Comprehension),
            Kind::Module | Kind::Class
        )
    }

    fn in_yield_allowed_context(&self) -> bool {
        self.in_function_scope()
    }

    fn in_sync_comprehension(&self) -> bool {
        false
    }

    fn in_class_body_comprehension(&self) -> bool {
        self.owner() == Kind::Class
    }

    fn in_module_scope(&self) -> bool {
        self.kind() == Kind::Module
    }

    fn in_function_scope(&self) -> bool {
        self.scopes.last().is_some_and(Scope::is_function)
    }

    fn in_generator_context(&self) -> bool {
        self.nearest(|kind| kind == Kind::Comprehension) == Kind::Generator
    }

    fn in_notebook(&self) -> bool {
        false
    }

    fn report_semantic_error(&self, error: SemanticSyntaxError) {
        self.errors
            .borrow_mut()
            .push((error.range.start().to_usize(), error.to_string()));
    }

    fn in_loop_context(&self) -> bool {
        self.scopes.last().is_some_and(|scope| scope.is_in_loop)
    }

    fn is_bound_parameter(&self, name: &str) -> bool {
        self.scopes
            .last()
            .and_then(|scope| scope.parameters)
            .is_some_and(|parameters| parameters.includes(name))
    }
}

struct Walker<'a> {
    checker: SemanticSyntaxChecker,
    context: Context<'a>,
}

impl<'a> Walker<'a> {
    fn within(&mut self, scope: Scope<'a>, walk: impl FnOnce(&mut Self)) {
        self.context.scopes.push(scope);
        walk(self);
        self.context.scopes.pop();
    }

    fn function(&mut self, function: &'a ast::StmtFunctionDef) {
        function
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        self.visit_parameters(&function.parameters);
        let kind = if function.is_async {
            Kind::Coroutine
        } else {
            Kind::Function
        };
        let mut scope = Scope {
            range: function.range(),
            parameters: Some(&function.parameters),
            ..Scope::new(kind)
        };
        StatementVisitor::visit_body(&mut scope, &function.body);
        self.within(scope, |walker| walker.visit_body(&function.body));
    }

    fn repetition(&mut self, body: &'a [Stmt], otherwise: &'a [Stmt]) {
        let was_in_loop = self.context.in_loop_context();
        for (statements, is_in_loop) in [(body, true), (otherwise, was_in_loop)] {
            if let Some(scope) = self.context.scopes.last_mut() {
                scope.is_in_loop = is_in_loop;
            }
            self.visit_body(statements);
        }
    }

    /// The first iterable is evaluated outside the comprehension's scope.
    fn comprehension(
        &mut self,
        kind: Kind,
        clauses: &'a [Comprehension],
        results: [Option<&'a Expr>; 2],
    ) {
        clauses
            .iter()
            .take(1)
            .for_each(|first| self.visit_expr(&first.iter));
        self.within(Scope::new(kind), |walker| {
            let iterables = clauses.iter().skip(1).map(|clause| &clause.iter);
            let rest = clauses
                .iter()
                .flat_map(|clause| clause.ifs.iter().chain([&clause.target]));
            iterables
                .chain(rest)
                .chain(results.into_iter().flatten())
                .for_each(|part| walker.visit_expr(part));
        });
    }

    fn misplaced_bare_except(&self, attempt: &ast::StmtTry) {
        let earlier = attempt
            .handlers
            .iter()
            .rev()
            .skip(1)
            .filter_map(ast::ExceptHandler::as_except_handler);
        let bare = earlier.filter(|handler| handler.type_.is_none());
        let errors = bare.map(|handler| {
            (
                handler.start().to_usize(),
                "a bare `except:` must be the last".to_owned(),
            )
        });
        self.context.errors.borrow_mut().extend(errors);
    }
}

impl<'a> Visitor<'a> for Walker<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.checker.visit_stmt(statement, &self.context);
        match statement {
            Stmt::FunctionDef(function) => self.function(function),
            Stmt::ClassDef(class) => {
                class
                    .arguments
                    .iter()
                    .for_each(|arguments| self.visit_arguments(arguments));
                let scope = Scope {
                    range: class.range(),
                    ..Scope::new(Kind::Class)
                };
                self.within(scope, |walker| walker.visit_body(&class.body));
            }
            Stmt::For(each) => {
                self.visit_expr(&each.iter);
                self.visit_expr(&each.target);
                self.repetition(&each.body, &each.orelse);
            }
            Stmt::While(repeat) => {
                self.visit_expr(&repeat.test);
                self.repetition(&repeat.body, &repeat.orelse);
            }
            Stmt::Try(attempt) => {
                self.misplaced_bare_except(attempt);
                visitor::walk_stmt(self, statement);
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.checker.visit_expr(expression, &self.context);
        match expression {
            Expr::Lambda(lambda) => {
                lambda
                    .parameters
                    .iter()
                    .for_each(|parameters| self.visit_parameters(parameters));
                self.within(Scope::new(Kind::Function), |walker| {
                    walker.visit_expr(&lambda.body)
                });
            }
            Expr::ListComp(ast::ExprListComp {
                elt, generators, ..
            })
            | Expr::SetComp(ast::ExprSetComp {
                elt, generators, ..
            }) => {
                self.comprehension(Kind::Comprehension, generators, [Some(elt), None]);
            }
            Expr::DictComp(map) => self.comprehension(
                Kind::Comprehension,
                &map.generators,
                [map.key.as_deref(), Some(&map.value)],
            ),
            Expr::Generator(lazy) => {
                self.comprehension(Kind::Generator, &lazy.generators, [Some(&lazy.elt), None])
            }
            _ => visitor::walk_expr(self, expression),
        }
    }
}
