//! Finds the handler as the server does.

use super::loader::Loader;
use super::outline::{Format, Outline, Value};
use super::program::Program;
use super::resolver::Resolver;
use super::syntax::json_error;
use super::{EXTENSIONS, declared_main, entry_points, spell};
use crate::code::finding::{Certain, Finding, entry_point_advice};
use crate::code::infer::{Candidate, handler_files};
use crate::code::inspection::Inspection;
use crate::code::paths;
use crate::codes;

/// The scripts that `npm install` runs in the root package.
const INSTALL_SCRIPTS: &str =
    "preinstall install postinstall prepublish preprepare prepare postprepare";

/// The file and the export that an entry point names. Either may be empty.
fn split_entry_point(entry_point: &str) -> (&str, &str) {
    let mut parts = entry_point.split('.');
    let file = parts.next().filter(|_| !entry_point.trim().is_empty());
    (file.unwrap_or_default(), parts.next().unwrap_or_default())
}

pub(super) fn check(inspection: &Inspection<'_>) {
    let (stem, export) = split_entry_point(inspection.entry_point().unwrap_or_default());
    if inspection.target.is_source && inspection.lone_file().is_none() {
        check_build(inspection);
    }
    let Some(path) = inspection
        .lone_file()
        .map(str::to_owned)
        .or_else(|| entry_file(inspection, stem))
    else {
        return;
    };
    let program = Program::read(inspection, vec![path.clone()]);
    let Some(module) = program.modules.get(&path) else {
        return;
    };
    let mut loader = Loader::new(&program);
    loader.check_module(module);
    match program.handler(module, export) {
        Some((_, Value::Unknown | Value::Imported { .. })) => {}
        Some((owner, Value::Function(function))) => {
            loader.check_handler(owner, function.offset);
            let mut others = program.modules.values();
            let may_be_answered =
                others.any(|other| other.may_respond && other.source.path != owner.source.path);
            for finding in &function.findings {
                let finding = finding.clone().certain(Certain::OnFissionImages);
                inspection.report(finding.doubtful_if(may_be_answered));
            }
        }
        // An ES module that uses `module.exports` already has a finding for that.
        _ if module.misuses_commonjs() => {}
        found => inspection.report(compiled_default(module, export).unwrap_or_else(|| {
            no_function(&program, module, export, found.map(|(_, value)| value))
        })),
    }
}

fn check_build(inspection: &Inspection<'_>) {
    let Some(manifest) = Resolver::new(inspection).manifest("") else {
        let help =
            "add a package.json at the root of the archive, or ship the code as a deployment";
        let finding = Finding::new(
            codes::BUILD_FAILS,
            "the builder runs `npm install`, which needs a package.json",
            help,
        );
        return inspection.report(finding.certain(Certain::OnCurrentImage));
    };
    if INSTALL_SCRIPTS
        .split(' ')
        .any(|name| manifest["scripts"].get(name).is_some())
    {
        inspection.expect_unknown_build();
    }
    if let Some(finding) = inspection
        .read_shared("package.json")
        .as_ref()
        .and_then(json_error)
    {
        inspection.report(finding);
    }
}

fn entry_file(inspection: &Inspection<'_>, stem: &str) -> Option<String> {
    let stem = if stem.is_empty() {
        default_stem(inspection)
    } else {
        stem
    };
    let path = paths::join("", stem).unwrap_or_default();
    // The server adds no extension to a name that has a dot.
    let extensions: &[&str] = if paths::extension(&path).is_some() {
        &[""]
    } else {
        &[".js", ".mjs", ".cjs", ""]
    };
    let found = extensions
        .iter()
        .map(|extension| format!("{path}{extension}"))
        .find(|path| inspection.has_file(path));
    if found.is_none() {
        let working = inspection.quietly(entry_points);
        let help = match paths::extension(&path) {
            Some(_) => "rename the file, so that its only dot is that of its extension".to_owned(),
            None => entry_point_advice(
                &working,
                "write the entry point as `file` or `file.export`, naming a .js, .mjs or .cjs file",
            ),
        };
        let finding = Finding::new(
            codes::ENTRY_POINT_FILE_MISSING,
            format!("the runtime looks for the file `{path}.js`, which is not in the archive"),
            help,
        );
        // Older servers used `require`, which also takes a folder.
        let is_folder = inspection.has_folder(&path) || inspection.entry_point() == Some("");
        inspection.report(finding.certain(if is_folder {
            Certain::OnCurrentImage
        } else {
            Certain::OnFissionImages
        }));
    }
    found
}

/// The file that the server picks when the entry point names none, without its extension.
fn default_stem<'a>(inspection: &Inspection<'a>) -> &'a str {
    let is_script = |path: &&str| {
        !path.contains('/')
            && [".js", ".mjs", ".cjs"]
                .iter()
                .any(|extension| path.ends_with(extension))
    };
    let scripts: Vec<_> = inspection.paths().filter(is_script).collect();
    let manifest = Resolver::new(inspection).manifest("").unwrap_or_default();
    let mut preferred = manifest["main"].as_str().into_iter().chain([
        "index.js",
        "index.mjs",
        "index.cjs",
        "main.js",
    ]);
    let chosen = preferred
        .find_map(|name| scripts.iter().find(|script| **script == name))
        .or(scripts.iter().min());
    chosen.map_or("index", |script| paths::without_extension(script))
}

/// TypeScript and Babel turn `export default` into `exports.default`, which the server does not unwrap.
fn compiled_default(module: &Outline, export: &str) -> Option<Finding> {
    if module.format != Format::CommonJs || !matches!(export, "" | "default") {
        return None;
    }
    let (_, offset) = module.default_members.named.get("default")?;
    let message =
        "the runtime takes `module.exports` itself as the default export, not `exports.default`";
    let finding = Finding::new(
        codes::ENTRY_POINT_NOT_FOUND,
        message,
        "export the function by a name, and put that in the entry point",
    );
    Some(
        finding
            .at(&module.source, *offset)
            .certain(Certain::OnCurrentImage),
    )
}

fn no_function(
    program: &Program<'_>,
    module: &Outline,
    export: &str,
    found: Option<&Value>,
) -> Finding {
    let inspection = program.resolver.inspection;
    let path = &module.source.path;
    let names = program.handler_names(module);
    let working: Vec<_> = names
        .keys()
        .map(|name| spell(inspection, path, name))
        .collect();
    let help = match inspection.entry_point() {
        Some(_) if working.first().is_some_and(String::is_empty) => {
            "leave the entry point empty, which means the default export".to_owned()
        }
        Some(_) => entry_point_advice(&working, "export the handler: `module.exports = async (context) => ...`"),
        None => "a version 1 environment calls the default export: assign the function to `module.exports`".to_owned(),
    };
    let subject = if export.is_empty() {
        "default export".to_owned()
    } else {
        format!("export `{export}`")
    };
    let (problem, message) = match found {
        Some(Value::Data(kind)) => (
            codes::ENTRY_POINT_NOT_CALLABLE,
            format!("the {subject} of `{path}` is {kind}, not a function"),
        ),
        Some(_) if !export.is_empty() => (
            codes::ENTRY_POINT_NOT_CALLABLE,
            format!("the {subject} of `{path}` is an object, not a function"),
        ),
        _ if export.is_empty() => (
            codes::ENTRY_POINT_NOT_FOUND,
            format!(
                "the runtime calls the default export, but `{path}` has none that is a function"
            ),
        ),
        _ => (
            codes::ENTRY_POINT_NOT_FOUND,
            format!("`{path}` has no {subject}"),
        ),
    };
    // Older servers read an entry point without a dot differently.
    let depends_on_server = export.is_empty() && !names.is_empty();
    Finding::new(problem, message, help)
        .at(&module.source, names.values().copied().min().unwrap_or(0))
        .certain(if depends_on_server {
            Certain::OnCurrentImage
        } else {
            Certain::Everywhere
        })
}

/// The exports that could be the handler.
pub(super) fn candidates(inspection: &Inspection<'_>) -> Vec<Candidate> {
    let mut files = handler_files(inspection, EXTENSIONS);
    files.extend(declared_main(inspection).filter(|main| !files.contains(main)));
    let program = Program::read(inspection, files.clone());
    let loaded: std::collections::HashSet<_> = program
        .modules
        .values()
        .flat_map(|module| crate::code::crawl::Parser::dependencies(&program.resolver, module))
        .collect();
    let mut candidates = Vec::new();
    for module in files.iter().filter_map(|path| program.modules.get(path)) {
        let path = &module.source.path;
        let candidate = |(name, _): (&str, usize)| Candidate {
            path: path.clone(),
            name: name.to_owned(),
            is_likely: !loaded.contains(path),
        };
        candidates.extend(program.handler_names(module).into_iter().map(candidate));
    }
    candidates
}
