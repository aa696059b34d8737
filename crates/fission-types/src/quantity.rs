//! Kubernetes quantities.

const BINARY_UNITS: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_UNITS: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// The amount that a Kubernetes quantity such as `500m`, `1.5Gi` or `1e3` stands for, or `None`
/// if `text` is not one.
pub fn parse_quantity(text: &str) -> Option<f64> {
    let suffix = text.trim_start_matches(|letter| matches!(letter, '0'..='9' | '.' | '+' | '-'));
    let number: f64 = text.strip_suffix(suffix)?.parse().ok()?;
    let power_in = |units: &[&str], first: i32| {
        let mut powers = units.iter().zip(first..);
        powers.find_map(|(unit, power)| (*unit == suffix).then_some(power))
    };
    let factor = if let Some(power) = power_in(&BINARY_UNITS, 1) {
        1024_f64.powi(power)
    } else if let Some(power) = power_in(&DECIMAL_UNITS, -3) {
        1000_f64.powi(power)
    } else {
        10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)
    };
    Some(number * factor)
}
