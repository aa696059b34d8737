//! Variables from Secrets, shared code, health checks, data sources, and what a plan shows.

use fission_sdk::types::Kind;
use serde_json::json;

use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    a_variable_comes_from_a_secret,
    a_plan_names_files_and_variables_and_shows_no_secret,
    a_health_check_guards_new_code,
    data_sources_read_what_others_manage
);

fn a_variable_comes_from_a_secret(workspace: Workspace) {
    let cluster = &workspace.cluster;
    cluster.create_mountables("settings");
    workspace.configure(&stack(
        "hello",
        &format!("{PYTHON}\n# more"),
        "code_path = \"main.py\"",
        "",
    ));
    workspace.write(
        "main.py",
        "import os\ndef main():\n    return os.environ.get('KEY', 'unset')\n",
    );
    workspace.apply();

    // One that was added by hand stays, until the configuration takes them over.
    let by_hand =
        json!({"name": "HAND", "valueFrom": {"secretKeyRef": {"name": "settings", "key": "key"}}});
    cluster.edit(
        Kind::Environment,
        "hello",
        "/spec/runtime/container",
        json!({"name": "hello", "env": [by_hand]}),
    );
    workspace.assert_settled();

    workspace.reconfigure("# more", "secret_variables = { KEY = \"settings\" }");
    workspace.plan().failed().saying("SECRET/KEY");
    workspace.reconfigure("\"settings\"", "\"settings/absent\"");
    workspace.try_apply().failed().saying("absent");
    workspace.reconfigure("/absent", "/key");
    workspace.apply();
    assert_eq!(cluster.call("/hello"), "text");
    workspace.assert_settled();

    cluster.set_secret("settings", "bmV4dA==");
    let rotated = workspace.apply().saying("settings has changed");
    assert_eq!(rotated.changes(), ["update fission_environment.hello"]);
    assert_eq!(cluster.call("/hello"), "next");
    workspace.assert_settled();

    workspace.reconfigure("secret_variables", "# secret_variables");
    workspace.apply();
    assert_eq!(cluster.call("/hello"), "unset");
}

fn a_plan_names_files_and_variables_and_shows_no_secret(workspace: Workspace) {
    let environment =
        format!("{PYTHON}\nvariables = {{ KEPT = \"hunter1\", EDITED = \"hunter2\" }}");
    let package = "source_dir = \"api\"\ninclude = { lib = \"shared\" }";
    let queue = "resource \"fission_message_queue_trigger\" \"orders\" {\n name = \"orders\"\n function = fission_function.hello.name\n topic = \"orders\"\n queue_type = \"rabbitmq\"\n metadata = { host = \"amqp://me:hunter2@broker\" }\n}\n";
    workspace
        .configure(&(stack("hello", &environment, package, "entrypoint = \"main.main\"") + queue));
    workspace.write(
        "api/main.py",
        "from lib.words import WORD\ndef main():\n    return WORD\n",
    );
    workspace.write("shared/words.py", "WORD = 'one'\n");
    workspace.apply();
    assert_eq!(workspace.cluster.call("/hello"), "one");

    workspace.write("shared/words.py", "WORD = 'two'\n");
    workspace.reconfigure("hunter2", "hunter3");
    let plan = workspace.run(&["plan", "-no-color"]).succeeded();
    let plan = plan
        .saying("~ \"lib/words.py\"")
        .saying("~ \"EDITED\" = 1 -> 2")
        .saying("metadata");
    for hidden in ["hunter", "\"main.py\"", "KEPT"] {
        assert!(!plan.text.contains(hidden), "{}", plan.text);
    }
    workspace.apply();
    assert_eq!(workspace.cluster.call("/hello"), "two");
    workspace.assert_settled();
}

fn a_health_check_guards_new_code(workspace: Workspace) {
    let check = "health_check_path = \"/\"\nhealth_check_status = 200\nhealth_check_headers = { probe = \"yes\" }";
    workspace.configure(&stack("hello", SHELL, "code_path = \"hello.sh\"", check));
    let script = |word: &str, probed: &str| {
        format!("test \"$HTTP_PROBE\" != yes || {probed} || exit 1\necho {word}\n")
    };
    workspace.write("hello.sh", script("one", "test -e /absent"));
    workspace
        .try_apply()
        .refused(&["fission_function.hello resource: Cannot deploy the Function"]);
    workspace.write("hello.sh", script("one", "true"));
    assert_eq!(workspace.apply().diagnostics("warning"), [""; 0]);

    workspace.write("hello.sh", script("two", "test -e /absent"));
    workspace
        .try_apply()
        .refused(&["fission_package.hello resource: Cannot deploy the Package"]);
    assert_eq!(workspace.cluster.call("/hello"), "one");
    workspace.write("hello.sh", script("two", "true"));
    workspace.apply();
    assert_eq!(workspace.cluster.call("/hello"), "two");

    workspace.reconfigure("\"yes\"", "\"no\"");
    workspace.apply();
    workspace.assert_settled();
}

fn data_sources_read_what_others_manage(workspace: Workspace) {
    let environment = format!("{SHELL}\nvariables = {{ KEY = \"hunter2\" }}");
    workspace.configure(&stack(
        "theirs",
        &environment,
        "code_path = \"hello.sh\"",
        "function_timeout = 30",
    ));
    workspace.write("hello.sh", "echo theirs");
    workspace.apply();
    std::fs::remove_file(workspace.path("terraform.tfstate")).unwrap();

    workspace.configure(
        r#"
data "fission_environment" "shared" { name = "theirs" }
data "fission_function" "shared" {
  name = "theirs"
}
resource "fission_http_trigger" "ours" {
  name = "ours"
  function = data.fission_function.shared.name
  url = "/${data.fission_function.shared.namespace}/ours"
}
"#,
    );
    workspace.apply();
    assert_eq!(workspace.cluster.call("/ours"), "theirs");
    assert_eq!(
        workspace.attribute("fission_environment.shared", "image"),
        "ghcr.io/fission/binary-env"
    );
    assert_eq!(
        workspace.attribute("fission_function.shared", "function_timeout"),
        30
    );
    assert!(!workspace.read("terraform.tfstate").contains("hunter2"));

    workspace.try_destroy().succeeded();
    assert_eq!(workspace.cluster.call("/theirs"), "theirs");
    workspace.reconfigure("  name = \"theirs\"", "  name = \"absent\"");
    workspace.plan().failed().saying("absent does not exist");
}
