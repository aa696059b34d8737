//! Keeps a tenant to its own paths. The router has one table for all namespaces.

use axum::http::StatusCode;
use fission_sdk::types::absolute_path;

use super::Caller;
use crate::failure::{Failure, Outcome};

impl Caller {
    /// The full route for the path that was asked for. A tenant's always lies below its prefix.
    pub(crate) fn route(&self, wanted: &str) -> Outcome<String> {
        let path = absolute_path(wanted);
        if !is_callable(&path) {
            return Err(Failure::bad_request(
                "a route is a path, with no `?` or `#`: the function reads the query from each request",
            ));
        }
        let Some(prefix) = self.prefix() else {
            return Ok(path);
        };
        if !segments(&path).all(|segment| is_plain_segment(segment) || is_simple_variable(segment))
        {
            return Err(Failure::bad_request(
                "each segment of a route must be letters, digits, `-`, `_`, `.` and `~`, or a variable such as {id}, {id:[0-9]+} or {rest:.*}",
            ));
        }
        let is_below = path
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.starts_with('/'));
        Ok(if is_below {
            path
        } else {
            format!("{prefix}{path}")
        })
    }

    /// Admits a change to a route that exists, which the operator may have put anywhere.
    pub(crate) fn admit_route_change(&self, path: &str) -> Outcome<()> {
        let is_own = self.route(path).is_ok_and(|route| route == path);
        self.forbid_tenant(!is_own, "its route lies outside this token's prefix")
    }

    /// Refuses a function in `default` that is named after a tenant's namespace. Its path, `/fission-function/NAME`, is
    /// also the prefix of the functions in the namespace `NAME`.
    pub(crate) fn admit_function_name(&self, name: &str) -> Outcome<()> {
        if self.namespace() == "default" && name != "default" && self.tenants.has_namespace(name) {
            return Err(Failure::new(
                StatusCode::CONFLICT,
                "the name is reserved: choose another",
            ));
        }
        Ok(())
    }

    /// Admits a path that follows the function's own in a call by name.
    pub(crate) fn admit_subpath(&self, subpath: &str) -> Outcome<()> {
        let could_name_another =
            self.namespace() == "default" && segments(subpath).next().is_some();
        self.forbid_tenant(
            could_name_another,
            "a tenant in the namespace `default` cannot call a path below a function",
        )
    }

    /// As `admit_subpath`, for a trigger, whose controller joins the two paths without checking them.
    pub(crate) fn admit_trigger_subpath(&self, subpath: &str) -> Outcome<()> {
        if self.is_tenant() && !segments(subpath).all(is_plain_segment) {
            return Err(Failure::bad_request(
                "each segment of a subpath must be letters, digits, `-`, `_`, `.` and `~`",
            ));
        }
        self.admit_subpath(subpath)
    }
}

/// Whether a request can match `route`. A path ends at `?` or `#`, so those may appear only in a `{pattern}`.
pub(crate) fn is_callable(route: &str) -> bool {
    let mut depth = 0;
    route.chars().all(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth > 0 || !matches!(character, '?' | '#')
    })
}

/// A leading and a trailing `/` make no segment.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.strip_prefix('/').unwrap_or(path).split_terminator('/')
}

/// Whether `segment` is text that no proxy or router decodes, cleans up or expands.
pub(crate) fn is_plain_segment(segment: &str) -> bool {
    !segment.trim_matches('.').is_empty() && consists_of(segment, "-_.~")
}

/// The router pastes a variable's pattern into one regular expression for the whole path, so a pattern such as
/// `a)|(?:.*` would match every tenant's routes. The patterns accepted here cannot escape their group.
fn is_simple_variable(segment: &str) -> bool {
    let Some(variable) = between(segment, '{', '}') else {
        return false;
    };
    let (name, pattern) = variable.split_once(':').unwrap_or((variable, ".+"));
    let is_class = |repeated: &str| {
        repeated == "."
            || between(repeated, '[', ']').is_some_and(|class| consists_of(class, "-_."))
    };
    consists_of(name, "-_") && pattern.strip_suffix(['+', '*']).is_some_and(is_class)
}

fn between(text: &str, opening: char, closing: char) -> Option<&str> {
    text.strip_prefix(opening)?.strip_suffix(closing)
}

fn consists_of(text: &str, signs: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || signs.contains(character))
}
