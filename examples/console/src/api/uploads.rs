//! Turns an uploaded file into code.

use fission_sdk::package::Limits;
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
    let code = Code::bytes(&file_name, bytes).with_limits(limits);
    let entry_point = entry_point.unwrap_or_default().to_owned();
    blocking(move || {
        let contents = code.scan().map_err(|error| match error.kind() {
            ErrorKind::Corrupt => Failure::bad_request(error.message()).about(&file_name),
            _ => Failure::from(error).about(&file_name),
        })?;
        Ok(contents.inside_folder(&entry_point)?.unwrap_or(code))
    })
    .await
}
