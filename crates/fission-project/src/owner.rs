use std::fmt;

use fission_types::Manifest;

use crate::marks;

/// Whose the objects of a [`Project`](crate::Project) are. A deploy changes and deletes only what
/// its owner has marked, and what the caller adopts.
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

    /// The owner that an object is marked with.
    pub fn of(object: &Manifest) -> Self {
        let function = object
            .annotation(marks::OWNER)
            .and_then(|owner| owner.strip_prefix("function/"));
        match (object.annotation(marks::SPEC_UID), function) {
            (Some(uid), _) if !uid.is_empty() => {
                Self::specs(object.annotation(marks::SPEC_NAME).unwrap_or_default(), uid)
            }
            (_, Some(name)) => Self::function(name),
            _ => Self::Unmarked,
        }
    }

    /// Whether `object` bears this owner's mark.
    pub fn owns(&self, object: &Manifest) -> bool {
        match (self, Self::of(object)) {
            (Self::Specs { uid, .. }, Self::Specs { uid: marked, .. }) => *uid == marked,
            (Self::Function { name }, Self::Function { name: marked }) => *name == marked,
            _ => false,
        }
    }

    /// Replaces any owner's mark on `object` with this one's.
    pub fn mark(&self, object: &mut Manifest) {
        for key in [marks::SPEC_NAME, marks::SPEC_UID, marks::OWNER] {
            object.remove_annotation(key);
        }
        match self {
            Self::Specs { name, uid } => {
                object.set_annotation(marks::SPEC_NAME, name);
                object.set_annotation(marks::SPEC_UID, uid);
            }
            Self::Function { name } => {
                object.set_annotation(marks::OWNER, format!("function/{name}"))
            }
            Self::Unmarked => {}
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Specs { name, uid } => write!(formatter, "the spec project {name:?} (uid {uid})"),
            Self::Function { name } => write!(formatter, "the deployment of function {name:?}"),
            Self::Unmarked => formatter.write_str("another tool"),
        }
    }
}
