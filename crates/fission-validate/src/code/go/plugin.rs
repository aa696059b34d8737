//! Checks that Go source builds into a plugin which offers the handler.
//!
//! The grammar is older than the language, so nothing is concluded from a file that it cannot read.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tree_sitter::Node;

use crate::code::crawl::{Parser, crawl};
use crate::code::finding::{Certain, Finding, entry_point_advice};
use crate::code::inspection::Inspection;
use crate::code::nesting::Comments;
use crate::code::problem::Problem;
use crate::code::source::{Source, is_listed};

/// A file whose name ends in one of these is built only on that system.
const SYSTEMS: &str = "aix android darwin dragonfly freebsd illumos ios js netbsd openbsd plan9 solaris wasip1 windows zos \
    386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x wasm";

const SIGNATURE_HELP: &str = "declare it as `func Handler(w http.ResponseWriter, r *http.Request)`, or as a variable of type `http.Handler`";

struct Outline {
    source: Arc<Source>,
    /// Where the grammar gave up, if it did.
    unreadable_at: Option<usize>,
    /// A build constraint may leave it out.
    is_conditional: bool,
    package: Option<(String, usize)>,
    symbols: Vec<Symbol>,
    unused_imports: Vec<(String, usize)>,
}

struct Symbol {
    name: String,
    offset: usize,
    /// What it is, if the server cannot use it.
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
            Problem::BuildFails,
            "the builder builds the root package, and the root has no Go file",
            help,
        ));
    }
    let parsed = crawl(inspection, &Go, paths.clone());
    let files: Vec<_> = paths.iter().filter_map(|path| parsed.get(path)).collect();
    files
        .iter()
        .flat_map(|file| build_problems(file))
        .for_each(|finding| inspection.report(finding));
    let is_all_read =
        files.len() == paths.len() && files.iter().all(|file| file.unreadable_at.is_none());
    if let Some(finding) = symbol
        .filter(|_| is_all_read)
        .and_then(|symbol| symbol_problem(inspection, &files, symbol))
    {
        inspection.report(finding);
    }
}

fn build_problems(file: &Outline) -> Vec<Finding> {
    if let Some(offset) = file.unreadable_at {
        let message = "this may be a syntax error, or Go that is newer than our grammar; the rest was not checked";
        return vec![
            Finding::new(Problem::Syntax, message, "run `go vet` on it")
                .at(&file.source, offset)
                .doubtful(),
        ];
    }
    if file.is_conditional {
        return Vec::new();
    }
    let failure = |message: String, help: &str, offset| {
        Finding::new(Problem::BuildFails, message, help).at(&file.source, offset)
    };
    let package = match &file.package {
        Some((name, _)) if name == "main" => None,
        Some((name, offset)) => Some(failure(
            format!("a plugin must be `package main`, and this is `{name}`"),
            "write `package main`",
            *offset,
        )),
        None => Some(failure(
            "the file has no package clause".to_owned(),
            "start it with `package main`",
            0,
        )),
    };
    let unused = file.unused_imports.iter().map(|(path, offset)| {
        failure(
            format!("`{path}` is imported and not used"),
            "remove the import",
            *offset,
        )
    });
    package.into_iter().chain(unused).collect()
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
                Problem::EntryPointNotFound,
                format!("the root package has no function or variable `{name}`"),
                help,
            )
            .at(&file.source, offset),
        );
    };
    let fault = symbol.fault.filter(|_| found.next().is_none())?;
    let finding = Finding::new(
        Problem::HandlerSignature,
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
            symbols: Vec::new(),
            unused_imports: Vec::new(),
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
            Reader {
                text: &text,
                imports: HashMap::new(),
            }
            .read(root, &mut outline);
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

struct Reader<'a> {
    text: &'a [u8],
    /// The path of each import, by the name that it has in this file.
    imports: HashMap<&'a str, &'a str>,
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node<'_>) -> &'a str {
        node.utf8_text(self.text).unwrap_or_default()
    }

    fn field(&self, node: Node<'_>, name: &str) -> Option<&'a str> {
        node.child_by_field_name(name).map(|field| self.text(field))
    }

    fn read(&mut self, root: Node<'_>, outline: &mut Outline) {
        let qualifiers: HashSet<_> = descendants(root)
            .filter_map(|node| match node.kind() {
                "selector_expression" => self.field(node, "operand"),
                "qualified_type" => self.field(node, "package"),
                _ => None,
            })
            .collect();
        for node in children(root) {
            match node.kind() {
                "package_clause" => {
                    outline.package = children(node)
                        .first()
                        .map(|name| (self.text(*name).to_owned(), name.start_byte()))
                }
                "import_declaration" => {
                    for import in descendants(node).filter(|node| node.kind() == "import_spec") {
                        let unused = self
                            .import(import)
                            .filter(|(name, _)| !qualifiers.contains(name));
                        outline
                            .unused_imports
                            .extend(unused.map(|(_, path)| (path.to_owned(), import.start_byte())));
                    }
                }
                "function_declaration" => outline.symbols.extend(
                    node.child_by_field_name("name")
                        .map(|name| self.symbol(name, self.function_fault(node))),
                ),
                "var_declaration" => {
                    let groups = children(node).into_iter().flat_map(|child| {
                        if child.kind() == "var_spec" {
                            vec![child]
                        } else {
                            children(child)
                        }
                    });
                    groups.for_each(|group| outline.symbols.extend(self.variables(group)));
                }
                _ => {}
            }
        }
    }

    /// Notes an import, and gives its name and path if that name is sure and must be used.
    fn import(&mut self, import: Node<'_>) -> Option<(&'a str, &'a str)> {
        let path = self.field(import, "path")?.trim_matches(['"', '`']);
        let alias = self.field(import, "name");
        let name = alias.or(path.rsplit('/').next())?;
        self.imports.insert(name, path);
        // Outside the standard library, a package need not be named after its path.
        const STANDARD: &str = "bufio bytes context crypto encoding errors fmt html io log math net os path regexp sort strconv strings sync text time";
        let is_sure =
            alias.is_some() || (is_listed(STANDARD, path.split('/').next()?) && name != "v2");
        (is_sure && name != "_" && name != ".").then_some((name, path))
    }

    fn symbol(&self, name: Node<'_>, fault: Option<&'static str>) -> Symbol {
        Symbol {
            name: self.text(name).to_owned(),
            offset: name.start_byte(),
            fault,
        }
    }

    /// A type or function of `net/http` or `context`, or a predeclared type, spelt in full. Any other could be an alias.
    fn spell(&self, written: &str) -> Option<String> {
        let bare = written.trim_start_matches(['*', '&', ' ']);
        let star = if bare.len() < written.len() { "*" } else { "" };
        match bare.split_once('.') {
            Some((package, name)) => self
                .imports
                .get(package)
                .filter(|path| matches!(**path, "net/http" | "context"))
                .map(|path| format!("{star}{path}.{name}")),
            None => is_listed("string int int64 bool any error []byte", bare)
                .then(|| written.to_owned()),
        }
    }

    fn function_fault(&self, function: Node<'_>) -> Option<&'static str> {
        if function
            .child_by_field_name("result")
            .is_some_and(|result| result.kind() != "parameter_list" || !children(result).is_empty())
        {
            return Some("a function with a result");
        }
        let mut types = Vec::new();
        for group in children(function.child_by_field_name("parameters")?) {
            let count = group
                .children_by_field_name("name", &mut group.walk())
                .count()
                .max(1);
            types.extend(std::iter::repeat_n(
                self.spell(self.field(group, "type")?),
                count,
            ));
        }
        const EXPECTED: [&str; 3] = [
            "context.Context",
            "net/http.ResponseWriter",
            "*net/http.Request",
        ];
        let may_match = types
            .iter()
            .rev()
            .zip(EXPECTED.iter().rev())
            .all(|(found, expected)| found.as_deref().is_none_or(|found| found == *expected));
        (!matches!(types.len(), 2 | 3) || !may_match).then_some("a function with other parameters")
    }

    fn variables(&self, group: Node<'_>) -> Vec<Symbol> {
        let values = group
            .child_by_field_name("value")
            .map(children)
            .unwrap_or_default();
        let fault = |index: usize| match (group.child_by_field_name("type"), values.get(index)) {
            (Some(declared), _) if declared.kind() == "function_type" => {
                Some("a variable of a function type")
            }
            (Some(declared), _) => self
                .spell(self.text(declared))
                .filter(|name| !is_listed("net/http.Handler net/http.HandlerFunc", name))
                .map(|_| "a variable of another type"),
            (None, Some(value)) => match value.kind() {
                "func_literal" => Some("a variable of a function type"),
                "interpreted_string_literal"
                | "int_literal"
                | "composite_literal"
                | "unary_expression"
                    if !self.text(*value).starts_with(['*', '<']) =>
                {
                    Some("a variable of another type")
                }
                "call_expression" => self
                    .spell(self.field(*value, "function")?)
                    .filter(|name| name == "net/http.NewServeMux")
                    .map(|_| "a `*http.ServeMux`"),
                _ => None,
            },
            (None, None) => None,
        };
        group
            .children_by_field_name("name", &mut group.walk())
            .filter(Node::is_named)
            .enumerate()
            .map(|(index, name)| self.symbol(name, fault(index)))
            .collect()
    }
}
