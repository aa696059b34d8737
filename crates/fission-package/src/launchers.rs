//! Replaces symbolic links to scripts by *launchers*: short scripts that run the original. Fission does
//! not unpack links, and a copy of a script would look for its neighbouring files in the wrong folder.

use std::collections::{HashMap, HashSet};
use std::io::Read as _;

use fission_types::Result;

use crate::blob::Blob;
use crate::scan::{self, Listed};
use crate::signature::HEAD_SIZE;
use crate::{Entry, Limits, names};

/// Valid both as CommonJS and as a module, since the nearest package.json decides which it is.
const NODE: &str = r#"const original = ORIGINAL;
if (typeof require === "function" && require.main !== module) {
  module.exports = require(original);
} else {
  Promise.all([import("module"), import("path")]).then(([loader, path]) => {
    process.argv[1] = path.resolve(process.argv[1], "..", original);
    loader.default.runMain();
  });
}"#;
const PYTHON: &str = "import os, sys
original = os.path.join(os.path.dirname(__file__), ORIGINAL)
os.execv(sys.executable, [sys.executable, original, *sys.argv[1:]])";

/// Replaces each link's copy by a launcher where it needs one, if the link's target is shipped too.
pub(crate) fn substitute(entries: &mut [Entry], limits: &Limits) -> Result<()> {
    let links = entries.iter().filter(|entry| entry.is_link);
    let linked = HashSet::<_>::from_iter(links.map(Entry::sha256));
    let originals =
        (entries.iter().rev()).filter(|entry| !entry.is_link && linked.contains(&entry.sha256()));
    let originals: HashMap<_, _> =
        (originals.map(|entry| (entry.origin(), entry.path.clone()))).collect();
    for link in entries.iter_mut().filter(|entry| entry.is_link) {
        let Some(original) = originals.get(&link.origin()) else {
            continue;
        };
        let mut head = Vec::new();
        (link.open()?.take(HEAD_SIZE as u64).read_to_end(&mut head))
            .map_err(|cause| link.error(cause))?;
        if let Some(text) = launcher(&link.path, original, &String::from_utf8_lossy(&head)) {
            let file = Listed::new(link.path.clone(), Blob::memory(text.into()), link.verdict);
            *link = Entry {
                executable: link.executable,
                ..scan::single_entry(&file, limits)?
            };
        }
    }
    Ok(())
}

/// The launcher's text, or `None` if a copy behaves like the link.
fn launcher(link: &str, original: &str, text: &str) -> Option<String> {
    if names::folder_of(link) == names::folder_of(original) {
        return None;
    }
    let way = way_between(link, original);
    let quoted = serde_json::Value::from(way.as_str()).to_string();
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    // Node.js, unlike Python, resolves a module's imports from its real path.
    if matches!(names::extension(link), "js" | "cjs" | "mjs") && !text.starts_with("#!") {
        if mentions(&[
            "from './",
            "from \"./",
            "from '../",
            "from \"../",
            "import.meta",
        ]) {
            let default = match mentions(&["export default", "as default"]) {
                true => format!("export {{ default }} from {quoted};\n"),
                false => String::new(),
            };
            return Some(format!("export * from {quoted};\n{default}"));
        }
        return mentions(&["require('.", "require(\".", "__dirname"])
            .then(|| format!("module.exports = require({quoted});\n"));
    }
    let first_line = text.lines().next().filter(|line| line.starts_with("#!"))?;
    let body = match names::extension(link) {
        _ if first_line.contains("node") => NODE,
        "" if first_line.contains("python") => PYTHON,
        // A shell script sees the link's own path, unless it asks for the real one.
        _ if first_line.contains("sh") && !mentions(&["readlink", "realpath"]) => return None,
        "" | "sh" => {
            let way = way.replace('\'', r"'\''");
            return Some(format!(
                "#!/bin/sh\nexec \"${{0%\"${{0##*/}}\"}}\"'{way}' \"$@\"\n"
            ));
        }
        _ => return None,
    };
    Some(format!(
        "{first_line}\n{}\n",
        body.replace("ORIGINAL", &quoted)
    ))
}

/// The path of `original` from the folder of `link`.
fn way_between(link: &str, original: &str) -> String {
    let folders = names::folder_of(link).split_terminator('/');
    let pairs = folders.clone().zip(original.split('/'));
    let shared = pairs.take_while(|(left, right)| left == right).count();
    let up = folders.skip(shared).map(|_| "..");
    let way = Vec::from_iter(up.chain(original.split('/').skip(shared))).join("/");
    if way.starts_with("../") {
        way
    } else {
        format!("./{way}")
    }
}
