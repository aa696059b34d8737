//! The statements that give a name a value which we can describe.

use std::sync::Arc;

use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::{Flow, Frame, Place};
use crate::code::python::outline::{Action, Exit, Import, Value};
use crate::code::python::survey::last_name;
use crate::code::python::values;

impl<'a> Flow<'a> {
    pub(super) fn value_of(&self, expression: &Expr) -> Value {
        let known = |name: &ast::ExprName| {
            self.outline
                .bindings
                .get(name.id.as_str())
                .map(|binding| binding.value.clone())
        };
        match expression {
            Expr::Name(name) => known(name).unwrap_or(Value::Unknown),
            Expr::Attribute(member) => match member.value.as_name_expr().and_then(known) {
                Some(Value::Module(module)) => Value::Imported {
                    module,
                    name: member.attr.to_string(),
                },
                _ => Value::Unknown,
            },
            Expr::Lambda(lambda) => {
                let mut function = values::signature(
                    lambda.start().to_usize(),
                    lambda.parameters.as_deref(),
                    false,
                );
                function.exits.push(self.exit(Some(&lambda.body), lambda));
                Value::Function(Arc::new(function))
            }
            Expr::Call(call) => match (
                call.func.as_name_expr().and_then(known),
                last_name(&call.func),
            ) {
                (Some(Value::PlainClass(instance)), _) => *instance,
                (None | Some(Value::Imported { .. }), Some("Flask" | "FastAPI")) => {
                    Value::Application
                }
                _ => Value::Unknown,
            },
            _ => values::data_kind(expression).map_or(Value::Unknown, Value::Data),
        }
    }

    pub(super) fn exit(&self, value: Option<&Expr>, node: impl Ranged) -> Exit {
        let is_builtin =
            |name: &str| !self.survey.bound.contains(name) && !self.survey.bound.contains("*");
        let refused = value.map_or(Some("`None`"), |value| {
            values::refused_by_flask(value, &is_builtin)
        });
        Exit {
            offset: node.start().to_usize(),
            refused,
        }
    }

    pub(super) fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        let Expr::Name(name) = target else {
            return self.visit_expr(target);
        };
        if name.id.as_str() == "__all__" {
            let items = value
                .as_list_expr()
                .map(|list| &list.elts)
                .or(value.as_tuple_expr().map(|tuple| &tuple.elts));
            let text_of = |item: &Expr| {
                item.as_string_literal_expr()
                    .map(|text| text.value.to_str().to_owned())
            };
            self.outline.exported = items.and_then(|items| items.iter().map(text_of).collect());
        }
        let meaning = self.value_of(value);
        // `name = module.attribute` fails where `from module import attribute` would.
        if let (Expr::Attribute(member), Value::Imported { module, name }, Place::Module) =
            (value, &meaning, self.frame.place)
        {
            let names = vec![(name.clone(), member.attr.start().to_usize())];
            self.step(
                Action::ReadAttribute(Import {
                    module: module.clone(),
                    names,
                }),
                value,
            );
        }
        self.bind(name.id.as_str(), name, meaning);
    }

    pub(super) fn function(&mut self, definition: &'a ast::StmtFunctionDef) {
        definition
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        if definition.type_params.is_none() {
            self.visit_parameters(&definition.parameters);
            definition
                .returns
                .iter()
                .for_each(|annotation| self.visit_annotation(annotation));
        }
        let is_application = |name: &str| {
            self.outline
                .bindings
                .get(name)
                .is_some_and(|binding| matches!(binding.value, Value::Application))
        };
        let is_as_written = definition.decorator_list.iter().all(|decorator| {
            values::is_route(decorator).is_some_and(is_application) || values::is_cache(decorator)
        });
        let value = if self.frame.place == Place::Module {
            self.function_value(definition, false)
        } else {
            Value::Unknown
        };
        self.bind(
            definition.name.as_str(),
            &definition.name,
            if is_as_written { value } else { Value::Unknown },
        );
        if let Some(binding) = self.outline.bindings.get_mut(definition.name.as_str()) {
            binding.is_definition |= self.frame.place == Place::Module;
        }
    }

    pub(super) fn function_value(
        &mut self,
        definition: &'a ast::StmtFunctionDef,
        is_method: bool,
    ) -> Value {
        let outer = std::mem::replace(&mut self.frame, Frame::new(Place::Function));
        self.frame.locals.extend(
            definition
                .parameters
                .iter()
                .map(|parameter| parameter.name().as_str()),
        );
        self.visit_body(&definition.body);
        let body = std::mem::replace(&mut self.frame, outer);
        let mut function = values::signature(
            definition.name.start().to_usize(),
            Some(&definition.parameters),
            is_method,
        );
        function.is_async = definition.is_async;
        function.is_generator = body.is_generator;
        function.steps = body.steps;
        function.exits = body.exits;
        function.exits.extend(values::implicit_exit(
            definition,
            !function.exits.is_empty(),
        ));
        Value::Function(Arc::new(function))
    }

    pub(super) fn class(&mut self, class: &'a ast::StmtClassDef) {
        class
            .decorator_list
            .iter()
            .for_each(|decorator| self.visit_decorator(decorator));
        class
            .arguments
            .iter()
            .filter(|_| class.type_params.is_none())
            .for_each(|bases| self.visit_arguments(bases));
        self.nested(|flow| flow.visit_body(&class.body));
        let text = self
            .text
            .get(class.range().to_std_range())
            .unwrap_or_default();
        let is_plain = class.decorator_list.is_empty()
            && class
                .arguments
                .as_ref()
                .is_none_or(|bases| bases.is_empty());
        let call = class
            .body
            .iter()
            .filter_map(Stmt::as_function_def_stmt)
            .find(|method| method.name.as_str() == "__call__");
        let value = match call {
            _ if !is_plain
                || text.contains("__new__")
                || self.survey.habits.assigned_attributes.contains("__call__") =>
            {
                Value::Unknown
            }
            Some(method) if method.decorator_list.is_empty() => {
                Value::PlainClass(Box::new(self.function_value(method, true)))
            }
            None if !text.contains("__call__") => {
                Value::PlainClass(Box::new(Value::Data("an object with no `__call__`")))
            }
            _ => Value::Unknown,
        };
        self.bind(class.name.as_str(), &class.name, value);
    }
}
