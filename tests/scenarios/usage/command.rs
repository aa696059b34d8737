//! `fissionctl usage`: its JSON, its table, its files and its exit status.

use std::fs;
use std::path::Path;
use std::process::Output;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::failures::{NOTHING, serve};
use super::history::{DAY, HOUR, History, Router};
use crate::built_examples::example;

const PRICES: &str = r#"version = 1
currency = "EUR"
default_memory = "512Mi"
per_1000_calls = "0.20"
per_gb_second = "0.001"

[tenants.shop]
per_1000_calls = "0.10"
"#;

async fn usage(folder: &Path, url: &str, flags: &str) -> Output {
    let mut command = tokio::process::Command::from(example("fissionctl"));
    command.current_dir(folder).env_clear();
    command
        .args(["usage", "--prometheus", url])
        .args(flags.split(' '));
    command.output().await.unwrap()
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[tokio::test]
#[ignore = "needs Prometheus and unzip"]
async fn a_month_is_billed_in_each_form() {
    let (mut history, mut router) = (History::default(), Router::new("a", Some(0)));
    router.call("shop/api", 1000);
    router.call_at("blog/=1+1", "/", 500, 20);
    history.scrapes(&router, 60, 23 * HOUR);
    // It is the next day in Berlin.
    router.call("shop/api", 200);
    history.scrapes(&router, 23 * HOUR + 60, DAY);
    let (server, folder) = (history.serve(&[]).await, tempfile::tempdir().unwrap());
    fs::write(folder.path().join("prices.toml"), PRICES).unwrap();
    let run = async |flags: &str| {
        let flags =
            format!("--month 2025-03 --time-zone Europe/Berlin --prices prices.toml {flags}");
        let output = usage(folder.path(), &server.url, &flags).await;
        assert!(output.status.success(), "{output:?}");
        assert!(text(&output.stderr).contains("warning: no data from 2025-03-02T00:00:00Z"));
        text(&output.stdout).to_owned()
    };

    let report: Value = serde_json::from_str(&run("--json").await).unwrap();
    let expected = json!({
        "namespace": "shop", "function": "api", "period": null,
        "calls": 1200, "errors": 0, "seconds": 300.0,
        "memory_bytes": 536_870_912, "memory_source": "default", "gb_seconds": 150.0,
        "cpu_seconds": null, "gap_seconds": 2_588_460.0, "cost": "0.27", "amount": null,
    });
    assert_eq!(report["rows"][1], expected);
    assert_eq!(report["tenants"][0]["amount"], "0.01");
    assert_eq!(report["gaps"][0]["kind"], "no_data");

    let table = run("--by function,day --csv bill.csv --xlsx bill.xlsx").await;
    let expected = "\
Usage from 2025-03-01T00:00:00+01:00 to 2025-04-01T00:00:00+02:00 (Europe/Berlin), in EUR
Calls may be missing. Gaps in the data: 2

NAMESPACE  FUNCTION  PERIOD      CALLS  ERRORS  SECONDS  MEMORY SOURCE  GB SECONDS    COST
blog       =1+1      2025-03-01     20      20        5  default               2.5  0.0065
shop       api       2025-03-01   1000       0      250  default             125.0  0.2250
shop       api       2025-03-02    200       0       50  default              25.0  0.0450

NAMESPACE  CALLS  ERRORS  SECONDS  MEMORY SOURCE  GB SECONDS    COST  AMOUNT
blog          20      20        5  default               2.5  0.0065    0.01
shop        1200       0      300  default             150.0  0.2700    0.27
";
    assert_eq!(table, expected);

    let csv = fs::read_to_string(folder.path().join("bill.csv")).unwrap();
    let expected = "\
namespace,function,period,calls,errors,seconds,memory_bytes,memory_source,gb_seconds,cpu_seconds,gap_seconds,cost,amount,currency,from,to
blog,'=1+1,2025-03-01,20,20,5,536870912,default,2.5,,3660,0.0065,,EUR,2025-03-01T00:00:00+01:00,2025-04-01T00:00:00+02:00
";
    assert!(csv.starts_with(expected), "{csv}");

    let part = |name| {
        let mut unzip = std::process::Command::new("unzip");
        let output = unzip
            .current_dir(&folder)
            .args(["-p", "bill.xlsx", name])
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let (sheet, strings) = (
        part("xl/worksheets/sheet1.xml"),
        part("xl/sharedStrings.xml"),
    );
    assert!(
        sheet.contains(r#"<c r="D3"><v>1000</v>"#) && !sheet.contains("<f>"),
        "{sheet}"
    );
    assert!(
        strings.contains("<t>=1+1</t>") && strings.contains("<t>no data from"),
        "{strings}"
    );
}

#[tokio::test]
async fn a_failure_has_a_message_and_a_status_and_writes_no_file() {
    let (url, folder) = (
        serve(|_| NOTHING.into_response()).await,
        tempfile::tempdir().unwrap(),
    );
    fs::write(
        folder.path().join("bad.toml"),
        PRICES.replace("0.10", "ten"),
    )
    .unwrap();
    for (flags, status, kind, said) in [
        ("--month 2025-03", 1, "not_found", "has no data"),
        (
            "--month 2025-03 --prices bad.toml",
            1,
            "invalid_input",
            "bad.toml, line 8",
        ),
        (
            "--month 2025-03 --prices absent.toml",
            1,
            "io",
            "cannot read the price file",
        ),
        (
            "--month 2025-03 --header Key:secret",
            1,
            "invalid_input",
            "write --header as",
        ),
        ("--month 9000-01", 1, "invalid_input", "has not begun"),
        ("--from 2025-03-01 --to 2025-03-01", 2, "usage", "is empty"),
        ("--from yesterday", 2, "usage", "is not a time"),
        (
            "--month 2025-03 --from 2025-03-01",
            2,
            "usage",
            "cannot be used with",
        ),
        (
            "--month 2025-03 --by week",
            2,
            "usage",
            "function, namespace, day or month",
        ),
    ] {
        let output = usage(
            folder.path(),
            &url,
            &format!("{flags} --csv bill.csv --json"),
        )
        .await;

        let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (output.status.code(), &reply["error"]["kind"]),
            (Some(status), &json!(kind))
        );
        assert!(text(&output.stderr).contains(said), "{output:?}");
        assert!(!folder.path().join("bill.csv").exists());
    }
}
