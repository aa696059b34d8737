//! Calls by function and by slice of time.

use std::collections::{BTreeMap, BTreeSet};

use crate::gaps::Gap;
use crate::note::Note;
use fission_client::calls::{Calls, FunctionId, Labels, label};

#[derive(Default)]
pub(crate) struct Account {
    /// The calls in each slice, keyed by the index of the edge that ends it. A slice with no call is absent.
    pub(crate) slices: BTreeMap<usize, Calls>,
    /// The patterns of the HTTP triggers by which the function has been called.
    pub(crate) routes: BTreeSet<String>,
    /// All calls that the routers know of, those before the period too.
    pub(crate) calls_ever: u64,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(crate) accounts: BTreeMap<FunctionId, Account>,
    /// Each scratch copy, and the function whose account has its calls.
    pub(crate) copies: BTreeMap<FunctionId, FunctionId>,
    /// The scratch copies that had a call in the period.
    pub(crate) called_copies: BTreeSet<FunctionId>,
    pub(crate) has_routers: bool,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) notes: Vec<Note>,
}

impl Ledger {
    /// Records the `calls` of one counter in the slice that ends at `edge`. Edge 0 takes those before the period.
    pub(crate) fn book(&mut self, edge: usize, counter: &Labels, calls: Calls) {
        let account = self.accounts.entry(FunctionId::of(counter)).or_default();
        account.calls_ever = account.calls_ever.saturating_add(calls.calls);
        let route = label(counter, "path");
        if !route.is_empty() && !account.routes.contains(route) {
            account.routes.insert(route.to_owned());
        }
        if edge > 0 && calls != Calls::default() {
            *account.slices.entry(edge).or_default() += calls;
        }
    }
}
