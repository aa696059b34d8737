//! The price file.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use fission_types::{Error, ErrorKind, Result, is_dns_label, parse_quantity};
use rust_decimal::{Decimal, RoundingStrategy};
use serde::Deserialize;
use toml::Spanned;

use crate::invalid;

const VERSION: i64 = 1;
const MOST_BYTES: u64 = 4 << 20;
const MOST_DECIMALS: u32 = 8;
const HIGHEST_PRICE: i64 = 1_000_000_000;
/// The currencies of ISO 4217 that do not have two decimals.
const NO_DECIMALS: &str = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF";
const THREE_DECIMALS: &str = "BHD IQD JOD KWD LYD OMR TND";

/// What calls and memory cost, from a TOML file.
///
/// ```
/// let prices = fission_usage::Prices::parse(r#"
///     version = 1
///     currency = "EUR"
///     per_1000_calls = "0.20"
///     per_gb_second = "0.0000167"
///
///     [tenants.acme]
///     per_1000_calls = "0.15"
/// "#)?;
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Prices(File);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: i64,
    currency: Spanned<String>,
    decimals: Option<Spanned<u32>>,
    default_memory: Option<Spanned<String>>,
    per_1000_calls: Price,
    per_gb_second: Price,
    #[serde(default)]
    tenants: BTreeMap<Spanned<String>, Tenant>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tenant {
    per_1000_calls: Option<Price>,
    per_gb_second: Option<Price>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Decimal")]
struct Price(Decimal);

impl TryFrom<Decimal> for Price {
    type Error = String;

    fn try_from(price: Decimal) -> Result<Self, String> {
        if (Decimal::ZERO..=HIGHEST_PRICE.into()).contains(&price) {
            Ok(Self(price))
        } else {
            Err(format!("a price is from 0 to {HIGHEST_PRICE}"))
        }
    }
}

#[derive(Deserialize)]
struct Head {
    version: Spanned<i64>,
}

impl Prices {
    /// Reads a price file.
    ///
    /// # Errors
    ///
    /// `Io` if it cannot be read, `LimitExceeded` over 4 MiB, and those of [`Self::parse`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (name, mut text) = (path.as_ref().display(), String::new());
        std::fs::File::open(&path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| {
                let message = format!("cannot read the price file {name}");
                Error::new(ErrorKind::Io, message).with_source(error)
            })?;
        if text.len() as u64 > MOST_BYTES {
            let message = format!("the price file {name} is larger than {MOST_BYTES} bytes");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        Self::read(&text, &name.to_string())
    }

    /// Reads the text of a price file.
    ///
    /// # Errors
    ///
    /// `InvalidInput`, naming the line, for an unknown key or version, or a bad or missing value.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(text, "the price file")
    }

    fn read(text: &str, name: &str) -> Result<Self> {
        let refuse = |offset: usize, fault: &str| {
            let line = 1 + text.bytes().take(offset).filter(|it| *it == b'\n').count();
            invalid(format!("{name}, line {line}: {fault}"))
        };
        let explain = |error: toml::de::Error| {
            refuse(error.span().map_or(0, |span| span.start), error.message()).with_help(
                "a minimal file has four lines: version = 1, currency = \"EUR\", \
                 per_1000_calls = \"0.20\" and per_gb_second = \"0.00002\"",
            )
        };
        // Check the version first, since a later version may have keys that this one does not know.
        let Head { version } = toml::from_str(text).map_err(explain)?;
        if *version.get_ref() != VERSION {
            let fault = format!("this release reads version {VERSION}, not {version}");
            return Err(refuse(version.span().start, &fault));
        }
        let prices = Self(toml::from_str(text).map_err(explain)?);
        match prices.fault() {
            Some((offset, fault)) => Err(refuse(offset, &fault)),
            None => Ok(prices),
        }
    }

    fn fault(&self) -> Option<(usize, String)> {
        let (file, code) = (&self.0, self.currency());
        if code.len() != 3 || !code.bytes().all(|it| it.is_ascii_uppercase()) {
            let fault = "the currency is a code of three capitals, such as EUR";
            return Some((file.currency.span().start, fault.to_owned()));
        }
        if let Some(decimals) = &file.decimals
            && *decimals.get_ref() > MOST_DECIMALS
        {
            let fault = format!("decimals is from 0 to {MOST_DECIMALS}");
            return Some((decimals.span().start, fault));
        }
        if let Some(memory) = &file.default_memory
            && self.default_memory().is_none()
        {
            let fault = "default_memory is a size of 1M or more, such as 128Mi";
            return Some((memory.span().start, fault.to_owned()));
        }
        let tenant = file.tenants.keys().find(|it| !is_dns_label(it.get_ref()))?;
        let fault = format!(
            "the tenant {:?} is not a valid namespace name",
            tenant.get_ref()
        );
        Some((tenant.span().start, fault))
    }

    pub(crate) fn currency(&self) -> &str {
        self.0.currency.get_ref()
    }

    pub(crate) fn default_memory(&self) -> Option<u64> {
        let bytes = parse_quantity(self.0.default_memory.as_ref()?.get_ref())?;
        // A smaller value is a typo, such as `128m`, which means 0.128 bytes.
        (bytes >= 1e6).then_some(bytes as u64)
    }

    pub(crate) fn tenants(&self) -> impl Iterator<Item = &String> {
        self.0.tenants.keys().map(Spanned::get_ref)
    }

    /// The unrounded cost, or `None` if it depends on unknown memory or overflows.
    pub(crate) fn cost(
        &self,
        tenant: &str,
        calls: u64,
        gb_seconds: Option<Decimal>,
    ) -> Option<Decimal> {
        let own = self.0.tenants.get(tenant).copied().unwrap_or_default();
        let Price(per_1000_calls) = own.per_1000_calls.unwrap_or(self.0.per_1000_calls);
        let Price(per_gb_second) = own.per_gb_second.unwrap_or(self.0.per_gb_second);
        let gb_seconds = gb_seconds.or(per_gb_second.is_zero().then_some(Decimal::ZERO))?;
        let thousands = Decimal::from_i128_with_scale(calls.into(), 3);
        let for_calls = thousands.checked_mul(per_1000_calls)?;
        Some(
            for_calls
                .checked_add(gb_seconds.checked_mul(per_gb_second)?)?
                .normalize(),
        )
    }

    /// Rounds half up, to the file's `decimals` or else the currency's smallest unit.
    pub(crate) fn round(&self, cost: Decimal) -> Decimal {
        let decimals = match &self.0.decimals {
            Some(decimals) => *decimals.get_ref(),
            None if NO_DECIMALS.contains(self.currency()) => 0,
            None if THREE_DECIMALS.contains(self.currency()) => 3,
            None => 2,
        };
        let mut amount =
            cost.round_dp_with_strategy(decimals, RoundingStrategy::MidpointAwayFromZero);
        amount.rescale(decimals);
        amount
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frozen: every later release must read it so.
    const VERSION_1: &str = include_str!("prices_v1.toml");

    fn decimal(text: &str) -> Decimal {
        text.parse().unwrap()
    }

    #[test]
    fn the_frozen_sample_gives_the_same_costs() {
        let prices = Prices::parse(VERSION_1).unwrap();
        let cost = |tenant, gb_seconds: Option<u32>| {
            let cost = prices.cost(tenant, 1500, gb_seconds.map(Decimal::from));
            cost.map(|cost| cost.to_string())
        };
        assert_eq!(cost("anyone", Some(1000)).unwrap(), "0.3166667");
        assert_eq!(cost("acme", Some(1000)).unwrap(), "0.1666667");
        assert_eq!(cost("acme", None), None);
        assert_eq!(cost("calls-only", None).unwrap(), "0.3");
        assert_eq!(prices.currency(), "EUR");
        assert_eq!(prices.default_memory(), Some(128 << 20));
        assert_eq!(prices.round(decimal("0.3166667")).to_string(), "0.317");
    }

    #[test]
    fn a_half_goes_up_to_the_unit_of_the_currency() {
        for (currency, cost, amount) in [
            ("USD", "1.005", "1.01"),
            ("USD", "1.00499", "1.00"),
            ("USD", "3", "3.00"),
            ("JPY", "2.5", "3"),
            ("KWD", "0.0125", "0.013"),
        ] {
            let text = VERSION_1
                .replace("EUR", currency)
                .replace("decimals = 3", "");
            let prices = Prices::parse(&text).unwrap();
            assert_eq!(prices.round(decimal(cost)).to_string(), amount);
        }
    }

    #[test]
    fn a_bad_file_is_refused_at_its_line() {
        for (good, bad, said) in [
            (
                "version = 1",
                "version = 2\nnew = 1",
                "line 1: this release reads version 1",
            ),
            ("version = 1", "", "missing field `version`"),
            ("\"EUR\"", "\"euro\"", "line 2: the currency"),
            ("\"EUR\"", "EUR", "line 2"),
            ("decimals = 3", "decimals = 99", "line 3: decimals"),
            ("128Mi", "128m", "line 4: default_memory"),
            ("\"0.20\"", "\"0,20\"", "line 5"),
            ("\"0.20\"", "-1", "line 5: a price is from 0"),
            ("\"0.20\"", "nan", "line 5"),
            (
                "per_gb_second = \"",
                "per_gb_sec = \"",
                "line 6: unknown field `per_gb_sec`",
            ),
            (
                "acme",
                "Acme",
                "line 8: the tenant \"Acme\" is not a valid namespace name",
            ),
            (
                "per_1000_calls = 0.1",
                "per_call = 0.1",
                "line 9: unknown field",
            ),
        ] {
            let error = Prices::parse(&VERSION_1.replace(good, bad)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.message().contains(said), "{error}");
        }
    }
}
