//! Applies ignore rules and resolves links for files in memory or in a ready zip, as `walk` does on disk.

use std::collections::HashMap;
use std::io::Read as _;

use fission_types::Result;

use crate::rules::{self, IGNORE_FILE, Rules, Verdict};
use crate::{Entry, Limits, errors, guards, names};

/// As many links as Linux follows in one path.
const MOST_HOPS: usize = 40;

/// Gives each of the sorted `entries` the verdict of `rules` and of the ignore files among them.
pub(crate) fn judge(entries: &mut [Entry], rules: &Rules, limits: &Limits) -> Result<()> {
    judge_folder(entries, "", rules.clone(), limits)
}

fn judge_folder(
    entries: &mut [Entry],
    folder: &str,
    mut rules: Rules,
    limits: &Limits,
) -> Result<()> {
    if let Some(file) = find(entries, &[folder, IGNORE_FILE].concat()) {
        rules.add(&file.path, &file.read(limits)?)?;
    }
    let is_crate = find(entries, &[folder, "Cargo.toml"].concat()).is_some();
    let same_child = |left: &Entry, right: &Entry| child(left, folder) == child(right, folder);
    for group in entries.chunk_by_mut(same_child) {
        let path = [folder, child(&group[0], folder)].concat();
        let name = names::base_name(path.trim_end_matches('/'));
        let (rules, is_folder) = (rules.below(name), path.ends_with('/'));
        let holds = |inside: &str| {
            group
                .iter()
                .any(|entry| child(entry, &path).trim_end_matches('/') == inside)
        };
        let is_local_build = is_folder && rules::is_local_build(name, holds, |_| is_crate);
        let verdict = match rules.verdict(name, is_folder) {
            Verdict::Found if is_local_build => Verdict::Clutter,
            Verdict::Found => Verdict::Given,
            verdict => verdict,
        };
        if is_folder && !verdict.is_left_out() && group[0].path != path {
            judge_folder(group, &path, rules, limits)?;
        } else {
            group.iter_mut().for_each(|entry| entry.verdict = verdict);
        }
    }
    Ok(())
}

/// The child of `folder` that is or contains `entry`. It ends in a slash if it is a folder.
fn child<'a>(entry: &'a Entry, folder: &str) -> &'a str {
    let mut parts = entry.path[folder.len()..].split_inclusive('/');
    parts.next().unwrap_or_default()
}

fn find<'a>(entries: &'a [Entry], path: &str) -> Option<&'a Entry> {
    let index = entries.binary_search_by(|entry| entry.path().cmp(path));
    entries.get(index.ok()?)
}

/// Applies the ignore files outside a ready zip to its credentials only, since they were written for the sources.
pub(crate) fn judge_credentials(entries: &mut [Entry], outside: &Rules) {
    for entry in entries.iter_mut() {
        if entry.verdict == Verdict::Given && guards::is_credential(entry) {
            let rules = outside.below(&entry.path);
            entry.verdict = rules.verdict(names::base_name(&entry.path), false);
        }
    }
}

/// Turns a path with Windows' separators into one that makes folders in a pod.
pub(crate) fn with_slashes(mut entry: Entry) -> Result<Entry> {
    let path = entry.path.replace('\\', "/");
    entry.path = names::folder_path(&path)?;
    if path.ends_with('/') {
        entry.path.push('/');
    }
    Ok(entry)
}

/// Replaces each link among the sorted `entries` of a zip by a copy of what it leads to.
pub(crate) fn follow_links(entries: &[Entry], limits: &Limits) -> Result<Vec<Entry>> {
    let mut targets = HashMap::new();
    for link in entries.iter().filter(|entry| entry.is_link) {
        let mut target = String::new();
        let mut reader = link.open()?.take(names::LONGEST_PATH as u64);
        // A target that is not text stays empty, and so is treated as a broken link.
        let _ = reader.read_to_string(&mut target);
        targets.insert(link.path(), target);
    }
    let mut pending = Vec::from_iter(entries.iter().map(|entry| (entry.path.clone(), entry)));
    let (mut followed, mut seen) = (Vec::new(), 0);
    while let Some((path, entry)) = pending.pop() {
        if !entry.is_link {
            let is_link = path != entry.path && targets.contains_key(&*path);
            followed.push(Entry {
                path,
                is_link,
                ..entry.clone()
            });
            continue;
        }
        limits.check_depth(&path)?;
        let before = pending.len();
        if let Some(target) = resolve(&entry.path, &targets) {
            pending.extend(find(entries, &target).map(|file| (path.clone(), file)));
            let folder = target + "/";
            let inside = entries[entries.partition_point(|other| other.path < folder)..].iter();
            let inside = inside.map_while(|other| Some((other.path.strip_prefix(&folder)?, other)));
            if !entry.path.starts_with(&folder) {
                pending.extend(inside.map(|(rest, other)| (format!("{path}/{rest}"), other)));
            }
        }
        if pending.len() == before && !names::is_dependency(&path) {
            let message = format!("the symbolic link {path} leads out of the zip, or nowhere");
            return Err(errors::invalid(message)
                .with_help("give the folder itself, or zip it without `-y`"));
        }
        seen += pending.len() - before;
        limits.check_count(seen, "files")?;
    }
    Ok(followed)
}

/// Resolves every link in `path`. `None` if it leaves the zip or loops.
fn resolve(path: &str, targets: &HashMap<&str, String>) -> Option<String> {
    let (mut done, mut pending, mut hops) = (Vec::new(), Vec::from_iter(path.rsplit('/')), 0);
    while let Some(part) = pending.pop() {
        match part {
            "" | "." => continue,
            ".." => drop(done.pop()?),
            _ => done.push(part),
        }
        if let Some(target) = targets.get(&*done.join("/")) {
            hops += 1;
            done.pop()
                .filter(|_| hops <= MOST_HOPS && !target.starts_with('/'))?;
            pending.extend(target.rsplit('/'));
        }
    }
    Some(done.join("/"))
}
