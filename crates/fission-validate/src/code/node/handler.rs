//! Checks whether a function would send a response if the server called it as the handler.
//!
//! The server looks at `function.length`. With at most one parameter, it awaits a result that has a `status`. With
//! more, it waits for the callback.

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, BindingPattern, Expression, ObjectExpression, ObjectPropertyKind, ReturnStatement,
    Statement,
};
use oxc_semantic::NodeId;
use oxc_span::GetSpan;

use super::tree::{Callable, Tree, data_kind, offset};
use crate::code::finding::Finding;
use crate::code::source::is_listed;
use crate::codes;

/// How many variables and nested expressions are followed to find the returned value.
const DEEPEST: usize = 4;

const RETURN_HELP: &str = "return `{ status: 200, body: ... }`";
const CALLBACK_HELP: &str = "take one parameter, `context`, and return `{ status, body }`; or call \
    `callback(status, body)`";

/// What the server does with one returned value, or with one call of the callback.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// It works, or we cannot tell.
    Fine,
    /// The result has no status, so the call hangs. The text describes the result.
    Hangs(&'static str),
    /// The server answers 500. The text describes the result.
    Fails(&'static str),
}

pub(super) fn findings<'a>(tree: &Tree<'a>, function: Callable<'a>) -> Vec<Finding> {
    let parameters: Vec<_> = function
        .parameters
        .items
        .iter()
        .take_while(|item| item.initializer.is_none())
        .map(|item| &item.pattern)
        .collect();
    if (tree.has_property("arguments") && tree.text(&function.span).contains("arguments"))
        || is_websocket_handler(&parameters)
    {
        return Vec::new();
    }
    let may_answer_itself = parameters
        .first()
        .is_some_and(|context| may_reach_response(tree, context));
    match parameters.get(1) {
        Some(callback) => callback_findings(tree, function, callback, may_answer_itself),
        None if may_answer_itself => Vec::new(),
        None => verdict(tree, &results(tree, function), "returns", RETURN_HELP),
    }
}

/// The server also calls the handler with a WebSocket and its peers, and then expects no answer.
fn is_websocket_handler(parameters: &[&BindingPattern<'_>]) -> bool {
    let names = parameters
        .iter()
        .filter_map(|pattern| pattern.get_identifier_name());
    names
        .take(2)
        .any(|name| is_listed("ws websocket webSocket socket clients", &name))
}

fn uses(tree: &Tree<'_>, pattern: &BindingPattern<'_>) -> Option<Vec<NodeId>> {
    let BindingPattern::BindingIdentifier(name) = pattern else {
        return None;
    };
    Some(tree.uses(name.symbol_id.get()?).collect())
}

/// Whether the function could answer through Express's response, which its context holds.
fn may_reach_response(tree: &Tree<'_>, context: &BindingPattern<'_>) -> bool {
    // Express links the request to its response as `res`, and both to the socket.
    if tree.has_property("res") || tree.has_property("socket") {
        return true;
    }
    let Some(uses) = uses(tree, context) else {
        return takes_response(context);
    };
    uses.into_iter()
        .any(|node| match tree.kind(tree.parent(node)) {
            AstKind::StaticMemberExpression(access) => {
                access.property.name == "response" && !only_prepares(tree, tree.parent(node))
            }
            AstKind::VariableDeclarator(declarator) => takes_response(&declarator.id),
            AstKind::CallExpression(call) => ["console", "JSON"]
                .iter()
                .all(|owner| tree.method_of(call, owner).is_none()),
            AstKind::UnaryExpression(_)
            | AstKind::BinaryExpression(_)
            | AstKind::IfStatement(_) => false,
            _ => true,
        })
}

fn takes_response(pattern: &BindingPattern<'_>) -> bool {
    let BindingPattern::ObjectPattern(object) = pattern else {
        return true;
    };
    object.rest.is_some()
        || object.properties.iter().any(|property| {
            property
                .key
                .static_name()
                .is_none_or(|name| name == "response")
        })
}

/// Whether this use of the response is a statement that sets a header or the status, and sends nothing.
fn only_prepares(tree: &Tree<'_>, response: NodeId) -> bool {
    let method = tree.parent(response);
    let is_setter = matches!(tree.kind(method), AstKind::StaticMemberExpression(access)
        if is_listed("set setHeader header append type status cookie", &access.property.name));
    is_setter
        && matches!(
            tree.kind(tree.parent(tree.parent(method))),
            AstKind::ExpressionStatement(_)
        )
}

fn verdict(tree: &Tree<'_>, outcomes: &[(usize, Outcome)], verb: &str, help: &str) -> Vec<Finding> {
    let may_work = outcomes
        .iter()
        .any(|(_, outcome)| *outcome == Outcome::Fine);
    let finding = |&(offset, outcome): &(usize, Outcome)| {
        let (problem, message) = match outcome {
            Outcome::Fine => return None,
            Outcome::Hangs(what) => (
                codes::HANDLER_HANGS,
                format!("the handler {verb} {what}; with no status, the call is never answered"),
            ),
            Outcome::Fails(what) => (
                codes::HANDLER_RESULT,
                format!("the handler {verb} {what}, so the runtime answers 500"),
            ),
        };
        Some(
            Finding::new(problem, message, help)
                .at(tree.source, offset)
                .doubtful_if(may_work),
        )
    };
    outcomes.iter().filter_map(finding).collect()
}

fn results<'a>(tree: &Tree<'a>, function: Callable<'a>) -> Vec<(usize, Outcome)> {
    const NOTHING: Outcome = Outcome::Fails("nothing");
    if function.is_generator {
        return vec![(function.offset(), Outcome::Hangs("a generator"))];
    }
    if let Some(body) = function.expression {
        return vec![(offset(body), result(tree, body, 0))];
    }
    let returns = tree.returns(Some(function.offset()));
    let mut outcomes: Vec<_> = returns
        .iter()
        .map(|exit| {
            (
                offset(*exit),
                exit.argument
                    .as_ref()
                    .map_or(NOTHING, |value| result(tree, value, 0)),
            )
        })
        .collect();
    let may_end = falls_through(function.statements, returns);
    outcomes.extend(may_end.then_some((function.offset(), NOTHING)));
    outcomes
}

/// Whether control can plainly reach the end of `block`, given the function's `returns` in order.
fn falls_through(block: &[Statement<'_>], returns: &[&ReturnStatement<'_>]) -> bool {
    let branch = |statement| falls_through(std::slice::from_ref(statement), returns);
    match block {
        [] => true,
        [.., Statement::ThrowStatement(_)] => false,
        [.., Statement::BlockStatement(inner)] => falls_through(&inner.body, returns),
        [.., Statement::IfStatement(choice)] => choice
            .alternate
            .as_ref()
            .is_none_or(|other| branch(&choice.consequent) || branch(other)),
        [.., Statement::TryStatement(attempt)] if attempt.finalizer.is_none() => {
            falls_through(&attempt.block.body, returns)
        }
        // If the block has a `return`, its last call may always throw, or its `switch` may be exhaustive.
        [first, ..] => {
            let next = returns.get(returns.partition_point(|exit| offset(*exit) < offset(first)));
            next.zip(block.last())
                .is_none_or(|(exit, last)| exit.span.start >= last.span().end)
        }
    }
}

fn result<'a>(tree: &Tree<'a>, expression: &'a Expression<'a>, depth: usize) -> Outcome {
    let deeper = |inner| {
        if depth < DEEPEST {
            result(tree, inner, depth + 1)
        } else {
            Outcome::Fine
        }
    };
    match expression {
        Expression::NullLiteral(_) => Outcome::Fails("`null`"),
        Expression::ObjectExpression(object) => object_result(object),
        Expression::AwaitExpression(awaited) => deeper(&awaited.argument),
        Expression::ConditionalExpression(choice) if deeper(&choice.alternate) != Outcome::Fine => {
            deeper(&choice.consequent)
        }
        Expression::Identifier(_) if tree.is_global(expression, "undefined") => {
            Outcome::Fails("nothing")
        }
        Expression::Identifier(name) => {
            // Other uses could give an object its status later.
            let is_settled = |symbol, value| {
                tree.uses(symbol).nth(1).is_none()
                    || data_kind(value).is_some_and(|kind| kind != "an array")
            };
            let value = tree.symbol(name).and_then(|symbol| {
                tree.initializer(symbol)
                    .filter(|value| is_settled(symbol, value))
            });
            value.map_or(Outcome::Fine, deeper)
        }
        Expression::CallExpression(call)
            if tree.method_of(call, "JSON") == Some("stringify")
                || tree.is_global(&call.callee, "String") =>
        {
            Outcome::Hangs("a string")
        }
        Expression::CallExpression(call) if tree.method_of(call, "console").is_some() => {
            Outcome::Fails("nothing")
        }
        Expression::CallExpression(call) if tree.method_of(call, "Promise") == Some("resolve") => {
            call.arguments
                .first()
                .map_or(Outcome::Fails("nothing"), |value| {
                    value.as_expression().map_or(Outcome::Fine, deeper)
                })
        }
        _ => data_kind(expression).map_or(Outcome::Fine, Outcome::Hangs),
    }
}

fn object_result(object: &ObjectExpression<'_>) -> Outcome {
    let mut has_status_code = false;
    for property in object.properties.iter().rev() {
        let ObjectPropertyKind::ObjectProperty(property) = property else {
            return Outcome::Fine;
        };
        match property.key.static_name().as_deref() {
            None | Some("then" | "__proto__") => return Outcome::Fine,
            Some("status") if property.method => return Outcome::Fine,
            Some("status") => return status(&property.value),
            Some(name) => has_status_code |= name == "statusCode",
        }
    }
    Outcome::Hangs(if has_status_code {
        "`statusCode` in place of `status`"
    } else {
        "an object without `status`"
    })
}

fn status(expression: &Expression<'_>) -> Outcome {
    match expression {
        Expression::NullLiteral(_) => Outcome::Hangs("`null` as its status"),
        Expression::NumericLiteral(number) if !(100.0..1000.0).contains(&number.value) => {
            Outcome::Fails("a status outside 100 to 999")
        }
        Expression::StringLiteral(_) | Expression::TemplateLiteral(_) => {
            Outcome::Fails("a string as its status")
        }
        Expression::BooleanLiteral(_) => Outcome::Fails("a boolean as its status"),
        Expression::ObjectExpression(_) => Outcome::Fails("an object as its status"),
        _ => Outcome::Fine,
    }
}

fn callback_findings<'a>(
    tree: &Tree<'a>,
    function: Callable<'a>,
    callback: &BindingPattern<'a>,
    may_answer_itself: bool,
) -> Vec<Finding> {
    let mut calls = Vec::new();
    let mut used_as_response = None;
    for node in uses(tree, callback).unwrap_or_default() {
        let (span, parent) = (tree.kind(node).span(), tree.parent(node));
        match tree.kind(parent) {
            AstKind::CallExpression(call) if call.callee.span() == span => {
                calls.push((offset(call), callback_outcome(tree, call.arguments.first())))
            }
            AstKind::CallExpression(call) if tree.method_of(call, "console").is_some() => {}
            AstKind::StaticMemberExpression(access)
                if !is_listed("call apply bind", &access.property.name) =>
            {
                let is_called = matches!(tree.kind(tree.parent(parent)), AstKind::CallExpression(call)
                    if call.callee.span() == access.span);
                used_as_response = used_as_response.or(is_called.then_some(access));
            }
            _ => calls.push((offset(&span), Outcome::Fine)),
        }
    }
    if let Some(access) = used_as_response {
        let message = format!(
            "the second argument is a callback, and has no method `{}`",
            access.property.name
        );
        let finding = Finding::new(
            codes::HANDLER_SIGNATURE,
            message,
            "take one parameter, `context`; Express's response is `context.response`",
        );
        return vec![
            finding
                .at(tree.source, offset(access))
                .doubtful_if(!calls.is_empty()),
        ];
    }
    if may_answer_itself && (tree.has_property("response") || !calls.is_empty()) {
        return Vec::new();
    }
    if calls.is_empty() {
        let message = "with two parameters the handler must call the second, and it never does; \
            what it returns is ignored";
        return vec![
            Finding::new(codes::HANDLER_HANGS, message, CALLBACK_HELP)
                .at(tree.source, function.offset())
                .doubtful_if(may_answer_itself),
        ];
    }
    verdict(tree, &calls, "calls back with", CALLBACK_HELP)
}

fn callback_outcome(tree: &Tree<'_>, first: Option<&Argument<'_>>) -> Outcome {
    match first.map(Argument::as_expression) {
        None => Outcome::Hangs("nothing"),
        Some(Some(value)) if tree.is_global(value, "undefined") => {
            Outcome::Hangs("`undefined` as its status")
        }
        Some(Some(Expression::NewExpression(_))) => Outcome::Fails("an object as its status"),
        Some(value) => value.map_or(Outcome::Fine, status),
    }
}
