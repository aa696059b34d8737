//! Turns an uploaded file into code.

use fission_sdk::package::{Contents, Entry, Limits};
use fission_sdk::{Code, ErrorKind};

use super::blocking;
use super::inputs::Upload;
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};

/// Reads an upload once, so that a damaged zip is the caller's fault and not the cluster's.
pub(super) async fn uploaded(
    caller: &Caller,
    Upload { file_name, bytes }: Upload,
    entry_point: Option<&str>,
) -> Outcome<Code> {
    let limits = Limits::default().with_max_total_size(caller.limits.max_unpacked as u64);
    let code = Code::bytes(&file_name, bytes).with_limits(limits.clone());
    let entry_point = entry_point.unwrap_or_default().to_owned();
    blocking(move || {
        let contents = code.scan().map_err(|error| match error.kind() {
            ErrorKind::Corrupt => Failure::bad_request(error.message()).about(&file_name),
            _ => Failure::from(error).about(&file_name),
        })?;
        let inner = folder_content(&contents, &entry_point)?;
        Ok(inner.map_or(code, |inner| inner.with_limits(limits)))
    })
    .await
}

/// What a zipped folder holds, since a runtime looks for code at the archive's root. A folder that
/// the entry point leads into is meant to be there.
fn folder_content(contents: &Contents, entry_point: &str) -> Outcome<Option<Code>> {
    let is_code = |entry: &&Entry| !entry.path().starts_with("__MACOSX/");
    let entries = Vec::from_iter(contents.entries().iter().filter(is_code));
    let Some((folder, _)) = entries.first().and_then(|it| it.path().split_once('/')) else {
        return Ok(None);
    };
    let inside = |entry: &&Entry| {
        Some(
            entry
                .path()
                .strip_prefix(folder)?
                .strip_prefix('/')?
                .to_owned(),
        )
    };
    let Some(paths) = entries.iter().map(inside).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    // `shop.main` names the file `shop.py` as well as the package `shop`.
    let has_namesake = paths
        .iter()
        .any(|path| path.split_once('.').is_some_and(|it| it.0 == folder));
    let leads_inside = entry_point.strip_prefix(folder).is_some_and(|rest| {
        rest.starts_with('/')
            || rest.matches('.').count() > 1
            || (rest.starts_with('.') && !has_namesake)
    });
    if leads_inside {
        return Ok(None);
    }
    let files = paths.iter().zip(&entries);
    let read = files
        .clone()
        .map(|(path, entry)| Ok((path, contents.read(entry.path())?)));
    let code = Code::files(read.collect::<Outcome<Vec<_>>>()?);
    let executables = files.filter(|(_, entry)| entry.is_executable());
    Ok(Some(
        executables.fold(code, |code, (path, _)| code.with_executable(path)),
    ))
}
