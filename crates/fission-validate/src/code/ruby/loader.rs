//! Loads the files as the server does, and finds the handler among their methods.

use std::collections::HashSet;

use super::method::Method;
use super::outline::{self, Outline, Step};
use crate::code::crawl::{Parser, crawl};
use crate::code::finding::{Certain, Finding, entry_point_advice};
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::{Source, is_listed};
use crate::codes;
use crate::field::near_miss;

/// What can be required with nothing shipped: the standard library, its bundled gems and the server's.
const LIBRARIES: &str = include_str!("libraries.txt");

/// The server looks up the handler on its own module, where these methods shadow the user's.
const TAKEN_NAMES: &str = "call load_vendor name";

/// Text that suggests that the code changes the load path.
const LOAD_PATH_HOOKS: [&str; 8] = [
    "$LOAD",
    "$:",
    "$-I",
    "gemfile",
    "gem ",
    "chdir",
    "use_paths",
    "def require",
];

struct Ruby;

impl Parser for Ruby {
    type Outline = Outline;
    const COMMENTS: Comments = Comments::Hash;
    const ENDS_LINES_AT_CR: bool = false;
    const STACK_PER_TOKEN: usize = 24 << 10;

    fn parse(&self, source: Source) -> Outline {
        outline::parse(source)
    }
}

struct Program<'a> {
    inspection: &'a Inspection<'a>,
    files: Vec<Outline>,
    /// What the gems under `vendor/bundle` offer to `require`.
    vendored: HashSet<&'a str>,
    /// The gems that the builder installs, written without separators.
    locked_gems: Option<String>,
    alters_load_path: bool,
    mentions_vendor: bool,
}

pub(super) fn check(inspection: &Inspection<'_>) {
    let is_loaded = |path: &&str| {
        path.ends_with(".rb")
            && !path.starts_with("vendor")
            && !path.split('/').any(|part| part.starts_with('.'))
    };
    let paths: Vec<_> = match inspection.lone_file() {
        Some(path) => vec![path.to_owned()],
        None => inspection
            .paths()
            .filter(is_loaded)
            .map(str::to_owned)
            .collect(),
    };
    let mut parsed = crawl(inspection, &Ruby, paths.clone());
    let files: Vec<_> = paths
        .iter()
        .filter_map(|path| parsed.remove(path))
        .collect();
    let is_all_read = files.len() == paths.len();
    let lock = inspection
        .target
        .is_source
        .then(|| inspection.read("Gemfile.lock"))
        .flatten();
    let mentions = |words: &[&str]| {
        files
            .iter()
            .map(|file| file.source.text())
            .any(|text| words.iter().any(|word| text.contains(word)))
    };
    let program = Program {
        inspection,
        vendored: inspection.paths().filter_map(vendored_feature).collect(),
        locked_gems: lock.map(|lock| squeeze(&lock.text())),
        alters_load_path: mentions(&LOAD_PATH_HOOKS),
        mentions_vendor: mentions(&["vendor"]),
        files,
    };
    for file in &program.files {
        file.findings
            .iter()
            .for_each(|finding| inspection.report(finding.clone()));
        program.run(file, &file.steps, false);
    }
    if is_all_read {
        program.check_handler(inspection.entry_point().unwrap_or("handler"));
    }
}

/// The name under which a file in `vendor/bundle/ruby/*/gems/*/lib` or `.../extensions/*/*/*` is required.
fn vendored_feature(path: &str) -> Option<&str> {
    let (_, rest) = path.strip_prefix("vendor/bundle/ruby/")?.split_once('/')?;
    let feature = match rest.split_once('/')? {
        ("gems", gem) => gem.split_once('/')?.1.strip_prefix("lib/")?,
        ("extensions", extension) => extension.splitn(4, '/').nth(3)?,
        _ => return None,
    };
    Some(paths::without_extension(feature))
}

fn squeeze(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

fn bare_feature(feature: &str) -> &str {
    feature
        .strip_suffix(".rb")
        .or(feature.strip_suffix(".so"))
        .unwrap_or(feature)
}

fn is_in_image(feature: &str) -> bool {
    let parts = if feature.starts_with("net/") { 2 } else { 1 };
    is_listed(
        LIBRARIES,
        &feature.split('/').take(parts).collect::<Vec<_>>().join("/"),
    )
}

impl Program<'_> {
    fn run(&self, file: &Outline, steps: &[Step], is_handler: bool) {
        let stops: Vec<_> = ["raise", "fail", "exit", "abort"]
            .into_iter()
            .filter(|name| is_handler && !self.may_define(name))
            .collect();
        for step in steps {
            let finding = match (step.name.as_str(), &step.argument) {
                ("require", Some(feature)) => {
                    self.missing_feature(&file.source.path, bare_feature(feature))
                }
                ("require_relative", Some(path)) => {
                    self.missing_file(paths::parent(&file.source.path), path)
                }
                (name, _) if stops.contains(&name) => Some(Finding::handler_aborts()),
                _ => None,
            };
            if let Some(finding) = finding {
                self.inspection
                    .report(finding.at(&file.source, step.offset));
            }
        }
    }

    fn may_define(&self, name: &str) -> bool {
        self.methods().any(|(_, method, _)| method.name == name)
            || self
                .files
                .iter()
                .any(|file| file.other_names.contains(name))
    }

    fn missing_file(&self, folder: &str, relative: &str) -> Option<Finding> {
        let inspection = self.inspection;
        let path = match paths::join(folder, bare_feature(relative))
            .filter(|_| !relative.starts_with('/'))
        {
            Some(path) => path,
            None if inspection.may_have_outside(folder, relative) => return None,
            None => relative.to_owned(),
        };
        if ["rb", "so"]
            .iter()
            .any(|extension| inspection.has_file(&format!("{path}.{extension}")))
        {
            return None;
        }
        let help = inspection.missing_file_advice(&format!("{path}.rb"));
        let finding = Finding::new(
            codes::IMPORT_NOT_FOUND,
            format!("`{relative}` names no file in the code"),
            help,
        );
        Some(finding.doubtful_if(self.locked_gems.is_some() && path.starts_with("vendor/")))
    }

    fn missing_feature(&self, path: &str, feature: &str) -> Option<Finding> {
        let inspection = self.inspection;
        let gem = squeeze(feature.split('/').next().unwrap_or_default());
        let is_installed = self
            .locked_gems
            .as_ref()
            .is_some_and(|gems| gems.contains(&gem));
        if is_in_image(feature)
            || self.vendored.contains(feature)
            || is_installed
            || (feature.starts_with('/') && inspection.may_have_outside("", feature))
        {
            return None;
        }
        let own = inspection
            .namesake(&format!("{feature}.rb"))
            .filter(|_| inspection.lone_file().is_none());
        let help = match own {
            Some(_) if self.alters_load_path => return None,
            Some(own) => format!("the archive is not on the load path: load `{own}` with `require_relative`"),
            None if path.contains("spec") || path.contains("test") => {
                "the runtime loads every .rb file in the archive: leave tests out, with `.fissionignore`".to_owned()
            }
            None if inspection.has_file("Gemfile") && !inspection.has_file("Gemfile.lock") => {
                "the builder installs nothing without a Gemfile.lock: run `bundle lock`".to_owned()
            }
            None => "list the gem in a Gemfile with its Gemfile.lock, and deploy the folder as source".to_owned(),
        };
        let message = format!("`{feature}` is neither on the load path nor in Fission's image");
        // A file under `vendor`, which we do not read, may add to the load path.
        let may_be_set_up = own.is_some() && self.mentions_vendor;
        Some(Finding::missing_package(message, help).doubtful_if(
            self.alters_load_path || may_be_set_up || (self.locked_gems.is_some() && own.is_none()),
        ))
    }

    fn methods(&self) -> impl Iterator<Item = (&Outline, &Method, &[Step])> {
        self.files.iter().flat_map(|file| {
            file.methods
                .iter()
                .map(move |(method, steps)| (file, method, &steps[..]))
        })
    }

    fn check_handler(&self, name: &str) {
        let may_be_elsewhere = self
            .files
            .iter()
            .any(|file| file.other_names.contains(name));
        let definitions: Vec<_> = self
            .methods()
            .filter(|(_, method, _)| method.name == name)
            .collect();
        match definitions.as_slice() {
            [(file, method, _), ..] if is_listed(TAKEN_NAMES, name) => {
                let finding = Finding::new(
                    codes::ENTRY_POINT_SHADOWED,
                    format!("the runtime finds its own method `{name}` before yours"),
                    "rename the method, and the entry point with it",
                );
                self.inspection.report(
                    finding
                        .at(&file.source, method.offset)
                        .certain(Certain::OnCurrentImage),
                );
            }
            _ if may_be_elsewhere => {}
            [] => self
                .missing_handler(name)
                .into_iter()
                .for_each(|finding| self.inspection.report(finding)),
            [(file, method, steps)] => {
                self.run(file, steps, true);
                method.findings.iter().for_each(|(finding, offset)| {
                    self.inspection
                        .report(finding.clone().at(&file.source, *offset))
                });
            }
            // Which of several definitions wins depends on the order of loading.
            _ => {}
        }
    }

    fn missing_handler(&self, name: &str) -> Option<Finding> {
        let is_possible_name = !name.is_empty() && !name.contains(['.', ':', '#']);
        let defines_dynamically = self.files.iter().any(|file| file.defines_dynamically);
        if is_possible_name && (defines_dynamically || self.may_be_vendored()) {
            return None;
        }
        let mut callable: Vec<_> = self
            .methods()
            .filter(|(_, method, _)| method.is_callable)
            .collect();
        let last_part = name.rsplit(['.', ':', '#']).next().unwrap_or_default();
        if let Some(similar) = near_miss(
            last_part,
            callable.iter().map(|(_, method, _)| method.name.as_str()),
        ) {
            callable.retain(|(_, method, _)| method.name == similar);
        }
        let working: Vec<_> = callable
            .iter()
            .map(|(_, method, _)| method.name.clone())
            .collect();
        let help = match self.inspection.entry_point() {
            Some(_) => entry_point_advice(&working, "define it with a plain `def`, outside any class or module"),
            None => {
                "a version 1 environment always calls `handler`: define that, outside any class or module".to_owned()
            }
        };
        let finding = match name {
            "" => Finding::new(
                codes::ENTRY_POINT_EMPTY,
                "the Ruby runtime has no default entry point",
                help,
            )
            .certain(Certain::OnFissionImages),
            _ => Finding::new(
                codes::ENTRY_POINT_NOT_FOUND,
                format!("no top-level method is named `{name}`"),
                help,
            ),
        };
        let place = callable
            .first()
            .map(|(file, method, _)| (*file, method.offset))
            .or(self.files.first().map(|file| (file, 0)));
        Some(match place {
            Some((file, offset)) => finding.at(&file.source, offset),
            None => finding,
        })
    }

    /// Whether code that is required, but not loaded with the rest, could define the method.
    fn may_be_vendored(&self) -> bool {
        let is_unloaded = |path: &str| {
            path.ends_with(".rb") && (path.starts_with("vendor") || path.starts_with('.'))
        };
        let requires = |file: &Outline| file.source.text().contains("require");
        self.files.iter().any(requires)
            && (self.locked_gems.is_some() && self.methods().next().is_none()
                || self.inspection.paths().any(is_unloaded))
    }
}
