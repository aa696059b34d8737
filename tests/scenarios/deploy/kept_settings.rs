//! What a later deploy keeps, and which function it takes for its own.

use std::time::{Duration, SystemTime};

use fission_sdk::types::{HttpMethod, Kind};
use fission_sdk::{Code, FunctionDeployment};
use serde_json::json;

use super::command_line::{TELLER, Terminal, set_secret};
use super::fixtures::{SpecProject, echo, echo_code, edit_by_hand};
use crate::support::chosen_release;

#[tokio::test]
async fn flags_change_what_they_name_and_keep_the_rest() {
    let terminal = Terminal::start(chosen_release()).await;
    let (cluster, function) = (&terminal.cluster, terminal.cluster.fission.function("shop"));
    set_secret(cluster, "tls", &[("key", "1")]).await;
    let flags =
        format!("--image {TELLER} --set V=1 --set W=2 --route /cart --method put --method get");
    terminal
        .write("shop", "one")
        .succeed(&format!("shop {flags}"))
        .await;
    let mount = json!([{"namespace": cluster.namespace(), "name": "tls"}]);
    edit_by_hand(cluster, function.id(), "/spec/secrets", mount).await;
    edit_by_hand(cluster, function.id(), "/spec/functionTimeout", json!(7)).await;

    terminal.write("shop", "two").succeed("shop").await;
    assert_eq!(cluster.answer("cart").await, "two 1");
    let again = terminal.succeed("shop --plan").await;
    let changes = again["changes"].as_array().unwrap();
    assert!(
        changes.iter().all(|it| it["action"] == "unchanged"),
        "{again}"
    );

    terminal.succeed("shop --unset V --route /basket").await;
    assert_eq!(cluster.answer("basket").await, "two -");
    let info = function.describe().await.unwrap();
    assert_eq!(Vec::from_iter(info.variables.keys()), ["W"]);
    assert_eq!(
        info.http_triggers[0].spec.all_methods(),
        [HttpMethod::Put, HttpMethod::Get]
    );
    assert_eq!(info.function.spec.function_timeout, Some(7));
    assert_eq!(info.function.spec.secrets[0].name, "tls");

    set_secret(cluster, "db", &[("key", "1")]).await;
    terminal
        .succeed("shop --unset secret/tls --secret db")
        .await;
    let secrets = function.describe().await.unwrap().function.spec.secrets;
    assert_eq!(Vec::from_iter(secrets.iter().map(|it| &it.name)), ["db"]);
}

#[tokio::test]
async fn an_update_opens_no_route_and_stays_on_its_environment() {
    let terminal = Terminal::start(chosen_release()).await;
    let (cluster, project) = (&terminal.cluster, SpecProject::new(&terminal.cluster));
    cluster
        .fission
        .deploy_project(project.load())
        .await
        .unwrap();
    let job =
        FunctionDeployment::new("job", echo_code("one")).with_environment(cluster.name("shell"));
    let job = cluster.fission.deploy(job).await.unwrap().function;

    let reply = terminal
        .write("job.sh", "printf two")
        .succeed("job.sh --invoke")
        .await;
    let info = job.describe().await.unwrap();
    assert_eq!(
        (&reply["response"]["body"], info.http_triggers.len()),
        (&json!("two"), 0)
    );
    assert_eq!(
        info.function.spec.environment.name(),
        Some(&*cluster.name("shell"))
    );
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_named_entry_point_stays_and_an_inferred_one_follows_the_code() {
    let terminal = Terminal::start(chosen_release()).await;
    let define = |name: &str| format!("def {name}():\n    return '{name}'\n");
    terminal
        .write("shop.sh", "echo shell")
        .succeed("shop.sh")
        .await;
    for name in ["handler", "greet"] {
        terminal
            .write("shop.py", &define(name))
            .succeed("shop.py")
            .await;
        assert_eq!(terminal.cluster.answer("shop").await, name);
    }
    terminal.write("shop.py", &(define("main") + &define("other")));
    terminal.succeed("shop.py --entrypoint shop.other").await;
    terminal
        .write("shop.py", &(define("other") + &define("main")))
        .succeed("shop.py")
        .await;
    assert_eq!(terminal.cluster.answer("shop").await, "other");
    terminal
        .write("shop.py", &define("main"))
        .refuse("shop.py")
        .await;
}

#[tokio::test]
async fn a_name_that_says_nothing_claims_no_function_from_elsewhere() {
    let terminal = Terminal::start(chosen_release()).await;
    for (first, second, name) in [
        ("orders/src", "billing/src", "src"),
        ("x/main.sh", "y/main.sh", "main"),
    ] {
        let file = |path: &str| format!("{path}{}", if name == "src" { "/main.sh" } else { "" });
        terminal
            .write(&file(first), "echo first")
            .succeed(first)
            .await;
        terminal.write(&file(second), "echo second");
        for mode in ["", "--destroy", "--rollback"] {
            assert!(
                terminal
                    .refuse(&format!("{second} {mode}"))
                    .await
                    .contains("not_owned")
            );
        }
        terminal.refuse(&format!("nowhere/{name} --destroy")).await;
        terminal
            .write(&file(first), "echo edited")
            .succeed(&format!("./{first}"))
            .await;
        assert_eq!(terminal.cluster.answer(name).await, "edited");
        terminal.succeed(&format!("{second} --name {name}")).await;
        terminal.succeed(&format!("{second} --destroy")).await;
    }
}

#[tokio::test]
async fn a_function_with_no_record_of_its_origin_is_still_found() {
    let terminal = Terminal::start(chosen_release()).await;
    let cluster = &terminal.cluster;
    cluster.fission.deploy(echo("main", "one")).await.unwrap();
    let (id, marks) = (
        cluster.id(Kind::Function, "main"),
        json!({"fission-sdk/owner": "function/main"}),
    );
    edit_by_hand(cluster, &id, "/metadata/annotations", marks).await;

    terminal.refuse("nowhere/main.sh --destroy").await;
    terminal
        .write("x/main.sh", "echo two")
        .succeed("x/main.sh")
        .await;
    assert_eq!(cluster.answer("main").await, "two");
}

#[tokio::test]
async fn the_sample_replaces_no_other_code() {
    let terminal = Terminal::start(chosen_release()).await;
    terminal
        .write("real.sh", "echo real")
        .succeed("real.sh")
        .await;
    assert!(terminal.refuse("--name real").await.contains("PATH"));
    for _ in 0..2 {
        terminal.succeed("--name free").await;
    }
}

#[tokio::test]
async fn a_deploy_ends_a_lifetime() {
    let terminal = Terminal::start(chosen_release()).await;
    let (cluster, project) = (&terminal.cluster, SpecProject::new(&terminal.cluster));
    terminal.write("single.sh", "echo one");
    let specs = project.set_echo("part", "one").path().display().to_string();
    for (name, path) in [("single", "single.sh"), ("part", &specs)] {
        terminal.succeed(path).await;
        let function = cluster.fission.function(name);
        let soon = SystemTime::now() + Duration::from_secs(3600);
        function.set_expiry(Some(soon)).await.unwrap();
        terminal.succeed(path).await;
        assert_eq!(
            function.describe().await.unwrap().expires_at,
            None,
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_rollback_returns_to_a_state_that_ran() {
    let terminal = Terminal::start(chosen_release()).await;
    let cluster = &terminal.cluster;
    terminal
        .write("shop", "one")
        .succeed(&format!("shop --image {TELLER} --set V=old"))
        .await;
    terminal
        .write("shop", "two")
        .succeed(&format!("shop --image {TELLER}:2 --set V=new"))
        .await;
    terminal.succeed("shop --rollback").await;
    assert_eq!(cluster.answer("shop").await, "one old");
    let info = cluster.fission.function("shop").describe().await.unwrap();
    assert_eq!(info.environment.unwrap().spec.runtime.image, TELLER);
}

#[tokio::test]
async fn a_flag_that_would_have_no_effect_is_wrong_usage() {
    let terminal = Terminal::start(chosen_release()).await;
    for flags in [
        "--rollback --set V=1",
        "--rollback --image other",
        "--rollback --prune",
        "--destroy --route /other",
        "--destroy --adopt Function/shop",
        "--render --health-check",
        "--ignore-not-found",
        "--fission v1.22.0",
        "--set V=1 --unset V",
    ] {
        let (status, json) = terminal
            .write("shop.sh", "echo hi")
            .run(&format!("shop.sh {flags}"))
            .await;
        assert_eq!(status, 2, "{flags}: {json}");
    }
}

#[tokio::test]
async fn a_functions_own_environment_is_not_shared() {
    let terminal = Terminal::start(chosen_release()).await;
    let cluster = &terminal.cluster;
    let payer = |value: &str| format!("payer --image {TELLER} --set V={value}");
    terminal
        .write("payer", "payer")
        .succeed(&payer("first"))
        .await;
    terminal
        .write("reader", "reader")
        .succeed("reader --env payer")
        .await;
    terminal.succeed(&payer("second")).await;
    assert_eq!(cluster.answer("reader").await, "reader -");

    // As another tool, or the first release, may have left it.
    let reader = cluster.id(Kind::Function, "reader");
    edit_by_hand(cluster, &reader, "/spec/environment/name", json!("payer")).await;
    assert!(
        terminal
            .refuse(&payer("third"))
            .await
            .contains("Function/reader")
    );
    terminal.succeed("payer --destroy").await;
    let namesake = FunctionDeployment::new("payer", Code::bytes("payer.sh", "echo other"));
    let error = cluster.fission.deploy(namesake).await.unwrap_err();
    assert!(error.to_string().contains("Function/reader"), "{error}");
    terminal.succeed("reader").await;
    terminal.succeed(&payer("third")).await;
    assert_eq!(cluster.answer("reader").await, "reader -");
}
