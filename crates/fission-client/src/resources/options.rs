//! The options of each resource operation, and what lists and watches return.

use fission_types::{ObjectId, setters};
use serde_json::Value;

/// The namespaces that a list or a watch covers. A string converts to [`Scope::Namespace`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// One namespace. A cluster-scoped kind ignores it.
    Namespace(String),
    /// Every namespace, which needs cluster-wide rights.
    Cluster,
}

impl Scope {
    pub(crate) fn namespace(&self) -> Option<&str> {
        match self {
            Self::Namespace(namespace) => Some(namespace),
            Self::Cluster => None,
        }
    }
}

impl<Name: Into<String>> From<Name> for Scope {
    fn from(namespace: Name) -> Self {
        Self::Namespace(namespace.into())
    }
}

/// Which objects a list returns.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias = "ListParams")]
pub struct ListOptions {
    /// A label selector, such as `app=shop,tier!=test`.
    pub label_selector: Option<String>,
    /// A field selector. Fission's kinds support `metadata.name` and `metadata.namespace`.
    pub field_selector: Option<String>,
    /// The most objects in one page; 500 if unset.
    pub page_size: Option<u32>,
    /// The [`Page::continue_token`] of the previous page.
    pub continue_token: Option<String>,
    /// Whether to leave out spec and status, which avoids downloading the code embedded in Packages.
    pub metadata_only: bool,
    /// Whether `list_all` drops `metadata.managedFields` from each page, which about halves its memory.
    pub omit_managed_fields: bool,
}

impl ListOptions {
    setters! {
        with_label_selector(label_selector: impl Into<String> as String);
        with_field_selector(field_selector: impl Into<String> as String);
        with_continue_token(continue_token: impl Into<String> as String);
        with_page_size(page_size: u32);
        with_metadata_only(metadata_only: bool);
        with_omit_managed_fields(omit_managed_fields: bool);
    }
}

/// One page of a list.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias = "ObjectList")]
pub struct Page<T> {
    /// The objects.
    pub items: Vec<T>,
    /// Present when more pages follow.
    pub continue_token: Option<String>,
    /// The version of the collection.
    pub resource_version: Option<String>,
}

impl<T> Page<T> {
    /// A last or only page.
    pub fn new(items: Vec<T>) -> Self {
        Self {
            items,
            continue_token: None,
            resource_version: None,
        }
    }

    setters! {
        with_continue_token(continue_token: impl Into<String> as String);
        with_resource_version(resource_version: impl Into<String> as String);
    }
}

/// Options for creating, replacing or patching an object.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias("PostParams", "PatchParams"))]
pub struct WriteOptions {
    /// Whether the server only checks the write and returns what it would store.
    pub dry_run: bool,
    /// The writer's name in `managedFields`; `fission-sdk` if unset.
    pub field_manager: Option<String>,
}

impl WriteOptions {
    setters! {
        with_dry_run(dry_run: bool);
        with_field_manager(field_manager: impl Into<String> as String);
    }
}

/// Options and preconditions for deleting an object.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias = "DeleteParams")]
pub struct DeleteOptions {
    /// Delete only the object with this uid, and not a later one of the same name.
    pub uid: Option<String>,
    /// Delete only if the object is still at this version.
    pub resource_version: Option<String>,
    /// Whether the object stays until what it owns is deleted, such as a function's Deployment.
    pub foreground: bool,
    /// Whether the server only checks the delete.
    pub dry_run: bool,
}

impl DeleteOptions {
    setters! {
        with_uid(uid: impl Into<String> as String);
        with_resource_version(resource_version: impl Into<String> as String);
        with_foreground(foreground: bool);
        with_dry_run(dry_run: bool);
    }
}

/// A change to part of an object. It is sent unchanged, and not adapted to the server's Fission release.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Patch {
    /// A JSON merge patch (RFC 7386): `null` removes a key, and a list is replaced whole.
    Merge(Value),
    /// A JSON patch (RFC 6902): a list of operations.
    Json(Value),
}

/// Which objects a watch follows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias = "WatchParams")]
pub struct WatchOptions {
    /// A label selector.
    pub label_selector: Option<String>,
    /// Follow only the object of this name.
    pub name: Option<String>,
}

impl WatchOptions {
    setters! {
        with_label_selector(label_selector: impl Into<String> as String);
        with_name(name: impl Into<String> as String);
    }
}

/// What a watch reports.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum WatchEvent<T> {
    /// The object exists in this state: it was there at the start, or was added or changed.
    Applied(T),
    /// The object is gone, or no longer matches the selector.
    Deleted(ObjectId),
    /// Every current object has been reported. This follows the initial list, and each new list after the watch's
    /// `resourceVersion` has expired.
    Synced,
}
