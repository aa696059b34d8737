use super::*;

#[test]
fn routes() {
    assert_cases(
        Kind::HttpTrigger,
        r#"
        WWWEEEE invalid-route spec.relativeurl <- spec: {relativeurl: hello}
        WWWEEEE invalid-route spec.relativeurl <- spec: {relativeurl: /a/../b}
        WWWEEEE invalid-route spec.prefix <- spec: {relativeurl: "", prefix: /fission-function/a}
        ...EEEE missing-field spec.relativeurl <- spec: {relativeurl: null, prefix: /a}
        WWWWWWW ignored-field spec.relativeurl <- spec: {prefix: /a}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/a/{id"}
        WWWWW.. invalid-route spec.relativeurl <- spec: {relativeurl: "/a/{order:(up|down)}"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/a/{id}?full=1"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/a#top"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: //a}
        ok <- spec: {relativeurl: "/a/{id:[0-9]?}/{name}"}
        WWWWWWW route-without-methods spec.methods <- spec: {methods: []}
        ok <- spec: {methods: null, method: POST}
        ..EEEEE repeated-item spec.methods[1] <- spec: {methods: [GET, GET]}
        EEEEEEE invalid-route spec.host <- spec: {host: "a.example:80"}
        ------E invalid-value spec.invocationMode <- spec: {invocationMode: sync}
    "#,
    );
}

#[test]
fn ingress_cors_and_gateways() {
    assert_cases(
        Kind::HttpTrigger,
        r#"
        EEEWWWW invalid-ingress spec.ingressconfig.path <- spec: {ingressconfig: {path: '/a/\d+'}}
        EEEWWWW invalid-ingress spec.ingressconfig.host <- spec: {ingressconfig: {host: "*.example.com"}}
        EEEEEEE invalid-ingress spec.ingressconfig.host <- spec: {ingressconfig: {host: "a.*.com"}}
        EEEWWWW invalid-label spec.ingressconfig.annotations <- spec: {ingressconfig: {annotations: {"a b": c}}}
        --EWWWW invalid-cors spec.corsConfig.allowOrigins[0] <- spec: {corsConfig: {allowOrigins: ["https://a.example/"]}}
        --EWWWW invalid-cors spec.corsConfig.maxAge <- spec: {corsConfig: {maxAge: "600"}}
        --EEEEE invalid-cors spec.corsConfig.allowCredentials <- spec: {corsConfig: {allowOrigins: ["*"], allowCredentials: true}}
        ----EEE conflicting-fields spec.routeConfig.tls <- spec: {routeConfig: {provider: gateway, tls: a, gateway: {parentRefs: [{name: a}]}}}
        ----EEE out-of-range spec.routeConfig.gateway.parentRefs[0].port <- spec: {routeConfig: {provider: gateway, gateway: {parentRefs: [{name: a, port: 0}]}}}
        ----WWW invalid-ingress spec.routeConfig.hostnames[1] <- spec: {routeConfig: {provider: ingress, hostnames: ["*.a.example", A]}}
    "#,
    );
}

#[test]
fn weights() {
    assert_cases(
        Kind::HttpTrigger,
        r#"
        ok <- spec: {functionref: {type: function-weights, name: "", functionweights: {a: 90, b: 10}}}
        EEEEEEE missing-field spec.functionref.name <- spec: {functionref: {type: function-weights, name: null, functionweights: {a: 100}}}
        WWWWWWW invalid-weights spec.functionref.functionweights <- spec: {functionref: {type: function-weights, functionweights: {a: 1, b: 1}}}
        WW..... invalid-weights spec.functionref.functionweights <- spec: {functionref: {type: function-weights, functionweights: {a: 1, b: 1, c: 98}}}
        ------E conflicting-fields spec.functionref.alias <- spec: {functionref: {type: function-weights, alias: a}}
    "#,
    );
}

#[test]
fn timers_and_watches() {
    assert_cases(
        Kind::TimeTrigger,
        r#"
        EEEWWWW invalid-cron spec.cron <- spec: {cron: 0 0 * * 7}
        WWWWWWW cron-never-fires spec.cron <- spec: {cron: 0 0 30 2 *}
        WWWWWWW invalid-weights spec.functionref.type <- spec: {functionref: {type: function-weights}}
    "#,
    );
    assert_cases(
        Kind::KubernetesWatchTrigger,
        r#"
        EEEEEEE invalid-value spec.type <- spec: {type: deployment}
        ..EEEEE cross-namespace spec.namespace <- spec: {namespace: other}
        EEEEEEE watch-selector spec.labelselector <- spec: {labelselector: {app: shop}}
    "#,
    );
}

#[test]
fn queues() {
    assert_cases(
        Kind::MessageQueueTrigger,
        r#"
        EEEWWWW missing-field spec.functionref <- spec: {functionref: null}
        ok <- spec: {mqtkind: keda, messageQueueType: redis, topic: ""}
        EEEEEE. unsupported-queue spec.messageQueueType <- spec: {messageQueueType: statestore}
        EEEEEEE invalid-topic spec.respTopic <- spec: {respTopic: a-}
        ......E invalid-topic spec.errorTopic <- spec: {errorTopic: a/b}
        WWWWWWW out-of-range spec.maxReplicaCount <- spec: {mqtkind: keda, minReplicaCount: 2, maxReplicaCount: 1}
        ..EEEEE unsafe-pod spec.podspec.hostUsers <- spec: {podspec: {containers: [], hostUsers: false}}
        ok <- spec: {podspec: {serviceAccount: a, volumes: [], containers: [{name: a, imagePullPolicy: Always}]}}
    "#,
    );
}

#[test]
fn canaries() {
    assert_cases(
        Kind::CanaryConfig,
        r#"
        EE----- missing-field status <- status: null
        --W.... invalid-canary status.status <- status: null
        WWWWWWW invalid-canary spec.duration <- spec: {duration: soon}
        WWWWWWW invalid-canary spec.weightincrement <- spec: {weightincrement: null}
        WWWWWWW invalid-canary spec.newfunction <- spec: {newfunction: hello}
    "#,
    );
}

#[test]
fn routes_in_another_routers_syntax() {
    assert_cases(
        Kind::HttpTrigger,
        r#"
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/users/:name"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/users/<int:id>/a"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/users/[id]"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/files/*"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/files/{proxy+}"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/files*"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/users/:id.json"}
        WWWWWWW invalid-route spec.relativeurl <- spec: {relativeurl: "/users/[0-9]+"}
        ok <- spec: {relativeurl: "/v1/$metadata/jobs:run/{rest:.*}"}
        WWWWWWW invalid-ingress spec.relativeurl <- spec: {relativeurl: "/a/{id}", createingress: true}
        ok <- spec: {relativeurl: "/a/{id}", createingress: true, ingressconfig: {host: "*", path: /a}}
    "#,
    );
}
