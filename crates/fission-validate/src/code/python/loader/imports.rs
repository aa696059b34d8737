//! What can go wrong with one import statement.

use super::Loader;
use crate::code::finding::{Certain, Finding, Reach, nearest};
use crate::code::paths;
use crate::code::problem::Problem;
use crate::code::python::outline::{Import, Outline};
use crate::code::python::packages;
use crate::code::python::program::{Location, Lookup, lineage};

/// Where an import stands, and how surely it runs.
#[derive(Clone, Copy)]
struct Site<'a> {
    importer: &'a Outline,
    offset: usize,
    reach: Reach,
}

impl<'a> Loader<'a> {
    pub(super) fn import(
        &mut self,
        importer: &'a Outline,
        import: &Import,
        offset: usize,
        reach: Reach,
    ) {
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

    pub(super) fn read_attribute(&mut self, importer: &'a Outline, read: &Import, reach: Reach) {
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
            "deploy as source, so that the builder installs it",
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
        let may_be_put_on_path = self.program.loads_unseen_code && !is_own && is_shipped_deeper();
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
                !self.missing_is_certain() || may_be_put_on_path
            }),
        );
    }

    fn fail(&self, site: &Site<'_>, finding: Finding) {
        // A library's conditional imports are its optional features, which its user cannot mend.
        let package = site
            .importer
            .source
            .path
            .split('/')
            .next()
            .unwrap_or_default();
        if site.reach == Reach::Always
            || (site.reach == Reach::Sometimes && !self.vendored.contains(package))
        {
            self.report(
                finding
                    .at(&site.importer.source, site.offset)
                    .reached(site.reach),
            );
        }
    }
}
