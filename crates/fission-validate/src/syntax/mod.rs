//! The small grammars that Kubernetes and Go apply to single values.

#[cfg(test)]
mod tests;

use fission_types::is_dns_subdomain;
use regex::Regex;

const LABEL_LENGTH: usize = 63;
const TOPIC_LENGTH: usize = 249;

/// Compiles a pattern once. Tests exercise each one, so `None` is never seen.
macro_rules! pattern {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<Option<regex::Regex>> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).ok());
        COMPILED.as_ref()
    }};
}
pub(crate) use pattern;

fn is_match(pattern: Option<&Regex>, text: &str) -> bool {
    pattern.is_some_and(|pattern| pattern.is_match(text))
}

/// Letters and digits at both ends, and between them also the characters of `inner`.
fn is_bounded_word(text: &str, inner: &str) -> bool {
    let is_end = |letter: char| letter.is_ascii_alphanumeric();
    text.starts_with(is_end) && text.ends_with(is_end) && is_word(text, inner)
}

/// Only letters, digits and the characters of `extra`, and at least one.
pub(crate) fn is_word(text: &str, extra: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || extra.contains(letter))
}

fn is_lower_case(text: &str) -> bool {
    !text.contains(|letter: char| letter.is_ascii_uppercase())
}

/// A DNS subdomain of any length. The CRDs' patterns do not limit the length.
pub(crate) fn is_host_name(text: &str) -> bool {
    is_lower_case(text) && text.split('.').all(|part| is_bounded_word(part, "-"))
}

/// An optional registry, a path in lower case, an optional tag and an optional digest.
pub(crate) fn is_image(text: &str) -> bool {
    let form = pattern!(concat!(
        r"^((?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?/)?",
        r"[a-z0-9]+(([._/]|__|-+)[a-z0-9]+)*",
        r"(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@[A-Za-z][A-Za-z0-9_+.-]*:[0-9A-Fa-f]{32,})?$",
    ));
    is_match(form, text)
}

pub(crate) fn is_keyspace(text: &str) -> bool {
    text.len() <= LABEL_LENGTH && is_lower_case(text) && is_bounded_word(text, "-.")
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= LABEL_LENGTH && is_bounded_word(text, "-_."))
}

/// The key of a label or annotation: a name, with an optional subdomain and `/` before it.
pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (has_good_prefix, name) = text.split_once('/').map_or((true, text), |(prefix, name)| {
        (is_dns_subdomain(prefix), name)
    });
    has_good_prefix && !name.is_empty() && is_label_value(name)
}

pub(crate) fn is_topic(text: &str) -> bool {
    text.len() <= TOPIC_LENGTH && is_word(text, "._-")
}

pub(crate) fn is_kafka_topic(text: &str) -> bool {
    is_topic(text) && text.len() >= 2 && is_bounded_word(text, "._-")
}

pub(crate) fn is_sha256_hex(text: &str) -> bool {
    text.len() == 64 && is_lower_case(text) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn is_sha256_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(is_sha256_hex)
}

/// The decoded size of padded standard base64 on one line.
pub(crate) fn base64_size(text: &str) -> Option<usize> {
    let digits = text.trim_end_matches('=');
    let is_valid =
        text.len().is_multiple_of(4) && text.len() - digits.len() <= 2 && is_word(digits, "+/");
    is_valid.then(|| digits.len() * 3 / 4)
}

/// An RFC 3339 time.
pub(crate) fn is_time(text: &str) -> bool {
    let form = pattern!(
        r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$"
    );
    is_match(form, text) && text[..19].parse::<jiff::civil::DateTime>().is_ok()
}

/// One whole number and one unit, such as `90m`.
pub(crate) fn is_simple_duration(text: &str) -> bool {
    is_match(pattern!("^[0-9]+(ns|us|µs|ms|s|m|h)$"), text)
}

/// A scheme and a host with an optional port, as Go's URL parser sees them.
pub(crate) fn is_origin(text: &str) -> bool {
    let form = pattern!(
        r#"^[A-Za-z][A-Za-z0-9+.-]*://(\[[^\]/?#@ ]*\](:[0-9]*)?|[^\[\x00-\x20\x7f/?#@\\^`{|}:%]+(:[0-9]*)?|:[0-9]*)\??#?$"#
    );
    is_match(form, text)
}

/// Whether Fission may accept `text` as a JSONPath. Filters and quoted keys are not checked.
pub(crate) fn is_json_path(text: &str) -> bool {
    let form = pattern!(concat!(
        r"(?s)^\$(",
        r"\.\.|\.?\*|\.\.?[#%0-9;?A-Z^_a-z{|}~[:^ascii:]]+|",
        r#"\[ *(\*|[-0-9:][-0-9:, ]*|([-0-9][-0-9, ]*)?['"].*['"][-0-9, ]*|[?(].*) *\]"#,
        r")*[$@]?$",
    ));
    is_match(form, text)
}

/// Whether Go's `regexp.CompilePOSIX` may accept `text`. It supports none of Perl's classes and flags.
pub(crate) fn is_posix_regex(text: &str) -> bool {
    use regex_syntax::ast::{ClassAsciiKind, ErrorKind, parse::Parser};
    let plain = text
        .replace(r"\\", "/")
        .replace(r"\(", "/")
        .replace(r"\[", "/");
    let is_perl = is_match(pattern!(r"\\[bBdDsSwWpPAzQ]|\(\?"), &plain);
    // Only these errors count. Go accepts many others, such as a brace that starts no count.
    let is_malformed = Parser::new().parse(text).is_err_and(|error| {
        matches!(
            error.kind(),
            ErrorKind::GroupUnclosed
                | ErrorKind::GroupUnopened
                | ErrorKind::ClassUnclosed
                | ErrorKind::ClassRangeInvalid
                | ErrorKind::EscapeUnexpectedEof
                | ErrorKind::RepetitionCountInvalid
        ) || (*error.kind() == ErrorKind::RepetitionMissing && !text.contains('{'))
    });
    // Go refuses back references, counts above 1,000, a `-` after a range, and class names that it does not know.
    let is_refused = is_match(
        pattern!(
            r"\\[1-9](?:[^0-7]|$)|[{,](?:[1-9]\d{4,}|[2-9]\d{3}|1[1-9]\d\d|10[1-9]\d|100[1-9])\}|\[[^\]]*\w-\w-[^\]]"
        ),
        &plain,
    );
    let is_unknown = |rest: &str| {
        rest.split_once(":]").is_some_and(|(name, _)| {
            ClassAsciiKind::from_name(name.trim_start_matches('^')).is_none()
        })
    };
    !is_perl && !is_malformed && !is_refused && !plain.split("[[:").skip(1).any(is_unknown)
}

/// The parts of a relative path once `.` and `..` are resolved, or `None` if it leaves its root.
pub(crate) fn resolve_relative(path: &str) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            _ => parts.push(part),
        }
    }
    Some(parts)
}
