//! What a function takes and returns, and what in its own body would fail a call.

use std::collections::HashSet;
use std::sync::LazyLock;

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::outline::{Import, method_call};
use super::survey::{Survey, last_name};
use crate::code::finding::Reach;

static BUILTINS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("builtins.txt").split_whitespace().collect());

#[derive(Default)]
pub(super) struct Function {
    pub(super) offset: usize,
    pub(super) is_async: bool,
    pub(super) is_generator: bool,
    /// The positional parameters that have no default.
    pub(super) required: Vec<String>,
    pub(super) required_keywords: Vec<String>,
    pub(super) takes_positional: bool,
    /// The offset of each return, with a description of the value if Flask refuses it.
    pub(super) exits: Vec<(usize, Option<&'static str>)>,
    /// The imports that run on every call.
    pub(super) imports: Vec<Import>,
    /// Each read of a name that nothing in the module binds.
    pub(super) unbound: Vec<(String, usize, Reach)>,
    /// The offset of a statement at which every call exits or raises a built-in exception.
    pub(super) aborts_at: Option<usize>,
    /// The function raises another kind of exception, which may be its way of sending a response.
    pub(super) may_answer_by_raising: bool,
}

impl Function {
    pub(super) fn of_definition(definition: &ast::StmtFunctionDef, survey: &Survey<'_>) -> Self {
        let mut body = Body::new(&definition.name, Some(&definition.parameters), survey);
        body.visit_body(&definition.body);
        let mut function = body.function;
        function.is_async = definition.is_async;
        if falls_through(&definition.body, !function.exits.is_empty()) {
            function.exits.push((function.offset, Some("`None`")));
        }
        function
    }

    pub(super) fn of_lambda(lambda: &ast::ExprLambda, survey: &Survey<'_>) -> Self {
        let mut body = Body::new(lambda, lambda.parameters.as_deref(), survey);
        body.exit(Some(&lambda.body), lambda);
        body.function
    }
}

struct Body<'a> {
    survey: &'a Survey<'a>,
    function: Function,
    reach: Reach,
    /// An earlier statement may have ended the call.
    may_have_left: bool,
}

impl<'a> Body<'a> {
    fn new(
        node: impl Ranged,
        parameters: Option<&ast::Parameters>,
        survey: &'a Survey<'a>,
    ) -> Self {
        let mut function = Function {
            offset: node.start().to_usize(),
            ..Function::default()
        };
        let required = |parameter: &ast::ParameterWithDefault| {
            let name = parameter.name();
            parameter.default.is_none().then(|| name.to_string())
        };
        if let Some(all) = parameters {
            let positional = || all.posonlyargs.iter().chain(&all.args);
            function.required = positional().filter_map(required).collect();
            function.required_keywords = all.kwonlyargs.iter().filter_map(required).collect();
            function.takes_positional = positional().next().is_some() || all.vararg.is_some();
        }
        Self {
            survey,
            function,
            reach: Reach::Always,
            may_have_left: false,
        }
    }

    fn reach(&self) -> Reach {
        self.reach.unless(self.may_have_left)
    }

    fn under(&mut self, reach: Reach, walk: impl FnOnce(&mut Self)) {
        let outer = self.reach;
        self.reach = outer.max(reach);
        walk(self);
        self.reach = outer;
    }

    fn is_builtin(&self, name: &str) -> bool {
        BUILTINS.contains(name)
            && !self.survey.bound.contains(name)
            && self.survey.habits.last_star_import.is_none()
    }

    fn exit(&mut self, value: Option<&Expr>, node: impl Ranged) {
        value.into_iter().for_each(|value| self.visit_expr(value));
        let refused = value.map_or(Some("`None`"), |value| self.refused_by_flask(value));
        self.function.exits.push((node.start().to_usize(), refused));
        self.may_have_left = true;
    }

    fn abort(&mut self, node: impl Ranged) {
        if self.reach() == Reach::Always {
            self.function.aborts_at = Some(node.start().to_usize());
        }
        self.may_have_left = true;
    }

    fn stops_process(&self, expression: &Expr) -> bool {
        let is_module = |owner| self.survey.imported.contains(owner);
        match (method_call(expression), expression) {
            (Some((owner @ "sys", "exit") | (owner @ "os", "_exit")), _) => is_module(owner),
            (_, Expr::Call(call)) => call.func.as_name_expr().is_some_and(|name| {
                matches!(name.id.as_str(), "exit" | "quit") && self.is_builtin(&name.id)
            }),
            _ => false,
        }
    }

    /// What a returned expression is, if Flask cannot make a response of it.
    fn refused_by_flask(&self, expression: &Expr) -> Option<&'static str> {
        match expression {
            Expr::NumberLiteral(_)
            | Expr::BooleanLiteral(_)
            | Expr::NoneLiteral(_)
            | Expr::Set(_)
            | Expr::SetComp(_) => data_kind(expression),
            Expr::Tuple(tuple) if tuple.elts.iter().any(Expr::is_starred_expr) => None,
            Expr::Tuple(tuple) => match tuple.elts.as_slice() {
                [body, _] | [body, _, _] => self.refused_by_flask(body),
                _ => Some("a tuple that is not `(body, status)` or `(body, status, headers)`"),
            },
            Expr::Call(call) => match call.func.as_name_expr()?.id.as_str() {
                name if !self.is_builtin(name) => None,
                "int" | "float" | "len" => Some("a number"),
                "bool" => Some("a boolean"),
                "print" => Some("`None`"),
                "set" => Some("a set"),
                _ => None,
            },
            _ => None,
        }
    }
}

impl Visitor<'_> for Body<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Import(_) | Stmt::ImportFrom(_) if self.reach() == Reach::Always => {
                self.function.imports.extend(Import::of(statement))
            }
            Stmt::FunctionDef(_) | Stmt::ClassDef(_) | Stmt::TypeAlias(_) => {}
            Stmt::Return(exit) => self.exit(exit.value.as_deref(), exit),
            Stmt::Raise(raise) => {
                visitor::walk_stmt(self, statement);
                let class = raise.exc.as_deref().and_then(|raised| {
                    let class = raised.as_call_expr().map_or(raised, |call| &call.func);
                    class.as_name_expr()
                });
                if class.is_some_and(|class| self.is_builtin(&class.id)) {
                    self.abort(raise);
                } else {
                    self.function.may_answer_by_raising = true;
                    self.may_have_left = true;
                }
            }
            Stmt::If(choice) => {
                self.visit_expr(&choice.test);
                self.under(Reach::Sometimes, |body| {
                    body.visit_body(&choice.body);
                    for clause in &choice.elif_else_clauses {
                        body.visit_elif_else_clause(clause);
                    }
                });
            }
            Stmt::Try(_) => self.under(Reach::Guarded, |body| visitor::walk_stmt(body, statement)),
            // A context manager may swallow an error.
            Stmt::With(_) | Stmt::For(_) | Stmt::While(_) | Stmt::Match(_) | Stmt::Assert(_) => {
                self.under(Reach::Sometimes, |body| visitor::walk_stmt(body, statement))
            }
            _ => visitor::walk_stmt(self, statement),
        }
    }

    /// Python does not evaluate annotations inside a function body.
    fn visit_annotation(&mut self, _: &Expr) {}

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Name(name) => {
                let (word, reach) = (name.id.as_str(), self.reach());
                let is_known = self.survey.bound.contains(word) || BUILTINS.contains(word);
                if !is_known && reach != Reach::Guarded {
                    let read = (word.to_owned(), name.start().to_usize(), reach);
                    self.function.unbound.push(read);
                }
            }
            Expr::Call(call) => {
                visitor::walk_expr(self, expression);
                if self.stops_process(expression) {
                    self.abort(call);
                }
                self.may_have_left |= last_name(&call.func) == Some("abort");
            }
            Expr::Lambda(_) => {}
            Expr::BoolOp(chain) if let [first, rest @ ..] = &*chain.values => {
                self.visit_expr(first);
                self.under(Reach::Sometimes, |body| {
                    rest.iter().for_each(|value| body.visit_expr(value))
                });
            }
            Expr::If(_)
            | Expr::ListComp(_)
            | Expr::SetComp(_)
            | Expr::DictComp(_)
            | Expr::Generator(_) => self.under(Reach::Sometimes, |body| {
                visitor::walk_expr(body, expression)
            }),
            _ => {
                self.function.is_generator |=
                    matches!(expression, Expr::Yield(_) | Expr::YieldFrom(_));
                visitor::walk_expr(self, expression);
            }
        }
    }
}

/// A description of a literal, such as "a string".
pub(super) fn data_kind(expression: &Expr) -> Option<&'static str> {
    Some(match expression {
        Expr::StringLiteral(_) | Expr::FString(_) | Expr::BytesLiteral(_) => "a string",
        Expr::NumberLiteral(_) => "a number",
        Expr::BooleanLiteral(_) => "a boolean",
        Expr::NoneLiteral(_) => "`None`",
        Expr::Dict(_) | Expr::DictComp(_) => "a dict",
        Expr::List(_) | Expr::ListComp(_) => "a list",
        Expr::Set(_) | Expr::SetComp(_) => "a set",
        Expr::Tuple(_) => "a tuple",
        _ => return None,
    })
}

/// Whether control can plainly reach the end of a function.
fn falls_through(block: &[Stmt], has_return: bool) -> bool {
    match block.last() {
        Some(Stmt::Return(_) | Stmt::Raise(_)) => false,
        Some(Stmt::While(repeat)) => !is_endless(repeat) && !has_return,
        Some(Stmt::With(with)) => falls_through(&with.body, has_return),
        Some(Stmt::Try(attempt)) if attempt.orelse.is_empty() && attempt.finalbody.is_empty() => {
            falls_through(&attempt.body, has_return && has_way_out(&attempt.body))
        }
        Some(Stmt::If(choice)) => {
            let has_else = choice
                .elif_else_clauses
                .last()
                .is_some_and(|clause| clause.test.is_none());
            let mut branches = choice
                .elif_else_clauses
                .iter()
                .map(|clause| &clause.body)
                .chain([&choice.body]);
            !has_else || branches.any(|branch| falls_through(branch, has_return))
        }
        // If the function has a `return`, its last call may always raise, or its `match` may be exhaustive.
        _ => !has_return,
    }
}

/// Whether nothing but an exception ends the loop.
pub(super) fn is_endless(repeat: &ast::StmtWhile) -> bool {
    matches!(&*repeat.test, Expr::BooleanLiteral(test) if test.value) && !has_way_out(&repeat.body)
}

fn has_way_out(block: &[Stmt]) -> bool {
    struct WayOut(bool);
    impl StatementVisitor<'_> for WayOut {
        fn visit_stmt(&mut self, statement: &Stmt) {
            self.0 |= matches!(statement, Stmt::Break(_) | Stmt::Return(_) | Stmt::Raise(_));
            statement_visitor::walk_stmt(self, statement);
        }
    }
    let mut way_out = WayOut(false);
    way_out.visit_body(block);
    way_out.0
}
