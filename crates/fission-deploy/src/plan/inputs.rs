//! A pod reads its *inputs*, its Secrets and ConfigMaps, only once. So each function and environment records
//! fingerprints of what its pods have read, and the pods are replaced when those are out of date.

use std::collections::BTreeMap;

use fission_project::{derived_name, marks};
use fission_types::{Diagnostic, Kind};
use fission_validate::codes::{MISSING_CONFIG_MAP, MISSING_SECRET};

use super::{Effect, Planner, Reason, Write};
use crate::snapshot::{InputKind, Usage, usages};

/// A fingerprint for each input, by kind and name.
type Record = BTreeMap<String, String>;

impl Planner<'_> {
    pub(super) fn plan_inputs(&mut self) {
        for desired in self.goal.project.objects() {
            let (id, usages) = (desired.id(), usages(desired.manifest()));
            for problem in Vec::from_iter(usages.iter().filter_map(|it| self.problem_with(it))) {
                self.refuse(desired.locate(problem.with_object(id.clone())));
            }
            let present = self.present_record(&usages);
            let Some(step) = self.work.steps.get_mut(&id).filter(|_| !present.is_empty()) else {
                continue;
            };
            let live = self.snapshot.get(&id);
            let recorded = live.and_then(|live| marks::read_json(live, marks::INPUTS));
            let recorded: Record = recorded.unwrap_or_default();
            for (input, fingerprint) in &present {
                if step.write != Write::Create && recorded.get(input) != Some(fingerprint) {
                    step.write_because(Reason::Input(input.clone()));
                    if id.kind == Kind::Environment {
                        self.work.pools.insert(id.clone(), Effect::Reload);
                    }
                }
            }
            marks::write_json(&mut step.target, marks::INPUTS, &present);
        }
    }

    /// The current fingerprints. They cover only the keys in use, and only inputs that the account may read.
    fn present_record(&self, usages: &[Usage]) -> Record {
        let mut values = BTreeMap::<_, BTreeMap<_, _>>::new();
        for usage in usages {
            if let Some(held) = self.snapshot.inputs.get(&usage.input) {
                let read = (held.iter().flatten())
                    .filter(|(key, _)| usage.key.as_ref().is_none_or(|wanted| wanted == *key));
                values
                    .entry(usage.input.to_string())
                    .or_default()
                    .extend(read);
            }
        }
        let fingerprint = |values| derived_name("", &[&serde_json::json!(values).to_string()]);
        (values
            .into_iter()
            .map(|(input, values)| (input, fingerprint(values))))
        .collect()
    }

    fn problem_with(&self, usage: &Usage) -> Option<Diagnostic> {
        let Usage { input, key, .. } = usage;
        let held = self
            .snapshot
            .inputs
            .get(input)
            .filter(|_| !usage.is_optional)?;
        let fault = match (held, key) {
            (None, _) => "does not exist".to_owned(),
            (Some(keys), Some(key)) if !keys.contains_key(key) => format!("has no key {key:?}"),
            _ => return None,
        };
        let code = match input.kind {
            InputKind::Secret => MISSING_SECRET,
            InputKind::ConfigMap => MISSING_CONFIG_MAP,
        };
        let message = format!("the {:?} {:?} {fault}", input.kind, input.name);
        Some(Diagnostic::error(code, message).with_help("create it first, or correct the name"))
    }
}
