//! Notices when a project's files change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ignore::WalkBuilder;

use super::dependencies::CACHE;
use super::function::code_folder;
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

/// Detects changes to the files below some paths, and to any code that a `fission.toml` there names elsewhere. It polls
/// sizes and modification times, so it works on any file system.
#[derive(Debug)]
pub struct SourceWatch {
    paths: Vec<PathBuf>,
    seen: Option<Files>,
    /// Files that changed between builds, and so were edited by the user.
    edited: BTreeSet<PathBuf>,
    /// What changed during the last build.
    built: BTreeSet<PathBuf>,
    is_behind: bool,
}

type Files = BTreeMap<PathBuf, (u64, Option<SystemTime>)>;

impl SourceWatch {
    /// Watches `paths`, which may be files or folders.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            paths: paths.into_iter().collect(),
            seen: None,
            edited: BTreeSet::new(),
            built: BTreeSet::new(),
            is_behind: true,
        }
    }

    /// Whether any file has changed since the last call. The first call returns `true`.
    pub fn has_changed(&mut self) -> bool {
        let changed = self.look();
        let has_changed = std::mem::take(&mut self.is_behind) || !changed.is_empty();
        self.edited.extend(changed);
        has_changed
    }

    /// Call this after loading the project. A file that changes during two builds in a row, and never between builds,
    /// counts as build output. Any other may have been saved by the user, and counts as a change.
    pub fn after_build(&mut self) {
        let changed = self.look();
        let is_output = |path| self.built.contains(path) && !self.edited.contains(path);
        self.is_behind = !changed.iter().all(is_output);
        self.built = changed;
    }

    /// The files that were added, removed or changed since the last call.
    fn look(&mut self) -> BTreeSet<PathBuf> {
        let mut now = Files::new();
        for (sources, outputs) in self.paths.iter().map(|path| sources_of(path)) {
            for source in sources {
                list_tree(&source, outputs.clone(), &mut now);
            }
        }
        let before = self.seen.as_ref().unwrap_or(&now);
        let differing =
            (now.keys().chain(before.keys())).filter(|path| now.get(*path) != before.get(*path));
        let changed = differing.cloned().collect();
        self.seen = Some(now);
        changed
    }
}

/// The paths to watch, and the paths to skip because a `build` command writes them.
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
        outputs.extend(output.and_then(|(code, output)| {
            code_folder(&root.join(code))
                .join(output)
                .canonicalize()
                .ok()
        }));
    }
    (sources, outputs)
}

fn list_tree(root: &Path, outputs: Vec<PathBuf>, files: &mut Files) {
    let mut walk = WalkBuilder::new(root);
    walk.standard_filters(false).follow_links(true);
    walk.filter_entry(move |entry| {
        !SKIPPED.iter().any(|name| entry.file_name() == *name)
            && !outputs.iter().any(|it| it == entry.path())
    });
    for entry in walk.build().flatten() {
        if let Some(file) = entry.metadata().ok().filter(|it| it.is_file()) {
            files.insert(entry.into_path(), (file.len(), file.modified().ok()));
        }
    }
}
