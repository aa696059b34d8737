//! The statements that decide whether the code in them runs.

use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Stmt};
use ruff_text_size::Ranged;

use super::Flow;
use crate::code::finding::Reach;
use crate::code::python::outline::{Action, Step, Value};
use crate::code::python::survey::last_name;
use crate::code::python::values;
use crate::code::source::is_listed;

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

impl<'a> Flow<'a> {
    pub(super) fn choice(&mut self, choice: &'a ast::StmtIf) {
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

    pub(super) fn attempt(&mut self, attempt: &'a ast::StmtTry) {
        let handlers = || {
            attempt
                .handlers
                .iter()
                .filter_map(ast::ExceptHandler::as_except_handler)
        };
        let catcher =
            handlers().position(|handler| values::may_catch_load_errors(handler.type_.as_deref()));
        let mut reach = if catcher.is_some() || attempt.finalbody.iter().any(Stmt::is_return_stmt) {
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

    pub(super) fn fallback(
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

    pub(super) fn with(&mut self, with: &'a ast::StmtWith) {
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
