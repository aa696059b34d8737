//! What a package ships, and how its functions follow it.

use fission_sdk::client::StoredArchive;
use fission_sdk::package::Shape;
use fission_sdk::types::Kind;
use serde_json::json;

use crate::cluster::RUNTIME;
use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    a_folder_is_shipped_as_its_environment_needs,
    an_empty_folder_beside_one_file_is_shipped,
    an_entry_point_moves_with_its_code,
    a_function_that_is_left_out_keeps_its_code
);

fn a_folder_is_shipped_as_its_environment_needs(workspace: Workspace) {
    let cluster = &workspace.cluster;
    let builder = format!("{SHELL}\nbuilder_image = \"ghcr.io/fission/binary-builder\"");
    let entry_point = "entrypoint = \"main.sh\"";
    let stacks = [
        stack("lone", SHELL, "source_dir = \"lone\"", ""),
        stack("several", SHELL, "source_dir = \"several\"", entry_point),
        stack(
            "old",
            &format!("{SHELL}\nversion = 1"),
            "source_dir = \"several\"",
            entry_point,
        ),
        stack(
            "built",
            &builder,
            "source_dir = \"lone\"\ndeploy_type = \"source\"",
            entry_point,
        ),
    ];
    workspace.configure(&stacks.concat());
    workspace.write("lone/main.sh", "echo lone");
    workspace.write("several/main.sh", "echo several");
    let noise: Vec<u8> = (0..10_000_u32)
        .flat_map(|index| *fission_sdk::package::Digest::of(index.to_le_bytes()).as_bytes())
        .collect();
    workspace.write("several/data/noise", noise);
    let shipped = |package, archive| {
        let code = cluster.code(package, archive);
        (code.shape() == Shape::Zip).then(|| {
            code.entries()
                .iter()
                .map(|entry| entry.path())
                .collect::<Vec<_>>()
                .join(" ")
        })
    };

    workspace.apply().saying("only main.sh is deployed");
    assert_eq!(
        [shipped("lone", "deployment"), shipped("old", "deployment")],
        [None, None]
    );
    assert_eq!(
        shipped("several", "deployment").unwrap(),
        "data/noise main.sh"
    );
    assert_eq!(shipped("built", "source").unwrap(), "main.sh");
    assert_eq!(
        ["/lone", "/several", "/old", "/built"].map(|path| cluster.call(path)),
        ["lone", "several", "several", "lone"]
    );
    workspace.assert_settled();

    // Three ways to need another archive of unchanged files.
    let stored = StoredArchive::id_in(
        cluster
            .field(Kind::Package, "several", "/spec/deployment/url")
            .as_str()
            .unwrap(),
    )
    .unwrap();
    RUNTIME
        .block_on(cluster.client.storage().delete(&stored))
        .unwrap();
    workspace.reconfigure("version = 1", "version = 3");
    workspace.reconfigure("deploy_type = \"source\"", "");
    let changes = [
        "replace fission_environment.old",
        "update fission_package.built",
        "update fission_package.old",
        "update fission_package.several",
    ];
    assert_eq!(workspace.apply().changes(), changes);
    assert_eq!(
        [
            shipped("several", "deployment").unwrap(),
            shipped("old", "deployment").unwrap()
        ],
        ["data/noise main.sh"; 2]
    );
    assert_eq!(
        (
            shipped("built", "deployment"),
            cluster.field(Kind::Package, "built", "/spec/source/literal")
        ),
        (None, json!(null))
    );
    workspace.assert_settled();
}

fn an_empty_folder_beside_one_file_is_shipped(workspace: Workspace) {
    workspace.configure(&stack(
        "hello",
        SHELL,
        "source_dir = \"src\"",
        "entrypoint = \"main.sh\"",
    ));
    workspace.write("src/main.sh", "echo one");
    std::fs::create_dir(workspace.path("src/uploads")).unwrap();
    workspace.apply();
    let shipped = workspace.cluster.code("hello", "deployment");
    assert_eq!(shipped.empty_folders().count(), 1);
    workspace.assert_settled();
}

fn an_entry_point_moves_with_its_code(workspace: Workspace) {
    let cluster = &workspace.cluster;
    workspace.configure(&stack(
        "hello",
        PYTHON,
        "code_path = \"main.py\"",
        "entrypoint = \"main.first\"\nexecutor_type = \"newdeploy\"",
    ));
    workspace.write("main.py", "def first():\n    return 'first'\n");
    workspace.apply();

    workspace.write("main.py", "def second():\n    return 'second'\n");
    workspace
        .try_apply()
        .refused(&["fission_function.hello entrypoint: Entry point not found"]);
    assert_eq!(cluster.call("/hello"), "first");

    // The same holds when a spelled-out name leaves Terraform no order to keep.
    let (referred, spelled) = (
        "package_name = fission_package.hello.name",
        "package_name = \"hello\"",
    );
    workspace.reconfigure(referred, spelled);
    workspace
        .plan()
        .refused(&["fission_function.hello entrypoint: Entry point not found"]);
    workspace.reconfigure(spelled, referred);

    workspace.reconfigure("main.first", "main.second");
    assert_eq!(
        workspace.apply().changes(),
        [
            "update fission_function.hello",
            "update fission_package.hello"
        ]
    );
    assert_eq!(cluster.call("/hello"), "second");
    workspace.assert_settled();

    // Nothing in this configuration can change another tool's function.
    let package = json!({"packageref": cluster.reference("hello"), "functionName": "main.second"});
    cluster.create(Kind::Function, "foreign", json!({"environment": cluster.reference("hello"), "package": package, "InvokeStrategy": {}}));
    workspace.write("main.py", "def third():\n    return 'third'\n");
    workspace.reconfigure("main.second", "main.third");
    workspace
        .plan()
        .refused(&["fission_package.hello code_path: Entry point not found"])
        .saying("foreign");

    let foreign = || cluster.answer(fission_sdk::client::Invocation::function("foreign"));
    assert_eq!(foreign(), "second");
    workspace.write(
        "main.py",
        "def third():\n    return 'third'\n\ndef second():\n    return 'second, edited'\n",
    );
    workspace.apply();
    assert_eq!(
        [cluster.call("/hello"), foreign()],
        ["third", "second, edited"]
    );
}

fn a_function_that_is_left_out_keeps_its_code(workspace: Workspace) {
    let cluster = &workspace.cluster;
    workspace.configure(&stack(
        "hello",
        PYTHON,
        "code_path = \"main.py\"",
        "entrypoint = \"main.first\"",
    ));
    workspace.write("main.py", "def first():\n    return 'first'\n");
    workspace.apply();
    let first = cluster.code("hello", "deployment").digest();

    workspace.write("main.py", "def second():\n    return 'second'\n");
    workspace
        .run(&[
            "apply",
            "-json",
            "-auto-approve",
            "-target=fission_package.hello",
        ])
        .succeeded()
        .saying("keeps the old code");
    let loaded = cluster.get(Kind::Function, "hello").package_id().unwrap();
    assert_eq!(cluster.code(&loaded.name, "deployment").digest(), first);
    assert_ne!(cluster.code("hello", "deployment").digest(), first);
    assert_eq!(cluster.call("/hello"), "first");
    workspace
        .plan()
        .refused(&["fission_function.hello entrypoint: Entry point not found"]);

    workspace.reconfigure("main.first", "main.second");
    assert_eq!(
        workspace.apply().changes(),
        ["update fission_function.hello"]
    );
    assert_eq!(cluster.call("/hello"), "second");
    assert_eq!(cluster.names(Kind::Package), ["hello"]);
    workspace.assert_settled();
}
