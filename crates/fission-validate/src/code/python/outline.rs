//! What is kept of a Python module once its syntax tree is gone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::code::finding::{Finding, Reach};
use crate::code::source::Source;

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    /// What keeps it from compiling.
    pub(super) findings: Vec<Finding>,
    /// What importing it does, in order.
    pub(super) steps: Vec<Step>,
    pub(super) bindings: HashMap<String, Binding>,
    /// The modules of its `from ... import *`.
    pub(super) stars: Vec<ModuleName>,
    /// Its `__all__`, where that is a plain list.
    pub(super) exported: Option<Vec<String>>,
    pub(super) habits: Habits,
}

impl Outline {
    /// A module that may define anything.
    pub(super) fn unreadable(source: Arc<Source>, findings: Vec<Finding>) -> Self {
        let habits = Habits {
            binds_dynamically: true,
            ..Habits::default()
        };
        Self {
            source,
            findings,
            steps: Vec::new(),
            bindings: HashMap::new(),
            stars: Vec::new(),
            exported: None,
            habits,
        }
    }

    /// Every import in the module's body and in its top-level functions.
    pub(super) fn imports(&self) -> Vec<&Import> {
        let functions = self
            .bindings
            .values()
            .filter_map(|binding| binding.value.function());
        let mut steps: Vec<_> = self
            .steps
            .iter()
            .chain(functions.flat_map(|function| &function.steps))
            .collect();
        let mut imports = Vec::new();
        while let Some(step) = steps.pop() {
            match &step.action {
                Action::Import(import) => imports.push(import),
                Action::Fallback { steps: inner, .. } => steps.extend(inner),
                _ => {}
            }
        }
        imports
    }
}

/// Things that a module does anywhere in its text, and that put other facts in doubt.
#[derive(Default)]
pub(super) struct Habits {
    /// It may bind names that its text does not show.
    pub(super) binds_dynamically: bool,
    /// It changes where modules are found, or installs some.
    pub(super) alters_imports: bool,
    /// It runs modules that it names only at run time.
    pub(super) loads_unseen_code: bool,
    /// It may add to the built-in names.
    pub(super) alters_builtins: bool,
    /// It answers by raising, so a function need not return.
    pub(super) aborts_requests: bool,
    /// The attributes that it assigns on any object, which may be another module.
    pub(super) assigned_attributes: HashSet<String>,
    /// The top-level names that its own code reads, outside a `__main__` guard.
    pub(super) used_names: HashSet<String>,
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) offset: usize,
    pub(super) reach: Reach,
}

pub(super) enum Action {
    Import(Import),
    /// `module.name`, on a module that is imported already.
    ReadAttribute(Import),
    /// An `except ImportError` block, which is sure to run if `tried` is absent.
    Fallback {
        tried: String,
        catches_syntax_errors: bool,
        steps: Vec<Step>,
    },
    /// A call of a top-level name.
    Call(String),
    /// A read of a name that nothing in the module has bound.
    ReadUnbound(String),
    /// One of Python's own exceptions is never a way to answer.
    Raise {
        is_builtin: bool,
    },
    Exit,
    /// A loop or a server that never returns.
    Block,
}

pub(super) struct Import {
    pub(super) module: ModuleName,
    /// The names after `from ... import`, each with its offset.
    pub(super) names: Vec<(String, usize)>,
}

#[derive(Clone)]
pub(super) struct ModuleName {
    /// How many dots come first.
    pub(super) level: usize,
    pub(super) dotted: String,
}

pub(super) struct Binding {
    pub(super) value: Value,
    pub(super) offset: usize,
    /// Where the name is first bound.
    pub(super) first_offset: usize,
    /// It is a `def`, with or without decorators.
    pub(super) is_definition: bool,
}

#[derive(Clone)]
pub(super) enum Value {
    Function(Arc<Function>),
    /// A class with no bases, and what calling one of its instances does.
    PlainClass(Box<Value>),
    Imported {
        module: ModuleName,
        name: String,
    },
    /// What a plain `import` binds.
    Module(ModuleName),
    /// Something that cannot be called, as in "a string".
    Data(&'static str),
    /// A Flask or FastAPI application.
    Application,
    Unknown,
}

impl Value {
    pub(super) fn function(&self) -> Option<&Arc<Function>> {
        match self {
            Self::Function(function) => Some(function),
            _ => None,
        }
    }
}

pub(super) struct Function {
    pub(super) offset: usize,
    pub(super) is_async: bool,
    pub(super) is_generator: bool,
    /// It is the `__call__` of an instance.
    pub(super) is_method: bool,
    /// The positional parameters that have no default.
    pub(super) required: Vec<String>,
    pub(super) required_keywords: Vec<String>,
    pub(super) takes_positional: bool,
    pub(super) exits: Vec<Exit>,
    pub(super) steps: Vec<Step>,
}

impl Function {
    pub(super) fn may_raise(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step.action, Action::Raise { is_builtin: false }))
    }
}

/// One way in which a function returns.
pub(super) struct Exit {
    pub(super) offset: usize,
    /// What it returns, if that is something which Flask refuses.
    pub(super) refused: Option<&'static str>,
}
