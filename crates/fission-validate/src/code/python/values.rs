//! What can be told of an expression or a block from its shape alone.

use ruff_python_ast::statement_visitor::{self, StatementVisitor};
use ruff_python_ast::{self as ast, CmpOp, Expr, Stmt};
use ruff_text_size::Ranged;

use super::outline::{Exit, Function};
use super::survey::last_name;
use crate::code::source::is_listed;

/// What a literal is, as in "a string".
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

/// What a returned expression is, if Flask cannot make a response of it.
pub(super) fn refused_by_flask(
    expression: &Expr,
    is_builtin: &impl Fn(&str) -> bool,
) -> Option<&'static str> {
    match expression {
        Expr::NumberLiteral(_)
        | Expr::BooleanLiteral(_)
        | Expr::NoneLiteral(_)
        | Expr::Set(_)
        | Expr::SetComp(_) => data_kind(expression),
        Expr::UnaryOp(unary) if unary.op.is_not() => Some("a boolean"),
        Expr::UnaryOp(unary) if unary.operand.is_number_literal_expr() => Some("a number"),
        Expr::BinOp(binary)
            if binary.left.is_number_literal_expr() && binary.right.is_number_literal_expr() =>
        {
            Some("a number")
        }
        Expr::If(choice) => refused_by_flask(&choice.body, is_builtin)
            .and(refused_by_flask(&choice.orelse, is_builtin)),
        Expr::Tuple(tuple) if tuple.elts.iter().any(Expr::is_starred_expr) => None,
        Expr::Tuple(tuple) => match tuple.elts.as_slice() {
            [body, _] | [body, _, _] => refused_by_flask(body, is_builtin),
            _ => Some("a tuple that is not `(body, status)` or `(body, status, headers)`"),
        },
        Expr::Call(call) => match call
            .func
            .as_name_expr()
            .map(|name| name.id.as_str())
            .filter(|name| is_builtin(name))?
        {
            "int" | "float" | "len" => Some("a number"),
            "bool" => Some("a boolean"),
            "print" => Some("`None`"),
            "set" => Some("a set"),
            _ => None,
        },
        _ => None,
    }
}

/// A function with these parameters, and as yet no body.
pub(super) fn signature(
    offset: usize,
    parameters: Option<&ast::Parameters>,
    is_method: bool,
) -> Function {
    let required = |list: &mut dyn Iterator<Item = &ast::ParameterWithDefault>| {
        list.filter(|parameter| parameter.default.is_none())
            .map(|parameter| parameter.name().to_string())
            .collect()
    };
    let positional = || {
        parameters
            .into_iter()
            .flat_map(|all| all.posonlyargs.iter().chain(&all.args))
            .skip(usize::from(is_method))
    };
    Function {
        offset,
        is_async: false,
        is_generator: false,
        is_method,
        required: required(&mut positional()),
        required_keywords: required(&mut parameters.into_iter().flat_map(|all| &all.kwonlyargs)),
        takes_positional: positional().next().is_some()
            || parameters.is_some_and(|all| all.vararg.is_some()),
        exits: Vec::new(),
        steps: Vec::new(),
    }
}

/// The implicit `return None` of a function, if control can plainly reach it.
pub(super) fn implicit_exit(function: &ast::StmtFunctionDef, has_return: bool) -> Option<Exit> {
    let falls_through = falls_through(&function.body, has_return);
    falls_through.then(|| Exit {
        offset: function.name.start().to_usize(),
        refused: Some("`None`"),
    })
}

fn falls_through(block: &[Stmt], has_return: bool) -> bool {
    match block.last() {
        Some(Stmt::Return(_) | Stmt::Raise(_)) => false,
        Some(Stmt::While(repeat)) => !is_endless(repeat) && !has_return,
        Some(Stmt::With(with)) => falls_through(&with.body, has_return),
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
        // Beside a `return`, a last call may be one that raises, and a `match` may be exhaustive.
        _ => !has_return,
    }
}

/// Whether nothing but an exception ends the loop.
pub(super) fn is_endless(repeat: &ast::StmtWhile) -> bool {
    struct WayOut(bool);
    impl StatementVisitor<'_> for WayOut {
        fn visit_stmt(&mut self, statement: &Stmt) {
            self.0 |= matches!(statement, Stmt::Break(_) | Stmt::Return(_) | Stmt::Raise(_));
            statement_visitor::walk_stmt(self, statement);
        }
    }
    let mut way_out = WayOut(false);
    way_out.visit_body(&repeat.body);
    truth(&repeat.test) == Some(true) && !way_out.0
}

/// The value of a condition that is the same in every module which the runtime imports.
pub(super) fn truth(test: &Expr) -> Option<bool> {
    match test {
        Expr::BooleanLiteral(literal) => Some(literal.value),
        Expr::NumberLiteral(literal) => literal.value.as_int().map(|number| *number != 0),
        Expr::UnaryOp(unary) if unary.op.is_not() => truth(&unary.operand).map(|value| !value),
        Expr::BoolOp(chain) => {
            let decisive = chain.op.is_or();
            chain
                .values
                .iter()
                .any(|value| truth(value) == Some(decisive))
                .then_some(decisive)
        }
        Expr::Compare(comparison) => {
            let ([operator], [right]) = (&*comparison.ops, &*comparison.comparators) else {
                return None;
            };
            let is_guard = |name: &Expr, text: &Expr| {
                last_name(name) == Some("__name__")
                    && text
                        .as_string_literal_expr()
                        .is_some_and(|text| text.value.to_str() == "__main__")
            };
            let is_guard = is_guard(&comparison.left, right) || is_guard(right, &comparison.left);
            (is_guard && matches!(operator, CmpOp::Eq | CmpOp::NotEq))
                .then_some(*operator == CmpOp::NotEq)
        }
        _ => (last_name(test) == Some("TYPE_CHECKING")).then_some(false),
    }
}

/// Whether a handler could catch a failed import or an unknown name.
pub(super) fn may_catch_load_errors(caught: Option<&Expr>) -> bool {
    const UNRELATED: &str = "AttributeError ConnectionError FileNotFoundError IOError IndexError JSONDecodeError KeyError \
        KeyboardInterrupt LookupError OSError PermissionError RuntimeError TimeoutError TypeError ValueError ZeroDivisionError";
    match caught {
        Some(Expr::Tuple(several)) => several
            .elts
            .iter()
            .any(|one| may_catch_load_errors(Some(one))),
        _ => !caught
            .and_then(last_name)
            .is_some_and(|name| is_listed(UNRELATED, name)),
    }
}

/// Whether a decorator hands back the function that it was given, as Flask's and FastAPI's routes do.
pub(super) fn is_route(decorator: &ast::Decorator) -> Option<&str> {
    let method = decorator
        .expression
        .as_call_expr()?
        .func
        .as_attribute_expr()?;
    let owner = method.value.as_name_expr()?;
    is_listed(
        "route api_route get post put delete patch",
        method.attr.as_str(),
    )
    .then_some(owner.id.as_str())
}

/// Whether a decorator is one of `functools`' caches, which pass arguments and results through.
pub(super) fn is_cache(decorator: &ast::Decorator) -> bool {
    let named = decorator
        .expression
        .as_call_expr()
        .map_or(&decorator.expression, |call| &call.func);
    match named {
        Expr::Attribute(member) => {
            last_name(&member.value) == Some("functools")
                && is_listed("cache lru_cache", &member.attr)
        }
        _ => last_name(named) == Some("lru_cache"),
    }
}

pub(super) fn may_catch_syntax_errors(handler: &ast::ExceptHandlerExceptHandler) -> bool {
    !handler
        .type_
        .as_deref()
        .and_then(last_name)
        .is_some_and(|name| is_listed("ImportError ModuleNotFoundError", name))
}
