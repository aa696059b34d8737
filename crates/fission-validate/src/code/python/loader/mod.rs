//! Acts out the import of a module, and reports what would fail.

mod imports;

use std::collections::{HashMap, HashSet};

use super::outline::{Action, Function, Outline, Step};
use super::packages::{self, Requirements};
use super::program::{Location, Lookup, Program};
use crate::code::finding::{Certain, Finding, Reach, nearest};
use crate::code::paths;
use crate::code::problem::Problem;

/// Imports deeper than this are taken up afterwards, from the top, to spare the stack.
const DEEPEST: usize = 48;

pub(super) struct Loader<'a> {
    program: &'a Program<'a>,
    requirements: Requirements,
    vendored: HashSet<String>,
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
            vendored: packages::vendored(program.finder.inspection),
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
        let origin = self.program.origin(module, binding).filter(|_| {
            binding.offset == binding.first_offset && !self.program.may_be_assigned(name)
        });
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
            )
            .doubtful_if(self.program.aborts_requests),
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
}
