//! A function's triggers are named by their position in its lists. Editing a list would rename the later ones, and the
//! router would miss calls meanwhile. So a deployed trigger is matched by its settings, and keeps its name.

use std::collections::{BTreeMap, BTreeSet};

use fission_types::{Kind, Manifest, ObjectId};

use crate::{Owner, Project, derived_name};

/// The fields that identify a trigger. If no deployed trigger matches on all of them, the last is ignored.
const IDENTITY: [&str; 6] = [
    "/spec/relativeurl",
    "/spec/prefix",
    "/spec/host",
    "/spec/cron",
    "/spec/topic",
    "/spec/methods",
];

/// Later triggers get a hash, because a name such as `shop-2` could be another function's.
pub(crate) fn trigger_name(function: &str, index: usize) -> String {
    match index {
        0 => function.to_owned(),
        _ => derived_name(function, &["trigger", &index.to_string()]),
    }
}

/// The id of the first trigger of its list, if `trigger` has a name that [`trigger_name`] gives.
fn list_of(trigger: &Manifest) -> Option<ObjectId> {
    let function = trigger.text("/spec/functionref/name")?;
    let (name, derived) = (trigger.name(), trigger_name(function, 1));
    let ((stem, hash), (our_stem, our_hash)) = (
        name.rsplit_once('-').unwrap_or_default(),
        derived.rsplit_once('-')?,
    );
    let is_derived = stem == our_stem
        && hash.len() == our_hash.len()
        && hash.bytes().all(|it| it.is_ascii_hexdigit());
    let kinds = [
        Kind::HttpTrigger,
        Kind::TimeTrigger,
        Kind::MessageQueueTrigger,
    ];
    (kinds.contains(&trigger.kind()) && (name == function || is_derived))
        .then(|| trigger.id().sibling(trigger.kind(), function))
}

fn lists<'a>(
    triggers: impl Iterator<Item = &'a Manifest>,
) -> BTreeMap<ObjectId, Vec<&'a Manifest>> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for (list, trigger) in triggers.filter_map(|it| Some((list_of(it)?, it))) {
        lists.entry(list).or_default().push(trigger);
    }
    lists
}

/// A name for each of `wanted`: that of the `live` trigger with the same [`IDENTITY`], or else a free one.
fn names(function: &str, wanted: &[&Manifest], live: &[&Manifest]) -> BTreeMap<ObjectId, String> {
    let (mut names, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for ignored in [0, 1] {
        let identity = |trigger: &Manifest| {
            let fields = IDENTITY.iter().rev().skip(ignored);
            let values = fields.map(|field| trigger.get(field).filter(|it| *it != ""));
            Vec::from_iter(values.map(|value| value.map(ToString::to_string)))
        };
        let mut free = BTreeMap::<_, BTreeSet<_>>::new();
        for trigger in live.iter().filter(|it| !taken.contains(it.name())) {
            free.entry(identity(trigger))
                .or_default()
                .insert(trigger.name());
        }
        for trigger in wanted {
            if !names.contains_key(&trigger.id())
                && let Some(name) = free
                    .get_mut(&identity(trigger))
                    .and_then(BTreeSet::pop_first)
            {
                taken.insert(name.to_owned());
                names.insert(trigger.id(), name.to_owned());
            }
        }
    }
    let mut spare = (0..).map(|index| trigger_name(function, index));
    for trigger in wanted {
        names.entry(trigger.id()).or_insert_with(|| {
            let mut choices = [trigger.name().to_owned()].into_iter().chain(&mut spare);
            choices
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default()
        });
    }
    names
}

impl Project {
    /// Renames each generated trigger after the matching one among `live`, so that a reordered list renames nothing.
    #[must_use]
    pub fn with_trigger_names_of<'a>(self, live: impl Iterator<Item = &'a Manifest>) -> Self {
        let owner = self.owner();
        // With these owners, the user chooses the triggers' names.
        if matches!(owner, Owner::Specs { .. } | Owner::Unmarked) {
            return self;
        }
        let live = lists(live.filter(|it| owner.owns(it)));
        let mut renamed = BTreeMap::new();
        for (list, wanted) in lists(self.objects().iter().map(|it| it.manifest())) {
            let is_edit = |it: &&Manifest| {
                self.object(&it.id())
                    .is_some_and(|it| it.edited_from().is_some())
            };
            if let Some(live) = live.get(&list).filter(|_| !wanted.iter().any(is_edit)) {
                renamed.extend(names(&list.name, &wanted, live));
            }
        }
        self.edit_manifests(|object| {
            if let Some(name) = renamed.get(&object.id()) {
                object.set("/metadata/name", name.as_str());
            }
        })
    }
}
