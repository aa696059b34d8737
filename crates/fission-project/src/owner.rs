use std::fmt;

use fission_types::{Error, ErrorKind, Manifest, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::marks;
use crate::metadata::{owner_references, set_owner_references};

/// The owner of a [`Project`](crate::Project)'s objects. A deploy *marks* each object with annotations that name the
/// owner. It changes and deletes only objects with that mark, and those that the caller adopts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Owner {
    /// A spec project, marked as Fission's CLI marks it. Only the uid is compared.
    #[non_exhaustive]
    Specs {
        /// The name in its `DeploymentConfig`.
        name: String,
        /// The uid in its `DeploymentConfig`.
        uid: String,
    },
    /// A single function, within the namespace of each object.
    #[non_exhaustive]
    Function {
        /// The function's name.
        name: String,
    },
    /// A named project, such as a stage of a `fission.toml`, within the namespace of each object.
    #[non_exhaustive]
    Project {
        /// The project's name.
        name: String,
    },
    /// A Kubernetes object, such as an operator's custom resource. It becomes the controller of
    /// each object, so Kubernetes deletes them with it.
    #[non_exhaustive]
    Resource {
        /// The owner reference that each object gets.
        reference: OwnerReference,
        /// The owner's namespace, unless it is cluster-scoped.
        namespace: Option<String>,
    },
    /// The caller keeps its own record, as Terraform does. Nothing is marked, so an existing object
    /// changes only through [`DesiredObject::edit`](crate::DesiredObject::edit).
    Unmarked,
}

impl Owner {
    /// The spec project with this `DeploymentConfig`.
    pub fn specs(name: impl Into<String>, uid: impl Into<String>) -> Self {
        Self::Specs {
            name: name.into(),
            uid: uid.into(),
        }
    }

    /// The single function `name`.
    pub fn function(name: impl Into<String>) -> Self {
        Self::Function { name: name.into() }
    }

    /// The project `name`.
    pub fn project(name: impl Into<String>) -> Self {
        Self::Project { name: name.into() }
    }

    /// One stage of the project `name`, as a `fission.toml` deploys it.
    pub fn stage(name: &str, stage: Option<&str>) -> Self {
        Self::project(stage.map_or(name.to_owned(), |stage| format!("{name}/{stage}")))
    }

    /// A Kubernetes object, as it was read from the cluster.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if it has no name or no uid.
    #[doc(alias("controller_owner_ref", "OwnerReference"))]
    pub fn resource<K: kube::Resource<DynamicType = ()>>(object: &K) -> Result<Self> {
        let reference = object.controller_owner_ref(&()).ok_or_else(|| {
            Error::new(ErrorKind::InvalidInput, "the owner has no name or no uid")
                .with_help("pass the object as the cluster returned it")
        })?;
        Ok(Self::Resource {
            reference,
            namespace: object.meta().namespace.clone(),
        })
    }

    /// The owner that an object is marked with.
    pub fn of(object: &Manifest) -> Self {
        let mark = (object.annotation(marks::OWNER)).and_then(|owner| owner.split_once('/'));
        match (object.annotation(marks::SPEC_UID), mark) {
            (Some(uid), _) if !uid.is_empty() => {
                Self::specs(object.annotation(marks::SPEC_NAME).unwrap_or_default(), uid)
            }
            (_, Some(("function", name))) => Self::function(name),
            (_, Some(("project", name))) => Self::project(name),
            (_, Some(("resource", uid))) => {
                let mut references = owner_references(object).into_iter();
                let found = references.find(|reference| reference.uid == uid);
                Self::Resource {
                    reference: OwnerReference {
                        uid: uid.to_owned(),
                        ..found.unwrap_or_default()
                    },
                    namespace: None,
                }
            }
            _ => Self::Unmarked,
        }
    }

    /// The owner's kind and identifier, such as `["function", "hello"]`. `None` for an owner that marks nothing.
    pub fn identity(&self) -> Option<[&str; 2]> {
        match self {
            Self::Specs { uid, .. } if !uid.is_empty() => Some(["specs", uid]),
            Self::Function { name } => Some(["function", name]),
            Self::Project { name } => Some(["project", name]),
            Self::Resource { reference, .. } => Some(["resource", &reference.uid]),
            _ => None,
        }
    }

    /// The namespace that this owner's objects must be in. Only a namespaced [`Owner::Resource`] has one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Resource { namespace, .. } => namespace.as_deref(),
            _ => None,
        }
    }

    /// Whether `object` is marked as belonging to this owner.
    pub fn owns(&self, object: &Manifest) -> bool {
        self.identity().is_some() && self.identity() == Self::of(object).identity()
    }

    /// Replaces any owner's mark on `object` with this one's.
    pub fn mark(&self, object: &mut Manifest) {
        let mut references = owner_references(object);
        for owner in [&Self::of(object), self] {
            if let Self::Resource { reference, .. } = owner {
                references.retain(|held| held.uid != reference.uid);
            }
        }
        for key in [marks::SPEC_NAME, marks::SPEC_UID, marks::OWNER] {
            object.remove_annotation(key);
        }
        if let Self::Specs { name, uid } = self {
            object.set_annotation(marks::SPEC_NAME, name);
            object.set_annotation(marks::SPEC_UID, uid);
        } else if let Some(identity) = self.identity() {
            object.set_annotation(marks::OWNER, identity.join("/"));
        }
        // The name is empty if `Owner::of` read an object whose owner reference had been removed.
        if let Self::Resource { reference, .. } = self
            && !reference.name.is_empty()
        {
            references.push(reference.clone());
        }
        set_owner_references(object, references);
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Specs { name, uid } => write!(formatter, "the spec project {name:?} (uid {uid})"),
            Self::Function { name } => write!(formatter, "the deployment of function {name:?}"),
            Self::Project { name } => write!(formatter, "the project {name:?}"),
            Self::Resource { reference, .. } => {
                let OwnerReference {
                    kind, name, uid, ..
                } = reference;
                write!(formatter, "the {kind} {name:?} (uid {uid})")
            }
            Self::Unmarked => formatter.write_str("another tool"),
        }
    }
}
