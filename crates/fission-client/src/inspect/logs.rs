//! The logs of functions and builds.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fission_types::{Error, ErrorKind, Kind, ObjectId, Result, setters};
use futures::stream::{self, BoxStream, SelectAll};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::LogParams;
use tokio::time::Instant;
use tracing::{Instrument, instrument};

use crate::cluster::{Call, Cluster, Collection};
use crate::policy::after;
use crate::resources::not_found;
use crate::{Client, PodInfo, PodSelector, body};

const FETCHER: &str = "fetcher";
/// How often a followed log looks for new pods and for connections to open again.
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// A followed log is opened again after this much silence, in case its connection has died.
const MAX_SILENCE: Duration = Duration::from_secs(300);

/// Which lines of a log to read.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias = "LogParams")]
pub struct LogOptions {
    /// Start with this many of each container's last lines, in place of all.
    ///
    /// With 0, if the connection is lost before the first line, lines written until it is reopened are missed.
    pub tail: Option<u32>,
    /// Whether to keep streaming new lines, also from new pods, until the stream is dropped.
    pub follow: bool,
    /// Read only this container. By default every container is read except Fission's `fetcher`.
    pub container: Option<String>,
    /// Whether to read the containers' runs before their last restart.
    pub previous: bool,
}

impl LogOptions {
    setters! {
        with_tail(tail: u32);
        with_container(container: impl Into<String> as String);
        with_follow(follow: bool);
        with_previous(previous: bool);
    }
}

/// One line of a container's log.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LogLine {
    /// The pod's name.
    pub pod: String,
    /// The container's name.
    pub container: String,
    /// When it was written.
    pub time: Option<SystemTime>,
    /// The line, without its ending. Bytes that are not UTF-8 become U+FFFD.
    pub text: String,
}

impl Client {
    /// The log lines of the pods that `selector` chooses: one container after another, oldest pod
    /// first, or as they come when following.
    ///
    /// An error is the stream's last item. It is `Forbidden` without the rights to list pods and
    /// to get `pods/log`, and `NotFound` if none of the pods has the chosen container.
    ///
    /// ```
    /// use fission_client::{LogOptions, PodSelector};
    /// use futures::TryStreamExt;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let sandbox = fission_sandbox::Sandbox::start().await?;
    /// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig()).connect().await?;
    /// let mut lines = client.logs(PodSelector::function("default", "hello"), LogOptions::default().with_tail(10));
    /// while let Some(line) = lines.try_next().await? {
    ///     println!("{}: {}", line.pod, line.text);
    /// }
    /// # Ok(()) }
    /// ```
    #[doc(alias = "log_stream")]
    pub fn logs(
        &self,
        selector: PodSelector,
        options: LogOptions,
    ) -> BoxStream<'static, Result<LogLine>> {
        let span = tracing::info_span!("logs", ?selector);
        let reader = Reader {
            client: self.clone(),
            selector,
            options,
            open: SelectAll::new(),
            reading: HashSet::new(),
            positions: HashMap::new(),
            initial: None,
            waiting: Vec::new(),
            next_scan: Some(Instant::now()),
        };
        let step = move |mut reader: Reader| {
            async move { Ok(reader.next().await?.map(|line| (line, reader))) }
                .instrument(span.clone())
        };
        stream::try_unfold(reader, step).boxed()
    }

    /// The log of a package's last build, which Fission stores when the build ends. For a build
    /// that is running, follow the [`logs`](Self::logs) of [`PodSelector::builder`].
    ///
    /// # Errors
    ///
    /// `NotFound`, or those of [`ResourceApi`](crate::ResourceApi).
    #[instrument(skip(self))]
    pub async fn build_log(&self, package: &str) -> Result<Option<String>> {
        let id = ObjectId::new(Kind::Package, self.namespace(), package);
        let package = self
            .resources
            .get(&id)
            .await?
            .ok_or_else(|| not_found(&id))?;
        Ok(package.text("/status/buildlog").map(str::to_owned))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Source {
    namespace: String,
    pod: String,
    container: String,
}

/// How far a container's log has been read, so that reopening it repeats no line.
#[derive(Clone, Copy)]
struct Position {
    time: Timestamp,
    lines_at_time: usize,
}

enum Item {
    Line(Option<Timestamp>, String),
    End(Result<()>),
}

struct Reader {
    client: Client,
    selector: PodSelector,
    options: LogOptions,
    open: SelectAll<BoxStream<'static, (Source, Item)>>,
    reading: HashSet<Source>,
    positions: HashMap<Source, Position>,
    /// The containers found by the first scan that `tail` still applies to. Others are read from their first line.
    initial: Option<Vec<Source>>,
    /// Sources still to be opened, the next one last.
    waiting: Vec<Source>,
    next_scan: Option<Instant>,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<LogLine>> {
        loop {
            if self
                .next_scan
                .is_some_and(|moment| moment <= Instant::now())
            {
                self.scan().await?;
            }
            while (self.options.follow || self.reading.is_empty())
                && let Some(source) = self.waiting.pop()
            {
                self.start(source)?;
            }
            let next_scan = self.next_scan.unwrap_or_else(|| after(Duration::MAX));
            match tokio::time::timeout_at(next_scan, self.open.next()).await {
                Ok(Some((source, Item::Line(time, text)))) => {
                    return Ok(Some(self.record(source, time, text)));
                }
                Ok(Some((source, Item::End(outcome)))) => self.end(&source, outcome)?,
                Ok(None) if self.options.follow => tokio::time::sleep_until(next_scan).await,
                Ok(None) => return Ok(None),
                Err(_) => {}
            }
        }
    }

    async fn scan(&mut self) -> Result<()> {
        let pods = self.client.pods(&self.selector).await?;
        let sources: Vec<Source> = pods.iter().flat_map(|pod| self.sources(pod)).collect();
        if let (Some(wanted), [pod, ..], []) = (&self.options.container, &pods[..], &sources[..]) {
            let message = format!("pod {} has no container {wanted:?}", pod.name);
            return Err(Error::new(ErrorKind::NotFound, message)
                .with_help(format!("its containers are: {}", pod.containers.join(", "))));
        }
        self.positions
            .retain(|source, _| sources.contains(source) || self.reading.contains(source));
        self.initial.get_or_insert_with(|| sources.clone());
        self.waiting = sources
            .into_iter()
            .filter(|source| !self.reading.contains(source))
            .collect();
        self.next_scan = self.options.follow.then(|| after(SCAN_INTERVAL));
        Ok(())
    }

    fn sources(&self, pod: &PodInfo) -> Vec<Source> {
        let is_wanted = |name: &&String| match &self.options.container {
            Some(wanted) => *name == wanted,
            None => *name != FETCHER,
        };
        let source = |container: &String| Source {
            namespace: pod.namespace.clone(),
            pod: pod.name.clone(),
            container: container.clone(),
        };
        pod.containers
            .iter()
            .rev()
            .filter(is_wanted)
            .map(source)
            .collect()
    }

    fn start(&mut self, source: Source) -> Result<()> {
        let Some(cluster) = self.client.cluster() else {
            return Ok(());
        };
        let position = self.positions.get(&source).copied();
        let initial = self.initial.get_or_insert_default();
        let is_initial = initial.contains(&source);
        // If a non-zero tail returns no line, the log was empty, so a later read starts from its first line.
        if self.options.tail != Some(0) {
            initial.retain(|other| *other != source);
        }
        let is_tailed = is_initial && position.is_none();
        let params = LogParams {
            container: Some(source.container.clone()),
            follow: self.options.follow,
            previous: self.options.previous,
            since_time: position.map(|at| at.time),
            tail_lines: self.options.tail.filter(|_| is_tailed).map(i64::from),
            timestamps: true,
            ..LogParams::default()
        };
        let permission = Collection::namespaced::<Pod>(&source.namespace).permission("get");
        let call = permission
            .on("log")
            .call(|url| url.logs(&source.pod, &params))?;
        let idle_timeout = if self.options.follow {
            MAX_SILENCE
        } else {
            cluster.api.timeout
        };
        self.reading.insert(source.clone());
        let items = read(Arc::clone(cluster), call, idle_timeout, position);
        self.open
            .push(items.map(move |item| (source.clone(), item)).boxed());
        Ok(())
    }

    fn record(&mut self, source: Source, time: Option<Timestamp>, text: String) -> LogLine {
        if let Some(time) = time {
            let earlier = self.positions.get(&source).filter(|at| at.time == time);
            let lines_at_time = earlier.map_or(0, |at| at.lines_at_time) + 1;
            self.positions.insert(
                source.clone(),
                Position {
                    time,
                    lines_at_time,
                },
            );
        }
        LogLine {
            pod: source.pod,
            container: source.container,
            time: time.map(SystemTime::from),
            text,
        }
    }

    fn end(&mut self, source: &Source, outcome: Result<()>) -> Result<()> {
        self.reading.remove(source);
        outcome.or_else(|error| match error.kind() {
            // The pod has gone, or its container has not started.
            ErrorKind::NotFound | ErrorKind::InvalidInput => Ok(()),
            // After a lost connection the next scan opens it again, or reports that the cluster is down.
            ErrorKind::Unavailable | ErrorKind::Timeout
                if self.options.follow && error.status().is_none() =>
            {
                Ok(())
            }
            _ => Err(error),
        })
    }
}

/// The lines of one container after `position`, and then how its log ended.
fn read(
    cluster: Arc<Cluster>,
    call: Call,
    idle_timeout: Duration,
    mut position: Option<Position>,
) -> BoxStream<'static, Item> {
    let opening = async move { cluster.api.stream(&call, idle_timeout).await };
    let lines = stream::once(opening).map_ok(body::lines).try_flatten();
    let lines = lines
        .map_ok(|line| split(&line))
        .try_filter(move |(time, _)| std::future::ready(!is_repeat(&mut position, *time)));
    let items = stream::unfold(Some(lines.boxed()), |lines| async {
        let mut lines = lines?;
        Some(match lines.try_next().await {
            Ok(Some((time, text))) => (Item::Line(time, text), Some(lines)),
            end => (Item::End(end.map(drop)), None),
        })
    });
    items.boxed()
}

fn is_repeat(position: &mut Option<Position>, time: Option<Timestamp>) -> bool {
    match (position.as_mut(), time) {
        (Some(at), Some(time)) if time < at.time => true,
        (Some(at), Some(time)) if time == at.time && at.lines_at_time > 0 => {
            at.lines_at_time -= 1;
            true
        }
        _ => {
            *position = None;
            false
        }
    }
}

fn split(line: &[u8]) -> (Option<Timestamp>, String) {
    let line = String::from_utf8_lossy(line);
    let line = line.trim_end_matches('\r');
    let (first_word, rest) = line.split_once(' ').unwrap_or((line, ""));
    match first_word.parse() {
        Ok(time) => (Some(time), rest.to_owned()),
        Err(_) => (None, line.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reopened_log_skips_exactly_what_was_reported() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut position = Some(Position {
            time: at(5),
            lines_at_time: 2,
        });
        let repeats = [4, 5, 5, 5, 6, 4].map(|second| is_repeat(&mut position, Some(at(second))));
        assert_eq!(repeats, [true, true, true, false, false, false]);
    }

    #[test]
    fn a_line_without_a_timestamp_is_kept_whole() {
        let (time, text) = split(b"2026-01-01T00:00:00.5Z  indented\r");
        assert!(time.is_some());
        assert_eq!(text, " indented");
        assert_eq!(split(b"plain line"), (None, "plain line".to_owned()));
    }
}
