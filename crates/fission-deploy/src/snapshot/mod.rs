//! The cluster's state as a plan sees it. This file holds the data, and its submodules read it from the cluster.

mod code;
mod inputs;
mod read;
mod running;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use fission_package::ArchiveRole;
use fission_types::{Kind, Manifest, ObjectId};

pub(crate) use self::code::{checksum_of, digest_mark, vouched_digest};
pub(crate) use self::inputs::{Fingerprints, Input, InputKind, Usage, usages};
pub(crate) use self::running::{Router, Running};
use crate::FileChange;
use crate::behaviour::Behaviour;
use crate::diversion::{is_diverted, undiverted};
use crate::fields::is_terminating;

/// Fission's objects in a project's namespaces, and how their code compares with the project's.
pub(crate) struct Snapshot {
    pub(crate) behaviour: Behaviour,
    pub(crate) time: SystemTime,
    /// The objects as they were read.
    pub(crate) stored: BTreeMap<ObjectId, Manifest>,
    /// The diverted objects among `stored`, with their diversion reverted.
    diverted: BTreeMap<ObjectId, Manifest>,
    /// The kinds and namespaces of which every object was read.
    pub(crate) listed: BTreeSet<(Kind, String)>,
    /// Objects that were asked for by name.
    asked: BTreeSet<ObjectId>,
    /// What the existing packages of the project hold.
    pub(crate) code: BTreeMap<(ObjectId, ArchiveRole), StoredCode>,
    /// For each revision that a function is to switch to, what its present package holds.
    pub(crate) replaced_code: BTreeMap<(ObjectId, ArchiveRole), StoredCode>,
    /// The Secrets and ConfigMaps that the project reads, as far as the account may read them.
    pub(crate) inputs: BTreeMap<Input, Fingerprints>,
}

/// How an archive on the cluster compares with the project's code.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StoredCode {
    Same,
    /// It holds other files, or cannot be read.
    Differs(Vec<FileChange>),
    /// Storage no longer has it.
    Lost,
}

impl Snapshot {
    pub(crate) fn new(behaviour: Behaviour) -> Self {
        Self {
            behaviour,
            time: SystemTime::now(),
            stored: BTreeMap::new(),
            diverted: BTreeMap::new(),
            listed: BTreeSet::new(),
            asked: BTreeSet::new(),
            code: BTreeMap::new(),
            replaced_code: BTreeMap::new(),
            inputs: BTreeMap::new(),
        }
    }

    pub(crate) fn add(&mut self, objects: impl IntoIterator<Item = Manifest>) {
        for object in objects {
            if is_diverted(&object) {
                self.diverted
                    .insert(object.id(), undiverted(object.clone()));
            }
            self.stored.insert(object.id(), object);
        }
    }

    /// An object with any diversion reverted. An object that is being deleted counts as gone.
    pub(crate) fn get(&self, id: &ObjectId) -> Option<&Manifest> {
        let object = self.diverted.get(id).or_else(|| self.stored.get(id));
        object.filter(|object| !is_terminating(object))
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Manifest> {
        let ids = self.stored.range(ObjectId::new(kind, "", "")..);
        ids.take_while(move |(id, _)| id.kind == kind)
            .filter_map(|(id, _)| self.get(id))
    }

    /// The objects that an unfinished deploy left diverted, with the diversion reverted.
    pub(crate) fn diverted(&self) -> impl Iterator<Item = &Manifest> {
        self.diverted.keys().filter_map(|id| self.get(id))
    }

    /// Whether the object was looked for, so that its absence means that it does not exist.
    pub(crate) fn has_read(&self, id: &ObjectId) -> bool {
        self.asked.contains(id) || self.listed.contains(&(id.kind, id.namespace.clone()))
    }

    /// The objects that were asked for by name and do not exist.
    pub(crate) fn missing(&self) -> impl Iterator<Item = &ObjectId> {
        self.asked.iter().filter(|id| self.get(id).is_none())
    }
}
