//! Counts are exact over any history, and what is not known is said.

use std::collections::BTreeMap;
use std::time::Duration;

use fission_sdk::ErrorKind;
use fission_sdk::project::derived_name;
use fission_sdk::usage::{Decimal, GapKind, NoteKind, Prometheus, Report, ReportOptions};

use super::history::{DAY, HOUR, History, Router, calls, instant, period, report};

fn gaps(report: &Report) -> Vec<(GapKind, i64, i64)> {
    let seconds = |time: std::time::SystemTime| match time.duration_since(instant(0)) {
        Ok(after) => after.as_secs() as i64,
        Err(before) => -(before.duration().as_secs() as i64),
    };
    let gaps = report.gaps.iter();
    gaps.map(|gap| (gap.kind, seconds(gap.from), seconds(gap.to)))
        .collect()
}

fn notes(report: &Report) -> Vec<NoteKind> {
    report.notes.iter().map(|note| note.kind).collect()
}

/// Three days of random calls on three routers, with restarts and outages. Each call is listed
/// with the time of the scrape that first showed it.
fn random_history(has_start_time: bool) -> (History, Vec<(i64, String, u16, u64)>) {
    let (mut random, mut history) = (fastrand::Rng::with_seed(7), History::default());
    let mut made = Vec::new();
    for index in 0..3 {
        let mut time = index * (5 * HOUR + 7);
        let mut router = Router::new(
            &format!("10.0.0.{index}:8080"),
            has_start_time.then_some(time),
        );
        while time < 3 * DAY {
            time += if random.u16(..700) == 0 { 3 * HOUR } else { 60 };
            if random.u16(..200) == 0 {
                router.restart(time - 20);
                // Without a start time, a restart shows only in a scrape that lacks the counters.
                if !has_start_time {
                    history.scrape(&router, time - 10);
                }
            }
            for _ in 0..random.u8(..3) {
                let function = format!("t{}/f{}", random.u8(..2), random.u8(..2));
                let (code, calls) = ([200, 404, 502][random.usize(..3)], random.u64(1..500));
                router.call_at(&function, "/{id}", code, calls);
                made.push((time, function, code, calls));
            }
            history.scrape(&router, time);
        }
    }
    (history, made)
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn any_period_has_exactly_its_calls_with_start_times_or_without() {
    for has_start_time in [true, false] {
        let (history, made) = random_history(has_start_time);
        // A day of raw counters is over this limit, and a few hours of them over the next.
        let server = history.serve(&["--query.max-samples=6000"]).await;
        let client = Prometheus::builder(&server.url).with_reply_limit(50_000);
        let client = client.build().unwrap();
        // The first two routers have scrapes on the second and the third of these.
        let edges = [-HOUR, 1800, 6 * HOUR + 7, DAY + 31, 2 * DAY, 4 * DAY];
        let adjacent = edges.windows(2).map(|pair| (pair[0], pair[1]));
        for (from, to) in adjacent.chain([(-HOUR, 4 * DAY)]) {
            let mut expected = BTreeMap::<String, (u64, u64, Decimal)>::new();
            for (_, function, code, calls) in made.iter().filter(|it| from < it.0 && it.0 <= to) {
                let row = expected.entry(function.clone()).or_default();
                row.0 += calls;
                row.1 += if *code >= 400 { *calls } else { 0 };
                row.2 += Decimal::from(*calls) / Decimal::from(4);
            }
            let report = client
                .report(&period(from, to), &ReportOptions::default())
                .await;
            let rows = report.unwrap().rows.into_iter().map(|row| {
                let function = format!("{}/{}", row.namespace, row.function.unwrap());
                (function, (row.calls, row.errors, row.seconds))
            });
            assert_eq!(
                BTreeMap::from_iter(rows),
                expected,
                "{from} to {to}, {has_start_time}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn a_router_is_counted_once_whatever_its_labels_and_its_clock_do() {
    let (mut history, mut router) = (History::default(), Router::new("a:8080", Some(-DAY)));
    router.call("shop/api", 1000);
    history.scrapes(&router, -600, 0);
    router.call("shop/api", 5);
    history.scrapes(&router, 60, 600);
    router.target += r#",team="platform""#;
    history.scrapes(&router, 660, 1200);
    router.start = Some(-DAY + 1);
    router.call("shop/api", 2);
    history.scrapes(&router, 1260, HOUR);
    router.target = r#"job="kubernetes-pods",svc="router",instance="a:8080""#.into();
    history.scrapes(&router, 1270, HOUR);
    (router.target, router.start) = (r#"job="few-metrics",instance="a:8080""#.into(), None);
    history.scrapes(&router, 1280, HOUR);

    let report = report(&history.serve(&[]).await, 0, HOUR).await;

    assert_eq!(calls(&report), ["shop/api 7"]);
    assert_eq!((gaps(&report), notes(&report)), (vec![], vec![]));
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn each_time_that_no_scrape_covers_is_reported() {
    let mut history = History::default();
    let (mut a, mut b) = (Router::new("a", Some(0)), Router::new("b", Some(0)));
    a.call("shop/api", 1);
    for (from, to) in [(60, HOUR), (2 * HOUR, 6 * HOUR)] {
        history.scrapes(&a, from, to);
    }
    // This one never has a call.
    for (from, to) in [(60, HOUR), (2 * HOUR, 3 * HOUR), (4 * HOUR, 5 * HOUR)] {
        history.scrapes(&b, from, to);
    }
    b.restart(5 * HOUR + 30);
    history.scrapes(&b, 5 * HOUR + 60, 7 * HOUR);
    let server = history.serve(&[]).await;

    let whole = report(&server, -HOUR, 8 * HOUR).await;
    let expected = [
        (GapKind::NoData, -HOUR, 60),
        (GapKind::NoData, HOUR, 2 * HOUR),
        (GapKind::NotScraped, 3 * HOUR, 4 * HOUR),
        (GapKind::Stopped, 5 * HOUR, 5 * HOUR + 60),
        (GapKind::Stopped, 6 * HOUR, 6 * HOUR + 60),
        (GapKind::NoData, 7 * HOUR, 8 * HOUR),
    ];
    assert_eq!(gaps(&whole), expected);
    assert_eq!(whole.rows[0].gap_seconds, (4 * HOUR + 180).into());

    let quiet = report(&server, 600, 1200).await;
    assert_eq!(
        (gaps(&quiet), notes(&quiet)),
        (vec![], vec![NoteKind::NoCalls])
    );
    let (client, options) = (server.client(), ReportOptions::default());
    let unknown = client
        .report(&period(HOUR + 60, 2 * HOUR - 60), &options)
        .await;
    assert_eq!(unknown.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn calls_from_before_the_period_are_never_billed_in_it() {
    let mut history = History::default();
    // Prometheus was down for three days.
    for (address, start) in [("a", Some(-9 * DAY)), ("b", None)] {
        let (mut router, function) = (Router::new(address, start), format!("shop/{address}"));
        router.call(&function, 5000);
        history.scrapes(&router, -3 * DAY - 600, -3 * DAY);
        router.call(&function, 3);
        history.scrapes(&router, 600, HOUR);
    }
    // Its earlier samples have expired.
    let mut router = Router::new("c", Some(-60 * DAY));
    router.call("shop/c", 7000);
    history.scrape(&router, 600);
    router.call("shop/c", 4);
    history.scrapes(&router, 660, HOUR);

    let report = report(&history.serve(&[]).await, 0, HOUR).await;

    assert_eq!(calls(&report), ["shop/a 3", "shop/b 3", "shop/c 4"]);
    assert_eq!(gaps(&report), [(GapKind::NoData, 0, 600)]);
    assert_eq!(
        notes(&report),
        [NoteKind::UndatedCalls, NoteKind::NoStartTime]
    );
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn a_scratch_copy_is_billed_as_its_function_and_a_namesake_is_not() {
    let (mut history, mut router) = (History::default(), Router::new("a", Some(0)));
    let long = format!("{}-{}", "x".repeat(51), "y".repeat(10));
    for name in ["api", &long] {
        router.call_at(&format!("shop/{name}"), &format!("/{name}"), 200, 10);
        for nonce in ["1", "2"] {
            let copy = derived_name(name, &["trial", nonce]);
            router.call_at(&format!("shop/{copy}"), &format!("/{name}"), 200, 1);
        }
    }
    router.call(
        &format!("shop/{}", derived_name("api", &["trial", "checked"])),
        1,
    );
    router.call("shop/api-2025030112", 40);
    router.call_at("shop/api-0123456789", "/other", 200, 100);
    router.call_at("blog/api-abcdef0123", "/api", 200, 1000);
    router.count(r#"otel_metric_overflow="true""#, 9);
    history.scrapes(&router, 60, HOUR);

    let server = history.serve(&[]).await;
    let later = report(&server, HOUR / 2, HOUR).await;
    assert!(!notes(&later).contains(&NoteKind::ScratchCopy));
    let options = ReportOptions::default().with_namespace("blog");
    let of_blog = server.client().report(&period(0, HOUR), &options).await;
    assert!(!notes(&of_blog.unwrap()).contains(&NoteKind::ScratchCopy));
    let report = report(&server, 0, HOUR).await;

    let long = format!("shop/{long} 12");
    let expected = [
        "blog/api-abcdef0123 1000",
        "shop/api 13",
        "shop/api-0123456789 100",
        "shop/api-2025030112 40",
        &long,
    ];
    assert_eq!(calls(&report), expected);
    assert_eq!(notes(&report)[0], NoteKind::UnnamedCalls);
    assert_eq!(notes(&report)[1..], [NoteKind::ScratchCopy; 5]);
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn a_chart_has_one_function_and_tells_no_data_from_no_calls() {
    let (mut history, mut router) = (History::default(), Router::new("a", Some(0)));
    router.call_at("shop/api", "/api", 200, 3);
    router.call("shop/api-two", 50);
    router.call("blog/api", 500);
    history.scrapes(&router, 60, 1200);
    router.call_at("shop/api-0a1b2c3d4e", "/api", 502, 1);
    history.scrapes(&router, 1260, 1800);
    let server = history.serve(&[]).await;
    let (client, period) = (server.client(), period(0, 2400));

    let points = client.chart("shop", Some("api"), &period, 4).await.unwrap();
    let namespace = client.chart("shop", None, &period, 1).await.unwrap();

    let counts = points
        .iter()
        .map(|point| point.calls.map(|it| (it.calls, it.errors)));
    assert_eq!(
        Vec::from_iter(counts),
        [Some((3, 0)), Some((0, 0)), Some((1, 1)), None]
    );
    assert_eq!(points[0].time, instant(600));
    let latency = points[0].calls.unwrap().mean_latency();
    assert_eq!(latency, Some(Duration::from_millis(250)));
    assert_eq!(namespace[0].calls.unwrap().calls, 54);
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn a_label_picks_a_cluster_and_a_namespace_a_tenant() {
    let mut history = History::default();
    for (cluster, calls) in [("prod", 1), ("test", 10)] {
        let mut router = Router::new(cluster, Some(0));
        router.target += &format!(",cluster={cluster:?}");
        router.call("shop/api", calls);
        router.call("shop-two/api", calls);
        history.scrapes(&router, 60, HOUR);
    }
    let server = history.serve(&[]).await;
    let client = Prometheus::builder(&server.url).with_label("cluster", "prod");
    let options = ReportOptions::default().with_namespace("shop");

    let report = client
        .build()
        .unwrap()
        .report(&period(0, HOUR), &options)
        .await;

    assert_eq!(calls(&report.unwrap()), ["shop/api 1"]);
}
