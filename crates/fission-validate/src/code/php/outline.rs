//! A summary of a PHP file that outlives its syntax tree.

use std::sync::Arc;

use crate::code::finding::{Finding, Reach};
use crate::code::source::Source;

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    /// The problems that stop the file from compiling.
    pub(super) findings: Vec<Finding>,
    pub(super) has_php_tag: bool,
    pub(super) declarations: Vec<Declaration>,
    pub(super) steps: Vec<Step>,
    /// The file may define functions that cannot be seen, as with `eval` or a computed include.
    pub(super) may_define_functions: bool,
    pub(super) alters_include_path: bool,
}

/// A function, class, interface, trait or enum.
pub(super) struct Declaration {
    /// The name, including its namespace.
    pub(super) name: String,
    pub(super) offset: usize,
    /// Whether the declaration runs every time the file is included.
    pub(super) is_unconditional: bool,
    pub(super) function: Option<Function>,
}

pub(super) struct Function {
    pub(super) parameters: usize,
    pub(super) required: usize,
    pub(super) takes_reference: bool,
    /// The type of the first parameter, if that type does not accept an array.
    pub(super) refused_type: Option<String>,
    pub(super) mentions_response: bool,
    /// Nothing in the body could write to the response.
    pub(super) ignores_response: bool,
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) offset: usize,
    /// The offset of the enclosing function, if any.
    pub(super) function: Option<usize>,
    pub(super) reach: Reach,
}

pub(super) enum Action {
    Include {
        path: IncludePath,
        is_required: bool,
        is_once: bool,
    },
    /// A method call on the function's first argument.
    CallOnArgument,
    Exit,
    Throw,
}

pub(super) enum IncludePath {
    /// A path from the root of the archive, or an absolute path.
    Anchored(String),
    /// A relative path, which PHP looks up on the include path.
    Searched(String),
}
