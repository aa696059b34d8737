//! The runtimes' contracts.

use fission_types::Release;
use futures::{StreamExt as _, stream};
use reqwest::Method;
use serde_json::json;

use super::support::*;
use crate::Sandbox;

#[tokio::test]
async fn a_shell_function_answers_on_every_release() {
    for release in Release::all() {
        let bench = Bench::new(*release).await;
        bench
            .deploy(
                "echo",
                SHELL,
                "read -r line; echo \"$REQUEST_METHOD $REQUEST_URI $line\"",
                "",
            )
            .await;
        assert_eq!(
            bench.call("echo").await.brief(),
            (200, "GET / \n"),
            "{release}"
        );
        let reply =
            send(bench.signed(Method::POST, "/fission-function/echo/a?b=c", b"hi\n".into())).await;
        assert_eq!(reply.brief(), (200, "POST /a?b=c hi\n"), "{release}");
    }
}

#[tokio::test]
async fn a_shell_function_gets_neither_variables_nor_a_path() {
    let bench = Bench::new(Release::V1_27).await;
    let mut environment = environment("bare", SHELL);
    environment.put(
        "/spec/runtime/container",
        json!({"name": "bare", "env": [{"name": "COLOUR", "value": "red"}]}),
    );
    bench
        .deploy_with(environment, "echo \"[$COLOUR]\"", |_| {})
        .await;
    assert_eq!(bench.call("bare").await.text, "[]\n");
    bench
        .deploy(
            "date",
            SHELL,
            zipped(&[("bin/run.sh", "date")]),
            "bin/run.sh",
        )
        .await;
    assert_eq!(bench.call("date").await.status, 500);
    assert!(bench.log("date", "date").await.contains("not found"));
}

const PYTHON_HANDLER: &str = r#"
import os
from flask import request
from helper import GREETING

def run():
    if request.path == "/stream":
        return (piece for piece in ["a", "b"])
    if request.path == "/none":
        return None
    print("called")
    body = {"json": request.get_json(), "q": request.args.get("q"), "h": request.headers["x-test"]}
    return {**body, "colour": os.environ["COLOUR"], "greeting": GREETING}, 201, {"X-Reply": "yes"}
"#;

#[tokio::test]
#[ignore = "needs python3 with Flask"]
async fn python_serves_alike_with_flask_and_with_the_stand_in() {
    // Without Flask, the sandbox would use the stand-in both times.
    let import = std::process::Command::new("python3")
        .args(["-c", "import flask"])
        .status();
    assert!(import.unwrap().success(), "Flask is not installed");
    for uses_flask in [true, false] {
        let bench = Bench::start(Sandbox::builder().with_flask(uses_flask)).await;
        let mut environment = environment("py", PYTHON);
        environment.put(
            "/spec/runtime/podspec/containers",
            json!([{"name": "py", "env": [{"name": "COLOUR", "value": "red"}]}]),
        );
        let code = zipped(&[
            ("shop/api.py", PYTHON_HANDLER),
            ("helper.py", "GREETING = 'hé'"),
        ]);
        bench
            .deploy_with(environment, code, |function| {
                function.put("/spec/package/functionName", "shop.api.run")
            })
            .await;
        assert_eq!(bench.call("py/stream").await.brief(), (200, "ab"));
        assert_eq!(bench.call("py/none").await.status, 500);
        let request = |method| bench.signed(method, "/fission-function/py?q=1", b"[2]".into());
        let reply = send(
            request(Method::POST)
                .header("x-test", "3")
                .header("content-type", "application/json"),
        )
        .await;
        assert_eq!(
            reply.json(),
            json!({"json": [2], "q": "1", "h": "3", "colour": "red", "greeting": "hé"})
        );
        assert_eq!(
            (reply.status, reply.headers["x-reply"].as_bytes()),
            (201, &b"yes"[..])
        );
        assert_eq!(send(request(Method::PATCH)).await.status, 405);
        bench.until_logged("py", "called\n").await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn node_loads_and_calls_as_its_image_does() {
    let bench = Bench::new(Release::V1_27).await;
    let modules = zipped(&[
        ("lib/api.js", "exports.run = require('./other')"),
        (
            "lib/other.js",
            "module.exports = (c) => ({status: 200, body: 'zip'})",
        ),
    ]);
    let cases: [(&str, &[u8], &str, &str); 8] = [
        ("common", b"module.exports = async (c) => ({status: 200, body: c.request.query})", "", r#"{"q":"1"}"#),
        ("esm", b"await 0; export const run = (c, done) => done(200, c.request.get('X-Fission-Function-Name'))", "any.run", "esm"),
        ("direct", b"module.exports = (c) => { c.response.status(200).json([1]) }", "", "[1]"),
        ("archive", &modules, "lib/api.run", "zip"),
        ("stream", b"module.exports = () => ({status: 200, body: require('stream').Readable.from(['a', 'b'])})", "", "ab"),
        ("stray", b"module.exports = (c, done) => { Promise.reject(new Error()); setTimeout(done, 1, 200, 'alive') }", "", "alive"),
        ("arity", b"module.exports = (...all) => ({status: 200, body: all})", "", "[]"),
        ("linked", b"module.exports = (c, _) => c.request.res.type('text').sendStatus(200)", "", "OK"),
    ];
    for (name, code, entry_point, expected) in cases {
        bench.deploy(name, NODE, code, entry_point).await;
        assert_eq!(
            bench.call(&format!("{name}?q=1")).await.brief(),
            (200, expected)
        );
    }
    let silent = "module.exports = () => 'no status'";
    bench
        .deploy_with(environment("silent", NODE), silent, |function| {
            function.put("/spec/functionTimeout", 1)
        })
        .await;
    let timed_out = async || {
        (bench.call("silent").await.json().text("/reason") == "function_error").then_some(())
    };
    eventually(
        "a reply without a status hangs until the timeout",
        timed_out,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs python3"]
async fn python_calls_run_on_the_thread_that_loaded_the_code() {
    let code = "import threading\nfrom flask import current_app\nlog = current_app.logger\nloader = threading.get_ident()\ndef main(): return str(threading.get_ident() == loader)";
    for uses_flask in [true, false] {
        let bench = Bench::start(Sandbox::builder().with_flask(uses_flask)).await;
        bench.deploy("py", PYTHON, code, "").await;
        for _ in 0..20 {
            assert_eq!(bench.call("py").await.brief(), (200, "True"));
        }
    }
}

const FLASK_HABITS: &str = r#"
import datetime, http
from flask import Response, abort, g, redirect, request

def main():
    g.habit = request.values.get("habit")
    return {
        "key": lambda: request.args["absent"],
        "date": lambda: [datetime.date(2020, 1, 2)],
        "abort": lambda: abort(redirect("/there")),
        "status": lambda: Response(None, http.HTTPStatus.ACCEPTED, None),
        "tuple": lambda: ("alone",),
        "gap": lambda: str(request.accept_languages),
    }[g.habit]()
"#;

#[tokio::test]
#[ignore = "needs python3"]
async fn the_stand_in_for_flask_answers_as_flask_or_names_its_gap() {
    let bench = Bench::start(Sandbox::builder().with_flask(false)).await;
    bench.deploy("py", PYTHON, FLASK_HABITS, "").await;
    assert_eq!(
        bench.call("py?habit=date").await.json(),
        json!(["Thu, 02 Jan 2020 00:00:00 GMT"])
    );
    for (habit, status) in [
        ("key", 400),
        ("abort", 302),
        ("status", 202),
        ("tuple", 500),
        ("gap", 500),
    ] {
        let reply = bench.call(&format!("py?habit={habit}")).await;
        assert_eq!(reply.status, status, "{habit}");
    }
    bench
        .until_logged("py", "stand-in for Flask has no Request.accept_languages")
        .await;
    bench
        .deploy("lack", PYTHON, "import absent_package", "")
        .await;
    assert_eq!(bench.call("lack").await.status, 500);
    bench
        .until_logged("lack", "the sandbox runs your Python")
        .await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn node_parses_the_bodies_that_express_does_and_leaves_the_rest() {
    let bench = Bench::new(Release::V1_27).await;
    let code = "module.exports = async ({request}) => ({status: 200, body: [request.body, await require('stream/consumers').text(request)]})";
    bench.deploy("js", NODE, code, "").await;
    bench.call("js").await;
    for (content_type, body, expected) in [
        (
            "application/json; charset=utf-8",
            "[1]",
            (200, r#"[[1],""]"#),
        ),
        ("application/json", "1", (400, "Bad Request")),
        ("Text/Plain", "a", (200, r#"["a",""]"#)),
        ("image/png", "a", (200, r#"[null,"a"]"#)),
    ] {
        let request = bench.signed(Method::POST, "/fission-function/js", body.into());
        let reply = send(request.header("content-type", content_type)).await;
        assert_eq!(reply.brief(), expected, "{content_type}");
    }
}

#[tokio::test]
#[ignore = "needs /bin/bash"]
async fn a_shell_function_may_use_what_busybox_has_beyond_posix() {
    let bench = Bench::new(Release::V1_27).await;
    let script = "function say { echo -e \"$1\"; }; [[ a == a ]] && say 'a\\tb'";
    bench.deploy("sh", SHELL, script, "").await;
    assert_eq!(bench.call("sh").await.brief(), (200, "a\tb\n"));
}

#[tokio::test]
#[ignore = "needs python3 and node"]
async fn a_load_error_reaches_the_log_and_not_the_caller() {
    let bench = Bench::new(Release::V1_27).await;
    for (program, image, code) in [
        ("python3", PYTHON, "def main(:"),
        ("node", NODE, "module.exports = ("),
    ] {
        bench.deploy(program, image, code, "").await;
        let reply = bench.call(program).await;
        assert_eq!(
            (reply.status, reply.json().text("/reason")),
            (500, "specialization_failed")
        );
        assert!(bench.log(program, program).await.contains("SyntaxError"));
        assert!(bench.log(program, "fetcher").await.contains("SyntaxError"));
    }
}

#[tokio::test]
async fn another_image_needs_a_registered_runtime() {
    let bench = Bench::new(Release::V1_27).await;
    bench
        .deploy("ruby", "ghcr.io/fission/ruby-env", "code", "handler")
        .await;
    let reply = bench.call("ruby").await;
    assert!(
        reply.status == 501 && reply.text.contains("ruby-env"),
        "{reply:?}"
    );
    bench.sandbox.register_runtime("go-env", |call| async move {
        let code = std::fs::read_to_string(call.code().unwrap()).unwrap();
        http::Response::new(format!("{} in {code}", call.entry_point().unwrap()))
    });
    bench
        .deploy("go", "ghcr.io/fission/go-env:1.0", "plugin", "Handler")
        .await;
    assert_eq!(bench.call("go").await.text, "Handler in plugin");
}

#[tokio::test]
async fn nine_hundred_calls_at_ninety_at_a_time_all_succeed() {
    call_nine_hundred_times(SHELL, "printf ok").await;
}

#[tokio::test]
#[ignore = "needs python3 and node"]
async fn python_and_node_take_as_many() {
    call_nine_hundred_times(PYTHON, "def main(): return 'ok'").await;
    call_nine_hundred_times(NODE, "module.exports = () => ({status: 200, body: 'ok'})").await;
}

async fn call_nine_hundred_times(image: &str, code: &str) {
    let bench = Bench::new(Release::V1_27).await;
    bench.deploy("busy", image, code, "").await;
    let replies: Vec<_> = stream::iter(0..900)
        .map(|_| bench.call("busy"))
        .buffer_unordered(90)
        .collect()
        .await;
    let succeeded = replies.iter().filter(|reply| reply.brief() == (200, "ok"));
    assert_eq!(succeeded.count(), 900, "{image}");
}
