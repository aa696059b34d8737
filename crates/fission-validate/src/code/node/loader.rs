//! Checks each module that is certain to load, and that its imports exist.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::outline::{Action, Format, Outline, Request, Step, Via};
use super::program::Program;
use super::resolver::{Resolution, SERVER_PACKAGES, package_name};
use super::syntax::COMMONJS_NAMES;
use crate::code::finding::{Certain, Finding, Reach};
use crate::code::inspection::Inspection;
use crate::code::paths;
use crate::code::source::is_listed;
use crate::codes;

const DEPENDENCY_KEYS: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
];

const HOOKED_EXTENSIONS: [&str; 8] = [
    ".ts", ".tsx", ".jsx", ".coffee", ".cjs", ".json5", ".yaml", ".yml",
];

pub(super) struct Loader<'a> {
    program: &'a Program<'a>,
    inspection: &'a Inspection<'a>,
    /// The root `package.json`.
    manifest: Arc<Json>,
    seen: HashSet<&'a str>,
    waiting: Vec<&'a Outline>,
    stranded: HashMap<String, String>,
    may_define_globals: bool,
    may_alter_resolution: bool,
    /// A shipped package is loaded, which may hook into `require` or define globals.
    loads_opaque_code: bool,
}

impl<'a> Loader<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        let modules = || program.modules.values();
        let is_opaque = |module: &Outline| {
            let mut found = module.requests().map(|request| {
                program
                    .resolver
                    .resolve(&module.source.path, &request.specifier, request.via)
            });
            found.any(|found| found == Resolution::Opaque)
        };
        Self {
            program,
            inspection: program.resolver.inspection,
            manifest: program.resolver.manifest("").unwrap_or_default(),
            seen: HashSet::new(),
            waiting: Vec::new(),
            stranded: stranded_by_pnpm(program.resolver.inspection),
            may_define_globals: modules().any(|module| module.may_define_globals),
            may_alter_resolution: modules().any(|module| module.may_alter_resolution),
            loads_opaque_code: modules().any(is_opaque),
        }
    }

    fn resolve(&self, importer: &Outline, request: &Request) -> Resolution {
        let resolver = &self.program.resolver;
        resolver.resolve(&importer.source.path, &request.specifier, request.via)
    }

    pub(super) fn check_module(&mut self, module: &'a Outline) {
        self.waiting.push(module);
        self.check_waiting();
    }

    pub(super) fn check_handler(&mut self, module: &'a Outline, function: usize) {
        self.check_body(module, Some(function));
        self.check_waiting();
    }

    fn check_waiting(&mut self) {
        while let Some(module) = self.waiting.pop() {
            if self.seen.insert(&module.source.path) {
                module
                    .findings
                    .iter()
                    .for_each(|finding| self.inspection.report(finding.clone()));
                self.check_body(module, None);
            }
        }
    }

    /// Checks a module's top level, or the function at an offset in it.
    fn check_body(&mut self, module: &'a Outline, function: Option<usize>) {
        for step in module.steps.iter().filter(|step| step.function == function) {
            if let Some(finding) = self.problem(module, step) {
                let finding = finding.at(&module.source, step.offset);
                self.inspection.report(finding.reached(step.reach));
            }
        }
    }

    fn problem(&mut self, module: &'a Outline, step: &Step) -> Option<Finding> {
        let in_handler = step.function.is_some();
        match (&step.action, step.reach) {
            (Action::Load(request), Reach::Always) => self.request(module, request),
            (Action::ReadUndeclared(name), Reach::Always) if is_listed(COMMONJS_NAMES, name) => {
                let finding = Finding::new(
                    codes::MODULE_SYSTEM_MISMATCH,
                    format!("`{name}` does not exist here, because the file is an ES module"),
                    "use `import`, `export` and `import.meta` throughout, or make the file \
                        CommonJS by naming it `.cjs`",
                );
                // Bundlers supply these as globals.
                Some(finding.doubtful_if(self.may_define_globals && name != "exports"))
            }
            (Action::ReadUndeclared(name), Reach::Always | Reach::Sometimes)
                if in_handler && !self.may_define_globals =>
            {
                let finding = Finding::new(
                    codes::NAME_UNDEFINED,
                    format!("`{name}` is not defined"),
                    format!("declare or import `{name}`"),
                );
                Some(
                    finding
                        .certain(Certain::OnCurrentImage)
                        .doubtful_if(self.loads_opaque_code || self.inspection.target.is_source),
                )
            }
            (Action::Abort, Reach::Always) if in_handler => Some(Finding::handler_aborts()),
            _ => None,
        }
    }

    fn request(&mut self, importer: &Outline, request: &Request) -> Option<Finding> {
        let finding = match self.resolve(importer, request) {
            Resolution::Builtin => None,
            Resolution::Opaque => self
                .stranded
                .get(package_name(&request.specifier).as_str())
                .map(|needed| {
                    let message = format!(
                        "`{}` cannot find `{needed}`, because pnpm's links are shipped as copies",
                        request.specifier
                    );
                    Finding::new(
                        codes::IMPORT_NOT_FOUND,
                        message,
                        "install with `pnpm install --node-linker=hoisted`, or deploy as source",
                    )
                }),
            Resolution::File(path) => {
                let module = self.program.modules.get(&path)?;
                self.waiting.push(module);
                self.report_missing_names(importer, module, request);
                None
            }
            Resolution::MissingFile(path) => Some(self.missing_file(importer, request, &path)),
            Resolution::MissingPackage(name) => self.missing_package(&name),
        };
        finding.map(|finding| finding.doubtful_if(self.may_alter_resolution))
    }

    fn report_missing_names(&self, importer: &Outline, module: &Outline, request: &Request) {
        for (name, offset) in &request.names {
            if module.format == Format::Module && module.exports.get(name).is_none() {
                let finding = Finding::new(
                    codes::IMPORT_NAME_NOT_FOUND,
                    format!("`{}` has no export named `{name}`", module.source.path),
                    "export it there, or correct the import",
                );
                self.inspection
                    .report(finding.at(&importer.source, *offset));
            }
        }
    }

    fn missing_file(&self, importer: &Outline, request: &Request, path: &str) -> Finding {
        let (resolver, specifier) = (&self.program.resolver, &request.specifier);
        let help = match resolver.resolve(&importer.source.path, specifier, Via::Require) {
            Resolution::File(found) => format!(
                "`import` needs the file's whole name, with its extension: the file is `{found}`"
            ),
            _ if paths::extension(path).is_none() => {
                self.inspection.missing_file_advice(&format!("{path}.js"))
            }
            _ => self.inspection.missing_file_advice(path),
        };
        // A package can teach `require` another extension.
        let has_source = |end: &&str| {
            self.inspection.has_file(&format!("{path}{end}"))
                || self.inspection.has_file(&format!("{path}/index{end}"))
        };
        let may_be_hooked = self.loads_opaque_code
            && request.via == Via::Require
            && HOOKED_EXTENSIONS.iter().any(has_source);
        let message = format!("`{specifier}` names no file in the code");
        // A custom image may have a file at any absolute path.
        let certain = if specifier.starts_with('/') {
            Certain::OnFissionImages
        } else {
            Certain::Everywhere
        };
        Finding::new(codes::IMPORT_NOT_FOUND, message, help)
            .certain(certain)
            .doubtful_if(may_be_hooked)
    }

    fn missing_package(&self, name: &str) -> Option<Finding> {
        let is_source = self.inspection.target.is_source;
        let lists = || {
            DEPENDENCY_KEYS
                .iter()
                .filter_map(|key| self.manifest[key].as_object())
        };
        let is_dependency = lists().any(|list| list.contains_key(name));
        let is_linked = self.inspection.entry_point().is_none() && is_listed(SERVER_PACKAGES, name);
        if is_linked || (is_source && is_dependency) {
            return None;
        }
        let help = if self.inspection.has_file(&format!("{name}.js")) {
            format!("to load your own file, write its relative path: `./{name}.js`")
        } else if is_source {
            "add it to `dependencies` in package.json".to_owned()
        } else {
            "ship a folder that holds `node_modules`, or list it in package.json and deploy as source".to_owned()
        };
        let message = format!("the package `{name}` is neither in the code nor built into Node.js");
        // npm also installs what the dependencies depend on, and links workspaces.
        let may_come_along = is_source
            && (lists().any(|list| !list.is_empty()) || self.manifest.get("workspaces").is_some());
        let may_be_alias = self.loads_opaque_code && !is_dependency;
        Some(Finding::missing_package(message, help).doubtful_if(may_come_along || may_be_alias))
    }
}

/// Maps each pnpm package to a dependency that it cannot find. pnpm puts dependencies next to a package's real folder,
/// and the archive holds a copy of the package elsewhere in place of the link.
fn stranded_by_pnpm(inspection: &Inspection<'_>) -> HashMap<String, String> {
    let stranded = |path: &str| {
        let (store, inside) = path
            .strip_prefix("node_modules/.pnpm/")?
            .split_once("/node_modules/")?;
        let owner = store
            .get(..store.get(1..)?.find('@')? + 1)?
            .replace('+', "/");
        let needed = package_name(inside);
        let is_found =
            needed.starts_with('.') || inspection.has_folder(&format!("node_modules/{needed}"));
        (!is_found && !inspection.target.is_source).then_some((owner, needed))
    };
    inspection.paths().filter_map(stranded).collect()
}
