//! The modules of a package, and how an entry point resolves to its handler.

use std::collections::{BTreeMap, HashMap};

use super::outline::{Format, Outline, Value, Via};
use super::resolver::{Resolution, Resolver};
use crate::code::crawl::crawl;
use crate::code::inspection::Inspection;

/// How many re-exports are followed from one name.
const MOST_HOPS: usize = 16;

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

    /// The export that the server uses for `name`, and the module that defines it. An empty `name` is the default.
    pub(super) fn handler<'m>(
        &'m self,
        mut module: &'m Outline,
        name: &str,
    ) -> Option<(&'m Outline, &'m Value)> {
        let mut value = match name {
            "" => module.exports.get("default")?,
            _ => module
                .exports
                .get(name)
                .or(module.default_members.get(name))?,
        };
        for _ in 0..MOST_HOPS {
            let Some(next) = self.follow(module, value) else {
                break;
            };
            (module, value) = next;
        }
        Some((module, value))
    }

    fn follow(&self, importer: &Outline, value: &Value) -> Option<(&Outline, &Value)> {
        let Value::Imported {
            specifier,
            via,
            name,
        } = value
        else {
            return None;
        };
        let Resolution::File(path) = self
            .resolver
            .resolve(&importer.source.path, specifier, *via)
        else {
            return None;
        };
        let module = self.modules.get(&path)?;
        let members = match (module.format, name == "default") {
            // `require` gives an ES module's namespace, not its default export.
            (Format::Module, true) if *via == Via::Require => return None,
            (Format::CommonJs, false) => &module.default_members,
            _ => &module.exports,
        };
        Some((module, members.get(name)?))
    }

    /// The names under which the server may find a function in a module, with their offsets.
    pub(super) fn handler_names<'m>(&'m self, module: &'m Outline) -> BTreeMap<&'m str, usize> {
        let members = module.default_members.named.iter();
        let mut names: BTreeMap<_, _> = members
            .chain(&module.exports.named)
            .map(|(name, (_, offset))| (name.as_str(), *offset))
            .collect();
        if names.remove("default").is_some() || !module.findings.is_empty() {
            names.insert("", 0);
        }
        let may_be_function = |value: &Value| !matches!(value, Value::Object | Value::Data(_));
        names.retain(|name, _| {
            self.handler(module, name)
                .is_some_and(|(_, value)| may_be_function(value))
        });
        // `module.exports = require("./api")` offers the members of that module.
        if let Some((owner, Value::Object)) = self.handler(module, "")
            && !std::ptr::eq(owner, module)
            && owner.format == Format::CommonJs
        {
            let members = owner.default_members.named.iter();
            let functions = members.filter(|(_, (value, _))| may_be_function(value));
            names.extend(functions.map(|(name, _)| (name.as_str(), 0)));
        }
        names
    }
}
