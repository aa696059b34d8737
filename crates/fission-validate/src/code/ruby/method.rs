//! Whether a method would work as the handler.

use ruby_prism::{self as prism, ArrayNode, DefNode, Node, ParametersNode, Visit};

use super::outline::text;
use crate::code::finding::{Certain, Finding};
use crate::codes;

const NO_TRIPLE: &str =
    "an Array is taken as a Rack response, and this is not `[status, headers, body]`";
const TRIPLE_HELP: &str =
    "return a string, or a Rack response: `[200, { \"Content-Type\" => \"text/plain\" }, [body]]`";

pub(super) struct Method {
    pub(super) name: String,
    pub(super) offset: usize,
    pub(super) is_callable: bool,
    /// The problems that this method would have as the handler, each with its offset.
    pub(super) findings: Vec<(Finding, usize)>,
}

pub(super) fn describe(definition: &DefNode<'_>) -> Method {
    let (name, offset) = (
        text(definition.name().as_slice()),
        definition.location().start() as usize,
    );
    let fault = definition.parameters().as_ref().and_then(parameter_fault);
    let mut findings = result_findings(definition);
    findings.extend(fault.map(|fault| {
        let finding = Finding::new(
            codes::HANDLER_SIGNATURE,
            format!("`{name}` {fault}"),
            "give it no parameter, or exactly one: `context`",
        );
        (finding.certain(Certain::OnCurrentImage), offset)
    }));
    Method {
        name,
        offset,
        is_callable: fault.is_none(),
        findings,
    }
}

/// The server passes the context only if `arity` is above 0, and anything optional makes that negative.
fn parameter_fault(parameters: &ParametersNode<'_>) -> Option<&'static str> {
    let required = parameters.requireds().len() + parameters.posts().len();
    let has_optional = !parameters.optionals().is_empty()
        || parameters.rest().is_some()
        || !parameters.keywords().is_empty()
        || parameters
            .keyword_rest()
            .is_some_and(|rest| rest.as_no_keywords_parameter_node().is_none());
    if parameters
        .keywords()
        .iter()
        .any(|keyword| keyword.as_required_keyword_parameter_node().is_some())
    {
        Some("has a required keyword, which the runtime never passes")
    } else if required > 1 {
        Some("needs several arguments, and the runtime passes one, the context")
    } else if required == 1 && has_optional {
        Some("has optional parameters beside a required one, so the runtime passes it nothing")
    } else {
        None
    }
}

/// The expressions whose value a method may return.
#[derive(Default)]
struct Results<'a> {
    values: Vec<Node<'a>>,
    /// The offsets of `return a, b`, which is too short for a Rack response.
    pairs: Vec<usize>,
    has_others: bool,
}

impl<'a> Results<'a> {
    fn add(&mut self, node: Option<Node<'a>>) {
        let Some(node) = node else {
            return self.has_others = true;
        };
        if let Some(statements) = node.as_statements_node() {
            self.add(statements.body().last());
        } else if let Some(choice) = node.as_if_node() {
            self.add(choice.statements().map(|statements| statements.as_node()));
            self.add(choice.subsequent());
        } else if let Some(otherwise) = node.as_else_node() {
            self.add(
                otherwise
                    .statements()
                    .map(|statements| statements.as_node()),
            );
        } else if node.as_return_node().is_none() {
            self.values.push(node);
        }
    }
}

impl<'a> Visit<'a> for Results<'a> {
    fn visit_return_node(&mut self, node: &prism::ReturnNode<'a>) {
        if node
            .arguments()
            .is_some_and(|list| list.arguments().len() == 2 && !list.is_contains_splat())
        {
            return self.pairs.push(node.location().start() as usize);
        }
        self.add(
            node.arguments()
                .filter(|list| list.arguments().len() == 1)
                .and_then(|list| list.arguments().first()),
        );
    }

    fn visit_def_node(&mut self, _: &DefNode<'a>) {}

    fn visit_lambda_node(&mut self, _: &prism::LambdaNode<'a>) {}

    fn visit_call_node(&mut self, node: &prism::CallNode<'a>) {
        if !matches!(node.name().as_slice(), b"lambda" | b"define_method") {
            prism::visit_call_node(self, node);
        }
    }
}

fn result_findings(definition: &DefNode<'_>) -> Vec<(Finding, usize)> {
    let mut results = Results::default();
    results.add(definition.body());
    definition
        .body()
        .iter()
        .for_each(|body| results.visit(body));
    let is_fatal = |value: &Node<'_>| {
        value
            .as_array_node()
            .is_some_and(|array| is_no_triple(&array))
    };
    let always_fails = !results.has_others && results.values.iter().all(is_fatal);
    let fault = |value: &Node<'_>| {
        let message = if is_fatal(value) {
            NO_TRIPLE
        } else if value
            .as_array_node()
            .and_then(|array| array.elements().last())
            .is_some_and(|body| {
                body.as_string_node().is_some() || body.as_interpolated_string_node().is_some()
            })
        {
            "the body of a Rack response must be an Array of strings"
        } else if value.as_hash_node().is_some() {
            "a Hash is sent as its `to_s` with status 200, not as JSON and not as a response"
        } else {
            return None;
        };
        Some((message, value.location().start() as usize))
    };
    let faults = results
        .values
        .iter()
        .filter_map(fault)
        .chain(results.pairs.iter().map(|offset| (NO_TRIPLE, *offset)));
    let finding = |message| {
        Finding::new(codes::HANDLER_RESULT, message, TRIPLE_HELP)
            .certain(Certain::OnFissionImages)
            .doubtful_if(!always_fails)
    };
    faults
        .map(|(message, offset)| (finding(message), offset))
        .collect()
}

fn is_no_triple(array: &ArrayNode<'_>) -> bool {
    let is_scalar = |node: &Node<'_>| {
        node.as_string_node().is_some()
            || node.as_integer_node().is_some()
            || node.as_symbol_node().is_some()
    };
    let has_scalar_headers = array
        .elements()
        .iter()
        .nth(1)
        .as_ref()
        .is_some_and(is_scalar);
    !array.is_contains_splat() && (array.elements().len() < 3 || has_scalar_headers)
}
