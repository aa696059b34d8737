//! What is kept of a JavaScript module once its syntax tree is gone.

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
    /// What keeps it from compiling.
    pub(super) findings: Vec<Finding>,
    /// Sorted by the function that they stand in.
    pub(super) steps: Vec<Step>,
    /// `module.exports`, or an ES module's exports as the members of an object.
    pub(super) exports: Value,
    /// The specifiers of its `export * from`.
    pub(super) stars: Vec<String>,
    pub(super) has_top_level_await: bool,
    pub(super) may_define_globals: bool,
    pub(super) may_alter_resolution: bool,
}

impl Outline {
    /// A module that may export anything.
    pub(super) fn opaque(source: Arc<Source>, format: Format, findings: Vec<Finding>) -> Self {
        Self {
            source,
            format,
            findings,
            steps: Vec::new(),
            exports: Value::Unknown,
            stars: Vec::new(),
            has_top_level_await: false,
            may_define_globals: format != Format::Json,
            may_alter_resolution: false,
        }
    }

    /// Whether it is an ES module that tries to export as CommonJS does.
    pub(super) fn misuses_commonjs(&self) -> bool {
        self.steps.iter().any(|step| {
            let is_sure = step.function.is_none() && step.reach == Reach::Always;
            is_sure && matches!(&step.action, Action::ReadUndeclared(name) if name == "module" || name == "exports")
        })
    }
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) offset: usize,
    /// The offset of the function that it stands in, if any.
    pub(super) function: Option<usize>,
    pub(super) reach: Reach,
}

pub(super) enum Action {
    Load(Request),
    /// A call of the function at this offset.
    Call(usize),
    /// A use of a name that is neither declared nor one of Node's globals.
    ReadUndeclared(String),
    /// A use of a `const`, `let` or class above its declaration.
    ReadEarly(String),
    Throw,
    Exit,
    /// A loop or an `await` that never ends.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Via {
    Require,
    Import,
}

pub(super) struct Request {
    pub(super) specifier: String,
    pub(super) via: Via,
    /// The exports that it imports by name, each with its offset.
    pub(super) names: Vec<(String, usize)>,
    pub(super) has_attributes: bool,
}

#[derive(Clone)]
pub(super) enum Value {
    Function(Arc<Function>),
    Class {
        offset: usize,
    },
    Object(Arc<Object>),
    /// A value that is neither a function nor an object, as in "a string".
    Data(&'static str),
    Module {
        specifier: String,
        via: Via,
    },
    Member {
        of: Arc<Value>,
        name: String,
    },
    Unknown,
}

#[derive(Clone, Default)]
pub(super) struct Object {
    /// The value to which the members were added, unless it is a plain object.
    pub(super) base: Option<Value>,
    /// Each member, with the offset at which it is set.
    pub(super) members: BTreeMap<String, (Value, usize)>,
    /// It may have more members than these.
    pub(super) is_open: bool,
}

pub(super) struct Function {
    pub(super) offset: usize,
    /// What would go wrong if it were the handler.
    pub(super) findings: Vec<Finding>,
}
