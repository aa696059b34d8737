//! *Pins* a function to a copy of its old code. That keeps it serving while its package gets code that
//! lacks its entry point, or while its environment changes language.

use fission_project::{DesiredObject, Owner, Project, derived_name, marks};
use fission_types::{Kind, Manifest, ObjectId, Result, Runtime};

use crate::fields::{
    BUILD_COMMAND, BUILDER, ENVIRONMENT_NAME, NAME, PACKAGE_NAME, SOURCE, environment_spec,
};
use crate::{Dependent, Fission};

/// Whether `function` is *pinned*: [`Fission::plan_object`](crate::Fission::plan_object) has moved it to a copy
/// of its old code. The function's next write should name its own package and environment again.
pub fn is_pinned(function: &Manifest) -> bool {
    function.package_id() == Some(copy_for(&function.id()))
}

/// Whether an environment changes from one known language to another, so that its current code cannot load.
pub fn changes_language(before: &Manifest, after: &Manifest) -> bool {
    let [before, after] =
        [before, after].map(|found| Runtime::from_image(&environment_spec(found).runtime.image));
    before
        .zip(after)
        .is_some_and(|(before, after)| before != after)
}

impl Fission {
    /// Moves the tool's own functions from `environment` to copies of it and of their code, so that they keep
    /// answering while it [changes language](changes_language). Each function is then [pinned](is_pinned).
    ///
    /// # Errors
    ///
    /// As [`Fission::apply`].
    pub async fn pin_functions(
        &self,
        environment: &Manifest,
        dependent: impl Fn(&Manifest) -> Dependent + Send,
    ) -> Result<()> {
        let (mut project, mut options) = (Project::new(Owner::Unmarked), self.options().clone());
        for function in self.users_of(&environment.id()).await? {
            let own = function
                .package_id()
                .filter(|_| dependent(&function) != Dependent::Foreign);
            let Some(package) = own else { continue };
            let Some(package) = self.object(&package).await? else {
                continue;
            };
            for copy in copies_for(&function.id()) {
                options = options.with_adopted(copy.kind, copy.name);
            }
            project = project.with_objects(pinned(&function, &package, Some(environment)));
        }
        let fission = self.with_options(options.with_check(false));
        fission.deploy_project(project).await.map(drop)
    }
}

/// The package that holds the code of `function` while it is pinned.
pub(super) fn copy_for(function: &ObjectId) -> ObjectId {
    function.sibling(Kind::Package, derived_name(&function.name, &["pinned"]))
}

/// The package and the environment that a pinned function may use.
pub(super) fn copies_for(function: &ObjectId) -> [ObjectId; 2] {
    let package = copy_for(function);
    let environment = package.sibling(Kind::Environment, &package.name);
    [package, environment]
}

/// Copies of `package` and of any `environment`, and `function` changed to use them.
pub(super) fn pinned(
    function: &Manifest,
    package: &Manifest,
    environment: Option<&Manifest>,
) -> Vec<DesiredObject> {
    let name = copy_for(&function.id()).name;
    let copy_of = |original: &Manifest| {
        let mut copy = original.clone();
        marks::remove_management(&mut copy);
        // Without these fields, the copies cause no build.
        for field in [SOURCE, BUILD_COMMAND, BUILDER] {
            copy.remove(field);
        }
        copy.set(NAME, name.as_str());
        copy
    };
    let (mut code, mut moved) = (copy_of(package), function.clone());
    moved.set(PACKAGE_NAME, name.as_str());
    if environment.is_some() {
        code.set(ENVIRONMENT_NAME, name.as_str());
        moved.set(ENVIRONMENT_NAME, name.as_str());
    }
    let copies = environment.map(copy_of).into_iter().chain([code]);
    let moved = DesiredObject::edit(function.clone(), moved);
    copies.map(DesiredObject::new).chain([moved]).collect()
}
