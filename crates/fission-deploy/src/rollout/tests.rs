//! Verdicts on pods that are written out here.

use std::collections::BTreeSet;
use std::time::Duration;

use fission_client::PodInfo;
use fission_types::ExecutorType;

use super::judge::{Correction, Switch, Verdict};
use super::pods::GENERATION;
use super::*;
use crate::Wait;

/// Pods as `name state label=value...`. All bear the same function's and environment's uid.
fn pods(executor: &str, lines: &[&str]) -> Vec<Pod> {
    let pod = |line: &&str| {
        let mut words = line.split(' ');
        let mut info = PodInfo::default();
        info.name = words.next().unwrap().into();
        info.grace_period = Duration::from_secs(65);
        match words.next().unwrap() {
            "ready" => info.is_ready = true,
            "draining" => info.is_terminating = true,
            "evicted" => info.phase = "Failed".into(),
            _ => {}
        }
        let shared = [
            ("executorType", executor),
            ("functionUid", "f"),
            ("environmentUid", "e"),
        ];
        for (key, value) in shared
            .into_iter()
            .chain(words.filter_map(|word| word.split_once('=')))
        {
            let (map, key) = match key {
                "loaded" => (&mut info.annotations, "functionResourceVersion"),
                "generation" => (&mut info.labels, GENERATION),
                "template" => (&mut info.labels, "pod-template-hash"),
                _ => (&mut info.labels, key),
            };
            map.insert(key.into(), value.into());
        }
        Pod::of(info)
    };
    lines.iter().filter_map(pod).collect()
}

fn met(evidence: &[&str]) -> Verdict {
    Verdict::Met(evidence.iter().map(|name| (*name).to_owned()).collect())
}

fn renewed(group: Group, at_least: usize) -> Expect {
    let old = BTreeSet::from(["old".to_owned()]);
    Expect::Renewed {
        group,
        old,
        at_least,
    }
}

#[test]
fn a_deployment_is_renewed_when_only_new_pods_take_calls() {
    let group = Group::Function("f".into(), ExecutorType::Newdeploy);
    let (new, waiting) = ("b ready template=new", Verdict::Waiting(Wait::Start));
    let cases: [(&[&str], _, _); 8] = [
        (&["a ready template=old"], 1, waiting.clone()),
        (&["a ready template=old", new], 1, waiting.clone()),
        (&["a draining template=old", new], 1, met(&[])),
        (&["a starting template=new", new], 1, waiting.clone()),
        (&[new], 2, waiting),
        (&["a evicted template=old", new], 1, met(&[])),
        (
            &["a ready template=old fission.io/function-version=v1", new],
            1,
            met(&[]),
        ),
        // Fission has scaled the idle function to zero.
        (&[], 0, met(&[])),
    ];
    for (lines, at_least, expected) in cases {
        let verdict = renewed(group.clone(), at_least).judge(&pods("newdeploy", lines), &[]);
        assert_eq!(verdict, expected, "{lines:?}");
    }
}

#[test]
fn a_pool_is_renewed_whatever_its_images_and_evicted_pods_do() {
    for (other, expected) in [
        (
            "a ready managed=true template=old",
            Verdict::Waiting(Wait::Start),
        ),
        ("a starting managed=true template=new", met(&[])),
        ("a evicted managed=true template=old", met(&[])),
        ("a ready managed=true template=old ociImageHash=1", met(&[])),
    ] {
        let pods = pods("poolmgr", &[other, "b ready managed=true template=new"]);
        assert_eq!(
            renewed(Group::Pool("e".into()), 1).judge(&pods, &[]),
            expected,
            "{other}"
        );
    }
}

#[test]
fn a_poolmgr_function_has_switched_when_no_old_pod_is_left_or_coming() {
    let function = Group::Function("f".into(), ExecutorType::Poolmgr);
    let expect = Expect::Switched(Switch {
        function: function.clone(),
        generation: 2,
        version: 20,
        pool: Some(Group::Pool("e".into())),
        call_timeout: Duration::from_secs(60),
        load_timeout: Duration::from_secs(120),
    });
    let evict = || Verdict::Needs(vec![Correction::Evict("a".into())]);
    let waiting = || Verdict::Waiting(Wait::ColdStarts);
    for (pod, selected, expected) in [
        ("a ready generation=2", 2, met(&["idle"])),
        ("a draining generation=1 loaded=10", 2, met(&["idle"])),
        (
            "a ready generation=2",
            1,
            Verdict::Needs(vec![Correction::Select("s".into(), 2)]),
        ),
        ("a ready generation=1", 2, waiting()),
        ("a starting managed=true", 2, waiting()),
        ("a ready generation=1 loaded=10", 2, evict()),
        // Before v1.26 a pod has no generation.
        ("a ready loaded=10", 2, evict()),
        ("a ready loaded=20", 2, met(&["idle"])),
    ] {
        let service = FunctionService {
            name: "s".into(),
            group: function.clone(),
            generation: Some(selected),
        };
        let pods = pods("poolmgr", &[pod, "idle ready managed=true"]);
        assert_eq!(expect.judge(&pods, &[service]), expected, "{pod}");
    }
}

#[test]
fn a_log_of_several_attempts_is_cut_to_the_last() {
    for (log, expected) in [
        ("", ""),
        ("error a b c", "error a b c"),
        ("c d e first a b c d e second a b c d e", "second a b c d e"),
        ("error f f f f f f f f f f", "error f f f f f f f f f f"),
    ] {
        let lines = Vec::from_iter(log.split(' ').map(str::to_owned));
        assert_eq!(load_failure::last_attempt(&lines).join(" "), expected);
    }
}
