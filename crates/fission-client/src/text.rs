//! Putting users' text into URLs, and servers' text into messages.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

const MAX_EXCERPT_CHARS: usize = 300;

/// Appends `name=value` to the query of a request target.
pub(crate) fn append_query(target: &mut String, name: &str, value: &str) {
    let separator = if target.contains('?') { '&' } else { '?' };
    let [name, value] = [name, value].map(|text| utf8_percent_encode(text, RESERVED));
    target.push_str(&format!("{separator}{name}={value}"));
}

/// One short, printable line from a reply's body. Of an HTML page, that is its title.
pub(crate) fn excerpt(body: &[u8]) -> String {
    let text = html_title(body).unwrap_or_else(|| leading_text(body));
    let words: Vec<&str> = text.split_whitespace().collect();
    let line = words.join(" ");
    let printable = line.chars().filter(|character| !character.is_control());
    printable.take(MAX_EXCERPT_CHARS).collect()
}

/// The title of an HTML page, such as those that proxies answer with.
pub(crate) fn html_title(body: &[u8]) -> Option<String> {
    let text = leading_text(body);
    let lowercase = text.to_ascii_lowercase();
    let start = lowercase.find("<title>")? + "<title>".len();
    let end = lowercase.find("</title>")?;
    Some(text.get(start..end)?.trim().to_owned())
}

fn leading_text(body: &[u8]) -> String {
    String::from_utf8_lossy(body.get(..4096).unwrap_or(body)).into_owned()
}

/// The innermost cause of an error, which is the part that a person can act on.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error)
        .last()
        .map_or_else(String::new, ToString::to_string)
}

/// The first of an error and its causes that is a `T`.
pub(crate) fn cause<'a, T: std::error::Error + 'static>(
    error: &'a (dyn std::error::Error + 'static),
) -> Option<&'a T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn query_values_stay_values() {
        let mut target = "/v1/archive".to_owned();
        append_query(&mut target, "id", "/a b&c=d#é");
        append_query(&mut target, "next?", "+");
        assert_eq!(
            target,
            "/v1/archive?id=%2Fa%20b%26c%3Dd%23%C3%A9&next%3F=%2B"
        );
    }

    #[test]
    fn excerpts_are_short_and_printable() {
        let page = b"<html>\n<head><TITLE>502 Bad Gateway</TITLE></head><body>...</body>";
        assert_eq!(excerpt(page), "502 Bad Gateway");
        assert_eq!(excerpt(b"two\n lines\x1b[31m\n"), "two lines[31m");
        assert_eq!(excerpt(b"</title><title>"), "</title><title>");
        assert_eq!(excerpt("é".repeat(9000).as_bytes()).chars().count(), 300);
    }
}
