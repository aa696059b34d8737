//! Detects from its logs that a Deployment's pod failed to load its code. The pod's status shows only "not ready".

use fission_client::{Client, LogOptions, PodSelector};
use fission_types::{Error, ErrorKind, ExecutorType, Result};
use futures::TryStreamExt;

use super::pods::{Group, Pod};

const FETCHER: &str = "fetcher";
/// What the fetcher logs when it gives up. A load that succeeds logs other errors.
const GAVE_UP: &str = "error specializing function pod";
const LINES_READ: u32 = 60;

/// The error to fail with, if `pod` will never serve.
pub(super) async fn load_failure(
    client: &Client,
    namespace: &str,
    pod: &Pod,
) -> Result<Option<Error>> {
    let info = &pod.info;
    let main = info.containers.iter().find(|name| *name != FETCHER);
    let main = main.map_or("", String::as_str);
    let log = async |container: &str| read_log(client, namespace, pod, container).await;
    let (message, log) = match &pod.group {
        Group::Function(_, ExecutorType::Container) if info.restarts > 0 => {
            ("its container exits when it starts", log(main).await?)
        }
        Group::Function(_, ExecutorType::Newdeploy) if info.phase == "Running" => {
            let mut fetcher = log(FETCHER).await?.into_iter();
            let Some(reason) = fetcher.rfind(|line| line.contains(GAVE_UP)) else {
                return Ok(None);
            };
            let mut lines = log(main).await?;
            lines.push(format!("{FETCHER}: {}", cause_in(&reason)));
            ("its code does not load", lines)
        }
        _ => return Ok(None),
    };
    let error = Error::new(ErrorKind::NotServing, message).with_log(log.join("\n"));
    Ok(Some(
        error.with_help("fix what the log shows, and deploy again"),
    ))
}

/// A container that has exited starts again with an empty log, so its earlier run is read too.
async fn read_log(
    client: &Client,
    namespace: &str,
    pod: &Pod,
    container: &str,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let runs = [true, false].into_iter();
    for is_previous in runs.filter(|is_previous| !is_previous || pod.info.restarts > 0) {
        let selector = PodSelector::all(namespace).with_pod(&pod.info.name);
        let options = LogOptions::default()
            .with_container(container)
            .with_previous(is_previous)
            .with_tail(LINES_READ);
        let texts = client.logs(selector, options).map_ok(|line| line.text);
        lines.extend(texts.try_collect::<Vec<_>>().await?);
    }
    Ok(last_attempt(&lines).to_vec())
}

/// The lines of the last attempt to load. The fetcher retries, and each attempt's log ends in the same lines.
pub(super) fn last_attempt(lines: &[String]) -> &[String] {
    /// A shorter repetition may be recursion within one traceback.
    const SHORTEST: usize = 6;
    let mut endings = lines.windows(3).rev();
    let last = endings.next();
    match endings.position(|ending| Some(ending) == last) {
        Some(gap) if gap + 1 >= SHORTEST => &lines[lines.len() - gap - 1..],
        _ => lines,
    }
}

/// The fetcher logs JSON, with a stack trace of its own that would only distract.
fn cause_in(line: &str) -> String {
    let entry: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
    let cause = entry["error"].as_str().unwrap_or(line);
    cause.lines().next().unwrap_or_default().to_owned()
}
