//! What is kept of a PHP file once its syntax tree is gone.

use std::sync::Arc;

use crate::code::finding::{Finding, Reach};
use crate::code::source::Source;

pub(super) struct Outline {
    pub(super) source: Arc<Source>,
    /// What keeps it from compiling.
    pub(super) findings: Vec<Finding>,
    pub(super) has_php_tag: bool,
    pub(super) declarations: Vec<Declaration>,
    pub(super) steps: Vec<Step>,
    /// It may bring in functions that we cannot see.
    pub(super) may_define_functions: bool,
    pub(super) alters_include_path: bool,
}

/// A function, class, interface, trait or enum.
pub(super) struct Declaration {
    /// With its namespace.
    pub(super) name: String,
    pub(super) offset: usize,
    /// It is declared whenever the file is included.
    pub(super) is_unconditional: bool,
    pub(super) function: Option<Function>,
}

pub(super) struct Function {
    pub(super) parameters: usize,
    pub(super) required: usize,
    pub(super) takes_reference: bool,
    /// The type of its first parameter, if that cannot be an array.
    pub(super) refused_type: Option<String>,
    pub(super) mentions_response: bool,
    /// Its text shows no way in which it could write to the response.
    pub(super) ignores_response: bool,
}

pub(super) struct Step {
    pub(super) action: Action,
    pub(super) offset: usize,
    /// The offset of the function that it stands in, if any.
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
    /// From the root of the archive, or absolute.
    Anchored(String),
    /// As written, to be sought on the include path.
    Searched(String),
}
