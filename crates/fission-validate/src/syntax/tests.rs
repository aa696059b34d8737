use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

/// Both lists are separated by white space.
#[track_caller]
fn assert_sorts(is_valid: fn(&str) -> bool, valid: &str, invalid: &str) {
    for text in valid.split_whitespace() {
        assert!(is_valid(text), "{text} is valid");
    }
    for text in invalid.split_whitespace() {
        assert!(!is_valid(text), "{text} is invalid");
    }
}

#[test]
fn posix_regular_expressions() {
    assert_sorts(
        is_posix_regex,
        r"/a/{id:[0-9]+} /a(/|$)(.*) /a*? /[]a-] /[[:alpha:]]{2,} /\. /\x41 /a{,5} /() /a{",
        r"/( /) /[a /[z-a] /[a-c-e] /\d /(?:a) /a|* /a{2,1} /a{1001} /a{1010} /a{1500} /\1 /[[:nope:]] /\",
    );
}

#[test]
fn origins_images_and_times() {
    assert_sorts(
        is_origin,
        "https://a.example http://[::1]:80 app://A_b",
        "a.example https://a/ https://u@a https://a:b http://",
    );
    assert_sorts(
        is_image,
        "nginx localhost:5000/a/b_c:V1.2 ghcr.io/a--b/c",
        "Nginx a//b a: ${IMAGE} https://a/b a@sha256:1",
    );
    assert_sorts(
        is_time,
        "2024-02-29T23:59:59.5+01:00",
        "2023-02-29T00:00:00Z 2024-01-01 2024-01-01T00:00:00",
    );
}

#[test]
fn json_paths() {
    assert_sorts(
        is_json_path,
        "$ $.a.b $..a $.a[0].b $['a.b'] $.a[*] $.a[1:3] $.a[?(@.b>1)]",
        "a.b $a $.a-b $. $.a[ $.a[] $.a] $[a]",
    );
}

#[test]
fn base64_sizes() {
    assert_eq!(
        ["aA==", "aGk=", "aGk+", "aGk", "a===", "aG\nk=", ""].map(base64_size),
        [Some(1), Some(2), Some(3), None, None, None, None]
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn escaped_text_is_always_a_pattern_and_nothing_panics(text in r"[-a-cxé0-9\\\[\](){}|*+?:^,.$]{0,16}") {
        let _ = (is_posix_regex(&text), is_json_path(&text), fission_types::parse_quantity(&text), is_time(&text), is_image(&text));
        prop_assert!(is_posix_regex(&regex::escape(&text)));
    }
}
