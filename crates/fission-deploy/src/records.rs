//! A project's history. Each deploy leaves a *record*: a Package that holds the project's objects and names the
//! packages with its code. A rollback therefore needs no source files, and no more permissions than a deploy.

use fission_package::ArchiveRole;
use fission_project::{DesiredObject, Owner, Project, derived_name, marks};
use fission_types::{Error, ErrorKind, Kind, Manifest, ObjectId, Result};
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::fields::archive;
use crate::history::HistoryEntry;
use crate::plan::Goal;
use crate::tasks::{blocking, run_all};
use crate::{Fission, Report};

/// The file in a record that holds all objects except the packages.
pub(crate) const OBJECTS_FILE: &str = "objects.json";

/// What a record's annotation says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    pub(crate) deploy: HistoryEntry,
    /// For a rollback, the deploy that first had this state.
    pub(crate) restores: Option<u32>,
    /// The digest of [`OBJECTS_FILE`].
    pub(crate) digest: String,
    pub(crate) packages: Vec<String>,
}

impl Record {
    pub(crate) fn of(package: &Manifest) -> Option<Self> {
        package.label(marks::RECORD_OF)?;
        marks::read_json(package, marks::REVISION)
    }

    fn origin(&self) -> u32 {
        self.restores.unwrap_or(self.deploy.number)
    }
}

/// The label value of a project's records. It is also hashed into their names.
pub(crate) fn record_label(project: &str) -> String {
    derived_name(project, &["record"])
}

/// The records of `owner` among `packages`, newest first.
pub(crate) fn records<'a>(
    owner: &Owner,
    packages: impl Iterator<Item = &'a Manifest>,
) -> Vec<(Record, &'a Manifest)> {
    let own = packages.filter_map(|package| Some((Record::of(package)?, package)));
    let mut found = Vec::from_iter(own.filter(|(_, package)| owner.owns(package)));
    found.sort_by_key(|(record, _)| std::cmp::Reverse(record.deploy.number));
    found
}

pub(crate) fn no_such_deploy() -> Error {
    Error::new(ErrorKind::NotFound, "no such earlier deploy is kept").with_help(
        "its history lists the deploys that are kept; for a spec project, deploy the older files",
    )
}

pub(crate) async fn earlier_package(cluster: &Cluster, id: ObjectId) -> Result<Manifest> {
    cluster.get(&id).await?.ok_or_else(|| {
        Error::new(
            ErrorKind::NotFound,
            "it held the earlier code, and has been deleted",
        )
        .with_object(id)
        .with_help("deploy that code again instead")
    })
}

impl Fission {
    /// The deploys of a single function or a project in this namespace, newest first.
    ///
    /// A project has a history if it was deployed from a `fission.toml`, or as an [`Owner::project`] with pruning.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if it is not deployed, [`ErrorKind::Unsupported`] for another sort of
    /// owner, and the client's errors.
    pub async fn history(&self, owner: &Owner) -> Result<Vec<HistoryEntry>> {
        if let Owner::Function { name, .. } = owner {
            return self.function(name).deploys().await;
        }
        let packages = self.record_packages(owner).await?;
        Ok((records(owner, packages.iter())
            .into_iter()
            .map(|(record, _)| record.deploy))
        .collect())
    }

    /// Rolls a single function or a project back to the deploy with `number`, or by default to the previous
    /// one. Code, variables and routes are restored together. Another rollback goes one step further back.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if no such deploy is kept, and as [`Fission::history`] and [`Fission::apply`].
    pub async fn rollback(&self, owner: &Owner, number: Option<u32>) -> Result<Report> {
        let message = number.map_or("rollback".to_owned(), |it| format!("rollback to {it}"));
        let mut fission = self.clone();
        fission.cluster.options.message.get_or_insert(message);
        if let Owner::Function { name, .. } = owner {
            let function = fission.function(name);
            return match number {
                Some(number) => function.rollback_to(number).await,
                None => {
                    function
                        .return_to(|_, history| history.iter().find(|it| !it.rolled_back).cloned())
                        .await
                }
            };
        }
        let goal = || futures::FutureExt::boxed(fission.recorded_goal(owner, number));
        fission.cluster.deploy_remade(&goal).await
    }

    async fn record_packages(&self, owner: &Owner) -> Result<Vec<Manifest>> {
        let Owner::Project { name, .. } = owner else {
            return Err(
                Error::new(ErrorKind::Unsupported, format!("{owner} keeps no history"))
                    .with_help("deploy its older files instead"),
            );
        };
        let (namespace, label) = (self.cluster.namespace(), record_label(name));
        let selector = format!("{}={label}", marks::RECORD_OF);
        let found = self
            .cluster
            .list(Kind::Package, namespace, Some(&selector))
            .await?;
        if found.is_empty() {
            let message = format!("{owner} is not deployed in the namespace {namespace}");
            return Err(Error::new(ErrorKind::NotFound, message)
                .with_help("check the stage and the namespace"));
        }
        Ok(found)
    }

    async fn recorded_goal(&self, owner: &Owner, number: Option<u32>) -> Result<Goal> {
        let (cluster, packages) = (&self.cluster, self.record_packages(owner).await?);
        let all = records(owner, packages.iter());
        let present = all.first().map_or(0, |(record, _)| record.origin());
        let is_wanted = |it: u32| number.map_or(it < present, |wanted| it == wanted);
        let found = all
            .iter()
            .find(|(record, _)| is_wanted(record.deploy.number));
        let (record, package) = found.ok_or_else(no_such_deploy)?;

        let stored = archive(package, ArchiveRole::Deployment).ok_or_else(no_such_deploy)?;
        let contents = cluster.contents(&stored).await?;
        let objects: Vec<Manifest> = blocking(move || {
            serde_json::from_slice(&contents.read(OBJECTS_FILE)?).map_err(|error| {
                Error::new(ErrorKind::Corrupt, "the record of that deploy is damaged")
                    .with_source(error)
            })
        })
        .await?;
        let ids = record
            .packages
            .iter()
            .map(|name| package.id().sibling(Kind::Package, name));
        let code = Vec::from_iter(ids.map(|id| earlier_package(cluster, id)));
        let code = run_all(cluster.options.concurrency, code)
            .await?
            .into_iter();
        let mut project = Project::new(owner.clone())
            .with_objects(objects.into_iter().map(DesiredObject::new))
            .with_objects(code.map(|package| DesiredObject::edit(package.clone(), package)));
        // A rollback keeps the current expiry time.
        let functions = self.objects(Kind::Function).await?;
        if let Some(expiry) = functions
            .iter()
            .filter(|it| owner.owns(it))
            .find_map(marks::expiry_of)
        {
            project = project.with_expiry(expiry)?;
        }
        Ok(Goal {
            restores: Some(record.origin()),
            ..Goal::new(project, true)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_and_written() {
        let frozen = r#"{"number":7,"time":"2027-01-02T03:04:05.000Z","message":null,"restores":5,"digest":"ab","packages":["shop-api-0123456789"]}"#;
        let record: Record = serde_json::from_str(frozen).unwrap();
        assert_eq!(
            (record.origin(), serde_json::to_string(&record).unwrap()),
            (5, frozen.into())
        );
        assert_eq!(record_label("shop/test"), "shop-test-b858d65324");
    }
}
