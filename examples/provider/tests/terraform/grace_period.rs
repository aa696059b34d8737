//! A `grace_period` that is left to the SDK.

use fission_sdk::types::Kind;
use serde_json::{Value, json};

use crate::cluster::SANDBOX;
use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    an_environment_follows_the_longest_timeout,
    a_container_follows_its_timeout,
    the_earlier_default_gives_way_in_one_update
);

const ENVIRONMENT: &str = "fission_environment.hello";
const FIELD: &str = "/spec/terminationGracePeriod";

/// The period on the cluster and the one in the state, once nothing is left to plan.
fn settled(workspace: &Workspace) -> [Value; 2] {
    workspace.assert_settled();
    [
        workspace.cluster.field(Kind::Environment, "hello", FIELD),
        workspace.attribute(ENVIRONMENT, "grace_period"),
    ]
}

fn an_environment_follows_the_longest_timeout(workspace: Workspace) {
    let slow = r#"
resource "fission_function" "slow" {
  count = 3
  name = "slow-${count.index}"
  environment = fission_environment.hello.name
  package_name = fission_package.hello.name
  function_timeout = 200 * (count.index + 1)
}
"#;
    workspace.configure(&(stack("hello", PYTHON, "code_path = \"hello.py\"", "") + slow));
    workspace.write("hello.py", "def main():\n    return 'one'\n");
    assert_eq!(workspace.apply().diagnostics("warning"), [""; 0]);
    assert_eq!(settled(&workspace), [json!(605), json!(null)]);

    workspace.reconfigure("200 *", "300 *");
    workspace.reconfigure(PYTHON, &format!("{PYTHON}\npoolsize = 2"));
    assert_eq!(workspace.apply().diagnostics("warning"), [""; 0]);
    assert_eq!(settled(&workspace), [json!(905), json!(null)]);

    workspace
        .cluster
        .edit(Kind::Environment, "hello", FIELD, json!(0));
    assert_eq!(
        workspace.apply().changes(),
        [format!("update {ENVIRONMENT}")]
    );
    assert_eq!(settled(&workspace), [json!(905), json!(null)]);

    // A period that is named stays, even if it is the one that was chosen.
    workspace.reconfigure("poolsize = 2", "poolsize = 2\ngrace_period = 905");
    workspace.apply();
    workspace.reconfigure("300 *", "400 *");
    let outcome = workspace.apply();
    assert_eq!(settled(&workspace), [905, 905]);
    outcome.saying("short-grace-period");
    assert_eq!(workspace.cluster.call("/hello"), "one");
}

fn a_container_follows_its_timeout(workspace: Workspace) {
    let image = format!("web-{}", workspace.cluster.namespace);
    SANDBOX.register_runtime(image, |_| async { fission_sdk::http::Response::new("up") });
    let period = || {
        let field = "/spec/podspec/terminationGracePeriodSeconds";
        workspace.cluster.field(Kind::Function, "web", field)
    };
    workspace.configure(
        "resource \"fission_function\" \"web\" {\n name = \"web\"\n image = \"web-NAMESPACE\"\n function_timeout = 2\n}\n",
    );
    workspace.apply();
    assert_eq!(period(), 7);
    workspace.reconfigure("= 2", "= 600");
    workspace.apply();
    assert_eq!(period(), 605);
    workspace.assert_settled();
}

/// An earlier release wrote 360 seconds, to cluster and state, where the configuration named none.
fn the_earlier_default_gives_way_in_one_update(workspace: Workspace) {
    let environment = format!("{SHELL}\ngrace_period = 360");
    workspace.configure(&stack(
        "hello",
        &environment,
        "code_path = \"hello.sh\"",
        "function_timeout = 90",
    ));
    workspace.write("hello.sh", "echo one");
    workspace.apply();
    assert_eq!(settled(&workspace), [360, 360]);

    workspace.reconfigure("grace_period = 360", "");
    assert_eq!(
        workspace.apply().changes(),
        [format!("update {ENVIRONMENT}")]
    );
    assert_eq!(settled(&workspace), [json!(95), json!(null)]);
    assert_eq!(workspace.cluster.call("/hello"), "one");
}
