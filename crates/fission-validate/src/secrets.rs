//! Keeps possible secrets out of diagnostics, which often end up in CI logs.

use std::borrow::Cow;

use crate::syntax::pattern;

pub(crate) const HIDDEN: &str = "(hidden)";

/// Whether the value at `path` may be secret: a variable, a queue setting, an argument, a header or inlined code.
/// Annotations count too, because `kubectl` copies whole objects into one.
pub(crate) fn is_secret(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let last = path.rsplit('.').next().unwrap_or_default();
    let is_inside_env = path.contains(".env[") || path.contains(".env.");
    let is_variable = last.split('[').next() == Some("env") || (is_inside_env && last != "name");
    is_variable
        || path.starts_with("spec.metadata")
        || [
            "annotations",
            ".args",
            ".command[",
            ".httpheaders",
            ".literal",
        ]
        .iter()
        .any(|part| path.contains(part))
}

/// `text` without the password and the query of any URL in it.
pub(crate) fn without_credentials(text: &str) -> Cow<'_, str> {
    let userinfo = pattern!(r#"(://)[^\s"']*@|(^|[\s"'])[\w.%-]+:[^\s"'/]+@([\w.-]+(?::\d+)?/)"#);
    let query = pattern!(r#"(://[^\s"'?]*\?)[^\s"']+"#);
    match userinfo.zip(query) {
        Some((userinfo, query)) if text.contains(['@', '?']) => {
            let text = userinfo.replace_all(text, format!("${{1}}${{2}}{HIDDEN}@${{3}}"));
            query
                .replace_all(&text, format!("${{1}}{HIDDEN}"))
                .into_owned()
                .into()
        }
        _ => text.into(),
    }
}

/// A line of YAML or JSON up to its first key, if it starts with one.
pub(crate) fn key_of(line: &str) -> Option<&str> {
    let key = pattern!(r#"^[\s{\[-]*["']?[\w./<-]+["']?\s*:(?:\s|$)|^[\s{\[-]*"[\w./-]+":"#);
    Some(key?.find(line)?.as_str().trim_end())
}
