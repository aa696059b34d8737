use fission_types::Release;

use super::function_reference;
use crate::codes;
use crate::field::Field;
use crate::report::{Report, Verdict};
use crate::syntax::{is_kafka_topic, is_topic};

const KEDA_TYPES: [&str; 8] = [
    "kafka",
    "aws-sqs-queue",
    "aws-kinesis-stream",
    "gcp-pubsub",
    "stan",
    "rabbitmq",
    "redis",
    "nats-jetstream",
];

/// Banned from a connector's pod unless blank, false or empty.
const BANNED_IN_POD: [&str; 22] = [
    "volumes",
    "initContainers",
    "ephemeralContainers",
    "restartPolicy",
    "dnsPolicy",
    "serviceAccountName",
    "nodeName",
    "hostNetwork",
    "hostPID",
    "hostIPC",
    "securityContext",
    "imagePullSecrets",
    "hostname",
    "subdomain",
    "schedulerName",
    "hostAliases",
    "priorityClassName",
    "dnsConfig",
    "readinessGates",
    "topologySpreadConstraints",
    "schedulingGates",
    "resourceClaims",
];
/// Banned whatever their value, since Go holds them as pointers.
const BANNED_KEYS_IN_POD: [&str; 10] = [
    "terminationGracePeriodSeconds",
    "activeDeadlineSeconds",
    "automountServiceAccountToken",
    "shareProcessNamespace",
    "priority",
    "enableServiceLinks",
    "preemptionPolicy",
    "setHostnameAsFQDN",
    "os",
    "hostUsers",
];
const BANNED_IN_CONTAINER: [&str; 14] = [
    "image",
    "command",
    "args",
    "env",
    "envFrom",
    "volumeMounts",
    "volumeDevices",
    "ports",
    "workingDir",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "securityContext",
];

pub(super) fn check(report: &mut Report<'_>, spec: &Field<'_>) {
    let reference = spec.at("functionref");
    if reference.is_present() {
        function_reference::check(report, &reference);
    } else {
        let problem = reference.must(codes::MISSING_FIELD, "name the function to call");
        report.add(report.refused_if_fully_validated(Verdict::Broken), problem);
    }
    if spec.at("mqtkind").text() == "keda" {
        check_keda(report, spec);
    } else {
        check_built_in(report, spec);
    }
    if report.release >= Release::V1_24 {
        check_pod(report, &spec.at("podspec"));
    }
}

pub(super) fn check_topic(report: &mut Report<'_>, queue_type: &str, topic: &Field<'_>) {
    if !is_topic(topic.text()) {
        report.refuse(topic.must(
            codes::INVALID_TOPIC,
            "be 1 to 249 letters, digits, `.`, `_` or `-`",
        ));
    } else if queue_type == "kafka" && !is_kafka_topic(topic.text()) {
        report.refuse(topic.must(
            codes::INVALID_TOPIC,
            "have two characters or more, with a letter or digit at each end",
        ));
    }
}

fn check_keda(report: &mut Report<'_>, spec: &Field<'_>) {
    let (queue_type, maximum) = (spec.at("messageQueueType"), spec.at("maxReplicaCount"));
    if !KEDA_TYPES.contains(&queue_type.text()) {
        report.refuse(queue_type.must(
            codes::UNSUPPORTED_QUEUE,
            &format!("be one of {}", KEDA_TYPES.join(", ")),
        ));
    }
    if maximum.is_present() && maximum.number() < spec.at("minReplicaCount").number() {
        report.broken(maximum.must(codes::OUT_OF_RANGE, "be at least `minReplicaCount`"));
    }
}

fn check_built_in(report: &mut Report<'_>, spec: &Field<'_>) {
    let is_main = report.release >= Release::Main;
    let supported: &[_] = if is_main {
        &["kafka", "statestore"]
    } else {
        &["kafka"]
    };
    let queue_type = spec.at("messageQueueType");
    if !supported.contains(&queue_type.text()) {
        let requirement = format!("be {} unless `mqtkind` is keda", supported.join(" or "));
        return report.refuse(queue_type.must(codes::UNSUPPORTED_QUEUE, &requirement));
    }
    check_topic(report, queue_type.text(), &spec.at("topic"));
    let replies = [
        Some(spec.at("respTopic")),
        is_main.then(|| spec.at("errorTopic")),
    ];
    for topic in replies.iter().flatten().filter(|topic| topic.is_set()) {
        check_topic(report, queue_type.text(), topic);
    }
}

fn check_pod(report: &mut Report<'_>, pod: &Field<'_>) {
    let by_value = BANNED_IN_POD
        .map(|key| pod.at(key))
        .into_iter()
        .filter(Field::is_set);
    let by_key = BANNED_KEYS_IN_POD
        .map(|key| pod.at(key))
        .into_iter()
        .filter(Field::is_present);
    let overhead = Some(pod.at("overhead")).filter(|overhead| overhead.count() > 0);
    let in_containers = pod
        .at("containers")
        .items()
        .flat_map(|container| BANNED_IN_CONTAINER.map(|key| container.at(key)));
    for field in by_value
        .chain(by_key)
        .chain(overhead)
        .chain(in_containers.filter(Field::is_set))
    {
        let problem = field.problem(
            codes::UNSAFE_POD,
            format!("a queue trigger's pod cannot set `{}`", field.key()),
        );
        let help = "keep to `nodeSelector`, `tolerations`, `affinity`, `runtimeClassName` and a \
            container's `resources`";
        report.refuse(problem.with_help(help));
    }
}
