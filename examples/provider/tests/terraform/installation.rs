//! Getting the provider to run: installing it, configuring it, and the samples.

use std::path::Path;
use std::sync::Mutex;

use fission_sdk::client::Invocation;
use fission_sdk::types::Kind;

use crate::cluster::{RUNTIME, SANDBOX};
use crate::workspace::{PROVIDER, SHELL, Workspace, stack};

with_both_tools!(
    installs_from_a_mirror_under_any_address,
    applies_the_samples,
    takes_settings_that_are_unknown_when_planning
);

/// An account with rights in one namespace, which needs every override, and no variable to help it.
fn installs_from_a_mirror_under_any_address(mut workspace: Workspace) {
    let source = "registry.example.org/acme/fission";
    let version = workspace.run(&["version", "-json"]).succeeded().text;
    let platform = serde_json::from_str::<serde_json::Value>(&version).unwrap()["platform"]
        .as_str()
        .unwrap()
        .to_owned();
    let folder = workspace.path(&format!("../mirror/{source}/0.1.0/{platform}"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(PROVIDER, folder.join("terraform-provider-fission_v0.1.0")).unwrap();
    workspace.write(
        "../cli.tfrc",
        format!(
            "provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}\n",
            workspace.path("../mirror")
        ),
    );
    workspace.require(source);

    let account = RUNTIME
        .block_on(SANDBOX.namespace_account(&workspace.cluster.namespace))
        .unwrap();
    workspace.write("../account.yaml", std::fs::read(account).unwrap());
    workspace
        .variables
        .retain(|name, _| !name.starts_with("FISSION_"));
    workspace
        .variables
        .insert("KUBECONFIG".into(), workspace.path("no-such-file").into());
    let (password, secret) = (
        SANDBOX.password(),
        SANDBOX.signing_secret().unwrap_or_default(),
    );
    let settings = [
        ("kubeconfig_path", "~/account.yaml"),
        ("namespace", "NAMESPACE"),
        ("fission_namespace", "fission"),
        ("router_url", SANDBOX.router_url()),
        (
            "router_internal_url",
            SANDBOX.internal_router_url().unwrap_or_default(),
        ),
        ("storage_url", SANDBOX.storage_url()),
        ("username", SANDBOX.username()),
        ("password", &password),
        ("signing_secret", &secret),
    ];
    let settings = settings
        .map(|(name, value)| format!("{name} = {value:?}\n"))
        .concat();
    workspace.configure(&format!(
        "provider \"fission\" {{\n{settings}}}\n{}",
        stack("hello", SHELL, "code_path = \"hello.sh\"", "")
    ));
    let padding = "# too long for a literal\n".repeat(12_000);
    workspace.write("hello.sh", format!("echo mirrored\n{padding}"));

    workspace.run(&["init"]).succeeded();
    workspace.apply();
    assert_eq!(workspace.cluster.call("/hello"), "mirrored");
    assert_eq!(
        workspace
            .cluster
            .field(Kind::Package, "hello", "/spec/deployment/type"),
        "url"
    );
    let state = workspace.read("terraform.tfstate");
    for private in [
        password.as_str(),
        &secret,
        "echo mirrored",
        "ZWNobyBtaXJyb3Jl",
    ] {
        assert!(private.is_empty() || !state.contains(private), "{state}");
    }
    workspace.destroy();
}

fn applies_the_samples(workspace: Workspace) {
    // The samples' routes are the same for both tools.
    static ROUTES: Mutex<()> = Mutex::new(());
    let _routes = ROUTES.lock();
    SANDBOX.register_builder("go-builder", |build| {
        std::fs::copy(build.source().join("hello.go"), build.output())
            .map_err(|error| error.to_string())?;
        Ok("compiled hello.go".into())
    });
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let languages = ["go", "nodejs", "perl", "php", "python", "ruby", "shell"];
    assert_eq!(
        std::fs::read_dir(&samples).unwrap().count(),
        languages.len()
    );
    std::os::unix::fs::symlink(&samples, workspace.path("samples")).unwrap();
    workspace.configure(
        &languages
            .map(|language| {
                format!("module {language:?} {{\n source = \"./samples/{language}\"\n}}\n")
            })
            .concat(),
    );
    workspace
        .run(&["fmt", "-check", "-recursive", samples.to_str().unwrap()])
        .succeeded();

    workspace.run(&["get"]).succeeded();
    assert_eq!(workspace.apply().changes().len(), 4 * languages.len());
    for (language, answer) in [
        ("python", "Hello from Python"),
        ("nodejs", "Hello from Node.js"),
        ("shell", "Hello from the shell"),
    ] {
        assert_eq!(
            workspace
                .cluster
                .answer(Invocation::route(format!("/hello-{language}"))),
            answer
        );
    }
    assert_eq!(
        workspace
            .cluster
            .field(Kind::Package, "hello-go", "/status/buildlog"),
        "compiled hello.go"
    );
    workspace.assert_settled();
    workspace.destroy();
}

/// As when the same run makes the cluster.
fn takes_settings_that_are_unknown_when_planning(mut workspace: Workspace) {
    workspace
        .variables
        .insert("KUBECONFIG".into(), workspace.path("no-such-file").into());
    let provider = format!(
        "resource \"terraform_data\" \"cluster\" {{\n input = {:?}\n}}\n",
        SANDBOX.kubeconfig()
    );
    let provider =
        provider + "provider \"fission\" {\n kubeconfig_path = terraform_data.cluster.output\n}\n";
    workspace.configure(&(provider + &stack("hello", SHELL, "code_path = \"hello.sh\"", "")));
    workspace.write("hello.sh", "echo later");
    workspace.apply();
    assert_eq!(workspace.cluster.call("/hello"), "later");
    workspace.assert_settled();
}
