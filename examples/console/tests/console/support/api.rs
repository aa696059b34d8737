//! A client for the console's API.

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{MIRROR, http_client, shell, with};

#[derive(Clone)]
pub(crate) struct Api {
    http: reqwest::Client,
    base: String,
    token: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

impl Reply {
    pub(crate) async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.json().await.unwrap(),
        }
    }

    /// The body, which for a failure must hold `error`.
    #[track_caller]
    pub(crate) fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(
            self.body["error"].is_string(),
            status >= 400,
            "{}",
            self.body
        );
        self.body
    }

    #[track_caller]
    pub(crate) fn error(self, status: u16) -> String {
        self.expect(status)["error"].as_str().unwrap().to_owned()
    }
}

impl Api {
    pub(crate) fn new(origin: &str, token: &str) -> Self {
        Self {
            http: http_client(),
            base: format!("{origin}/api"),
            token: token.to_owned(),
        }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/{path}", self.base))
            .bearer_auth(&self.token)
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::POST, path).json(&body)).await
    }

    pub(crate) async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::PUT, path).json(&body)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path)).await
    }

    pub(crate) async fn upload(&self, method: Method, path: &str, zip: Vec<u8>) -> Reply {
        Reply::of(
            self.request(method, path)
                .header("content-type", "application/zip")
                .body(zip),
        )
        .await
    }

    pub(crate) async fn names(&self, collection: &str) -> Vec<String> {
        let list = self.get(collection).await.expect(200);
        list.as_array()
            .unwrap()
            .iter()
            .map(|item| item["name"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Creates a shell function that answers `answer`.
    pub(crate) async fn create(&self, name: &str, answer: &str) -> Value {
        self.post("functions", shell(name, answer))
            .await
            .expect(201)
    }

    /// Creates a function whose answer is the request that it got.
    pub(crate) async fn create_mirror(&self, name: &str, more: Value) -> Value {
        if !self
            .names("environments")
            .await
            .contains(&"mirror".to_owned())
        {
            self.post(
                "environments",
                json!({"name": "mirror", "image": MIRROR, "poolsize": 1}),
            )
            .await
            .expect(201);
        }
        let function = json!({"name": name, "environment": "mirror", "code": "anything"});
        self.post("functions", with(function, more))
            .await
            .expect(201)
    }

    pub(crate) async fn invoke(&self, name: &str, request: Value) -> Reply {
        self.post(&format!("functions/{name}/invoke"), request)
            .await
    }

    pub(crate) async fn answer(&self, name: &str) -> String {
        let reply = self.invoke(name, json!({})).await.expect(200);
        assert_eq!(reply["status"], 200, "{reply}");
        reply["response_raw"].as_str().unwrap().trim().to_owned()
    }

    /// What a function of [`Api::create_mirror`] saw.
    pub(crate) async fn seen_by(&self, name: &str, request: Value) -> Value {
        serde_json::from_str(
            self.invoke(name, request).await.expect(200)["response_raw"]
                .as_str()
                .unwrap(),
        )
        .unwrap()
    }

    pub(crate) async fn follow(&self, path: &str) -> Events {
        let response = self.request(Method::GET, path).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events {
            response,
            text: String::new(),
        }
    }
}

pub(crate) struct Events {
    response: reqwest::Response,
    text: String,
}

impl Events {
    /// Reads until `wanted` has come, and returns everything so far.
    pub(crate) async fn until(&mut self, wanted: &str) -> &str {
        while !self.text.contains(wanted) {
            let piece = self.response.chunk().await.ok().flatten();
            self.text += &String::from_utf8_lossy(
                &piece.unwrap_or_else(|| panic!("no {wanted} in {}", self.text)),
            );
        }
        &self.text
    }
}
