//! A resource type, and the translation between its attributes and a Fission object.

use fission_sdk::deploy::differences;
use fission_sdk::types::{Kind, Manifest, ObjectId, Release};
use serde_json::{Value, json};

use crate::attribute::{Attribute, Type};
use crate::plugin::Object;
use crate::plugin::messages::{Block, Diagnostic, Schema};
use crate::state::STATE_VERSION;

/// Stands for the name of an object that is checked before its own is known.
const UNKNOWN_NAME: &str = "known-after-apply";

pub(crate) struct Resource {
    pub(crate) type_name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) description: &'static str,
    pub(crate) attributes: Vec<Attribute>,
    /// Rules that span attributes, on a configuration with its defaults filled in.
    pub(crate) rules: fn(&Object) -> Vec<Diagnostic>,
    /// Sets the fields that no attribute covers, once the attributes are written.
    pub(crate) finish: fn(&mut Manifest, &Object),
    /// Works out the read-only attributes that follow from the others and from the earlier state.
    pub(crate) track: fn(&mut Object, &Object),
}

impl Resource {
    /// A resource with its `own` attributes, plus those that every resource has.
    pub(crate) fn new(
        type_name: &'static str,
        kind: Kind,
        description: &'static str,
        own: impl IntoIterator<Item = Attribute>,
    ) -> Self {
        let first = [
            Attribute::new("name", Type::Text, "The object's name.")
                .at("/metadata/name")
                .required()
                .replacing(),
            Attribute::new(
                "namespace",
                Type::Text,
                "Its namespace. By default the provider's.",
            )
            .at("/metadata/namespace")
            .replacing(),
        ];
        let last = [
            Attribute::new(
                "check",
                Type::Flag,
                "Whether settings, references and code are checked before they are written.",
            )
            .default(true),
            Attribute::new("id", Type::Text, "`namespace/name`.")
                .computed()
                .read_by(|object| import_id(&object.id()).into()),
            Attribute::new("uid", Type::Text, "The object's UID.")
                .computed()
                .at("/metadata/uid"),
        ];
        let attributes = first.into_iter().chain(own).chain(last).collect();
        Self {
            type_name,
            kind,
            description,
            attributes,
            rules: |_| Vec::new(),
            finish: |_, _| {},
            track: |_, _| {},
        }
    }

    pub(crate) fn schema(&self) -> Schema {
        let attributes = self
            .attributes
            .iter()
            .map(|attribute| attribute.schema(true))
            .collect();
        Schema {
            version: STATE_VERSION,
            block: Some(Block {
                attributes,
                description: self.description.into(),
            }),
        }
    }

    /// The attributes that a configuration may set.
    pub(crate) fn settable(&self) -> impl Iterator<Item = &Attribute> {
        self.attributes
            .iter()
            .filter(|attribute| !attribute.is_computed())
    }

    /// The object that an `id` attribute, or an import, names.
    pub(crate) fn parse_id(&self, id: &str) -> Option<ObjectId> {
        let (namespace, name) = id.split_once('/')?;
        Some(ObjectId::new(self.kind, namespace, name))
    }

    pub(crate) fn id_in(&self, values: &Object) -> Option<ObjectId> {
        self.parse_id(values.text("id")?)
    }

    pub(crate) fn validate(&self, config: &Object) -> Vec<Diagnostic> {
        let objections = self.attributes.iter().filter_map(|attribute| {
            let objection = attribute.objection_to(&config.get(attribute.name))?;
            Some(
                Diagnostic::error(
                    "Invalid value",
                    format!("`{}` {objection}.", attribute.name),
                )
                .on(attribute.name),
            )
        });
        objections
            .chain((self.rules)(&self.effective(config)))
            .collect()
    }

    /// `values` with each null or empty attribute replaced by its default.
    pub(crate) fn effective(&self, values: &Object) -> Object {
        let mut effective = values.clone();
        if let Some(id) = self.id_in(values) {
            effective.set("namespace", id.namespace);
        }
        for attribute in self.settable() {
            if attribute.is_left_to_default(&effective) {
                let default = attribute.default_in(&effective);
                effective.set_or_unknown(attribute.name, default);
            }
        }
        effective
    }

    /// A new object. An unknown attribute has its default, which is enough to check the others.
    pub(crate) fn create(&self, planned: &Object) -> Manifest {
        let mut object = Manifest::of_kind(
            self.kind,
            json!({"metadata": {"name": UNKNOWN_NAME}, "spec": {}}),
        );
        self.write(&mut object, &self.effective(planned), |_| true);
        object
    }

    /// `live` with the attributes that change from `prior` to `planned`. Every other field stays.
    pub(crate) fn update(&self, live: &Manifest, prior: &Object, planned: &Object) -> Manifest {
        let (mut object, values) = (live.clone(), self.effective(planned));
        let meant_before = self.effective(prior);
        // A null in the state means that the object lacks the field, not that it has the default.
        self.write(&mut object, &values, |name| {
            values.may_differ(
                if prior.is_null(name) {
                    prior
                } else {
                    &meant_before
                },
                name,
            )
        });
        object
    }

    fn write(&self, object: &mut Manifest, values: &Object, is_written: impl Fn(&str) -> bool) {
        for attribute in self
            .settable()
            .filter(|attribute| is_written(attribute.name))
        {
            let default = || {
                attribute
                    .default_in(values)
                    .filter(|default| !default.is_null())
            };
            if let Some(value) = values.known(attribute.name).or_else(default) {
                attribute.write(object, value);
            }
        }
        (self.finish)(object, values);
    }

    /// Reads the state from `live`. A value that is equivalent to the one in `prior` keeps its form in `prior`.
    pub(crate) fn observe(&self, live: &Manifest, prior: &Object) -> Object {
        let (mut state, mut seen, meant) =
            (prior.clone(), Object::default(), self.effective(prior));
        for attribute in &self.attributes {
            let name = attribute.name;
            let is_managed = !(attribute.is_opt_in && prior.is_null(name));
            let Some(found) = attribute.read(live, &seen).filter(|_| is_managed) else {
                if prior.is_null(name) {
                    state.set(name, meant.get(name));
                }
                continue;
            };
            seen.set(name, found.clone());
            let rewritten = || {
                let mut object = live.clone();
                attribute.write(&mut object, meant.get(name));
                differences(live, &object, Release::default()).is_empty()
            };
            let is_in_spec = attribute
                .field
                .is_some_and(|field| field.starts_with("/spec/"));
            let is_same = || found == meant.get(name) || (is_in_spec && rewritten());
            if prior.is_null(name) || !is_same() {
                state.set(name, found);
            }
        }
        let observed = state.clone();
        (self.track)(&mut state, &observed);
        state
    }

    /// The planned state for `config` in `namespace`, as far as it is known without the cluster or the code.
    pub(crate) fn with_defaults(
        &self,
        config: &Object,
        prior: Option<&Object>,
        namespace: Option<&str>,
    ) -> Object {
        let mut values = config.clone();
        if config.is_blank("namespace") {
            values.set_or_unknown("namespace", namespace.map(Into::into));
        }
        let (values, mut planned) = (self.effective(&values), config.clone());
        for attribute in self
            .attributes
            .iter()
            .filter(|attribute| config.is_null(attribute.name))
        {
            let name = attribute.name;
            let value = match prior {
                Some(prior)
                    if attribute.is_computed()
                        || (prior.is_blank(name) && values.is_blank(name)) =>
                {
                    prior.known(name)
                }
                None if attribute.is_computed() => None,
                _ => values.known(name),
            };
            planned.set_or_unknown(name, value);
        }
        let id = values.text("namespace").zip(values.text("name"));
        planned.set_or_unknown(
            "id",
            id.map(|(namespace, name)| format!("{namespace}/{name}").into()),
        );
        (self.track)(&mut planned, prior.unwrap_or(&Object::default()));
        planned
    }

    /// The attributes whose change from `prior`, in `namespace`, replaces the object.
    pub(crate) fn replacing(
        &self,
        prior: &Object,
        namespace: &str,
        planned: &Object,
    ) -> Vec<&'static str> {
        let (mut before, after) = (self.effective(prior), self.effective(planned));
        before.set("namespace", namespace);
        let fixed = self
            .attributes
            .iter()
            .filter(|attribute| attribute.replaces);
        let mut changed = Vec::from_iter(fixed.map(|attribute| attribute.name));
        changed.retain(|name| after.may_differ(&before, name));
        // An empty namespace stays empty when the provider's changes, and Terraform needs a difference.
        if changed.contains(&"namespace") && planned.is_blank("namespace") {
            changed.push("id");
        }
        changed
    }

    /// `planned` with its unknown values filled in. Terraform insists that the known ones stay.
    pub(crate) fn completed(&self, mut planned: Object, live: Option<&Manifest>) -> Object {
        for attribute in &self.attributes {
            if !planned.is_known(attribute.name) {
                let value = live.and_then(|live| attribute.read(live, &planned));
                planned.set(attribute.name, value);
            }
        }
        planned
    }

    /// The objects that the known attributes name.
    pub(crate) fn references(&self, values: &Object, own: &ObjectId) -> Vec<ObjectId> {
        let mut references = Vec::new();
        for attribute in &self.attributes {
            let names = match values.get(attribute.name) {
                Value::String(name) if !name.is_empty() => vec![name],
                Value::Object(entries) => entries.into_iter().map(|(name, _)| name).collect(),
                _ => continue,
            };
            references.extend(
                attribute
                    .refers_to
                    .into_iter()
                    .flat_map(|kind| names.iter().map(move |name| own.sibling(kind, name))),
            );
        }
        references
    }

    /// The attribute that covers a field of the SDK's diagnostics, such as `spec.secrets[0].name`.
    pub(crate) fn attribute_of(&self, field: &str) -> Option<&'static str> {
        let pointer = format!("/{}/", field.replace(['.', '['], "/").replace(']', ""));
        let covering = self.settable().filter(|attribute| {
            attribute
                .field
                .is_some_and(|field| pointer.starts_with(&format!("{field}/")))
        });
        let within = || {
            self.settable().find(|attribute| {
                pointer != "/spec/"
                    && attribute
                        .field
                        .is_some_and(|field| field.starts_with(&pointer))
            })
        };
        covering
            .max_by_key(|attribute| attribute.field.map(str::len))
            .or_else(within)
            .map(|attribute| attribute.name)
    }
}

pub(crate) fn import_id(id: &ObjectId) -> String {
    format!("{}/{}", id.namespace, id.name)
}
