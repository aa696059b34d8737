//! A summary of a JavaScript module that outlives its syntax tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::code::finding::{Finding, Reach};
use crate::code::source::Source;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    CommonJs,
    Module,
    Json,
}

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    pub(super) format: Format,
    /// The problems that stop the module from compiling.
    pub(super) findings: Vec<Finding>,
    pub(super) steps: Vec<Step>,
    /// An ES module's exports. CommonJS has only `default`, which is `module.exports`.
    pub(super) exports: Members,
    /// The members of the default export, where the server also looks for a name.
    pub(super) default_members: Members,
    pub(super) may_define_globals: bool,
    pub(super) may_alter_resolution: bool,
    /// The module could send the response for another module's handler, through Express's `request.res`.
    pub(super) may_respond: bool,
}

impl Outline {
    /// A module that may export anything.
    pub(super) fn opaque(source: Arc<Source>, format: Format, findings: Vec<Finding>) -> Self {
        Self {
            source,
            format,
            findings,
            steps: Vec::new(),
            exports: Members::open(),
            default_members: Members::open(),
            may_define_globals: format != Format::Json,
            may_alter_resolution: false,
            may_respond: false,
        }
    }

    /// Whether this is an ES module that uses CommonJS's `module` or `exports`.
    pub(super) fn misuses_commonjs(&self) -> bool {
        self.steps.iter().any(|step| {
            let is_sure = step.function.is_none() && step.reach == Reach::Always;
            is_sure && matches!(&step.action, Action::ReadUndeclared(name) if name == "module" || name == "exports")
        })
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Request> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Load(request) => Some(request),
            _ => None,
        })
    }
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) offset: usize,
    /// The offset of the enclosing function, if any.
    pub(super) function: Option<usize>,
    pub(super) reach: Reach,
}

pub(super) enum Action {
    Load(Request),
    /// A use of a name that is neither declared nor one of Node's globals.
    ReadUndeclared(String),
    /// `throw` or `process.exit`.
    Abort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Via {
    Require,
    Import,
}

pub(super) struct Request {
    pub(super) specifier: String,
    pub(super) via: Via,
    /// The exports that are imported by name, each with its offset.
    pub(super) names: Vec<(String, usize)>,
}

#[derive(Clone)]
pub(super) enum Value {
    Function(Arc<Function>),
    Object,
    /// Any other value that cannot be called, with a description such as "a string".
    Data(&'static str),
    /// Another module's export. All of `module.exports` is named `default`.
    Imported {
        specifier: String,
        via: Via,
        name: String,
    },
    Unknown,
}

#[derive(Clone, Default)]
pub(super) struct Members {
    /// Each member, with the offset at which it is set.
    pub(super) named: BTreeMap<String, (Value, usize)>,
    /// Whether there may be members that `named` does not list.
    pub(super) is_open: bool,
}

impl Members {
    pub(super) fn open() -> Self {
        Self {
            is_open: true,
            ..Self::default()
        }
    }

    /// Returns `None` only if the member certainly does not exist.
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        let found = self.named.get(name).map(|(value, _)| value);
        found.or(self.is_open.then_some(&Value::Unknown))
    }

    /// Marks all values unknown, because other code may change them. The names remain possible entry points.
    pub(super) fn forget(&mut self) {
        self.is_open = true;
        for (value, _) in self.named.values_mut() {
            *value = Value::Unknown;
        }
    }
}

pub(super) struct Function {
    pub(super) offset: usize,
    /// The problems that this function would have as the handler.
    pub(super) findings: Vec<Finding>,
}
