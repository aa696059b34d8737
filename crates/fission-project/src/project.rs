use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use fission_types::{Diagnostic, Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use crate::spec::{ABOUT_ARCHIVES, Base};
use crate::{Canary, DesiredObject, Owner, marks};

/// The deploy settings that a project's `fission.toml` gives.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Terms {
    /// Whether the project declares every object that its owner should have. If so, each deploy prunes the others.
    pub is_whole: bool,
    /// The only kubeconfig context that the project may be deployed to.
    pub context: Option<String>,
    /// How long after a deploy its functions expire.
    pub lifetime: Option<Duration>,
    /// The gradual release to use, unless the deploy's options give one.
    pub canary: Option<Canary>,
}

impl Terms {
    /// Checks that the target's `context` is the one that the project names, if it names one.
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
                    .with_help("leave out the context, or give the stage's own"))
            }
            _ => Ok(()),
        }
    }
}

/// A set of objects that should exist, and their [`Owner`].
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

    /// Adds the objects and diagnostics of another project.
    #[must_use]
    pub fn with_project(self, other: Self) -> Self {
        self.with_objects(other.objects)
            .with_diagnostics(other.diagnostics)
    }

    /// Adds diagnostics from reading the project. An error among them stops a deploy, even one with checks off.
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
        self.edit_objects(|object| object.place(namespace, true))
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
        self.edit_objects(|object| object.place(home.as_deref().unwrap_or(namespace), false))
    }

    /// Rebuilds the index afterwards, so `change` may alter an object's id.
    pub(crate) fn edit_objects(mut self, change: impl FnMut(&mut DesiredObject)) -> Self {
        let mut objects = std::mem::take(&mut self.objects);
        objects.iter_mut().for_each(change);
        self.positions.clear();
        self.with_objects(objects)
    }

    pub(crate) fn edit_manifests(self, mut change: impl FnMut(&mut Manifest)) -> Self {
        self.edit_objects(|object| change(&mut object.manifest))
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

    /// The deploy settings that the project's `fission.toml` gives.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The project with no objects, but the same owner and namespaces. Deploying it with pruning removes all it owns.
    #[must_use]
    pub fn emptied(mut self) -> Self {
        let vacated = self.objects.drain(..).map(|object| object.id().namespace);
        self.vacated_namespaces.extend(vacated);
        self.positions.clear();
        self.diagnostics.clear();
        self
    }

    /// The owner that the project's objects are marked with.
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

    /// The diagnostics from reading the project. [`Project::check`] includes them.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The first error that may have kept an object from being read. Errors about archives do not count.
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
