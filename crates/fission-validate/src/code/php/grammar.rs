//! Finds code that PHP 8.3 refuses to compile, but that our newer and more lenient parser accepts.

use std::collections::HashSet;
use std::sync::Arc;

use mago_syntax::ast::{
    Access, Class, ClassLikeMember, Expression, Identifier, InlineKind, Method, MethodBody,
    Modifier, Node, PlainProperty, Program, Statement,
};

use super::parser::{offset, syntax_error};
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::source::Source;
use crate::codes;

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
    first_of_each_line(source, found, |finding| finding)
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
        codes::SYNTAX_UNSUPPORTED,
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
            Expression::Access(Access::Property(access))
                if matches!(access.object, Expression::ConstantAccess(_)) =>
            {
                Some("a variable's name must start with `$`")
            }
            Expression::Literal(_)
            | Expression::ConstantAccess(_)
            | Expression::Call(_)
            | Expression::CompositeString(_) => Some("only a variable can be assigned to"),
            _ => None,
        },
        Node::Conditional(choice) => {
            let is_ambiguous = |part: &Expression<'_>| match part {
                Expression::Conditional(inner) => inner.then.is_some() || choice.then.is_some(),
                _ => false,
            };
            (is_ambiguous(choice.condition) || is_ambiguous(choice.r#else))
                .then_some("nested `? :` needs parentheses")
        }
        Node::FunctionLikeParameterList(list) => {
            let mut names = HashSet::new();
            (!list
                .parameters
                .iter()
                .all(|parameter| names.insert(parameter.variable.name)))
            .then_some("two parameters have the same name")
        }
        Node::Namespace(namespace)
            if namespace
                .name
                .as_ref()
                .is_some_and(Identifier::is_fully_qualified) =>
        {
            Some("a namespace's name cannot start with `\\`")
        }
        Node::PlainProperty(property)
            if property.modifiers.is_empty() && property.var.is_none() =>
        {
            Some("a property needs a modifier, such as `public`")
        }
        Node::PlainProperty(PlainProperty { modifiers, .. })
        | Node::Method(Method { modifiers, .. }) => (modifiers
            .iter()
            .filter(|modifier| modifier.is_read_visibility())
            .count()
            > 1)
        .then_some("a member can have only one visibility"),
        Node::Class(class) => invalid_methods(class),
        _ => None,
    }
}

fn invalid_methods(class: &Class<'_>) -> Option<&'static str> {
    let is_abstract = class.modifiers.iter().any(Modifier::is_abstract);
    let mut names = HashSet::new();
    class.members.iter().find_map(|member| match member {
        ClassLikeMember::Method(method)
            if !names.insert(method.name.value.to_ascii_lowercase()) =>
        {
            Some("the class declares a method twice")
        }
        ClassLikeMember::Method(Method {
            body: MethodBody::Abstract(_),
            ..
        }) if !is_abstract => Some("only an abstract class can have a method with no body"),
        _ => None,
    })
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
        let help = if source.body() != source.bytes {
            "save the file without a byte order mark, which PHP takes for output"
        } else {
            "move it to the top, and leave nothing before `<?php`"
        };
        return Some((
            offset(statement),
            Finding::new(
                codes::SYNTAX_ERROR,
                format!("{what} must be the very first statement"),
                help,
            ),
        ));
    }
    None
}
