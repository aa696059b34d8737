//! Applies that are stopped while a package has its new code and its function is left to switch.

use fission_sdk::sandbox::Fault;
use fission_sdk::types::Kind;
use rustix::process::Signal;

use crate::cluster::{SANDBOX, wait_until};
use crate::workspace::{PYTHON, Running, Workspace, stack};

with_both_tools!(
    ctrl_c_undoes_the_apply,
    sigterm_undoes_the_apply,
    the_plugin_undoes_the_apply_of_a_killed_tool
);

fn ctrl_c_undoes_the_apply(workspace: Workspace) {
    stop_half_way(&workspace, |apply| {
        apply
            .signal(Signal::INT)
            .saying("what it had begun is undone");
    });
}

fn sigterm_undoes_the_apply(workspace: Workspace) {
    stop_half_way(&workspace, |apply| {
        apply
            .signal(Signal::TERM)
            .saying("what it had begun is undone");
    });
}

fn the_plugin_undoes_the_apply_of_a_killed_tool(workspace: Workspace) {
    stop_half_way(&workspace, |apply| {
        apply.kill();
        wait_until("the scratch objects are gone", || is_tidy(&workspace));
    });
}

fn is_tidy(workspace: &Workspace) -> bool {
    [Kind::Function, Kind::Package, Kind::Environment]
        .into_iter()
        .all(|kind| workspace.cluster.names(kind) == ["hello"])
}

fn stop_half_way(workspace: &Workspace, stop: impl FnOnce(Running)) {
    let cluster = &workspace.cluster;
    let deployed = || cluster.code("hello", "deployment").digest();
    workspace.configure(&stack("hello", PYTHON, "code_path = \"hello.py\"", ""));
    workspace.write("hello.py", "def main():\n    return 'one'\n");
    workspace.apply();
    let one = deployed();

    workspace.write("hello.py", "def main():\n    return 'two'\n");
    let path = format!("/{}/functions/hello", cluster.namespace);
    let switch = SANDBOX.inject(Fault::hold().on_method("PUT").on_path(path).times(1));
    let apply = workspace.start_apply();
    wait_until("the function is being written", || switch.hits() > 0);
    assert!(deployed() != one && !is_tidy(workspace));
    stop(apply);
    switch.release();
    assert_eq!((deployed(), cluster.call("/hello")), (one, "one".into()));
    assert!(is_tidy(workspace));

    assert_eq!(
        workspace.apply().changes(),
        ["update fission_package.hello"]
    );
    assert_eq!(cluster.call("/hello"), "two");
    workspace.assert_settled();
}
