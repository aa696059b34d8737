//! The command line, the tenants file, and stopping.

use std::ffi::OsStr;
use std::path::Path;

use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Release;
use serde_json::json;

use crate::support::{Console, TIMEOUT, TOKEN, file_with, program};

/// The first format of the tenants file. It must read the same in every later release.
const FROZEN_TENANTS: &str = "version: 1
tenants:
  - token: first-token
    namespace: shop
    prefix: /teams/shop
  - token: 12345
    namespace: shop
    route_prefix: teams/shop/
  - token: third-token
    namespace: blog
reserved_secrets: [vault]
";

async fn refusal(arguments: &[impl AsRef<OsStr>]) -> (Option<i32>, String) {
    let running = program().args(["--port", "0"]).args(arguments).output();
    let output = tokio::time::timeout(TIMEOUT, running)
        .await
        .unwrap()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[tokio::test]
async fn with_no_target_it_opens_on_samples_and_prints_a_login_link() {
    let console = Console::start(program().env("KUBECONFIG", "/nonexistent")).await;
    let token = console.link.split_once("#token=").unwrap().1;
    assert_eq!(token.len(), 48);
    let api = console.api(token);
    assert_eq!(
        api.names("functions").await,
        ["sample-echo", "sample-greeting", "sample-shell"]
    );
    assert_eq!(
        api.answer("sample-shell").await,
        "Hello from a shell script."
    );
}

#[tokio::test]
async fn the_first_format_of_the_tenants_file_reads() {
    let windows_style = format!("\u{feff}{}", FROZEN_TENANTS.replace('\n', "\r\n"));
    for text in [FROZEN_TENANTS, &windows_style] {
        let file = file_with(text);
        let console = Console::start(program().arg("--tenants").arg(file.path())).await;
        assert!(!console.link.contains("token"));
        for (token, expected) in [
            ("first-token", ["shop", "/teams/shop"]),
            ("12345", ["shop", "/teams/shop"]),
            ("third-token", ["blog", "/blog"]),
        ] {
            let session = console.api(token).get("session").await.expect(200);
            assert_eq!([&session["namespace"], &session["prefix"]], expected);
        }
        assert_eq!(
            console.api("12345").create("cart", "hi").await["route"],
            "/teams/shop/cart"
        );
    }
}

#[tokio::test]
async fn a_faulty_tenants_file_is_refused_without_showing_a_token() {
    let tenant = |token: &str, namespace: &str, prefix: &str| json!({"token": token, "namespace": namespace, "prefix": prefix});
    let beside_first =
        |second| json!({"tenants": [tenant("hush-1", "one", "/one"), second]}).to_string();
    for (text, expected) in [
        (beside_first(tenant("hush-1", "two", "/two")), "same token"),
        (
            beside_first(tenant("hush-2", "two", "/one")),
            "contains the other",
        ),
        (
            beside_first(tenant("hush-2", "two", "/one/deeper")),
            "contains the other",
        ),
        (
            beside_first(tenant("hush-2", "one", "/two")),
            "two prefixes",
        ),
        (beside_first(tenant("hush-2", "two", "/")), "prefix must"),
        (
            beside_first(tenant("hush-2", "two", "/{any}")),
            "prefix must",
        ),
        (
            beside_first(tenant("hush-2", "two", "/two/../one")),
            "prefix must",
        ),
        (
            beside_first(tenant("hush-2", "two", "/%6fne")),
            "prefix must",
        ),
        (
            beside_first(tenant("hush-2", "two", "/fission-function/one")),
            "router's own",
        ),
        (
            beside_first(tenant("hush-2", "fission", "/two")),
            "Fission's",
        ),
        (beside_first(tenant("hush-2", "Two", "/two")), "DNS label"),
        (beside_first(tenant("", "two", "/two")), "token must"),
        (
            beside_first(tenant(TOKEN, "two", "/two")),
            "operator's token",
        ),
        ("version: 2\ngroups: []".to_owned(), "version 2"),
        ("tenants: []".to_owned(), "no tenant"),
        ("tenants:\n  - hush-1: one".to_owned(), "line 2"),
        ("tenants: [{token: hush-1".to_owned(), "line 1"),
        ("tenants:\n\t- token: hush-1".to_owned(), "tab"),
        (
            "tenants: [{token: hush-1}]".to_owned(),
            "`namespace` is missing",
        ),
        (
            "tenants: [{token: hush-1, Namespace: one}]".to_owned(),
            "`namespace`, `prefix`",
        ),
    ] {
        let file = file_with(&text);
        let (status, message) =
            refusal(&["--token", TOKEN, "--tenants", file.path().to_str().unwrap()]).await;
        assert!(
            status == Some(1) && message.contains(expected) && !message.contains("hush"),
            "{text}: {message}"
        );
    }
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_a_failure_with_1() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for (arguments, expected_status, expected) in [
        (["--token", ""], 2, "visible ASCII"),
        (["--invoke-timeout", "0s"], 2, "positive duration"),
        (["--max-upload", "0"], 2, "whole number of MiB"),
        (["--listen", &port], 1, "cannot listen on 127.0.0.1:"),
        (["--kubeconfig", "/nonexistent"], 1, "/nonexistent"),
        (["--tenants", "/nonexistent"], 1, "/nonexistent"),
    ] {
        let (status, message) = refusal(&arguments).await;
        assert!(
            status == Some(expected_status) && message.contains(expected),
            "{arguments:?}: {status:?} {message}"
        );
    }
    let from_variable = tokio::time::timeout(TIMEOUT, program().env("PORT", &port).output())
        .await
        .unwrap()
        .unwrap();
    assert!(String::from_utf8_lossy(&from_variable.stderr).contains(&format!("127.0.0.1:{port}")));
}

#[cfg(unix)]
#[tokio::test]
async fn a_stopping_console_undoes_its_writes() {
    use fission_sdk::client::Invocation;
    use fission_sdk::sandbox::Fault;
    use rustix::process::{Pid, Signal, kill_process};

    use crate::support::World;

    let mut world = World::start().await;
    let _open_stream = world.api.follow("events").await;
    world.api.create("hello", "old").await;
    let switch = Fault::hold_reply()
        .on_method("PUT")
        .on_path("functions/hello");
    let held = world.sandbox.inject(switch.times(1));
    let interrupt = async {
        held.reached().await;
        let process = Pid::from_raw(world.console.process.id().unwrap().try_into().unwrap());
        kill_process(process.unwrap(), Signal::TERM).unwrap();
    };
    let update = world
        .api
        .put("functions/hello/code", json!({"code": "echo new"}));
    let (reply, ()) = tokio::join!(update, interrupt);
    assert!(reply.error(503).contains("what it had begun is undone"));
    let exit = tokio::time::timeout(TIMEOUT, world.console.process.wait()).await;
    assert!(exit.unwrap().unwrap().success());
    let router = world.client.router();
    let answer = router.invoke(Invocation::route("/hello")).await.unwrap();
    assert_eq!(answer.text(), "old\n");
    assert_eq!(world.object_count("default").await, 4);
}

#[tokio::test]
async fn tenants_are_refused_where_their_code_would_get_the_routers_token() {
    let sandbox = Sandbox::builder()
        .with_release(Release::V1_22)
        .with_router_login(true);
    let (sandbox, file) = (sandbox.start().await.unwrap(), file_with(FROZEN_TENANTS));
    let files = [sandbox.kubeconfig(), file.path()].map(Path::as_os_str);
    let (status, message) = refusal(&[
        "--kubeconfig".as_ref(),
        files[0],
        "--tenants".as_ref(),
        files[1],
    ])
    .await;
    assert!(
        status == Some(1) && message.contains("router's token"),
        "{message}"
    );
}
