//! OpenAI's chat completions, streamed.

use std::num::NonZeroU16;
use std::time::Duration;

use axum::http::StatusCode;
use fission_sdk::types::Credential;
use fission_sdk::{Error, ErrorKind, Result};
use reqwest::redirect::Policy;
use reqwest::{Response, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// The limit is large because each word arrives in an event of about 200 bytes.
const MOST_REPLY_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    #[serde(skip_deserializing)]
    System,
    User,
    Assistant,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Message {
    pub(crate) role: Role,
    pub(crate) content: String,
}

pub(crate) struct Chat {
    http: reqwest::Client,
    url: Url,
    model: String,
    pub(crate) key: Option<Credential>,
    pub(crate) questions_a_minute: NonZeroU16,
}

/// Omits the service's own message, which may repeat its key.
fn fault(what: &str) -> Failure {
    Failure::new(
        StatusCode::BAD_GATEWAY,
        format!("the assistant's service {what}"),
    )
}

impl Chat {
    pub(super) fn new(
        mut url: Url,
        model: String,
        key: Option<Credential>,
        questions_a_minute: NonZeroU16,
    ) -> Result<Self> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidInput, message);
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid(
                "--assistant-url must start with http:// or https://".into(),
            ));
        }
        let base = url
            .path()
            .trim_end_matches('/')
            .trim_end_matches("/chat/completions");
        url.set_path(&format!("{base}/chat/completions"));
        let mut http = reqwest::Client::builder()
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(LONGEST_PAUSE);
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        let http = http
            .build()
            .map_err(|error| invalid(format!("the assistant cannot start: {error}")))?;
        Ok(Self {
            http,
            url,
            model,
            key,
            questions_a_minute,
        })
    }

    pub(crate) async fn ask(&self, messages: &[Message]) -> Outcome<Answer> {
        let body = json!({"model": self.model, "messages": messages, "stream": true});
        let mut request = self.http.post(self.url.clone()).json(&body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose());
        }
        let response = request
            .send()
            .await
            .map_err(|_| fault("cannot be reached"))?;
        if !response.status().is_success() {
            return Err(fault(&format!("answered {}", response.status())));
        }
        Ok(Answer {
            response,
            unread: Vec::new(),
            length: 0,
            is_whole: false,
        })
    }
}

pub(crate) struct Answer {
    response: Response,
    unread: Vec<u8>,
    length: usize,
    is_whole: bool,
}

impl Answer {
    /// The next words, or `None` at the end.
    pub(crate) async fn next(&mut self) -> Outcome<Option<String>> {
        while !self.is_whole {
            let line = self.line().await?;
            let Some(data) = line.strip_prefix("data:").map(str::trim) else {
                continue;
            };
            if data == "[DONE]" {
                break;
            }
            let event: Value =
                serde_json::from_str(data).map_err(|_| fault("sent something that is not JSON"))?;
            if !event["error"].is_null() {
                return Err(fault("failed while it answered"));
            }
            let choice = &event["choices"][0];
            self.is_whole = choice["finish_reason"]
                .as_str()
                .is_some_and(|it| !it.is_empty());
            if let Some(text) = choice["delta"]["content"]
                .as_str()
                .filter(|it| !it.is_empty())
            {
                return Ok(Some(text.to_owned()));
            }
        }
        Ok(None)
    }

    async fn line(&mut self) -> Outcome<String> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread[searched..]
                .iter()
                .position(|byte| *byte == b'\n')
            {
                let line = Vec::from_iter(self.unread.drain(..=searched + end));
                return Ok(String::from_utf8_lossy(&line).into_owned());
            }
            searched = self.unread.len();
            let piece = self.response.chunk().await.ok().flatten();
            let piece = piece.ok_or_else(|| fault("stopped before the end of its answer"))?;
            self.length += piece.len();
            if self.length > MOST_REPLY_BYTES {
                return Err(fault("sent too long an answer"));
            }
            self.unread.extend_from_slice(&piece);
        }
    }
}
