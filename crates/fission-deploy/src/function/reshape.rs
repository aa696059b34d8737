//! Changes to how a function is reached and loaded: its route, its entry point, and a new file.

use fission_package::{Code, Shape};
use fission_project::{DesiredObject, changed_route, marks};
use fission_types::{
    Error, ErrorKind, FunctionReference, HttpMethod, HttpTrigger, HttpTriggerSpec, Kind, Result,
    Runtime, absolute_path,
};
use serde_json::json;

use super::FunctionHandle;
use crate::Report;
use crate::fields::{ENTRY_POINT, SPEC, environment_spec, functions_of};

impl FunctionHandle {
    /// Changes the path or the methods of its first route, or gives it a route if it has none.
    /// With no `methods`, the route keeps its own.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if that route leads to another function too, and as
    /// [`FunctionHandle::replace_code`].
    pub async fn set_route(&self, path: Option<&str>, methods: &[HttpMethod]) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let (name, path) = (&self.id.name, path.map(absolute_path));
        let change = |spec| changed_route(spec, path.as_deref(), methods);
        let route = match self.referrers(&[Kind::HttpTrigger]).await?.first() {
            Some(live) if functions_of(live).len() > 1 => {
                let message = "it leads to another function too";
                return Err(Error::new(ErrorKind::Conflict, message)
                    .with_object(live.id())
                    .with_help("change it with the tool that made it"));
            }
            Some(live) => {
                let mut edited = live.clone();
                edited.set(SPEC, json!(change(live.decode::<HttpTrigger>()?.spec)));
                DesiredObject::edit(live.clone(), edited)
            }
            None => {
                let spec =
                    HttpTriggerSpec::new(absolute_path(name), FunctionReference::named(name));
                DesiredObject::encode(&HttpTrigger::new(name, change(spec)))?
            }
        };
        let project = loaded.draft().into_project()?.with_object(route);
        self.commit(project.in_namespace(&self.id.namespace)).await
    }

    /// Changes the function's entry point, and keeps its code.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::replace_code`].
    pub async fn set_entry_point(&self, entry_point: &str) -> Result<Report> {
        let mut draft = self.load_in_turn().await?.draft();
        let function = draft.function_mut();
        function.set(ENTRY_POINT, entry_point);
        function.set_annotation(marks::CHOSEN_ENTRY_POINT, "true");
        self.commit(draft.into_project()?).await
    }

    /// Adds a file to the function's code. If the code was a single file, it becomes an archive in
    /// which that file is named `main`, with its language's extension.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`] if it has such a file, and as [`FunctionHandle::replace_file`].
    pub async fn add_file(&self, path: &str, bytes: impl Into<Vec<u8>>) -> Result<Report> {
        let loaded = self.load_in_turn().await?;
        let (_, code) = self.code_of(loaded.package.as_ref()).await?;
        let as_read = self.clone().if_version(loaded.version());
        let image = (loaded.environment.as_ref()).map(|it| environment_spec(it).runtime.image);
        let runtime = image.as_deref().and_then(Runtime::from_image);
        let main = match runtime.and_then(Runtime::source_extension) {
            Some(extension) => format!("main.{extension}"),
            None => "main".to_owned(),
        };
        let lone_file = code
            .entries()
            .first()
            .filter(|_| code.shape() == Shape::File);
        if code.contains(path) || (lone_file.is_some() && path == main) {
            let message = format!("its code has a file {path:?} already");
            return Err(Error::new(ErrorKind::AlreadyExists, message).with_object(self.id.clone()));
        }
        let Some(lone_file) = lone_file else {
            return as_read.replace_file(path, bytes).await;
        };
        let files = [
            (main, code.read(lone_file.path())?),
            (path.to_owned(), bytes.into()),
        ];
        as_read.update(Code::files(files), |it| it).await
    }
}
