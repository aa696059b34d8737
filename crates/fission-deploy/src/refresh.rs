//! Replaces the pods of unchanged functions: on request, or for a new value in a Secret or ConfigMap.

use std::collections::BTreeSet;

use fission_client::{NativeApi, Place};
use fission_project::{DesiredObject, Owner, Project};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use futures::future::FutureExt;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ByteString, Metadata};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::plan::Goal;
use crate::snapshot::{InputKind, usages};
use crate::{Fission, Report, codes};

impl Fission {
    /// Replaces the pods of the functions `names` without losing a call. The new pods read their
    /// Secrets and ConfigMaps again, except those that an environment of another owner refers to.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] for a function that does not exist, and as [`Fission::apply`].
    #[doc(alias = "rollout restart")]
    pub async fn restart(&self, names: &[&str]) -> Result<Report> {
        let goal = async || {
            let (mut objects, mut restarted) = (Vec::new(), BTreeSet::new());
            for name in names {
                let loaded = self.function(*name).load().await?;
                let owner = Owner::of(&loaded.function);
                restarted.insert(loaded.function.id());
                objects.extend(loaded.environment.filter(|it| owner.owns(it)));
                objects.push(loaded.function);
            }
            Ok(refresh_goal(objects, restarted))
        };
        self.refresh(&|| goal().boxed()).await
    }

    /// Sets one key of a Secret, creating the Secret if necessary, and replaces the pods that read it
    /// without losing a call. If they cannot start with the new value, an existing Secret is restored.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Forbidden`] without the rights to get, create and update Secrets, and as
    /// [`Fission::apply`].
    pub async fn set_secret(&self, name: &str, key: &str, value: Vec<u8>) -> Result<Report> {
        let set = |secret: &mut Secret| {
            let data = secret.data.get_or_insert_default();
            data.insert(key.to_owned(), ByteString(value.clone()));
        };
        self.set_input(InputKind::Secret, name, set).await
    }

    /// Like [`Fission::set_secret`], for a ConfigMap.
    ///
    /// # Errors
    ///
    /// As [`Fission::set_secret`].
    pub async fn set_config(&self, name: &str, key: &str, value: &str) -> Result<Report> {
        let set = |map: &mut ConfigMap| {
            let data = map.data.get_or_insert_default();
            data.insert(key.into(), value.into());
        };
        self.set_input(InputKind::ConfigMap, name, set).await
    }

    async fn set_input<K>(
        &self,
        kind: InputKind,
        name: &str,
        set: impl Fn(&mut K),
    ) -> Result<Report>
    where
        K: Metadata<Ty = ObjectMeta> + Clone + Default + PartialEq,
        K: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let api = NativeApi::<K>::new(
            self.client(),
            Place::Namespace(self.cluster.namespace().into()),
        );
        let before = api.get(name).await?;
        let mut next = before.clone().unwrap_or_default();
        next.metadata_mut().name = Some(name.to_owned());
        set(&mut next);
        if before.as_ref() != Some(&next) {
            next = api.write(&next).await?;
        }
        let goal = async || {
            let (mut objects, functions) = futures::try_join!(
                self.objects(Kind::Environment),
                self.objects(Kind::Function)
            )?;
            objects.extend(functions);
            objects.retain(|it| {
                usages(it)
                    .iter()
                    .any(|used| used.input.kind == kind && used.input.name == name)
            });
            Ok(refresh_goal(objects, BTreeSet::new()))
        };
        let outcome = self.refresh(&|| goal().boxed()).await;
        let (Err(error), Some(mut before)) = (&outcome, before) else {
            return outcome;
        };
        before.metadata_mut().resource_version = next.metadata().resource_version.clone();
        // Pods that started meanwhile have the new value. The next deploy or restart replaces them.
        let unrestored = api.write(&before).await.err().map(|cause| {
            Error::new(
                ErrorKind::Conflict,
                format!("the {kind:?} {name:?} keeps its new value"),
            )
            .with_source(cause)
        });
        Err(error.clone().with_unrestored(
            error
                .unrestored()
                .iter()
                .cloned()
                .chain(unrestored)
                .collect::<Vec<_>>(),
        ))
    }

    /// Deploys without the checks. No spec changes, so an existing fault is no reason to stop.
    async fn refresh(&self, goal: &crate::pipeline::MakeGoal<'_>) -> Result<Report> {
        let unchecked = self.with_options(self.options().clone().with_check(false));
        let mut report = unchecked.cluster.deploy_remade(goal).await?;
        report
            .diagnostics
            .retain(|found| found.code != codes::CHECKS_SKIPPED);
        Ok(report)
    }
}

fn refresh_goal(mut objects: Vec<Manifest>, restarted: BTreeSet<ObjectId>) -> Goal {
    objects.sort_by_cached_key(Manifest::id);
    objects.dedup_by_key(|object| object.id());
    let mut turns = Vec::from_iter(objects.iter().map(Owner::of));
    turns.sort_by(|left, right| left.identity().cmp(&right.identity()));
    turns.dedup_by(|left, right| left.identity() == right.identity());
    let edits = objects
        .into_iter()
        .map(|it| DesiredObject::edit(it.clone(), it));
    Goal {
        restarted,
        turns,
        ..Goal::new(Project::new(Owner::Unmarked).with_objects(edits), false)
    }
}
