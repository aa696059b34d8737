//! What PHP 8.3 refuses to compile although our parser, which is newer and more lenient, reads it.

use std::sync::Arc;

use mago_syntax::ast::{Expression, InlineKind, Node, Program, Statement};

use super::parser::{offset, syntax_error};
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::problem::Problem;
use crate::code::source::Source;

pub(super) fn findings(source: &Arc<Source>, program: &Program<'_>) -> Vec<Finding> {
    let mut found = Vec::from_iter(misplaced_preamble(source, program));
    let mut waiting = vec![(Node::Program(program), false)];
    while let Some((node, is_in_loop)) = waiting.pop() {
        let finding = too_new(node).or_else(|| invalid(node, is_in_loop).map(syntax_error));
        found.extend(finding.map(|finding| (offset(&node), finding)));
        let is_in_loop = match node {
            Node::For(_)
            | Node::Foreach(_)
            | Node::While(_)
            | Node::DoWhile(_)
            | Node::Switch(_) => true,
            Node::Function(_) | Node::Method(_) | Node::Closure(_) => false,
            _ => is_in_loop,
        };
        waiting.extend(
            node.children()
                .into_iter()
                .rev()
                .map(|child| (child, is_in_loop)),
        );
    }
    first_of_each_line(source, found)
        .into_iter()
        .map(|(offset, finding)| finding.at(source, offset))
        .collect()
}

fn too_new(node: Node<'_, '_>) -> Option<Finding> {
    let is_new = |object: &Expression<'_>| {
        matches!(
            object,
            Expression::Instantiation(_) | Expression::AnonymousClass(_)
        )
    };
    let feature = match node {
        Node::PropertyHookList(_) => "property hooks",
        Node::Modifier(modifier) if modifier.is_write_visibility() => "`(set)` visibility",
        Node::Pipe(_) => "the `|>` operator",
        Node::MethodCall(call) if is_new(call.object) => {
            "calls on `new` without parentheses around it"
        }
        Node::PropertyAccess(access) if is_new(access.object) => {
            "member access on `new` without parentheses around it"
        }
        _ => return None,
    };
    let finding = Finding::new(
        Problem::SyntaxVersion,
        format!("PHP 8.3 does not have {feature}"),
        "write it in a form that PHP 8.3 has",
    );
    Some(finding.certain(Certain::OnCurrentImage))
}

fn invalid(node: Node<'_, '_>, is_in_loop: bool) -> Option<&'static str> {
    match node {
        Node::MissingTerminator(_) => Some("expected `;`"),
        Node::Error(_)
        | Node::ClassLikeMemberMissingSelector(_)
        | Node::ClassLikeConstantMissingSelector(_) => Some("the expression is incomplete"),
        Node::Break(_) | Node::Continue(_) if !is_in_loop => {
            Some("this is not inside a loop or a `switch`")
        }
        Node::Try(attempt)
            if attempt.catch_clauses.is_empty() && attempt.finally_clause.is_none() =>
        {
            Some("`try` needs a `catch` or a `finally`")
        }
        Node::Assignment(assignment) => match assignment.lhs {
            Expression::Literal(_)
            | Expression::ConstantAccess(_)
            | Expression::Call(_)
            | Expression::CompositeString(_) => Some("only a variable can be assigned to"),
            _ => None,
        },
        Node::FunctionLikeParameterList(list) => {
            let mut names = std::collections::HashSet::new();
            (!list
                .parameters
                .iter()
                .all(|parameter| names.insert(parameter.variable.name)))
            .then_some("two parameters have the same name")
        }
        Node::Class(class) => {
            let mut names = std::collections::HashSet::new();
            let mut methods = class.members.iter().filter_map(|member| match member {
                mago_syntax::ast::ClassLikeMember::Method(method) => {
                    Some(method.name.value.to_ascii_lowercase())
                }
                _ => None,
            });
            (!methods.all(|name| names.insert(name))).then_some("the class declares a method twice")
        }
        _ => None,
    }
}

/// `declare(strict_types=1)` and the first `namespace` must come before any code or output.
fn misplaced_preamble(source: &Source, program: &Program<'_>) -> Option<(usize, Finding)> {
    let mut has_code = false;
    for statement in program.statements.iter() {
        let what = match statement {
            Statement::Inline(text) if text.kind == InlineKind::Shebang => continue,
            Statement::OpeningTag(_) | Statement::ClosingTag(_) | Statement::Noop(_) => continue,
            Statement::Declare(declare)
                if has_code
                    && declare
                        .items
                        .iter()
                        .any(|item| item.name.value.eq_ignore_ascii_case(b"strict_types")) =>
            {
                "`declare(strict_types)`"
            }
            Statement::Declare(_) => continue,
            Statement::Namespace(_) if has_code => "`namespace`",
            Statement::Namespace(_) => return None,
            _ => {
                has_code = true;
                continue;
            }
        };
        let help = if source
            .bytes
            .starts_with(crate::code::source::BYTE_ORDER_MARK)
        {
            "save the file without a byte order mark, which PHP takes for output"
        } else {
            "move it to the top, and leave nothing before `<?php`"
        };
        return Some((
            offset(statement),
            Finding::new(
                Problem::Syntax,
                format!("{what} must be the very first statement"),
                help,
            ),
        ));
    }
    None
}
