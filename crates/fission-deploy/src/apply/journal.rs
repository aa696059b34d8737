//! Every write of an apply goes through here, and is recorded before it is sent: a write whose
//! reply is lost may have landed.

use std::collections::BTreeMap;
use std::sync::Mutex;

use fission_client::{DeleteOptions, WriteOptions};
use fission_package::Archive;
use fission_project::marks;
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use serde_json::{Value, json};

use super::locked;
use crate::cluster::Cluster;
use crate::compare::{AUTHORED, Comparison, copy_field};
use crate::objects::{changed_meanwhile, is_terminating};
use crate::tasks::Pace;
use crate::{Action, Event, Plan};

/// How often a write is tried while controllers keep touching its object.
pub(super) const ATTEMPTS: usize = 10;

pub(super) struct Journal<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) plan: &'a Plan,
    /// A write that was definitely refused leaves `None`.
    pub(super) entries: Mutex<Vec<Option<Entry>>>,
    /// Copies of replaced archives by their storage id, since the pruner may take them at any time.
    pub(super) backups: Mutex<BTreeMap<String, Archive>>,
    /// The objects as this apply last saw them.
    objects: Mutex<BTreeMap<ObjectId, Manifest>>,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) id: ObjectId,
    pub(super) before: Option<Manifest>,
    pub(super) after: Option<Manifest>,
    pub(super) comparison: Comparison,
    /// Whether pods may have loaded what was written.
    pub(super) reloads: bool,
}

impl<'a> Journal<'a> {
    pub(super) fn new(cluster: &'a Cluster, plan: &'a Plan) -> Self {
        Self {
            cluster,
            plan,
            entries: Mutex::default(),
            backups: Mutex::default(),
            objects: Mutex::new(plan.live.clone()),
        }
    }

    pub(super) fn current(&self, id: &ObjectId) -> Option<Manifest> {
        locked(&self.objects).get(id).cloned()
    }

    pub(super) fn version_of(&self, id: &ObjectId) -> Option<String> {
        locked(&self.objects)
            .get(id)?
            .resource_version()
            .map(str::to_owned)
    }

    /// Notes what a controller has made of an object.
    pub(super) fn observe(&self, object: Manifest) {
        locked(&self.objects).insert(object.id(), object);
    }

    pub(super) fn into_objects(self) -> BTreeMap<ObjectId, Manifest> {
        std::mem::take(&mut locked(&self.objects))
    }

    pub(super) async fn create(
        &self,
        object: Manifest,
        comparison: Comparison,
    ) -> Result<Manifest> {
        let id = object.id();
        let entry = self.record(Entry {
            id: id.clone(),
            before: None,
            after: Some(object.clone()),
            comparison,
            reloads: false,
        });
        match self
            .cluster
            .api()
            .create(&object, WriteOptions::default())
            .await
        {
            Ok(created) => Ok(self.confirm(entry, created, Action::Create)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.forget(entry);
                Err(changed_meanwhile(id))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn update(
        &self,
        target: &Manifest,
        comparison: Comparison,
        reloads: bool,
        finish: impl Fn(&mut Manifest) + Sync,
    ) -> Result<Manifest> {
        let id = target.id();
        let mut base = self
            .current(&id)
            .ok_or_else(|| changed_meanwhile(id.clone()))?;
        for _ in 0..ATTEMPTS {
            let mut next = rewritten(&base, target, reloads);
            if let Some(pointer) = comparison
                .volatile()
                .filter(|pointer| base.get(pointer).is_some() && target.get(pointer).is_some())
            {
                copy_field(&mut next, &base, pointer);
            }
            finish(&mut next);
            let entry = self.record(Entry {
                id: id.clone(),
                before: Some(base.clone()),
                after: Some(next.clone()),
                comparison,
                reloads,
            });
            match self
                .cluster
                .api()
                .replace(&next, WriteOptions::default())
                .await
            {
                Ok(written) => return Ok(self.confirm(entry, written, Action::Update)),
                Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound) => {
                    self.forget(entry)
                }
                Err(error) => return Err(error),
            }
            base = self
                .read_again(&base, comparison)
                .await?
                .ok_or_else(|| changed_meanwhile(id.clone()))?;
        }
        Err(changed_meanwhile(id))
    }

    /// Finalizers may keep the object for a while after this.
    pub(super) async fn delete(&self, id: &ObjectId, comparison: Comparison) -> Result<()> {
        let mut known = self.current(id);
        for _ in 0..ATTEMPTS {
            let Some(base) = known else { return Ok(()) };
            let entry = self.record(Entry {
                id: id.clone(),
                before: Some(base.clone()),
                after: None,
                comparison,
                reloads: false,
            });
            match self.cluster.api().delete(id, exactly(&base)).await {
                Ok(_) => {
                    locked(&self.objects).remove(id);
                    self.cluster.options.emit(Event::Wrote {
                        object: id.clone(),
                        action: Action::Delete,
                    });
                    return Ok(());
                }
                Err(error) if error.kind() == ErrorKind::Conflict => self.forget(entry),
                Err(error) => return Err(error),
            }
            known = self.read_again(&base, comparison).await?;
        }
        Err(changed_meanwhile(id.clone()))
    }

    /// Waits while the name is held by an object that is being deleted.
    pub(super) async fn await_gone(&self, id: &ObjectId) -> Result<()> {
        let pace = Pace::new(self.cluster.options.controller_timeout);
        while let Some(object) = self.cluster.api().get(id).await?.filter(is_terminating) {
            if !pace.pause().await {
                let finalizers = object
                    .get("/metadata/finalizers")
                    .cloned()
                    .unwrap_or_default();
                return Err(Error::new(
                    ErrorKind::Timeout,
                    format!("it is still being deleted, held by the finalizers {finalizers}"),
                )
                .with_object(id.clone())
                .with_help("check that Fission's executor is running"));
            }
        }
        Ok(())
    }

    /// After a conflict. A controller's write is no reason to stop, and anyone else's is.
    async fn read_again(
        &self,
        base: &Manifest,
        comparison: Comparison,
    ) -> Result<Option<Manifest>> {
        match self.cluster.get(&base.id()).await? {
            Some(latest) if !comparison.untouched(Some(base), Some(&latest)) => {
                Err(changed_meanwhile(base.id()))
            }
            latest => Ok(latest),
        }
    }

    fn record(&self, entry: Entry) -> usize {
        let mut entries = locked(&self.entries);
        entries.push(Some(entry));
        entries.len() - 1
    }

    fn forget(&self, entry: usize) {
        locked(&self.entries).get_mut(entry).map(Option::take);
    }

    fn confirm(&self, entry: usize, written: Manifest, action: Action) -> Manifest {
        if let Some(Some(entry)) = locked(&self.entries).get_mut(entry) {
            entry.after = Some(written.clone());
        }
        self.observe(written.clone());
        self.cluster.options.emit(Event::Wrote {
            object: written.id(),
            action,
        });
        written
    }
}

/// `base` with what an author sets taken from `target`. Finalizers, status and the precondition stay.
pub(super) fn rewritten(base: &Manifest, target: &Manifest, reloads: bool) -> Manifest {
    let mut next = base.clone();
    for part in AUTHORED {
        copy_field(&mut next, target, part);
    }
    // Lets the next run see that functions were not restamped, should this one be killed.
    if let Some(version) = base
        .resource_version()
        .filter(|_| reloads && base.kind() != Kind::Function)
    {
        next.set_annotation(marks::REPLACED_VERSION, version);
    }
    if next.kind() == Kind::Environment && next.text("/spec/builder/image").is_some() {
        raise_generation(&mut next, base);
    }
    next
}

/// A builder serves only the environment version that it was made for, and since v1.25 it is made
/// again only for a new generation. So a write that changed no spec would stall every build.
/// Spelling out a zero value, or ceasing to, changes the spec and not its meaning.
fn raise_generation(next: &mut Manifest, base: &Manifest) {
    let zeros = [
        ("/spec/allowAccessToExternalNetwork", json!(false)),
        ("/spec/keeparchive", json!(false)),
        ("/spec/imagepullsecret", json!("")),
    ];
    let is_unset =
        |(pointer, zero): &(&str, Value)| next.get(pointer).is_none_or(|value| value == zero);
    match zeros.into_iter().find(is_unset) {
        Some((pointer, zero)) if base.get(pointer).is_none() => next.set(pointer, zero),
        Some((pointer, _)) => drop(next.remove(pointer)),
        None => {}
    }
}

/// Deletes this very object, at this very version.
pub(super) fn exactly(object: &Manifest) -> DeleteOptions {
    let options = object
        .uid()
        .into_iter()
        .fold(DeleteOptions::default(), DeleteOptions::with_uid);
    object
        .resource_version()
        .into_iter()
        .fold(options, DeleteOptions::with_resource_version)
}
