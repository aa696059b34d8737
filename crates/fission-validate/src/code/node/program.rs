//! The modules of a package, and the values that pass between them.

use std::collections::{HashMap, HashSet};

use super::outline::{Format, Outline, Value, Via};
use super::resolver::{Resolution, Resolver};
use crate::code::crawl::crawl;
use crate::code::inspection::Inspection;

/// How many modules and members are followed to find one value.
const DEEPEST: usize = 48;

/// A value, followed to the module that makes it.
#[derive(Clone, Copy)]
pub(super) enum Found<'a> {
    Value(&'a Outline, &'a Value),
    /// What `import * as` gives.
    Namespace(&'a Outline),
    Undefined,
    Unknown,
}

pub(super) struct Program<'a> {
    pub(super) resolver: Resolver<'a>,
    pub(super) modules: HashMap<String, Outline>,
}

impl<'a> Program<'a> {
    pub(super) fn read(inspection: &'a Inspection<'a>, roots: Vec<String>) -> Self {
        let resolver = Resolver::new(inspection);
        Self {
            modules: crawl(inspection, &resolver, roots),
            resolver,
        }
    }

    fn module(&self, importer: &Outline, specifier: &str, via: Via) -> Option<&Outline> {
        match self.resolver.resolve(&importer.source.path, specifier, via) {
            Resolution::File(path) => self.modules.get(&path),
            _ => None,
        }
    }

    fn follow<'m>(&'m self, module: &'m Outline, value: &'m Value, depth: usize) -> Found<'m> {
        match value {
            _ if depth > DEEPEST => Found::Unknown,
            Value::Unknown => Found::Unknown,
            Value::Member { of, name } => {
                match self.member_at(self.follow(module, of, depth + 8), name, depth + 8) {
                    Found::Undefined if self.may_be_assigned(name) => Found::Unknown,
                    found => found,
                }
            }
            Value::Module { specifier, via } => match self.module(module, specifier, *via) {
                Some(loaded) if *via == Via::Import || loaded.format == Format::Module => {
                    Found::Namespace(loaded)
                }
                Some(loaded) => self.follow(loaded, &loaded.exports, depth + 1),
                None => Found::Unknown,
            },
            _ => Found::Value(module, value),
        }
    }

    /// Whether some module sets a property of this name, perhaps on another's exports.
    pub(super) fn may_be_assigned(&self, name: &str) -> bool {
        let access = format!(".{name}");
        self.modules.values().any(|module| {
            module
                .source
                .text()
                .split(&access)
                .skip(1)
                .any(|after| after.trim_start().starts_with('='))
        })
    }

    /// Whether another of the user's modules could answer a request for `handler`, through Express's `request.res`.
    pub(super) fn may_answer_for(&self, handler: &Outline) -> bool {
        self.modules.iter().any(|(path, module)| {
            *path != handler.source.path
                && !path.contains("node_modules/")
                && module.source.text().contains(".res.")
        })
    }

    pub(super) fn member<'m>(&'m self, of: Found<'m>, name: &str) -> Found<'m> {
        self.member_at(of, name, 0)
    }

    fn member_at<'m>(&'m self, of: Found<'m>, name: &str, depth: usize) -> Found<'m> {
        match of {
            _ if depth > DEEPEST => Found::Unknown,
            Found::Namespace(module) if module.format == Format::Module => {
                self.export(module, name, depth)
            }
            Found::Namespace(module) => {
                let exports = self.follow(module, &module.exports, depth + 1);
                if name == "default" {
                    exports
                } else {
                    self.member_at(exports, name, depth + 1)
                }
            }
            Found::Value(module, Value::Object(object)) => {
                match (object.members.get(name), &object.base) {
                    (Some((value, _)), _) => self.follow(module, value, depth + 1),
                    (None, _) if object.is_open => Found::Unknown,
                    (None, Some(base)) => {
                        self.member_at(self.follow(module, base, depth + 1), name, depth + 1)
                    }
                    (None, None) => Found::Undefined,
                }
            }
            Found::Value(_, Value::Function(_)) if !matches!(name, "call" | "apply" | "bind") => {
                Found::Undefined
            }
            Found::Undefined => Found::Undefined,
            Found::Value(..) | Found::Unknown => Found::Unknown,
        }
    }

    /// An ES module's export, through its `export * from`.
    fn export<'m>(&'m self, module: &'m Outline, name: &str, depth: usize) -> Found<'m> {
        let mut waiting = vec![module];
        let mut seen = HashSet::new();
        let mut verdict = Found::Undefined;
        while let Some(module) = waiting.pop() {
            let (Value::Object(namespace), Format::Module) = (&module.exports, module.format)
            else {
                return Found::Unknown;
            };
            if let Some((value, _)) = namespace.members.get(name) {
                // The export exists, even if its value is undefined.
                return match self.follow(module, value, depth + 1) {
                    Found::Undefined => Found::Unknown,
                    found => found,
                };
            }
            for star in module.stars.iter().filter(|_| name != "default") {
                match self.module(module, star, Via::Import) {
                    Some(starred) => {
                        waiting.extend(seen.insert(&starred.source.path).then_some(starred))
                    }
                    None => verdict = Found::Unknown,
                }
            }
        }
        verdict
    }

    /// The value itself, without the members that were added to it.
    pub(super) fn bare<'m>(&'m self, mut found: Found<'m>) -> Found<'m> {
        for _ in 0..DEEPEST {
            match found {
                Found::Value(module, Value::Object(object)) if let Some(base) = &object.base => {
                    found = self.follow(module, base, 0)
                }
                _ => return found,
            }
        }
        Found::Unknown
    }

    /// What the server takes from a module: the export `name`, or the default one if that is empty.
    pub(super) fn handler<'m>(&'m self, module: &'m Outline, name: &str) -> Found<'m> {
        let default = self.member(Found::Namespace(module), "default");
        self.bare(match self.member(Found::Namespace(module), name) {
            _ if name.is_empty() => default,
            Found::Undefined => self.member(default, name),
            found => found,
        })
    }

    /// The names under which the server would find a function in a module, with their offsets.
    pub(super) fn handler_names<'m>(&'m self, module: &'m Outline) -> Vec<(&'m str, usize)> {
        let members = |found| match found {
            Found::Value(_, Value::Object(object)) => object
                .members
                .iter()
                .map(|(name, (_, offset))| (name.as_str(), *offset))
                .collect(),
            _ => Vec::new(),
        };
        let mut names = vec![("", 0)];
        names.extend(members(Found::Value(module, &module.exports)));
        names.extend(
            members(self.member(Found::Namespace(module), "default"))
                .into_iter()
                .map(|(name, _)| (name, 0)),
        );
        let mut seen = HashSet::from(["default"]);
        names.retain(|(name, _)| {
            seen.insert(name)
                && matches!(
                    self.handler(module, name),
                    Found::Value(_, Value::Function(_)) | Found::Unknown
                )
        });
        names
    }
}
