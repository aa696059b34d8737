//! Acts out the import of a module, and reports what would fail.

use std::collections::HashMap;

use super::outline::{Action, Function, Import, Outline, Step};
use super::packages::{self, Requirements};
use super::program::{Location, Lookup, Program, lineage};
use crate::code::finding::{Certain, Finding, Reach, nearest};
use crate::code::paths;
use crate::code::problem::Problem;

/// Imports deeper than this are taken up afterwards, from the top, to spare the stack.
const DEEPEST: usize = 48;

pub(super) struct Loader<'a> {
    program: &'a Program<'a>,
    requirements: Requirements,
    /// The surest reach with which each module has been run.
    loaded: HashMap<&'a str, Reach>,
    /// The same for functions, by module and offset.
    called: HashMap<(&'a str, usize), Reach>,
    /// The modules that are part-way through, each with the offset that it has got to.
    loading: HashMap<&'a str, usize>,
    postponed: Vec<(&'a Outline, Reach)>,
    depth: usize,
    /// Whether modules load in just the order that we follow.
    is_order_known: bool,
    is_handling_request: bool,
}

impl<'a> Loader<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        Self {
            program,
            requirements: Requirements::read(program.finder.inspection),
            loaded: HashMap::new(),
            called: HashMap::new(),
            loading: HashMap::new(),
            postponed: Vec::new(),
            depth: 0,
            is_order_known: true,
            is_handling_request: false,
        }
    }

    pub(super) fn load_entry(&mut self, files: &[String]) {
        files
            .iter()
            .for_each(|path| self.load_file(path, Reach::Always));
        self.catch_up();
    }

    pub(super) fn call_handler(&mut self, module: &'a Outline, handler: &'a Function) {
        self.is_handling_request = true;
        self.run(module, &handler.steps, Reach::Always);
        self.catch_up();
    }

    fn catch_up(&mut self) {
        while let Some((module, reach)) = self.postponed.pop() {
            self.load(module, reach);
        }
    }

    fn report(&self, finding: Finding) {
        self.program.finder.inspection.report(finding);
    }

    fn load_file(&mut self, path: &str, reach: Reach) {
        if let Some(module) = self.program.modules.get(path) {
            self.load(module, reach);
        }
    }

    fn load(&mut self, module: &'a Outline, reach: Reach) {
        let path = module.source.path.as_str();
        if self.loading.contains_key(path)
            || self
                .loaded
                .get(path)
                .is_some_and(|earlier| *earlier <= reach)
        {
            return;
        }
        self.is_order_known &= reach == Reach::Always && self.depth < DEEPEST;
        if self.depth >= DEEPEST {
            return self.postponed.push((module, reach));
        }
        self.loaded.insert(path, reach);
        self.compile(module, reach);
        let was_handling_request = std::mem::take(&mut self.is_handling_request);
        for step in &module.steps {
            self.loading.insert(path, step.offset);
            self.run(module, std::slice::from_ref(step), reach);
        }
        self.loading.remove(path);
        self.is_handling_request = was_handling_request;
    }

    fn compile(&self, module: &Outline, reach: Reach) {
        let image = self.program.finder.inspection.target.image.as_str();
        let may_be_python_2 = paths::file_name(image).contains("-2.7") || image.contains(":2.7");
        for finding in &module.findings {
            self.report(finding.clone().reached(reach).doubtful_if(may_be_python_2));
        }
    }

    fn run(&mut self, module: &'a Outline, steps: &'a [Step], outer: Reach) {
        self.depth += 1;
        for step in steps {
            let reach = outer.max(step.reach);
            match &step.action {
                Action::Import(import) => self.import(module, import, step.offset, reach),
                Action::Fallback {
                    tried,
                    catches_syntax_errors,
                    steps,
                } => {
                    if !catches_syntax_errors {
                        let tried = self.program.finder.files_of(tried);
                        tried
                            .iter()
                            .filter_map(|path| self.program.modules.get(path))
                            .for_each(|tried| self.compile(tried, reach));
                    }
                    let is_taken = self.program.finder.locate(tried) == Location::Missing
                        && self.missing_is_certain();
                    self.run(module, steps, if is_taken { outer } else { Reach::Guarded });
                }
                Action::ReadAttribute(read) => self.read_attribute(module, read, reach),
                Action::Call(name) => self.call(module, name, reach),
                Action::ReadUnbound(name) if reach != Reach::Guarded => {
                    self.unbound(module, name, step.offset, reach)
                }
                Action::Raise { .. } | Action::Exit | Action::Block if reach == Reach::Always => {
                    self.stop(module, step)
                }
                _ => {}
            }
        }
        self.depth -= 1;
    }

    fn missing_is_certain(&self) -> bool {
        let inspection = self.program.finder.inspection;
        self.requirements.is_empty()
            && !self.program.alters_imports
            && !inspection.has_unknown_build()
            && inspection.image == crate::code::image::Provenance::Current
    }

    fn call(&mut self, module: &'a Outline, name: &str, reach: Reach) {
        let Lookup::Found(module, binding) = self.program.global(module, name) else {
            return;
        };
        // A name that is bound twice may have meant something else at the time of the call.
        let origin = self
            .program
            .origin(module, binding)
            .filter(|_| binding.offset == binding.first_offset);
        let Some((module, function)) =
            origin.and_then(|(module, binding)| Some((module, binding.value.function()?)))
        else {
            return;
        };
        let key = (module.source.path.as_str(), function.offset);
        let runs_now = !function.is_async && !function.is_generator && self.depth < DEEPEST;
        if runs_now && self.called.get(&key).is_none_or(|earlier| reach < *earlier) {
            self.called.insert(key, reach);
            self.run(module, &function.steps, reach);
        }
    }

    fn stop(&self, module: &Outline, step: &Step) {
        let guard = "move it under `if __name__ == \"__main__\":`";
        let finding = match (&step.action, self.is_handling_request) {
            (Action::Block, false) => Finding::new(
                Problem::LoadHangs,
                "this runs on import and never returns, so the function never starts",
                guard,
            ),
            (Action::Exit, false) => Finding::new(
                Problem::LoadAborts,
                "this runs on import and stops the server",
                guard,
            ),
            (Action::Raise { .. }, false) => Finding::new(
                Problem::LoadAborts,
                "this exception is raised on every import",
                "remove it, or mend what leads to it",
            ),
            (Action::Raise { is_builtin: true }, true) => Finding::new(
                Problem::HandlerAborts,
                "this is raised on every call",
                "remove it, or make it conditional",
            ),
            (Action::Exit, true) => Finding::new(
                Problem::HandlerAborts,
                "this stops the server on every call",
                "return a response instead",
            ),
            _ => return,
        };
        self.report(finding.at(&module.source, step.offset));
    }

    fn unbound(&self, module: &Outline, name: &str, offset: usize, reach: Reach) {
        let is_starred = !module.stars.is_empty()
            && !matches!(self.program.global(module, name), Lookup::Absent);
        let is_submodule = module.source.path.ends_with("__init__.py");
        if is_starred
            || is_submodule
            || module.habits.binds_dynamically
            || self.program.alters_builtins
            || self.program.may_be_assigned(name)
        {
            return;
        }
        let help = match nearest(name, module.bindings.keys().map(String::as_str)) {
            _ if name == "request" && self.program.finder.server == super::Server::Flask => {
                "add `from flask import request`".to_owned()
            }
            Some(similar) if similar == name => format!("define `{name}` before this line"),
            Some(similar) => format!("did you mean `{similar}`?"),
            None => format!("import or define `{name}`"),
        };
        let finding = Finding::new(
            Problem::UndefinedName,
            format!("the name `{name}` is not defined"),
            help,
        );
        self.report(
            finding
                .at(&module.source, offset)
                .reached(reach)
                .certain(Certain::OnFissionImages),
        );
    }

    fn import(&mut self, importer: &'a Outline, import: &Import, offset: usize, reach: Reach) {
        let site = Site {
            importer,
            offset,
            reach,
        };
        let Some(dotted) = self
            .program
            .finder
            .absolute(&importer.source.path, &import.module)
        else {
            let message =
                "a relative import cannot work here: the root of the code is not a package";
            let help = "import by full name, without the leading dots";
            return self.fail(
                &site,
                Finding::new(Problem::ImportNotFound, message, help)
                    .certain(Certain::OnFissionImages),
            );
        };
        let mut location = Location::Namespace;
        for name in lineage(&dotted) {
            let is_in_package =
                !matches!(&location, Location::File(path) if !path.ends_with("/__init__.py"));
            location = if is_in_package {
                self.program.finder.locate(name)
            } else {
                Location::Missing
            };
            match &location {
                Location::File(path) => self.load_file(path, reach),
                Location::Namespace => {}
                Location::Compiled => return,
                Location::Provided => return self.provided(&site, &dotted, import),
                Location::Incompatible(path) => return self.incompatible(&site, name, path),
                Location::Missing => return self.missing(&site, name),
            }
        }
        for (name, offset) in import.names.iter().filter(|(name, _)| name != "*") {
            self.import_name(
                &Site {
                    offset: *offset,
                    ..site
                },
                &dotted,
                &location,
                name,
            );
        }
    }

    fn read_attribute(&mut self, importer: &'a Outline, read: &Import, reach: Reach) {
        let dotted = read.module.dotted.as_str();
        let location = self.program.finder.locate(dotted);
        for (name, offset) in read
            .names
            .iter()
            .filter(|_| matches!(location, Location::File(_)))
        {
            self.import_name(
                &Site {
                    importer,
                    offset: *offset,
                    reach,
                },
                dotted,
                &location,
                name,
            );
        }
    }

    fn import_name(&mut self, site: &Site<'a>, dotted: &str, location: &Location, name: &str) {
        let (module, is_package) = match location {
            Location::File(path) => match self.program.modules.get(path) {
                Some(module) => (Some(module), path.ends_with("/__init__.py")),
                None => return,
            },
            _ => (None, true),
        };
        let found = module.map_or(Lookup::Absent, |module| {
            self.program.attribute(module, name)
        });
        let got_to =
            module.and_then(|module| self.loading.get(module.source.path.as_str()).copied());
        let is_early = module
            .and_then(|module| module.bindings.get(name))
            .zip(got_to)
            .is_some_and(|(binding, got_to)| binding.first_offset >= got_to);
        let submodule = if is_package {
            self.program.finder.locate(&format!("{dotted}.{name}"))
        } else {
            Location::Missing
        };
        match (found, submodule) {
            (Lookup::Found(..), _) if !is_early => {}
            (Lookup::Unknown, Location::File(path)) => {
                self.load_file(&path, site.reach.max(Reach::Sometimes))
            }
            (_, Location::File(path)) => self.load_file(&path, site.reach),
            (Lookup::Absent, Location::Incompatible(path)) => self.incompatible(site, name, &path),
            (Lookup::Found(module, _), Location::Missing) => self.cycle(site, module, dotted, name),
            (Lookup::Absent, Location::Missing) => {
                let similar = module
                    .and_then(|module| nearest(name, module.bindings.keys().map(String::as_str)));
                let help = similar.map_or_else(
                    || format!("define `{name}` in `{dotted}`, or correct the import"),
                    |similar| format!("did you mean `{similar}`?"),
                );
                let finding = Finding::new(
                    Problem::ImportNameNotFound,
                    format!("`{dotted}` has no name `{name}`"),
                    help,
                );
                // The image or the builder may hold a package which takes the place of a plain folder.
                let may_be_elsewhere = module.is_none() && !self.missing_is_certain();
                self.fail(
                    site,
                    finding.doubtful_if(may_be_elsewhere || self.program.assigns_computed_names()),
                );
            }
            _ => {}
        }
    }

    fn cycle(&self, site: &Site<'_>, module: &Outline, dotted: &str, name: &str) {
        if !self.is_order_known || module.habits.binds_dynamically || !module.stars.is_empty() {
            return;
        }
        let message =
            format!("`{dotted}` is still being imported here, and has not yet defined `{name}`");
        let help = format!(
            "break the cycle: import `{name}` inside the function that uses it, or move it to a third module"
        );
        self.fail(site, Finding::new(Problem::ImportCycle, message, help));
    }

    fn provided(&self, site: &Site<'_>, dotted: &str, import: &Import) {
        let package = dotted.split('.').next().unwrap_or_default();
        let hidden = match self.program.finder.locate_in_archive(package) {
            // A shipped copy of one of the image's packages is harmless.
            Location::File(path)
                if packages::is_standard(package)
                    || package == "server"
                    || (package != "six" && !path.contains('/')) =>
            {
                Some(path)
            }
            _ => None,
        };
        let lacking = import
            .names
            .iter()
            .filter(|(name, _)| packages::lacks_name(dotted, name));
        let submodule = dotted
            .split('.')
            .nth(1)
            .filter(|name| packages::lacks_name(package, name));
        if let Some(path) = hidden {
            let message =
                format!("`{package}` here is the image's own module, which hides `{path}`");
            let finding =
                Finding::new(Problem::ImportShadowed, message, format!("rename `{path}`"));
            let is_sure = lacking.count() > 0 || submodule.is_some();
            return self.fail(
                site,
                finding
                    .certain(Certain::OnFissionImages)
                    .doubtful_if(!is_sure),
            );
        }
        if let Some(name) = submodule {
            let message = format!("the image's `{package}` has no module `{name}`");
            let finding = Finding::new(Problem::ImportNotFound, message, "correct the import");
            self.fail(
                site,
                finding
                    .certain(Certain::OnCurrentImage)
                    .doubtful_if(self.program.alters_imports),
            );
        }
        for (name, offset) in lacking {
            let message = format!("the image's `{dotted}` has no name `{name}`");
            let finding = Finding::new(
                Problem::ImportNameNotFound,
                message,
                "correct the name, or import it from the module that has it now",
            );
            self.fail(
                &Site {
                    offset: *offset,
                    ..*site
                },
                finding
                    .certain(Certain::OnCurrentImage)
                    .doubtful_if(self.program.may_be_assigned(name)),
            );
        }
    }

    fn incompatible(&self, site: &Site<'_>, name: &str, path: &str) {
        let message = format!(
            "`{name}` is shipped only as `{path}`, which Python 3.13 on Alpine Linux does not load"
        );
        let finding = Finding::new(
            Problem::ImportNotFound,
            message,
            "deploy as source (--source), so that the builder installs it",
        );
        let is_near = path.contains("cpython-313") && path.contains("linux");
        self.fail(
            site,
            finding
                .certain(Certain::OnCurrentImage)
                .doubtful_if(is_near || !self.requirements.is_empty()),
        );
    }

    fn missing(&self, site: &Site<'_>, dotted: &str) {
        let inspection = self.program.finder.inspection;
        let package = dotted.split('.').next().unwrap_or_default();
        let is_own = matches!(self.program.finder.locate(package), Location::File(_));
        let is_shipped_deeper = || {
            inspection.paths().any(|path| {
                paths::without_extension(path)
                    .split('/')
                    .any(|part| part == package)
            })
        };
        let may_be_installed = self.requirements.mention(package) || inspection.has_unknown_build();
        if (may_be_installed && !is_own) || (self.program.alters_imports && is_shipped_deeper()) {
            return;
        }
        let finding = if package == dotted {
            let message =
                format!("the module `{dotted}` is neither in the code nor in Fission's image");
            Finding::new(
                Problem::ImportNotFound,
                message,
                packages::advice(inspection, self.program.finder.server, package),
            )
        } else {
            let advice =
                inspection.missing_file_advice(&format!("{}.py", dotted.replace('.', "/")));
            Finding::new(
                Problem::ImportNotFound,
                format!("`{package}` has no module `{dotted}`"),
                advice,
            )
        };
        self.fail(
            site,
            finding.doubtful_if(if is_own {
                self.program.alters_imports
            } else {
                !self.missing_is_certain()
            }),
        );
    }

    fn fail(&self, site: &Site<'_>, finding: Finding) {
        if site.reach != Reach::Guarded {
            self.report(
                finding
                    .at(&site.importer.source, site.offset)
                    .reached(site.reach),
            );
        }
    }
}

/// Where an import stands, and how surely it runs.
#[derive(Clone, Copy)]
struct Site<'a> {
    importer: &'a Outline,
    offset: usize,
    reach: Reach,
}
