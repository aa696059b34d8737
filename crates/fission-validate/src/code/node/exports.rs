//! Works out what a module exports, as far as its text shows.

use std::collections::HashMap;
use std::sync::Arc;

use oxc_ast::AstKind;
use oxc_ast::ast::{
    AssignmentExpression, BindingIdentifier, BindingPattern, Declaration,
    ExportDefaultDeclarationKind, Expression, ModuleExportName, ObjectExpression,
    ObjectPropertyKind, PropertyKind, Statement, VariableDeclarator,
};
use oxc_semantic::{NodeId, SymbolId};
use oxc_span::GetSpan;

use super::handler;
use super::outline::{Format, Function, Object, Value, Via};
use super::tree::{Callable, Tree, data_kind, offset};
use crate::code::finding::Reach;

/// How many names and objects are followed to find one value.
const DEEPEST: usize = 24;

/// The exports, and the specifiers of any `export * from`.
pub(super) fn of<'a>(tree: &'a Tree<'a>, body: &'a [Statement<'a>]) -> (Value, Vec<String>) {
    let mut values = Values {
        tree,
        symbols: HashMap::new(),
        depth: 0,
    };
    if tree.format == Format::CommonJs {
        return (
            values.commonjs().map_or(Value::Unknown, Value::from),
            Vec::new(),
        );
    }
    let mut namespace = Object::default();
    let mut stars = Vec::new();
    for statement in body {
        match statement {
            Statement::ExportAllDeclaration(all) if all.exported.is_none() => {
                stars.push(all.source.value.to_string())
            }
            _ => namespace.members.extend(
                values
                    .exported_by(statement)
                    .into_iter()
                    .map(|(name, value)| (name, (value, offset(statement)))),
            ),
        }
    }
    (namespace.into(), stars)
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}

fn member(of: Value, name: &str) -> Value {
    Value::Member {
        of: Arc::new(of),
        name: name.to_owned(),
    }
}

fn imported(specifier: &str) -> Value {
    Value::Module {
        specifier: specifier.to_owned(),
        via: Via::Import,
    }
}

/// One use of `module.exports` or `exports`.
enum Use<'a> {
    /// `module.exports = ...`
    Replace(&'a AssignmentExpression<'a>),
    /// `exports = ...`, which by itself exports nothing.
    Rebind(&'a AssignmentExpression<'a>),
    Set {
        name: &'a str,
        assignment: &'a AssignmentExpression<'a>,
        is_through_alias: bool,
    },
    /// The object is handed to code that may add to it.
    Share,
    /// Anything may happen to the exports.
    Lose,
}

struct Values<'a> {
    tree: &'a Tree<'a>,
    symbols: HashMap<SymbolId, Value>,
    depth: usize,
}

impl<'a> Values<'a> {
    fn exported_by(&mut self, statement: &'a Statement<'a>) -> Vec<(String, Value)> {
        let name_of = |name: &ModuleExportName<'_>| name.name().to_string();
        match statement {
            Statement::ExportDefaultDeclaration(export) => {
                let value = match &export.declaration {
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                        match &function.id {
                            Some(name) => self.declared(name).1,
                            None => self.function(Callable::of_function(function)),
                        }
                    }
                    ExportDefaultDeclarationKind::ClassDeclaration(class) => Value::Class {
                        offset: offset(&class.span),
                    },
                    other => other
                        .as_expression()
                        .map_or(Value::Unknown, |expression| self.expression(expression)),
                };
                vec![("default".to_owned(), value)]
            }
            Statement::ExportDeclaration(export) => {
                let names = match &export.declaration {
                    Declaration::VariableDeclaration(list) => list
                        .declarations
                        .iter()
                        .flat_map(|one| one.id.get_binding_identifiers())
                        .collect(),
                    other => Vec::from_iter(other.id()),
                };
                names.into_iter().map(|name| self.declared(name)).collect()
            }
            Statement::ExportNamedDeclaration(export) => {
                Vec::from_iter(export.specifiers.iter().map(|specifier| {
                    let symbol =
                        if let ModuleExportName::IdentifierReference(local) = &specifier.local {
                            self.tree.symbol(local)
                        } else {
                            None
                        };
                    (name_of(&specifier.exported), self.symbol(symbol, 1))
                }))
            }
            Statement::ExportFromDeclaration(export) => {
                Vec::from_iter(export.specifiers.iter().map(|specifier| {
                    (
                        name_of(&specifier.exported),
                        member(imported(&export.source.value), &specifier.local.name()),
                    )
                }))
            }
            Statement::ExportAllDeclaration(all) => all
                .exported
                .iter()
                .map(|name| (name_of(name), imported(&all.source.value)))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn declared(&mut self, name: &BindingIdentifier<'a>) -> (String, Value) {
        (name.name.to_string(), self.symbol(name.symbol_id.get(), 0))
    }

    fn function(&self, function: Callable<'a>) -> Value {
        Value::Function(Arc::new(Function {
            offset: function.offset(),
            findings: handler::findings(self.tree, function),
        }))
    }

    fn expression(&mut self, expression: &'a Expression<'a>) -> Value {
        if let Some(function) = Callable::of_expression(expression) {
            return self.function(function);
        }
        if self.depth >= DEEPEST {
            return Value::Unknown;
        }
        self.depth += 1;
        let value = match expression {
            Expression::Identifier(name) => self.symbol(self.tree.symbol(name), 1),
            Expression::ObjectExpression(object) => self.object(object).into(),
            Expression::ClassExpression(class) => Value::Class {
                offset: offset(&class.span),
            },
            Expression::StaticMemberExpression(access) => {
                member(self.expression(&access.object), &access.property.name)
            }
            Expression::AssignmentExpression(inner) if inner.operator.is_assign() => {
                let value = self.expression(&inner.right);
                if self.tree.text(&inner.left) == "exports" {
                    value
                } else {
                    shared(value)
                }
            }
            Expression::CallExpression(call) => match self.tree.required(call) {
                Some(specifier) => Value::Module {
                    specifier: specifier.to_owned(),
                    via: Via::Require,
                },
                None if self
                    .tree
                    .callee(call)
                    .is_some_and(|callee| callee.is_async && !callee.is_generator) =>
                {
                    Value::Data("a promise")
                }
                None => Value::Unknown,
            },
            _ => data_kind(expression).map_or(Value::Unknown, Value::Data),
        };
        self.depth -= 1;
        value
    }

    fn object(&mut self, literal: &'a ObjectExpression<'a>) -> Object {
        let mut object = Object::default();
        for property in &literal.properties {
            if let ObjectPropertyKind::ObjectProperty(property) = property
                && let Some(name) = property
                    .key
                    .static_name()
                    .filter(|name| name != "__proto__")
            {
                let value = if property.kind == PropertyKind::Init {
                    self.expression(&property.value)
                } else {
                    Value::Unknown
                };
                object
                    .members
                    .insert(name.into_owned(), (value, offset(&property.span)));
            } else {
                forget_members(&mut object);
            }
        }
        object
    }

    /// The value of a name. Uses beyond the `own_uses` that export it may change its members.
    fn symbol(&mut self, symbol: Option<SymbolId>, own_uses: usize) -> Value {
        let Some(symbol) = symbol else {
            return Value::Unknown;
        };
        let value = self.symbols.get(&symbol).cloned().unwrap_or_else(|| {
            self.symbols.insert(symbol, Value::Unknown);
            let value = self.declaration(symbol).unwrap_or(Value::Unknown);
            self.symbols.insert(symbol, value.clone());
            value
        });
        if self.tree.uses(symbol).nth(own_uses).is_some() {
            shared(value)
        } else {
            value
        }
    }

    fn declaration(&mut self, symbol: SymbolId) -> Option<Value> {
        let name = match self.tree.constant(symbol)? {
            AstKind::Function(function) => {
                return Some(self.function(Callable::of_function(function)));
            }
            AstKind::Class(class) => {
                return Some(Value::Class {
                    offset: offset(&class.span),
                });
            }
            AstKind::VariableDeclarator(declarator) => return self.variable(declarator, symbol),
            AstKind::ImportSpecifier(specifier) => Some(specifier.imported.name().as_str()),
            AstKind::ImportDefaultSpecifier(_) => Some("default"),
            AstKind::ImportNamespaceSpecifier(_) => None,
            _ => return None,
        };
        let node = self.tree.semantic.scoping().symbol_declaration(symbol);
        let AstKind::ImportDeclaration(import) = self.tree.kind(self.tree.parent(node)) else {
            return None;
        };
        let module = imported(&import.source.value);
        Some(name.map_or(module.clone(), |name| member(module, name)))
    }

    fn variable(
        &mut self,
        declarator: &'a VariableDeclarator<'a>,
        symbol: SymbolId,
    ) -> Option<Value> {
        let value = self.expression(declarator.init.as_ref()?);
        match &declarator.id {
            BindingPattern::BindingIdentifier(_) => Some(value),
            BindingPattern::ObjectPattern(pattern) => {
                let binds = |pattern: &BindingPattern<'_>| matches!(pattern, BindingPattern::BindingIdentifier(name) if name.symbol_id.get() == Some(symbol));
                let property = pattern
                    .properties
                    .iter()
                    .find(|property| binds(&property.value))?;
                Some(member(value, &property.key.static_name()?))
            }
            _ => None,
        }
    }

    /// `module.exports` once the module has run, or `None` if that cannot be told.
    fn commonjs(&mut self) -> Option<Object> {
        let mut exports = Object::default();
        let (mut is_alias_intact, mut is_shared) = (true, false);
        let mut unsure_members = Vec::new();
        for (node, found) in self.uses_of_exports() {
            let is_sure = self.tree.place(node) == (None, Reach::Always);
            match found {
                Use::Replace(assignment) if is_sure => {
                    exports = match self.expression(&assignment.right) {
                        Value::Object(object) => Arc::unwrap_or_clone(object),
                        other => Object {
                            base: Some(other),
                            ..Object::default()
                        },
                    };
                    is_alias_intact = self.tree.text(&assignment.right).starts_with("exports");
                    is_shared |= match self.tree.kind(self.tree.parent(node)) {
                        AstKind::ExpressionStatement(_) => false,
                        AstKind::AssignmentExpression(outer) => {
                            self.tree.text(&outer.left) != "exports"
                        }
                        _ => true,
                    };
                }
                Use::Rebind(assignment) if is_sure => {
                    is_alias_intact = self
                        .tree
                        .text(&assignment.right)
                        .starts_with("module.exports")
                }
                Use::Set {
                    name,
                    assignment,
                    is_through_alias,
                } if is_sure => {
                    if is_alias_intact || !is_through_alias {
                        exports.members.insert(
                            name.to_owned(),
                            (self.expression(&assignment.right), offset(assignment)),
                        );
                    }
                }
                Use::Set {
                    name, assignment, ..
                } => unsure_members.push((name.to_owned(), (Value::Unknown, offset(assignment)))),
                Use::Share | Use::Rebind(_) => is_shared = true,
                Use::Replace(_) | Use::Lose => return None,
            }
        }
        exports.members.extend(unsure_members);
        if is_shared {
            forget_members(&mut exports);
        }
        Some(exports)
    }

    /// In the order in which they take effect.
    fn uses_of_exports(&self) -> Vec<(NodeId, Use<'a>)> {
        let tree = self.tree;
        let mut uses: Vec<_> = tree
            .global_uses()
            .filter_map(
                |(node, name)| match (name.name.as_str(), tree.kind(tree.parent(node))) {
                    ("exports", _) => self.use_of(node, true),
                    ("module", AstKind::StaticMemberExpression(access)) => self
                        .use_of(tree.parent(node), false)
                        .filter(|_| access.property.name == "exports"),
                    ("module", AstKind::UnaryExpression(_) | AstKind::BinaryExpression(_)) => None,
                    ("module" | "eval", _) => Some((node, Use::Lose)),
                    ("arguments", _) if tree.place(node).0.is_none() => Some((node, Use::Lose)),
                    _ => None,
                },
            )
            .collect();
        let is_top_level_this = |node: &NodeId| {
            matches!(tree.kind(*node), AstKind::ThisExpression(_))
                && !tree
                    .semantic
                    .nodes()
                    .ancestor_kinds(*node)
                    .take(super::tree::DEEPEST)
                    .any(|kind| matches!(kind, AstKind::Function(_) | AstKind::Class(_)))
        };
        uses.extend(
            tree.semantic
                .nodes()
                .iter()
                .map(|node| node.id())
                .find(is_top_level_this)
                .map(|node| (node, Use::Share)),
        );
        // `var exports = module.exports` declares the name, which hides its uses from the search above.
        let scoping = tree.semantic.scoping();
        let redeclared = scoping.symbol_ids().find(|symbol| {
            matches!(scoping.symbol_name(*symbol), "exports" | "module")
                && scoping.symbol_scope_id(*symbol) == scoping.root_scope_id()
        });
        uses.extend(redeclared.map(|symbol| (scoping.symbol_declaration(symbol), Use::Lose)));
        uses.sort_by_key(|(node, _)| {
            (
                tree.kind(*node).span().end,
                std::cmp::Reverse(offset(&tree.kind(*node))),
            )
        });
        uses
    }

    /// What happens to the exports at `node`, which is `exports` if `is_alias` and else `module.exports`.
    fn use_of(&self, node: NodeId, is_alias: bool) -> Option<(NodeId, Use<'a>)> {
        let tree = self.tree;
        let assignment_to = |target: NodeId| match tree.kind(tree.parent(target)) {
            AstKind::AssignmentExpression(assignment)
                if assignment.left.span() == tree.kind(target).span() =>
            {
                Some(assignment)
            }
            _ => None,
        };
        let parent = tree.parent(node);
        let found = match (assignment_to(node), tree.kind(parent)) {
            (Some(assignment), _) if !assignment.operator.is_assign() => Use::Lose,
            (Some(assignment), _) if is_alias => Use::Rebind(assignment),
            (Some(assignment), _) => Use::Replace(assignment),
            (None, AstKind::StaticMemberExpression(access)) => {
                let assignment = assignment_to(parent)?;
                return Some((
                    tree.parent(parent),
                    Use::Set {
                        name: access.property.name.as_str(),
                        assignment,
                        is_through_alias: is_alias,
                    },
                ));
            }
            (None, AstKind::UnaryExpression(_)) => return None,
            (None, AstKind::CallExpression(call))
                if call.arguments.get(1).is_some_and(|name| {
                    tree.text(name).trim_matches(['"', '\'']) == "__esModule"
                }) =>
            {
                return None;
            }
            (
                None,
                AstKind::AssignmentTargetPropertyProperty(_) | AstKind::ArrayAssignmentTarget(_),
            ) => Use::Lose,
            (None, _) => Use::Share,
        };
        Some((parent, found))
    }
}

/// The same value, with members that other code may have changed.
fn shared(value: Value) -> Value {
    let mut object = match value {
        Value::Object(object) => Arc::unwrap_or_clone(object),
        other => Object {
            base: Some(other),
            ..Object::default()
        },
    };
    forget_members(&mut object);
    object.into()
}

/// Their names stay, as candidates for the entry point.
fn forget_members(object: &mut Object) {
    object.is_open = true;
    object
        .members
        .values_mut()
        .for_each(|(value, _)| *value = Value::Unknown);
}
