//! The modules of a package, and how Python finds them and the names in them.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::outline::{Binding, Import, ModuleName, Outline, Value};
use super::survey::ANY_ATTRIBUTE;
use super::{Server, packages, syntax};
use crate::code::crawl::Parser;
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::Source;

/// How many re-exports, or packages within packages, are followed from one name.
const MOST_HOPS: usize = 64;

/// Where a module is.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Location {
    /// In the image, which wins over the archive.
    Provided,
    File(String),
    /// A folder with no `__init__.py`.
    Namespace,
    /// Byte code or a native extension.
    Compiled,
    /// A native extension for another interpreter or system.
    Incompatible(String),
    Missing,
}

pub(super) struct Finder<'a> {
    pub(super) inspection: &'a Inspection<'a>,
    pub(super) server: Server,
    /// The compiled modules, by their path up to the first dot of the name.
    compiled: OnceLock<HashMap<String, Vec<String>>>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(inspection: &'a Inspection<'a>, server: Server) -> Self {
        Self {
            inspection,
            server,
            compiled: OnceLock::new(),
        }
    }

    /// The full name of a module that `importer` names, or `None` if its dots climb out of every package.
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
        let compiled = self.compiled().get(&stem).map_or(&[][..], Vec::as_slice);
        let is_native = |path: &String| is_loadable(path) && path.ends_with(".so");
        if self.inspection.has_file(&package) {
            Location::File(package)
        } else if self.inspection.has_file(&module) && !compiled.iter().any(is_native) {
            Location::File(module)
        } else if compiled.iter().any(|path| is_loadable(path))
            || self.compiled().contains_key(&format!("{stem}/__init__"))
        {
            Location::Compiled
        } else if let Some(path) = compiled.first() {
            Location::Incompatible(path.clone())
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

    fn compiled(&self) -> &HashMap<String, Vec<String>> {
        self.compiled.get_or_init(|| {
            let mut compiled = HashMap::<_, Vec<_>>::new();
            for path in self
                .inspection
                .paths()
                .filter(|path| matches!(paths::extension(path), Some("so" | "pyd" | "pyc")))
            {
                let name = paths::file_name(path).split('.').next().unwrap_or_default();
                compiled
                    .entry(paths::child(paths::parent(path), name))
                    .or_default()
                    .push(path.to_owned());
            }
            compiled
        })
    }
}

/// Whether Python 3.13 on Alpine Linux looks for a compiled module under this name.
fn is_loadable(path: &str) -> bool {
    let suffix = paths::file_name(path)
        .split_once('.')
        .map_or("", |(_, suffix)| suffix);
    matches!(suffix, "so" | "abi3.so" | "pyc")
        || (suffix.starts_with("cpython-313-") && suffix.ends_with("-linux-musl.so"))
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

    fn dependencies(&self, outline: &Outline) -> Vec<String> {
        outline
            .imports()
            .into_iter()
            .flat_map(|import| self.files_of_import(&outline.source.path, import))
            .collect()
    }
}

pub(super) enum Lookup<'a> {
    Found(&'a Outline, &'a Binding),
    /// It may be there.
    Unknown,
    Absent,
}

pub(super) struct Program<'a> {
    pub(super) finder: Finder<'a>,
    pub(super) modules: HashMap<String, Outline>,
    pub(super) alters_imports: bool,
    pub(super) alters_builtins: bool,
    pub(super) aborts_requests: bool,
    pub(super) loads_unseen_code: bool,
    /// The attributes that some module assigns on something, which may be another module.
    assigned: HashSet<String>,
}

impl<'a> Program<'a> {
    pub(super) fn read(finder: Finder<'a>, roots: Vec<String>) -> Self {
        let modules = crate::code::crawl::crawl(finder.inspection, &finder, roots);
        let habits = || modules.values().map(|module| &module.habits);
        Self {
            alters_imports: habits().any(|habits| habits.alters_imports),
            alters_builtins: habits().any(|habits| habits.alters_builtins),
            aborts_requests: habits().any(|habits| habits.aborts_requests),
            loads_unseen_code: habits().any(|habits| habits.loads_unseen_code),
            assigned: habits()
                .flat_map(|habits| habits.assigned_attributes.iter().cloned())
                .collect(),
            finder,
            modules,
        }
    }

    pub(super) fn module(&self, importer: &Outline, name: &ModuleName) -> Option<&Outline> {
        match self
            .finder
            .locate(&self.finder.absolute(&importer.source.path, name)?)
        {
            Location::File(path) => self.modules.get(&path),
            _ => None,
        }
    }

    /// Whether some code may have given `name` to a module from outside.
    pub(super) fn may_be_assigned(&self, name: &str) -> bool {
        self.assigned.contains(name)
    }

    pub(super) fn assigns_computed_names(&self) -> bool {
        self.assigned.contains(ANY_ATTRIBUTE)
    }

    /// The global `name` of a module, through its star imports.
    pub(super) fn global<'m>(&'m self, module: &'m Outline, name: &str) -> Lookup<'m> {
        let mut waiting = vec![module];
        let mut seen = HashSet::new();
        let mut verdict = Lookup::Absent;
        while let Some(module) = waiting.pop() {
            if let Some(binding) = module.bindings.get(name) {
                return if matches!(verdict, Lookup::Absent) {
                    Lookup::Found(module, binding)
                } else {
                    verdict
                };
            }
            if module.habits.binds_dynamically
                || (!seen.is_empty() && module.source.path.ends_with("__init__.py"))
                    && self.has_submodule(module, name)
            {
                return Lookup::Unknown;
            }
            for star in &module.stars {
                match self.module(module, star) {
                    Some(starred)
                        if starred
                            .exported
                            .as_ref()
                            .is_some_and(|all| !all.iter().any(|listed| listed == name)) => {}
                    Some(starred)
                        if name.starts_with('_')
                            && !starred.bindings.contains_key("__all__")
                            && !starred.habits.binds_dynamically => {}
                    Some(starred) if starred.bindings.contains_key("__getattr__") => {
                        verdict = Lookup::Unknown
                    }
                    Some(starred) => {
                        waiting.extend(seen.insert(&starred.source.path).then_some(starred))
                    }
                    None => verdict = Lookup::Unknown,
                }
            }
        }
        verdict
    }

    fn has_submodule(&self, package: &Outline, name: &str) -> bool {
        let dotted = paths::child(paths::parent(&package.source.path), name).replace('/', ".");
        self.finder.locate_in_archive(&dotted) != Location::Missing
    }

    /// What `getattr(module, name)` finds.
    pub(super) fn attribute<'m>(&'m self, module: &'m Outline, name: &str) -> Lookup<'m> {
        let is_implicit = name.starts_with("__") && name.ends_with("__");
        match self.global(module, name) {
            Lookup::Absent
                if is_implicit
                    || module.bindings.contains_key("__getattr__")
                    || self.may_be_assigned(name) =>
            {
                Lookup::Unknown
            }
            found => found,
        }
    }

    /// Follows `from ... import` to the module that defines a binding.
    pub(super) fn origin<'m>(
        &'m self,
        mut module: &'m Outline,
        mut binding: &'m Binding,
    ) -> Option<(&'m Outline, &'m Binding)> {
        for _ in 0..MOST_HOPS {
            if module.habits.binds_dynamically {
                return None;
            }
            let Value::Imported { module: from, name } = &binding.value else {
                return Some((module, binding));
            };
            let Lookup::Found(next_module, next_binding) =
                self.attribute(self.module(module, from)?, name)
            else {
                return None;
            };
            (module, binding) = (next_module, next_binding);
        }
        None
    }
}
