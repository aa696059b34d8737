//! The *guards*: they refuse credentials and non-zip archives from any source, unless a `!` rule includes them.

use std::io::Read as _;
use std::path::Path;

use fission_types::Result;

use crate::rules::Verdict;
use crate::signature::Signature;
use crate::{Entry, errors, names};

const MOST_FILES_NAMED: usize = 10;
/// The most bytes read from a Python package's `RECORD`. Real ones are smaller.
const LONGEST_RECORD: u64 = 16 << 20;

/// The ends of the paths where tools keep passwords and tokens.
const CREDENTIAL_FILES: [&str; 30] = [
    ".aws/credentials",
    ".boto",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".dev.vars",
    ".docker/config.json",
    ".dockercfg",
    ".envrc",
    ".gem/credentials",
    ".git-credentials",
    ".git/config",
    ".kube/config",
    ".my.cnf",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".s3cfg",
    ".terraformrc",
    ".vault-token",
    "_netrc",
    "application_default_credentials.json",
    "credentials.tfrc.json",
    "gh/hosts.yml",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "keystore.jks",
    "kubeconfig",
    "secrets.toml",
];
const CREDENTIAL_EXTENSIONS: [&str; 9] = [
    "env",
    "keystore",
    "kubeconfig",
    "p12",
    "pfx",
    "ppk",
    "tfstate",
    "tfvars",
    "tfvars.json",
];
/// A file is no secret if one of its name's last two words is here, as in `.env.example` and `sample.env`.
const HARMLESS_WORDS: [&str; 7] = [
    "dist",
    "example",
    "sample",
    "template",
    "tmpl",
    "tpl",
    "truststore",
];
/// Extensions of source code and of encrypted files.
const HARMLESS_EXTENSIONS: [&str; 6] = ["enc", "gpg", "js", "schema", "ts", "vault"];

pub(crate) fn is_credential(entry: &Entry) -> bool {
    let mut paths = entry
        .disk_path()
        .into_iter()
        .chain([Path::new(&entry.path)]);
    !entry.is_folder()
        && !names::is_dependency(&entry.path)
        && (matches!(
            entry.signature,
            Signature::PrivateKey | Signature::RegistryToken
        ) || paths.any(is_named_as_credential))
}

fn is_named_as_credential(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let name = name
        .to_string_lossy()
        .trim_end_matches('~')
        .to_ascii_lowercase();
    let has_extension =
        |extension: &&str| (name.strip_suffix(extension)).is_some_and(|stem| stem.ends_with('.'));
    let is_settings = (name.strip_prefix(".env"))
        .is_some_and(|end| end.starts_with(['.', '-', '_']))
        || name.starts_with(".envrc.")
        || CREDENTIAL_EXTENSIONS.iter().any(has_extension);
    let mut last_words = name.rsplit(['.', '-', '_']).take(2);
    let is_harmless = last_words.any(|word| HARMLESS_WORDS.contains(&word))
        || HARMLESS_EXTENSIONS.iter().any(has_extension);
    (is_settings && !is_harmless)
        || (CREDENTIAL_FILES.iter())
            .any(|end| names::base_name(end) == name && (*end == name || path.ends_with(end)))
}

/// Fails if any of the `entries` is a credential.
pub(crate) fn refuse_credentials(entries: &[Entry]) -> Result<()> {
    let is_suspect = |entry: &&Entry| entry.verdict != Verdict::Insisted && is_credential(entry);
    let mut found = Vec::from_iter(entries.iter().filter(is_suspect).map(Entry::path));
    drop_installed(&mut found, entries);
    let Some(first) = found.first() else {
        return Ok(());
    };
    let mut listed = found[..found.len().min(MOST_FILES_NAMED)].join(", ");
    if found.len() > MOST_FILES_NAMED {
        listed += &format!(" and {} more", found.len() - MOST_FILES_NAMED);
    }
    let name = errors::one_line(names::base_name(first));
    Err(errors::invalid(format!(
        "the code holds credentials, which anyone who can read its Package would see: {listed}"
    ))
    .with_help(format!(
        "keep them in a Secret, and leave each out, as the line `{name}` in .fissionignore does; \
         `!{name}` ships it"
    )))
}

/// Removes the `paths` that pip installed. `pip install -t .` mixes them with the code, but lists them in `RECORD`.
fn drop_installed(paths: &mut Vec<&str>, entries: &[Entry]) {
    for record in entries {
        let Some(package) = record.path.strip_suffix(".dist-info/RECORD") else {
            continue;
        };
        let mut text = String::new();
        if let Some(Ok(reader)) = (!paths.is_empty()).then(|| record.open()) {
            // If the record cannot be read, its files stay suspect.
            let _ = reader.take(LONGEST_RECORD).read_to_string(&mut text);
        }
        let listed = text.lines().filter_map(|line| line.split(',').next());
        let listed = std::collections::HashSet::<_>::from_iter(listed);
        let folder = names::folder_of(package);
        paths.retain(|path| !(path.strip_prefix(folder)).is_some_and(|path| listed.contains(path)));
    }
}

/// Fails if a single file is an archive that Fission cannot unpack, or is named as a zip but is not one.
pub(crate) fn refuse_other_archives(file: &Entry) -> Result<()> {
    let extension = names::extension(&file.path).to_ascii_lowercase();
    let problem = match file.signature {
        _ if file.verdict == Verdict::Insisted => return Ok(()),
        Signature::Foreign(format) => format!("is {format}"),
        _ if matches!(&*extension, "jar" | "zip") => "does not start as a zip does".to_owned(),
        _ => return Ok(()),
    };
    let message = format!("{} {problem}, and Fission unpacks only zips", file.path);
    Err(errors::invalid(message).with_help("give the folder itself, or a zip of its contents"))
}
