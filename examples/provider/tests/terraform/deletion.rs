//! What `destroy` deletes, what it refuses, and what it does not need.

use fission_sdk::client::Invocation;
use fission_sdk::types::Kind;
use serde_json::json;

use crate::workspace::{PYTHON, SHELL, Workspace, stack};

with_both_tools!(
    what_others_use_is_refused_before_any_deletion,
    a_stranger_that_took_the_name_is_left_alone,
    destroy_and_refresh_need_no_working_code,
    an_object_goes_only_if_its_own_users_leave
);

fn with_hello(workspace: &Workspace) {
    workspace.configure(&stack("hello", SHELL, "code_path = \"hello.sh\"", ""));
    workspace.write("hello.sh", "echo one");
    workspace.apply();
}

fn add_foreign_route(workspace: &Workspace, name: &str) {
    let path = format!("/{}/{name}", workspace.cluster.namespace);
    let spec = json!({"functionref": {"type": "name", "name": "hello"}, "relativeurl": path, "methods": ["GET"]});
    workspace.cluster.create(Kind::HttpTrigger, name, spec);
}

fn what_others_use_is_refused_before_any_deletion(workspace: Workspace) {
    let cluster = &workspace.cluster;
    with_hello(&workspace);
    let (hello, theirs) = (cluster.reference("hello"), cluster.reference("theirs"));
    let code = json!({"type": "literal", "literal": "ZWNobyB0aGVpcnM="});
    cluster.create(
        Kind::Package,
        "theirs",
        json!({"environment": hello, "deployment": code}),
    );
    cluster.create(
        Kind::Function,
        "theirs",
        json!({"environment": hello, "package": {"packageref": theirs}, "InvokeStrategy": {}}),
    );
    let of = |kind, name| format!("{kind} {}/{name}", cluster.namespace);
    workspace
        .try_destroy()
        .failed()
        .saying(&format!("is used by {}", of("Function", "theirs")));
    assert_eq!(
        [
            cluster.call("/hello"),
            cluster.answer(Invocation::function("theirs"))
        ],
        ["one", "theirs"]
    );
    cluster.delete(Kind::Function, "theirs");
    cluster.delete(Kind::Package, "theirs");

    // Users that come after the plan are each named too.
    workspace
        .run(&["plan", "-json", "-destroy", "-out=saved"])
        .succeeded();
    add_foreign_route(&workspace, "first");
    add_foreign_route(&workspace, "second");
    let both = format!(
        "{}, {}",
        of("HTTPTrigger", "first"),
        of("HTTPTrigger", "second")
    );
    workspace
        .run(&["apply", "-json", "saved"])
        .failed()
        .saying(&both);
    assert_eq!(cluster.call("/second"), "one");

    cluster.delete(Kind::HttpTrigger, "first");
    cluster.delete(Kind::HttpTrigger, "second");
    workspace.destroy();
}

fn a_stranger_that_took_the_name_is_left_alone(workspace: Workspace) {
    let cluster = &workspace.cluster;
    with_hello(&workspace);
    cluster.delete(Kind::HttpTrigger, "hello");
    let path = format!("/{}/theirs", cluster.namespace);
    let spec = json!({"functionref": {"type": "name", "name": "theirs"}, "relativeurl": path, "methods": ["GET"]});
    cluster.create(Kind::HttpTrigger, "hello", spec);
    let state = workspace.read("terraform.tfstate");

    workspace
        .try_apply()
        .refused(&["fission_http_trigger.hello name: The name is taken"]);
    workspace.write("terraform.tfstate", &state);
    workspace.reconfigure("/hello\"", "/edited\"");
    workspace
        .run(&["apply", "-json", "-auto-approve", "-refresh=false"])
        .failed()
        .saying("The object is gone");
    for refresh in ["-refresh=true", "-refresh=false"] {
        workspace.write("terraform.tfstate", &state);
        workspace
            .run(&["destroy", "-json", "-auto-approve", refresh])
            .succeeded();
        assert_eq!(
            cluster.field(Kind::HttpTrigger, "hello", "/spec/relativeurl"),
            path
        );
    }
    assert_eq!(cluster.names(Kind::Function), [""; 0]);
}

fn destroy_and_refresh_need_no_working_code(workspace: Workspace) {
    let names = ["missing", "syntax", "entry"];
    let stacks = names.map(|name| stack(name, PYTHON, &format!("code_path = \"{name}.py\""), ""));
    workspace.configure(&stacks.concat());
    for name in names {
        workspace.write(&format!("{name}.py"), "def main():\n    return 'hi'\n");
    }
    workspace.apply();

    std::fs::remove_file(workspace.path("missing.py")).unwrap();
    workspace.write("syntax.py", "def main(:\n");
    workspace.write("entry.py", "def other():\n    return 'hi'\n");
    assert_eq!(workspace.plan().diagnostics("error").len(), 3);
    workspace.run(&["refresh", "-json"]).succeeded();
    workspace
        .run(&["apply", "-json", "-auto-approve", "-refresh-only"])
        .succeeded();
    workspace.run(&["plan", "-json", "-destroy"]).succeeded();
    workspace.destroy();
}

fn an_object_goes_only_if_its_own_users_leave(workspace: Workspace) {
    let cluster = &workspace.cluster;
    with_hello(&workspace);
    let whole = workspace.read("main.tf");
    let start = whole.find("resource \"fission_function\"").unwrap();
    let end = whole.find("resource \"fission_http_trigger\"").unwrap();
    let route = whole[end..].replace("fission_function.hello.name", "\"hello\"");
    workspace.configure(&(whole[..start].to_owned() + &route));
    workspace.plan().failed().saying("is used by HTTPTrigger");

    // Terraform deletes the old address before it updates the route.
    let readdressed = whole
        .replace("function\" \"hello", "function\" \"next")
        .replace("function.hello", "function.next");
    let renamed = readdressed.replace("next\" {\n  name = \"hello", "next\" {\n  name = \"next");
    cluster.assert_no_call_lost("/hello", || {
        workspace.configure(&readdressed);
        workspace.apply();
        assert_eq!(cluster.names(Kind::Function), ["hello"]);
        workspace.configure(
            &renamed
                .replace("function\" \"next", "function\" \"last")
                .replace("function.next", "function.last"),
        );
        workspace.apply();
    });
    assert_eq!(cluster.names(Kind::Function), ["next"]);
    workspace.assert_settled();
}
