/// Whether `name` is 1 to 63 characters of `a-z`, `0-9` and `-`, with no `-` at either end.
///
/// Fission requires this of nearly every name, because it uses names in labels and Service names.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_segment(name)
}

/// Whether `name` is label-like parts joined by dots, at most 253 characters in all.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_segment)
}

fn is_segment(segment: &str) -> bool {
    !segment.is_empty()
        && !segment.starts_with('-')
        && !segment.ends_with('-')
        && segment
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}
