//! Decides whether two objects mean the same, and says how they differ.

mod difference;
mod normal;
#[cfg(test)]
mod tests;
mod unknown;

use fission_types::{Kind, Manifest, Release};
use serde_json::{Value, json};

pub(crate) use difference::{field_changes, file_changes};
pub(crate) use unknown::keep_unknown_fields;

/// A function's package stamp, which Fission's controllers write too.
pub(crate) const STAMP: &str = "/spec/package/packageref/resourceversion";
pub(crate) const SOURCE: &str = "/spec/source";
pub(crate) const DEPLOYMENT: &str = "/spec/deployment";
pub(crate) const WEIGHTS: &str = "/spec/functionref/functionweights";

/// The parts of an object that its author sets.
pub(crate) const AUTHORED: [&str; 3] = ["/spec", "/metadata/labels", "/metadata/annotations"];

/// How objects of one kind and role are compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    release: Release,
    /// A field that a controller rewrites, so that a change to it is nobody's edit.
    volatile: Option<&'static str>,
}

impl Comparison {
    pub(crate) fn of(object: &Manifest, release: Release) -> Self {
        let volatile = match object.kind() {
            Kind::Function => Some(STAMP),
            Kind::Package if has_archive(object, SOURCE) => Some(DEPLOYMENT),
            _ => None,
        };
        Self { release, volatile }
    }

    pub(crate) fn with_volatile(self, volatile: Option<&'static str>) -> Self {
        Self { volatile, ..self }
    }

    pub(crate) fn volatile(self) -> Option<&'static str> {
        self.volatile
    }

    /// What the author set, in a form that is equal whenever the meaning is.
    pub(crate) fn essence(self, object: &Manifest) -> Value {
        let mut authored = Manifest::of_kind(object.kind(), json!({}));
        for part in AUTHORED {
            copy_field(&mut authored, object, part);
        }
        if let Some(pointer) = self.volatile {
            authored.remove(pointer);
        }
        normal::normal_form(authored, self.release)
    }

    pub(crate) fn same(self, left: &Manifest, right: &Manifest) -> bool {
        self.essence(left) == self.essence(right)
    }

    /// Whether `now` is still the object that was read as `then`, with nobody's edit since.
    pub(crate) fn untouched(self, then: Option<&Manifest>, now: Option<&Manifest>) -> bool {
        match (then, now) {
            (Some(then), Some(now)) => {
                then.uid() == now.uid()
                    && (then.resource_version() == now.resource_version() || self.same(then, now))
            }
            (None, None) => true,
            _ => false,
        }
    }
}

/// Makes the field of `target` what it is in `from`, absent included.
pub(crate) fn copy_field(target: &mut Manifest, from: &Manifest, pointer: &str) {
    match from.get(pointer) {
        Some(value) => target.set(pointer, value.clone()),
        None => drop(target.remove(pointer)),
    }
}

/// Go writes `{"checksum": {}}` for an archive that is not there.
pub(crate) fn has_archive(package: &Manifest, pointer: &str) -> bool {
    let has_text = |key| package.text(&format!("{pointer}/{key}")).is_some();
    has_text("literal") || has_text("url") || package.get(&format!("{pointer}/oci")).is_some()
}
