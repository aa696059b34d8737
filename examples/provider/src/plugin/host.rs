//! What Terraform is doing, where the protocol does not say.

/// Whether the command is `destroy` or `refresh`, or has `-destroy`. Such a run makes an ordinary plan and discards it,
/// but stops at its errors. Only Terraform's command line distinguishes it from `plan`.
pub(crate) fn discards_plan() -> bool {
    let line = command_line().unwrap_or_default();
    let separator = if line.contains('\0') { '\0' } else { ' ' };
    let mut arguments = line.trim().split(separator).skip(1);
    let command = arguments.clone().find(|word| !word.starts_with('-'));
    matches!(command, Some("destroy" | "refresh"))
        || arguments.any(|word| matches!(word, "-destroy" | "--destroy" | "-destroy=true"))
}

#[cfg(unix)]
fn command_line() -> Option<String> {
    let host = std::os::unix::process::parent_id().to_string();
    let ask = || {
        let mut ps = std::process::Command::new("/bin/ps");
        Some(ps.args(["-o", "args=", "-p", &host]).output().ok()?.stdout)
    };
    let line = std::fs::read(format!("/proc/{host}/cmdline"))
        .ok()
        .or_else(ask)?;
    Some(String::from_utf8_lossy(&line).into_owned())
}

#[cfg(not(unix))]
fn command_line() -> Option<String> {
    None
}
