//! What a module does that could fail: what it loads, and the names that it expects to exist.

use std::collections::HashSet;

use oxc_ast::AstKind;
use oxc_ast::ast::{ImportDeclarationSpecifier, ModuleExportName, StringLiteral};
use oxc_semantic::{NodeId, SymbolFlags, SymbolId};
use oxc_span::GetSpan;

use super::outline::{Action, Format, Request, Step, Via};
use super::syntax::COMMONJS_NAMES;
use super::tree::{Callable, DEEPEST, Tree, literal_text, offset};
use crate::code::finding::Reach;
use crate::code::source::is_listed;

const GLOBALS: &str = include_str!("globals.txt");

pub(super) fn of(tree: &Tree<'_>) -> Vec<Step> {
    let step = |node: NodeId, action| {
        let (function, reach) = tree.place(node);
        Step {
            action,
            offset: offset(&tree.kind(node)),
            function,
            reach,
        }
    };
    let nodes = || tree.semantic.nodes().iter().map(|node| node.id());
    let mut steps: Vec<_> = nodes()
        .filter_map(|node| Some(step(node, action(tree, node)?)))
        .collect();
    steps.extend(
        undeclared_reads(tree)
            .map(|(node, name)| step(node, Action::ReadUndeclared(name.to_owned()))),
    );
    steps.extend(
        early_reads(tree).map(|(node, name)| step(node, Action::ReadEarly(name.to_owned()))),
    );
    steps.retain(|step| {
        step.reach == Reach::Always
            || !matches!(step.action, Action::Throw | Action::Exit | Action::Block)
    });

    let eventful: HashSet<_> = steps.iter().filter_map(|step| step.function).collect();
    for node in nodes() {
        if let AstKind::CallExpression(call) = tree.kind(node)
            && let Some(callee) = tree
                .callee(call)
                .filter(|callee| eventful.contains(&callee.offset()) && !callee.is_generator)
            && (!callee.is_async || is_awaited(tree, node))
        {
            steps.push(step(node, Action::Call(callee.offset())));
        }
    }
    steps.sort_by_key(|step| step.function);
    steps
}

fn is_awaited(tree: &Tree<'_>, node: NodeId) -> bool {
    matches!(tree.kind(tree.parent(node)), AstKind::AwaitExpression(_))
}

fn action(tree: &Tree<'_>, node: NodeId) -> Option<Action> {
    let named = |name: &ModuleExportName<'_>| (name.name().to_string(), offset(name));
    let import = |source: &StringLiteral<'_>, names, has_attributes| {
        Action::Load(Request {
            specifier: source.value.to_string(),
            via: Via::Import,
            names,
            has_attributes,
        })
    };
    Some(match tree.kind(node) {
        AstKind::ImportDeclaration(declaration) => {
            let names = declaration
                .specifiers
                .iter()
                .flatten()
                .filter_map(|specifier| match specifier {
                    ImportDeclarationSpecifier::ImportSpecifier(specifier) => {
                        Some(named(&specifier.imported))
                    }
                    ImportDeclarationSpecifier::ImportDefaultSpecifier(specifier) => {
                        Some(("default".to_owned(), offset(&specifier.span)))
                    }
                    ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
                });
            import(
                &declaration.source,
                names.collect(),
                declaration.with_clause.is_some(),
            )
        }
        AstKind::ExportFromDeclaration(declaration) => {
            let names = declaration
                .specifiers
                .iter()
                .map(|specifier| named(&specifier.local));
            import(
                &declaration.source,
                names.collect(),
                declaration.with_clause.is_some(),
            )
        }
        AstKind::ExportAllDeclaration(declaration) => import(
            &declaration.source,
            Vec::new(),
            declaration.with_clause.is_some(),
        ),
        AstKind::ImportExpression(call) if is_awaited(tree, node) => {
            let specifier = literal_text(&call.source)?.to_owned();
            Action::Load(Request {
                specifier,
                via: Via::Import,
                names: Vec::new(),
                has_attributes: call.options.is_some(),
            })
        }
        AstKind::CallExpression(call) if tree.method_of(call, "process") == Some("exit") => {
            Action::Exit
        }
        AstKind::CallExpression(call) => {
            let specifier = tree.required(call)?.to_owned();
            Action::Load(Request {
                specifier,
                via: Via::Require,
                names: Vec::new(),
                has_attributes: false,
            })
        }
        AstKind::NewExpression(promise)
            if is_awaited(tree, node) && tree.is_global(&promise.callee, "Promise") =>
        {
            let executor = Callable::of_expression(promise.arguments.first()?.as_expression()?)?;
            (executor.parameters.is_empty() && !tree.text(&executor.span).contains("arguments"))
                .then_some(Action::Block)?
        }
        AstKind::WhileStatement(repeat) if tree.text(&repeat.test) == "true" => {
            let may_end = ["break", "return", "throw", "yield", "continue"]
                .iter()
                .any(|word| tree.text(&repeat.body).contains(word));
            (!may_end).then_some(Action::Block)?
        }
        AstKind::ThrowStatement(_) => Action::Throw,
        _ => return None,
    })
}

/// The uses of undeclared names that would raise a `ReferenceError`.
fn undeclared_reads<'a>(tree: &'a Tree<'a>) -> impl Iterator<Item = (NodeId, &'a str)> {
    // A name that is tested with `typeof`, or that sloppy code assigns, may well exist when it is read.
    let is_excused = |node: NodeId| match tree.kind(tree.parent(node)) {
        AstKind::UnaryExpression(unary) => unary.operator.is_typeof() || unary.operator.is_delete(),
        _ => tree.is_sloppy() && is_written(tree, node),
    };
    let excused: HashSet<_> = tree
        .global_uses()
        .filter(|(node, _)| is_excused(*node))
        .map(|(_, name)| name.name.as_str())
        .collect();
    let is_known = move |name: &str| {
        excused.contains(name)
            || (tree.format == Format::CommonJs && is_listed(COMMONJS_NAMES, name))
            || is_listed(GLOBALS, name)
    };
    tree.global_uses()
        .map(|(node, name)| (node, name.name.as_str()))
        .filter(move |(_, name)| !is_known(name))
}

/// The uses of top-level names that are sure to run before their declaration has.
fn early_reads<'a>(tree: &'a Tree<'a>) -> impl Iterator<Item = (NodeId, &'a str)> {
    let scoping = tree.semantic.scoping();
    let is_lexical = |symbol: &SymbolId| {
        scoping
            .symbol_flags(*symbol)
            .intersects(SymbolFlags::BlockScopedVariable | SymbolFlags::Class)
    };
    scoping
        .iter_bindings_in(scoping.root_scope_id())
        .filter(is_lexical)
        .flat_map(move |symbol| {
            let declared_at = offset(&scoping.symbol_span(symbol));
            let is_early = move |node: &NodeId| {
                offset(&tree.kind(*node)) < declared_at
                    && !matches!(tree.kind(tree.parent(*node)), AstKind::ExportSpecifier(_))
                    && tree.place(*node) == (None, Reach::Always)
            };
            tree.uses(symbol)
                .filter(is_early)
                .map(move |node| (node, scoping.symbol_name(symbol)))
        })
}

pub(super) fn has_top_level_await(tree: &Tree<'_>) -> bool {
    tree.format == Format::Module
        && tree.semantic.nodes().iter().any(|node| {
            matches!(node.kind(), AstKind::AwaitExpression(_)) && tree.place(node.id()).0.is_none()
        })
}

/// In a sloppy function that is called at once, `this` is the global object.
fn is_global_this(tree: &Tree<'_>, node: NodeId) -> bool {
    let mut ancestors = tree.semantic.nodes().ancestors(node).take(DEEPEST);
    matches!(tree.kind(node), AstKind::ThisExpression(_))
        && ancestors.find(|ancestor| matches!(ancestor.kind(), AstKind::Function(_))).is_some_and(|function| {
            matches!(tree.kind(tree.parent(function.id())), AstKind::CallExpression(call) if call.callee.span() == function.span())
        })
}

fn is_written(tree: &Tree<'_>, node: NodeId) -> bool {
    let AstKind::IdentifierReference(name) = tree.kind(node) else {
        return false;
    };
    name.reference_id
        .get()
        .is_some_and(|reference| tree.semantic.scoping().get_reference(reference).is_write())
}

pub(super) fn may_define_globals(tree: &Tree<'_>) -> bool {
    let mut nodes = tree.semantic.nodes().iter();
    if tree.is_sloppy() && nodes.any(|node| is_global_this(tree, node.id())) {
        return true;
    }
    tree.global_uses().any(|(node, name)| match name.name.as_str() {
        "global" | "globalThis" | "eval" | "Function" => true,
        "exports" => false,
        // A module that is loaded under a computed name may do anything.
        "require" => matches!(tree.kind(tree.parent(node)), AstKind::CallExpression(call) if tree.format == Format::CommonJs && tree.required(call).is_none()),
        _ => tree.is_sloppy() && is_written(tree, node),
    })
}
