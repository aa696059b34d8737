//! Lists what a module does that could fail: loading modules, reading undeclared names, and throwing.

use std::collections::HashSet;

use oxc_ast::AstKind;
use oxc_ast::ast::{ImportDeclarationSpecifier, ModuleExportName};
use oxc_semantic::NodeId;

use super::outline::{Action, Format, Request, Step, Via};
use super::syntax::COMMONJS_NAMES;
use super::tree::{Tree, literal_text, offset};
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
    let nodes = tree.semantic.nodes().iter().map(|node| node.id());
    let mut steps: Vec<_> = nodes
        .filter_map(|node| Some(step(node, action(tree, node)?)))
        .collect();
    steps.extend(
        undeclared_reads(tree)
            .map(|(node, name)| step(node, Action::ReadUndeclared(name.to_owned()))),
    );
    steps
}

fn is_awaited(tree: &Tree<'_>, node: NodeId) -> bool {
    matches!(tree.kind(tree.parent(node)), AstKind::AwaitExpression(_))
}

fn action(tree: &Tree<'_>, node: NodeId) -> Option<Action> {
    let named = |name: &ModuleExportName<'_>| (name.name().to_string(), offset(name));
    let load = |specifier: &str, via, names| {
        Action::Load(Request {
            specifier: specifier.to_owned(),
            via,
            names,
        })
    };
    let imported = |specifier: &ImportDeclarationSpecifier<'_>| match specifier {
        ImportDeclarationSpecifier::ImportSpecifier(specifier) => Some(named(&specifier.imported)),
        ImportDeclarationSpecifier::ImportDefaultSpecifier(specifier) => {
            Some(("default".to_owned(), offset(&specifier.span)))
        }
        ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
    };
    Some(match tree.kind(node) {
        AstKind::ImportDeclaration(import) => {
            let names = import.specifiers.iter().flatten().filter_map(imported);
            load(&import.source.value, Via::Import, names.collect())
        }
        AstKind::ExportFromDeclaration(export) => {
            let names = export.specifiers.iter().map(|one| named(&one.local));
            load(&export.source.value, Via::Import, names.collect())
        }
        AstKind::ExportAllDeclaration(all) => load(&all.source.value, Via::Import, Vec::new()),
        AstKind::ImportExpression(call) if is_awaited(tree, node) => {
            load(literal_text(&call.source)?, Via::Import, Vec::new())
        }
        AstKind::CallExpression(call) if tree.method_of(call, "process") == Some("exit") => {
            Action::Abort
        }
        AstKind::CallExpression(call) => load(tree.required(call)?, Via::Require, Vec::new()),
        AstKind::ThrowStatement(_) => Action::Abort,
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

fn is_written(tree: &Tree<'_>, node: NodeId) -> bool {
    let AstKind::IdentifierReference(name) = tree.kind(node) else {
        return false;
    };
    name.reference_id
        .get()
        .is_some_and(|reference| tree.semantic.scoping().get_reference(reference).is_write())
}

pub(super) fn may_define_globals(tree: &Tree<'_>) -> bool {
    // In sloppy code, `this` may be the global object.
    let is_set_on_this = |kind| {
        matches!(kind, AstKind::AssignmentExpression(set)
        if tree.text(&set.left).starts_with("this."))
    };
    if tree.has_property("runInThisContext")
        || (tree.is_sloppy()
            && tree
                .semantic
                .nodes()
                .iter()
                .any(|node| is_set_on_this(node.kind())))
    {
        return true;
    }
    tree.global_uses()
        .any(|(node, name)| match name.name.as_str() {
            "global" | "globalThis" | "eval" | "Function" => true,
            "exports" => false,
            // A module that is loaded under a computed name may do anything.
            "require" => matches!(tree.kind(tree.parent(node)), AstKind::CallExpression(call)
            if tree.format == Format::CommonJs && tree.required(call).is_none()),
            _ => tree.is_sloppy() && is_written(tree, node),
        })
}
