//! Shows what each of a function's deploys changed, and rolls back to one by number.

use fission_package::Shape;
use fission_types::{Kind, Result};

use super::FunctionHandle;
use crate::diff::file_changes;
use crate::fields::PACKAGE_NAME;
use crate::records::earlier_package;
use crate::{FileChange, Report, history};

impl FunctionHandle {
    /// The files that the deploy with `number` changed. `None` if that deploy, or the one before
    /// it, is no longer kept. See [`Fission::history`](crate::Fission::history).
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::code`].
    pub async fn changed_files(&self, number: u32) -> Result<Option<Vec<FileChange>>> {
        let function = self.read().await?;
        let (latest, earlier) = (history::latest(&function), history::read(&function));
        let package_of = |number| match earlier.iter().find(|it| it.deploy.number == number) {
            _ if number == latest.number => function.text(PACKAGE_NAME),
            revision => revision.map(|it| it.package.as_str()),
        };
        let code = async |name: &str| {
            let id = self.id.sibling(Kind::Package, name);
            let package = earlier_package(self.cluster(), id).await?;
            self.code_of(Some(&package)).await.map(|(_, code)| code)
        };
        let (before, after) = match (package_of(number.saturating_sub(1)), package_of(number)) {
            (None, Some(after)) if number == 1 => (None, code(after).await?),
            (Some(before), Some(after)) if before == after => return Ok(Some(Vec::new())),
            (Some(before), Some(after)) => (Some(code(before).await?), code(after).await?),
            _ => return Ok(None),
        };
        // Code is copied when its function moves to another environment.
        let is_copy = (before.as_ref())
            .is_some_and(|it| it.shape() == Shape::File && it.digest() == after.digest());
        Ok(Some(match is_copy {
            true => Vec::new(),
            false => file_changes(before.as_ref(), &after),
        }))
    }

    /// Restores the code, variables and routes that the function had after the deploy with `number`.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::rollback`].
    pub async fn rollback_to(&self, number: u32) -> Result<Report> {
        let mut handle = self.clone();
        let message = &mut handle.fission.cluster.options.message;
        message.get_or_insert(format!("rollback to {number}"));
        handle
            .return_to(|_, history| {
                history
                    .iter()
                    .find(|it| it.deploy.number == number)
                    .cloned()
            })
            .await
    }
}
