//! Fission's objects in the Kubernetes API.

mod api;
mod ext;
mod kubernetes;
mod lost_reply;
mod merge;
mod options;
mod typed;
mod watch;

pub use self::api::ResourceApi;
pub(crate) use self::api::{not_found, unsupported};
pub use self::ext::ResourceApiExt;
pub(crate) use self::ext::all_pages;
pub(crate) use self::kubernetes::KubernetesResources;
pub use self::merge::pair_items;
pub use self::options::{
    DeleteOptions, ListOptions, Page, Patch, Scope, WatchEvent, WatchOptions, WriteOptions,
};
pub use self::typed::Resources;
