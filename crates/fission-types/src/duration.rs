use std::str::FromStr;
use std::time::Duration;

use crate::{Error, ErrorKind};

const UNITS: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// A duration in Go's syntax, such as `1h30m`, `1.5s` or `-5ms`. The largest unit is the hour.
///
/// ```
/// use fission_types::GoDuration;
///
/// let pause: GoDuration = "1m30s".parse()?;
/// assert_eq!(pause.to_std(), Some(std::time::Duration::from_secs(90)));
/// assert!("1d".parse::<GoDuration>().is_err());
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(i64);

impl GoDuration {
    /// The length in nanoseconds, with its sign.
    pub fn as_nanos(self) -> i64 {
        self.0
    }

    /// The duration as a [`Duration`], or `None` if it is negative.
    pub fn to_std(self) -> Option<Duration> {
        u64::try_from(self.0).ok().map(Duration::from_nanos)
    }
}

impl FromStr for GoDuration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse(text).map(Self).ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("{text:?} is not a duration"),
            )
            .with_help("write numbers with a unit (ns, us, ms, s, m or h), such as 90s or 1h30m")
        })
    }
}

fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0_u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(scaled(number, *scale)?)?;
        rest = tail;
        if rest.is_empty() {
            let total = i128::try_from(total).ok()?;
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

fn scaled(number: &str, scale: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let value = |digits: &str| {
        if digits.is_empty() {
            Some(0)
        } else {
            digits.parse::<u128>().ok()
        }
    };
    // Later digits are below a nanosecond in any unit.
    let fraction = fraction.get(..18).unwrap_or(fraction);
    let part = value(fraction)? * scale / 10_u128.pow(u32::try_from(fraction.len()).ok()?);
    value(whole)?.checked_mul(scale)?.checked_add(part)
}
