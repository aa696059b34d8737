//! Specialization: how a pod gets its function's code.

use std::sync::Arc;

use fission_types::{Kind, Release};
use serde_json::{Value, json};

use super::pod::Pod;
use super::recipe::Recipe;
use crate::fission::configuration::{Variables, mount};
use crate::fission::pods::PodRecord;
use crate::fission::{Fission, builds, fetcher};
use crate::json::{Fields as _, condition};
use crate::runtimes::{self, Handler, Load};
use crate::support::explain;

impl Pod {
    pub(super) async fn specialize(
        &self,
        fission: &Fission,
        record: &PodRecord,
        variables: Variables,
    ) -> Result<Arc<dyn Handler>, String> {
        let Recipe {
            function,
            environment,
            ..
        } = &*self.recipe;
        let container = self.spec.at("/containers/0");
        let folder = fission.workspace.scratch().map_err(explain)?;
        let is_version_1 = environment.integer("/spec/version") == 1;
        let code = folder.path().join(if is_version_1 {
            "user"
        } else {
            "deployarchive"
        });
        mount(fission, function, folder.path()).await?;
        if !self.recipe.is_container() {
            // Fission loads the current package, whatever `resourceVersion` the function refers to.
            let package = fission
                .cluster
                .get(Kind::Package, &self.recipe.package())
                .await
                .map_err(explain)?;
            if !builds::is_ready(&package) {
                let (name, status) = (package.name(), package.text("/status/buildstatus"));
                return Err(format!(
                    "cannot fetch deployment: package build status was not \"succeeded\": {name} is {status:?}"
                ));
            }
            let unzips = !environment.flag("/spec/keeparchive");
            fetcher::fetch(
                fission,
                package.at("/spec/deployment"),
                code.clone(),
                unzips,
            )
            .await?;
        }
        let load = Load {
            image: container.text("/image").to_owned(),
            code: (!self.recipe.is_container()).then_some(code),
            entry_point: (!is_version_1)
                .then(|| function.text("/spec/package/functionName").to_owned()),
            variables,
            log: record.log(fission, container.text("/name")),
            folder,
        };
        let handler = runtimes::load(fission, load).await?;
        report_ready(fission, function).await;
        Ok(handler)
    }
}

/// From v1.24 the first pod sets a condition on the function, which changes its resource version.
async fn report_ready(fission: &Fission, loaded: &Value) {
    let current = fission.cache.get(Kind::Function, &loaded.key());
    let Some(function) = current
        .as_deref()
        .filter(|function| function.at("/spec") == loaded.at("/spec"))
    else {
        return;
    };
    let is_reported = function
        .items("/status/conditions")
        .iter()
        .any(|condition| {
            condition.text("/type") == "Ready"
                && condition.integer("/observedGeneration") == function.generation()
        });
    if fission.is_from(Release::V1_24) && !is_reported {
        let status = json!({"conditions": [condition(function, "Ready", true, "Available")]});
        let _ = fission
            .cluster
            .patch_status(Kind::Function, function, status)
            .await;
    }
}
