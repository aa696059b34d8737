//! Checks that Go source builds into a plugin which offers the handler.
//!
//! Our Go grammar lags behind the language, so a file that it cannot parse gets only a warning.

use std::collections::HashSet;
use std::sync::Arc;

use tree_sitter::Node;

use crate::code::crawl::{Parser, crawl};
use crate::code::finding::{Certain, Finding, entry_point_advice};
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::paths;
use crate::code::source::{Source, is_listed};
use crate::codes;

/// A file whose name ends in one of these is built only on that system.
const SYSTEMS: &str = "aix android darwin dragonfly freebsd illumos ios js netbsd openbsd plan9 \
    solaris wasip1 windows zos 386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le \
    riscv64 s390x wasm";

const SIGNATURE_HELP: &str = "declare it as `func Handler(w http.ResponseWriter, r *http.Request)`, \
    or as a variable of type `http.Handler`";

struct Outline {
    source: Arc<Source>,
    /// The offset of the first parse error, if any.
    unreadable_at: Option<usize>,
    /// A build constraint may exclude the file.
    is_conditional: bool,
    package: Option<(String, usize)>,
    imports: Vec<(String, usize)>,
    symbols: Vec<Symbol>,
}

struct Symbol {
    name: String,
    offset: usize,
    /// A description of the symbol, if the server cannot use it as a handler.
    fault: Option<&'static str>,
}

pub(super) fn check(inspection: &Inspection<'_>, symbol: Option<&str>) {
    let is_built = |path: &&str| {
        path.ends_with(".go")
            && !path.ends_with("_test.go")
            && !path.contains('/')
            && !path.starts_with(['.', '_'])
    };
    let paths: Vec<_> = inspection
        .paths()
        .filter(|path| inspection.lone_file().is_some() || is_built(path))
        .map(str::to_owned)
        .collect();
    if paths.is_empty() {
        let help = "put `package main` at the root of the archive: zip the folder's contents, not the folder";
        return inspection.report(Finding::new(
            codes::BUILD_FAILS,
            "the builder builds the root package, and the root has no Go file",
            help,
        ));
    }
    let parsed = crawl(inspection, &Go, paths.clone());
    let files: Vec<_> = paths.iter().filter_map(|path| parsed.get(path)).collect();
    files
        .iter()
        .filter_map(|file| build_problem(file))
        .for_each(|finding| inspection.report(finding));
    report_unlisted(inspection, &files);
    let is_all_read =
        files.len() == paths.len() && files.iter().all(|file| file.unreadable_at.is_none());
    if let Some(finding) = symbol
        .filter(|_| is_all_read)
        .and_then(|symbol| symbol_problem(inspection, &files, symbol))
    {
        inspection.report(finding);
    }
}

/// Reports imports that go.mod does not cover. The builder adds nothing to an existing go.mod.
fn report_unlisted(inspection: &Inspection<'_>, files: &[&Outline]) {
    let Some(manifest) = inspection
        .read("go.mod")
        .filter(|_| !inspection.has_file("go.work"))
    else {
        return;
    };
    let text = manifest.text();
    let words: HashSet<_> = text
        .split(|letter: char| letter.is_whitespace() || "\"()".contains(letter))
        .collect();
    for file in files.iter().filter(|file| !file.is_conditional) {
        for (path, offset) in &file.imports {
            let is_standard = !path.split('/').next().unwrap_or_default().contains('.');
            let mut modules = paths::ancestors(path).chain([path.as_str()]);
            if !is_standard && !modules.any(|module| !module.is_empty() && words.contains(module)) {
                let message = format!("go.mod requires no module that provides `{path}`");
                let finding = Finding::new(
                    codes::BUILD_FAILS,
                    message,
                    "run `go mod tidy`, and ship go.mod and go.sum",
                );
                inspection.report(
                    finding
                        .at(&file.source, *offset)
                        .certain(Certain::OnFissionImages),
                );
            }
        }
    }
}

fn build_problem(file: &Outline) -> Option<Finding> {
    if let Err(fault) = str::from_utf8(&file.source.bytes) {
        let finding = Finding::new(
            codes::SOURCE_ENCODING,
            "this byte is not valid UTF-8",
            "save the file as UTF-8",
        );
        return Some(finding.at(&file.source, fault.valid_up_to()));
    }
    if let Some(offset) = file.unreadable_at {
        let message = "this may be a syntax error, or Go that is newer than our grammar; the rest was not checked";
        let finding = Finding::new(codes::SYNTAX_ERROR, message, "run `go vet` on it");
        return Some(finding.at(&file.source, offset).doubtful());
    }
    let (message, offset) = match &file.package {
        _ if file.is_conditional => return None,
        Some((name, _)) if name == "main" => return None,
        Some((name, offset)) => (
            format!("a plugin must be `package main`, and this is `{name}`"),
            *offset,
        ),
        None => ("the file has no package clause".to_owned(), 0),
    };
    let finding = Finding::new(codes::BUILD_FAILS, message, "start it with `package main`");
    Some(finding.at(&file.source, offset))
}

fn symbol_problem(inspection: &Inspection<'_>, files: &[&Outline], name: &str) -> Option<Finding> {
    let mut found = files
        .iter()
        .flat_map(|file| file.symbols.iter().map(move |symbol| (*file, symbol)))
        .filter(|(_, symbol)| symbol.name == name);
    let Some((file, symbol)) = found.next() else {
        let help = entry_point_advice(&inspection.quietly(super::handlers), SIGNATURE_HELP);
        let file = files.first()?;
        let offset = file
            .symbols
            .iter()
            .find(|symbol| symbol.fault.is_none())
            .map_or(0, |symbol| symbol.offset);
        return Some(
            Finding::new(
                codes::ENTRY_POINT_NOT_FOUND,
                format!("the root package has no function or variable `{name}`"),
                help,
            )
            .at(&file.source, offset),
        );
    };
    let fault = symbol.fault.filter(|_| found.next().is_none())?;
    let finding = Finding::new(
        codes::HANDLER_SIGNATURE,
        format!("`{name}` is {fault}, which the runtime cannot use"),
        SIGNATURE_HELP,
    );
    Some(
        finding
            .at(&file.source, symbol.offset)
            .certain(Certain::OnFissionImages),
    )
}

struct Go;

impl Parser for Go {
    type Outline = Outline;
    const COMMENTS: Comments = Comments::Slashes;
    const ENDS_LINES_AT_CR: bool = false;

    fn parse(&self, source: Source) -> Outline {
        let source = Arc::new(source);
        let suffix = source
            .path
            .trim_end_matches(".go")
            .rsplit_once('_')
            .map_or("", |(_, suffix)| suffix);
        let mut outline = Outline {
            is_conditional: is_listed(SYSTEMS, suffix)
                || ["//go:build", "// +build"]
                    .iter()
                    .any(|mark| source.text().contains(mark)),
            source: Arc::clone(&source),
            unreadable_at: Some(0),
            package: None,
            imports: Vec::new(),
            symbols: Vec::new(),
        };
        let mut parser = tree_sitter::Parser::new();
        let text = [source.bytes.as_slice(), b"\n"].concat();
        let Some(tree) = parser
            .set_language(&tree_sitter_go::LANGUAGE.into())
            .ok()
            .and_then(|()| parser.parse(&text, None))
        else {
            return outline;
        };
        let root = tree.root_node();
        outline.unreadable_at = root.has_error().then(|| {
            descendants(root)
                .find(|node| node.is_error() || node.is_missing())
                .map_or(0, |node| node.start_byte())
        });
        if outline.unreadable_at.is_none() {
            read(root, &text, &mut outline);
        }
        outline
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk())
        .filter(|child| child.kind() != "comment")
        .collect()
}

/// Every node under `root`, in the order of the text.
fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = root.walk();
    std::iter::from_fn(move || {
        let mut has_moved = cursor.goto_first_child();
        while !has_moved {
            has_moved = cursor.goto_next_sibling();
            if !has_moved && !cursor.goto_parent() {
                return None;
            }
        }
        Some(cursor.node())
    })
    .fuse()
}

fn read(root: Node<'_>, text: &[u8], outline: &mut Outline) {
    let text_of = |node: Node<'_>| node.utf8_text(text).unwrap_or_default().to_owned();
    let symbol = |name: Node<'_>, fault| Symbol {
        name: text_of(name),
        offset: name.start_byte(),
        fault,
    };
    for node in children(root) {
        match node.kind() {
            "package_clause" => {
                let name = children(node).into_iter().next();
                outline.package = name.map(|name| (text_of(name), name.start_byte()));
            }
            "import_declaration" => {
                let paths =
                    descendants(node).filter_map(|import| import.child_by_field_name("path"));
                outline.imports.extend(
                    paths.map(|path| (text_of(path).replace(['"', '`'], ""), path.start_byte())),
                );
            }
            "function_declaration" => {
                let name = node.child_by_field_name("name");
                outline
                    .symbols
                    .extend(name.map(|name| symbol(name, function_fault(node))));
            }
            "var_declaration" => {
                for group in descendants(node).filter(|node| node.kind() == "var_spec") {
                    let mut cursor = group.walk();
                    let names = group.children_by_field_name("name", &mut cursor);
                    outline.symbols.extend(names.map(|name| symbol(name, None)));
                }
            }
            _ => {}
        }
    }
}

/// Types may be aliases, so only the number of parameters and results is checked.
fn function_fault(function: Node<'_>) -> Option<&'static str> {
    let is_some =
        |result: Node<'_>| result.kind() != "parameter_list" || !children(result).is_empty();
    if function.child_by_field_name("result").is_some_and(is_some) {
        return Some("a function with a result");
    }
    let names = |group: Node<'_>| {
        group
            .children_by_field_name("name", &mut group.walk())
            .count()
    };
    let groups = children(function.child_by_field_name("parameters")?);
    let count: usize = groups.into_iter().map(|group| names(group).max(1)).sum();
    (!matches!(count, 2 | 3)).then_some("a function with the wrong number of parameters")
}
