//! Finds the handler as the server does, and checks that the server can call it.

use super::function::Function;
use super::imports::Imports;
use super::outline::{Outline, Value};
use super::program::{Finder, Location, Lookup, Program};
use super::{Server, entry_points, split_entry_point};
use crate::code::finding::{Certain, Finding, entry_point_advice};
use crate::code::infer::{Candidate, handler_files};
use crate::code::inspection::Inspection;
use crate::code::source::is_listed;
use crate::codes;
use crate::field::{listing, near_miss};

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
    let mut imports = Imports::new(&program);
    imports.check_files(&files);
    let Some(module) = files.last().and_then(|path| program.modules.get(path)) else {
        return;
    };
    let origin = match program.attribute(module, attribute) {
        Lookup::Absent => return inspection.report(missing_attribute(&program, module, attribute)),
        Lookup::Unknown => None,
        Lookup::Found(binding) => program.origin(module, binding),
    };
    let is_rewired = ["__defaults__", "__kwdefaults__", "__code__"]
        .iter()
        .any(|name| program.habits.assigned_attributes.contains(*name));
    let Some((module, binding)) = origin.filter(|_| !is_rewired) else {
        return;
    };
    let report = |finding: Finding, offset| {
        inspection.report(
            finding
                .at(&module.source, offset)
                .certain(Certain::OnFissionImages),
        )
    };
    let Value::Function(function) = &binding.value else {
        if let Some(finding) = not_callable(attribute, &binding.value) {
            report(finding, binding.offset);
        }
        return;
    };
    imports.check_imports(module, &function.imports);
    let takes_socket = inspection.target.serves_websockets && function.required.len() == 2;
    let heading = [
        wrong_parameters(server, attribute, function).filter(|_| !takes_socket),
        never_awaited(server, attribute, function),
    ];
    for finding in heading.into_iter().flatten() {
        report(finding, function.offset);
    }
    for (name, offset, reach) in &function.unbound {
        if let Some(finding) = undefined_name(&program, module, name) {
            report(finding.reached(*reach), *offset);
        }
    }
    if let Some(offset) = function.aborts_at {
        let finding = Finding::handler_aborts();
        report(finding.doubtful_if(program.habits.aborts_requests), offset);
    }
    for (finding, offset) in wrong_results(&program, attribute, function)
        .into_iter()
        .filter(|_| !takes_socket)
    {
        report(finding, offset);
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
                codes::ENTRY_POINT_SHADOWED,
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
            Finding::new(codes::ENTRY_POINT_FILE_MISSING, message, advice())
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
        .filter(|(_, binding)| matches!(binding.value, Value::Function(_)))
        .collect();
    functions.sort_by_key(|(_, binding)| binding.offset);
    if let Some(similar) = near_miss(attribute, functions.iter().map(|(name, _)| name.as_str())) {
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
        codes::ENTRY_POINT_NOT_FOUND,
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
        Value::Application => (
            format!("`{name}` is a web application, which the runtime cannot call as a handler"),
            "name a plain function in the entry point: Fission does the routing",
        ),
        _ => return None,
    };
    Some(Finding::new(codes::ENTRY_POINT_NOT_CALLABLE, message, help))
}

fn undefined_name(program: &Program<'_>, module: &Outline, name: &str) -> Option<Finding> {
    // Importing a submodule binds its name in the package.
    let is_package = module.source.path.ends_with("__init__.py");
    let is_absent = matches!(program.attribute(module, name), Lookup::Absent);
    if is_package || !is_absent || program.habits.alters_builtins {
        return None;
    }
    let names = module.bindings.keys().map(String::as_str);
    let help = match program.finder.inspection.suggest(name, names) {
        _ if name == "request" && program.finder.server == Server::Flask => {
            "add `from flask import request`".to_owned()
        }
        Some(similar) => format!("did you mean `{similar}`?"),
        None => format!("import or define `{name}`"),
    };
    let message = format!("the name `{name}` is not defined");
    Some(Finding::new(codes::NAME_UNDEFINED, message, help))
}

fn wrong_results(program: &Program<'_>, name: &str, function: &Function) -> Vec<(Finding, usize)> {
    if program.finder.server != Server::Flask
        || function.is_generator
        || function.is_async
        || is_websocket_handler(function)
    {
        return Vec::new();
    }
    let may_work = program.habits.aborts_requests
        || function.may_answer_by_raising
        || function.exits.iter().any(|(_, refused)| refused.is_none());
    let finding = |&(offset, refused): &(usize, Option<&str>)| {
        let finding = Finding::new(
            codes::HANDLER_RESULT,
            format!(
                "`{name}` returns {}, which Flask cannot turn into a response",
                refused?
            ),
            "return a string, bytes, a dict, a list, a `Response`, or one of those with a status",
        );
        Some((finding.doubtful_if(may_work), offset))
    };
    function.exits.iter().filter_map(finding).collect()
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
        Server::Flask if is_websocket_handler(function) => (
            "no argument",
            "for WebSockets, set `WSGI_FRAMEWORK` to `GEVENT` in the Environment's `runtime.container.env`",
        ),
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
        codes::HANDLER_SIGNATURE,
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
        Server::Fastapi if function.is_generator => {
            "return a `StreamingResponse` over the generator"
        }
        Server::Fastapi => return None,
    };
    Some(Finding::new(
        codes::HANDLER_ASYNC,
        format!("`{name}` is asynchronous, and the runtime never awaits it"),
        help,
    ))
}

/// The top-level names that could be the handler.
pub(super) fn candidates(inspection: &Inspection<'_>) -> Vec<Candidate> {
    let files = handler_files(inspection, "py");
    let program = Program::read(Finder::new(inspection, Server::Flask), files.clone());
    let imports = program
        .modules
        .values()
        .flat_map(|module| &module.habits.imports);
    let imported: std::collections::HashSet<_> = imports
        .flat_map(|import| &import.names)
        .map(|(name, _)| name)
        .collect();
    let mut candidates = Vec::new();
    for module in files.iter().filter_map(|path| program.modules.get(path)) {
        let path = &module.source.path;
        if module.bindings.is_empty() && module.habits.binds_dynamically {
            // The module does not compile. Choosing it as the entry point lets the check report why.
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
                Value::Definition => true,
                Value::Unknown | Value::Imported { .. } if name == "main" || name == "handler" => {
                    true
                }
                _ => continue,
            };
            let is_definition = matches!(binding.value, Value::Function(_) | Value::Definition);
            let is_helper = module.habits.used_names.contains(name.as_str())
                || (imported.contains(name) && is_definition);
            candidates.push(Candidate {
                path: path.clone(),
                name: name.clone(),
                is_likely: fits && !is_helper,
            });
        }
    }
    candidates
}
