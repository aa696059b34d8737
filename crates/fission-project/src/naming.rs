use std::path::Path;

use fission_package::Digest;
use fission_types::{Error, ErrorKind, Result, is_dns_label};

const LABEL_LENGTH: usize = 63;
const HASH_LENGTH: usize = 10;
/// A builder's Service is named after its environment and that object's resource version. The name
/// must fit a label, and start with a letter.
const BUILDER_NAME_LENGTH: usize = 47;

/// File and folder names that are common to many projects, and so do not identify the code.
const GENERIC_NAMES: &str = "api app application backend bin bootstrap build bundle cmd code default \
    deploy deployment dist entry entrypoint fn func function functions handler handlers index init \
    lambda lambda-function lib main mod out output package pkg program release run script server \
    service source sources src target";

/// A DNS label made of `base` and a hash of `base` and `parts`.
///
/// A long `base` is cut to fit, and the hash keeps such names apart. The same input gives the same
/// name in every release.
pub fn derived_name(base: &str, parts: &[&str]) -> String {
    let hashed: String = [base]
        .iter()
        .chain(parts)
        .flat_map(|part| [part, "\0"])
        .collect();
    let hash: String = Digest::of(hashed)
        .to_string()
        .chars()
        .take(HASH_LENGTH)
        .collect();
    let stem = to_label(base, LABEL_LENGTH - HASH_LENGTH - 1);
    if stem.is_empty() {
        hash
    } else {
        format!("{stem}-{hash}")
    }
}

/// A function name for the code at `path`: the folder's name, or the file's without its extension,
/// as a DNS label.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if that leaves no letter or digit.
pub fn name_from_path(path: &Path) -> Result<String> {
    let named = match path.file_name() {
        Some(_) => path.to_owned(),
        None => path.canonicalize().unwrap_or_default(),
    };
    let stem = if named.is_dir() {
        named.file_name()
    } else {
        named.file_stem()
    };
    let name = to_label(&stem.unwrap_or_default().to_string_lossy(), LABEL_LENGTH);
    if name.is_empty() {
        let message = format!("no function name can be made from {}", path.display());
        return Err(
            Error::new(ErrorKind::InvalidInput, message).with_help("give the function a name")
        );
    }
    Ok(name)
}

/// Whether `name` is generic, like `main` or `src`, so that unrelated code could get the same function name.
pub fn is_generic(name: &str) -> bool {
    GENERIC_NAMES.split(' ').any(|generic| generic == name)
}

/// The end of `path`, back to the nearest name that is not [generic](is_generic), such as `orders/src`. It is the same
/// in any checkout.
pub fn origin_of(path: &Path) -> String {
    let whole = path.canonicalize().or_else(|_| std::path::absolute(path));
    let whole = whole.unwrap_or_default();
    let mut names = Vec::new();
    for name in whole.ancestors().map(name_from_path) {
        let name = name.unwrap_or_default();
        names.insert(0, name.clone());
        if !is_generic(&name) {
            break;
        }
    }
    names.join("/")
}

/// The name of a function's own environment: the function's, unless Fission cannot work with that.
pub(crate) fn own_environment_name(function: &str, has_builder: bool) -> String {
    // The runtime container is named after the Environment, and `fetcher` is the name of its sidecar.
    let is_taken = function == "fetcher";
    let suits_builder = function.len() <= BUILDER_NAME_LENGTH && !starts_with_digit(function);
    if is_taken || (has_builder && !suits_builder) {
        derived_environment_name(function)
    } else {
        function.to_owned()
    }
}

/// A name for an Environment that cannot have its function's name. It is valid with a builder too.
pub(crate) fn derived_environment_name(function: &str) -> String {
    let start = if starts_with_digit(function) {
        format!("f-{function}")
    } else {
        function.to_owned()
    };
    derived_name(
        &to_label(&start, BUILDER_NAME_LENGTH - HASH_LENGTH - 1),
        &[function, "environment"],
    )
}

fn starts_with_digit(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_digit())
}

pub(crate) fn require_function_name(name: &str) -> Result<()> {
    if is_dns_label(name) {
        return Ok(());
    }
    let rule =
        "use at most 63 lower-case letters, digits and `-`, with a letter or digit at each end";
    let help = match to_label(name, LABEL_LENGTH).as_str() {
        "" => rule.to_owned(),
        suggestion => format!("{rule}, such as {suggestion:?}"),
    };
    Err(Error::new(
        ErrorKind::InvalidInput,
        format!("{name:?} is not a valid function name"),
    )
    .with_help(help))
}

fn to_label(text: &str, length: usize) -> String {
    let words: Vec<_> = text
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut label = words.join("-").to_ascii_lowercase();
    label.truncate(length);
    label.trim_end_matches('-').to_owned()
}
