//! Decides whether two objects mean the same, and says how they differ.

mod difference;
mod normal;
#[cfg(test)]
mod tests;
mod unknown;

use fission_package::ArchiveRole;
use fission_project::marks;
use fission_types::{Kind, Manifest, Release};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub(crate) use self::difference::{field_changes, file_changes};
pub(crate) use self::normal::raise_generation;
pub(crate) use self::unknown::keep_unknown_fields;
use crate::fields::{
    ANNOTATIONS, AUTHORED, DEPLOYMENT, STAMP, WEIGHTS, copy_field, entries, has_archive,
};

/// A field that one of Fission's controllers rewrites. A change to it is not an edit by a user.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ControllerField {
    PackageStamp,
    BuildOutput,
    CanaryWeights,
}

impl ControllerField {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::PackageStamp => STAMP,
            Self::BuildOutput => DEPLOYMENT,
            Self::CanaryWeights => WEIGHTS,
        }
    }
}

/// How objects of one kind and role are compared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    release: Release,
    pub(crate) controller_field: Option<ControllerField>,
}

impl Comparison {
    pub(crate) fn of(object: &Manifest, release: Release) -> Self {
        let controller_field = match object.kind() {
            Kind::Function => Some(ControllerField::PackageStamp),
            Kind::Package if has_archive(object, ArchiveRole::Source) => {
                Some(ControllerField::BuildOutput)
            }
            _ => None,
        };
        Self {
            release,
            controller_field,
        }
    }

    /// The fields that a user sets, in a normal form: equivalent objects give equal values.
    pub(crate) fn normalised(self, object: &Manifest) -> Value {
        let mut authored = Manifest::of_kind(object.kind(), json!({}));
        for part in AUTHORED {
            copy_field(&mut authored, object, part);
        }
        match self.controller_field {
            // Which functions share the route is still the author's choice.
            Some(ControllerField::CanaryWeights) => authored.set(WEIGHTS, weighted(object)),
            Some(field) => drop(authored.remove(field.path())),
            None => {}
        }
        normal::normal_form(authored, self.release)
    }

    /// Copies the controller's field from `live` to `target`.
    pub(crate) fn keep_controller_field(self, target: &mut Manifest, live: &Manifest) {
        let field = self.controller_field.map(ControllerField::path);
        if let Some(field) = field.filter(|field| live.get(field).is_some())
            && weighted(target) == weighted(live)
        {
            copy_field(target, live, field);
        }
    }

    pub(crate) fn same(self, left: &Manifest, right: &Manifest) -> bool {
        self.normalised(left) == self.normalised(right)
    }

    /// Whether `now` is the same object as `then`, changed at most by a controller.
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

/// The functions that a trigger gives weights to.
fn weighted(trigger: &Manifest) -> Vec<String> {
    let mut names = Vec::from_iter(entries(trigger, WEIGHTS).into_iter().map(|(name, _)| name));
    names.sort();
    names
}

/// An object's typed spec in normal form, so that equivalent specs are equal.
pub(crate) fn normalised_spec<T: DeserializeOwned + Default>(
    object: &Manifest,
    release: Release,
) -> T {
    let normal = Comparison::of(object, release).normalised(object);
    T::deserialize(&normal["spec"]).unwrap_or_default()
}

/// An object's annotations, without those that say which tool manages it.
pub(crate) fn users_annotations(object: &Manifest) -> Map<String, Value> {
    let mut object = object.clone();
    marks::remove_management(&mut object);
    entries(&object, ANNOTATIONS)
}
