use fission_sdk::types::{Kind, Manifest};
use serde_json::Value;

use super::{environment_name, exactly_one};
use crate::attribute::Attribute;
use crate::attribute::Type::{Text, TextMap};
use crate::resource::Resource;

/// The code itself is added by [`crate::code`].
pub(super) fn resource() -> Resource {
    let attributes = [
        environment_name("The environment that the code is for.").required(),
        Attribute::new("source_dir", Text, "A folder of code. Set either this or `code_path`.").decisive(),
        Attribute::new("code_path", Text, "A file of code, or a ready zip.").decisive(),
        Attribute::new("include", TextMap, "Shared code beside the package's own, as `{ \"path in the archive\" = \"folder on disk\" }`.").decisive(),
        Attribute::new("deploy_type", Text, "`literal` runs the code as it is; `source` has the environment's builder build it first.")
            .read_by(deploy_type)
            .one_of(&["literal", "source"])
            .default("literal")
            .decisive(),
        Attribute::new("build_command", Text, "Replaces the environment's `builder_command` for this package.").at("/spec/buildcmd").decisive(),
        Attribute::new("code_hash", Text, "The code is deployed again when this changes. By default the digest of the files, computed at plan time.").decisive(),
        Attribute::new("files", TextMap, "A short digest of each file, so that a plan names those that change. Beyond 500, deep folders count as one.").computed(),
        Attribute::new("build_status", Text, "`succeeded` for built source, `none` for code that needs no build.").computed().at("/status/buildstatus"),
        Attribute::new("build_log", Text, "The log of the last build.").computed().at("/status/buildlog"),
    ];
    Resource {
        rules: |values| Vec::from_iter(exactly_one(values, "source_dir", "code_path")),
        ..Resource::new(
            "fission_package",
            Kind::Package,
            "Code from a file or folder, uploaded and, if need be, built.",
            attributes,
        )
    }
}

fn deploy_type(package: &Manifest) -> Value {
    let has_source = ["/spec/source/literal", "/spec/source/url"]
        .into_iter()
        .any(|field| package.text(field).is_some());
    if has_source { "source" } else { "literal" }.into()
}
