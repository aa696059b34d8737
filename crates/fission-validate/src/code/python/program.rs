//! The modules of a package, and how Python finds them and the names in them.

use std::collections::{HashMap, HashSet};

use super::outline::{Binding, Import, ModuleName, Outline, Value};
use super::survey::Habits;
use super::{Server, packages, syntax};
use crate::code::crawl::{Parser, crawl};
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::Source;

/// How many re-exports, or packages within packages, are followed from one name.
const MOST_HOPS: usize = 64;

/// Where a module is.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Location {
    /// In the image, which takes precedence over the archive.
    Provided,
    File(String),
    /// A folder with no `__init__.py`.
    Namespace,
    /// Byte code or a native extension.
    Compiled,
    Missing,
}

pub(super) struct Finder<'a> {
    pub(super) inspection: &'a Inspection<'a>,
    pub(super) server: Server,
    /// The compiled modules, by their path up to the first dot of the name.
    compiled: HashSet<String>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(inspection: &'a Inspection<'a>, server: Server) -> Self {
        let stem = |path| {
            let name = paths::file_name(path).split('.').next().unwrap_or_default();
            paths::child(paths::parent(path), name)
        };
        let compiled = inspection
            .paths()
            .filter(|path| match paths::extension(path) {
                Some("pyc") => !inspection.has_file(path.trim_end_matches('c')),
                other => other == Some("so"),
            });
        Self {
            inspection,
            server,
            compiled: compiled.map(stem).collect(),
        }
    }

    /// Resolves a possibly relative import in `importer`. Returns `None` if it climbs above the top package.
    pub(super) fn absolute(&self, importer: &str, module: &ModuleName) -> Option<String> {
        let Some(climb) = module.level.checked_sub(1) else {
            return Some(module.dotted.clone());
        };
        let package = paths::ancestors(importer)
            .nth(climb)
            .filter(|folder| !folder.is_empty())?
            .replace('/', ".");
        Some(if module.dotted.is_empty() {
            package
        } else {
            format!("{package}.{}", module.dotted)
        })
    }

    pub(super) fn locate(&self, dotted: &str) -> Location {
        if dotted.contains('/') || dotted.split('.').any(str::is_empty) {
            Location::Missing
        } else if packages::is_provided(self.server, dotted.split('.').next().unwrap_or_default()) {
            Location::Provided
        } else {
            self.locate_in_archive(dotted)
        }
    }

    pub(super) fn locate_in_archive(&self, dotted: &str) -> Location {
        let stem = dotted.replace('.', "/");
        let (package, module) = (format!("{stem}/__init__.py"), format!("{stem}.py"));
        if self.inspection.has_file(&package) {
            Location::File(package)
        } else if self.compiled.contains(&stem)
            || self.compiled.contains(&format!("{stem}/__init__"))
        {
            Location::Compiled
        } else if self.inspection.has_file(&module) {
            Location::File(module)
        } else if self.inspection.has_folder(&stem) {
            Location::Namespace
        } else {
            Location::Missing
        }
    }

    /// The files that importing `dotted` runs: each package on the way, then the module.
    pub(super) fn files_of(&self, dotted: &str) -> Vec<String> {
        let file = |name| match self.locate(name) {
            Location::File(path) => Some(path),
            _ => None,
        };
        lineage(dotted).take(MOST_HOPS).filter_map(file).collect()
    }

    fn files_of_import(&self, importer: &str, import: &Import) -> Vec<String> {
        let Some(module) = self.absolute(importer, &import.module) else {
            return Vec::new();
        };
        let mut files = self.files_of(&module);
        if self.inspection.has_folder(&module.replace('.', "/")) {
            files.extend(
                import
                    .names
                    .iter()
                    .filter_map(|(name, _)| self.files_of(&format!("{module}.{name}")).pop()),
            );
        }
        files
    }
}

/// `a`, `a.b` and `a.b.c`, for `a.b.c`.
pub(super) fn lineage(dotted: &str) -> impl Iterator<Item = &str> {
    dotted
        .match_indices('.')
        .filter_map(|(end, _)| dotted.get(..end))
        .chain([dotted])
}

impl Parser for Finder<'_> {
    type Outline = Outline;
    const COMMENTS: Comments = Comments::Hash;

    fn parse(&self, source: Source) -> Outline {
        syntax::parse(source)
    }

    /// Conditionally imported modules are read too, because their [`Habits`] can affect other modules.
    fn dependencies(&self, outline: &Outline) -> Vec<String> {
        let imports = outline.habits.imports.iter();
        imports
            .flat_map(|import| self.files_of_import(&outline.source.path, import))
            .collect()
    }
}

pub(super) enum Lookup<'a> {
    Found(&'a Binding),
    /// The name may exist.
    Unknown,
    Absent,
}

pub(super) struct Program<'a> {
    pub(super) finder: Finder<'a>,
    pub(super) modules: HashMap<String, Outline>,
    /// The combined [`Habits`] of all modules, as far as they affect other modules.
    pub(super) habits: Habits,
}

impl<'a> Program<'a> {
    pub(super) fn read(finder: Finder<'a>, roots: Vec<String>) -> Self {
        let modules = crawl(finder.inspection, &finder, roots);
        let mut habits = Habits::default();
        for own in modules.values().map(|module| &module.habits) {
            habits.alters_imports |= own.alters_imports;
            habits.runs_unseen_code |= own.runs_unseen_code;
            habits.patches_modules |= own.patches_modules;
            habits.alters_builtins |= own.alters_builtins;
            habits.aborts_requests |= own.aborts_requests;
            let assigned = own.assigned_attributes.iter().cloned();
            habits.assigned_attributes.extend(assigned);
        }
        Self {
            finder,
            modules,
            habits,
        }
    }

    /// What `getattr(module, name)` finds.
    pub(super) fn attribute<'m>(&self, module: &'m Outline, name: &str) -> Lookup<'m> {
        if module.habits.binds_dynamically || self.habits.assigned_attributes.contains(name) {
            return Lookup::Unknown;
        }
        let is_open = module.habits.last_star_import.is_some()
            || (module.habits.patches_modules && module.habits.runs_unseen_code)
            || module.bindings.contains_key("__getattr__")
            || (name.starts_with("__") && name.ends_with("__"));
        match module.bindings.get(name) {
            Some(binding) => Lookup::Found(binding),
            None if is_open => Lookup::Unknown,
            None => Lookup::Absent,
        }
    }

    /// Follows `from ... import` to the module that defines a binding.
    pub(super) fn origin<'m>(
        &'m self,
        mut module: &'m Outline,
        mut binding: &'m Binding,
    ) -> Option<(&'m Outline, &'m Binding)> {
        for _ in 0..MOST_HOPS {
            let Value::Imported { module: from, name } = &binding.value else {
                return Some((module, binding));
            };
            let dotted = self.finder.absolute(&module.source.path, from)?;
            let Location::File(path) = self.finder.locate(&dotted) else {
                return None;
            };
            module = self.modules.get(&path)?;
            let Lookup::Found(next) = self.attribute(module, name) else {
                return None;
            };
            binding = next;
        }
        None
    }
}
