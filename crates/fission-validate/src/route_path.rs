//! Splits route paths into segments, to tell whether two routes can match the same request.

use fission_types::{Route, RouteTemplate};
use regex_syntax::hir::{Class, Hir, HirKind};

/// Whether some request matches both routes, so that one of them can take it from the other.
///
/// Host, methods and path are all compared. The answer is exact if either route is an exact path without variables.
/// Otherwise it may be a false `true`, but never a false `false`, so it is safe for keeping tenants apart.
///
/// ```
/// use fission_types::{HttpTriggerSpec, Route};
/// use fission_validate::routes_overlap;
///
/// let route = |path: &str| {
///     let spec = serde_json::json!({"relativeurl": path, "method": "GET", "functionref": {"name": "f"}});
///     Route::of(&serde_json::from_value::<HttpTriggerSpec>(spec).unwrap()).unwrap()
/// };
/// assert!(routes_overlap(&route("/{team}/report"), &route("/sales/{page}")));
/// assert!(!routes_overlap(&route("/hr/{rest:.*}"), &route("/sales/{page}")));
/// assert!(!routes_overlap(&route(r"/files/{name:[\w-.]+}"), &route("/sales/{page}")));
/// ```
#[must_use]
pub fn routes_overlap(first: &Route, second: &Route) -> bool {
    let share_host = first
        .host()
        .zip(second.host())
        .is_none_or(|(one, other)| one.eq_ignore_ascii_case(other));
    let share_method = first
        .methods()
        .iter()
        .any(|method| second.methods().contains(method));
    share_host && share_method && paths_overlap(first, second)
}

fn paths_overlap(first: &Route, second: &Route) -> bool {
    for (plain, other) in [(first, second), (second, first)] {
        if !plain.is_prefix() && plain.template().variables().is_empty() {
            return other.match_path(plain.template().as_str()).is_some();
        }
    }
    let (ours, theirs) = (segments(first), segments(second));
    for (one, other) in ours.iter().zip(&theirs) {
        if !one.may_equal(other) {
            return false;
        }
        if matches!(one, Segment::Rest(_)) || matches!(other, Segment::Rest(_)) {
            return true;
        }
    }
    ours.len() == theirs.len()
        || if ours.len() < theirs.len() {
            first.is_prefix()
        } else {
            second.is_prefix()
        }
}

#[derive(Clone, Copy, Debug)]
enum Segment<'a> {
    Plain(&'a str),
    /// A template that matches one segment.
    Variable(&'a str),
    /// Anything that starts with this text, slashes included.
    Rest(&'a str),
}

impl<'a> Segment<'a> {
    fn start(self) -> &'a str {
        match self {
            Self::Plain(text) | Self::Rest(text) => text,
            Self::Variable(text) => literal_start(text),
        }
    }

    fn may_equal(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Plain(one), Self::Plain(other)) => one == other,
            (Self::Plain(text), Self::Variable(template))
            | (Self::Variable(template), Self::Plain(text)) => template
                .parse::<RouteTemplate>()
                .map_or(true, |template| template.parameters_of(text).is_some()),
            (Self::Plain(text), open) | (open, Self::Plain(text)) => text.starts_with(open.start()),
            (one, other) => {
                one.start().starts_with(other.start()) || other.start().starts_with(one.start())
            }
        }
    }
}

/// The segments of a route's path, up to the first that may span several.
fn segments(route: &Route) -> Vec<Segment<'_>> {
    let path = route.template().as_str();
    // A pattern such as `a)|(.*` breaks out of its group, so the route may match any path.
    if patterns(path).any(|pattern| pattern.is_none()) {
        return vec![Segment::Rest("")];
    }
    let mut segments = Vec::new();
    let parts = split_outside_braces(path);
    for (index, &part) in parts.iter().enumerate() {
        let is_open_end = route.is_prefix() && part.is_empty() && index + 1 == parts.len();
        if is_open_end
            || patterns(part)
                .flatten()
                .any(|pattern| may_match_slash(&pattern))
        {
            segments.push(Segment::Rest(literal_start(part)));
            break;
        }
        segments.push(if part.contains('{') {
            Segment::Variable(part)
        } else {
            Segment::Plain(part)
        });
    }
    segments
}

/// The path without its variables' names, so that `/{a}` and `/{b}` compare as equal.
pub(crate) fn anonymous(path: &str) -> String {
    let unnamed = |piece: &str| match variable(piece) {
        Some(variable) => format!(
            "{{{}}}",
            variable
                .split_once(':')
                .map_or("[^/]+", |(_, pattern)| pattern)
        ),
        None => piece.to_owned(),
    };
    pieces(path).into_iter().map(unnamed).collect()
}

pub(crate) fn has_capture_group(path: &str) -> bool {
    patterns(path)
        .flatten()
        .any(|pattern| pattern.properties().explicit_captures_len() > 0)
}

/// The text before, between and after a path's variables.
pub(crate) fn literals(path: &str) -> impl Iterator<Item = &str> {
    pieces(path)
        .into_iter()
        .filter(|piece| variable(piece).is_none())
}

fn literal_start(template: &str) -> &str {
    template.split('{').next().unwrap_or_default()
}

/// Cuts a path before and after each variable.
fn pieces(path: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (offset, brace) in path.match_indices(['{', '}']) {
        let end = if brace == "{" { offset } else { offset + 1 };
        let outer_depth = if brace == "{" {
            depth
        } else {
            depth.saturating_sub(1)
        };
        depth = outer_depth + usize::from(brace == "{");
        if outer_depth == 0 {
            pieces.push(&path[start..end]);
            start = end;
        }
    }
    pieces.push(&path[start..]);
    pieces
}

fn variable(piece: &str) -> Option<&str> {
    piece.strip_prefix('{')?.strip_suffix('}')
}

/// The parsed pattern of each variable that has one. `None` marks a pattern that does not parse by itself.
fn patterns(path: &str) -> impl Iterator<Item = Option<Hir>> {
    let written = pieces(path)
        .into_iter()
        .filter_map(|piece| variable(piece)?.split_once(':'));
    written.map(|(_, pattern)| regex_syntax::parse(&RouteTemplate::translate_pattern(pattern)).ok())
}

pub(crate) fn split_outside_braces(path: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |letter| {
        match letter {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == '/' && depth == 0
    };
    path.split(is_separator).collect()
}

fn may_match_slash(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Literal(text) => text.0.contains(&b'/'),
        HirKind::Class(Class::Unicode(class)) => class
            .iter()
            .any(|range| (range.start()..=range.end()).contains(&'/')),
        HirKind::Class(Class::Bytes(class)) => class
            .iter()
            .any(|range| (range.start()..=range.end()).contains(&b'/')),
        other => other.subs().iter().any(may_match_slash),
    }
}
