//! The schedules of time triggers.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use fission_types::{Error, ErrorKind};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};

/// Fission's timer gives up on a schedule that does not fire within this many years.
const SEARCH_YEARS: i16 = 5;

/// A schedule in Fission's cron dialect.
///
/// It has five fields (minute, hour, day of month, month, weekday from 0 for Sunday to 6), or six with the seconds
/// first. `@hourly`, `@daily`, `@midnight`, `@weekly`, `@monthly`, `@yearly`, `@annually` and `@every 90s` also work.
/// A prefix `TZ=Europe/Oslo ` or `CRON_TZ=Europe/Oslo ` sets the time zone; without one, times are UTC, as in
/// Fission's own images.
///
/// ```
/// use std::time::{Duration, UNIX_EPOCH};
/// use fission_validate::Cron;
///
/// let cron: Cron = "*/15 * * * *".parse()?;
/// let runs: Vec<_> = cron.runs_after(UNIX_EPOCH).take(2).collect();
/// assert_eq!(runs, [900, 1800].map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds)));
/// assert!("0 25 * * *".parse::<Cron>().is_err());
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Cron {
    text: String,
    schedule: Schedule,
}

#[derive(Clone, Debug)]
enum Schedule {
    Every { seconds: i64 },
    Calendar(Calendar),
}

#[derive(Clone, Debug)]
struct Calendar {
    seconds: Values,
    minutes: Values,
    hours: Values,
    days: Values,
    months: Values,
    weekdays: Values,
    zone: TimeZone,
}

/// The numbers that one field allows.
#[derive(Clone, Copy, Debug, Default)]
struct Values {
    bits: u64,
    /// Written with a `*` that has no step, which matters for the two day fields.
    is_wildcard: bool,
}

impl Values {
    fn has(self, number: i8) -> bool {
        self.bits >> number & 1 == 1
    }
}

impl Cron {
    /// The schedule as it was written.
    #[must_use]
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The first run later than `time`, or `None` if the schedule does not fire within five years.
    fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        let second = Timestamp::try_from(time).ok()?.as_second();
        let next = match &self.schedule {
            Schedule::Every { seconds } => Timestamp::from_second(second + seconds).ok()?,
            Schedule::Calendar(calendar) => {
                calendar.first_from(Timestamp::from_second(second + 1).ok()?)?
            }
        };
        Some(next.into())
    }

    /// The times after `time` at which the schedule fires, in order. For most schedules the iterator never ends.
    ///
    /// An `@every` schedule counts from `time`; on a cluster it counts from when the timer loaded the trigger.
    pub fn runs_after(&self, time: SystemTime) -> impl Iterator<Item = SystemTime> + Send + '_ {
        std::iter::successors(self.next_after(time), |&previous| self.next_after(previous))
    }

    /// Parses `text`, or says in a few words what is wrong with it.
    pub(crate) fn parse_or_explain(text: &str) -> Result<Self, String> {
        Ok(Self {
            text: text.to_owned(),
            schedule: parse::schedule(text)?,
        })
    }

    /// Any five years contain every calendar date, so the search can start from a fixed year.
    pub(crate) fn never_fires(&self) -> bool {
        const START_OF_2020: Duration = Duration::from_secs(1_577_836_800);
        self.next_after(SystemTime::UNIX_EPOCH + START_OF_2020)
            .is_none()
    }
}

impl Calendar {
    /// Steps through real time. A clock time that daylight saving skips never fires, and a repeated one fires twice.
    fn first_from(&self, start: Timestamp) -> Option<Timestamp> {
        if [self.seconds, self.minutes, self.hours]
            .iter()
            .any(|values| values.bits == 0)
        {
            return None;
        }
        let mut time = start.to_zoned(self.zone.clone());
        let last_year = time.year() + SEARCH_YEARS;
        while time.year() <= last_year {
            let (minute, second) = (i64::from(time.minute()), i64::from(time.second()));
            time = if !self.runs_on(time.date()) {
                self.start_of_next_day(&time)?
            } else if !self.hours.has(time.hour()) {
                later(&time, 3600 - 60 * minute - second)?
            } else if !self.minutes.has(time.minute()) {
                later(&time, 60 - second)?
            } else if !self.seconds.has(time.second()) {
                later(&time, 1)?
            } else {
                return Some(time.timestamp());
            };
        }
        None
    }

    /// If clocks go back across midnight, the next midnight may already be past, so advance at least a second.
    fn start_of_next_day(&self, time: &Zoned) -> Option<Zoned> {
        let midnight = time
            .date()
            .tomorrow()
            .ok()?
            .to_zoned(self.zone.clone())
            .ok()?;
        Some(midnight.max(later(time, 1)?))
    }

    fn runs_on(&self, date: Date) -> bool {
        let by_day = self.days.has(date.day());
        let by_weekday = self.weekdays.has(date.weekday().to_sunday_zero_offset());
        let needs_both = self.days.is_wildcard || self.weekdays.is_wildcard;
        self.months.has(date.month())
            && if needs_both {
                by_day && by_weekday
            } else {
                by_day || by_weekday
            }
    }
}

fn later(time: &Zoned, seconds: i64) -> Option<Zoned> {
    time.checked_add(SignedDuration::from_secs(seconds)).ok()
}

impl FromStr for Cron {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse_or_explain(text).map_err(|reason| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("`{text}` is not a schedule: {reason}"),
            )
            .with_help(SYNTAX_HELP)
        })
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

pub(crate) const SYNTAX_HELP: &str = "write `minute hour day month weekday`, with optional seconds \
    in front, or `@hourly`, `@daily` or `@every 90s`";
