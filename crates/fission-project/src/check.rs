//! Runs the validators over a project.

use std::collections::{BTreeMap, BTreeSet};

use fission_package::{Archive, ArchiveRole, Contents};
use fission_types::{Diagnostic, Environment, ExecutorType, Function, Kind, ObjectId, Package};
use fission_validate::{Checker, CodeTarget, Document, Surroundings, codes};

use crate::spec::Base;
use crate::{DesiredObject, Project, choose_grace_periods};

/// The findings for each package, environment and entry point, which many functions may share.
type Checked = BTreeMap<(Option<ObjectId>, Option<ObjectId>, Option<String>), Vec<Diagnostic>>;

impl Project {
    /// Checks the project with no cluster. The result has the diagnostics from reading it, and those on its resources,
    /// references and code. An object with no namespace is checked as if it were in the one namespace that the other
    /// objects name, or else in `default`.
    pub fn check(&self, checker: &Checker) -> Vec<Diagnostic> {
        let mounts = |object: &DesiredObject| {
            ["/spec/secrets/0", "/spec/configmaps/0"]
                .iter()
                .any(|first| object.manifest().get(first).is_some())
        };
        let base = self
            .base
            .as_ref()
            .filter(|_| self.objects().iter().any(mounts));
        self.check_beside(
            checker,
            &base.map(Base::nearby_documents).unwrap_or_default(),
        )
    }

    /// As [`Project::check`], assuming that the Secrets and ConfigMaps in `others` are applied separately.
    pub(crate) fn check_beside(&self, checker: &Checker, others: &[Document]) -> Vec<Diagnostic> {
        let named = self.namespaces();
        let namespace = named
            .first()
            .filter(|_| named.len() == 1)
            .unwrap_or(&"default");
        let placed =
            choose_grace_periods(self.clone().with_default_namespace(namespace), [].iter());
        let mut found = self.diagnostics().to_vec();
        let (mut surroundings, mut noted) = (Surroundings::offline(), BTreeSet::new());
        for other in others {
            let (origin, text) = (other.source_map(), |key| {
                other.value()["metadata"][key].as_str()
            });
            let (home, name) = (
                text("namespace").unwrap_or(namespace),
                text("name").unwrap_or_default(),
            );
            surroundings = match other.kind_name() {
                Some("Secret") => surroundings.with_secret(home, name, true),
                Some("ConfigMap") => surroundings.with_config_map(home, name, true),
                _ => continue,
            };
            // The loader has already noted the files in the spec directory.
            if self.base.is_some()
                && noted.insert(origin.file())
                && !found
                    .iter()
                    .any(|said| said.file.as_deref() == Some(origin.file()))
            {
                let note = Diagnostic::note(
                    codes::FOREIGN_KIND,
                    "this object is assumed to be on the cluster already; that was not checked",
                );
                found.push(
                    origin.locate(note.with_field("kind").with_help("apply it with kubectl")),
                );
            }
        }
        found.extend(self.assumed_namespace(namespace));
        found.extend(placed.check_resources(checker, surroundings));
        found.extend(placed.check_code(checker));
        found.retain(|diagnostic| !checker.allows(&diagnostic.code));
        found
    }

    /// Warns if only some objects name a namespace, because a deploy to another namespace would separate them.
    fn assumed_namespace(&self, namespace: &str) -> Option<Diagnostic> {
        let is_unplaced = |object: &&DesiredObject| {
            object.manifest().kind().is_namespaced() && object.manifest().namespace().is_empty()
        };
        let is_named = |object: &DesiredObject| object.manifest().namespace() == namespace;
        let is_mixed = namespace != "default" && self.objects().iter().any(is_named);
        let first = self
            .objects()
            .iter()
            .find(is_unplaced)
            .filter(|_| is_mixed)?;
        let message = format!(
            "this names no namespace, so it is deployed apart from the objects in {namespace:?} unless that is the target's namespace too"
        );
        let warning = Diagnostic::warning(codes::NAMESPACE_ASSUMED, message)
            .with_help("set `metadata.namespace` on every object, or on none");
        Some(first.locate(warning.with_field("metadata").with_object(first.id())))
    }

    /// Checks the project's resources, and their references to each other and to `surroundings`.
    pub fn check_resources(
        &self,
        checker: &Checker,
        mut surroundings: Surroundings,
    ) -> Vec<Diagnostic> {
        for object in self.objects() {
            if let Some(code) = object
                .code(ArchiveRole::Source)
                .cloned()
                .or_else(|| inlined_source(object))
            {
                surroundings = surroundings.with_source(object.id(), code);
            }
            if let Some(code) = object.code(ArchiveRole::Deployment) {
                surroundings = surroundings.with_deployment(object.id(), code.clone());
            }
        }
        let manifests: Vec<_> = self
            .objects()
            .iter()
            .map(|object| object.manifest().clone())
            .collect();
        let locate = |diagnostic: Diagnostic| match diagnostic
            .object
            .as_ref()
            .and_then(|id| self.object(id))
        {
            Some(object) => object.locate(diagnostic),
            None => diagnostic,
        };
        checker
            .check_objects(&manifests, &surroundings)
            .into_iter()
            .map(locate)
            .collect()
    }

    /// Checks the code of each function whose Environment and Package are in the project. Any other function, unless it
    /// is a container, gets a note that its code was not checked.
    pub fn check_code(&self, checker: &Checker) -> Vec<Diagnostic> {
        let functions = self
            .objects()
            .iter()
            .filter(|object| object.manifest().kind() == Kind::Function);
        let mut checked = BTreeMap::new();
        let mut found: Vec<_> = functions
            .flat_map(|function| self.check_function(checker, function, &mut checked))
            .collect();
        // Functions that share a package would each repeat its faults.
        let mut seen = BTreeSet::new();
        found.retain(|diagnostic| {
            let package = diagnostic
                .object
                .as_ref()
                .and_then(|id| self.object(id)?.manifest().package_id());
            diagnostic.line.is_none()
                || seen.insert((package, diagnostic.location(), diagnostic.message.clone()))
        });
        found
    }

    fn check_function(
        &self,
        checker: &Checker,
        object: &DesiredObject,
        checked: &mut Checked,
    ) -> Vec<Diagnostic> {
        let id = object.id();
        // The resource check reports an object that does not decode.
        let Ok(function) = object.manifest().decode::<Function>() else {
            return Vec::new();
        };
        if function.spec.executor() == ExecutorType::Container {
            return Vec::new();
        }
        let manifest = object.manifest();
        let key = (
            manifest.package_id(),
            manifest.environment_id(),
            function.spec.package.entry_point.clone(),
        );
        let found =
            checked
                .entry(key)
                .or_insert_with(|| match code_and_target(object, &function, self) {
                    Ok((code, target)) => {
                        let found = checker.check_code(&code, &target);
                        match &self.base {
                            Some(base) => found
                                .into_iter()
                                .map(|diagnostic| base.relocate(diagnostic, &code))
                                .collect(),
                            None => found,
                        }
                    }
                    Err(why) => vec![Diagnostic::note(
                        "code-not-available",
                        format!("its code was not checked: {why}"),
                    )],
                });
        found
            .iter()
            .cloned()
            .map(|diagnostic| object.locate(diagnostic.with_object(id.clone())))
            .collect()
    }
}

fn inlined_source(object: &DesiredObject) -> Option<Contents> {
    object.manifest().get("/spec/source/literal")?;
    let package: Package = object.manifest().decode().ok()?;
    Archive::from_bytes(package.spec.source()?.literal()?)
        .contents()
        .ok()
}

fn code_and_target(
    object: &DesiredObject,
    function: &Function,
    project: &Project,
) -> Result<(Contents, CodeTarget), String> {
    let environment = function
        .spec
        .environment
        .name()
        .map(|name| object.id().sibling(Kind::Environment, name));
    let environment =
        environment.and_then(|id| project.object(&id)?.manifest().decode::<Environment>().ok());
    let environment = environment.ok_or("the project has no valid Environment for it")?;
    let holder = object
        .manifest()
        .package_id()
        .and_then(|id| project.object(&id))
        .ok_or("the project does not declare its Package")?;
    let package: Package = holder
        .manifest()
        .decode()
        .map_err(|_| "its package cannot be read")?;
    let (role, archive) = match (package.spec.deployment(), package.spec.source()) {
        (Some(deployment), _) => (ArchiveRole::Deployment, deployment),
        (None, Some(source)) => (ArchiveRole::Source, source),
        (None, None) => return Err("its package is empty".into()),
    };
    let code = match (holder.code(role), archive.literal()) {
        (Some(code), _) => code.clone(),
        (None, Some(bytes)) => Archive::from_bytes(bytes)
            .contents()
            .map_err(|error| error.message().to_owned())?,
        (None, None) => return Err("its Package points to a URL or an image".into()),
    };
    let target = CodeTarget::for_function(&environment, &package, function)
        .with_source(role == ArchiveRole::Source);
    Ok((code, target))
}
