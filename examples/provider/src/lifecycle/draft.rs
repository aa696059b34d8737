//! A planned resource as the SDK's desired state.

use fission_sdk::Diagnostic as Finding;
use fission_sdk::deploy::changes_language;
use fission_sdk::project::DesiredObject;
use fission_sdk::types::{Kind, Manifest, ObjectId};

use super::{Call, users};
use crate::code::LocalCode;
use crate::diagnostics::of_finding;
use crate::peers::Peer;
use crate::plugin::Object;
use crate::plugin::messages::Diagnostic;
use crate::resource::Resource;

pub(super) struct Draft {
    pub(super) resource: &'static Resource,
    /// The planned values, with their defaults.
    pub(super) values: Object,
    pub(super) manifest: Manifest,
    pub(super) live: Option<Manifest>,
    /// A package's code, if it is to be deployed.
    pub(super) code: Option<LocalCode>,
    /// Whether every attribute that the checks depend on is known.
    pub(super) is_complete: bool,
}

impl Call<'_> {
    pub(super) fn draft(&self, planned: &Object, live: Option<Manifest>) -> Draft {
        let (resource, values) = (self.resource, self.resource.effective(planned));
        // A retired object of this name is taken over as it is.
        let adopted = live
            .as_ref()
            .filter(|_| self.prior.is_none())
            .map(|live| resource.observe(live, &Object::default()));
        let mut manifest = match live.as_ref().zip(self.prior.as_ref().or(adopted.as_ref())) {
            Some((live, prior)) => resource.update(live, prior, planned),
            None => resource.create(planned),
        };
        let is_complete = resource
            .attributes
            .iter()
            .all(|attribute| !attribute.is_decisive || values.is_known(attribute.name));
        users::mark(&mut manifest, live.is_none(), values.get("check") != false);
        Draft {
            resource,
            values,
            manifest,
            live,
            code: None,
            is_complete,
        }
    }
}

impl Draft {
    pub(super) fn id(&self) -> ObjectId {
        self.manifest.id()
    }

    pub(super) fn is_checked(&self) -> bool {
        self.values.get("check") == true
    }

    pub(super) fn references(&self) -> Vec<ObjectId> {
        self.resource.references(&self.values, &self.id())
    }

    pub(super) fn changes_language(&self) -> bool {
        let live = self
            .live
            .as_ref()
            .filter(|live| live.kind() == Kind::Environment);
        live.is_some_and(|live| changes_language(live, &self.manifest))
    }

    /// Gives a package its code, in place of both archives that it may have.
    pub(super) fn set_code(&mut self, code: LocalCode) {
        self.manifest.remove("/spec/source");
        self.manifest.remove("/spec/deployment");
        self.code = Some(code);
    }

    /// The object as a write: an edit of what was read, or a creation.
    pub(super) fn to_write(&self) -> DesiredObject {
        self.with_code(match &self.live {
            Some(live) => DesiredObject::edit(live.clone(), self.manifest.clone()),
            None => DesiredObject::new(self.manifest.clone()),
        })
    }

    pub(super) fn to_peer(&self, changes: bool) -> Peer {
        let desired = self.with_code(DesiredObject::new(self.manifest.clone()));
        Peer {
            desired,
            references: self.references(),
            changes,
            changes_language: self.changes_language(),
            is_complete: self.is_complete,
            is_checked: self.is_checked(),
            is_provisional: false,
        }
    }

    fn with_code(&self, object: DesiredObject) -> DesiredObject {
        self.code.iter().fold(object, |object, code| {
            object.with_code(code.role, code.contents.clone())
        })
    }

    pub(super) fn diagnostic(&self, finding: &Finding) -> Diagnostic {
        of_finding(finding, self.resource, &self.id(), &self.values)
    }
}
