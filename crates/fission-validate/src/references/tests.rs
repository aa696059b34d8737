use fission_package::{Code, Contents};
use fission_types::{HttpTriggerSpec, Route};
use serde_json::json;

use super::*;
use crate::testing::object;
use crate::{Checker, routes_overlap};

const COPY: &str = "#!/bin/sh\ncp -r $SRC_PKG $DEPLOY_PKG\n";

fn manifest(kind: Kind, patch: &str) -> Manifest {
    Manifest::of_kind(kind, object(kind, patch))
}

/// An environment, a package and a function, with `changes` replacing or adding to them.
fn project(changes: &[(Kind, &str)]) -> Vec<Manifest> {
    let mut objects: Vec<_> = changes
        .iter()
        .map(|&(kind, patch)| manifest(kind, patch))
        .collect();
    for standard in
        [Kind::Environment, Kind::Package, Kind::Function].map(|kind| manifest(kind, ""))
    {
        if objects.iter().all(|object| object.id() != standard.id()) {
            objects.push(standard);
        }
    }
    objects
}

fn findings(release: Release, objects: &[Manifest], surroundings: &Surroundings) -> Vec<String> {
    let found = Checker::new(release).check_objects(objects, surroundings);
    let describe = |found: Diagnostic| {
        format!(
            "{} {} {} {}",
            found.severity,
            found.code,
            found.object.unwrap().name,
            found.field.unwrap()
        )
    };
    found.into_iter().map(describe).collect()
}

fn offline(changes: &[(Kind, &str)]) -> Vec<String> {
    findings(Release::Main, &project(changes), &Surroundings::offline())
}

fn package_id() -> ObjectId {
    ObjectId::new(Kind::Package, "default", "code")
}

#[test]
fn spelling_is_no_error_in_a_project_but_a_sure_failure_is() {
    let objects = project(&[
        (Kind::HttpTrigger, "spec: {relativeurl: null, prefix: /a}"),
        (
            Kind::Environment,
            "{status: {}, spec: {allowedFunctionsPerContainer: ''}}",
        ),
        (
            Kind::Package,
            "spec: {deployment: {literal: null, url: 'archive://code'}}",
        ),
        (Kind::Function, "{metadata: {name: app}, spec: {environment: null, package: null,
                InvokeStrategy: {StrategyType: execution, ExecutionStrategy: {ExecutorType: container, MaxScale: 1}},
                podspec: {containers: [{name: app, image: app, ports: [{containerPort: 80}]}]}}}"),
(Kind::TimeTrigger, "spec: {cron: 0 25 * * *}"),
    ]);
    for &release in Release::all() {
        assert_eq!(
            findings(release, &objects, &Surroundings::offline()),
            ["error invalid-cron timer spec.cron"]
        );
    }
}

#[test]
fn what_is_missing_depends_on_what_was_read() {
    let function = [manifest(
        Kind::Function,
        "spec: {secrets: [{name: key, namespace: default}]}",
    )];
    let severities = |surroundings| -> Vec<_> {
        let mut found = Checker::default().check_objects(&function, &surroundings);
        found.sort_by(|left, right| left.code.cmp(&right.code));
        found
            .iter()
            .map(|found| format!("{} {}", found.severity, found.code))
            .collect()
    };
    assert_eq!(
        severities(Surroundings::offline()),
        [
            "warning missing-environment",
            "error missing-package",
            "warning missing-secret"
        ]
    );
    let empty = Surroundings::offline()
        .with_listed(Kind::Environment, "default")
        .with_missing(package_id());
    assert_eq!(
        severities(empty.clone().with_secret("default", "key", false)),
        [
            "error missing-environment",
            "error missing-package",
            "error missing-secret"
        ]
    );
    let full = empty
        .with_live(manifest(Kind::Environment, ""))
        .with_live(manifest(Kind::Package, ""));
    assert_eq!(
        severities(full.with_secret("default", "key", true)),
        [""; 0]
    );
}

#[test]
fn a_missing_name_gets_a_suggestion() {
    let objects = project(&[(Kind::TimeTrigger, "spec: {functionref: {name: helo}}")]);
    let found = Checker::default().check_objects(&objects, &Surroundings::offline());
    assert_eq!(
        (found[0].code.as_str(), found[0].help.as_deref()),
        ("missing-function", Some("did you mean `hello`?"))
    );
}

#[test]
fn objects_that_do_not_fit_together() {
    let cases: [(&[_], &str); 9] = [
        (
            &[(Kind::TimeTrigger, ""), (Kind::TimeTrigger, "")],
            "error duplicate-object timer metadata.name",
        ),
        (
            &[(Kind::Package, "metadata: {name: spare}")],
            "note unused-package spare metadata.name",
        ),
        (
            &[(Kind::Package, "spec: {deployment: null}")],
            "error empty-package code spec.deployment",
        ),
        (
            &[(
                Kind::Package,
                "spec: {deployment: null, source: {literal: aGk=}}",
            )],
            "error source-without-builder code spec.source",
        ),
        (
            &[(Kind::Environment, "spec: {poolsize: 0}")],
            "error empty-pool hello spec.environment.name",
        ),
        (
            &[(Kind::Function, "spec: {functionTimeout: 900}")],
            "warning short-grace-period hello spec.functionTimeout",
        ),
        (
            &[(
                Kind::Environment,
                "spec: {runtime: {image: ghcr.io/fission/jvm-env}}",
            )],
            "error jar-needs-keeparchive hello spec.environment.name",
        ),
        (
            &[
                (Kind::Environment, "metadata: {name: node}"),
                (Kind::Package, "spec: {environment: {name: node}}"),
            ],
            "warning environment-mismatch hello spec.environment.name",
        ),
        (
            &[
                (
                    Kind::Environment,
                    "spec: {allowedFunctionsPerContainer: infinite}",
                ),
                (Kind::Function, "spec: {state: {}}"),
            ],
            "error shared-pods hello spec.state",
        ),
    ];
    for (changes, expected) in cases {
        assert_eq!(offline(changes), [expected]);
    }
}

#[test]
fn build_scripts() {
    let source: Contents = Code::files([("build.sh", COPY), ("make.sh", COPY)])
        .with_executable("make.sh")
        .scan()
        .unwrap();
    let surroundings = Surroundings::offline().with_source(package_id(), source);
    let cases: [(_, &[_]); 6] = [
        ("./make.sh all", &[]),
        ("sh build.sh", &[]),
        ("/usr/local/bin/build", &[]),
        (
            "./build.sh",
            &["error build-script-not-executable code spec.buildcmd"],
        ),
        (
            "./compile.sh",
            &["error build-script-missing code spec.buildcmd"],
        ),
        (
            "make.sh",
            &["warning build-script-missing code spec.buildcmd"],
        ),
    ];
    for (command, expected) in cases {
        let package = format!("spec: {{deployment: null, buildcmd: {command}}}");
        let objects = project(&[
            (Kind::Environment, "spec: {builder: {image: builder}}"),
            (Kind::Package, &package),
        ]);
        assert_eq!(
            findings(Release::V1_27, &objects, &surroundings),
            expected,
            "{command}"
        );
    }
}

#[test]
fn weights_canaries_aliases_and_workflows() {
    let next = (Kind::Function, "metadata: {name: next}");
    let weighted = (
        Kind::HttpTrigger,
        "spec: {functionref: {type: function-weights, functionweights: {hello: 100, next: 0}}}",
    );
    let canary = (Kind::CanaryConfig, "");
    assert_eq!(offline(&[next, weighted, canary]), [""; 0]);
    assert_eq!(
        offline(&[weighted]),
        ["error missing-function route spec.functionref.functionweights.next"]
    );
    assert_eq!(
        offline(&[next, (Kind::HttpTrigger, ""), canary]),
        ["error invalid-canary canary spec.trigger"]
    );
    assert_eq!(
        offline(&[next, canary]),
        ["warning missing-object canary spec.trigger"]
    );
    for (weights, expected) in [
        (
            "{hello: 100}",
            "warning invalid-canary canary spec.newfunction",
        ),
        (
            "{next: 100}",
            "error invalid-canary canary spec.oldfunction",
        ),
    ] {
        let route = format!(
            "spec: {{functionref: {{type: function-weights, functionweights: {weights}}}}}"
        );
        assert_eq!(
            offline(&[next, (Kind::HttpTrigger, &route), canary]),
            [expected]
        );
    }
    let alias = (Kind::FunctionAlias, "spec: {functionName: next}");
    assert_eq!(
        offline(&[next, alias, (Kind::FunctionVersion, "")]),
        ["error foreign-version prod spec.version"]
    );
    let workflow = (
        Kind::Workflow,
        "spec: {states: {a: {function: {name: gone}}}}",
    );
    assert_eq!(
        offline(&[workflow]),
        ["error missing-function flow spec.states.a.function.name"]
    );
}

#[test]
fn identical_routes_conflict_across_namespaces_but_not_with_their_own_live_copy() {
    let objects = project(&[(Kind::HttpTrigger, "spec: {relativeurl: '/a/{x}'}")]);
    let beside = |patch| {
        findings(
            Release::V1_27,
            &objects,
            &Surroundings::offline().with_live(manifest(Kind::HttpTrigger, patch)),
        )
    };
    assert_eq!(beside("spec: {relativeurl: '/a/{x}'}"), [""; 0]);
    assert_eq!(
        beside("{metadata: {namespace: z}, spec: {relativeurl: '/a/{z}'}}"),
        ["error route-conflict route spec.relativeurl"]
    );
    assert_eq!(
        beside("{metadata: {namespace: z}, spec: {relativeurl: '/a/{z}', methods: [POST]}}"),
        [""; 0]
    );
    assert_eq!(
        beside("{metadata: {namespace: z}, spec: {relativeurl: '/a/{z}', host: a.example}}"),
        [""; 0]
    );
    let narrower = manifest(
        Kind::HttpTrigger,
        "{metadata: {namespace: z}, spec: {relativeurl: /a/b}}",
    );
    assert_eq!(
        findings(
            Release::V1_25,
            &objects,
            &Surroundings::offline().with_live(narrower)
        ),
        ["warning route-overlap route spec.relativeurl"]
    );
}

#[test]
fn a_prefix_competes_with_what_is_below_it_until_releases_rank_them() {
    let objects = project(&[
        (Kind::HttpTrigger, ""),
        (
            Kind::HttpTrigger,
            "{metadata: {name: all}, spec: {relativeurl: '', prefix: /hello}}",
        ),
    ]);
    assert_eq!(
        findings(Release::V1_25, &objects, &Surroundings::offline()),
        ["warning route-overlap all spec.prefix"]
    );
    assert_eq!(
        findings(Release::V1_26, &objects, &Surroundings::offline()),
        [""; 0]
    );
}

#[test]
fn one_conflict_is_found_among_many_routes() {
    let template = manifest(Kind::HttpTrigger, "");
    let mut objects = project(&[]);
    objects.extend((0..=2000).map(|index| {
        let mut trigger = template.clone();
        trigger.set("/metadata/name", format!("route-{index:04}"));
        trigger.set("/spec/relativeurl", format!("/api/{}", index % 2000));
        trigger
    }));
    assert_eq!(
        findings(Release::V1_22, &objects, &Surroundings::offline()),
        ["error route-conflict route-2000 spec.relativeurl"]
    );
}

#[test]
fn overlap_of_paths() {
    // A trailing `...` marks a prefix.
    let route = |path: &str| {
        let mut spec = object(Kind::HttpTrigger, "")["spec"].take();
        spec[if path.ends_with("...") {
            "prefix"
        } else {
            "relativeurl"
        }] = json!(path.trim_end_matches("..."));
        Route::of(&serde_json::from_value::<HttpTriggerSpec>(spec).unwrap()).unwrap()
    };
    for (first, second, expected) in [
        ("/a...", "/a/b", true),
        ("/a...", "/ab...", false),
        ("/a/...", "/a", false),
        ("/a/...", "/a/b/...", true),
        ("/{x}/b", "/a/{y}", true),
        ("/{x}/b", "/a/{y}/c", false),
        ("/{x:[0-9]+}/b", "/a/{y}", false),
        ("/a/{x:[a-z]{2}}", "/a/{y}/c", false),
        ("/a/{x:.+}", "/a/{y}/c", true),
        ("/a{x:[^.]+}", "/ab/c...", true),
        ("/a{x}", "/b{y}", false),
        ("/a/{x:b)|(.*}", "/z/{y}", true),
    ] {
        let (one, other) = (route(first), route(second));
        assert_eq!(
            [routes_overlap(&one, &other), routes_overlap(&other, &one)],
            [expected; 2],
            "{first} {second}"
        );
    }
}

#[test]
fn build_scripts_that_cannot_start_or_make_nothing() {
    let (bash, pip) = (
        COPY.replace("/sh", "/bash"),
        format!("{COPY}pip3 install -r \"$SRC_PKG/requirements.txt\""),
    );
    let utf_16: Vec<_> = format!("\u{feff}{COPY}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let cases: [(Vec<u8>, _, _, _); 17] = [
        (
            COPY.replace('\n', "\r\n").into(),
            "./build.sh",
            "python",
            "error CRLF",
        ),
        (
            COPY.replace('\n', "\r\n").into(),
            "sh build.sh",
            "python",
            "warning CRLF",
        ),
        (
            format!("\u{feff}{COPY}").into(),
            "./build.sh",
            "python",
            "error mark",
        ),
        (utf_16, "sh build.sh", "python", "error UTF-16"),
        (COPY[10..].into(), "./build.sh", "python", "error #!"),
        (COPY[10..].into(), "sh ./build.sh", "python", ""),
        (bash.clone().into(), "./build.sh", "node", "error bash"),
        (COPY.into(), "bash build.sh", "ruby", "error bash"),
        (bash.into(), "./build.sh", "python", ""),
        (
            "#!/bin/sh\n# DEPLOY_PKG\nmkdir out".into(),
            "./build.sh",
            "python",
            "warning DEPLOY_PKG",
        ),
        (
            "#!/bin/sh\nmkdir out\nbuild".into(),
            "./build.sh",
            "python",
            "",
        ),
        (
            pip.into(),
            "./build.sh",
            "python",
            "warning requirements.txt",
        ),
        (
            COPY.replace("/sh", "/zsh").into(),
            "./build.sh",
            "go",
            "error zsh",
        ),
        (
            COPY.replace("/bin", "bin").into(),
            "./build.sh",
            "go",
            "error absolute",
        ),
        (
            COPY.replace("PKG\n", "PKG\r\n").into(),
            "./build.sh",
            "go",
            "warning CRLF",
        ),
        (
            COPY.replace("PKG\n", "PKG_DIR").into(),
            "./build.sh",
            "go",
            "warning DEPLOY_PKG",
        ),
        (COPY.into(), "sh other.sh", "python", "error other.sh"),
    ];
    for (script, command, language, expected) in cases {
        let source = Code::files([("build.sh", script)])
            .with_executable("build.sh")
            .scan()
            .unwrap();
        let images = format!(
            "spec: {{runtime: {{image: own}}, builder: {{image: ghcr.io/fission/{language}-builder}}}}"
        );
        let package = format!("spec: {{deployment: null, buildcmd: {command}}}");
        let objects = project(&[(Kind::Environment, &images), (Kind::Package, &package)]);
        let found = Checker::default().check_objects(
            &objects,
            &Surroundings::offline().with_source(package_id(), source),
        );
        match (&found[..], expected.split_once(' ')) {
            ([], None) => {}
            ([only], Some((severity, text)))
                if only.severity.to_string() == severity && only.message.contains(text) => {}
            _ => panic!("{command} on {language}: expected {expected:?}, found {found:?}"),
        }
    }
}

#[test]
fn autoscaling_needs_a_request() {
    let function = |scale: &str| {
        format!(
            "spec: {{InvokeStrategy: {{StrategyType: execution, ExecutionStrategy: {{ExecutorType: newdeploy, {scale}}}}}}}"
        )
    };
    let by_cpu = function("MaxScale: 4, TargetCPUPercent: 50");
    let by_memory = function(
        "MaxScale: 4, hpaMetrics: [{type: Resource, resource: {name: memory, target: {type: Utilization}}}]",
    );
    let limit = (
        Kind::Environment,
        "spec: {resources: {limits: {cpu: 500m}}}",
    );
    assert!(
        offline(&[(Kind::Function, &by_cpu)])[0].starts_with("warning scaling-without-request")
    );
    assert!(
        offline(&[(Kind::Function, &by_memory), limit])[0]
            .starts_with("warning scaling-without-request")
    );
    assert_eq!(offline(&[(Kind::Function, &by_cpu), limit]), [""; 0]);
    assert_eq!(
        offline(&[(
            Kind::Function,
            &function("MaxScale: 1, TargetCPUPercent: 50")
        )]),
        [""; 0]
    );
}

#[test]
fn python_takes_no_patch() {
    let route = (Kind::HttpTrigger, "spec: {methods: [GET, PATCH]}");
    assert_eq!(
        offline(&[route]),
        ["warning method-unsupported route spec.methods[1]"]
    );
    assert_eq!(
        offline(&[
            route,
            (Kind::Environment, "spec: {runtime: {image: node-env}}")
        ]),
        [""; 0]
    );
}

#[test]
fn warnings_with_one_cause_are_said_once() {
    let function = |name: &str| {
        format!(
            "{{metadata: {{name: {name}}}, spec: {{functionTimeout: 900, secrets: [{{name: {name}, namespace: default}}]}}}}"
        )
    };
    let objects = project(&[
        (Kind::Function, &function("a")),
        (Kind::Function, &function("b")),
    ]);
    let found = Checker::default().check_objects(&objects, &Surroundings::offline());
    assert_eq!(found.len(), 2);
    assert!(
        found
            .iter()
            .all(|found| found.message.ends_with("`a`, `b`)")),
        "{found:?}"
    );
}
