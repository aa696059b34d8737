//! Source builds.

use std::path::PathBuf;

use fission_sdk::types::Kind;
use rustix::process::Signal;

use crate::cluster::{SANDBOX, wait_until};
use crate::workspace::{SHELL, Workspace, stack};

with_both_tools!(
    a_failed_build_changes_nothing,
    another_builder_builds_the_deployed_source,
    an_interrupted_build_is_undone
);

const PACKAGE: &str = "fission_package.hello";

/// A builder that fails on the word `broken`, and waits while the returned file exists.
fn with_builder(workspace: &Workspace) -> PathBuf {
    let (gate, started) = (workspace.path("gate"), workspace.path("started"));
    SANDBOX.register_builder(
        format!("builder-{}", workspace.cluster.namespace),
        move |build| {
            let script = std::fs::read_to_string(build.source().join("main.sh")).unwrap();
            let _ = std::fs::write(&started, "");
            wait_until("the gate opens", || !gate.exists());
            if script.contains("broken") {
                return Err("the compiler disagrees".into());
            }
            std::fs::create_dir(build.output()).unwrap();
            std::fs::write(build.output().join("main.sh"), format!("{script} built")).unwrap();
            Ok(format!("ran {}", build.command()))
        },
    );
    let environment = format!("{SHELL}\nbuilder_image = \"builder-NAMESPACE\"");
    workspace.configure(&stack(
        "hello",
        &environment,
        "code_path = \"main.sh\"\ndeploy_type = \"source\"",
        "entrypoint = \"main.sh\"",
    ));
    workspace.path("gate")
}

fn a_failed_build_changes_nothing(workspace: Workspace) {
    let cluster = &workspace.cluster;
    let fail = || {
        workspace.write("main.sh", "echo broken");
        workspace
            .try_apply()
            .refused(&["fission_package.hello code_path: The build failed"])
            .saying("the compiler disagrees");
    };
    with_builder(&workspace);
    fail();
    assert!(cluster.names(Kind::Package).is_empty() && workspace.instance(PACKAGE).is_null());

    workspace.write("main.sh", "echo one");
    workspace.apply();
    assert_eq!(cluster.call("/hello"), "one built");
    assert_eq!(
        [
            workspace.attribute(PACKAGE, "build_status"),
            workspace.attribute(PACKAGE, "build_log")
        ],
        ["succeeded", "ran build"]
    );

    fail();
    assert_eq!(
        (cluster.call("/hello"), cluster.names(Kind::Package)),
        ("one built".into(), vec!["hello".into()])
    );

    workspace.write("main.sh", "echo two");
    workspace.reconfigure("deploy_type", "build_command = \"compile\"\ndeploy_type");
    workspace.apply();
    assert_eq!(
        (
            cluster.call("/hello"),
            workspace.attribute(PACKAGE, "build_log")
        ),
        ("two built".into(), "ran compile".into())
    );
    workspace.assert_settled();
}

fn another_builder_builds_the_deployed_source(workspace: Workspace) {
    let both = [
        "update fission_environment.hello",
        "update fission_package.hello",
    ];
    let outcome = || {
        (
            workspace.cluster.call("/hello"),
            workspace.attribute(PACKAGE, "build_log"),
        )
    };
    with_builder(&workspace);
    workspace.write("main.sh", "echo one");
    workspace.apply();

    workspace.reconfigure(
        "builder_image",
        "builder_command = \"compile\"\nbuilder_image",
    );
    workspace.reconfigure("deploy_type", "code_hash = \"pinned\"\ndeploy_type");
    assert_eq!(workspace.apply().changes(), both);
    assert_eq!(outcome(), ("one built".into(), "ran compile".into()));

    workspace.write("main.sh", "echo unreleased");
    workspace.reconfigure("\"compile\"", "\"optimise\"");
    assert_eq!(workspace.apply().changes(), both);
    assert_eq!(outcome(), ("one built".into(), "ran optimise".into()));

    workspace.reconfigure("builder_image", "# builder_image");
    assert_eq!(workspace.apply().changes(), both[..1]);
    workspace.assert_settled();
}

fn an_interrupted_build_is_undone(workspace: Workspace) {
    let (cluster, gate) = (&workspace.cluster, with_builder(&workspace));
    let interrupt_build = |script: &str| {
        workspace.write("main.sh", script);
        workspace.write("gate", "");
        let _ = std::fs::remove_file(workspace.path("started"));
        let apply = workspace.start_apply();
        wait_until("the build starts", || workspace.path("started").exists());
        apply
            .signal(Signal::INT)
            .saying("what it had begun is undone");
        std::fs::remove_file(&gate).unwrap();
    };

    interrupt_build("echo one");
    assert!(cluster.names(Kind::Package).is_empty() && workspace.instance(PACKAGE).is_null());
    workspace.apply();
    assert_eq!(cluster.call("/hello"), "one built");

    interrupt_build("echo two");
    assert_eq!(
        (cluster.call("/hello"), cluster.names(Kind::Package)),
        ("one built".into(), vec!["hello".into()])
    );
    assert_eq!(
        workspace.apply().changes(),
        ["update fission_package.hello"]
    );
    assert_eq!(cluster.call("/hello"), "two built");
    workspace.destroy();
}
