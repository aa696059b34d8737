mod code_kinds;
mod newer_kinds;
mod structure;
mod triggers;

use fission_types::{Kind, Release, Severity};

use crate::Checker;
use crate::testing::object;

/// Runs a table with one case a line: `verdicts code field <- patch`, or `ok <- patch`.
///
/// The verdicts are a letter for each release from v1.22.0 to main: `E` for an error with that code on that field, `W`
/// for such a warning, `.` for no diagnostic at all, and `-` for a release that is not asked. An `E` or `W` allows no
/// other error. `ok` is `.` on every release that has the kind.
#[track_caller]
fn assert_cases(kind: Kind, table: &str) {
    let mut failures = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (expectation, patch) = line.split_once(" <- ").unwrap();
        let mut words = expectation.split_whitespace();
        let verdicts = words.next().unwrap().replace("ok", ".......");
        let (code, field) = (words.next().unwrap_or_default(), words.next());
        assert_eq!(verdicts.len(), Release::all().len(), "{line}");
        for (&release, verdict) in Release::all().iter().zip(verdicts.chars()) {
            let found = Checker::new(release).check_manifest(&object(kind, patch));
            let (expected, others): (Vec<_>, Vec<_>) = found
                .iter()
                .partition(|found| found.code == code && found.field.as_deref() == field);
            let has_only = |severity| {
                expected
                    .iter()
                    .any(|found| found.severity == severity && found.help.is_some())
                    && !others.iter().any(|found| found.is_error())
            };
            let holds = match verdict {
                'E' => has_only(Severity::Error),
                'W' => has_only(Severity::Warning),
                '.' => found.is_empty() || release < kind.since(),
                _ => true,
            };
            if !holds {
                let shown: Vec<_> = found.iter().map(ToString::to_string).collect();
                failures.push(format!("{line}\n    on {release}: {shown:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
