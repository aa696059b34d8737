use super::*;

#[test]
fn tenants_versions_and_aliases() {
    assert_cases(
        Kind::FissionTenant,
        r#"-----EE invalid-name spec.builderNamespace <- spec: {builderNamespace: ""}"#,
    );
    assert_cases(
        Kind::FunctionVersion,
        r#"
        ------E invalid-name metadata.name <- spec: {sequence: 2}
        ------E wrong-type spec.publishedAt <- spec: {publishedAt: "2026-02-30T00:00:00Z"}
        ------E conflicting-fields spec.snapshot.versioning <- spec: {snapshot: {versioning: {}}}
        ------E missing-field spec.snapshot.tool.description <- spec: {snapshot: {tool: {}}}
        ok <- spec: {snapshot: {environment: {namespace: other}}}
    "#,
    );
    assert_cases(
        Kind::FunctionAlias,
        r#"
        ------E conflicting-fields spec.version <- spec: {version: null}
        ------E invalid-value spec.packageDigest <- spec: {packageDigest: ""}
        ------E invalid-weights spec.weight <- spec: {weight: 0}
        ------E conflicting-fields spec.secondaryVersion <- spec: {weight: 5, secondaryVersion: hello-v1}
        ------E invalid-name metadata.name <- metadata: {name: hello-v7}
        ok <- metadata: {name: hello-v}
    "#,
    );
}

#[test]
fn workflow_graphs() {
    assert_cases(
        Kind::Workflow,
        r#"
        ------E out-of-range spec.states <- spec: {states: {a: null}}
        ------E invalid-workflow spec.states.a.next <- spec: {states: {a: {end: null, next: b}}}
        ------E invalid-workflow spec.states.a.next <- spec: {states: {a: {next: a}}}
        ------E invalid-workflow spec.states <- spec: {states: {a: {end: null, next: a}}}
        ------E invalid-workflow spec.states.b <- spec: {states: {b: {type: Succeed}}}
        ok <- spec: {states: {a: {catch: [{errorType: Fission.All, next: b}]}, b: {type: Fail}}}
        ------E invalid-workflow spec.states.b.branches[0].startAt <- spec: {startAt: b, states: {b: {type: Parallel, next: a, branches: [{startAt: a, states: {c: {type: Fail}}}]}}}
        ------E invalid-value spec.states.b.branches[0].states.c.type <- spec: {startAt: b, states: {b: {type: Parallel, next: a, branches: [{startAt: c, states: {c: {type: Map, end: true}}}]}}}
    "#,
    );
}

#[test]
fn workflow_states() {
    assert_cases(
        Kind::Workflow,
        r#"
        ------E invalid-workflow spec.states.a.duration <- spec: {states: {a: {duration: 1s}}}
        ------E invalid-workflow spec.states.a.function.alias <- spec: {states: {a: {function: {alias: prod}}}}
        ------E invalid-workflow spec.states.a.inputPath <- spec: {states: {a: {inputPath: order.id}}}
        ------E out-of-range spec.states.a.retry.maxAttempts <- spec: {states: {a: {retry: {maxAttempts: 11}}}}
        ------E out-of-range spec.states.a.duration <- spec: {states: {a: {type: Wait, function: null}}}
        ------W invalid-value spec.states.a.catch[0].errorType <- spec: {states: {a: {catch: [{errorType: Fission.Oops, next: a}]}}}
        ok <- spec: {startAt: b, states: {b: {type: Choice, choices: [{next: a, not: {variable: $.a, booleanEquals: false}}]}}}
        ------E invalid-workflow spec.states.b.choices[0] <- spec: {startAt: b, states: {b: {type: Choice, choices: [{next: a, variable: $.a}]}}}
        ------E invalid-workflow spec.states.b.choices[0] <- spec: {startAt: b, states: {b: {type: Choice, choices: [{next: a, isNull: true, not: {variable: $.a, isNull: true}}]}}}
    "#,
    );
    assert_cases(
        Kind::WorkflowRun,
        r#"
        ok <- spec: {input: {any: [thing, null]}}
        ------E invalid-name spec.workflowRef <- spec: {workflowRef: ""}
    "#,
    );
}
