//! Changes that get in each other's way, between which Terraform keeps no order.

use fission_sdk::sandbox::Fault;
use fission_sdk::types::Kind;

use crate::cluster::{SANDBOX, wait_until};
use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    a_route_passes_from_trigger_to_trigger,
    a_function_leaves_a_package_that_changes,
    a_function_outlives_its_entry_point_until_it_is_replaced
);

fn a_route_passes_from_trigger_to_trigger(workspace: Workspace) {
    let triggers = r#"
resource "fission_http_trigger" "page" {
  count = 4
  name = "page-${count.index}"
  function = fission_function.hello.name
  url = "/NAMESPACE/${count.index + 0}"
}
"#;
    workspace.configure(&(stack("hello", SHELL, "code_path = \"hello.sh\"", "") + triggers));
    workspace.write("hello.sh", "echo one");
    workspace.apply();

    workspace.reconfigure("+ 0", "+ 1");
    workspace.apply();
    assert_eq!(
        ["/1", "/2", "/3", "/4"].map(|path| workspace.cluster.call(path)),
        ["one"; 4]
    );

    // Nothing in the run gives this route up.
    workspace.reconfigure("/hello\"", "/1\"");
    workspace
        .try_apply()
        .refused(&["fission_http_trigger.hello url: Route conflict"]);
}

fn a_function_outlives_its_entry_point_until_it_is_replaced(workspace: Workspace) {
    let function = "entrypoint = \"main.first\"\nlifecycle { create_before_destroy = true }";
    workspace.configure(&stack("hello", PYTHON, "code_path = \"main.py\"", function));
    workspace.write("main.py", "def first():\n    return 'first'\n");
    workspace.apply();

    workspace.write("main.py", "def second():\n    return 'second'\n");
    workspace
        .plan()
        .refused(&["fission_function.hello entrypoint: Entry point not found"]);

    workspace.reconfigure("main.first", "main.second");
    workspace.reconfigure(
        "function\" \"hello\" {\n  name = \"hello\"",
        "function\" \"hello\" {\n  name = \"second\"",
    );
    workspace.apply();
    assert_eq!(workspace.cluster.names(Kind::Function), ["second"]);
    assert_eq!(workspace.cluster.names(Kind::Package), ["hello"]);
    assert_eq!(workspace.cluster.call("/hello"), "second");
}

fn a_function_leaves_a_package_that_changes(workspace: Workspace) {
    let cluster = &workspace.cluster;
    let stacks =
        ["old", "new"].map(|name| stack(name, SHELL, &format!("code_path = {name:?}"), ""));
    workspace.configure(&stacks.concat());
    workspace.write("old", "echo old");
    workspace.write("new", "echo new");
    workspace.apply();

    workspace.write("old", "echo edited");
    workspace.reconfigure(
        "environment = fission_environment.old.name\n  package_name = fission_package.old.name",
        "environment = fission_environment.new.name\n  package_name = fission_package.new.name",
    );
    let [package, function] = ["packages", "functions"].map(|plural| {
        let path = format!("/{}/{plural}/old", cluster.namespace);
        SANDBOX.inject(Fault::hold().on_method("PUT").on_path(path))
    });
    let apply = workspace.start_apply();
    wait_until("both are being written", || {
        package.hits() > 0 && function.hits() > 0
    });
    function.release();
    wait_until("the function has left", || {
        cluster.field(Kind::Function, "old", "/spec/package/packageref/name") == "new"
    });
    package.release();
    apply.finish().succeeded();
    assert_eq!(cluster.call("/old"), "new");
    workspace.assert_settled();
}
