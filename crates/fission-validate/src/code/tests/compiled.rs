use super::*;

#[cfg(feature = "go")]
#[test]
fn go_source_must_offer_a_symbol_of_a_handler_type() {
    let target = target("go", "Handler").with_source(true);
    let cases = [
        ("func Handler(_ web.ResponseWriter, _ *web.Request) {}", ""),
        (
            "type In = *web.Request\nfunc Handler(out web.ResponseWriter, in In) {}",
            "",
        ),
        ("func Handler(in *web.Request) {}", "E handler-signature:3"),
        ("var Other, Handler = 1, web.NotFoundHandler()", ""),
        (
            "type Api struct{ web.Handler }\nfunc (Api) Handler() {}",
            "E entry-point-not-found:1",
        ),
        ("var Handler web.Handler = = 1", "W syntax-error:3"),
    ];
    let source = |text| lone(format!("package main\nimport web \"net/http\"\n{text}"));
    assert_verdicts(
        cases
            .into_iter()
            .map(|(text, expected)| (text.to_owned(), diagnose(&source(text), &target), expected)),
    );
    assert_eq!(
        verdict(&archive(&[("hello/main.go", "package main")]), &target),
        "E build-fails"
    );
}

#[test]
fn a_go_deployment_is_a_plugin() {
    assert_files(
        &target("go", "Handler"),
        &[("\x7FELF", ""), ("package main", "E artifact-not-runnable")],
    );
    assert_archives(
        &target("go", "Handler"),
        &[(
            &[("README", "text"), ("plugin.so", "\x7FELF")],
            "E artifact-not-runnable",
        )],
    );
}

#[test]
fn a_jar_holds_the_class() {
    let jar = archive(&[("io/example/Hello.class", "x")]);
    let kept = |class| target("jvm", class).with_keep_archive(true);
    assert_eq!(verdict(&jar, &kept("io.example.Hello")), "");
    assert_eq!(verdict(&jar, &kept("Hello")), "E entry-point-not-found");
    assert_eq!(verdict(&jar, &kept("")), "E entry-point-empty");
    assert_eq!(
        verdict(&jar, &kept("io.example.Hello").with_source(true)),
        "E build-fails"
    );
}

#[test]
fn rust_runs_a_program_named_handler() {
    assert_archives(
        &target("rust", ""),
        &[
            (&[("server", "\x7FELF")], ""),
            (
                &[("server", "\x7FELF"), ("notes", "text")],
                "E entry-point-file-missing",
            ),
            (&[("main.rs", "fn main() {}")], "E artifact-not-runnable"),
        ],
    );
    assert_archives(
        &target("rust", "hello").with_source(true),
        &[
            (
                &[("Cargo.toml", "[package]"), ("src/main.rs", "1")],
                "E entry-point-file-missing",
            ),
            (
                &[
                    ("Cargo.toml", "[package]"),
                    ("src/bin/hello.rs", "1"),
                    ("src/bin/other.rs", "1"),
                ],
                "",
            ),
        ],
    );
}

#[test]
fn dotnet_1_needs_environment_version_1() {
    let code = lone("public class FissionFunction { public string Execute() => \"ok\"; }");
    assert_eq!(
        verdict(&code, &target("dotnet", "").with_env_version(1)),
        ""
    );
    assert_eq!(
        verdict(&code, &target("dotnet", "")),
        "E environment-version-unsupported"
    );
}
