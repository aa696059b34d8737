//! As much of WebDriver as the browser scenario needs. Elements are found by XPath.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{TIMEOUT, eventually, http_client};

const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";
const SELECT_ALL: &str = if cfg!(target_os = "macos") {
    "\u{e03d}a\u{e000}"
} else {
    "\u{e009}a\u{e000}"
};
const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";

/// Runs in each document. It keeps the toasts, which fade by a timer, and stops a click that misses
/// its target because the page moved after the driver took aim.
const OBSERVER: &str = "
    window.observed = { toasts: [], target: null, wasHit: false };
    new MutationObserver((changes) => {
        for (const { target, addedNodes } of changes)
            if (target.id === 'toasts') addedNodes.forEach((toast) => observed.toasts.push(toast.textContent));
    }).observe(document, { childList: true, subtree: true });
    addEventListener('click', (event) => {
        if (!observed.target) return;
        observed.wasHit ||= observed.target.contains(event.target);
        if (!observed.wasHit) { event.preventDefault(); event.stopPropagation(); }
    }, true);";

pub(crate) struct Browser {
    http: reqwest::Client,
    session: String,
    _driver: Child,
    _profile: TempDir,
}

fn is_root() -> bool {
    #[cfg(unix)]
    return rustix::process::geteuid().is_root();
    #[cfg(not(unix))]
    false
}

/// `None` if it exits: it picks a free IPv6 port, whose IPv4 twin may be taken.
async fn start_driver() -> Option<(Child, String)> {
    let driver = Command::new("chromedriver")
        .arg("--port=0")
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let mut driver = driver.expect("chromedriver is not on the PATH");
    let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines();
    loop {
        let line = tokio::time::timeout(TIMEOUT, lines.next_line())
            .await
            .unwrap()
            .unwrap()?;
        if let Some((_, port)) = line.split_once("successfully on port ") {
            return Some((driver, port.trim_end_matches('.').to_owned()));
        }
    }
}

impl Browser {
    pub(crate) async fn start() -> Self {
        let (driver, port) = eventually("chromedriver to listen", start_driver).await;
        let profile = TempDir::new().unwrap();
        let mut flags: Vec<_> = CHROMIUM_FLAGS.split(' ').map(str::to_owned).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.extend(is_root().then(|| "--no-sandbox".to_owned()));
        let wishes = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let mut browser = Self {
            http: http_client(),
            session: format!("http://127.0.0.1:{port}/session"),
            _driver: driver,
            _profile: profile,
        };
        let session = browser
            .post("", json!({"capabilities": {"alwaysMatch": wishes}}))
            .await
            .unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
            .devtools(
                "Page.addScriptToEvaluateOnNewDocument",
                json!({"source": OBSERVER}),
            )
            .await;
        browser
    }

    /// Killing the driver would leave the browser running.
    pub(crate) async fn quit(self) {
        self.send(Method::DELETE, "", json!({})).await.unwrap();
    }

    async fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, Value> {
        let request = self
            .http
            .request(method.clone(), format!("{}{path}", self.session));
        let response = if method == Method::POST {
            request.json(&body)
        } else {
            request
        }
        .send()
        .await
        .unwrap();
        let is_success = response.status().is_success();
        let value = response.json::<Value>().await.unwrap()["value"].take();
        if is_success { Ok(value) } else { Err(value) }
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value, Value> {
        self.send(Method::POST, path, body).await
    }

    async fn devtools(&self, command: &str, parameters: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": command, "params": parameters}),
        )
        .await
        .unwrap();
    }

    pub(crate) async fn open(&self, address: &str) {
        self.post("/url", json!({"url": address})).await.unwrap();
    }

    pub(crate) async fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .await
        .unwrap()
    }

    /// Sets the window's width, and the colour scheme: `light` or `dark`.
    pub(crate) async fn emulate(&self, width: u32, height: u32, scheme: &str) {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics)
            .await;
        self.devtools("Emulation.setEmulatedMedia", media).await;
    }

    async fn find(&self, xpath: &str) -> Option<String> {
        let found = self
            .post("/element", json!({"using": "xpath", "value": xpath}))
            .await
            .ok()?;
        Some(found[ELEMENT_KEY].as_str()?.to_owned())
    }

    pub(crate) async fn sees(&self, xpath: &str) {
        eventually(xpath, async || self.find(xpath).await).await;
    }

    pub(crate) async fn no_longer_sees(&self, xpath: &str) {
        eventually(&format!("the end of {xpath}"), async || {
            self.find(xpath).await.is_none().then_some(())
        })
        .await;
    }

    /// Waits for a toast that starts with `text`, and has not been waited for before.
    pub(crate) async fn is_told(&self, text: &str) {
        let look = format!(
            "observed.toasts.splice(0).some((toast) => toast.startsWith({}))",
            json!(text)
        );
        eventually(text, async || {
            (self.evaluate(&look).await == true).then_some(())
        })
        .await;
    }

    /// Tries until the element is there and takes the action, since the page may be redrawing.
    async fn act(&self, xpath: &str, action: &str, body: Value) {
        eventually(xpath, async || {
            self.post(
                &format!("/element/{}/{action}", self.find(xpath).await?),
                body.clone(),
            )
            .await
            .ok()
        })
        .await;
    }

    pub(crate) async fn click(&self, xpath: &str) {
        eventually(xpath, async || {
    let element = self.find(xpath).await?;
    let aim = json!({"script": "Object.assign(observed, { target: arguments[0], wasHit: false })", "args": [{ELEMENT_KEY: element}]});
    self.post("/execute/sync", aim).await.ok()?;
    // The driver refuses an element that is covered or gone, which is one more miss.
    drop(self.post(&format!("/element/{element}/click"), json!({})).await);
    (self.evaluate("(observed.target = null, observed.wasHit)").await == true).then_some(())
}).await;
    }

    pub(crate) async fn choose(&self, option: &str) {
        self.act(&format!("//option[.='{option}']"), "click", json!({}))
            .await;
    }

    pub(crate) async fn press(&self, xpath: &str, keys: &str) {
        self.act(xpath, "value", json!({"text": keys})).await;
    }

    pub(crate) async fn fill(&self, xpath: &str, text: &str) {
        self.press(xpath, &format!("{SELECT_ALL}{text}")).await;
    }

    /// Replaces the text at once. Typed, each line would get the indent of the one before.
    pub(crate) async fn paste(&self, xpath: &str, text: &str) {
        self.press(xpath, SELECT_ALL).await;
        self.devtools("Input.insertText", json!({"text": text}))
            .await;
    }

    pub(crate) async fn download_to(&self, folder: &std::path::Path) {
        let wish = json!({"behavior": "allow", "downloadPath": folder});
        self.devtools("Browser.setDownloadBehavior", wish).await;
    }

    pub(crate) async fn reload(&self) {
        self.post("/refresh", json!({})).await.unwrap();
    }

    pub(crate) async fn comes_true(&self, expression: &str) {
        eventually(expression, async || {
            (self.evaluate(expression).await == true).then_some(())
        })
        .await;
    }

    /// Script errors and violations of the content security policy.
    pub(crate) async fn errors(&self) -> Vec<Value> {
        let log = self
            .post("/se/log", json!({"type": "browser"}))
            .await
            .unwrap();
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["source"] != "network")
            .cloned()
            .collect()
    }

    /// Saves a picture if `FISSION_TEST_SCREENSHOTS` names a folder.
    pub(crate) async fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("FISSION_TEST_SCREENSHOTS") else {
            return;
        };
        let picture = self
            .send(Method::GET, "/screenshot", json!({}))
            .await
            .unwrap();
        let path = std::path::Path::new(&folder).join(format!("{name}.png"));
        std::fs::write(
            path,
            BASE64_STANDARD.decode(picture.as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
}
