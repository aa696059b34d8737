//! The functions that a command is about: those of the current folder's project, or else of the namespace.

use std::io::Write;

use fission_sdk::deploy::{FunctionHandle, FunctionInfo};
use fission_sdk::project::{ProjectFile, Stage};
use fission_sdk::{DeployOptions, Fission, Result};

use crate::common::outcome;
use crate::common::place::{Outcome, PlaceFlags};

pub(crate) struct Scope {
    pub(crate) fission: Fission,
    pub(crate) stage: Option<Stage>,
}

impl Scope {
    pub(crate) async fn open(place: &PlaceFlags, options: DeployOptions) -> Outcome<Self> {
        let stage = place.stage_at(ProjectFile::around(".").as_deref())?;
        let fission = place.connect(stage.as_ref(), options).await?;
        Ok(Self { fission, stage })
    }

    pub(crate) fn function(&self, name: &str) -> Result<FunctionHandle> {
        let name =
            (self.stage.as_ref()).map_or(Ok(name.to_owned()), |stage| stage.function_name(name))?;
        Ok(self.fission.function(name))
    }

    /// The function `name`, or else all the functions in scope.
    pub(crate) async fn functions(&self, name: Option<&str>) -> Result<Vec<FunctionInfo>> {
        if let Some(name) = name {
            return Ok(vec![self.function(name)?.describe().await?]);
        }
        let (mut all, owner) = (
            self.fission.describe_functions().await?,
            self.stage.as_ref().map(Stage::owner),
        );
        all.retain(|info| owner.as_ref().is_none_or(|owner| info.owner == *owner));
        Ok(all)
    }

    /// A function's name as the user writes it.
    pub(crate) fn short_name<'a>(&'a self, info: &'a FunctionInfo) -> &'a str {
        let name = cluster_name(info);
        self.stage
            .as_ref()
            .map_or(name, |stage| stage.short_name(name))
    }
}

pub(crate) fn cluster_name(info: &FunctionInfo) -> &str {
    info.function.metadata.name.as_deref().unwrap_or_default()
}

/// Prints rows with their cells in columns.
pub(crate) fn print_table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) {
    let mut table = tabwriter::TabWriter::new(Vec::new()).padding(3);
    for row in rows {
        let cells = row.map(|cell| outcome::one_line(&cell).replace('\t', " "));
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", cells.join("\t"));
    }
    outcome::print(table.into_inner().unwrap_or_default());
}
