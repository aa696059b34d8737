use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn runs(schedule: &str, after: &str, count: usize) -> Vec<String> {
    let cron: Cron = schedule.parse().unwrap();
    let runs = cron
        .runs_after(after.parse::<Timestamp>().unwrap().into())
        .take(count);
    runs.map(|run| Timestamp::try_from(run).unwrap().to_string())
        .collect()
}

#[test]
fn the_dialect_with_its_oddities() {
    let valid = [
        "* * * * *",
        " 0\t0 0 1 JAN sun ",
        "? ? ? ? ?",
        "5/15 * * * *",
        "*/999 * * * *",
        "1,,2 * * * *",
        ", * * * *",
        "+5 007 * * *",
        "*-junk-more * * * *",
        "@midnight",
        "@every -1s",
        "TZ= @daily",
        "CRON_TZ=Asia/Kolkata  @hourly ",
    ];
    let invalid = [
        "",
        "* * * *",
        "* * * * * * *",
        "60 * * * *",
        "* * 0 * *",
        "* * * * 7",
        "* * * * fri-sun",
        "* * L * *",
        "*/0 * * * *",
        "1/2/3 * * * *",
        "1-2-3 * * * *",
        "0--0 * * * *",
        "@reboot",
        "@Daily",
        " @daily",
        "@daily ",
        "@every 1d",
        "@every  1s",
        "TZ=UTC",
        "TZ=Mars/Base * * * * *",
        "TZ=europe/oslo * * * * *",
    ];
    for text in valid {
        assert_eq!(text.parse::<Cron>().unwrap().as_str(), text);
    }
    for text in invalid {
        assert_eq!(
            text.parse::<Cron>().unwrap_err().kind(),
            ErrorKind::InvalidInput,
            "{text}"
        );
    }
}

#[test]
fn six_fields_start_with_the_second() {
    assert_eq!(
        runs("30 0 12 * * *", "2026-01-01T12:00:30Z", 1),
        ["2026-01-02T12:00:30Z"]
    );
}

#[test]
fn two_restricted_day_fields_are_alternatives() {
    let after = "2026-01-01T00:00:00Z";
    assert_eq!(
        runs("0 0 6 * mon", after, 2),
        ["2026-01-05T00:00:00Z", "2026-01-06T00:00:00Z"]
    );
    assert_eq!(runs("0 0 */1 * mon", after, 1), ["2026-01-05T00:00:00Z"]);
    assert_eq!(runs("0 0 */2 * mon", after, 1), ["2026-01-03T00:00:00Z"]);
}

#[test]
fn daylight_saving_skips_one_run_and_repeats_another() {
    let schedule = "TZ=Europe/Oslo 30 2 * * *";
    assert_eq!(
        runs(schedule, "2026-03-28T12:00:00Z", 1),
        ["2026-03-30T00:30:00Z"]
    );
    assert_eq!(
        runs(schedule, "2026-10-24T12:00:00Z", 2),
        ["2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z"]
    );
}

#[test]
fn intervals_are_whole_seconds() {
    assert_eq!(
        runs("@every 1m30.9s", "2026-01-01T00:00:00.7Z", 1),
        ["2026-01-01T00:01:30Z"]
    );
    assert_eq!(
        runs("@every 1ms", "2026-01-01T00:00:00Z", 1),
        ["2026-01-01T00:00:01Z"]
    );
}

#[test]
fn some_schedules_never_fire() {
    assert_eq!(
        runs("0 0 29 2 *", "2026-01-01T00:00:00Z", 1),
        ["2028-02-29T00:00:00Z"]
    );
    for schedule in ["0 0 30 2 *", ", * * * *", "* * * , *"] {
        assert!(
            schedule.parse::<Cron>().unwrap().never_fires(),
            "{schedule}"
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn parsing_never_panics(text in r"(TZ=|@every |@)?([-0-9*?/,+a-zé.]{0,24}[ \t]){0,7}|\PC*") {
        if let Err(error) = text.parse::<Cron>() {
            prop_assert!(error.help().is_some());
        }
    }

    #[test]
    fn runs_ascend_from_any_time(
        text in r"(TZ=America/Santiago |TZ=Australia/Lord_Howe )?((\*|[1-5]|[1-3]-6)(/[1-9])? ){5,6}",
        second in 0_u64..253_402_300_800,
    ) {
        let start = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let times: Vec<_> = [start].into_iter().chain(text.parse::<Cron>().unwrap().runs_after(start).take(3)).collect();
        prop_assert!(times.is_sorted_by(|earlier, later| earlier < later));
    }
}
