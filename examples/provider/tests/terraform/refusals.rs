//! What is refused, when, and on which attribute.

use fission_sdk::types::Kind;
use serde_json::json;

use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    known_faults_fail_the_plan,
    unknown_faults_fail_before_the_write,
    unknown_code_is_checked_against_its_functions,
    a_taken_name_says_how_to_import
);

fn with_faulty_code(workspace: &Workspace) {
    let handler = "def main():\n    return 'hi'\n";
    workspace.write("good.py", handler);
    workspace.write("syntax.py", "def main(:\n");
    workspace.write("import.py", format!("import numpy\n{handler}"));
    workspace.write("folder/main.py", format!("import helper\n{handler}"));
    workspace.write("folder/helper.py", "import numpy\n");
}

/// One resource whose name and label are `name`.
fn lone(kind: &str, name: &str, arguments: &[&str]) -> String {
    format!(
        "resource \"fission_{kind}\" \"{name}\" {{\nname = \"{name}\"\n{}\n}}\n",
        arguments.join("\n")
    )
}

fn known_faults_fail_the_plan(workspace: Workspace) {
    with_faulty_code(&workspace);
    let (good, environment) = (
        "code_path = \"good.py\"",
        "environment = fission_environment.entry.name",
    );
    workspace.configure(
        &[
            lone(
                "package",
                "both",
                &["environment = \"any\"", good, "source_dir = \"folder\""],
            ),
            lone("environment", "half", &[PYTHON, "poolsize = 1.5"]),
        ]
        .concat(),
    );
    workspace.plan().refused(&[
        "fission_package.both source_dir: Invalid combination of arguments",
        "fission_environment.half poolsize: Invalid value",
    ]);

    let faulty = [
        stack("syntax", PYTHON, "code_path = \"syntax.py\"", ""),
        stack("import", PYTHON, "code_path = \"import.py\"", ""),
        stack("folder", PYTHON, "source_dir = \"folder\"", ""),
        stack("entry", PYTHON, good, "entrypoint = \"main.mian\""),
        lone("package", "homeless", &["environment = \"absent\"", good]),
        lone(
            "function",
            "codeless",
            &[environment, "package_name = \"absent\""],
        ),
        lone(
            "http_trigger",
            "aimless",
            &["function = \"absent\"", "url = \"/NAMESPACE/aimless\""],
        ),
    ];
    let others = [
        lone(
            "package",
            "lost",
            &[environment, "code_path = \"absent.py\""],
        ),
        lone(
            "package",
            "unbuilt",
            &[environment, good, "deploy_type = \"source\""],
        ),
        lone(
            "time_trigger",
            "never",
            &[
                "function = fission_function.sound.name",
                "cron = \"61 * * * *\"",
            ],
        ),
        stack("sound", PYTHON, good, ""),
    ];
    workspace.configure(&(faulty.concat() + &others.concat()));
    let refusal = workspace.plan().refused(&[
        "fission_package.syntax code_path: Syntax error",
        "fission_package.import code_path: Import not found",
        "fission_function.folder package_name: Import not found",
        "fission_function.entry entrypoint: Entry point not found",
        "fission_package.homeless environment: Missing environment",
        "fission_function.codeless package_name: Missing package",
        "fission_http_trigger.aimless function: Missing function",
        "fission_package.lost code_path: Cannot use the code",
        "fission_package.unbuilt deploy_type: Source without builder",
        "fission_time_trigger.never cron: Invalid cron",
    ]);
    refusal.saying("syntax.py:1:").saying("helper.py:1:");
    workspace.cluster.assert_empty();

    let unchecked = faulty
        .iter()
        .take(5)
        .map(|text| text.replace("\n}\n", "\ncheck = false\n}\n"));
    workspace.configure(&unchecked.collect::<String>());
    // No setting turns off the proof that code loads.
    let unloadable = ["entry", "folder", "import", "syntax"]
        .map(|name| format!("fission_function.{name} resource: Cannot deploy the Function"));
    workspace
        .try_apply()
        .refused(&unloadable.each_ref().map(String::as_str))
        .saying("No module named 'numpy'");
    assert_eq!(
        workspace.cluster.names(Kind::Package),
        ["entry", "folder", "homeless", "import", "syntax"]
    );
    assert_eq!(workspace.cluster.names(Kind::Function), [""; 0]);
}

fn unknown_faults_fail_before_the_write(workspace: Workspace) {
    with_faulty_code(&workspace);
    let later = |value: &str| format!("terraform_data.later.output[{value:?}]");
    let values = [
        "syntax.py",
        "import.py",
        "main.mian",
        "absent",
        "good.py",
        "GET",
    ]
    .map(|value| format!("{value:?} = {value:?}"))
    .join(", ");
    let stacks = [
        format!("resource \"terraform_data\" \"later\" {{\n input = {{ {values} }}\n}}\n"),
        stack(
            "syntax",
            PYTHON,
            &format!("code_path = {}", later("syntax.py")),
            "",
        ),
        stack(
            "import",
            PYTHON,
            &format!("code_path = {}", later("import.py")),
            "",
        ),
        stack(
            "entry",
            PYTHON,
            "code_path = \"good.py\"",
            &format!("entrypoint = {}", later("main.mian")),
        ),
        stack(
            "secret",
            PYTHON,
            "code_path = \"good.py\"",
            "secrets = [\"absent\"]",
        ),
        lone(
            "http_trigger",
            "aimless",
            &[
                &format!("function = {}", later("absent")),
                "url = \"/NAMESPACE/aimless\"",
            ],
        ),
        stack(
            "sound",
            PYTHON,
            &format!("code_path = {}", later("good.py")),
            "",
        )
        .replace(
            "  url",
            &format!("methods = [\"PUT\", {}]\nurl", later("GET")),
        ),
    ];
    workspace.configure(&stacks.concat());
    workspace.run(&["plan", "-json", "-out=saved"]).succeeded();
    workspace.run(&["apply", "-json", "saved"]).refused(&[
        "fission_package.syntax code_path: Syntax error",
        "fission_package.import code_path: Import not found",
        "fission_function.entry entrypoint: Entry point not found",
        "fission_function.secret secrets: Missing secret",
        "fission_http_trigger.aimless function: Missing function",
    ]);
    assert_eq!(
        workspace.cluster.names(Kind::Package),
        ["entry", "secret", "sound"]
    );
    assert_eq!(
        [
            workspace.cluster.names(Kind::Function),
            workspace.cluster.names(Kind::HttpTrigger)
        ],
        [["sound"], ["sound"]]
    );
    assert_eq!(workspace.cluster.call("/sound"), "hi");
}

fn unknown_code_is_checked_against_its_functions(workspace: Workspace) {
    const REFUSAL: &str = "fission_function.hello entrypoint: Entry point not found";
    let later = "resource \"terraform_data\" \"later\" {\n input = [\"one.py\", 1]\n}\n";
    let package =
        "code_path = terraform_data.later.output[0]\ncode_hash = terraform_data.later.output[1]";
    workspace.configure(&(stack("hello", PYTHON, package, "entrypoint = \"main.main\"") + later));
    workspace.write("one.py", "def main():\n    return 'one'\n");
    workspace.apply();

    workspace.write("two.py", "def main():\n    return 'two'\n");
    workspace.reconfigure("\"one.py\", 1", "\"two.py\", 2");
    workspace.apply();
    assert_eq!(workspace.cluster.call("/hello"), "two");

    // What a pod that starts now would load.
    let deployed = || {
        let cluster = &workspace.cluster;
        assert_eq!(cluster.call("/hello"), "two");
        let function = cluster.get(Kind::Function, "hello");
        assert_eq!(
            function.text("/spec/package/functionName"),
            Some("main.main")
        );
        cluster
            .code(&function.package_id().unwrap().name, "deployment")
            .digest()
    };
    let two = deployed();

    // As if another resource wrote the file during the apply.
    let renamed = "def renamed():\n    return 'three'\n";
    workspace.reconfigure("\"two.py\", 2", "\"two.py\", 3");
    workspace.run(&["plan", "-json", "-out=saved"]).succeeded();
    workspace.write("two.py", renamed);
    workspace
        .run(&["apply", "-json", "saved"])
        .refused(&[REFUSAL]);
    assert_eq!(deployed(), two);

    // With a new path, only the plan knew that it saw nothing.
    workspace.write("three.py", renamed);
    workspace.reconfigure("two.py", "three.py");
    workspace.try_apply().refused(&[REFUSAL]);
    assert_eq!(deployed(), two);

    workspace.reconfigure("\"three.py\", 3", "\"three.py\", 4");
    workspace.reconfigure("main.main", "main.misspelled");
    workspace
        .try_apply()
        .refused(&[REFUSAL])
        .saying("misspelled");
    assert_eq!(deployed(), two);

    // Code and entry point move together, though the plan cannot read the code.
    workspace.reconfigure("\"three.py\", 4", "\"two.py\", 5");
    workspace.reconfigure("main.misspelled", "main.renamed");
    workspace.write("two.py", "not written yet");
    workspace.run(&["plan", "-json", "-out=saved"]).succeeded();
    workspace.write("two.py", renamed);
    workspace.run(&["apply", "-json", "saved"]).succeeded();
    assert_eq!(workspace.cluster.call("/hello"), "three");
    assert_eq!(workspace.cluster.names(Kind::Package), ["hello"]);
    workspace.assert_settled();
}

fn a_taken_name_says_how_to_import(workspace: Workspace) {
    let cluster = &workspace.cluster;
    let variables =
        json!([{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]);
    let runtime = json!({"image": "ghcr.io/fission/binary-env", "container": {"name": "shell", "env": variables}});
    let spec = json!({"version": 3, "poolsize": 1, "runtime": runtime, "allowAccessToExternalNetwork": true});
    cluster.create_labelled(Kind::Environment, "shell", json!({"team": "shop"}), spec);
    let before = cluster.get(Kind::Environment, "shell");
    let id = format!("{}/shell", cluster.namespace);

    workspace.configure(&lone(
        "environment",
        "shell",
        &[SHELL, "variables = { MODE = \"test\" }"],
    ));
    workspace
        .try_apply()
        .refused(&["fission_environment.shell name: The name is taken"])
        .saying(&format!("import fission_environment.LABEL {id}"));
    assert_eq!(
        cluster.get(Kind::Environment, "shell").get("/spec"),
        before.get("/spec")
    );

    workspace
        .run(&["import", "-no-color", "fission_environment.shell", "shell"])
        .refused(&[])
        .saying("Invalid import ID");
    workspace
        .run(&["import", "fission_environment.shell", &id])
        .succeeded();
    assert_eq!(
        workspace.apply().changes(),
        ["update fission_environment.shell"]
    );
    let after = cluster.get(Kind::Environment, "shell");
    for kept in [
        "/metadata/uid",
        "/metadata/labels",
        "/spec/allowAccessToExternalNetwork",
        "/spec/runtime/container/env/0",
    ] {
        assert_eq!(after.get(kept), Some(before.get(kept).unwrap()), "{kept}");
    }
    assert_eq!(
        after.text("/spec/runtime/container/env/1/value"),
        Some("test")
    );
    assert_eq!(
        [
            after.get("/spec/poolsize").unwrap(),
            after.get("/spec/terminationGracePeriod").unwrap()
        ],
        [3, 65]
    );

    // Under another address the old object is deleted while the new one is created.
    workspace.reconfigure(
        "\"fission_environment\" \"shell\"",
        "\"fission_environment\" \"other\"",
    );
    assert_eq!(
        workspace.apply().changes(),
        [
            "create fission_environment.other",
            "delete fission_environment.shell"
        ]
    );
    assert_eq!(cluster.names(Kind::Environment), ["shell"]);
}
