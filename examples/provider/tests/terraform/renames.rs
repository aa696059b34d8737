//! Changes that Terraform makes in several steps, during which no call may be lost.

use fission_sdk::types::Kind;

use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    renaming_loses_no_call,
    a_failed_rename_leaves_the_old_function_serving,
    an_environment_changes_language_in_one_apply
);

const KINDS: [Kind; 4] = [
    Kind::Environment,
    Kind::Package,
    Kind::Function,
    Kind::HttpTrigger,
];

fn rename_function(workspace: &Workspace, old: &str, new: &str) {
    let line = |name| format!("function\" \"hello\" {{\n  name = \"{name}\"");
    workspace.reconfigure(&line(old), &line(new));
}

fn renaming_loses_no_call(workspace: Workspace) {
    let cluster = &workspace.cluster;
    workspace.configure(&stack("hello", SHELL, "code_path = \"hello.sh\"", ""));
    workspace.write("hello.sh", "echo one");
    workspace.apply();

    rename_function(&workspace, "hello", "second");
    cluster.assert_no_call_lost("/hello", || drop(workspace.apply()));
    assert_eq!(cluster.names(Kind::Function), ["second"]);

    workspace.reconfigure("name = \"second\"", "name = \"third\"");
    workspace.reconfigure("name = \"hello\"", "name = \"third\"");
    workspace.write("hello.sh", "echo two");
    cluster.assert_no_call_lost("/hello", || drop(workspace.apply()));
    assert_eq!(KINDS.map(|kind| cluster.names(kind)), [["third"]; 4]);
    assert_eq!(cluster.call("/hello"), "two");
    workspace.assert_settled();
    workspace.destroy();
}

fn a_failed_rename_leaves_the_old_function_serving(workspace: Workspace) {
    let cluster = &workspace.cluster;
    workspace.configure(&stack(
        "hello",
        SHELL,
        "code_path = \"hello.sh\"",
        "secrets = []",
    ));
    workspace.write("hello.sh", "echo one");
    workspace.apply();
    let before = workspace.read("main.tf");

    cluster.assert_no_call_lost("/hello", || {
        rename_function(&workspace, "hello", "second");
        workspace.reconfigure("[]", "[\"absent\"]");
        workspace
            .try_apply()
            .refused(&["fission_function.hello secrets: Missing secret"]);
        workspace.configure(&before);
        assert_eq!(
            workspace.apply().changes(),
            ["create fission_function.hello"]
        );
    });
    // It is the configuration's again, and so outlives its route.
    workspace
        .run(&[
            "destroy",
            "-json",
            "-auto-approve",
            "-target=fission_http_trigger.hello",
        ])
        .succeeded();
    assert_eq!(cluster.names(Kind::Function), ["hello"]);
    workspace.destroy();
}

fn an_environment_changes_language_in_one_apply(workspace: Workspace) {
    let cluster = &workspace.cluster;
    workspace.configure(&stack("hello", PYTHON, "code_path = \"hello.py\"", ""));
    workspace.write("hello.py", "def main():\n    return 'python'\n");
    workspace.write(
        "hello.js",
        "module.exports = async () => ({status: 200, body: 'node'});\n",
    );
    workspace.apply();

    workspace.reconfigure("python-env", "node-env");
    workspace.plan().failed();
    workspace.reconfigure("hello.py", "hello.js");
    cluster.assert_no_call_lost("/hello", || drop(workspace.apply()));
    assert_eq!(cluster.call("/hello"), "node");
    assert_eq!(KINDS.map(|kind| cluster.names(kind)), [["hello"]; 4]);
    workspace.assert_settled();
}
