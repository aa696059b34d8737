//! Finds the file that a person would call "the function's code".

use std::fmt;

use crate::{Contents, Entry, names};

const SOURCE_EXTENSIONS: [&str; 14] = [
    "py", "js", "mjs", "cjs", "ts", "go", "rb", "php", "pl", "sh", "rs", "java", "cs", "kt",
];
const SCRIPT_EXTENSIONS: [&str; 3] = ["js", "mjs", "cjs"];
const USUAL_STEMS: [&str; 5] = ["main", "index", "handler", "app", "function"];

/// One of the two archives of a Package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ArchiveRole {
    /// `spec.source`, which a builder turns into the deployment.
    Source,
    /// `spec.deployment`, which the runtime loads.
    Deployment,
}

/// A text file from an archive. Write an edit back with [`Contents::with_file`].
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct SourceFile {
    /// The path inside the archive.
    pub path: String,
    /// The whole text, unaltered.
    pub text: String,
}

impl SourceFile {
    /// The file to show for a Package, and the archive that holds it: source before deployment.
    ///
    /// ```
    /// use fission_package::{ArchiveRole, Code, SourceFile};
    ///
    /// let source = Code::files([("api.py", "def get(): ..."), ("main.py", "")]).scan()?;
    /// let (role, file) = SourceFile::find(Some(&source), None, "api.get").unwrap();
    /// assert_eq!((role, file.path.as_str()), (ArchiveRole::Source, "api.py"));
    /// # Ok::<(), fission_types::Error>(())
    /// ```
    pub fn find(
        source: Option<&Contents>,
        deployment: Option<&Contents>,
        entry_point: &str,
    ) -> Option<(ArchiveRole, Self)> {
        [
            (ArchiveRole::Source, source),
            (ArchiveRole::Deployment, deployment),
        ]
        .into_iter()
        .find_map(|(role, contents)| Some((role, contents?.main_source(entry_point)?)))
    }
}

/// Code can hold secrets, so its text is not shown.
impl fmt::Debug for SourceFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("SourceFile")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

pub(crate) fn main_source(contents: &Contents, entry_point: &str) -> Option<SourceFile> {
    let read = |path: &str| read_text(contents, path);
    let mut likeliest: Vec<&str> = contents.entries().iter().map(Entry::path).collect();
    likeliest.sort_by_cached_key(|path| rank(path));
    let own_sources = || likeliest.iter().copied().filter(|path| is_own_source(path));
    (named_paths(contents, entry_point)
        .iter()
        .find_map(|path| read(path)))
    .or_else(|| {
        own_sources()
            .filter(|path| is_class_file(path, entry_point))
            .find_map(read)
    })
    .or_else(|| {
        let symbol = Some(entry_point).filter(|symbol| is_identifier(symbol))?;
        own_sources()
            .filter_map(read)
            .find(|file| defines(&file.text, symbol))
    })
    .or_else(|| {
        likeliest
            .iter()
            .copied()
            .filter(|path| is_worth_showing(path))
            .find_map(read)
    })
}

/// The paths that the entry point could name, in any runtime.
fn named_paths(contents: &Contents, entry_point: &str) -> Vec<String> {
    if entry_point.is_empty() {
        return ["main.py".to_owned()]
            .into_iter()
            .chain(package_main(contents))
            .collect();
    }
    let literal = entry_point.split("::").next().unwrap_or(entry_point);
    let python = entry_point
        .rsplit_once('.')
        .map_or("main", |(module, _)| module)
        .replace('.', "/");
    let node = entry_point.split('.').next().unwrap_or(entry_point);
    let mut paths = vec![literal.trim_start_matches("./").to_owned()];
    paths.extend(SCRIPT_EXTENSIONS.map(|extension| format!("{node}.{extension}")));
    paths.extend([format!("{python}/__init__.py"), format!("{python}.py")]);
    paths
}

fn package_main(contents: &Contents) -> Option<String> {
    let manifest: serde_json::Value =
        serde_json::from_slice(&contents.read("package.json").ok()?).ok()?;
    // The Node.js runtime ignores a `main` that is not at the top level.
    manifest
        .get("main")?
        .as_str()
        .filter(|main| !main.contains('/'))
        .map(str::to_owned)
}

fn is_class_file(path: &str, class: &str) -> bool {
    let file = format!("/{}.{}", class.replace('.', "/"), names::extension(path));
    matches!(names::extension(path), "java" | "kt" | "cs" | "rs")
        && format!("/{path}").ends_with(&file)
}

fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_identifier_part)
}

fn is_identifier_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn defines(text: &str, symbol: &str) -> bool {
    text.lines().any(|line| {
        let mut words = line.split([' ', '\t', '(', ':', ';']);
        let keyword = words.find(|word| !matches!(*word, "" | "pub" | "public" | "async"));
        matches!(keyword, Some("def" | "func" | "var" | "fn" | "class"))
            && words.next() == Some(symbol)
    })
}

fn is_source(path: &str) -> bool {
    SOURCE_EXTENSIONS.contains(&names::extension(path))
}

fn is_own_source(path: &str) -> bool {
    is_source(path) && !names::is_dependency(path)
}

/// Hidden files hold settings and secrets, and a jar's manifest is not its source.
fn is_worth_showing(path: &str) -> bool {
    !path.starts_with("META-INF/") && !path.split('/').any(|part| part.starts_with('.'))
}

/// Lower is likelier.
fn rank(path: &str) -> (bool, bool, bool, usize, usize) {
    let stem = names::base_name(path).split('.').next().unwrap_or_default();
    let is_helper = matches!(stem, "build" | "setup" | "__init__")
        || stem.starts_with("test_")
        || stem.ends_with("_test");
    let usual = USUAL_STEMS
        .iter()
        .position(|usual| *usual == stem)
        .unwrap_or(usize::MAX);
    (
        names::is_dependency(path),
        !is_source(path),
        is_helper,
        path.matches('/').count(),
        usual,
    )
}

fn read_text(contents: &Contents, path: &str) -> Option<SourceFile> {
    let text = contents.read_text(path).ok()??;
    Some(SourceFile {
        path: path.to_owned(),
        text,
    })
}
