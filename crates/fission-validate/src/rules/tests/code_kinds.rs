use super::*;

#[test]
fn environments() {
    assert_cases(
        Kind::Environment,
        r#"
        EEEEEEE out-of-range spec.version <- spec: {version: 0}
        EEEEEEE out-of-range spec.poolsize <- spec: {poolsize: -1}
        ...EEEE invalid-value spec.allowedFunctionsPerContainer <- spec: {allowedFunctionsPerContainer: ""}
        WWWWWW. short-grace-period spec.terminationGracePeriod <- spec: {terminationGracePeriod: null}
        WWWWWWW ignored-field spec.poolsize <- spec: {version: 2, poolsize: 1}
        WWWWWWW ignored-field spec.builder.image <- spec: {version: 1, builder: {image: b}}
        WWWWWWW invalid-image spec.runtime.image <- spec: {runtime: {image: Fission/Python}}
        WWWWWWW request-above-limit spec.resources.requests.cpu <- spec: {resources: {requests: {cpu: 1}, limits: {cpu: 500m}}}
        ok <- spec: {resources: {requests: {cpu: 300m}, limits: {cpu: "0.3"}}}
        EEEEEEE runtime-container-name spec.runtime.podspec.containers[0].name <- spec: {runtime: {image: i, podspec: {containers: [{name: a, image: i}]}}}
        ok <- spec: {runtime: {image: i, podspec: {containers: [{name: a, image: i, command: []}, {name: python, image: i}]}}}
    "#,
    );
}

#[test]
fn pod_safety() {
    assert_cases(
        Kind::Environment,
        r#"
        ..EEEEE unsafe-pod spec.builder.podspec.hostIPC <- spec: {builder: {podspec: {containers: [], hostIPC: true}}}
        ..EEEEE unsafe-pod spec.runtime.podspec.serviceAccount <- spec: {runtime: {podspec: {containers: [], serviceAccount: a}}}
        ..EEEEE unsafe-pod spec.runtime.podspec.initContainers[0].securityContext.privileged <- spec: {runtime: {podspec: {containers: [], initContainers: [{name: a, image: i, securityContext: {privileged: true}}]}}}
        ok <- spec: {runtime: {podspec: {containers: [], hostPID: false, ephemeralContainers: [{name: a, securityContext: {privileged: true}}]}}}
        ..EEEEE unsafe-pod spec.runtime.container.securityContext.capabilities.add[0] <- spec: {runtime: {container: {name: python, securityContext: {capabilities: {add: [SYS_ADMIN]}}}}}
        ...EEEE unsafe-pod spec.runtime.container.securityContext.capabilities.add[0] <- spec: {runtime: {container: {name: python, securityContext: {capabilities: {add: [CHOWN]}}}}}
    "#,
    );
}

#[test]
fn packages() {
    assert_cases(
        Kind::Package,
        r#"
        EEE.... missing-field spec.environment.name <- spec: {environment: {name: null}}
        EEEEEEE invalid-name spec.environment.name <- spec: {environment: {name: ""}}
        WWEEEEE cross-namespace spec.environment.namespace <- spec: {environment: {namespace: other}}
        WWWWWWW missing-field spec.environment.namespace <- spec: {environment: {namespace: null}}
        ..WWWWW namespace-assumed spec.environment.namespace <- metadata: {namespace: null}
        ...EEEE invalid-value spec.source.type <- spec: {source: {type: tar}}
        EEEEEEE invalid-value spec.deployment.checksum.type <- spec: {deployment: {checksum: {sum: abc}}}
        EEEEEEE wrong-type spec.deployment.literal <- spec: {deployment: {literal: aGk}}
        WWWWWWW wrong-type spec.deployment.literal <- spec: {deployment: {literal: [104, 105]}}
        WWWWWWW empty-package spec.deployment <- spec: {deployment: null}
        WWWWWWW invalid-archive spec.deployment.url <- spec: {deployment: {literal: null, url: "archive://code"}}
        WWWWWWW invalid-archive spec.deployment.checksum.sum <- spec: {deployment: {literal: null, url: "https://a.example/b", checksum: {type: sha256, sum: AB}}}
        WWWWWWW build-command-invalid spec.buildcmd <- spec: {deployment: null, source: {literal: aGk=}, buildcmd: "a && b"}
        --E.... wrong-type status.conditions[0] <- status: {conditions: [null]}
        EEE.... invalid-value status.buildstatus <- status: {buildstatus: done}
        EEEE... field-unavailable spec.deployment.oci <- spec: {deployment: {literal: null, oci: {image: a}}}
        ----EEE conflicting-fields spec.deployment.oci <- spec: {deployment: {literal: null, url: "https://a.example", oci: {image: a}}}
        ----EEE invalid-image spec.deployment.oci.image <- spec: {deployment: {oci: {image: ""}}}
        ----WWW invalid-value spec.deployment.oci.subPath <- spec: {deployment: {oci: {image: a, subPath: /app}}}
    "#,
    );
}

#[test]
fn function_references_and_strategies() {
    assert_cases(
        Kind::Function,
        r#"
        WWEEEEE cross-namespace spec.package.packageref.namespace <- spec: {package: {packageref: {namespace: other}}}
        EEEWWWW missing-field spec.environment.name <- spec: {environment: {name: null}}
        EEEEEEE cross-namespace spec.secrets[0].namespace <- spec: {secrets: [{name: a, namespace: ""}]}
        ..EEEEE repeated-item spec.secrets[1] <- spec: {secrets: [{name: a, namespace: default}, {name: a, namespace: default}]}
        EEEWWWW missing-field spec.InvokeStrategy.StrategyType <- spec: {InvokeStrategy: {ExecutionStrategy: {ExecutorType: poolmgr}}}
        ...EEEE missing-field spec.InvokeStrategy.ExecutionStrategy.ExecutorType <- spec: {InvokeStrategy: {ExecutionStrategy: {MinScale: 0}}}
        EEEWWWW missing-field spec.InvokeStrategy.ExecutionStrategy.ExecutorType <- spec: {InvokeStrategy: {StrategyType: execution, ExecutionStrategy: {MaxScale: 1}}, podspec: {containers: []}}
        EEEEEEE out-of-range spec.InvokeStrategy.ExecutionStrategy.MaxScale <- spec: {InvokeStrategy: {StrategyType: execution, ExecutionStrategy: {ExecutorType: newdeploy}}}
        ok <- spec: {InvokeStrategy: {StrategyType: execution, ExecutionStrategy: {ExecutorType: poolmgr, MinScale: 9, TargetCPUPercent: 200}}}
        WWWWWWW ignored-field spec.podspec <- spec: {podspec: {containers: [{name: hello}]}}
        ....WWW ignored-field metadata.annotations.fission.io/concurrency-enforcement <- metadata: {annotations: {fission.io/concurrency-enforcement: lax}}
    "#,
    );
}

#[test]
fn container_functions() {
    let table = r#"
        EEEEEEE container-function spec.podspec <- spec: {STRATEGY}
        ok <- spec: {STRATEGY, podspec: {terminationGracePeriodSeconds: 9, containers: [{name: hello, image: a, ports: [{containerPort: 80}]}]}}
        WWWWWW. container-function spec.podspec.terminationGracePeriodSeconds <- spec: {STRATEGY, podspec: {containers: [{name: hello, image: a, ports: [{containerPort: 80}]}]}}
        WWWWWWW container-function spec.podspec.containers[0].name <- spec: {STRATEGY, podspec: {containers: [{name: app}]}}
        WWWWWWW container-function spec.podspec.containers[0].ports <- spec: {STRATEGY, podspec: {containers: [{name: hello}]}}
    "#;
    let strategy = "InvokeStrategy: {StrategyType: execution, ExecutionStrategy: {ExecutorType: container, MaxScale: 1}}";
    assert_cases(Kind::Function, &table.replace("STRATEGY", strategy));
}

#[test]
fn function_features() {
    assert_cases(
        Kind::Function,
        r#"
        EEEE... field-unavailable spec.streaming <- spec: {streaming: {}}
        ----EEE invalid-value spec.streaming.protocol <- spec: {streaming: {protocol: ""}}
        ----WWW out-of-range spec.streaming.maxDurationSeconds <- spec: {streaming: {idleTimeoutSeconds: 9, maxDurationSeconds: 1}}
        ----EEE invalid-value spec.tool.toolName <- spec: {tool: {description: a, toolName: "a b"}}
        ----WWW invalid-value spec.tool.inputSchema <- spec: {tool: {description: a, inputSchema: {}}}
        ------E invalid-name spec.state.keyspace <- spec: {state: {keyspace: .a}}
        ------E wrong-type spec.state.defaultTTL <- spec: {state: {defaultTTL: 1d}}
        ------W out-of-range spec.state.defaultTTL <- spec: {state: {defaultTTL: -1s}}
        ------E out-of-range spec.invocation.maxAge <- spec: {invocation: {maxAge: 168h1s}}
        ------. <- spec: {invocation: {maxAge: 168h, onFailure: {topic: {messageQueueType: statestore, topic: _}}}}
        ------E out-of-range spec.invocation.retry.backoffCap <- spec: {invocation: {retry: {backoffBase: 2s, backoffCap: 1s}}}
        ------E conflicting-fields spec.invocation.onSuccess <- spec: {invocation: {onSuccess: {}}}
        ------E invalid-topic spec.invocation.onFailure.topic.topic <- spec: {invocation: {onFailure: {topic: {messageQueueType: kafka, topic: _a}}}}
        ------E invalid-value spec.provisionedConcurrency.windows[0].duration <- spec: {provisionedConcurrency: {target: 1, windows: [{name: a, start: "@daily", duration: 1h30m, target: 0}]}}
        ------E invalid-cron spec.provisionedConcurrency.windows[0].start <- spec: {provisionedConcurrency: {target: 1, windows: [{name: a, start: soon, duration: 1h, target: 0}]}}
        ------E out-of-range spec.versioning.retain <- spec: {versioning: {retain: 0}}
    "#,
    );
}

#[test]
fn function_variables_and_mounts() {
    let table = r#"
        ------E conflicting-fields spec.env <- spec: {env: [{name: A}]}
        ------. <- spec: {STRATEGY, env: [{name: A, value: b}], envFrom: [{secretRef: {name: a}}]}
        ------E reserved-variable spec.env[0].name <- spec: {STRATEGY, env: [{name: no_proxy}]}
        ------E repeated-item spec.env[1].name <- spec: {STRATEGY, env: [{name: A}, {name: A}]}
        ------E invalid-value spec.env[0].valueFrom.fieldRef <- spec: {STRATEGY, env: [{name: A, valueFrom: {fieldRef: {fieldPath: a}}}]}
        ------E missing-field spec.env[0].valueFrom.secretKeyRef.name <- spec: {STRATEGY, env: [{name: A, valueFrom: {secretKeyRef: {key: a}}}]}
        ------E conflicting-fields spec.envFrom[0] <- spec: {STRATEGY, envFrom: [{prefix: A}]}
        ------E invalid-value spec.secrets[0].mountPath <- spec: {secrets: [{name: a, namespace: default, mountPath: a/../..}]}
        ------E repeated-item spec.secrets[1].mountPath <- spec: {secrets: [{name: a, namespace: default}, {name: b, namespace: default, mountPath: ./default/a/}]}
    "#;
    let strategy = "InvokeStrategy: {StrategyType: execution, ExecutionStrategy: {ExecutorType: newdeploy, MaxScale: 1}}";
    assert_cases(Kind::Function, &table.replace("STRATEGY", strategy));
}

#[test]
fn pods_that_fission_cannot_merge() {
    assert_cases(
        Kind::Environment,
        r#"
        WWWWWWW runtime-container-name spec.runtime.container.name <- spec: {runtime: {container: {name: main}}}
        WWWWWWW runtime-container-name spec.runtime.container.name <- spec: {runtime: {container: {name: python}, podspec: {containers: []}}}
        WWWWWWW runtime-container-name spec.builder.container.name <- spec: {builder: {image: b, container: {name: python}}}
        ok <- spec: {runtime: {container: {name: main}, podspec: {containers: [{name: main}, {name: fetcher}]}}}
        WWWWWWW pod-conflict spec.runtime.podspec.containers[0].env[0].name <- spec: {runtime: {container: {name: python, env: [{name: A}]}, podspec: {containers: [{name: python, env: [{name: A}]}]}}}
        WWWWWWW pod-conflict spec.runtime.container.ports[1].name <- spec: {runtime: {container: {name: python, ports: [{containerPort: 1}, {containerPort: 2}]}}}
        WWWWWWW pod-conflict spec.runtime.podspec.containers[0].volumeMounts[0].name <- spec: {runtime: {podspec: {containers: [{name: python, volumeMounts: [{name: userfunc, mountPath: /a}]}]}}}
        WWWWWWW pod-conflict spec.runtime.podspec.volumes[0].name <- spec: {runtime: {podspec: {containers: [], volumes: [{name: configmaps}]}}}
        WWWWWWW pod-conflict spec.runtime.container.volumeMounts[0].mountPath <- spec: {runtime: {container: {name: python, volumeMounts: [{name: data, mountPath: /secrets}]}}}
        WWWWWWW missing-volume spec.runtime.container.volumeMounts[0].name <- spec: {runtime: {container: {name: python, volumeMounts: [{name: data, mountPath: /a}]}}}
        ok <- spec: {runtime: {podspec: {containers: [{name: side, image: i, volumeMounts: [{name: secrets, mountPath: /a}, {name: data, mountPath: /b}]}], volumes: [{name: data}]}}}
        WWWWWWW invalid-image spec.runtime.podspec.containers[0].image <- spec: {runtime: {podspec: {containers: [{name: runtime}]}}}
    "#,
    );
}

#[test]
fn images_that_do_not_match_and_amounts_in_the_wrong_unit() {
    assert_cases(
        Kind::Environment,
        r#"
        WWWWWWW image-mismatch spec.builder.image <- spec: {builder: {image: ghcr.io/fission/python-env}}
        WWWWWWW image-mismatch spec.builder.image <- spec: {builder: {image: ghcr.io/fission/node-builder}}
        WWWWWWW image-mismatch spec.runtime.image <- spec: {runtime: {image: ghcr.io/fission/python-builder}}
        WWWWWWW image-mismatch spec.builder.image <- spec: {runtime: {image: go-env-1.16}, builder: {image: go-builder-1.17}}
        WWWWWWW image-mismatch spec.builder.image <- spec: {runtime: {image: "go-env:1.31"}, builder: {image: go-builder}}
        ok <- spec: {runtime: {image: node-env-22}, builder: {image: node-builder}}
        ok <- spec: {runtime: {image: binary-env}, builder: {image: go-builder}}
        WWWWWWW invalid-name spec.builder <- {metadata: {name: 3d}, spec: {builder: {image: b}}}
        WWWWWWW quantity-unit spec.resources.limits.memory <- spec: {resources: {limits: {memory: 128}}}
        WWWWWWW quantity-unit spec.resources.requests.memory <- spec: {resources: {requests: {memory: 512m}}}
        WWWWWWW quantity-unit spec.runtime.container.resources.limits.cpu <- spec: {runtime: {container: {name: python, resources: {limits: {cpu: 500}}}}}
        ok <- spec: {resources: {limits: {cpu: 8, memory: 128M}, requests: {cpu: "0", memory: "0"}}}
    "#,
    );
}
