use fission_package::Code;
use fission_types::{
    Environment, EnvironmentSpec, ErrorKind, ExecutorType, Kind, Manifest, Release, is_dns_label,
};
use serde_json::json;

use crate::{
    DesiredObject, Destination, FunctionDeployment, Owner, Project, derived_name, name_from_path,
    variables_of,
};

fn python() -> FunctionDeployment {
    FunctionDeployment::new(
        "hello",
        Code::bytes("hello.py", "def main():\n    return 'hi'\n"),
    )
}

fn of_kind(project: &Project, kind: Kind) -> Option<&Manifest> {
    project
        .objects()
        .iter()
        .map(DesiredObject::manifest)
        .find(|object| object.kind() == kind)
}

fn shared_environment() -> Destination {
    let shared = Environment::new("shared", EnvironmentSpec::new("ghcr.io/fission/python-env"));
    Destination::new("shop").with_environment(Manifest::encode(&shared).unwrap())
}

#[test]
fn writes_the_defaults_of_fissions_cli() {
    let project = python()
        .with_route("hello")
        .with_method("post")
        .to_project(&Destination::new("shop"))
        .unwrap();
    let spec = |kind| {
        of_kind(&project, kind)
            .unwrap()
            .get("/spec")
            .unwrap()
            .clone()
    };
    assert_eq!(
        spec(Kind::Environment),
        json!({"version": 3, "runtime": {"image": "ghcr.io/fission/python-env"}, "poolsize": 3, "terminationGracePeriod": 65, "keeparchive": false})
    );
    let function = spec(Kind::Function);
    assert_eq!(
        [
            &function["functionTimeout"],
            &function["idletimeout"],
            &function["concurrency"]
        ],
        [60, 120, 500]
    );
    assert_eq!(
        function["environment"],
        json!({"name": "hello", "namespace": "shop"})
    );
    assert_eq!(
        [
            &spec(Kind::HttpTrigger)["relativeurl"],
            &spec(Kind::HttpTrigger)["methods"][0]
        ],
        ["/hello", "POST"]
    );
}

#[test]
fn derived_names_are_frozen_valid_and_distinct() {
    assert_eq!(derived_name("hello", &["environment"]), "hello-5eaea980c3");
    let project = python().to_project(&Destination::new("shop")).unwrap();
    assert_eq!(
        of_kind(&project, Kind::Package).unwrap().name(),
        "hello-8bc3144c91"
    );
    let [first, second] = ["a", "b"]
        .map(|end| derived_name(&format!("{}-{}{end}", "x".repeat(51), "y".repeat(10)), &[]));
    assert!(is_dns_label(&first) && is_dns_label(&second) && first != second);
}

#[test]
fn an_environment_is_named_after_its_function_unless_fission_cannot_use_that() {
    let named = |name: &str, is_source| {
        let function =
            FunctionDeployment::new(name, Code::bytes("main.sh", "echo hi")).with_source(is_source);
        of_kind(
            &function.to_project(&Destination::new("shop")).unwrap(),
            Kind::Environment,
        )
        .unwrap()
        .name()
        .to_owned()
    };
    let long = "x".repeat(48);
    assert_eq!(
        [
            named("2fa", false),
            named(&long, false),
            named("hello", true)
        ],
        ["2fa", &long, "hello"]
    );
    assert_eq!(
        [named("fetcher", false), named("2fa", true)],
        ["fetcher-facb0a086f", "f-2fa-f8f805d273"]
    );
    assert_eq!(named(&long, true).len(), 47);
}

#[test]
fn a_copied_environment_keeps_its_labels_and_lists_its_container() {
    let metadata = json!({"name": "shared", "labels": {"identity": "billing"}, "annotations": {"fission-uid": "1"}});
    let spec = json!({"version": 3, "runtime": {"image": "fission/python-env", "podspec": {"containers": []}}});
    let shared = Manifest::of_kind(
        Kind::Environment,
        json!({"metadata": metadata, "spec": spec}),
    );
    let function = python().with_environment("shared").with_variable("A", "1");
    let project = function
        .to_project(&Destination::new("shop").with_environment(shared))
        .unwrap();
    let copy = of_kind(&project, Kind::Environment).unwrap();
    assert_eq!(
        (copy.label("identity"), Owner::of(copy)),
        (Some("billing"), Owner::function("hello"))
    );
    assert_eq!(
        copy.text("/spec/runtime/podspec/containers/0/name"),
        Some(copy.name())
    );
}

#[test]
fn names_come_from_paths_or_are_refused() {
    assert_eq!(
        name_from_path("code/My_Report v2.py".as_ref()).unwrap(),
        "my-report-v2"
    );
    assert!(name_from_path("日本.py".as_ref()).is_err());
    let error = FunctionDeployment::container("My_Box", "box", 80)
        .to_project(&Destination::new("shop"))
        .unwrap_err();
    assert!(error.help().unwrap().ends_with("\"my-box\""), "{error}");
}

#[test]
fn variables_go_where_the_executor_reads_them() {
    let place = |deployment: FunctionDeployment, release| {
        let project = deployment
            .with_variable("PRICE", "$$5")
            .to_project(&shared_environment().with_release(release))
            .unwrap();
        let (function, environment) = (
            of_kind(&project, Kind::Function).unwrap(),
            of_kind(&project, Kind::Environment),
        );
        assert_eq!(
            crate::texts(variables_of(function, environment))["PRICE"],
            "$$5"
        );
        (function.clone(), environment.cloned())
    };
    let shared = || python().with_environment("shared");

    let (function, copy) = place(shared(), Release::Main);
    let copy = copy.unwrap();
    assert_eq!(function.text("/spec/environment/name"), Some(copy.name()));
    assert_eq!(copy.get("/spec/poolsize"), Some(&json!(3)));
    assert_eq!(
        copy.text("/spec/runtime/container/env/0/value"),
        Some("$$$$5")
    );

    let newdeploy = || shared().with_executor(ExecutorType::Newdeploy);
    assert_eq!(
        place(newdeploy(), Release::V1_27)
            .1
            .unwrap()
            .get("/spec/poolsize"),
        Some(&json!(0))
    );
    let (function, copy) = place(newdeploy(), Release::Main);
    assert!(copy.is_none() && function.get("/spec/env/0").is_some());

    let (function, _) = place(
        FunctionDeployment::container("box", "box", 80),
        Release::V1_22,
    );
    assert_eq!(
        function.text("/spec/podspec/containers/0/env/0/name"),
        Some("PRICE")
    );
}

#[test]
fn shell_functions_refuse_variables() {
    let shell = FunctionDeployment::new("hello", Code::bytes("hello.sh", "echo hi"))
        .with_variable("A", "1");
    assert_eq!(
        shell
            .to_project(&Destination::new("shop"))
            .unwrap_err()
            .kind(),
        ErrorKind::Unsupported
    );
}

#[test]
fn retargeting_moves_references_and_defaulting_spares_explicit_namespaces() {
    let function = Manifest::of_kind(
        Kind::Function,
        json!({"metadata": {"name": "f", "namespace": "old", "uid": "1"}, "spec": {"environment": {"name": "e"}, "secrets": [{"name": "s", "namespace": "old"}]}}),
    );
    let project = Project::new(Owner::Unmarked).with_object(DesiredObject::new(function));
    let namespaces = |project: Project| {
        let function = of_kind(&project, Kind::Function).unwrap();
        assert_eq!(function.uid(), None);
        ["/metadata", "/spec/environment", "/spec/secrets/0"].map(|part| {
            function
                .text(&format!("{part}/namespace"))
                .unwrap()
                .to_owned()
        })
    };
    assert_eq!(
        namespaces(project.clone().with_default_namespace("new")),
        ["old"; 3]
    );
    assert_eq!(namespaces(project.clone().in_namespace("new")), ["new"; 3]);
    assert_eq!(
        Vec::from_iter(project.emptied().with_default_namespace("new").namespaces()),
        ["old"]
    );
}

#[test]
fn rendering_inlines_below_the_limit_and_explains_above_it() {
    let render = |size: usize| {
        let code = Code::bytes("big.sh", format!("echo hi\n{}", "#".repeat(size - 8)));
        FunctionDeployment::new("big", code)
            .to_project(&Destination::new("shop"))
            .unwrap()
            .render(Release::V1_27)
    };
    assert_eq!(
        render(262_143).unwrap()[1].text("/spec/deployment/type"),
        Some("literal")
    );
    let error = render(262_144).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    assert!(error.help().unwrap().contains("URL"));
}

#[test]
fn the_grace_period_follows_the_timeout() {
    let container = FunctionDeployment::container("box", "web", 80);
    for (function, kind, pointer) in [
        (python(), Kind::Environment, "/spec/terminationGracePeriod"),
        (
            container,
            Kind::Function,
            "/spec/podspec/terminationGracePeriodSeconds",
        ),
    ] {
        let slow = function.with_settings(|spec| spec.with_function_timeout(300));
        let project = slow.to_project(&Destination::new("shop")).unwrap();
        assert_eq!(of_kind(&project, kind).unwrap().get(pointer).unwrap(), 305);
    }
}

#[test]
fn the_folder_that_a_dotnet_build_makes_is_not_kept_as_an_archive() {
    let code = Code::files([("App.csproj", "<Project/>"), ("App.cs", "")]);
    let function = FunctionDeployment::new("app", code)
        .with_image("ghcr.io/fission/dotnet8-env")
        .with_entry_point("App")
        .with_source(true);
    let project = function.to_project(&Destination::new("shop")).unwrap();
    let environment = of_kind(&project, Kind::Environment).unwrap();
    assert_eq!(environment.get("/spec/keeparchive").unwrap(), false);
}
