//! Parses one PHP file, and records what including it would declare and do.

use std::collections::HashMap;
use std::sync::Arc;

use bumpalo::Bump;
use mago_database::file::FileId;
use mago_span::HasSpan;
use mago_syntax::ast::{self, Argument, Call, Expression, Literal, MagicConstant, Node};
use mago_syntax::error::ParseError;

use super::grammar;
use super::outline::{Action, Declaration, Function, IncludePath, Outline, Step};
use crate::code::finding::{Finding, Reach};
use crate::code::source::Source;
use crate::codes;

/// A placeholder for the root of the archive while an include path is evaluated.
const ROOT: &str = "\0";

/// How deeply an include path's expression is evaluated.
const DEEPEST: usize = 16;

pub(super) fn parse(source: Source) -> Outline {
    let source = Arc::new(source);
    let arena = Bump::new();
    let program = mago_syntax::parser::parse_file_content(&arena, FileId::zero(), &source.bytes);
    let outline = Outline {
        source: Arc::clone(&source),
        findings: parse_errors(&source, &program.errors),
        has_php_tag: program.has_errors() || program.has_script(),
        declarations: Vec::new(),
        steps: Vec::new(),
        may_define_functions: program.has_errors(),
        alters_include_path: false,
    };
    if program.has_errors() {
        return outline;
    }
    let mut walker = Walker {
        outline,
        namespace: String::new(),
        first_returns: HashMap::new(),
        context: None,
    };
    walker.outline.findings = grammar::findings(&source, program);
    let mut waiting = vec![(
        Node::Program(program),
        Place {
            function: None,
            reach: Reach::Always,
        },
    )];
    while let Some((node, place)) = waiting.pop() {
        let inner = walker.visit(node, place);
        waiting.extend(
            node.children()
                .into_iter()
                .rev()
                .map(|child| (child, inner)),
        );
    }
    walker.outline
}

fn parse_errors(source: &Arc<Source>, errors: &[ParseError]) -> Vec<Finding> {
    if errors
        .iter()
        .any(|error| matches!(error, ParseError::RecursionLimitExceeded(_)))
    {
        return vec![
            Finding::not_checked("the file", "it nests too deeply", "split the expression")
                .in_file(&source.path),
        ];
    }
    // After one mistake the parser reports a run of others that are not there.
    let finding = |error: &ParseError| syntax_error(error.to_string()).at(source, offset(error));
    Vec::from_iter(errors.first().map(finding))
}

pub(super) fn syntax_error(message: impl Into<String>) -> Finding {
    Finding::new(
        codes::SYNTAX_ERROR,
        message,
        "correct the syntax; the runtime is PHP 8.3",
    )
}

pub(super) fn offset(node: &impl HasSpan) -> usize {
    node.span().start.offset as usize
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[derive(Clone, Copy)]
struct Place {
    function: Option<usize>,
    reach: Reach,
}

struct Walker {
    outline: Outline,
    namespace: String,
    /// Where the first `return` or `goto` of each function ends; `None` is the top level.
    first_returns: HashMap<Option<usize>, usize>,
    /// The offset of the latest function and the name of its first parameter, if that is used as an object.
    context: Option<(usize, String)>,
}

impl Walker {
    fn source_of(&self, node: &impl HasSpan) -> String {
        text(
            self.outline
                .source
                .bytes
                .get(node.span().to_range_usize())
                .unwrap_or_default(),
        )
    }

    /// Records a node, and returns the place of its children.
    fn visit(&mut self, node: Node<'_, '_>, place: Place) -> Place {
        let under = |reach| Place {
            reach: place.reach.max(reach),
            ..place
        };
        match node {
            Node::Namespace(namespace) => {
                self.namespace = namespace
                    .name
                    .as_ref()
                    .map(|name| format!("{}\\", text(name.value())))
                    .unwrap_or_default();
            }

            Node::Function(function) => {
                self.declare(&function.name, place, Some(self.describe(function)));
                self.context = self
                    .unchanged_parameter(function)
                    .map(|name| (offset(&function.name), name));
                return Place {
                    function: Some(offset(&function.name)),
                    reach: Reach::Always,
                };
            }
            Node::Class(ast::Class { name, .. })
            | Node::Interface(ast::Interface { name, .. })
            | Node::Trait(ast::Trait { name, .. })
            | Node::Enum(ast::Enum { name, .. }) => self.declare(name, place, None),
            Node::Method(_) | Node::Closure(_) | Node::ArrowFunction(_) => {
                return Place {
                    function: Some(offset(&node)),
                    reach: Reach::Guarded,
                };
            }
            // A `return` in `finally` drops whatever was thrown.
            Node::Try(attempt)
                if !attempt.catch_clauses.is_empty()
                    || attempt
                        .finally_clause
                        .as_ref()
                        .is_some_and(|clause| self.source_of(clause).contains("return")) =>
            {
                return under(Reach::Guarded);
            }
            Node::FunctionLikeParameterList(_) => return under(Reach::Guarded),
            Node::If(choice)
                if self.source_of(&choice.condition).contains("_exists")
                    || self.source_of(&choice.condition).contains("is_") =>
            {
                return under(Reach::Guarded);
            }
            Node::If(_)
            | Node::Switch(_)
            | Node::Match(_)
            | Node::Conditional(_)
            | Node::For(_)
            | Node::Foreach(_)
            | Node::While(_)
            | Node::DoWhile(_)
            | Node::NullSafeMethodCall(_) => return under(Reach::Sometimes),
            Node::Binary(binary)
                if binary.operator.is_logical() || binary.operator.is_null_coalesce() =>
            {
                return under(Reach::Sometimes);
            }
            Node::Assignment(assignment) if !assignment.operator.is_assign() => {
                return under(Reach::Sometimes);
            }
            Node::Return(_) | Node::Goto(_) => drop(
                self.first_returns
                    .entry(place.function)
                    .or_insert_with(|| node.span().end.offset as usize),
            ),
            _ => {
                if let Some(action) = self.action(node, place) {
                    let offset = offset(&node);
                    let may_have_left = self
                        .first_returns
                        .get(&place.function)
                        .is_some_and(|end| *end <= offset);
                    let reach = place.reach.unless(may_have_left);
                    self.outline.steps.push(Step {
                        action,
                        offset,
                        function: place.function,
                        reach,
                    });
                }
            }
        }
        place
    }

    fn action(&mut self, node: Node<'_, '_>, place: Place) -> Option<Action> {
        match node {
            Node::RequireConstruct(ast::RequireConstruct { value, .. })
            | Node::RequireOnceConstruct(ast::RequireOnceConstruct { value, .. })
            | Node::IncludeConstruct(ast::IncludeConstruct { value, .. })
            | Node::IncludeOnceConstruct(ast::IncludeOnceConstruct { value, .. }) => {
                self.include(node, value)
            }
            Node::ExitConstruct(_) | Node::DieConstruct(_) => Some(Action::Exit),
            Node::MethodCall(call) => self
                .is_context(call.object, place)
                .then_some(Action::CallOnArgument),
            Node::Throw(_) => Some(Action::Throw),
            Node::EvalConstruct(_) => self.lose_sight(),
            Node::FunctionCall(call) => {
                self.outline.alters_include_path |= match function_name(call)?.as_str() {
                    "ini_set" => self.source_of(call).contains("include_path"),
                    name => matches!(name, "set_include_path" | "chdir"),
                };
                None
            }
            _ => None,
        }
    }

    fn lose_sight(&mut self) -> Option<Action> {
        self.outline.may_define_functions = true;
        None
    }

    fn declare(
        &mut self,
        name: &ast::LocalIdentifier<'_>,
        place: Place,
        function: Option<Function>,
    ) {
        let may_have_left = function.is_none() && self.first_returns.contains_key(&None);
        self.outline.declarations.push(Declaration {
            name: format!("{}{}", self.namespace, text(name.value)),
            offset: offset(name),
            is_unconditional: place.function.is_none()
                && place.reach == Reach::Always
                && !may_have_left,
            function,
        });
    }

    /// A function's first parameter, if it is only ever used through `->`.
    fn unchanged_parameter(&self, function: &ast::Function<'_>) -> Option<String> {
        let name = text(function.parameter_list.parameters.first()?.variable.name);
        let body = self.source_of(&function.body);
        let is_unchanged = body
            .split(&name)
            .skip(1)
            .all(|after| after.starts_with("->"))
            && !body.contains("extract(");
        is_unchanged.then_some(name)
    }

    /// Whether this is `$context` or `$context->member`, in the function that has that parameter.
    fn is_context(&self, mut object: &Expression<'_>, place: Place) -> bool {
        if let Expression::Access(ast::Access::Property(access)) = object {
            object = access.object;
        }
        let Some((function, name)) = &self.context else {
            return false;
        };
        place.function == Some(*function)
            && matches!(object, Expression::Variable(ast::Variable::Direct(variable))
                if variable.name == name.as_bytes())
    }

    fn describe(&self, function: &ast::Function<'_>) -> Function {
        let parameters = function.parameter_list.parameters.as_slice();
        let is_required = |parameter: &ast::FunctionLikeParameter<'_>| {
            parameter.default_value.is_none() && parameter.ellipsis.is_none()
        };
        let takes_arrays = |hint: &String| {
            ["array", "iterable", "mixed"].iter().any(|kind| {
                hint.to_lowercase()
                    .split(['|', '?', ' '])
                    .any(|part| part == *kind)
            })
        };
        let body = self.source_of(&function.body);
        let passes_context_on = |context: &ast::FunctionLikeParameter<'_>| {
            body.split(&text(context.variable.name))
                .skip(1)
                .any(|after| !after.starts_with(['[', '_', '-']) || after.starts_with("[$"))
        };
        Function {
            parameters: parameters.len(),
            takes_reference: parameters
                .first()
                .is_some_and(|first| first.ampersand.is_some()),
            required: parameters
                .iter()
                .rposition(is_required)
                .map_or(0, |last| last + 1),
            refused_type: parameters
                .first()
                .and_then(|first| first.hint.as_ref())
                .map(|hint| self.source_of(hint))
                .filter(|hint| !takes_arrays(hint)),
            mentions_response: body.contains("'response']") || body.contains("\"response\"]"),
            ignores_response: !body.contains("response")
                && !body.contains("func_get_arg")
                && !parameters.first().is_some_and(passes_context_on),
        }
    }

    fn include(&mut self, node: Node<'_, '_>, value: &Expression<'_>) -> Option<Action> {
        let is_required = matches!(
            node,
            Node::RequireConstruct(_) | Node::RequireOnceConstruct(_)
        );
        let is_once = matches!(
            node,
            Node::RequireOnceConstruct(_) | Node::IncludeOnceConstruct(_)
        );
        let path = self
            .path(value, 0)
            .and_then(|path| match path.strip_prefix(ROOT) {
                Some(rest) => Some(IncludePath::Anchored(
                    rest.strip_prefix('/')?.trim_start_matches('/').to_owned(),
                )),
                None if path.contains([':', '\0']) => None,
                None if path.starts_with('/') => Some(IncludePath::Anchored(path)),
                None => Some(IncludePath::Searched(path)),
            });
        path.map(|path| Action::Include {
            path,
            is_required,
            is_once,
        })
        .or_else(|| self.lose_sight())
    }

    /// The value of an expression made of literals, `__DIR__`, `__FILE__` and `dirname`.
    fn path(&self, expression: &Expression<'_>, depth: usize) -> Option<String> {
        let inner = |inner| {
            if depth < DEEPEST {
                self.path(inner, depth + 1)
            } else {
                None
            }
        };
        let dirname = |path: String| {
            let Some((folder, name)) = path.rsplit_once('/') else {
                return (path == ROOT).then(|| format!("{ROOT}/.."));
            };
            (!name.starts_with('.') && !name.is_empty()).then(|| folder.to_owned())
        };
        let file = || format!("{ROOT}/{}", self.outline.source.path);
        match expression {
            Expression::Literal(Literal::String(string)) => string.value.map(text),
            Expression::Parenthesized(group) => inner(group.expression),
            Expression::MagicConstant(MagicConstant::File(_)) => Some(file()),
            Expression::MagicConstant(MagicConstant::Directory(_)) => dirname(file()),
            Expression::ConstantAccess(constant)
                if constant.name.last_segment() == b"DIRECTORY_SEPARATOR" =>
            {
                Some("/".to_owned())
            }
            Expression::Binary(binary) if binary.operator.is_concatenation() => {
                Some(inner(binary.lhs)? + &inner(binary.rhs)?)
            }
            Expression::Call(Call::Function(call)) if function_name(call)? == "dirname" => {
                match call.argument_list.arguments.as_slice() {
                    [Argument::Positional(only)] => dirname(inner(only.value)?),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

fn function_name(call: &ast::FunctionCall<'_>) -> Option<String> {
    let Expression::Identifier(name) = call.function else {
        return None;
    };
    Some(text(name.last_segment()).to_lowercase())
}
