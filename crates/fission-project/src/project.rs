use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use fission_types::{Diagnostic, Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use crate::spec::{ABOUT_ARCHIVES, Base};
use crate::{Canary, DesiredObject, Owner, marks};

/// What a project's source says of how it is deployed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Terms {
    /// It declares all that its owner should have, so each deploy prunes.
    pub is_whole: bool,
    /// The one kubeconfig context that it may be deployed to.
    pub context: Option<String>,
    /// How long after a deploy its functions expire.
    pub lifetime: Option<Duration>,
    /// How new code is released, unless the deploy's options say.
    pub canary: Option<Canary>,
}

impl Terms {
    /// Refuses a target with another `context` than the one that the project names.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`].
    pub fn admit(&self, context: Option<&str>) -> Result<()> {
        match &self.context {
            Some(own) if context != Some(own) => {
                let message =
                    format!("this stage belongs on the context {own:?}, and the target is another");
                Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_help("name no context, or that one"))
            }
            _ => Ok(()),
        }
    }
}

/// A set of objects that should exist, and whose they are.
#[derive(Clone, Debug)]
pub struct Project {
    owner: Owner,
    objects: Vec<DesiredObject>,
    positions: BTreeMap<ObjectId, usize>,
    diagnostics: Vec<Diagnostic>,
    home_namespace: Option<String>,
    /// The namespaces of objects that [`Project::emptied`] took out.
    vacated_namespaces: BTreeSet<String>,
    /// Where it was loaded from, if from files.
    pub(crate) base: Option<Base>,
    pub(crate) terms: Terms,
}

impl Project {
    /// A project with no objects yet.
    pub fn new(owner: Owner) -> Self {
        Self {
            home_namespace: owner.namespace().map(str::to_owned),
            owner,
            objects: Vec::new(),
            positions: BTreeMap::new(),
            diagnostics: Vec::new(),
            vacated_namespaces: BTreeSet::new(),
            base: None,
            terms: Terms::default(),
        }
    }

    /// Adds an object.
    #[must_use]
    pub fn with_object(self, object: DesiredObject) -> Self {
        self.with_objects([object])
    }

    /// Adds objects.
    #[must_use]
    pub fn with_objects(mut self, objects: impl IntoIterator<Item = DesiredObject>) -> Self {
        for object in objects {
            self.positions.insert(object.id(), self.objects.len());
            self.objects.push(object);
        }
        self
    }

    /// Adds the objects of another project, and what was found while reading that.
    #[must_use]
    pub fn with_project(self, other: Self) -> Self {
        self.with_objects(other.objects)
            .with_diagnostics(other.diagnostics)
    }

    /// Adds what was found while reading it. An error among these stops a deploy, even an unchecked one.
    #[must_use]
    pub fn with_diagnostics(mut self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        self.diagnostics.extend(diagnostics);
        self
    }

    /// Moves every object, and every reference, to `namespace`.
    #[must_use]
    pub fn in_namespace(mut self, namespace: &str) -> Self {
        self.home_namespace = Some(namespace.to_owned());
        self.vacated_namespaces.clear();
        self.placed(namespace, true)
    }

    /// Puts the objects that name no namespace in `namespace`, with their references.
    #[must_use]
    pub fn with_default_namespace(mut self, namespace: &str) -> Self {
        let has_unplaced = self
            .objects
            .iter()
            .any(|object| object.manifest().namespace().is_empty());
        if has_unplaced || self.vacated_namespaces.remove("") || self.namespaces().is_empty() {
            self.home_namespace
                .get_or_insert_with(|| namespace.to_owned());
        }
        let home = self.home_namespace.clone();
        self.placed(home.as_deref().unwrap_or(namespace), false)
    }

    fn placed(mut self, namespace: &str, force: bool) -> Self {
        let mut objects = std::mem::take(&mut self.objects);
        objects
            .iter_mut()
            .for_each(|object| object.place(namespace, force));
        self.positions.clear();
        self.with_objects(objects)
    }

    /// `change` must leave each object's id as it is.
    pub(crate) fn edit_manifests(mut self, mut change: impl FnMut(&mut Manifest)) -> Self {
        self.objects
            .iter_mut()
            .for_each(|object| change(&mut object.manifest));
        self
    }

    pub(crate) fn renamed(mut self, names: &BTreeMap<ObjectId, String>) -> Self {
        let mut objects = std::mem::take(&mut self.objects);
        for object in &mut objects {
            if let Some(name) = names.get(&object.id()) {
                object.manifest.set("/metadata/name", name.as_str());
            }
        }
        self.positions.clear();
        self.with_objects(objects)
    }

    /// Records the line of `file` that each object comes from, by its kind.
    pub(crate) fn written_in(
        mut self,
        file: &'static str,
        line: impl Fn(Kind) -> Option<usize>,
    ) -> Self {
        for object in &mut self.objects {
            object.written_at = line(object.manifest.kind()).map(|line| (file, line));
        }
        self
    }

    /// Marks each of its functions for removal after `time`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for a time beyond the year 9999.
    pub fn with_expiry(self, time: SystemTime) -> Result<Self> {
        let time = marks::format_time(time)?;
        Ok(self.edit_manifests(|object| {
            if object.kind() == Kind::Function {
                object.set_annotation(marks::EXPIRES_AT, &time);
            }
        }))
    }

    /// What its source says of how it is deployed.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The same owner in the same namespaces, with no objects. Pruning to this removes all that it owns.
    #[must_use]
    pub fn emptied(mut self) -> Self {
        let vacated = self.objects.drain(..).map(|object| object.id().namespace);
        self.vacated_namespaces.extend(vacated);
        self.positions.clear();
        self.diagnostics.clear();
        self
    }

    /// Whose its objects are.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Its objects, in the order they were added.
    pub fn objects(&self) -> &[DesiredObject] {
        &self.objects
    }

    /// The object with this id.
    pub fn object(&self, id: &ObjectId) -> Option<&DesiredObject> {
        self.objects.get(*self.positions.get(id)?)
    }

    /// Whether it has an object with this id.
    pub fn declares(&self, id: &ObjectId) -> bool {
        self.positions.contains_key(id)
    }

    /// What was found while reading it. [`Project::check`] includes these.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The first error that may have kept an object from being read. A fault in an archive hides none.
    pub fn unread_part(&self) -> Option<&Diagnostic> {
        let mut errors = self.diagnostics.iter().filter(|found| found.is_error());
        errors.find(|found| !ABOUT_ARCHIVES.contains(&found.code.as_str()))
    }

    /// The namespaces that a deploy reads and prunes.
    pub fn namespaces(&self) -> BTreeSet<&str> {
        let declared = self
            .objects
            .iter()
            .map(|object| object.manifest().namespace());
        let others = self
            .vacated_namespaces
            .iter()
            .chain(&self.home_namespace)
            .map(String::as_str);
        declared
            .chain(others)
            .filter(|namespace| !namespace.is_empty())
            .collect()
    }
}
