//! Checks each module that is certain to load, and that its imports exist.

use std::collections::HashSet;

use super::outline::{Import, Outline};
use super::packages::{self, Requirements};
use super::program::{Location, Lookup, Program, lineage};
use crate::code::finding::{Certain, Finding};
use crate::code::image::Provenance;
use crate::code::inspection::Inspection;
use crate::code::paths;
use crate::codes;

pub(super) struct Imports<'a> {
    program: &'a Program<'a>,
    inspection: &'a Inspection<'a>,
    requirements: Requirements,
    /// The name of every file and folder. Any of them may be importable if the code changes the search path.
    shipped: HashSet<&'a str>,
    seen: HashSet<String>,
    waiting: Vec<&'a Outline>,
}

impl<'a> Imports<'a> {
    pub(super) fn new(program: &'a Program<'a>) -> Self {
        let inspection = program.finder.inspection;
        let parts = |path| paths::without_extension(path).split('/');
        Self {
            program,
            inspection,
            requirements: Requirements::read(inspection),
            shipped: inspection.paths().flat_map(parts).collect(),
            seen: HashSet::new(),
            waiting: Vec::new(),
        }
    }

    pub(super) fn check_files(&mut self, files: &[String]) {
        files.iter().for_each(|path| self.enqueue(path));
        let image = self.inspection.target.image.as_str();
        let may_be_python_2 = paths::file_name(image).contains("-2.7") || image.contains(":2.7");
        while let Some(module) = self.waiting.pop() {
            for finding in &module.findings {
                self.inspection
                    .report(finding.clone().doubtful_if(may_be_python_2));
            }
            for import in &module.imports {
                self.import(module, import);
            }
        }
    }

    /// Checks the imports of a function in `importer`, and the modules that they load.
    pub(super) fn check_imports(&mut self, importer: &Outline, imports: &[Import]) {
        for import in imports {
            self.import(importer, import);
        }
        self.check_files(&[]);
    }

    fn enqueue(&mut self, path: &str) {
        if self.seen.insert(path.to_owned()) {
            self.waiting.extend(self.program.modules.get(path));
        }
    }

    fn import(&mut self, importer: &Outline, import: &Import) {
        let (finder, inspection) = (&self.program.finder, self.inspection);
        let fail = |finding: Option<Finding>, offset| {
            if let Some(finding) = finding {
                inspection.report(finding.at(&importer.source, offset));
            }
        };
        let Some(dotted) = finder.absolute(&importer.source.path, &import.module) else {
            let finding = Finding::new(
                codes::IMPORT_NOT_FOUND,
                "a relative import cannot work here: the root of the code is not a package",
                "import by full name, without the leading dots",
            );
            return fail(
                Some(finding.certain(Certain::OnFissionImages)),
                import.offset,
            );
        };
        let (mut module, mut is_package) = (None, true);
        for name in lineage(&dotted) {
            match finder.locate(name) {
                Location::File(path) if is_package => {
                    self.enqueue(&path);
                    is_package = path.ends_with("/__init__.py");
                    module = self.program.modules.get(&path);
                    if module.is_none() {
                        return;
                    }
                }
                Location::Namespace if is_package => module = None,
                Location::Compiled | Location::Provided => return,
                _ => return fail(self.missing_module(name), import.offset),
            }
        }
        for (name, offset) in import.names.iter().filter(|(name, _)| name != "*") {
            let found = module.map_or(Lookup::Absent, |module| {
                self.program.attribute(module, name)
            });
            // A package's own `from . import name` is what binds the name.
            let is_own = module.is_some_and(|module| std::ptr::eq(module, importer));
            match (found, finder.locate(&format!("{dotted}.{name}"))) {
                (Lookup::Found(_), Location::File(path)) if is_package && is_own => {
                    self.enqueue(&path)
                }
                (Lookup::Found(_) | Lookup::Unknown, _) => {}
                (_, Location::File(path)) if is_package => self.enqueue(&path),
                (_, Location::Namespace | Location::Compiled) if is_package => {}
                _ => fail(Some(self.missing_name(module, &dotted, name)), *offset),
            }
        }
    }

    /// Whether packages may come from somewhere that we cannot see.
    fn may_have_more_packages(&self) -> bool {
        !self.requirements.is_empty()
            || self.program.habits.alters_imports
            || self.program.habits.runs_unseen_code
            || self.inspection.image != Provenance::Current
    }

    fn missing_name(&self, module: Option<&Outline>, dotted: &str, name: &str) -> Finding {
        let names = module.iter().flat_map(|module| module.bindings.keys());
        let help = match self.inspection.suggest(name, names.map(String::as_str)) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None => format!("define `{name}` in `{dotted}`, or correct the import"),
        };
        // An installed package takes the place of a plain folder.
        let may_be_elsewhere = module.is_none() && self.may_have_more_packages();
        let message = format!("`{dotted}` has no name `{name}`");
        Finding::new(codes::IMPORT_NAME_NOT_FOUND, message, help)
            .doubtful_if(may_be_elsewhere || self.program.habits.patches_modules)
    }

    fn missing_module(&self, dotted: &str) -> Option<Finding> {
        let (finder, inspection) = (&self.program.finder, self.inspection);
        let alters_imports = self.program.habits.alters_imports;
        let package = dotted.split('.').next().unwrap_or_default();
        let is_own = matches!(finder.locate(package), Location::File(_));
        let may_be_installed = self.requirements.mention(package);
        if (may_be_installed && !is_own) || (alters_imports && self.shipped.contains(package)) {
            return None;
        }
        let finding = if package == dotted {
            let message =
                format!("the module `{dotted}` is neither in the code nor in Fission's image");
            Finding::missing_package(
                message,
                packages::advice(inspection, finder.server, package),
            )
        } else {
            let help = inspection.missing_file_advice(&format!("{}.py", dotted.replace('.', "/")));
            Finding::new(
                codes::IMPORT_NOT_FOUND,
                format!("`{package}` has no module `{dotted}`"),
                help,
            )
        };
        Some(finding.doubtful_if(alters_imports || (!is_own && self.may_have_more_packages())))
    }
}
