//! The router's password and tokens, the signatures of internal calls, and the clock that both read.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit as _, Mac as _};
use http::request::Parts;
use serde_json::{Value, json};
use sha2::Sha256;
use subtle::ConstantTimeEq as _;

use crate::json::Fields as _;
use crate::settings::Settings;
use crate::support::{Shared, random_text};
use crate::wire::{header_text, path_and_query};

pub(crate) const USERNAME: &str = "admin";
const ALLOWED_SKEW_SECONDS: u64 = 60;

pub(crate) struct Credentials {
    token_lifetime: i64,
    state: Shared<State>,
}

struct State {
    password: String,
    token_key: String,
    signing_secret: Option<String>,
    clock_skew: i64,
    /// How far the clock of tokens has been put forward in order to expire them.
    token_clock_lead: i64,
}

impl Credentials {
    pub(super) fn new(settings: &Settings) -> Self {
        let state = State {
            password: random_text(),
            token_key: random_text(),
            signing_secret: settings.checks_signatures().then(random_text),
            clock_skew: 0,
            token_clock_lead: 0,
        };
        let token_lifetime = i32::try_from(settings.token_lifetime.as_secs())
            .unwrap_or(i32::MAX)
            .into();
        Self {
            token_lifetime,
            state: Shared::new(state),
        }
    }

    pub(crate) fn password(&self) -> String {
        self.state.lock().password.clone()
    }

    pub(super) fn token_key(&self) -> String {
        self.state.lock().token_key.clone()
    }

    pub(crate) fn signing_secret(&self) -> Option<String> {
        self.state.lock().signing_secret.clone()
    }

    pub(crate) fn rotate_password(&self) {
        let mut state = self.state.lock();
        (state.password, state.token_key) = (random_text(), random_text());
    }

    pub(crate) fn rotate_signing_secret(&self) {
        if let Some(secret) = &mut self.state.lock().signing_secret {
            *secret = random_text();
        }
    }

    pub(crate) fn expire_tokens(&self) {
        self.state.lock().token_clock_lead += self.token_lifetime + 1;
    }

    pub(crate) fn set_clock_skew(&self, seconds: i32) {
        self.state.lock().clock_skew = seconds.into();
    }

    /// Fission's time, in Unix seconds.
    pub(super) fn clock(&self) -> i64 {
        jiff::Timestamp::now().as_second() + self.state.lock().clock_skew
    }

    fn token_clock(&self) -> i64 {
        self.clock() + self.state.lock().token_clock_lead
    }

    /// A token, if the credentials are right.
    pub(super) fn log_in(&self, username: &str, password: &str) -> Option<String> {
        if username != USERNAME || !is_same(password, &self.password()) {
            return None;
        }
        let now = self.token_clock();
        let claims = json!({"exp": now + self.token_lifetime, "iss": "fission", "nbf": now});
        let [header, claims] = [json!({"alg": "HS256", "typ": "JWT"}), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
        let signed = format!("{header}.{claims}");
        Some(format!("{signed}.{}", self.token_signature(&signed)))
    }

    /// The error is the text that Fission's router sends.
    pub(super) fn check_token(&self, token: &str) -> Result<(), &'static str> {
        let parse = || {
            let (signed, signature) = token.rsplit_once('.')?;
            let claims = URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?;
            Some((
                signed,
                signature,
                serde_json::from_slice::<Value>(&claims).ok()?,
            ))
        };
        let (signed, signature, claims) = parse().ok_or("malformed token")?;
        if !(claims.integer("/nbf")..claims.integer("/exp")).contains(&self.token_clock()) {
            return Err("token is either expired or not active yet");
        }
        if !is_same(signature, &self.token_signature(signed)) {
            return Err("signature is invalid");
        }
        Ok(())
    }

    fn token_signature(&self, signed: &str) -> String {
        URL_SAFE_NO_PAD.encode(authenticate(self.token_key().as_bytes(), signed))
    }

    /// Checks the timestamp as the request arrives. The returned closure checks the signature, given the body's hash.
    pub(super) fn expect_signature(
        &self,
        scope: &str,
        request: &Parts,
    ) -> impl FnOnce(&[u8]) -> bool + use<> {
        let timestamp: i64 = header_text(&request.headers, "x-fission-auth-timestamp")
            .parse()
            .unwrap_or_default();
        let is_timely = timestamp.abs_diff(self.clock()) <= ALLOWED_SKEW_SECONDS;
        let offered = header_text(&request.headers, "x-fission-auth-signature").to_owned();
        let (method, target) = (
            request.method.clone(),
            as_go_spells_it(path_and_query(&request.uri)),
        );
        let key = self
            .signing_secret()
            .map(|secret| derive_key(&secret, scope));
        move |body_hash| {
            key.is_none_or(|key| {
                is_timely
                    && is_same(
                        &offered,
                        &signature(&key, method.as_str(), &target, body_hash, timestamp),
                    )
            })
        }
    }
}

pub(crate) fn derive_key(secret: &str, scope: &str) -> [u8; 32] {
    let mut key = [0; 32];
    // Expanding fails only for an output of thousands of bytes.
    let _ = Hkdf::<Sha256>::new(None, secret.as_bytes())
        .expand(format!("fission-internal-v1:{scope}").as_bytes(), &mut key);
    key
}

pub(crate) fn signature(
    key: &[u8],
    method: &str,
    target: &str,
    body_hash: &[u8],
    timestamp: i64,
) -> String {
    let minute = timestamp - timestamp.rem_euclid(60);
    hex::encode(authenticate(
        key,
        &format!("{method}\n{target}\n{}\n{minute}", hex::encode(body_hash)),
    ))
}

fn authenticate(key: &[u8], message: &str) -> Vec<u8> {
    // HMAC takes a key of any length.
    let mac = Hmac::<Sha256>::new_from_slice(key);
    mac.map(|mac| mac.chain_update(message).finalize().into_bytes().to_vec())
        .unwrap_or_default()
}

/// Fission verifies the signature against Go's encoding of the path, which escapes these characters.
fn as_go_spells_it(target: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS
        .add(b'|')
        .add(b'^')
        .add(b'{')
        .add(b'}')
        .add(b'"')
        .add(b'\\');
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    format!(
        "{}{query}",
        percent_encoding::utf8_percent_encode(path, ESCAPED)
    )
}

fn is_same(offered: &str, expected: &str) -> bool {
    !expected.is_empty() && bool::from(offered.as_bytes().ct_eq(expected.as_bytes()))
}
