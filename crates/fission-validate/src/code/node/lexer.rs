//! The names that an ES module can import from a CommonJS one.
//!
//! Node finds them in the text, before running it, and knows only a few forms.

/// Forms that pass on another module's names, or that we do not read.
const OPEN_FORMS: [&str; 4] = ["exports[", "defineProperty", "__export", "Object.keys"];

pub(super) fn may_be_detected(text: &str, name: &str) -> bool {
    OPEN_FORMS.iter().any(|form| text.contains(form))
        || text
            .split("exports")
            .skip(1)
            .map(str::trim_start)
            .any(|after| match after.split_at_checked(1) {
                Some((".", member)) => word(member.trim_start()).0 == name,
                Some(("=", value)) => may_be_in_value(value.trim_start(), name),
                Some(("/" | "[", _)) => true,
                _ => false,
            })
}

fn word(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|letter: char| {
        letter.is_alphanumeric() || letter == '_' || letter == '$'
    });
    (
        text.strip_suffix(rest).unwrap_or_default(),
        rest.trim_start(),
    )
}

/// In an object literal, Node stops at the first member that is not `a` or `a: b`.
fn may_be_in_value(value: &str, name: &str) -> bool {
    let Some(mut rest) = value.strip_prefix('{') else {
        return value.starts_with("require") || value.starts_with('/');
    };
    loop {
        let (key, after_key) = word(rest.trim_start());
        if key.is_empty() {
            return !after_key.starts_with('}');
        }
        let (value, after) = after_key
            .strip_prefix(':')
            .map_or((key, after_key), |value| word(value.trim_start()));
        if after.starts_with('/') || (key == name && !value.is_empty()) {
            return true;
        }
        let Some(next) = after.strip_prefix(',') else {
            return false;
        };
        rest = next;
    }
}
