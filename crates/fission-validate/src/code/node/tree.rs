//! Queries on one parsed module: where a node is, and what a name refers to.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, ArrowFunctionBody, ArrowFunctionExpression, CallExpression, Expression,
    FormalParameters, Function, IdentifierReference, ReturnStatement, Statement,
};
use oxc_semantic::{NodeId, Semantic, SymbolId};
use oxc_span::{GetSpan, Span};

use super::outline::Format;
use crate::code::finding::Reach;
use crate::code::source::Source;

/// A node with more ancestors than this is treated as part of a function that is never called.
const DEEPEST: usize = 128;

pub(super) fn offset(node: &impl GetSpan) -> usize {
    node.span().start as usize
}

/// A function in any of its forms.
#[derive(Clone, Copy)]
pub(super) struct Callable<'a> {
    pub(super) span: Span,
    pub(super) parameters: &'a FormalParameters<'a>,
    pub(super) statements: &'a [Statement<'a>],
    /// The body of an arrow function that has no braces.
    pub(super) expression: Option<&'a Expression<'a>>,
    pub(super) is_generator: bool,
}

impl<'a> Callable<'a> {
    pub(super) fn of_function(function: &'a Function<'a>) -> Self {
        Self {
            span: function.span,
            parameters: &function.params,
            statements: function.body.as_ref().map_or(&[], |body| &body.statements),
            expression: None,
            is_generator: function.generator,
        }
    }

    fn of_arrow(arrow: &'a ArrowFunctionExpression<'a>) -> Self {
        Self {
            span: arrow.span,
            parameters: &arrow.params,
            statements: if let ArrowFunctionBody::FunctionBody(body) = &arrow.body {
                &body.statements
            } else {
                &[]
            },
            expression: arrow.body.as_expression(),
            is_generator: false,
        }
    }

    pub(super) fn of_expression(expression: &'a Expression<'a>) -> Option<Self> {
        match expression {
            Expression::FunctionExpression(function) => Some(Self::of_function(function)),
            Expression::ArrowFunctionExpression(arrow) => Some(Self::of_arrow(arrow)),
            _ => None,
        }
    }

    pub(super) fn offset(&self) -> usize {
        offset(&self.span)
    }
}

pub(super) struct Tree<'a> {
    pub(super) source: &'a Arc<Source>,
    pub(super) format: Format,
    pub(super) semantic: &'a Semantic<'a>,
    text: &'a str,
    /// The `return` statements of each function by its offset, in order; `None` is the top level.
    returns: HashMap<Option<usize>, Vec<&'a ReturnStatement<'a>>>,
    properties: OnceCell<HashSet<String>>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(
        source: &'a Arc<Source>,
        text: &'a str,
        format: Format,
        semantic: &'a Semantic<'a>,
    ) -> Self {
        let mut returns = HashMap::<_, Vec<_>>::new();
        // Nodes come in source order, so the enclosing functions form a stack.
        let mut around: Vec<Span> = Vec::new();
        for kind in semantic.nodes().iter().map(|node| node.kind()) {
            let (span, statement) = match kind {
                AstKind::ReturnStatement(statement) => (statement.span, Some(statement)),
                AstKind::Function(_) | AstKind::ArrowFunctionExpression(_) => (kind.span(), None),
                _ => continue,
            };
            while around
                .pop_if(|function| !function.contains_inclusive(span))
                .is_some()
            {}
            match statement {
                Some(statement) => returns
                    .entry(around.last().map(offset))
                    .or_default()
                    .push(statement),
                None => around.push(span),
            }
        }
        Self {
            source,
            format,
            semantic,
            text,
            returns,
            properties: OnceCell::new(),
        }
    }

    pub(super) fn text(&self, node: &impl GetSpan) -> &'a str {
        self.text
            .get(offset(node)..node.span().end as usize)
            .unwrap_or_default()
    }

    pub(super) fn kind(&self, node: NodeId) -> AstKind<'a> {
        self.semantic.nodes().kind(node)
    }

    pub(super) fn parent(&self, node: NodeId) -> NodeId {
        self.semantic.nodes().parent_id(node)
    }

    /// Whether the module reads or destructures this property on any object. `arguments` counts as a property.
    pub(super) fn has_property(&self, name: &str) -> bool {
        let collect = || {
            let names = self
                .semantic
                .nodes()
                .iter()
                .filter_map(|node| match node.kind() {
                    AstKind::StaticMemberExpression(access) if !self.is_assigned(node.id()) => {
                        Some(access.property.name.to_string())
                    }
                    AstKind::IdentifierReference(name) if name.name == "arguments" => {
                        Some("arguments".to_owned())
                    }
                    AstKind::BindingProperty(property) => {
                        property.key.static_name().map(String::from)
                    }
                    _ => None,
                });
            names.collect()
        };
        self.properties.get_or_init(collect).contains(name)
    }

    /// Whether a node is the target of an assignment.
    pub(super) fn is_assigned(&self, node: NodeId) -> bool {
        match self.kind(self.parent(node)) {
            AstKind::AssignmentExpression(assignment) => {
                assignment.left.span() == self.kind(node).span()
            }
            AstKind::AssignmentTargetPropertyProperty(_) | AstKind::ArrayAssignmentTarget(_) => {
                true
            }
            _ => false,
        }
    }

    pub(super) fn has_top_level_this(&self) -> bool {
        let nodes = self.semantic.nodes();
        let is_owner = |kind| matches!(kind, AstKind::Function(_) | AstKind::Class(_));
        let mut uses = nodes
            .iter()
            .filter(|node| matches!(node.kind(), AstKind::ThisExpression(_)));
        uses.any(|node| !nodes.ancestor_kinds(node.id()).take(DEEPEST).any(is_owner))
    }

    /// Whether assigning to an undeclared name makes a global.
    pub(super) fn is_sloppy(&self) -> bool {
        !self.semantic.scoping().root_scope_flags().is_strict_mode()
    }

    pub(super) fn returns(&self, function: Option<usize>) -> &[&'a ReturnStatement<'a>] {
        self.returns.get(&function).map_or(&[], Vec::as_slice)
    }

    pub(super) fn symbol(&self, name: &IdentifierReference<'_>) -> Option<SymbolId> {
        self.semantic
            .scoping()
            .get_reference(name.reference_id.get()?)
            .symbol_id()
    }

    pub(super) fn uses(&self, symbol: SymbolId) -> impl Iterator<Item = NodeId> {
        self.semantic
            .scoping()
            .get_resolved_references(symbol)
            .map(|reference| reference.node_id())
    }

    /// Every use of a name that the module does not declare.
    pub(super) fn global_uses(
        &self,
    ) -> impl Iterator<Item = (NodeId, &'a IdentifierReference<'a>)> {
        self.semantic
            .nodes()
            .iter()
            .filter_map(|node| match node.kind() {
                AstKind::IdentifierReference(name) if self.symbol(name).is_none() => {
                    Some((node.id(), name))
                }
                _ => None,
            })
    }

    pub(super) fn is_global(&self, expression: &Expression<'_>, name: &str) -> bool {
        matches!(expression, Expression::Identifier(found) if found.name == name && self.symbol(found).is_none())
    }

    /// The method's name, if this calls one on the global `owner`.
    pub(super) fn method_of(&self, call: &'a CallExpression<'a>, owner: &str) -> Option<&'a str> {
        match &call.callee {
            Expression::StaticMemberExpression(method) if self.is_global(&method.object, owner) => {
                Some(method.property.name.as_str())
            }
            _ => None,
        }
    }

    /// The specifier, if this is `require` of a literal.
    pub(super) fn required(&self, call: &'a CallExpression<'a>) -> Option<&'a str> {
        let is_require = self.format == Format::CommonJs && self.is_global(&call.callee, "require");
        call.arguments
            .first()
            .filter(|_| is_require)
            .and_then(Argument::as_expression)
            .and_then(literal_text)
    }

    /// The declaration of a symbol, unless it is reassigned or redeclared.
    pub(super) fn constant(&self, symbol: SymbolId) -> Option<AstKind<'a>> {
        let scoping = self.semantic.scoping();
        let is_constant =
            !scoping.symbol_is_mutated(symbol) && scoping.symbol_redeclarations(symbol).is_empty();
        is_constant.then(|| self.kind(scoping.symbol_declaration(symbol)))
    }

    /// The expression with which a plain constant is declared.
    pub(super) fn initializer(&self, symbol: SymbolId) -> Option<&'a Expression<'a>> {
        match self.constant(symbol)? {
            AstKind::VariableDeclarator(declarator) if declarator.id.is_binding_identifier() => {
                declarator.init.as_ref()
            }
            _ => None,
        }
    }

    /// The offset of the function around a node, and how certainly the node runs when that function does.
    pub(super) fn place(&self, node: NodeId) -> (Option<usize>, Reach) {
        let (mut function, mut reach) = (None, Reach::Always);
        let mut child = self.kind(node).span();
        for (depth, ancestor) in self.semantic.nodes().ancestor_kinds(node).enumerate() {
            if depth == DEEPEST {
                return (Some(usize::MAX), Reach::Guarded);
            }
            if ancestor.is_function_like() {
                function = Some(offset(&ancestor));
                break;
            }
            reach = reach.max(reach_within(ancestor, child));
            child = ancestor.span();
        }
        let is_earlier =
            |exit: &&ReturnStatement<'_>| exit.span.end <= self.kind(node).span().start;
        let may_have_left = self.returns(function).first().is_some_and(is_earlier);
        (function, reach.unless(may_have_left))
    }
}

/// How certainly `child` runs when its parent does.
fn reach_within(parent: AstKind<'_>, child: Span) -> Reach {
    match parent {
        AstKind::IfStatement(choice) if choice.test.span() == child => Reach::Always,
        AstKind::ConditionalExpression(choice) if choice.test.span() == child => Reach::Always,
        AstKind::LogicalExpression(choice) if choice.left.span() == child => Reach::Always,
        AstKind::AssignmentExpression(assignment) if assignment.operator.is_logical() => {
            Reach::Sometimes
        }
        AstKind::TryStatement(_) | AstKind::WithStatement(_) | AstKind::PropertyDefinition(_) => {
            Reach::Guarded
        }
        AstKind::IfStatement(_)
        | AstKind::ConditionalExpression(_)
        | AstKind::LogicalExpression(_)
        | AstKind::ForStatement(_)
        | AstKind::ForInStatement(_)
        | AstKind::ForOfStatement(_)
        | AstKind::WhileStatement(_)
        | AstKind::DoWhileStatement(_)
        | AstKind::SwitchCase(_)
        | AstKind::LabeledStatement(_)
        | AstKind::ChainExpression(_)
        | AstKind::AssignmentPattern(_)
        | AstKind::AssignmentTargetWithDefault(_)
        | AstKind::AssignmentTargetPropertyIdentifier(_)
        | AstKind::FormalParameter(_) => Reach::Sometimes,
        _ => Reach::Always,
    }
}

/// The text of a string, or of a template literal without substitutions.
pub(super) fn literal_text<'a>(expression: &'a Expression<'a>) -> Option<&'a str> {
    match expression {
        Expression::StringLiteral(text) => Some(text.value.as_str()),
        Expression::TemplateLiteral(template) => template.single_quasi().map(|text| text.as_str()),
        _ => None,
    }
}

/// A description such as "a string", if the expression is clearly neither a function nor a plain object.
pub(super) fn data_kind(expression: &Expression<'_>) -> Option<&'static str> {
    Some(match expression {
        Expression::StringLiteral(_) | Expression::TemplateLiteral(_) => "a string",
        Expression::NumericLiteral(_) | Expression::BigIntLiteral(_) => "a number",
        Expression::BooleanLiteral(_) => "a boolean",
        Expression::NullLiteral(_) => "`null`",
        Expression::ArrayExpression(_) => "an array",
        Expression::BinaryExpression(_) => "a plain value",
        _ => return None,
    })
}
