//! Reads what a module exports from its top-level statements.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use oxc_ast::AstKind;
use oxc_ast::ast::{
    BindingPattern, Declaration, ExportDefaultDeclarationKind, Expression, ModuleExportName,
    ObjectPropertyKind, PropertyKind, Statement,
};
use oxc_semantic::{NodeId, SymbolId};
use oxc_span::GetSpan;

use super::handler;
use super::outline::{Format, Function, Members, Value, Via};
use super::tree::{Callable, Tree, data_kind, offset};

/// Returns the module's exports, and the members of its default export.
pub(super) fn of<'a>(tree: &'a Tree<'a>, body: &'a [Statement<'a>]) -> (Members, Members) {
    let mut reader = Reader {
        tree,
        exports: Members::default(),
        default_members: Members::default(),
        symbols: HashMap::new(),
    };
    match tree.format {
        Format::CommonJs => reader.commonjs(body),
        _ => body.iter().for_each(|statement| reader.export(statement)),
    }
    (reader.exports, reader.default_members)
}

fn imported(specifier: &str, via: Via, name: &str) -> Value {
    Value::Imported {
        specifier: specifier.to_owned(),
        via,
        name: name.to_owned(),
    }
}

struct Reader<'a> {
    tree: &'a Tree<'a>,
    exports: Members,
    default_members: Members,
    symbols: HashMap<SymbolId, Value>,
}

impl<'a> Reader<'a> {
    fn add(&mut self, name: &str, value: Value, node: &impl GetSpan) {
        self.default_members.is_open |= name == "default";
        let export = (value, offset(node));
        self.exports.named.insert(name.to_owned(), export);
    }

    fn add_default(&mut self, expression: &'a Expression<'a>) {
        let value = self.value(expression);
        self.add("default", value, expression);
        self.default_members = self.members(expression);
    }

    fn export(&mut self, statement: &'a Statement<'a>) {
        match statement {
            Statement::ExportDefaultDeclaration(export) => match &export.declaration {
                ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                    let value = match &function.id {
                        Some(name) => self.symbol(name.symbol_id.get()),
                        None => self.function(Callable::of_function(function)),
                    };
                    self.add("default", value, statement);
                    let symbol = function.id.as_ref().and_then(|name| name.symbol_id.get());
                    self.default_members.is_open =
                        symbol.is_some_and(|symbol| self.tree.uses(symbol).next().is_some());
                }
                other => match other.as_expression() {
                    Some(expression) => self.add_default(expression),
                    None => self.add("default", Value::Data("a class"), statement),
                },
            },
            Statement::ExportDeclaration(export) => {
                let names = match &export.declaration {
                    Declaration::VariableDeclaration(list) => list
                        .declarations
                        .iter()
                        .flat_map(|one| one.id.get_binding_identifiers())
                        .collect(),
                    other => Vec::from_iter(other.id()),
                };
                for name in names {
                    let value = self.symbol(name.symbol_id.get());
                    self.add(&name.name, value, statement);
                }
            }
            Statement::ExportNamedDeclaration(export) => {
                for specifier in &export.specifiers {
                    let value = match &specifier.local {
                        ModuleExportName::IdentifierReference(local) => {
                            self.symbol(self.tree.symbol(local))
                        }
                        _ => Value::Unknown,
                    };
                    self.add(&specifier.exported.name(), value, statement);
                }
            }
            Statement::ExportFromDeclaration(export) => {
                for specifier in &export.specifiers {
                    let value =
                        imported(&export.source.value, Via::Import, &specifier.local.name());
                    self.add(&specifier.exported.name(), value, statement);
                }
            }
            Statement::ExportAllDeclaration(all) => match &all.exported {
                Some(name) => self.add(&name.name(), Value::Unknown, statement),
                None => self.exports.is_open = true,
            },
            _ => {}
        }
    }

    /// Reads plain assignments to `module.exports` and its members. Any other use makes their values unknown.
    fn commonjs(&mut self, body: &'a [Statement<'a>]) {
        let tree = self.tree;
        self.exports
            .named
            .insert("default".to_owned(), (Value::Object, 0));
        let mut understood = HashSet::new();
        let mut is_replaced = false;
        let first_return = tree
            .returns(None)
            .first()
            .map_or(usize::MAX, |exit| offset(*exit));
        for statement in body.iter().take_while(|one| offset(*one) < first_return) {
            let Statement::ExpressionStatement(line) = statement else {
                continue;
            };
            let Expression::AssignmentExpression(assignment) = &line.expression else {
                continue;
            };
            let (mut target, mut value) = (tree.text(&assignment.left), &assignment.right);
            let mut starts = vec![offset(assignment.as_ref())];
            // `exports = module.exports = value`, in either order.
            if let Expression::AssignmentExpression(inner) = value
                && let ("exports", "module.exports") | ("module.exports", "exports") =
                    (target, tree.text(&inner.left))
            {
                (target, value) = ("module.exports", &inner.right);
                starts.push(offset(inner.as_ref()));
            }
            let is_plain = |letter: char| letter.is_alphanumeric() || "._$".contains(letter);
            match Vec::from_iter(target.split('.')).as_slice() {
                _ if !assignment.operator.is_assign() || !target.chars().all(is_plain) => continue,
                ["module", "exports"] => {
                    self.add_default(value);
                    is_replaced = starts.len() == 1;
                }
                // `exports` still names the object that was replaced.
                ["exports", _] if is_replaced => {}
                ["exports", name] | ["module", "exports", name] => {
                    let member = (self.value(value), offset(statement));
                    self.default_members
                        .named
                        .insert((*name).to_owned(), member);
                }
                _ => continue,
            }
            understood.extend(starts);
        }
        let (mut is_shared, mut is_lost) = (tree.has_top_level_this(), false);
        for (node, name) in tree.global_uses() {
            let parent = tree.parent(node);
            match (name.name.as_str(), tree.kind(parent)) {
                _ if understood.contains(&offset(name)) => {}
                ("exports", _) => is_shared |= !tree.is_assigned(node) && self.may_change(node),
                ("module", AstKind::StaticMemberExpression(access)) => {
                    let is_exports = access.property.name == "exports";
                    is_lost |= is_exports && tree.is_assigned(parent);
                    is_shared |= is_exports && self.may_change(parent);
                }
                ("module", AstKind::UnaryExpression(_) | AstKind::BinaryExpression(_)) => {}
                ("module" | "eval", _) => is_lost = true,
                ("arguments", _) => is_lost |= tree.place(node).0.is_none(),
                _ => {}
            }
        }
        // `var exports = module.exports` declares the name, which hides its uses from the search above.
        let scoping = tree.semantic.scoping();
        is_lost |= scoping
            .iter_bindings_in(scoping.root_scope_id())
            .any(|symbol| matches!(scoping.symbol_name(symbol), "exports" | "module"));
        if is_lost {
            self.exports.forget();
        }
        if is_lost || is_shared {
            self.default_members.forget();
        }
    }

    /// Whether this use of the exports could set a member.
    fn may_change(&self, node: NodeId) -> bool {
        let (tree, parent) = (self.tree, self.tree.parent(node));
        match tree.kind(parent) {
            AstKind::StaticMemberExpression(_) => tree.is_assigned(parent),
            // Compilers mark what was an ES module in this way.
            AstKind::CallExpression(call) => call
                .arguments
                .get(1)
                .is_none_or(|name| tree.text(name).trim_matches(['"', '\'']) != "__esModule"),
            _ => true,
        }
    }

    fn function(&self, function: Callable<'a>) -> Value {
        Value::Function(Arc::new(Function {
            offset: function.offset(),
            findings: handler::findings(self.tree, function),
        }))
    }

    fn value(&mut self, expression: &'a Expression<'a>) -> Value {
        match expression {
            Expression::Identifier(name) => self.symbol(self.tree.symbol(name)),
            _ => self.literal(expression),
        }
    }

    /// The value of a literal, or of a `require` call.
    fn literal(&self, expression: &'a Expression<'a>) -> Value {
        if let Some(function) = Callable::of_expression(expression) {
            return self.function(function);
        }
        match expression {
            Expression::ObjectExpression(_) => Value::Object,
            Expression::ClassExpression(_) => Value::Data("a class"),
            Expression::CallExpression(_) => self.required(expression, "default"),
            Expression::StaticMemberExpression(access) if access.property.name != "default" => {
                self.required(&access.object, &access.property.name)
            }
            _ => data_kind(expression).map_or(Value::Unknown, Value::Data),
        }
    }

    fn required(&self, expression: &'a Expression<'a>, name: &str) -> Value {
        match expression {
            Expression::CallExpression(call) if let Some(specifier) = self.tree.required(call) => {
                imported(specifier, Via::Require, name)
            }
            _ => Value::Unknown,
        }
    }

    fn symbol(&mut self, symbol: Option<SymbolId>) -> Value {
        let Some(symbol) = symbol else {
            return Value::Unknown;
        };
        let known = self.symbols.get(&symbol).cloned();
        let value = known
            .or_else(|| self.declared(symbol))
            .unwrap_or(Value::Unknown);
        self.symbols.insert(symbol, value.clone());
        value
    }

    fn declared(&self, symbol: SymbolId) -> Option<Value> {
        let tree = self.tree;
        let import = |name: &str| {
            let node = tree.semantic.scoping().symbol_declaration(symbol);
            let import = tree.kind(tree.parent(node)).as_import_declaration()?;
            Some(imported(&import.source.value, Via::Import, name))
        };
        match tree.constant(symbol)? {
            AstKind::Function(function) => Some(self.function(Callable::of_function(function))),
            AstKind::Class(_) => Some(Value::Data("a class")),
            AstKind::ImportSpecifier(specifier) => import(&specifier.imported.name()),
            AstKind::ImportDefaultSpecifier(_) => import("default"),
            AstKind::VariableDeclarator(declarator) => {
                let BindingPattern::ObjectPattern(pattern) = &declarator.id else {
                    return Some(self.literal(tree.initializer(symbol)?));
                };
                let span = tree.semantic.scoping().symbol_span(symbol);
                let mut properties = pattern.properties.iter();
                let property = properties.find(|property| property.value.span() == span)?;
                let name = property
                    .key
                    .static_name()
                    .filter(|name| name != "default")?;
                Some(self.required(declarator.init.as_ref()?, &name))
            }
            _ => None,
        }
    }

    fn members(&mut self, mut expression: &'a Expression<'a>) -> Members {
        let mut members = Members::default();
        let mut is_open = false;
        if let Expression::Identifier(name) = expression
            && let Some(symbol) = self.tree.symbol(name)
        {
            // Any other use of the name may change its members.
            is_open = self.tree.uses(symbol).nth(1).is_some();
            expression = self.tree.initializer(symbol).unwrap_or(expression);
        }
        let Expression::ObjectExpression(object) = expression else {
            members.is_open = is_open || !matches!(self.value(expression), Value::Function(_));
            return members;
        };
        for property in &object.properties {
            if let ObjectPropertyKind::ObjectProperty(property) = property
                && property.kind == PropertyKind::Init
                && let Some(name) = property
                    .key
                    .static_name()
                    .filter(|name| name != "__proto__")
            {
                let member = (self.value(&property.value), offset(&property.span));
                members.named.insert(name.into_owned(), member);
            } else {
                is_open = true;
            }
        }
        if is_open {
            members.forget();
        }
        members
    }
}
