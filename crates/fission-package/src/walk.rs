//! Lists the files on disk that go into an archive.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, FileType};
use std::path::{Path, PathBuf};

use fission_types::{Error, Result};

use crate::blob::Blob;
use crate::rules::{self, IGNORE_FILE, Rules, Verdict};
use crate::scan::Listed;
use crate::{Limits, errors, names};

const LEAVE_IT_OUT: &str = "list it in .fissionignore";

pub(crate) struct Walk<'a> {
    limits: &'a Limits,
    /// The caller's rules, at the root of the archive.
    own_rules: &'a Rules,
    excluded: HashSet<PathBuf>,
    link_root: Option<PathBuf>,
    /// Where links may lead, besides the folder being packed.
    bounds: Vec<PathBuf>,
    /// A cache for the parents of the caller's paths: their rules, and whether those leave them out.
    parents: HashMap<PathBuf, (Rules, bool)>,
    /// The real paths of the folders being read, outermost first.
    open_folders: Vec<PathBuf>,
    folder_count: usize,
    pub(crate) files: Vec<Listed>,
}

/// A file, folder or link on disk that may go into the archive.
struct Item {
    /// The path in the archive.
    path: String,
    /// The path on disk. Only its last part can be a link.
    place: PathBuf,
    kind: FileType,
    rules: Rules,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(
        limits: &'a Limits,
        own_rules: &'a Rules,
        excluded: &[PathBuf],
        link_root: Option<&Path>,
    ) -> Self {
        let excluded = excluded.iter().filter_map(|path| resolve_parent(path));
        Self {
            limits,
            own_rules,
            excluded: excluded.collect(),
            link_root: link_root.and_then(|root| root.canonicalize().ok()),
            bounds: Vec::new(),
            parents: HashMap::new(),
            open_folders: Vec::new(),
            folder_count: 0,
            files: Vec::new(),
        }
    }

    /// Lists a file that the caller gave, under `name`. Also returns the rules that apply at its path.
    pub(crate) fn lone_file(&mut self, name: &str, path: &Path) -> Result<(Listed, Rules)> {
        let (place, real) = self.locate(path)?;
        if !file_type(&real)?.is_file() {
            return Err(special_file(path));
        }
        let rules = self.own_rules.below(name).or(self.rules_at(&place)?.0);
        let file = Listed::given(name, Blob::Disk(real), &rules)?;
        Ok((file, rules))
    }

    /// Adds a file or folder that the caller gave. Ignore rules apply only to a folder's contents.
    pub(crate) fn add_given(&mut self, name: &str, path: &Path) -> Result<()> {
        if !file_type(path)?.is_dir() {
            let (file, _) = self.lone_file(name, path)?;
            self.files.push(file);
            return Ok(());
        }
        let (name, (_, real)) = (names::folder_path(name)?, self.locate(path)?);
        self.bounds = self.bounds_of(&real);
        let mut rules = self.own_rules.below(&name);
        if self
            .bounds
            .iter()
            .any(|bound| *bound != real && real.starts_with(bound))
        {
            rules = rules.or(self.rules_at(&real)?.0);
        }
        self.read_folder(&name, real, rules, Verdict::Given)
    }

    pub(crate) fn add_dependencies(&mut self, name: &str, folder: &Path) -> Result<()> {
        let (name, real) = (names::folder_path(name)?, real_path(folder)?);
        self.bounds = self.bounds_of(&real);
        self.read_folder(&name, real, Rules::for_dependencies(), Verdict::Given)
    }

    /// Adds a file or folder, unless the rules exclude it or a folder above it.
    pub(crate) fn add_selected(&mut self, name: &str, path: &Path) -> Result<()> {
        let place = resolve_parent(path).map_or_else(|| real_path(path), Ok)?;
        let (rules, is_left_out) = self.rules_at(&place)?;
        if is_left_out || place.ancestors().any(|above| self.excluded.contains(above)) {
            return Ok(());
        }
        let metadata = place.symlink_metadata();
        let kind = metadata
            .map_err(|cause| errors::unreadable(path, cause))?
            .file_type();
        let path_in_archive = match place.is_dir() {
            true => names::folder_path(name)?,
            false => names::file_path(name)?,
        };
        let parent = place.parent().unwrap_or(&place);
        self.bounds = self.bounds_of(parent);
        if self.bounds.is_empty() {
            self.bounds.extend(place.canonicalize());
        }
        self.check_way(path, parent)?;
        let rules = self.own_rules.below(&path_in_archive).or(rules);
        let item = Item {
            path: path_in_archive,
            place,
            kind,
            rules,
        };
        self.visit(item, Verdict::Given)
    }

    /// Returns `path` with its parent resolved, and `path` fully resolved.
    fn locate(&self, path: &Path) -> Result<(PathBuf, PathBuf)> {
        let real = real_path(path)?;
        self.check_way(path, &real)?;
        Ok((resolve_parent(path).unwrap_or_else(|| real.clone()), real))
    }

    /// Refuses a path that looks as if it is inside the project, but leads out of it through a link.
    fn check_way(&self, path: &Path, real: &Path) -> Result<()> {
        let is_plain = !path.iter().any(|part| part == "..");
        let folder = match &self.link_root {
            Some(root) if is_plain && path != root && path.starts_with(root) => root.clone(),
            _ => (resolve_parent(path).and_then(|place| Some(place.parent()?.to_owned())))
                .unwrap_or_default(),
        };
        let bounds = self.bounds_of(&folder);
        let is_inside = |path: &Path| bounds.iter().any(|bound| path.starts_with(bound));
        if !is_inside(&folder) || is_inside(real) {
            return Ok(());
        }
        let (link, target) = (path.display(), real.display());
        let message = format!("a symbolic link at {link} leads outside the project, to {target}");
        Err(errors::invalid(message).with_help("put a copy in its place, or give the real path"))
    }

    /// The caller's link root, and the repository that holds `folder`.
    fn bounds_of(&self, folder: &Path) -> Vec<PathBuf> {
        let is_repository =
            |above: &&Path| [".git", ".hg"].iter().any(|name| above.join(name).exists());
        let repository = folder.ancestors().find(is_repository).map(Path::to_owned);
        self.link_root.iter().cloned().chain(repository).collect()
    }

    /// The rules for `place` from the ignore files above it, and whether they leave out a folder
    /// between the link root and it.
    fn rules_at(&mut self, place: &Path) -> Result<(Rules, bool)> {
        let parent = place.parent().unwrap_or(place);
        if !self.parents.contains_key(parent) {
            let bounds = self.bounds_of(parent);
            let is_inside = |above: &&Path| {
                *above == parent || bounds.iter().any(|bound| above.starts_with(bound))
            };
            let folders = Vec::from_iter(parent.ancestors().take_while(is_inside));
            let (mut rules, mut is_left_out) = (Rules::default(), false);
            for folder in folders.into_iter().rev() {
                rules = rules.below(&name_of(folder));
                let is_judged = (self.link_root.as_ref())
                    .is_some_and(|root| folder != root && folder.starts_with(root));
                is_left_out |= is_judged && rules.verdict(&name_of(folder), true).is_left_out();
                rules.add_from(folder)?;
            }
            self.parents.insert(parent.to_owned(), (rules, is_left_out));
        }
        let (rules, is_left_out) = &self.parents[parent];
        Ok((rules.below(&name_of(place)), *is_left_out))
    }

    fn read_folder(
        &mut self,
        path: &str,
        real: PathBuf,
        mut rules: Rules,
        verdict: Verdict,
    ) -> Result<()> {
        if self.open_folders.contains(&real) {
            let message = format!(
                "symbolic links form a loop: {path} leads back to {}",
                real.display()
            );
            return unless_in_dependency(path, errors::invalid(message).with_help(LEAVE_IT_OUT));
        }
        let children = list(&real).map_err(|cause| errors::unreadable(&real, cause))?;
        let holds = |wanted: &str| children.iter().any(|(name, _)| name == wanted);
        let is_beside = |wanted: &str| real.with_file_name(wanted).exists();
        if verdict == Verdict::Found
            && rules::is_local_build(names::base_name(path), holds, is_beside)
        {
            return Ok(());
        }
        self.folder_count += 1;
        self.limits.check_count(self.folder_count - 1, "folders")?;
        if holds(IGNORE_FILE) {
            rules.add_from(&real)?;
        }
        let prefix = if path.is_empty() {
            String::new()
        } else {
            format!("{path}/")
        };
        if !path.is_empty() && children.iter().all(|(name, _)| name == ".DS_Store") {
            let nothing = Blob::memory(bytes::Bytes::new());
            self.files
                .push(Listed::new(prefix.clone(), nothing, verdict));
        }
        self.open_folders.push(real.clone());
        for (name, kind) in children {
            let shown = name.to_string_lossy();
            let (path, rules) = ([&prefix, &*shown].concat(), rules.below(&shown));
            let place = real.join(&name);
            self.visit(
                Item {
                    path,
                    place,
                    kind,
                    rules,
                },
                Verdict::Found,
            )?;
        }
        self.open_folders.pop();
        Ok(())
    }

    /// `by_default` is the verdict on a file that no rule matches.
    fn visit(&mut self, mut item: Item, by_default: Verdict) -> Result<()> {
        let is_link = item.kind.is_symlink();
        let is_folder = item.kind.is_dir() || (is_link && item.place.is_dir());
        let verdict = match item.rules.verdict(&name_of(&item.place), is_folder) {
            Verdict::Found if !is_folder => by_default,
            verdict => verdict,
        };
        if verdict.is_left_out() || self.excluded.contains(&item.place) {
            return Ok(());
        }
        if item
            .place
            .file_name()
            .is_some_and(|name| name.to_str().is_none())
        {
            let message = format!("the name of {} is not valid UTF-8", item.place.display());
            return Err(errors::invalid(message).with_help("rename it"));
        }
        names::check(&item.path)?;
        self.limits.check_depth(&item.path)?;
        if is_link && !self.follow_link(&mut item)? {
            return Ok(());
        }
        if item.kind.is_dir() {
            return self.read_folder(&item.path, item.place, item.rules, verdict);
        }
        if !item.kind.is_file() {
            return Err(special_file(&item.place).with_help(LEAVE_IT_OUT));
        }
        let file = Listed::new(item.path, Blob::Disk(item.place), verdict);
        self.files.push(Listed { is_link, ..file });
        self.limits.check_count(self.files.len(), "files")
    }

    /// Points `item` at its link's target. Returns `false` if there is nothing to ship there.
    fn follow_link(&mut self, item: &mut Item) -> Result<bool> {
        let link = &item.place;
        let refuse = |problem: String| {
            errors::invalid(format!("the symbolic link {} {problem}", link.display()))
                .with_help(format!("put a copy in its place, or {LEAVE_IT_OUT}"))
        };
        let target = match link.canonicalize() {
            Ok(target) => target,
            Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
                return Err(errors::unreadable(link, cause));
            }
            // Emacs's lock files are broken links with such names.
            Err(_) if name_of(link).starts_with(".#") => return Ok(false),
            Err(cause) => {
                let error =
                    refuse("leads nowhere, or back to itself".to_owned()).with_source(cause);
                return unless_in_dependency(&item.path, error).map(|()| false);
            }
        };
        let is_near = (self.open_folders.first()).is_some_and(|root| target.starts_with(root));
        if !is_near && !self.bounds.iter().any(|bound| target.starts_with(bound)) {
            let target = target.display();
            return Err(refuse(format!(
                "leads outside the folder and its repository, to {target}"
            )));
        }
        if let Some(needed) = stranded_dependency(link, &target) {
            let problem = format!("leads into pnpm's store, and a copy would not find {needed}");
            return Err(refuse(problem).with_help("run `pnpm install --node-linker=hoisted`"));
        }
        item.kind = file_type(&target)?;
        if item.kind.is_dir() && !is_near {
            item.rules = std::mem::take(&mut item.rules).or(self.rules_at(&target)?.0);
        }
        item.place = target;
        Ok(!self.excluded.contains(&item.place))
    }
}

/// Ignores `error` inside dependencies. Package managers leave broken or looping links there, which nothing can use.
fn unless_in_dependency(path: &str, error: Error) -> Result<()> {
    if names::is_dependency(path) {
        Ok(())
    } else {
        Err(error)
    }
}

/// Names a dependency that a copy of `target` at `link` would not find. pnpm keeps them beside a package in its store.
fn stranded_dependency(link: &Path, target: &Path) -> Option<String> {
    let is_in_store = |path: &Path| path.iter().any(|part| part == ".pnpm");
    let modules = |path: &Path| {
        let found = path
            .ancestors()
            .skip(1)
            .take(2)
            .find(|above| above.ends_with("node_modules"));
        found.map(Path::to_owned)
    };
    let store = modules(target).filter(|_| is_in_store(target) && !is_in_store(link))?;
    let (here, siblings) = (modules(link)?, list(&store).ok()?);
    let mut names = siblings.into_iter().map(|(name, _)| name);
    let missing = names.find(|name| name != ".bin" && !here.join(name).exists())?;
    Some(missing.to_string_lossy().into_owned())
}

/// Sorted, so that the first error is the same on every file system.
fn list(folder: &Path) -> std::io::Result<Vec<(OsString, FileType)>> {
    let mut children = fs::read_dir(folder)?
        .map(|child| child.and_then(|child| Ok((child.file_name(), child.file_type()?))))
        .collect::<std::io::Result<Vec<_>>>()?;
    children.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    Ok(children)
}

pub(crate) fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Where `path` is, without following it if it is a link. It need not exist.
fn resolve_parent(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    match path.file_name() {
        Some(name) => Some(path.parent()?.canonicalize().ok()?.join(name)),
        None => path.canonicalize().ok(),
    }
}

fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .map_err(|cause| errors::unreadable(path, cause))
}

fn file_type(path: &Path) -> Result<FileType> {
    Ok(path
        .metadata()
        .map_err(|cause| errors::unreadable(path, cause))?
        .file_type())
}

fn special_file(path: &Path) -> Error {
    errors::invalid(format!(
        "{} is a pipe, socket or device, not a regular file",
        path.display()
    ))
}
