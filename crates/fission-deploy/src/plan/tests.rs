//! The planner, on snapshots that are written out here.

use std::collections::BTreeMap;
use std::time::Duration;

use fission_client::PodInfo;
use fission_package::ArchiveRole;
use fission_project::{DesiredObject, Owner, Project, marks};
use fission_types::ExecutorType::{Container, Newdeploy, Poolmgr};
use fission_types::{ErrorKind, Kind, Manifest, ObjectId, Release, Result, Runtime};
use serde_json::{Value, json};

use super::cutover::{Choice, Situation, choose};
use super::steps::NoDetour;
use super::*;
use crate::behaviour::Behaviour;
use crate::cluster::Seen;
use crate::rollout::Pod;
use crate::snapshot::{Router, StoredCode};

const ROUTER: Router = Router {
    closes_connections: false,
    reads_endpoints: true,
    balances_endpoints: false,
};

fn id(kind: Kind) -> ObjectId {
    ObjectId::new(kind, "shop", "app")
}

fn object(kind: Kind, spec: Value) -> Value {
    let metadata =
        json!({"namespace": "shop", "name": "app", "uid": kind.plural(), "resourceVersion": "1"});
    json!({"apiVersion": "fission.io/v1", "kind": kind.to_string(), "metadata": metadata, "spec": spec})
}

fn owner() -> Owner {
    Owner::function("app")
}

fn manifest(object: &Value) -> Manifest {
    let mut manifest = serde_json::from_value(object.clone()).unwrap();
    owner().mark(&mut manifest);
    manifest
}

fn merged(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

fn strategy(execution: Value) -> Value {
    json!({"spec": {"InvokeStrategy": {"ExecutionStrategy": execution}}})
}

fn new_code() -> Value {
    json!({"spec": {"deployment": {"literal": "dHdv"}}})
}

/// A cluster with one object of each kind, all named `app`, and a project that declares them.
struct Scene {
    release: Release,
    live: BTreeMap<Kind, Value>,
    others: Vec<Value>,
    running: Running,
    lost: bool,
}

impl Scene {
    fn new(executor: &str) -> Self {
        let named = json!({"namespace": "shop", "name": "app"});
        let execution = json!({"ExecutorType": executor, "MinScale": 1, "MaxScale": 1});
        let mut function = json!({"InvokeStrategy": {"ExecutionStrategy": execution}});
        if executor == "container" {
            let container =
                json!({"name": "app", "image": "web", "ports": [{"containerPort": 80}]});
            function["podspec"] =
                json!({"containers": [container], "terminationGracePeriodSeconds": 65});
        } else {
            function["environment"] = named.clone();
            function["package"] = json!({"packageref": named, "functionName": "main.main"});
        }
        let runtime = json!({"image": "ghcr.io/fission/python-env"});
        let specs = [
            (
                Kind::Environment,
                json!({"version": 3, "poolsize": 3, "runtime": runtime, "terminationGracePeriod": 65}),
            ),
            (
                Kind::Package,
                json!({"environment": named, "deployment": {"type": "literal", "literal": "b25l"}}),
            ),
            (Kind::Function, function),
            (
                Kind::HttpTrigger,
                json!({"relativeurl": "app", "functionref": {"type": "name", "name": "app"}}),
            ),
        ];
        let mut pod = PodInfo::default();
        (pod.is_ready, pod.grace_period) = (true, Duration::from_secs(65));
        let labels = [
            ("executorType", executor),
            ("functionUid", "functions"),
            ("environmentUid", "environments"),
        ];
        pod.labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        let scene = Self {
            release: Release::V1_27,
            live: specs.map(|(kind, spec)| (kind, object(kind, spec))).into(),
            others: Vec::new(),
            running: Running {
                pods: [("shop".into(), Seen::Yes(Vec::from_iter(Pod::of(pod))))].into(),
                sees_services: true,
                router: Some(ROUTER),
                ..Running::default()
            },
            lost: false,
        };
        scene.with(Kind::Package, json!({"status": {"buildstatus": "none"}}))
    }

    /// Changes an object on the cluster, and so in the project too.
    fn with(mut self, kind: Kind, patch: Value) -> Self {
        json_patch::merge(self.live.get_mut(&kind).unwrap(), &patch);
        self
    }

    fn blind(mut self) -> Self {
        self.running.pods = [("shop".into(), Seen::Denied("forbidden".into()))].into();
        self
    }

    fn plan_goal(&self, goal: &Goal) -> Result<Work> {
        let mut snapshot = Snapshot::new(Behaviour::of(self.release));
        snapshot.add(self.live.values().chain(&self.others).map(manifest));
        let archive = (id(Kind::Package), ArchiveRole::Deployment);
        snapshot
            .code
            .extend(self.lost.then_some((archive, StoredCode::Lost)));
        Planner::compare(goal, &snapshot, &DeployOptions::default())?.schedule(&self.running)
    }

    /// Plans the project in which the object of `kind` has been changed by `patch`.
    fn plan(&self, kind: Kind, patch: &Value) -> Result<Work> {
        let objects = self.live.iter().map(|(own, object)| match *own == kind {
            true => merged(object.clone(), patch),
            false => object.clone(),
        });
        let objects = objects.map(|object| DesiredObject::new(manifest(&object)));
        self.plan_goal(&Goal::new(
            Project::new(owner()).with_objects(objects),
            false,
        ))
    }
}

#[test]
fn each_change_has_its_effect_on_the_functions_pods() {
    use Effect::{Reload, Restart};
    use Kind::{Environment, Function, Package};

    let spec = |spec| json!({"spec": spec});
    let memory = spec(json!({"resources": {"limits": {"memory": "512Mi"}}}));
    let label = json!({"metadata": {"labels": {"team": "billing"}}});
    let annotation = json!({"metadata": {"annotations": {"role": "reader"}}});
    let port = spec(
        json!({"podspec": {"containers": [{"name": "app", "image": "web", "ports": [{"containerPort": 81}]}]}}),
    );
    #[rustfmt::skip]
    let cases = [
        ("poolmgr", Function, json!({}), None),
        ("poolmgr", Package, new_code(), Some((Reload, None))),
        ("poolmgr", Function, spec(json!({"package": {"functionName": "main.other"}})), Some((Reload, None))),
        ("poolmgr", Function, spec(json!({"functionTimeout": 30})), Some((Restart, None))),
        ("poolmgr", Environment, spec(json!({"poolsize": 5})), None),
        ("poolmgr", Environment, spec(json!({"terminationGracePeriod": 90})), Some((Restart, None))),
        ("poolmgr", Environment, spec(json!({"runtime": {"image": "python-env:2"}})), Some((Reload, None))),
        ("newdeploy", Function, spec(json!({"functionTimeout": 30})), None),
        ("newdeploy", Function, strategy(json!({"MaxScale": 4})), None),
        ("newdeploy", Function, memory.clone(), Some((Reload, None))),
        ("newdeploy", Function, label.clone(), Some((Restart, Some(Rebuild::Labels)))),
        ("newdeploy", Function, strategy(json!({"MinScale": 0})), Some((Restart, Some(Rebuild::ScaleToZero)))),
        ("newdeploy", Environment, annotation, Some((Reload, None))),
        ("newdeploy", Environment, spec(json!({"allowAccessToExternalNetwork": true})), Some((Reload, None))),
        ("newdeploy", Environment, label, Some((Reload, Some(Rebuild::Labels)))),
        ("container", Function, memory, Some((Reload, Some(Rebuild::ContainerResources)))),
        ("container", Function, port, Some((Reload, Some(Rebuild::Port)))),
    ];
    for (executor, kind, patch, expected) in cases {
        let work = Scene::new(executor).plan(kind, &patch).unwrap();
        let rollout = work.rollouts.get(&id(Function));
        let found = rollout.map(|rollout| (rollout.effect, rollout.rebuild));
        assert_eq!(found, expected, "{executor} {kind} {patch}");
        // Deleting it would erase its state, versions and aliases.
        assert_ne!(work.steps[&id(Function)].write, Write::Replace, "{patch}");
    }
}

#[test]
fn the_proof_is_claimed_only_where_it_can_be_had() {
    let shell = json!({"spec": {"runtime": {"image": "ghcr.io/fission/binary-env"}}});
    for (scene, expected) in [
        (Scene::new("poolmgr"), Proof::Load),
        (
            Scene::new("poolmgr").with(Kind::Environment, shell),
            Proof::LoadsNothing(Runtime::Binary),
        ),
        (
            Scene::new("poolmgr").blind(),
            Proof::Denied("forbidden".into()),
        ),
    ] {
        let work = scene.plan(Kind::Package, &new_code()).unwrap();
        assert_eq!(work.rollouts[&id(Kind::Function)].proof, expected);
    }
}

#[test]
fn calls_are_diverted_only_on_releases_that_keep_connections() {
    for release in Release::all() {
        let scene = Scene {
            release: *release,
            ..Scene::new("newdeploy")
        };
        let work = scene.plan(Kind::Package, &new_code()).unwrap();
        let expected = match *release >= Release::V1_26 {
            true => Cutover {
                bridge: vec![id(Kind::HttpTrigger)],
                detour: Some(Detour::Candidate),
            },
            false => Cutover::default(),
        };
        assert_eq!(
            work.rollouts[&id(Kind::Function)].cutover,
            expected,
            "{release}"
        );
    }
}

#[test]
fn each_situation_gets_the_fewest_mechanisms() {
    use Detour::{Candidate, Pool};

    let usual = Situation {
        from: Newdeploy,
        to: Newdeploy,
        keeps_connections: true,
        router: Some(ROUTER),
        sees_pods: true,
        sees_services: true,
        rebuilds: false,
        mixes: false,
        has_versions: false,
        has_several_pods: false,
        scales_to_zero: false,
    };
    let kept = |obstacle| Some(Risk::KeptConnections(obstacle));
    type Edit = fn(&mut Situation);
    #[rustfmt::skip]
    let cases: [(Edit, _, _, _); 16] = [
        (|_| {}, true, Some(Candidate), None),
        (|case| case.keeps_connections = false, false, None, None),
        (|case| case.router = Some(Router { closes_connections: true, ..ROUTER }), false, None, None),
        (|case| case.router = Some(Router { balances_endpoints: true, ..ROUTER }), false, None, None),
        (|case| (case.from, case.to) = (Poolmgr, Poolmgr), false, None, None),
        (|case| (case.from, case.to, case.mixes) = (Poolmgr, Poolmgr, true), false, Some(Pool), None),
        (|case| case.from = Poolmgr, true, None, None),
        (|case| case.has_several_pods = true, true, Some(Candidate), None),
        (|case| case.sees_services = false, true, Some(Pool), None),
        (|case| (case.sees_services, case.has_several_pods) = (false, true), true, None, kept(NoDetour::OnePod)),
        (|case| (case.scales_to_zero, case.has_several_pods) = (true, true), true, None, kept(NoDetour::OnePod)),
        (|case| case.has_versions = true, true, None, kept(NoDetour::Versions)),
        (|case| case.sees_pods = false, false, None, kept(NoDetour::PodsUnseen)),
        (|case| (case.from, case.to) = (Container, Container), true, Some(Candidate), None),
        (|case| (case.from, case.to, case.router) = (Container, Container, None), true, None, kept(NoDetour::Container)),
        (|case| (case.keeps_connections, case.router, case.rebuilds) = (false, None, true), true, Some(Pool), None),
    ];
    for (edit, bridges, detour, risk) in cases {
        let mut case = usual.clone();
        edit(&mut case);
        assert_eq!(
            choose(&case),
            Choice {
                bridges,
                detour,
                risk
            },
            "{case:?}"
        );
    }
}

fn version_of_app() -> Value {
    let snapshot = json!({"package": {"packageref": {"name": "old"}}});
    object(
        Kind::FunctionVersion,
        json!({"functionName": "app", "snapshot": snapshot}),
    )
}

#[test]
fn a_plan_that_would_lose_something_is_refused() {
    let label = json!({"metadata": {"labels": {"team": "billing"}}});
    let on_main = |scene| Scene {
        release: Release::Main,
        ..scene
    };
    let stateful = on_main(Scene::new("newdeploy").blind()).with(
        Kind::Function,
        json!({"spec": {"state": {"keyspace": "carts"}}}),
    );
    let versioned = Scene {
        others: vec![version_of_app()],
        ..on_main(Scene::new("newdeploy").blind())
    };
    let lost = Scene {
        lost: true,
        ..Scene::new("poolmgr")
    };
    let (mut pruned, mut exposed) = (Scene::new("poolmgr"), Scene::new("poolmgr"));
    pruned.running.pruned_blindly.insert("shop".into());
    let source =
        json!({"spec": {"deployment": null, "source": {"type": "literal", "literal": "dHdv"}}});
    let namesake =
        json!({"metadata": {"namespace": "production"}, "spec": {"createingress": true}});
    let namesake = merged(exposed.live[&Kind::HttpTrigger].clone(), &namesake);
    exposed.running.all_triggers = Some(vec![manifest(&namesake)]);
    for (scene, kind, patch, expected) in [
        (stateful, Kind::Function, &label, ErrorKind::Unsupported),
        (versioned, Kind::Function, &label, ErrorKind::Unsupported),
        (lost, Kind::Package, &json!({}), ErrorKind::NotFound),
        (pruned, Kind::Package, &source, ErrorKind::Unsupported),
        (exposed, Kind::HttpTrigger, &label, ErrorKind::AlreadyExists),
    ] {
        let error = scene.plan(kind, patch).err().unwrap();
        assert_eq!(
            (error.kind(), error.object()),
            (expected, Some(&id(kind))),
            "{error}"
        );
    }
}

#[test]
fn an_old_revision_stays_while_a_version_names_it() {
    for (version, is_deleted) in [(None, true), (Some(version_of_app()), false)] {
        let mut scene = Scene::new("poolmgr");
        let old = json!({"metadata": {"name": "old", "labels": {marks::REVISION_OF: "app"}}});
        let old = manifest(&merged(scene.live[&Kind::Package].clone(), &old));
        scene.others.extend([json!(old)].into_iter().chain(version));
        let work = scene
            .plan_goal(&Goal::new(Project::new(owner()), false))
            .unwrap();
        assert_eq!(
            work.steps.get(&old.id()).is_some_and(Step::deletes),
            is_deleted
        );
    }
}

#[test]
fn a_grace_period_below_the_timeout_is_a_risk() {
    for (timeout, risks) in [(60, vec![]), (300, vec![Risk::ShortGracePeriod(65)])] {
        let scene = Scene::new("poolmgr").with(
            Kind::Function,
            json!({"spec": {"functionTimeout": timeout}}),
        );
        let work = scene.plan(Kind::Package, &new_code()).unwrap();
        assert_eq!(work.steps[&id(Kind::Function)].risks, risks);
    }
}

#[test]
fn a_pool_grows_for_a_function_with_many_pods() {
    let small = || vec![Risk::SmallPool { size: 3, needed: 7 }];
    for (pods, version, release, reserve, risks) in [
        (6, 3, Release::V1_25, None, vec![]),
        (7, 3, Release::V1_25, Some(&7), vec![]),
        (7, 2, Release::V1_25, None, small()),
        (7, 3, Release::V1_24, None, small()),
    ] {
        let mut scene =
            Scene::new("poolmgr").with(Kind::Environment, json!({"spec": {"version": version}}));
        scene.release = release;
        let pod = scene.running.pods["shop"].get().unwrap()[0].clone();
        scene.running.pods = [("shop".into(), Seen::Yes(vec![pod; pods]))].into();
        let work = scene.plan(Kind::Package, &new_code()).unwrap();
        assert_eq!(work.reserves.get(&id(Kind::Environment)), reserve);
        assert_eq!(work.steps[&id(Kind::Function)].risks, risks);
    }
}

/// `spec` is an HTTP trigger's, but for its function. The trigger has no owner.
fn route(namespace: &str, name: &str, spec: &Value) -> Manifest {
    let metadata =
        json!({"namespace": namespace, "name": name, "creationTimestamp": "2020-01-01T00:00:00Z"});
    let base = json!({"methods": ["GET"], "functionref": {"type": "name", "name": name}});
    let object = json!({"metadata": metadata, "spec": merged(base, spec)});
    Manifest::of_kind(Kind::HttpTrigger, object)
}

fn plan_routes(release: Release, held: Option<Manifest>, wanted: &[Manifest]) -> Work {
    let running = Running {
        all_triggers: Some(Vec::from_iter(held.clone())),
        ..Running::default()
    };
    let mut snapshot = Snapshot::new(Behaviour::of(release));
    snapshot.add(held.filter(|held| held.namespace() == "shop"));
    let objects = wanted.iter().cloned().map(DesiredObject::new);
    let goal = Goal::new(Project::new(owner()).with_objects(objects), false);
    let options = DeployOptions::default();
    let planner = Planner::compare(&goal, &snapshot, &options).unwrap();
    planner.schedule(&running).unwrap()
}

#[test]
fn a_new_route_takes_no_calls_of_another_and_gets_its_own() {
    use Release::{V1_22, V1_27};

    let (path, prefix) = (|it| json!({"relativeurl": it}), |it| json!({"prefix": it}));
    let with = |spec, more| merged(spec, &more);
    let (conflict, overlap) = (Some("route-conflict"), Some("route-overlap"));
    #[rustfmt::skip]
    let cases = [
        (V1_27, "blog", path("/a"), path("/a"), conflict),
        (V1_22, "blog", path("/a"), path("/a"), conflict),
        (V1_27, "blog", path("/a/{x}"), path("/a/{y}"), conflict),
        (V1_27, "blog", path("/a"), path("/ab"), None),
        (V1_27, "blog", path("/a"), with(path("/a"), json!({"methods": ["POST"]})), None),
        (V1_27, "blog", path("/a"), with(path("/a"), json!({"host": "shop.example"})), overlap),
        (V1_27, "blog", with(path("/a"), json!({"host": "blog.example"})), path("/a"), None),
        (V1_27, "shop", path("/items/{id}"), path("/items/new"), overlap),
        (V1_27, "shop", path("/items/{id:[0-9]+}"), path("/items/new"), None),
        (V1_27, "shop", path("/{rest:.*}"), path("/items/{id}"), overlap),
        (V1_27, "shop", path("/items/new"), path("/items/{id}"), None),
        (V1_22, "shop", path("/items/new"), path("/items/{id}"), overlap),
        (V1_27, "blog", prefix("/blog"), path("/blog/post"), overlap),
        (V1_27, "blog", prefix("/blog"), path("/blogs"), None),
        (V1_27, "blog", path("/api/v1"), prefix("/api"), None),
        (V1_27, "blog", prefix("/"), path("/a"), None),
    ];
    for (release, namespace, held, wanted, expected) in cases {
        let (old, new) = (
            route(namespace, "old", &held),
            route("shop", "new", &wanted),
        );
        let work = plan_routes(release, Some(old), &[new]);
        let found = work.diagnostics.first().map(|found| found.code.as_str());
        assert_eq!(found, expected, "{release} {namespace} {held} {wanted}");
    }
}

#[test]
fn of_new_routes_the_wider_is_made_later() {
    let paths = ["/{all:.*}", "/items/new", "/items/{id}"];
    let wanted = paths.map(|it| route("shop", &it.len().to_string(), &json!({"relativeurl": it})));
    let work = plan_routes(Release::V1_27, None, &wanted);
    let order = wanted.map(|it| work.route_order.get(&it.id()).copied());
    assert_eq!(
        (order, work.diagnostics),
        ([Some(2), None, Some(1)], vec![])
    );
}
