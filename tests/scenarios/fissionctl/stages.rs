//! Stages that share a namespace, and their Secrets.

use std::time::{Duration, SystemTime};

use super::daily::object_count;
use super::{Desk, TELLER, column};

async fn desk() -> Desk {
    let desk = Desk::new().await;
    let file = format!(
        "version = 1
        name = 'shop'
        functions.api = {{ code = 'api', image = '{TELLER}', routes = ['/items'], secret_variables.V = 'shop/key' }}
        stages.test.route_prefix = '/test'
        stages.live = {{ secret_names.shop = 'shop-live', protected = true }}
        stages.far.context = 'prod'
        stages.'pr-*' = {{ route_prefix = '/${{stage}}', expires = '3d' }}"
    );
    desk.write("fission.toml", file).write("api", "one");
    desk
}

async fn set(desk: &Desk, stage: &str, value: &str) {
    let output = desk
        .output(
            &format!("secret set shop key --stage {stage}"),
            value.as_bytes(),
        )
        .await;
    assert!(
        output.status.success() && !format!("{output:?}").contains(value.trim()),
        "{output:?}"
    );
}

#[tokio::test]
async fn two_stages_have_their_own_secrets_and_go_one_at_a_time() {
    let desk = desk().await;
    assert!(
        desk.expect(1, "deploy --stage test")
            .await
            .to_string()
            .contains("missing-secret")
    );
    for (stage, value) in [("test", "trial-1\n"), ("live", "real-1")] {
        set(&desk, stage, value).await;
        desk.run(&format!("deploy --stage {stage}")).await;
    }
    set(&desk, "live", "real-2").await;
    let state = async || [desk.at("/test/items").await, desk.at("/items").await];
    assert_eq!(state().await, ["one trial-1", "one real-2"]);
    desk.run("plan --exit-code --stage live").await;
    assert_eq!(
        column(&desk.run("list --stage test").await["functions"], "name"),
        ["api"]
    );
    assert_eq!(
        desk.run("invoke api --path /items --stage test").await["response"]["body"],
        "one trial-1"
    );

    desk.expect(1, "destroy --stage live").await;
    desk.run("destroy --stage test").await;
    assert_eq!(state().await, ["404", "one real-2"]);
    desk.run("restart --stage live").await;
    desk.run("destroy --stage live --yes").await;
    assert_eq!(object_count(&desk.cluster).await, 0);
}

#[tokio::test]
async fn no_job_passes_on_a_sandbox_or_on_the_wrong_cluster() {
    let desk = desk().await;
    for arguments in [
        "deploy --stage test",
        "plan --stage test",
        "list --stage test",
        "history --stage test",
        "deploy",
    ] {
        let output = desk.command(arguments).output().await.unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}: {output:?}");
    }
    for arguments in [
        "deploy --stage far",
        "deploy --stage far --context sandbox",
        "destroy --stage far",
    ] {
        assert!(desk.expect(1, arguments).await.to_string().contains("prod"));
    }
    assert_eq!(object_count(&desk.cluster).await, 0);
}

#[tokio::test]
async fn a_preview_whose_time_is_up_goes_with_the_next_deploy() {
    let desk = desk().await;
    set(&desk, "test", "trial").await;
    desk.run("deploy --stage pr-1").await;
    desk.run("plan --exit-code --stage pr-1").await;
    let (function, one_stage) = (
        desk.cluster.fission.function("shop-pr-1-api"),
        object_count(&desk.cluster).await,
    );
    let left = function
        .describe()
        .await
        .unwrap()
        .expires_at
        .unwrap()
        .duration_since(SystemTime::now());
    assert!(left.unwrap() > Duration::from_secs(71 * 3600));

    function.set_expiry(Some(SystemTime::now())).await.unwrap();
    desk.run("deploy --stage pr-2").await;
    assert_eq!(
        [desk.at("/pr-1/items").await, desk.at("/pr-2/items").await],
        ["404", "one trial"]
    );
    assert_eq!(object_count(&desk.cluster).await, one_stage);
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_value_that_the_code_cannot_start_with_is_taken_back() {
    let desk = Desk::new().await;
    let file = "version = 1\nname = 'shop'\nstages.test = {}\nfunctions.api = { code = 'api.py', routes = ['/n'], secret_variables.V = 'shop/key' }";
    desk.write("fission.toml", file).write(
        "api.py",
        "import os\nn = int(os.environ['V'])\ndef main():\n    return str(n)\n",
    );
    set(&desk, "test", "4242424242").await;
    desk.run("deploy --stage test").await;
    let output = desk
        .output("secret set shop key --stage test", b"word")
        .await;
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    desk.run("restart --stage test").await;
    assert_eq!(desk.at("/n").await, "4242424242");
}

fn shop(rest: &str) -> String {
    format!("version = 1\nname = 'shop'\ndefaults = {{ code = 'api', image = '{TELLER}' }}\n{rest}")
}

#[tokio::test]
async fn an_edit_of_the_routes_writes_only_those_that_differ() {
    let desk = Desk::new().await;
    for (routes, expected) in [
        ("'/a', '/b', '/c'", ["create"; 3].as_slice()),
        ("'/new', '/a', '/b', '/c'", &["create"]),
        ("'/c', '/new', '/b'", &["delete"]),
        (
            "'/moved', 'PUT,GET /b', '/c', '/new'",
            &["create", "update"],
        ),
    ] {
        let file = shop(&format!("functions.api.routes = [{routes}]"));
        let report = desk
            .write("api", "one")
            .write("fission.toml", file)
            .run("deploy")
            .await;
        let changes = report["changes"].as_array().unwrap().iter();
        let written =
            changes.filter(|it| it["kind"] == "HTTPTrigger" && it["action"] != "unchanged");
        let mut actions = Vec::from_iter(written.map(|it| it["action"].as_str().unwrap()));
        actions.sort_unstable();
        assert_eq!(actions, expected, "{routes}");
        desk.run("plan --exit-code").await;
    }
    desk.run("rollback --to 2").await;
    for (path, expected) in [("/a", "one -"), ("/new", "one -"), ("/moved", "404")] {
        assert_eq!(desk.at(path).await, expected);
    }
}

#[tokio::test]
async fn a_secret_that_fails_the_health_check_or_is_misspelt_is_not_set() {
    let desk = Desk::new().await;
    desk.cluster
        .sandbox()
        .register_runtime("example.com/picky", async |call| {
            let value = call.variables()["V"].clone();
            let status = if value == "wrong" { 500 } else { 200 };
            http::Response::builder()
                .status(status)
                .body(value.into_bytes())
                .unwrap()
        });
    let file = "functions.api = { image = 'example.com/picky', routes = ['/a'], secret_variables.V = 'shop/key', health_check = {} }\nstages.live = {}";
    desk.write("api", "one").write("fission.toml", shop(file));
    set(&desk, "live", "right").await;
    desk.run("deploy --stage live").await;
    for names in ["shop key", "shop kye", "shpo key"] {
        let output = desk
            .output(&format!("secret set {names} --stage live"), b"wrong")
            .await;
        assert_eq!(output.status.code(), Some(1), "{output:?}");
    }
    desk.run("restart --stage live").await;
    assert_eq!(desk.at("/a").await, "right");
}

#[tokio::test]
async fn a_function_that_shares_a_pool_is_rolled_back_with_its_variables() {
    let desk = Desk::new().await;
    desk.write("api", "a");
    for (code, value) in [("one", "old"), ("two", "new")] {
        let functions = format!(
            "functions.a = {{ routes = ['/a'], variables.V = '{value}' }}
            functions.b = {{ code = 'b', routes = ['/b'], variables.V = '{value}' }}"
        );
        desk.write("b", code)
            .write("fission.toml", shop(&functions))
            .run("deploy")
            .await;
    }
    desk.run("rollback --name shop-b").await;
    assert_eq!(
        [desk.at("/a").await, desk.at("/b").await],
        ["a new", "one old"]
    );
}

#[tokio::test]
async fn what_was_deployed_before_the_file_had_stages_is_named_and_can_be_destroyed() {
    let desk = Desk::new().await;
    let api = "functions.api.routes = ['/a']";
    desk.write("api", "one")
        .write("fission.toml", shop(api))
        .run("deploy")
        .await;
    desk.expect(2, "deploy api").await;
    desk.write("fission.toml", shop(&format!("{api}\nstages.live = {{}}")));
    let refusal = desk.expect(1, "deploy --stage live").await;
    assert!(
        refusal.to_string().contains("belongs to the project"),
        "{refusal}"
    );
    desk.expect(2, "destroy --project shop").await;
    desk.run("destroy --project shop --yes").await;
    assert_eq!(object_count(&desk.cluster).await, 0);
}
