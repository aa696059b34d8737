//! Acts out the loading of a module, and reports what would fail.

use std::collections::HashMap;
use std::sync::Arc;

use super::lexer::may_be_detected;
use super::manifest::Json;
use super::outline::{Action, Format, Outline, Request, Step, Via};
use super::program::{Found, Program};
use super::resolver::{Resolution, SERVER_PACKAGES};
use super::syntax::{COMMONJS_NAMES, json_error};
use crate::code::finding::{Certain, Finding, Reach};
use crate::code::inspection::Inspection;
use crate::code::paths;
use crate::code::problem::Problem;
use crate::code::source::is_listed;

const DEPENDENCY_KEYS: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
];

/// A module's top level, or the function at an offset in it.
type Body<'a> = (&'a Outline, Option<usize>);

pub(super) struct Loader<'a> {
    program: &'a Program<'a>,
    inspection: &'a Inspection<'a>,
    /// The root `package.json`, if a builder installs from it.
    installed: Option<Arc<Json>>,
    /// The surest reach with which each body has been run.
    run: HashMap<(&'a str, Option<usize>), Reach>,
    waiting: Vec<(Body<'a>, Reach)>,
    may_define_globals: bool,
    loads_unseen_code: bool,
    may_alter_resolution: bool,
    is_handling_request: bool,
}

impl<'a> Loader<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        let inspection = program.resolver.inspection;
        let installed = program
            .resolver
            .manifest("")
            .filter(|_| inspection.target.is_source);
        Self {
            may_define_globals: program
                .modules
                .values()
                .any(|module| module.may_define_globals),
            may_alter_resolution: program
                .modules
                .values()
                .any(|module| module.may_alter_resolution),
            loads_unseen_code: program
                .modules
                .values()
                .any(|module| loads_unseen_code(program, module)),
            program,
            inspection,
            installed,
            run: HashMap::new(),
            waiting: Vec::new(),
            is_handling_request: false,
        }
    }

    pub(super) fn load(&mut self, module: &'a Outline) {
        self.run_from((module, None));
    }

    pub(super) fn call_handler(&mut self, module: &'a Outline, function: usize) {
        self.is_handling_request = true;
        self.run_from((module, Some(function)));
    }

    fn run_from(&mut self, start: Body<'a>) {
        self.waiting.push((start, Reach::Always));
        while let Some(((module, function), reach)) = self.waiting.pop() {
            let key = (module.source.path.as_str(), function);
            if self.run.get(&key).is_some_and(|earlier| *earlier <= reach) {
                continue;
            }
            self.run.insert(key, reach);
            if function.is_none() {
                module
                    .findings
                    .iter()
                    .cloned()
                    .chain(self.broken_manifest(module))
                    .for_each(|finding| self.inspection.report(finding.reached(reach)));
            }
            let first = module
                .steps
                .partition_point(|step| step.function < function);
            for step in module
                .steps
                .iter()
                .skip(first)
                .take_while(|step| step.function == function)
            {
                let reach = reach.max(step.reach);
                for finding in self.step(module, step, reach) {
                    if reach != Reach::Guarded {
                        self.inspection.report(finding.reached(reach));
                    }
                }
            }
        }
    }

    /// Node reads the nearest `package.json` to learn the format of a `.js` file.
    fn broken_manifest(&self, module: &Outline) -> Option<Finding> {
        let (folder, manifest) = self.program.resolver.scope(&module.source.path)?;
        let is_needed = module.source.path.ends_with(".js") && matches!(*manifest, Json::Other);
        let source = is_needed.then(|| {
            self.inspection
                .read_shared(&paths::child(folder, "package.json"))
        })??;
        json_error(&source)
    }

    fn step(&mut self, module: &'a Outline, step: &Step, reach: Reach) -> Vec<Finding> {
        let problem = if self.is_handling_request {
            Problem::HandlerAborts
        } else {
            Problem::LoadAborts
        };
        let moment = if self.is_handling_request {
            "on every call"
        } else {
            "whenever the code loads"
        };
        let finding = match &step.action {
            Action::Load(request) => return self.request(module, request, step.offset, reach),
            Action::Call(function) => {
                self.waiting.push(((module, Some(*function)), reach));
                None
            }
            Action::ReadUndeclared(name) => self.undeclared(module, name),
            Action::ReadEarly(name) => Some(Finding::new(
                Problem::UndefinedName,
                format!("`{name}` is used before its declaration has run"),
                "move this line below the declaration",
            )),
            Action::Throw if reach == Reach::Always => Some(Finding::new(
                problem,
                format!("this throws {moment}"),
                "remove it, or make it conditional",
            )),
            Action::Exit if reach == Reach::Always => Some(Finding::new(
                problem,
                format!("this stops the server {moment}"),
                "remove it: the process serves many calls",
            )),
            Action::Block if reach == Reach::Always && !self.is_handling_request => {
                Some(Finding::new(
                    Problem::LoadHangs,
                    "this never ends, so the function never starts",
                    "remove it: the runtime keeps the process alive",
                ))
            }
            Action::Throw | Action::Exit | Action::Block => None,
        };
        finding
            .map(|finding| finding.at(&module.source, step.offset))
            .into_iter()
            .collect()
    }

    fn undeclared(&self, module: &Outline, name: &str) -> Option<Finding> {
        if is_listed(COMMONJS_NAMES, name) {
            let help = "use `import`, `export` and `import.meta` throughout, or make the file CommonJS by naming it `.cjs`";
            let finding = Finding::new(
                Problem::ModuleSystem,
                format!("`{name}` does not exist here, because the file is an ES module"),
                help,
            );
            let is_supplied =
                self.may_define_globals && name != "exports" && self.program.may_be_assigned(name);
            return Some(finding.doubtful_if(is_supplied));
        }
        let finding = Finding::new(
            Problem::UndefinedName,
            format!("`{name}` is not defined"),
            format!("declare or import `{name}`"),
        );
        let is_quiet = self.may_define_globals || module.source.path.contains("node_modules/");
        (!is_quiet).then(|| {
            finding
                .certain(Certain::OnCurrentImage)
                .doubtful_if(self.loads_unseen_code)
        })
    }

    fn request(
        &mut self,
        importer: &'a Outline,
        request: &Request,
        offset: usize,
        reach: Reach,
    ) -> Vec<Finding> {
        let specifier = request.specifier.as_str();
        let finding = match self.program.resolver.resolve(
            &importer.source.path,
            specifier,
            request.via,
        ) {
            Resolution::Builtin | Resolution::Opaque => None,
            Resolution::File(path) => {
                let Some(module) = self.program.modules.get(&path) else {
                    return Vec::new();
                };
                self.waiting.push(((module, None), reach));
                match unloadable(module, request) {
                    None => return self.missing_names(importer, module, request),
                    found => found,
                }
            }
            Resolution::MissingFile(path) => Some(self.missing_file(importer, specifier, &path)),
            Resolution::MissingPackage(name) => self.missing_package(&name),
            Resolution::NotExported => Some(Finding::new(
                Problem::ImportNotFound,
                format!(
                    "the `exports` in the package's package.json do not offer `{specifier}` here"
                ),
                "use a path and a kind of import that the package lists",
            )),
        };
        finding
            .map(|finding| {
                finding
                    .at(&importer.source, offset)
                    .doubtful_if(self.may_alter_resolution)
            })
            .into_iter()
            .collect()
    }

    fn missing_names(
        &self,
        importer: &Outline,
        module: &Outline,
        request: &Request,
    ) -> Vec<Finding> {
        let is_absent = |name: &str| match module.format {
            Format::Json => name != "default",
            Format::CommonJs if name == "default" || !module.findings.is_empty() => false,
            Format::CommonJs => !may_be_detected(&module.source.text(), name),
            _ => matches!(
                self.program.member(Found::Namespace(module), name),
                Found::Undefined
            ),
        };
        let help = match module.format {
            Format::CommonJs => {
                "Node sees only plainly written exports of a CommonJS module: import its default, and take the name from that"
            }
            _ => "export it there, or correct the import",
        };
        let finding = |(name, offset): &(String, usize)| {
            let message = format!("`{}` has no export named `{name}`", module.source.path);
            Finding::new(Problem::ImportNameNotFound, message, help).at(&importer.source, *offset)
        };
        request
            .names
            .iter()
            .filter(|(name, _)| is_absent(name))
            .map(finding)
            .collect()
    }

    fn missing_file(&self, importer: &Outline, specifier: &str, path: &str) -> Finding {
        let help = match self.program.resolver.resolve(
            &importer.source.path,
            specifier,
            Via::Require,
        ) {
            Resolution::File(found) => format!(
                "`import` needs the file's whole name, with its extension: the file is `{found}`"
            ),
            _ if paths::extension(path).is_none() => {
                self.inspection.missing_file_advice(&format!("{path}.js"))
            }
            _ => self.inspection.missing_file_advice(path),
        };
        Finding::new(
            Problem::ImportNotFound,
            format!("`{specifier}` names no file in the code"),
            help,
        )
        .doubtful_if(self.installed.is_some() && path.contains("node_modules/"))
    }

    fn missing_package(&self, name: &str) -> Option<Finding> {
        let dependencies = || {
            self.installed
                .iter()
                .flat_map(|manifest| DEPENDENCY_KEYS.map(|key| manifest.get(key)))
                .flatten()
                .flat_map(Json::entries)
        };
        let is_linked = self.inspection.entry_point().is_none() && is_listed(SERVER_PACKAGES, name);
        if is_linked || dependencies().any(|(listed, _)| listed == name) {
            return None;
        }
        let help = if self.inspection.has_file(&format!("{name}.js")) {
            format!("a file of your own is named with a leading dot: `./{name}.js`")
        } else if self.inspection.target.is_source {
            "add it to `dependencies` in package.json".to_owned()
        } else {
            "ship a folder that holds `node_modules`, or list it in package.json and deploy as source".to_owned()
        };
        let message = format!("the package `{name}` is neither in the code nor built into Node.js");
        // npm also installs what the dependencies depend on, and links workspaces.
        let may_come_along = dependencies().next().is_some()
            || self
                .installed
                .as_ref()
                .is_some_and(|manifest| manifest.get("workspaces").is_some());
        Some(
            Finding::new(Problem::ImportNotFound, message, help)
                .certain(Certain::OnCurrentImage)
                .doubtful_if(may_come_along),
        )
    }
}

fn unloadable(module: &Outline, request: &Request) -> Option<Finding> {
    if module.has_top_level_await && request.via == Via::Require {
        let message = format!(
            "`require` cannot load `{}`, which has `await` at its top level",
            module.source.path
        );
        return Some(Finding::new(
            Problem::ModuleSystem,
            message,
            "load it with `import`",
        ));
    }
    let is_bare_json =
        module.format == Format::Json && request.via == Via::Import && !request.has_attributes;
    is_bare_json.then(|| {
        Finding::new(
            Problem::ModuleSystem,
            "importing JSON needs an attribute",
            "add `with { type: \"json\" }`",
        )
    })
}

fn loads_unseen_code(program: &Program<'_>, module: &Outline) -> bool {
    let is_seen = |request: &Request| match program.resolver.resolve(
        &module.source.path,
        &request.specifier,
        request.via,
    ) {
        Resolution::Builtin => request.specifier.trim_start_matches("node:") != "vm",
        Resolution::File(path) => program.modules.contains_key(&path),
        _ => false,
    };
    module
        .steps
        .iter()
        .any(|step| matches!(&step.action, Action::Load(request) if !is_seen(request)))
}
