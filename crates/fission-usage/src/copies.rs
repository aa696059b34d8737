//! Adds the calls of scratch copies to their original function. A scratch copy is a temporary Function that a deploy
//! creates, to try new code or to serve calls meanwhile.
//!
//! The metrics lack a copy's labels, and the copy has been deleted. So it is recognised by its name, which is derived
//! from the function's, and by having served the function's routes or no more than a few health checks.

use crate::ledger::{Account, Ledger};
use fission_client::calls::FunctionId;

/// A derived name is `STEM-HASH`. Its stored format fixes both lengths.
const STEM_LENGTH: usize = 52;
const HASH_LENGTH: usize = 10;
/// At worst, a real function that is named like a copy has this many calls counted for another function.
const MOST_HEALTH_CHECKS: u64 = 3;

pub(crate) fn merge(ledger: &mut Ledger) {
    let functions = ledger.accounts.keys();
    let copies = functions.filter_map(|copy| Some((copy.clone(), original_of(copy, ledger)?)));
    let copies = Vec::from_iter(copies);
    // A longer name comes later, so the copy of a copy is merged first.
    for (copy, original) in copies.into_iter().rev() {
        let slices = ledger.accounts.remove(&copy).unwrap_or_default().slices;
        if !slices.is_empty() {
            ledger.called_copies.insert(copy.clone());
        }
        let account = ledger.accounts.entry(original.clone()).or_default();
        for (edge, calls) in slices {
            *account.slices.entry(edge).or_default() += calls;
        }
        ledger.copies.insert(copy, original);
    }
}

fn original_of(copy: &FunctionId, ledger: &Ledger) -> Option<FunctionId> {
    let stem = stem_of(&copy.name)?;
    let Account {
        routes, calls_ever, ..
    } = ledger.accounts.get(copy)?;
    let was_only_checked = routes.is_empty() && *calls_ever <= MOST_HEALTH_CHECKS;
    let mut originals = (ledger.accounts)
        .range(FunctionId::new(&copy.namespace, stem)..)
        .take_while(|(id, _)| id.namespace == copy.namespace && id.name.starts_with(stem))
        .filter(|(id, _)| *id != copy && cut(&id.name) == stem)
        // Skip other copies: if the function's name is long, theirs are cut to the same stem.
        .filter(|(id, _)| stem_of(&id.name) != Some(stem))
        .filter(|(_, account)| was_only_checked || !account.routes.is_disjoint(routes));
    let (original, _) = originals.next()?;
    originals.next().is_none().then(|| original.clone())
}

/// What comes before the hash, if `name` could be a derived one.
fn stem_of(name: &str) -> Option<&str> {
    let (stem, hash) = name.rsplit_once('-')?;
    let is_hex = hash
        .bytes()
        .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
    (is_hex && hash.len() == HASH_LENGTH).then_some(stem)
}

fn cut(name: &str) -> &str {
    name.get(..STEM_LENGTH)
        .unwrap_or(name)
        .trim_end_matches('-')
}
