//! Finds the handler as the server does, and checks that the server can call it.

use super::loader::Loader;
use super::outline::{Function, Outline, Value};
use super::program::{Finder, Location, Lookup, Program};
use super::{Server, entry_points, split_entry_point};
use crate::code::finding::{Certain, Finding, entry_point_advice, listing, nearest};
use crate::code::infer::{Candidate, handler_files};
use crate::code::inspection::Inspection;
use crate::code::problem::Problem;
use crate::code::source::is_listed;

pub(super) fn check(inspection: &Inspection<'_>, server: Server) {
    let finder = Finder::new(inspection, server);
    let (module_name, attribute) = split_entry_point(inspection.entry_point().unwrap_or_default());
    let files = match inspection.lone_file() {
        Some(path) => vec![path.to_owned()],
        None => match finder.locate(module_name) {
            Location::File(_) => finder.files_of(module_name),
            other => {
                return inspection.report(unloadable_module(
                    &finder,
                    module_name,
                    attribute,
                    &other,
                ));
            }
        },
    };
    let program = Program::read(finder, files.clone());
    let mut loader = Loader::new(&program);
    loader.load_entry(&files);
    let Some(module) = files.last().and_then(|path| program.modules.get(path)) else {
        return;
    };
    match program.attribute(module, attribute) {
        Lookup::Absent => inspection.report(missing_attribute(&program, module, attribute)),
        Lookup::Unknown => {}
        Lookup::Found(module, binding) => {
            let Some((module, binding)) = program.origin(module, binding).filter(|_| {
                ![attribute, "__defaults__", "__kwdefaults__", "__code__"]
                    .iter()
                    .any(|name| program.may_be_assigned(name))
            }) else {
                return;
            };
            let findings = match &binding.value {
                Value::Function(function) => {
                    loader.call_handler(module, function);
                    function_findings(&program, module, attribute, function)
                }
                other => not_callable(attribute, other)
                    .map(|finding| finding.at(&module.source, binding.offset))
                    .into_iter()
                    .collect(),
            };
            findings
                .into_iter()
                .for_each(|finding| inspection.report(finding.certain(Certain::OnFissionImages)));
        }
    }
}

fn unloadable_module(
    finder: &Finder<'_>,
    module: &str,
    attribute: &str,
    location: &Location,
) -> Finding {
    let inspection = finder.inspection;
    let advice = || {
        entry_point_advice(
            &working_entry_points(inspection),
            "write the entry point as `module.function`",
        )
    };
    match (location, finder.locate_in_archive(module)) {
        (Location::Provided, Location::File(path)) => {
            let message = format!("the runtime imports its own `{module}` instead of `{path}`");
            let finding = Finding::new(
                Problem::EntryPointShadowed,
                message,
                format!("rename `{path}`, and the entry point with it"),
            );
            let finding = match inspection.read_shared(&path) {
                Some(source) => finding.at(&source, 0),
                None => finding.in_file(&path),
            };
            finding.certain(Certain::OnFissionImages)
        }
        (Location::Compiled, _) => Finding::not_checked(
            &format!("`{module}`"),
            "it is compiled",
            "ship its source to have it checked",
        ),
        _ => {
            let message = format!(
                "the entry point asks for `{attribute}` in the module `{module}`, which is not in the archive"
            );
            let may_be_installed = inspection.target.is_source
                && inspection.has_file("requirements.txt")
                && module != "main";
            Finding::new(Problem::EntryPointFileMissing, message, advice())
                .certain(Certain::OnFissionImages)
                .doubtful_if(
                    *location == Location::Provided
                        || (may_be_installed && working_entry_points(inspection).is_empty()),
                )
        }
    }
}

fn working_entry_points(inspection: &Inspection<'_>) -> Vec<String> {
    inspection.quietly(|inspection| {
        if candidates(inspection).is_empty() {
            Vec::new()
        } else {
            entry_points(inspection)
        }
    })
}

fn missing_attribute(program: &Program<'_>, module: &Outline, attribute: &str) -> Finding {
    let inspection = program.finder.inspection;
    let mut functions: Vec<_> = module
        .bindings
        .iter()
        .filter(|(_, binding)| binding.value.function().is_some())
        .collect();
    functions.sort_by_key(|(_, binding)| binding.offset);
    if let Some(similar) = nearest(attribute, functions.iter().map(|(name, _)| name.as_str())) {
        functions.retain(|(name, _)| *name == similar);
    }
    let help = match inspection.entry_point() {
        Some(entry_point) => {
            let prefix = split_entry_point(entry_point).0;
            let working: Vec<_> = functions
                .iter()
                .map(|(name, _)| format!("{prefix}.{name}"))
                .collect();
            entry_point_advice(
                &working,
                &format!("define `{attribute}` at the top level, outside any `__main__` guard"),
            )
        }
        None => {
            "a version 1 environment always calls `main`: use that name, or environment version 3"
                .to_owned()
        }
    };
    Finding::new(
        Problem::EntryPointNotFound,
        format!("`{}` does not define `{attribute}`", module.source.path),
        help,
    )
    .at(
        &module.source,
        functions.first().map_or(0, |(_, binding)| binding.offset),
    )
}

fn not_callable(name: &str, value: &Value) -> Option<Finding> {
    let (message, help) = match value {
        Value::Data(kind) => (
            format!("`{name}` is {kind}, not a function"),
            "name a function in the entry point",
        ),
        Value::Module(_) => (
            format!("`{name}` is a module, not a function"),
            "name a function in the entry point",
        ),
        Value::Application => (
            format!("`{name}` is a web application, which the runtime cannot call as a handler"),
            "name a plain function in the entry point: Fission does the routing",
        ),
        _ => return None,
    };
    Some(Finding::new(Problem::EntryPointNotCallable, message, help))
}

fn function_findings(
    program: &Program<'_>,
    module: &Outline,
    name: &str,
    function: &Function,
) -> Vec<Finding> {
    let server = program.finder.server;
    let heading = [
        wrong_parameters(server, name, function),
        never_awaited(server, name, function),
    ];
    let mut findings: Vec<_> = heading
        .into_iter()
        .flatten()
        .map(|finding| finding.at(&module.source, function.offset))
        .collect();
    if server == Server::Flask
        && !function.is_generator
        && !function.is_async
        && !is_websocket_handler(function)
    {
        let always_fails = function.exits.iter().all(|exit| exit.refused.is_some());
        let may_answer_by_raising = program.aborts_requests || function.may_raise();
        for (exit, refused) in function
            .exits
            .iter()
            .filter_map(|exit| Some((exit, exit.refused?)))
        {
            let finding = Finding::new(
                Problem::HandlerResult,
                format!("`{name}` returns {refused}, of which Flask cannot make a response"),
                "return a string, bytes, a dict, a list, a `Response`, or one of those with a status",
            );
            findings.push(
                finding
                    .at(&module.source, exit.offset)
                    .doubtful_if(!always_fails || may_answer_by_raising),
            );
        }
    }
    findings
}

/// With gevent, the Flask image hands a WebSocket and its peers to the handler.
fn is_websocket_handler(function: &Function) -> bool {
    function
        .required
        .first()
        .is_some_and(|name| is_listed("ws websocket socket", name))
}

fn wrong_parameters(server: Server, name: &str, function: &Function) -> Option<Finding> {
    let given = usize::from(server == Server::Fastapi);
    let unfilled: Vec<_> = function
        .required
        .iter()
        .skip(given)
        .chain(&function.required_keywords)
        .collect();
    let (passes, help) = match server {
        Server::Flask => (
            "no argument",
            "remove the parameters, and read the request from `flask.request`",
        ),
        Server::Fastapi => (
            "one argument, the request",
            "give it exactly one parameter: `request: Request`",
        ),
    };
    let fault = match (unfilled.is_empty(), server) {
        (false, _) => format!("needs {}", listing(&unfilled)),
        (true, Server::Fastapi) if !function.takes_positional => "takes none".to_owned(),
        (true, _) => return None,
    };
    let finding = Finding::new(
        Problem::HandlerSignature,
        format!("the runtime passes {passes}, but `{name}` {fault}"),
        help,
    );
    Some(finding.doubtful_if(server == Server::Flask && is_websocket_handler(function)))
}

fn never_awaited(server: Server, name: &str, function: &Function) -> Option<Finding> {
    let help = match server {
        _ if !function.is_async => return None,
        Server::Flask => {
            "use a plain `def`, with `asyncio.run` inside it, or the image `ghcr.io/fission/python-fastapi-env`"
        }
        Server::Fastapi if function.is_method => {
            "wrap the object in an `async def`, and name that in the entry point"
        }
        Server::Fastapi if function.is_generator => {
            "return a `StreamingResponse` over the generator"
        }
        Server::Fastapi => return None,
    };
    Some(Finding::new(
        Problem::HandlerAsync,
        format!("`{name}` is asynchronous, and the runtime never awaits it"),
        help,
    ))
}

/// The top-level names that could be the handler.
pub(super) fn candidates(inspection: &Inspection<'_>) -> Vec<Candidate> {
    let files = handler_files(inspection, "py");
    let program = Program::read(Finder::new(inspection, Server::Flask), files.clone());
    let imports = program.modules.values().flat_map(Outline::imports);
    let imported: std::collections::HashSet<_> = imports
        .flat_map(|import| &import.names)
        .map(|(name, _)| name)
        .collect();
    let mut candidates = Vec::new();
    for module in files.iter().filter_map(|path| program.modules.get(path)) {
        let path = &module.source.path;
        if module.steps.is_empty() && module.bindings.is_empty() && module.habits.binds_dynamically
        {
            // It does not compile. Naming it lets the check say so.
            candidates.push(Candidate {
                path: path.clone(),
                name: "main".to_owned(),
                is_likely: false,
            });
        }
        let mut bindings: Vec<_> = module
            .bindings
            .iter()
            .filter(|(name, _)| !name.starts_with('_'))
            .collect();
        bindings.sort_by_key(|(_, binding)| binding.offset);
        for (name, binding) in bindings {
            let fits = match &binding.value {
                Value::Function(function) => function
                    .required
                    .iter()
                    .all(|parameter| parameter.starts_with("req")),
                Value::Unknown if binding.is_definition => true,
                Value::Unknown | Value::Imported { .. } if name == "main" || name == "handler" => {
                    true
                }
                _ => continue,
            };
            let is_helper = module.habits.used_names.contains(name)
                || (imported.contains(name) && binding.is_definition);
            candidates.push(Candidate {
                path: path.clone(),
                name: name.clone(),
                is_likely: fits && !is_helper,
            });
        }
    }
    candidates
}
