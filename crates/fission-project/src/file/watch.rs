//! Notices when a project's files change.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::dependencies::CACHE;
use super::{ProjectFile, folder_of};

/// Tools write these as they run, and they are often huge.
const SKIPPED: [&str; 6] = [
    CACHE,
    ".git",
    ".venv",
    "__pycache__",
    "node_modules",
    "target",
];

/// The files below a path, and the code that its `fission.toml` names elsewhere. It looks at their
/// sizes and times when asked, so it works on any file system.
#[derive(Debug)]
pub struct SourceWatch {
    paths: Vec<PathBuf>,
    seen: Option<u64>,
}

impl SourceWatch {
    /// Watches `paths`, which may be files or folders.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            paths: paths.into_iter().collect(),
            seen: None,
        }
    }

    /// Whether anything differs from the last call. The first call says yes.
    pub fn has_changed(&mut self) -> bool {
        let mut state = DefaultHasher::new();
        for path in &self.paths {
            let (sources, outputs) = sources_of(path);
            for source in sources {
                hash_tree(&source, outputs.clone(), &mut state);
            }
        }
        self.seen.replace(state.finish()) != Some(state.finish())
    }
}

/// What to look at, and what to pass over because a `build` command writes it.
fn sources_of(path: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let Ok(stage) = ProjectFile::read(path).and_then(|file| file.without_stage()) else {
        // The archives of a spec directory take their files from beside it.
        let project = path.parent().filter(|_| path.ends_with("specs"));
        return (
            vec![folder_of(project.unwrap_or(path)).to_owned()],
            Vec::new(),
        );
    };
    let root = &stage.file.root;
    let (mut sources, mut outputs) = (vec![root.clone()], Vec::new());
    for (_, function) in &stage.functions {
        let named = function.code.iter().chain(function.include.values());
        let named = named.filter_map(|path| root.join(path).canonicalize().ok());
        sources.extend(named.filter(|path| !path.starts_with(root)));
        let output = function.code.as_ref().zip(function.output.as_ref());
        outputs.extend(
            output.and_then(|(code, output)| root.join(code).join(output).canonicalize().ok()),
        );
    }
    (sources, outputs)
}

fn hash_tree(root: &Path, outputs: Vec<PathBuf>, state: &mut DefaultHasher) {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp);
    walk.filter_entry(move |entry| {
        !SKIPPED.iter().any(|name| entry.file_name() == *name)
            && !outputs.iter().any(|it| it == entry.path())
    });
    for entry in walk.build().flatten() {
        if let Some(file) = entry.metadata().ok().filter(|it| it.is_file()) {
            (entry.path(), file.len(), file.modified().ok()).hash(state);
        }
    }
}
