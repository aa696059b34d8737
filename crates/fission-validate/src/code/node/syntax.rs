//! Parses one file as Node.js 22 would, choosing between CommonJS and an ES module.

use std::sync::Arc;

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{Declaration, Statement, WithClauseKeyword};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::{Semantic, SemanticBuilder};
use oxc_span::{GetSpan, SourceType};

use super::outline::{Format, Outline};
use super::tree::Tree;
use super::{exports, steps};
use crate::code::finding::{Certain, Finding};
use crate::code::inspection::first_of_each_line;
use crate::code::source::{Source, is_listed};
use crate::codes;

/// The names that Node gives to a CommonJS module, and not to an ES module.
pub(super) const COMMONJS_NAMES: &str = "require module exports __dirname __filename";

/// Text that suggests that the code changes how modules are resolved.
const RESOLUTION_HOOKS: &str = "_resolveFilename _initPaths module.paths globalPaths module-alias \
    app-module-path registerHooks";

type Errors = Vec<(usize, String)>;

/// `declared` is the format that the extension or `package.json` fixes. Without one, the syntax decides.
pub(super) fn parse(raw: Source, declared: Option<Format>) -> Outline {
    let text = raw.text().into_owned();
    let is_damaged = str::from_utf8(&raw.bytes).is_err();
    let source = Arc::new(Source::new(raw.path, text.as_str()));
    let mut outline = parse_text(Arc::clone(&source), &text, declared);
    // Node reads each invalid byte as U+FFFD, which is harmless only in a comment.
    let is_in_comment = |offset: usize| {
        let before = text[..offset].rsplit('\n').next().unwrap_or_default();
        before.trim_start().starts_with(['*', '/']) || before.contains(" // ")
    };
    let mut replaced = text
        .match_indices(char::REPLACEMENT_CHARACTER)
        .map(|(offset, _)| offset)
        .take(1_000);
    if is_damaged && let Some(offset) = replaced.find(|offset| !is_in_comment(*offset)) {
        let finding = Finding::new(
            codes::SOURCE_ENCODING,
            "this byte is not valid UTF-8, and Node.js would read it as U+FFFD",
            "save the file as UTF-8",
        );
        outline.findings.push(finding.at(&source, offset));
    }
    outline
}

fn parse_text(source: Arc<Source>, text: &str, declared: Option<Format>) -> Outline {
    if declared == Some(Format::Json) {
        let findings = json_error(&source).into_iter().collect();
        return Outline::opaque(source, Format::Json, findings);
    }
    let format = declared.unwrap_or(Format::CommonJs);
    let errors = match read_as(&source, text, format) {
        Ok(outline) => return outline,
        Err(errors) => errors,
    };
    let other = if format == Format::Module {
        Format::CommonJs
    } else {
        Format::Module
    };
    let findings = match (read_as(&source, text, other), declared) {
        (Ok(outline), None) => return outline,
        (Ok(_), Some(_)) => wrong_format(&source, format, errors),
        // If both formats fail, report the errors of the one that parsed further.
        (Err(as_module), None) if progress(&as_module) > progress(&errors) => {
            syntax_errors(&source, text, as_module)
        }
        (Err(_), _) => syntax_errors(&source, text, errors),
    };
    Outline::opaque(source, format, findings)
}

pub(super) fn json_error(source: &Arc<Source>) -> Option<Finding> {
    let text = source.text();
    let error = serde_json::from_str::<serde::de::IgnoredAny>(&text).err()?;
    let line_start: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let finding = Finding::new(
        codes::SYNTAX_ERROR,
        format!("invalid JSON: {error}"),
        "correct it; JSON has no comments and no trailing commas",
    );
    Some(finding.at(source, line_start + error.column().saturating_sub(1)))
}

fn progress(errors: &Errors) -> (usize, std::cmp::Reverse<usize>) {
    (
        errors.iter().map(|(offset, _)| *offset).min().unwrap_or(0),
        std::cmp::Reverse(errors.len()),
    )
}

fn read_as(source: &Arc<Source>, text: &str, format: Format) -> Result<Outline, Errors> {
    macro_rules! located {
        ($diagnostics:expr) => {
            $diagnostics.iter().map(|error| {
                let last = error.labels.iter().map(|label| label.offset()).max();
                (last.unwrap_or(0) as usize, error.message.to_string())
            })
        };
    }
    let allocator = Allocator::default();
    let source_type = if format == Format::Module {
        SourceType::mjs()
    } else {
        SourceType::cjs()
    };
    let options = ParseOptions {
        parse_regular_expression: true,
        preserve_parens: false,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(&allocator, text, source_type)
        .with_options(options)
        .parse();
    if !parsed.diagnostics.is_empty() {
        return Err(located!(parsed.diagnostics).collect());
    }
    let built = SemanticBuilder::new()
        .with_check_syntax_error(true)
        .with_build_nodes(true)
        .build(&parsed.program);
    let mut errors: Errors = located!(built.diagnostics).collect();
    if format == Format::CommonJs {
        errors.extend(parsed.program.body.iter().filter_map(not_commonjs));
        errors.extend(parsed.module_record.import_metas.iter().map(|span| {
            (
                span.start as usize,
                "`import.meta` needs an ES module".to_owned(),
            )
        }));
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    let tree = Tree::new(source, text, format, &built.semantic);
    let (exports, default_members) = exports::of(&tree, &parsed.program.body);
    Ok(Outline {
        source: Arc::clone(source),
        format,
        findings: too_new(source, &built.semantic),
        steps: steps::of(&tree),
        exports,
        default_members,
        may_define_globals: steps::may_define_globals(&tree),
        may_alter_resolution: RESOLUTION_HOOKS.split(' ').any(|word| text.contains(word)),
        may_respond: tree.has_property("res"),
    })
}

/// The error for a top-level statement that is invalid in the function that Node wraps a CommonJS module in.
fn not_commonjs(statement: &Statement<'_>) -> Option<(usize, String)> {
    if statement.is_module_declaration() {
        return Some((
            statement.span().start as usize,
            "`import` and `export` need an ES module".to_owned(),
        ));
    }
    let Declaration::VariableDeclaration(declaration) = statement.as_declaration()? else {
        return None;
    };
    let mut names = declaration
        .declarations
        .iter()
        .flat_map(|declarator| declarator.id.get_binding_identifiers());
    let name =
        names.find(|name| !declaration.kind.is_var() && is_listed(COMMONJS_NAMES, &name.name))?;
    Some((
        name.span.start as usize,
        format!(
            "`{}` is already declared in every CommonJS module",
            name.name
        ),
    ))
}

fn too_new(source: &Arc<Source>, semantic: &Semantic<'_>) -> Vec<Finding> {
    let uses = semantic.nodes().iter().filter_map(|node| {
        let feature = match node.kind() {
            AstKind::VariableDeclaration(declaration) if declaration.kind.is_using() => {
                "`using` declarations"
            }
            AstKind::Decorator(_) => "decorators",
            AstKind::AccessorProperty(_) => "`accessor` fields",
            AstKind::ImportDeclaration(import) if import.phase.is_some() => "import phases",
            AstKind::WithClause(clause) if clause.keyword == WithClauseKeyword::Assert => {
                "`assert` on imports (it is now `with`)"
            }
            _ => return None,
        };
        Some((node.kind().span().start as usize, feature))
    });
    first_of_each_line(source, uses, |feature| {
        Finding::new(
            codes::SYNTAX_UNSUPPORTED,
            format!("Node.js 22 does not have {feature}"),
            "rewrite it, or compile the code for Node.js 22",
        )
        .certain(Certain::OnCurrentImage)
    })
}

fn wrong_format(source: &Arc<Source>, format: Format, errors: Errors) -> Vec<Finding> {
    let help = match format {
        Format::Module => {
            "the file's extension or `\"type\"` in package.json makes it an ES module: name it `.cjs`, or rewrite it"
        }
        _ => {
            "the file's extension or `\"type\"` in package.json makes it CommonJS: name it `.mjs`, or rewrite it"
        }
    };
    first_of_each_line(source, errors, |message| {
        Finding::new(codes::MODULE_SYSTEM_MISMATCH, message, help)
    })
}

fn syntax_errors(source: &Arc<Source>, text: &str, errors: Errors) -> Vec<Finding> {
    let allocator = Allocator::default();
    let parses = |language| {
        Parser::new(&allocator, text, language)
            .parse()
            .diagnostics
            .is_empty()
    };
    let help = if !parses(SourceType::unambiguous()) && parses(SourceType::ts()) {
        "this looks like TypeScript: compile it to JavaScript first"
    } else {
        "correct the syntax; the runtime is Node.js 22"
    };
    first_of_each_line(source, errors, |message| {
        let mut finding = Finding::new(codes::SYNTAX_ERROR, message, help);
        // Build scripts often compile JavaScript from a richer dialect.
        finding.survives_build = false;
        finding
    })
}
