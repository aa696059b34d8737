//! Calls by function and by slice of time.

use std::collections::{BTreeMap, BTreeSet};

use super::gaps::Gap;
use super::note::Note;
use crate::calls::{Calls, FunctionId, Labels, label};

#[derive(Default)]
pub(super) struct Account {
    /// By the index of the edge that ends the slice. A slice with no call is absent.
    pub(super) slices: BTreeMap<usize, Calls>,
    /// The patterns of the HTTP triggers by which the function has been called.
    pub(super) routes: BTreeSet<String>,
    /// All calls that the routers know of, those before the period too.
    pub(super) calls_ever: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) accounts: BTreeMap<FunctionId, Account>,
    /// Each scratch copy, and the function whose account has its calls.
    pub(super) copies: BTreeMap<FunctionId, FunctionId>,
    pub(super) has_routers: bool,
    pub(super) gaps: Vec<Gap>,
    pub(super) notes: Vec<Note>,
}

impl Ledger {
    /// Books the `calls` of one counter. Those up to edge 0 came before the period.
    pub(super) fn book(&mut self, edge: usize, counter: &Labels, calls: Calls) {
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
