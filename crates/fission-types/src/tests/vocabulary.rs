use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{
    Credential, FunctionReference, GoDuration, HttpTriggerSpec, ImageReference, Release, Route,
    RouteTemplate, Runtime, is_dns_label, is_dns_subdomain,
};

#[test]
fn durations_follow_go() {
    let nanos = |text: &str| text.parse::<GoDuration>().ok().map(GoDuration::as_nanos);
    assert_eq!(nanos("-0"), Some(0));
    assert_eq!(nanos("1h30m"), Some(5_400_000_000_000));
    assert_eq!(nanos("-1.5µs"), Some(-1_500));
    assert_eq!(nanos(".5s1.ms"), Some(501_000_000));
    assert_eq!(nanos("9223372036854775807ns"), Some(i64::MAX));
    assert_eq!(nanos("-9223372036854775808ns"), Some(i64::MIN));
    for bad in [
        "",
        "-",
        "5",
        "1d",
        "s",
        ".s",
        "1..2s",
        "1s2",
        " 1s",
        "1h-5m",
        "9223372036854775808ns",
    ] {
        assert_eq!(nanos(bad), None, "{bad:?}");
    }
}

#[test]
fn releases_ignore_patch_and_vendor() {
    for release in Release::all() {
        assert_eq!(release.to_string().parse::<Release>().unwrap(), *release);
    }
    assert_eq!("1.23".parse::<Release>().unwrap(), Release::V1_23);
    for bad in ["v1.21.0", "v2.22.0", "v1.1000.0", "latest", ""] {
        assert!(bad.parse::<Release>().is_err(), "{bad:?}");
    }
}

#[test]
fn images_name_their_runtime_and_builder() {
    assert_eq!(
        Runtime::from_image("fission/python-fastapi-env:1@sha256:ab"),
        Some(Runtime::PythonFastApi)
    );
    assert_eq!(
        Runtime::from_image("localhost:5000/node-env-22"),
        Some(Runtime::NodeJs)
    );
    assert_eq!(Runtime::from_image("python-environment"), None);
    assert_eq!(
        Runtime::builder_for("ghcr.io/fission/go-env-1.26").unwrap(),
        "ghcr.io/fission/go-builder-1.26"
    );
    assert_eq!(
        Runtime::builder_for("acme/python-env-gpu").unwrap(),
        "ghcr.io/fission/python-builder"
    );
    for (runtime, builder) in [
        (
            "ghcr.io/fission/go-env:1.32.0",
            "ghcr.io/fission/go-builder:1.32.0",
        ),
        (
            "mirror.example/fission/python-env:3",
            "mirror.example/fission/python-builder:3",
        ),
        (
            "ghcr.io/fission/node-env-debian",
            "ghcr.io/fission/node-builder",
        ),
    ] {
        assert_eq!(Runtime::builder_for(runtime).unwrap(), builder);
    }
    assert_eq!(Runtime::builder_for(&Runtime::Perl.standard_image()), None);
    for runtime in Runtime::all() {
        assert_eq!(
            Runtime::from_image(&runtime.standard_image()),
            Some(*runtime)
        );
    }
}

#[test]
fn names_follow_dns() {
    assert!(is_dns_label(&"a".repeat(63)) && !is_dns_label(&"a".repeat(64)));
    assert!(
        ["", "-a", "a-", "A", "a.b", "a_b"]
            .iter()
            .all(|name| !is_dns_label(name))
    );
    assert!(is_dns_subdomain("a.b-c") && !is_dns_subdomain("a..b"));
}

#[test]
fn prefixes_match_whole_segments() {
    let forwarded = |prefix: &str, keep: bool, path: &str| {
        let trigger = HttpTriggerSpec::new("", FunctionReference::named("f"))
            .with_prefix(prefix)
            .with_keep_prefix(keep);
        Route::of(&trigger)
            .unwrap()
            .match_path(path)
            .map(|found| found.forwarded_path)
    };
    assert_eq!(forwarded("/a", false, "/a").as_deref(), Some("/"));
    assert_eq!(forwarded("/a", false, "/a/b").as_deref(), Some("/b"));
    assert_eq!(forwarded("/a", true, "/a/b").as_deref(), Some("/a/b"));
    assert_eq!(forwarded("/a", false, "/ab"), None);
    assert_eq!(forwarded("/a/", false, "/a"), None);
    assert_eq!(forwarded("/{shop}", false, "/x/y").as_deref(), Some("/x/y"));
}

#[test]
fn templates_nest_braces_and_refuse_stray_ones() {
    let template: RouteTemplate = "/v1.0/{year:[0-9]{4}}/{slug}".parse().unwrap();
    assert_eq!(
        template.parameters_of("/v1.0/2026/x").unwrap(),
        [("year".into(), "2026".into()), ("slug".into(), "x".into())]
    );
    assert_eq!(template.parameters_of("/v1x0/2026/x"), None);
    assert_eq!(template.parameters_of("/v1.0/2026/x/y"), None);
    for bad in ["/{", "/}", "/}{a}", "/{}", "/{a:}", "/{a:(}"] {
        assert!(bad.parse::<RouteTemplate>().is_err(), "{bad:?}");
    }
}

/// Each verdict is that of Go's `regexp`.
#[test]
fn patterns_are_read_as_go_reads_them() {
    for (pattern, matched, unmatched) in [
        (r"[\w-.]+", "a-b.c", "a,b"),
        (r"[a-z\d-_]+", "a-1_", "A"),
        (r"[][]+", "[]", "a"),
        (r"[a&&b]+", "a&b", "c"),
        (r"[+--]+", "+,-", "."),
        (r"[^[:digit:]-]+", "ab", "a-"),
        (r"\Qa.b\E+", "a.bb", "axb"),
        (r"a{,2}", "a{,2}", "aa"),
        (r"a{01}", "a{01}", "a"),
        (r"\d{2,}", "12", "١٢"),
        (r"\<\p{Greek}\x{41}\>", "<αA>", "αA"),
    ] {
        let template: RouteTemplate = format!("/{{v:{pattern}}}").parse().unwrap();
        let matches = |text| template.parameters_of(&format!("/{text}")).is_some();
        assert!(matches(matched) && !matches(unmatched), "{pattern}");
    }
    for bad in ["/{v:[a}", "/{v:[z-a]}", "/{v:*a)}", r"/{v:\y}"] {
        assert!(bad.parse::<RouteTemplate>().is_err(), "{bad}");
    }
}

#[test]
fn credentials_hide_from_debug() {
    assert!(!format!("{:?}", Credential::from("hunter2")).contains("hunter2"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn durations_add_up(hours in 0_i64..1000, millis in 0_i64..100_000, noise in "[-+0-9.nuµmsh]{0,60}") {
        let parsed: GoDuration = format!("{hours}h{millis}ms").parse().unwrap();
        prop_assert_eq!(parsed.as_nanos(), (hours * 3_600_000 + millis) * 1_000_000);
        if let Ok(parsed) = noise.parse::<GoDuration>() {
            prop_assert!(noise.starts_with('-') || parsed.as_nanos() >= 0);
        }
    }

    #[test]
    fn image_parts_rejoin(text in "[a-zé0-9:/@.-]{0,40}") {
        let image = ImageReference::new(&text);
        let part = |mark: char, part: Option<&str>| part.map(|part| format!("{mark}{part}")).unwrap_or_default();
        prop_assert_eq!(format!("{}{}{}", image.repository(), part(':', image.tag()), part('@', image.digest())), text.clone());
    }

    #[test]
    fn a_matching_path_has_every_variable(text in "(/\\{v:)?[/a{}:é*+()\\[\\]|.\\\\Qpd^-]{0,12}\\}?", path in "[/aé]{0,6}") {
        if let Ok(template) = text.parse::<RouteTemplate>() && let Some(parameters) = template.parameters_of(&path) {
            prop_assert_eq!(parameters.len(), template.variables().len());
        }
    }
}

#[test]
fn quantities_are_read_as_kubernetes_reads_them() {
    for (text, amount) in [
        ("500m", 0.5),
        ("1.5Ki", 1536.0),
        ("2k", 2000.0),
        ("1e3", 1000.0),
        ("1E+3", 1000.0),
        ("1E", 1e18),
        (".5", 0.5),
        ("+1", 1.0),
        ("-1.", -1.0),
        ("0Mi", 0.0),
    ] {
        assert_eq!(crate::parse_quantity(text), Some(amount), "{text}");
    }
    for text in [
        "", ".", "1GB", "1K", "1ki", "m", "1e", "1e1.5", "--1", "1.2.3", "inf", "1 ", "1é",
    ] {
        assert_eq!(crate::parse_quantity(text), None, "{text}");
    }
}

#[test]
fn a_files_name_cannot_forge_a_line_or_steer_a_terminal() {
    let name = "a\nerror: forged\u{1b}[2J";
    let finding = crate::Diagnostic::error("a-code", name)
        .with_file(name)
        .with_help(name);
    let error = crate::Error::new(crate::ErrorKind::Io, name).with_help(name);
    let shown = error.with_diagnostics([finding]).to_string();
    assert_eq!(shown.lines().count(), 3, "{shown}");
    assert_eq!(
        shown.matches(r"a\nerror: forged\u{1b}[2J").count(),
        5,
        "{shown}"
    );
}
