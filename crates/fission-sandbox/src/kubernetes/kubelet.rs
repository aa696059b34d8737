//! What a kubelet would serve: pod logs and port-forwarding.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts as _;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use futures::{SinkExt as _, StreamExt as _, stream};
use http::request::Parts;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt as _;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_util::io::ReaderStream;

use super::target::Target;
use super::{Cluster, Collection, Refusal};
use crate::json::{Fields as _, Key};
use crate::support::Shared;
use crate::traffic::Switch;
use crate::wire::{Query, Response, streamed, typed_reply};

/// A container's oldest lines are forgotten beyond this many.
const LOG_CAPACITY: usize = 10_000;
const DATA_CHANNEL: u8 = 0;
const ERROR_CHANNEL: u8 = 1;

/// The output of one container.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodLog(watch::Sender<Lines>);

#[derive(Debug, Default)]
struct Lines {
    kept: VecDeque<(jiff::Timestamp, String)>,
    forgotten: usize,
    ended: bool,
}

impl PodLog {
    pub(crate) fn write(&self, text: &str) {
        self.0.send_modify(|lines| {
            let time = jiff::Timestamp::now();
            lines
                .kept
                .extend(text.lines().map(|line| (time, line.to_owned())));
            let excess = lines.kept.len().saturating_sub(LOG_CAPACITY);
            lines.kept.drain(..excess);
            lines.forgotten += excess;
        });
    }

    fn end(&self) {
        self.0.send_modify(|lines| lines.ended = true);
    }

    fn read(&self, query: &Query) -> Response {
        let (follows, shows_times) = (query.flag("follow"), query.flag("timestamps"));
        let since = match query.number("sinceSeconds") {
            Some(seconds) => jiff::Timestamp::now()
                .checked_sub(std::time::Duration::from_secs(seconds))
                .ok(),
            None => query.text("sinceTime").parse().ok(),
        };
        let mut receiver = self.0.subscribe();
        let mut next = {
            let lines = receiver.borrow();
            let tail = query.text("tailLines").parse().unwrap_or(usize::MAX);
            (lines.forgotten + lines.kept.len()).saturating_sub(tail)
        };
        let mut unread = move |lines: &Lines| {
            let fresh = lines.kept.iter().skip(next.saturating_sub(lines.forgotten));
            next = lines.forgotten + lines.kept.len();
            let shown = fresh.filter(|(time, _)| since.is_none_or(|since| *time >= since));
            let format = |(time, line): &(jiff::Timestamp, String)| match shows_times {
                true => format!("{time:.9} {line}\n"),
                false => format!("{line}\n"),
            };
            shown.map(format).collect::<String>()
        };
        if !follows {
            let mut text = unread(&receiver.borrow()).into_bytes();
            text.truncate(query.text("limitBytes").parse().unwrap_or(usize::MAX));
            return typed_reply(200, "text/plain", text);
        }
        receiver.mark_changed();
        let pieces = stream::unfold(Some((receiver, unread)), |state| async move {
            let (mut receiver, mut unread) = state?;
            receiver.changed().await.ok()?;
            let (text, ended) = {
                let lines = receiver.borrow_and_update();
                (unread(&lines), lines.ended)
            };
            Some((text, (!ended).then_some((receiver, unread))))
        });
        typed_reply(200, "text/plain", streamed(pieces))
    }
}

#[derive(Debug)]
pub(crate) struct Kubelet {
    logs: Shared<HashMap<Key, HashMap<String, PodLog>>>,
    ports: Shared<HashMap<(Key, u16), SocketAddr>>,
    /// Tunnels end when the API server restarts.
    switch: Arc<Switch>,
}

impl Kubelet {
    pub(crate) fn new(switch: Arc<Switch>) -> Self {
        Self {
            logs: Shared::default(),
            ports: Shared::default(),
            switch,
        }
    }

    pub(crate) fn log(&self, pod: &Key, container: &str) -> PodLog {
        let mut logs = self.logs.lock();
        logs.entry(pod.clone())
            .or_default()
            .entry(container.to_owned())
            .or_default()
            .clone()
    }

    pub(crate) fn forget(&self, pod: &Key) {
        let logs = self.logs.lock().remove(pod).unwrap_or_default();
        logs.values().for_each(PodLog::end);
    }

    /// Sends port-forwards for a pod's port to `address`, one of the sandbox's own listeners.
    pub(crate) fn expose(&self, pod: Key, port: u16, address: SocketAddr) {
        self.ports.lock().insert((pod, port), address);
    }

    pub(super) fn serves(target: &Target) -> bool {
        target.group.is_empty()
            && matches!(target.resource().as_str(), "pods/log" | "pods/portforward")
    }

    pub(super) async fn handle(
        &self,
        caller: &Cluster,
        target: &Target,
        request: Parts,
    ) -> Result<Response, Refusal> {
        let Target {
            namespace,
            name,
            subresource,
            ..
        } = target;
        let attributes = json!({"namespace": namespace, "resource": "pods", "subresource": subresource, "verb": "get"});
        if !caller.may(attributes).await? {
            let denied = format!(
                "cannot get resource \"pods/{subresource}\" in the namespace {namespace:?}"
            );
            return Err(Refusal::new(
                403,
                format!("pods {name:?} is forbidden: the user {denied}"),
            ));
        }
        let pod = caller.get(Collection::PODS, &target.key()).await?;
        let query = Query::of(&request.uri);
        match subresource.as_str() {
            "log" => Ok(self
                .log(&pod.key(), chosen_container(&pod, &query)?)
                .read(&query)),
            _ => self.forward(&pod, &query, request).await,
        }
    }

    async fn forward(
        &self,
        pod: &Value,
        query: &Query,
        mut request: Parts,
    ) -> Result<Response, Refusal> {
        let port: u16 = (query.text("ports").parse())
            .map_err(|_| Refusal::new(400, "the sandbox forwards one port for each connection"))?;
        let upgrade = (WebSocketUpgrade::from_request_parts(&mut request, &()).await)
            .map_err(|_| Refusal::new(400, "the sandbox forwards ports over WebSocket only"))?;
        let address = self.ports.lock().get(&(pod.key(), port)).copied();
        let uptime = self.switch.uptime();
        Ok(upgrade
            .protocols(["v4.channel.k8s.io"])
            .on_upgrade(move |socket| async move {
                uptime.carry(tunnel(socket, port, address)).await;
            }))
    }
}

fn chosen_container<'a>(pod: &'a Value, query: &Query) -> Result<&'a str, Refusal> {
    let names: Vec<_> = pod
        .items("/spec/containers")
        .iter()
        .map(|container| container.text("/name"))
        .collect();
    let refuse = |message: String| Refusal::new(400, message);
    let pod_name = pod.name();
    let name = match (query.text("container"), names.as_slice()) {
        ("", [only]) => *only,
        ("", _) => {
            let choice = format!("choose one of: [{}]", names.join(" "));
            return Err(refuse(format!(
                "a container name must be specified for pod {pod_name}, {choice}"
            )));
        }
        (wanted, _) => (names.iter().copied().find(|name| *name == wanted)).ok_or_else(|| {
            refuse(format!(
                "container {wanted} is not valid for pod {pod_name}"
            ))
        })?,
    };
    let never_started = |status: &Value| {
        status.text("/name") == name
            && status.has("/state/waiting")
            && status.integer("/restartCount") == 0
    };
    if pod
        .items("/status/containerStatuses")
        .iter()
        .any(never_started)
    {
        return Err(refuse(format!(
            "container {name:?} in pod {pod_name:?} is waiting to start"
        )));
    }
    Ok(name)
}

/// Each message starts with its channel, and each channel opens by naming the port.
async fn tunnel(
    socket: WebSocket,
    port: u16,
    address: Option<SocketAddr>,
) -> Result<(), axum::Error> {
    let frame = |channel: u8, bytes: &[u8]| Message::binary([&[channel], bytes].concat());
    let (mut outgoing, mut incoming) = socket.split();
    for channel in [DATA_CHANNEL, ERROR_CHANNEL] {
        outgoing.send(frame(channel, &port.to_le_bytes())).await?;
    }
    let Some(address) = address else {
        let message = format!("error forwarding port {port}: connection refused");
        outgoing
            .send(frame(ERROR_CHANNEL, message.as_bytes()))
            .await?;
        return outgoing.close().await;
    };
    let connection = TcpStream::connect(address)
        .await
        .map_err(axum::Error::new)?;
    let _ = connection.set_nodelay(true);
    let (reader, mut writer) = connection.into_split();
    let to_pod = async {
        while let Some(Ok(message)) = incoming.next().await {
            if let Message::Binary(bytes) = message
                && let Some((&DATA_CHANNEL, data)) = bytes.split_first()
            {
                // The pod may have answered and closed; its answer must still get out.
                let _ = writer.write_all(data).await;
            }
        }
    };
    let from_pod = async {
        let mut chunks = ReaderStream::with_capacity(reader, 64 << 10);
        while let Some(Ok(chunk)) = chunks.next().await {
            outgoing.send(frame(DATA_CHANNEL, &chunk)).await?;
        }
        outgoing.close().await
    };
    tokio::select! {
        () = to_pod => Ok(()),
        result = from_pod => result,
    }
}
