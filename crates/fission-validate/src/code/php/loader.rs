//! Includes the files as the server does on a call, and finds the handler among their functions.

use std::collections::{HashMap, HashSet};

use super::outline::{Action, Declaration, Function, IncludePath, Outline, Step};
use super::{entry_points, parser};
use crate::code::crawl::{Parser, crawl};
use crate::code::finding::{Certain, Finding, Reach, entry_point_advice};
use crate::code::infer::{Candidate, count_words, handler_files};
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::Source;
use crate::codes;

enum Included {
    File(String),
    /// Composer's files, or the server's own.
    Opaque,
    Missing(String),
}

struct Php<'a>(&'a Inspection<'a>);

impl Php<'_> {
    fn resolve(&self, includer: &str, path: &IncludePath) -> Included {
        let inspection = self.0;
        let found = match path {
            IncludePath::Anchored(path) => {
                match paths::join("", path).filter(|_| !path.starts_with('/')) {
                    Some(inside) => inside,
                    None if inspection.may_have_outside("", path) => return Included::Opaque,
                    None => return Included::Missing(path.clone()),
                }
            }
            // The working directory is the server's, and it has a `vendor` of its own.
            IncludePath::Searched(path) if path.trim_start_matches("./").starts_with("vendor/") => {
                return Included::Opaque;
            }
            IncludePath::Searched(path) if path.starts_with("./") || path.starts_with("../") => {
                return Included::Missing(path.clone());
            }
            IncludePath::Searched(path) => {
                paths::join(paths::parent(includer), path).unwrap_or_default()
            }
        };
        let is_installed = inspection.target.is_source && inspection.has_file("composer.json");
        match (found.starts_with("vendor/"), inspection.has_file(&found)) {
            (true, exists) if exists || is_installed => Included::Opaque,
            (_, true) => Included::File(found),
            (_, false) => Included::Missing(found),
        }
    }
}

impl Parser for Php<'_> {
    type Outline = Outline;
    const COMMENTS: Comments = Comments::Slashes;
    const STACK_PER_TOKEN: usize = 16 << 10;

    fn parse(&self, source: Source) -> Outline {
        parser::parse(source)
    }

    fn dependencies(&self, outline: &Outline) -> Vec<String> {
        let file = |step: &Step| match &step.action {
            Action::Include { path, .. }
                if let Included::File(path) = self.resolve(&outline.source.path, path) =>
            {
                Some(path)
            }
            _ => None,
        };
        outline.steps.iter().filter_map(file).collect()
    }
}

struct Program<'a> {
    php: Php<'a>,
    files: HashMap<String, Outline>,
    /// Some included code could not be analysed.
    is_partial: bool,
}

pub(super) fn check(inspection: &Inspection<'_>) {
    let entry_point = inspection.entry_point().unwrap_or("::handler");
    let advice = || {
        entry_point_advice(
            &inspection.quietly(entry_points),
            "write the entry point as `file.php::function`",
        )
    };
    let mut parts = entry_point.split("::");
    let (file, function) = (parts.next().unwrap_or_default(), parts.next());
    if entry_point.is_empty() {
        let finding = Finding::new(
            codes::ENTRY_POINT_EMPTY,
            "the PHP runtime has no default entry point",
            advice(),
        );
        inspection.report(finding.certain(Certain::OnCurrentImage));
    }
    let path = inspection
        .lone_file()
        .map(str::to_owned)
        .or_else(|| paths::join("", file).filter(|path| inspection.has_file(path)));
    let Some(path) = path else {
        let finding = Finding::new(
            codes::ENTRY_POINT_FILE_MISSING,
            format!("the archive has no file `{file}`"),
            advice(),
        );
        if !entry_point.is_empty() {
            inspection.report(finding.certain(Certain::OnFissionImages));
        }
        return;
    };
    let program = Program::read(inspection, &path);
    let Some(entry) = program.files.get(&path) else {
        return;
    };
    let loaded = program.run(entry, None);
    program.report_redeclarations(&loaded);
    match function {
        Some(name) => program.check_handler(entry, name.trim_start_matches('\\')),
        None if entry_point.is_empty() => {}
        None => program
            .included_on_every_call(entry)
            .into_iter()
            .for_each(|file| check_page(inspection, file, file.source.path == path)),
    }
}

/// Without `::`, the entry point's file and what it includes are run anew for each call.
fn check_page(inspection: &Inspection<'_>, page: &Outline, is_entry: bool) {
    let Some(declaration) = page
        .declarations
        .iter()
        .find(|declaration| declaration.is_unconditional)
    else {
        return;
    };
    let (name, path) = (&declaration.name, &page.source.path);
    let message = format!(
        "an entry point without `::` includes the file on every call, so the second call \
            declares `{name}` again and stops the server"
    );
    let help = match &declaration.function {
        _ if !is_entry => format!("load `{path}` with `require_once`"),
        Some(function) if function.parameters == 1 => {
            format!("if that is the handler, set the entry point to `{path}::{name}`")
        }
        _ => "move the declaration to a file of its own, and load that with `require_once`"
            .to_owned(),
    };
    inspection.report(
        Finding::new(codes::REDECLARATION, message, help)
            .at(&page.source, declaration.offset)
            .certain(Certain::OnCurrentImage),
    );
}

impl<'a> Program<'a> {
    fn read(inspection: &'a Inspection<'a>, entry: &str) -> Self {
        let php = Php(inspection);
        let files = crawl(inspection, &php, vec![entry.to_owned()]);
        let alters_include_path = files.values().any(|file| file.alters_include_path);
        let is_unseen = |file: &Outline, step: &Step| match &step.action {
            Action::Include { path, .. } => match php.resolve(&file.source.path, path) {
                Included::File(path) => !files.contains_key(&path),
                Included::Opaque => true,
                Included::Missing(_) => alters_include_path || step.reach == Reach::Always,
            },
            _ => false,
        };
        let is_partial = files.values().any(|file| {
            file.may_define_functions || file.steps.iter().any(|step| is_unseen(file, step))
        });
        Self {
            php,
            files,
            is_partial,
        }
    }

    fn report(&self, finding: Finding) {
        self.php.0.report(finding);
    }

    fn declarations(&self) -> impl Iterator<Item = (&Outline, &Declaration)> {
        self.files.values().flat_map(|file| {
            file.declarations
                .iter()
                .map(move |declaration| (file, declaration))
        })
    }

    /// A page (an entry point without `::`), and the files that it always includes without `_once`.
    fn included_on_every_call<'f>(&'f self, page: &'f Outline) -> Vec<&'f Outline> {
        let (mut found, mut waiting, mut seen) = (Vec::new(), vec![page], HashSet::new());
        while let Some(file) = waiting.pop() {
            if !seen.insert(&file.source.path) {
                continue;
            }
            found.push(file);
            for step in &file.steps {
                if let (
                    Action::Include {
                        path,
                        is_once: false,
                        ..
                    },
                    None,
                    Reach::Always,
                ) = (&step.action, step.function, step.reach)
                    && let Included::File(path) = self.php.resolve(&file.source.path, path)
                {
                    waiting.extend(self.files.get(&path));
                }
            }
        }
        found
    }

    /// Checks a file's top level or one of its functions, and returns the files that are always included.
    fn run<'f>(&'f self, start: &'f Outline, function: Option<usize>) -> Vec<&'f Outline> {
        let mut seen = HashSet::new();
        let mut included = Vec::new();
        let mut waiting = vec![(start, function, Reach::Always)];
        while let Some((file, function, outer)) = waiting.pop() {
            if !seen.insert((&file.source.path, function, outer)) {
                continue;
            }
            if function.is_none() {
                file.findings
                    .iter()
                    .for_each(|finding| self.report(finding.clone().reached(outer)));
                included.extend((outer == Reach::Always).then_some(file));
            }
            for step in file.steps.iter().filter(|step| step.function == function) {
                let reach = outer.max(step.reach);
                if let Action::Include { path, .. } = &step.action
                    && let Included::File(path) = self.php.resolve(&file.source.path, path)
                {
                    waiting.extend(self.files.get(&path).map(|next| (next, None, reach)));
                } else if let Some(finding) = self
                    .problem(file, step, reach)
                    .filter(|_| reach != Reach::Guarded)
                {
                    self.report(finding.at(&file.source, step.offset).reached(reach));
                }
            }
        }
        included
    }

    fn problem(&self, file: &Outline, step: &Step, reach: Reach) -> Option<Finding> {
        match &step.action {
            Action::Include {
                path, is_required, ..
            } => {
                let Included::Missing(missing) = self.php.resolve(&file.source.path, path) else {
                    return None;
                };
                let is_searched = matches!(path, IncludePath::Searched(_));
                if is_searched && self.files.values().any(|file| file.alters_include_path) {
                    return None;
                }
                let help = if missing.starts_with('.') && is_searched {
                    format!(
                        "that path starts at the server's folder: write `__DIR__ . '/{}'`",
                        missing.trim_start_matches("./")
                    )
                } else if missing.starts_with("vendor/") {
                    "ship `vendor`, or add a composer.json and deploy as source".to_owned()
                } else {
                    self.php.0.missing_file_advice(&missing)
                };
                let finding = Finding::new(
                    codes::IMPORT_NOT_FOUND,
                    format!("`{missing}` names no file in the code"),
                    help,
                );
                Some(
                    finding
                        .certain(if is_searched || missing.starts_with('/') {
                            Certain::OnFissionImages
                        } else {
                            Certain::Everywhere
                        })
                        .doubtful_if(!is_required),
                )
            }
            Action::Exit => Some(
                Finding::new(
                    codes::HANDLER_ABORTS,
                    "`exit` and `die` stop the whole server, and the call gets no answer",
                    "use `return`",
                )
                .certain(Certain::OnCurrentImage),
            ),
            Action::Throw if reach == Reach::Always => Some(Finding::new(
                codes::HANDLER_ABORTS,
                "this is thrown on every call",
                "remove it, or make it conditional",
            )),
            Action::CallOnArgument => Some(
                Finding::new(
                    codes::HANDLER_SIGNATURE,
                    "the handler's argument is an array, and has no methods",
                    "use `$context['request']` and `$context['response']`",
                )
                .certain(Certain::OnFissionImages),
            ),
            Action::Throw => None,
        }
    }

    fn report_redeclarations(&self, loaded: &[&Outline]) {
        let mut seen = HashSet::new();
        for file in loaded {
            for declaration in file
                .declarations
                .iter()
                .filter(|declaration| declaration.is_unconditional)
            {
                if !seen.insert((
                    declaration.name.to_lowercase(),
                    declaration.function.is_some(),
                )) {
                    let finding = Finding::new(
                        codes::REDECLARATION,
                        format!("`{}` is declared twice", declaration.name),
                        "rename or remove one of them",
                    );
                    self.report(finding.at(&file.source, declaration.offset));
                }
            }
        }
    }

    fn check_handler(&self, entry: &Outline, name: &str) {
        let functions = self.declarations().filter_map(|(file, declaration)| {
            Some((file, declaration, declaration.function.as_ref()?))
        });
        let found: Vec<_> = functions
            .filter(|(_, declaration, _)| declaration.name.eq_ignore_ascii_case(name))
            .collect();
        match found.as_slice() {
            [] if self.is_partial && self.may_be_declared_unseen(name) => {}
            [] => self.report(
                self.missing_handler(entry, name)
                    .doubtful_if(self.is_partial && self.php.0.target.is_source),
            ),
            [(file, declaration, function)] => {
                self.run(file, Some(declaration.offset));
                if let Some(finding) = handler_problem(name, function) {
                    let finding = finding.at(&file.source, declaration.offset);
                    self.report(finding.certain(Certain::OnFissionImages));
                }
            }
            _ => {}
        }
    }

    /// Whether code that was not analysed may declare the function, for example in a file that was not parsed.
    fn may_be_declared_unseen(&self, name: &str) -> bool {
        let short = name.rsplit('\\').next().unwrap_or_default();
        let Ok(pattern) = regex::bytes::Regex::new(&format!(
            r"(?i)function\s*&?\s*{}\s*\(",
            regex::escape(short)
        )) else {
            return true;
        };
        self.files
            .values()
            .any(|file| file.may_define_functions || file.alters_include_path)
            || self.php.0.quietly(|inspection| {
                let mut unseen = inspection
                    .paths()
                    .filter(|path| path.ends_with(".php") && !self.files.contains_key(*path));
                unseen.any(|path| {
                    inspection
                        .read(path)
                        .is_none_or(|source| pattern.is_match(&source.bytes))
                })
            })
    }

    /// The functions that `name` was probably meant to be.
    fn namesakes(&self, name: &str) -> Vec<(&Outline, &Declaration)> {
        let short = |name: &str| name.rsplit('\\').next().unwrap_or_default().to_lowercase();
        self.declarations()
            .filter(|(_, declaration)| {
                declaration.function.is_some()
                    && strsim::osa_distance(&short(&declaration.name), &short(name)) <= 1
            })
            .collect()
    }

    fn missing_handler(&self, entry: &Outline, name: &str) -> Finding {
        let mut functions = self.namesakes(name);
        if functions.is_empty() {
            functions.extend(
                entry
                    .declarations
                    .iter()
                    .filter(|declaration| declaration.function.is_some())
                    .map(|declaration| (entry, declaration)),
            );
        }
        functions.sort_by_key(|(file, declaration)| (&file.source.path, declaration.offset));
        let working: Vec<_> = functions
            .iter()
            .map(|(_, declaration)| format!("{}::{}", entry.source.path, declaration.name))
            .collect();
        let help = match self.php.0.entry_point() {
            _ if !entry.has_php_tag => "start the file with `<?php`".to_owned(),
            Some(_) => entry_point_advice(
                &working,
                "define it as a plain function: a method cannot be the entry point",
            ),
            None => {
                "a version 1 environment always calls `handler`: define that, outside any namespace"
                    .to_owned()
            }
        };
        let (file, offset) = functions.first().map_or((entry, 0), |(file, declaration)| {
            (*file, declaration.offset)
        });
        // Older servers sent a page's output when the function was absent.
        let certain = if working.is_empty() {
            Certain::OnCurrentImage
        } else {
            Certain::Everywhere
        };
        Finding::new(
            codes::ENTRY_POINT_NOT_FOUND,
            format!("`{}` defines no function `{name}`", entry.source.path),
            help,
        )
        .at(&file.source, offset)
        .certain(certain)
    }
}

fn handler_problem(name: &str, function: &Function) -> Option<Finding> {
    const HELP: &str =
        "take one array, `$context`, and write to `$context[\"response\"]->getBody()`";
    let signature = |fault: String| {
        Finding::new(
            codes::HANDLER_SIGNATURE,
            format!("the runtime passes one array, but `{name}` {fault}"),
            HELP,
        )
    };
    if function.required > 1 {
        Some(signature(format!("needs {} arguments", function.required)))
    } else if function.takes_reference {
        Some(signature("takes it by reference".to_owned()))
    } else if let Some(hint) = &function.refused_type {
        Some(signature(format!("takes a `{hint}`")))
    } else {
        let message = format!(
            "`{name}` never writes to the response, and what it returns or echoes is dropped: the body will be empty"
        );
        function
            .ignores_response
            .then(|| Finding::new(codes::HANDLER_RESULT, message, HELP).doubtful())
    }
}

/// The functions that could be the handler.
pub(super) fn candidates(inspection: &Inspection<'_>) -> Vec<Candidate> {
    let paths = handler_files(inspection, "php");
    let files = crawl(inspection, &Php(inspection), paths.clone());
    let texts: Vec<_> = files.values().map(|file| file.source.text()).collect();
    let mentions = count_words(&texts);
    let mut candidates = Vec::new();
    for file in paths.iter().filter_map(|path| files.get(path)) {
        let candidate = |name: &str, is_likely| Candidate {
            path: file.source.path.clone(),
            name: name.to_owned(),
            is_likely,
        };
        if file.declarations.is_empty() && !file.findings.is_empty() {
            // The file does not compile. Choosing it as the entry point lets the check report why.
            candidates.push(candidate("handler", true));
        }
        let text = file.source.text();
        let is_page_like = text.contains("echo") || text.contains("<?=");
        for (declaration, function) in file
            .declarations
            .iter()
            .filter_map(|declaration| Some((declaration, declaration.function.as_ref()?)))
        {
            let short = declaration.name.rsplit('\\').next().unwrap_or_default();
            let is_helper = mentions.get(short).is_some_and(|count| *count > 1);
            candidates.push(candidate(
                &declaration.name,
                function.mentions_response || !(is_helper || is_page_like),
            ));
        }
    }
    candidates
}
