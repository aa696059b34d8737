//! Deletes one object, unless other objects use it.
//!
//! A tool may delete an object before it has updated that object's users, as Terraform does in a
//! rename. The object is then *retired*: it keeps serving, and is deleted once nothing uses it.

use fission_client::{DeleteOptions, ListOptions, ResourceApiExt, WriteOptions};
use fission_project::{Owner, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use super::pin::copies_for;
use crate::Fission;
use crate::cluster::seen;
use crate::fields::is_terminating;

/// Annotation of a retired object: the name of the one that takes its place, or empty.
pub(super) const RETIRED: &str = "fission-sdk/retired";
/// Annotation: the uids that the object had before deploys recreated it.
const FORMER_UIDS: &str = "fission-sdk/former-uids";
const FORMER_UIDS_KEPT: usize = 8;

/// Whether `object` is [retired](Fission::retire_object): due to be deleted once unused. Writing it again revives it.
pub fn is_retired(object: &Manifest) -> bool {
    object.annotation(RETIRED).is_some()
}

/// Whether `object` has `uid`, or had it before a plan from [`Fission::plan_object`] recreated the
/// object. False for an unrelated object with the same name.
pub fn has_had_uid(object: &Manifest, uid: &str) -> bool {
    uids(object).any(|own| own == uid)
}

fn uids(object: &Manifest) -> impl Iterator<Item = &str> {
    let former = object.annotation(FORMER_UIDS).unwrap_or_default();
    object.uid().into_iter().chain(former.split_whitespace())
}

pub(super) fn inherit_uids(successor: &mut Manifest, live: &Manifest) {
    let kept = Vec::from_iter(uids(live).take(FORMER_UIDS_KEPT));
    successor.set_annotation(FORMER_UIDS, kept.join(" "));
}

impl Fission {
    /// The objects that keep `id` from being deleted: its [users](Self::users_of). A retired user is
    /// replaced in the list by its own users.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn holders_of(&self, id: &ObjectId) -> Result<Vec<ObjectId>> {
        let mut holders = Vec::new();
        for user in self.users_of(id).await? {
            let users = match is_retired(&user) {
                true => self.users_of(&user.id()).await?,
                false => vec![user],
            };
            let staying = users
                .iter()
                .filter(|user| !is_retired(user) && !is_terminating(user));
            holders.extend(staying.map(Manifest::id));
        }
        Ok(holders)
    }

    /// Deletes an object, whoever owns it, and waits until it is gone. Also deletes the temporary objects of an
    /// interrupted update, and the copies of a [pinned](crate::is_pinned) function. Returns whether the object
    /// existed. An object whose uid differs from that in `options` is left alone, and counts as absent.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] while it is in use, naming every user, or if it is not at the version
    /// in `options`; [`ErrorKind::Timeout`] after the controller timeout; and the client's errors.
    pub async fn delete_object(&self, id: &ObjectId, options: DeleteOptions) -> Result<bool> {
        let Some(live) = self.own(id, options.uid.as_deref()).await? else {
            return Ok(false);
        };
        let users = self.users_of(id).await?;
        let users = users.iter().filter(|user| !is_terminating(user));
        refuse_users(id, Vec::from_iter(users.map(Manifest::id)))?;
        self.delete_unchecked(&live, options).await
    }

    /// Deletes the object with `uid` if nothing uses it. Otherwise *retires* it: the object keeps serving until
    /// [`Fission::remove_retired`] finds it unused. `successor` names the object that the tool will create in
    /// its place. An HTTP trigger keeps its route until [`Fission::plan_object`] plans its successor.
    ///
    /// If the successor has the same name, the object is deleted even if it is in use.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Timeout`] after the controller timeout, and the client's errors.
    pub async fn retire_object(
        &self,
        id: &ObjectId,
        uid: Option<&str>,
        successor: Option<&str>,
    ) -> Result<()> {
        let Some(live) = self.own(id, uid).await? else {
            return Ok(());
        };
        let users = self.users_of(id).await?;
        let is_needed = match (id.kind, successor) {
            (_, Some(name)) if name == id.name => false,
            (Kind::HttpTrigger, Some(name)) => self
                .cluster
                .get(&id.sibling(id.kind, name))
                .await?
                .is_none(),
            _ => !users.is_empty(),
        };
        if is_needed {
            let retire = |object: &mut Manifest| {
                object.set_annotation(RETIRED, successor.unwrap_or_default());
                Ok(())
            };
            self.cluster
                .api()
                .edit(id, WriteOptions::default(), retire)
                .await?;
        } else {
            self.delete_unchecked(&live, DeleteOptions::default())
                .await?;
        }
        // A retired trigger of a function that has no successor will not get one either.
        for user in users.iter().filter(|user| {
            successor.is_none() && user.kind() == Kind::HttpTrigger && is_retired(user)
        }) {
            self.delete_unchecked(user, DeleteOptions::default())
                .await?;
        }
        self.in_namespace(&id.namespace).remove_retired().await
    }

    /// Deletes the namespace's [retired](Self::retire_object) objects that nothing uses any more.
    ///
    /// # Errors
    ///
    /// As [`Fission::retire_object`].
    pub async fn remove_retired(&self) -> Result<()> {
        let (api, namespace) = (self.cluster.api(), self.cluster.namespace());
        for kind in [Kind::Function, Kind::Package, Kind::Environment] {
            let listing = api.list_all(
                kind,
                namespace.into(),
                ListOptions::default().with_metadata_only(true),
            );
            for object in seen(listing.await)?.ok().unwrap_or_default() {
                if is_retired(&object)
                    && self
                        .users_of(&object.id())
                        .await?
                        .iter()
                        .all(is_terminating)
                {
                    // The router may still be sending it calls.
                    tokio::time::sleep(self.cluster.options.router_lag).await;
                    self.delete_unchecked(&object, DeleteOptions::default())
                        .await?;
                }
            }
        }
        Ok(())
    }

    async fn own(&self, id: &ObjectId, uid: Option<&str>) -> Result<Option<Manifest>> {
        let live = self.cluster.api().get(id).await?;
        Ok(live.filter(|live| uid.is_none_or(|uid| has_had_uid(live, uid))))
    }

    async fn delete_unchecked(&self, live: &Manifest, mut options: DeleteOptions) -> Result<bool> {
        let (id, api) = (live.id(), self.cluster.api());
        let scratch_kinds: &[Kind] = match id.kind {
            _ if options.dry_run => &[],
            Kind::Package => &[Kind::Package],
            Kind::Function => &[Kind::Function, Kind::Environment],
            _ => &[],
        };
        for kind in scratch_kinds {
            for scratch in self
                .cluster
                .list(*kind, &id.namespace, Some(marks::TRIAL))
                .await?
            {
                if scratch.annotation(marks::TRIAL_OF) == Some(&id.name)
                    && Owner::of(&scratch) == Owner::Unmarked
                {
                    api.delete(&scratch.id(), DeleteOptions::default()).await?;
                }
            }
        }
        let unpins = id.kind == Kind::Function && !options.dry_run;
        options.uid = live.uid().map(str::to_owned);
        let timeout = self.cluster.options.controller_timeout;
        let existed = api.delete_and_wait(&id, options, timeout).await?;
        for copy in copies_for(&id).into_iter().filter(|_| unpins) {
            api.delete(&copy, DeleteOptions::default()).await?;
        }
        Ok(existed)
    }
}

fn refuse_users(id: &ObjectId, users: Vec<ObjectId>) -> Result<()> {
    if users.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(users.iter().map(ObjectId::to_string)).join(", ");
    Err(
        Error::new(ErrorKind::Conflict, format!("it is used by {names}"))
            .with_object(id.clone())
            .with_help("delete those first, or point them elsewhere"),
    )
}
