//! Keeps a function on its old code while its package takes new code that lacks its entry point.

use fission_project::{DesiredObject, derived_name, marks};
use fission_types::{Kind, Manifest, ObjectId};

use crate::fields::{BUILD_COMMAND, NAME, PACKAGE_NAME, SOURCE};

/// Whether [`Fission::plan_object`](crate::Fission::plan_object) has moved `function` to a copy of
/// its package's old code. The function's next write should name its own package again.
pub fn is_pinned(function: &Manifest) -> bool {
    function.package_id() == Some(copy_for(&function.id()))
}

/// The package that holds the code of `function` while it is pinned.
pub(super) fn copy_for(function: &ObjectId) -> ObjectId {
    function.sibling(Kind::Package, derived_name(&function.name, &["pinned"]))
}

/// A copy of what `package` serves now, and `function` on that copy.
pub(super) fn pinned(function: &Manifest, package: &Manifest) -> [DesiredObject; 2] {
    let name = copy_for(&function.id()).name;
    let (mut copy, mut moved) = (package.clone(), function.clone());
    marks::remove_management(&mut copy);
    // Without its source it is not built again.
    copy.remove(SOURCE);
    copy.remove(BUILD_COMMAND);
    copy.set(NAME, name.as_str());
    moved.set(PACKAGE_NAME, name);
    [
        DesiredObject::new(copy),
        DesiredObject::edit(function.clone(), moved),
    ]
}
