use crate::spec::glob::Pattern;

#[test]
fn patterns_mean_what_they_mean_in_go() {
    let cases = [
        ("*", ".hidden", true),
        ("*.py", "a.py.bak", false),
        ("a*b*c", "abxbxc", true),
        ("a**c", "abc", true),
        ("?", "é", true),
        ("??", "é", false),
        ("[a-c]x", "bx", true),
        ("[^a-c]x", "bx", false),
        ("[!a]", "!", true),
        ("[!a]", "b", false),
        ("[c-a]", "b", false),
        ("[\\]\\-]", "-", true),
        ("[*]", "a", false),
        ("\\*", "*", true),
        ("{a,b}", "a", false),
        ("a]", "a]", true),
        ("A", "a", false),
    ];
    for (pattern, name, expected) in cases {
        assert_eq!(
            Pattern::parse(pattern).unwrap().matches(name),
            expected,
            "{pattern} on {name}"
        );
    }
    for malformed in [
        "[", "[]", "[^]", "[a", "[a-]", "[-a]", "[]a]", "[a-b-c]", "a\\", "[\\",
    ] {
        assert!(Pattern::parse(malformed).is_err(), "{malformed}");
    }
}

#[test]
fn many_stars_do_not_blow_up() {
    assert!(
        !Pattern::parse(&format!("{}b", "*a".repeat(100)))
            .unwrap()
            .matches(&"a".repeat(255))
    );
}
