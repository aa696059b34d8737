//! The path and query that an invocation is sent with.

use fission_types::{Error, ErrorKind, Result, is_dns_subdomain};

use super::Invocation;
use crate::text::append_query;

pub(super) const BY_NAME_PREFIX: &str = "/fission-function/";

/// Bytes that neither Go's router nor our URL parser rewrites. A rewritten path would break the signature.
const KEPT_IN_PATH: &[u8] = b"-._~!$&'()*+,;=:@/";
const KEPT_IN_QUERY: &[u8] = b"-._~!$&()*+,;=:@/?[]";

pub(super) fn target(invocation: &Invocation) -> Result<String> {
    if let Some(mistake) = &invocation.mistake {
        return Err(mistake.clone());
    }
    let path = invocation.bare_path();
    refuse_dot_segments(path)?;
    let mut target = match (&invocation.function, &invocation.alias) {
        (Some(name), _) => function_path(invocation, name)?,
        (None, Some(_)) => return Err(invalid("only a call by name can have an alias".into())),
        (None, None) if path.starts_with('/') => String::new(),
        (None, None) => "/".to_owned(),
    };
    push_escaped(&mut target, path, KEPT_IN_PATH);
    if let Some((_, query)) = invocation
        .path
        .split_once('?')
        .filter(|(_, query)| !query.is_empty())
    {
        target.push('?');
        push_escaped(&mut target, query, KEPT_IN_QUERY);
    }
    for (name, value) in &invocation.query {
        append_query(&mut target, name, value);
    }
    Ok(target)
}

fn function_path(invocation: &Invocation, name: &str) -> Result<String> {
    let namespace = invocation.namespace.as_deref().unwrap_or("default");
    let alias = invocation.alias.as_deref();
    let mut parts = [namespace, name].into_iter().chain(alias);
    if let Some(part) = parts.find(|part| !is_dns_subdomain(part)) {
        return Err(invalid(format!("{part:?} is not a valid name")));
    }
    let suffix = alias.map(|alias| format!(":{alias}")).unwrap_or_default();
    // The router has no route that spells out the default namespace.
    Ok(match namespace {
        "default" => format!("{BY_NAME_PREFIX}{name}{suffix}"),
        _ => format!("{BY_NAME_PREFIX}{namespace}/{name}{suffix}"),
    })
}

/// A `.` or `..` segment could lead to another route or function.
fn refuse_dot_segments(path: &str) -> Result<()> {
    let decoded = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    if decoded
        .split('/')
        .any(|segment| matches!(segment, "." | ".."))
    {
        return Err(invalid(format!(
            "the path {path:?} has a `.` or `..` segment"
        )));
    }
    Ok(())
}

/// Escapes what a URL cannot hold, and keeps the escapes that are there.
fn push_escaped(target: &mut String, text: &str, kept: &[u8]) {
    let bytes = text.as_bytes();
    for (index, byte) in bytes.iter().copied().enumerate() {
        let digits = bytes.get(index + 1..index + 3);
        let is_escape =
            byte == b'%' && digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        if byte.is_ascii_alphanumeric() || kept.contains(&byte) || is_escape {
            target.push(char::from(byte));
        } else {
            target.push_str(percent_encoding::percent_encode_byte(byte));
        }
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_kind_of_call_has_its_path() {
        let function = || Invocation::function("hello");
        for (invocation, expected) in [
            (function(), "/fission-function/hello"),
            (
                function().with_namespace("team"),
                "/fission-function/team/hello",
            ),
            (
                function().with_alias("prod").with_sub_path("a"),
                "/fission-function/hello:prod/a",
            ),
            (
                function().with_sub_path("/a|{b}%2F%"),
                "/fission-function/hello/a%7C%7Bb%7D%2F%25",
            ),
            (
                Invocation::route("hi there?a=1").with_query("b", "&"),
                "/hi%20there?a=1&b=%26",
            ),
            (Invocation::route("/a/?q").with_sub_path("/b"), "/a/b?q"),
            (Invocation::route("/a?q").with_sub_path("/b?r"), "/a/b?r&q"),
            (Invocation::route(""), "/"),
        ] {
            assert_eq!(target(&invocation).unwrap(), expected);
        }
    }

    #[test]
    fn nothing_leads_to_another_function() {
        let function = Invocation::function;
        for invocation in [
            function("a/b"),
            function(".."),
            function(""),
            function("a").with_namespace("x/y"),
            function("a").with_alias("b/c"),
            function("a").with_sub_path("../b"),
            function("a").with_sub_path("%2e%2E/b"),
            function("a").with_sub_path("..%2Fb"),
            function("a").with_header("x", "a\r\nb"),
            function("a").with_method("G T"),
        ] {
            assert!(target(&invocation).is_err(), "{invocation:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_signed_is_what_is_sent(sub_path in "[ -~é\t]{0,12}") {
            if let Ok(target) = target(&Invocation::function("a").with_sub_path(sub_path)) {
                let url = url::Url::parse(&format!("http://router{target}")).unwrap();
                prop_assert_eq!(&url[url::Position::BeforePath..], &target);
                prop_assert!(target.parse::<http::Uri>().is_ok());
            }
        }
    }
}
