//! A function's reply, for people and for `--json`.

use std::io::IsTerminal;

use base64::prelude::{BASE64_STANDARD, Engine};
use fission_sdk::client::Response;
use fission_sdk::http::header::LOCATION;
use serde_json::{Value, json};

use super::outcome::{one_line, print, printable};
use super::say::say;

pub(crate) fn to_json(reply: &Response) -> Value {
    let headers = reply.headers().iter();
    let headers =
        headers.map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())));
    json!({
        "status": reply.status().as_u16(),
        "body": reply.text(),
        "body_base64": BASE64_STANDARD.encode(reply.body()),
        "headers": Vec::from_iter(headers),
    })
}

/// Standard output gets the body: its exact bytes, unless they would drive a terminal.
pub(crate) fn show(reply: &Response) {
    say!("the function answered {}", reply.status());
    for location in reply.headers().get_all(LOCATION) {
        say!(
            "location: {}",
            one_line(&String::from_utf8_lossy(location.as_bytes()))
        );
    }
    match std::io::stdout().is_terminal() {
        true => print(printable(reply.text().trim_end()) + "\n"),
        false => print(reply.body()),
    }
}
