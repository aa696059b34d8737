//! Keywords in the wrong place, such as `await` outside a coroutine, which our parser accepts.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;

pub(super) fn errors(module: &[Stmt]) -> Vec<(usize, String)> {
    let mut walker = Walker::default();
    walker.visit_body(module);
    walker.errors
}

#[derive(Clone, Copy, Default)]
struct Scope {
    is_function: bool,
    is_async: bool,
    is_loop: bool,
}

#[derive(Default)]
struct Walker {
    scope: Scope,
    errors: Vec<(usize, String)>,
}

impl Walker {
    fn within(&mut self, scope: Scope, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.scope, scope);
        walk(self);
        self.scope = outer;
    }

    fn repeat(&mut self, body: &[Stmt], otherwise: &[Stmt]) {
        let scope = Scope {
            is_loop: true,
            ..self.scope
        };
        self.within(scope, |walker| walker.visit_body(body));
        self.visit_body(otherwise);
    }

    fn fail(&mut self, node: impl Ranged, message: &str) {
        self.errors
            .push((node.start().to_usize(), message.to_owned()));
    }
}

impl Visitor<'_> for Walker {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::FunctionDef(function) => {
                let scope = Scope {
                    is_function: true,
                    is_async: function.is_async,
                    is_loop: false,
                };
                self.within(scope, |walker| walker.visit_body(&function.body));
            }
            Stmt::ClassDef(class) => {
                self.within(Scope::default(), |walker| walker.visit_body(&class.body))
            }
            Stmt::For(each) if each.is_async && !self.scope.is_async => {
                self.fail(each, "`async for` outside of an asynchronous function")
            }
            Stmt::With(with) if with.is_async && !self.scope.is_async => {
                self.fail(with, "`async with` outside of an asynchronous function")
            }
            Stmt::For(each) => self.repeat(&each.body, &each.orelse),
            Stmt::While(repeat) => self.repeat(&repeat.body, &repeat.orelse),
            Stmt::Break(_) | Stmt::Continue(_) if !self.scope.is_loop => {
                self.fail(statement, "this is not inside a loop")
            }
            Stmt::Return(_) if !self.scope.is_function => {
                self.fail(statement, "`return` outside of a function")
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    fn visit_annotation(&mut self, _: &Expr) {}

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            // These are scopes with rules of their own.
            Expr::Lambda(_) | Expr::Generator(_) => {}
            Expr::Await(_) if !self.scope.is_async => {
                self.fail(expression, "`await` outside of an asynchronous function")
            }
            Expr::Yield(_) | Expr::YieldFrom(_) if !self.scope.is_function => {
                self.fail(expression, "`yield` outside of a function")
            }
            _ => visitor::walk_expr(self, expression),
        }
    }
}
