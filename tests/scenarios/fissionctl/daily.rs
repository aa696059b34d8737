//! A project with no stages, and a single function.

use std::fs;

use serde_json::json;

use super::{Desk, TELLER, column};
use crate::support::TestCluster;

fn project(functions: &str) -> String {
    format!("version = 1\nname = 'shop'\n[defaults]\nimage = '{TELLER}'\n{functions}")
}

#[tokio::test]
async fn a_new_project_is_deployed_called_edited_rolled_back_and_destroyed() {
    let desk = Desk::new().await;
    let init = || desk.command("init . --language shell").output();
    assert!(init().await.unwrap().status.success());
    desk.write("hello/main.sh", "echo one");
    assert_eq!(init().await.unwrap().status.code(), Some(1));

    assert_eq!(desk.expect(3, "plan --exit-code").await["idle_pods"], 3);
    desk.run("deploy --message first").await;
    desk.run("plan --exit-code").await;
    assert_eq!(desk.run("invoke hello").await["response"]["body"], "one\n");
    let listed = &desk.run("list").await["functions"][0];
    assert_eq!(
        [&listed["name"], &listed["status"], &listed["routes"]],
        [&json!("hello"), &json!("ready"), &json!(["GET /hello"])]
    );
    assert!(
        desk.expect(1, "status helo")
            .await
            .to_string()
            .contains("`hello`")
    );

    desk.write("hello/main.sh", "echo two")
        .run("deploy --message second")
        .await;
    desk.run("deploy --message nothing").await;
    assert_eq!(
        column(&desk.run("history").await["revisions"], "message"),
        ["second", "first"]
    );
    fs::remove_dir_all(desk.folder.path().join("hello")).unwrap();
    desk.run("rollback").await;
    assert_eq!(desk.at("/hello").await, "one");
    desk.expect(1, "rollback").await;

    desk.run("destroy").await;
    assert_eq!(object_count(&desk.cluster).await, 0);
}

pub(super) async fn object_count(cluster: &TestCluster) -> usize {
    let mut count = 0;
    for kind in fission_sdk::types::Kind::all()
        .iter()
        .filter(|kind| kind.since() <= cluster.release && kind.is_namespaced())
    {
        count += cluster.fission.objects(*kind).await.unwrap().len();
    }
    count
}

#[tokio::test]
async fn code_variables_routes_and_functions_return_together() {
    let desk = Desk::new().await;
    let api = |value, path| {
        format!("[functions.api]\ncode = 'api'\nvariables.V = '{value}'\nroutes = ['{path}']\n")
    };
    let first = api("a", "/a") + "[functions.job]\ncode = 'job'\nroutes = ['/job']";
    desk.write("api", "one")
        .write("job", "job")
        .write("fission.toml", project(&first));
    desk.run("deploy").await;
    desk.write("fission.toml", project(&api("hush", "/b")));
    let plan = desk.run("plan").await.to_string();
    assert!(plan.contains("env.V") && !plan.contains("hush"), "{plan}");
    // More deploys than a function keeps packages for.
    for code in ["two", "three", "four", "five"] {
        desk.write("api", code).run("deploy").await;
    }
    let state = async || {
        [
            desk.at("/a").await,
            desk.at("/b").await,
            desk.at("/job").await,
        ]
    };
    assert_eq!(state().await, ["404", "five hush", "404"]);

    fs::remove_file(desk.folder.path().join("fission.toml")).unwrap();
    desk.run("rollback --project shop --to 1").await;
    assert_eq!(state().await, ["one a", "404", "job -"]);
    desk.run("rollback --project shop --to 4").await;
    desk.run("rollback --project shop").await;
    assert_eq!(state().await, ["404", "three hush", "404"]);
    assert_eq!(
        column(
            &desk.run("history --project shop").await["revisions"],
            "number"
        ),
        [8, 7, 6, 5, 4, 3, 2, 1]
    );
}

#[tokio::test]
async fn a_single_function_has_a_history_too() {
    let desk = Desk::new().await;
    desk.write("shop", "one")
        .run(&format!(
            "deploy shop --image {TELLER} --set V=a --route /a -m first"
        ))
        .await;
    desk.write("shop", "two")
        .run("deploy shop --set V=b --route /b -m second")
        .await;
    desk.run("deploy shop --set V=c -m third").await;
    desk.run("restart shop").await;
    assert_eq!(
        column(&desk.run("history shop").await["revisions"], "message"),
        ["third", "second", "first"]
    );
    for expected in [["404", "two b"], ["one a", "404"]] {
        desk.run("rollback shop").await;
        assert_eq!([desk.at("/a").await, desk.at("/b").await], expected);
    }
    desk.run("rollback --name shop --to 3").await;
    assert_eq!(desk.at("/b").await, "two c");
}

#[tokio::test]
async fn calls_take_any_bytes_and_show_in_the_log() {
    let desk = Desk::new().await;
    let functions = "[functions.api]\ncode = 'api'\nroutes = ['GET,PUT /items/{id}']\n[functions.job]\ncode = 'api'\nschedules = ['@yearly']";
    desk.write("api", "one")
        .write("fission.toml", project(functions))
        .run("deploy")
        .await;

    let bytes = [0xff, 0, b'\n'];
    assert_eq!(
        desk.output("invoke api --path /items/7 --data @-", &bytes)
            .await
            .stdout,
        bytes
    );
    assert!(
        desk.expect(1, "invoke api --path /other")
            .await
            .to_string()
            .contains("GET,PUT /items/{id}")
    );
    desk.run("invoke job --schedule").await;
    let lines = &desk.run("logs --since 5m").await["lines"];
    let calls = lines
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["text"].as_str().unwrap().starts_with("called"));
    let calls = Vec::from_iter(calls.map(|it| [&it["function"], &it["text"]]));
    assert_eq!(calls, [["api", "called by PUT"], ["job", "called by POST"]]);
    assert_eq!(
        column(&desk.run("logs job --tail 1").await["lines"], "text"),
        ["called by POST"]
    );
    let next = &desk.run("status job").await["next_runs"][0];
    assert!(
        next.as_str().unwrap().ends_with("-01-01T00:00:00Z"),
        "{next}"
    );
}

#[tokio::test]
async fn a_markdown_plan_keeps_a_files_name_as_text() {
    let desk = Desk::new().await;
    desk.write("shop/main.sh", "echo hi").write("shop/```", "");
    let output = desk.output("plan shop --format markdown", b"").await;
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        text.contains("\n````diff\n+ create") && text.ends_with("\n````\n"),
        "{text}"
    );
}

#[tokio::test]
#[ignore = "needs python3 with pip, and npm"]
async fn local_dependencies_are_installed_once_for_each_list() {
    let desk = Desk::new().await;
    let wheel = |version: &str| {
        let info = |file| format!("greeting-{version}.dist-info/{file}");
        let files = [
            ("greeting.py".into(), format!("WORD = 'wheel {version}'\n")),
            (
                info("METADATA"),
                format!("Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n"),
            ),
            (
                info("WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into(),
            ),
            (info("RECORD"), String::new()),
        ];
        let bytes = fission_sdk::Code::files(files)
            .scan()
            .unwrap()
            .pack()
            .unwrap()
            .to_bytes()
            .unwrap();
        desk.write(
            &format!("wheels/greeting-{version}-py3-none-any.whl"),
            bytes,
        );
    };
    ["1", "2"].into_iter().for_each(wheel);
    let list = |version| format!("--no-index\n--find-links ../wheels\ngreeting=={version}\n");
    let file = "version = 1\nname = 'shop'\ndefaults.dependencies = 'local'\n\
        functions.py = { code = 'py', routes = ['/py'] }\nfunctions.js = { code = 'js', routes = ['/js'] }";
    desk.write("fission.toml", file)
        .write(
            "py/main.py",
            "import greeting\ndef main():\n    return greeting.WORD\n",
        )
        .write("py/requirements.txt", list(1))
        .write(
            "word/package.json",
            r#"{"name": "word", "version": "1.0.0"}"#,
        )
        .write("word/index.js", "module.exports = 'npm';")
        .write("js/.npmrc", "offline=true\nupdate-notifier=false\n")
        .write(
            "js/package.json",
            r#"{"dependencies": {"word": "file:../word"}}"#,
        )
        .write(
            "js/index.js",
            "module.exports = async () => ({ status: 200, body: require('word') });",
        );
    desk.run("deploy").await;
    assert_eq!(
        [desk.at("/py").await, desk.at("/js").await],
        ["wheel 1", "npm"]
    );

    // With no installer to be found, only what is installed already can be used.
    desk.write(
        "py/main.py",
        "import greeting\ndef main():\n    return greeting.WORD + '!'\n",
    );
    let mut render = desk.command("deploy --render");
    assert!(
        render
            .env("PATH", "")
            .output()
            .await
            .unwrap()
            .status
            .success()
    );
    desk.write("py/requirements.txt", list(2));
    assert!(!render.output().await.unwrap().status.success());
    desk.run("deploy").await;
    assert_eq!(desk.at("/py").await, "wheel 2!");
}
