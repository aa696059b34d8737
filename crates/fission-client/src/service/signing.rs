//! The HMAC signatures that Fission's internal services ask for from v1.23.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use fission_types::{Error, ErrorKind, Result};
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use super::Request;
use crate::cluster::{Cluster, SigningSecret};
use crate::settings::{INSTALL_NAMESPACE, SIGNING_SECRET};

const TIMESTAMP_HEADER: &str = "x-fission-auth-timestamp";
const SIGNATURE_HEADER: &str = "x-fission-auth-signature";
const TOLERATED_SKEW_SECONDS: u64 = 60;

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Signs requests to one service. It keeps the same secret until `renew` is called.
pub(crate) struct Signer {
    secret: Arc<SigningSecret>,
    /// The service's name in the key derivation.
    audience: &'static str,
}

impl Signer {
    pub(crate) async fn new(cluster: &Cluster, audience: &'static str) -> Result<Self> {
        let cached = &cluster.signing_secret;
        let secret = cached.get(|| cluster.read_signing_secret()).await?;
        Ok(Self { secret, audience })
    }

    /// Reads the secret again. Returns whether it has changed.
    pub(crate) async fn renew(&mut self, cluster: &Cluster) -> Result<bool> {
        let cached = &cluster.signing_secret;
        let renewed = cached
            .renew(&self.secret, || cluster.read_signing_secret())
            .await?;
        let former = std::mem::replace(&mut self.secret, renewed);
        Ok(secret_text(&former) != secret_text(&self.secret))
    }

    pub(crate) fn has_secret(&self) -> bool {
        secret_text(&self.secret).is_some()
    }

    pub(crate) fn sign(&self, request: &mut Request, body_sha256: &str) -> Result<()> {
        let Some(secret) = secret_text(&self.secret) else {
            return Ok(());
        };
        let timestamp = unix_seconds(SystemTime::now());
        let method = request.method.as_str();
        let canonical = canonical(method, &request.target, body_sha256, timestamp);
        let value = signature(secret, self.audience, &canonical)
            .and_then(|signature| HeaderValue::try_from(signature).ok());
        let mut value =
            value.ok_or_else(|| Error::new(ErrorKind::InvalidInput, "cannot sign the request"))?;
        value.set_sensitive(true);
        request.headers.insert(SIGNATURE_HEADER, value);
        request.headers.insert(TIMESTAMP_HEADER, timestamp.into());
        Ok(())
    }

    /// Explains a 401, which the services send with no reason.
    pub(crate) fn refusal(&self, peer: &str, reply_headers: &HeaderMap) -> Error {
        let refused = |message: String| Error::new(ErrorKind::Unauthorized, message);
        match (&*self.secret, clock_skew(reply_headers)) {
            (SigningSecret::Hidden(forbidden), _) => forbidden.clone(),
            (SigningSecret::Absent, _) => refused(format!(
                "{peer} asks for signed requests, but the signing secret was not found"
            ))
            .with_help(format!("set {SIGNING_SECRET}, or {INSTALL_NAMESPACE}")),
            (SigningSecret::Known(_), Some(skew)) if skew >= TOLERATED_SKEW_SECONDS => refused(format!(
                "{peer} refused the signature: its clock and this machine's are {skew} seconds apart"
            ))
            .with_help("correct the clock; Fission tolerates 60 seconds"),
            (SigningSecret::Known(_), _) => refused(format!("{peer} refused the signature"))
                .with_help(format!(
                    "{SIGNING_SECRET}, if set, must equal the key `secret` of the Secret \
                     fission-internal-auth; after a rotation, Fission's pods must restart"
                )),
        }
    }
}

fn secret_text(secret: &SigningSecret) -> Option<&str> {
    match secret {
        SigningSecret::Known(secret) => Some(secret.expose()),
        SigningSecret::Absent | SigningSecret::Hidden(_) => None,
    }
}

fn canonical(method: &str, target: &str, body_sha256: &str, timestamp: u64) -> String {
    let minute = timestamp - timestamp % 60;
    format!("{method}\n{target}\n{body_sha256}\n{minute}")
}

fn signature(secret: &str, audience: &str, canonical: &str) -> Option<String> {
    let mut key = [0; 32];
    let purpose = format!("fission-internal-v1:{audience}");
    let derivation = Hkdf::<Sha256>::new(None, secret.as_bytes());
    derivation.expand(purpose.as_bytes(), &mut key).ok()?;
    let mut mac = Hmac::<Sha256>::new_from_slice(&key).ok()?;
    mac.update(canonical.as_bytes());
    Some(hex::encode(mac.finalize().into_bytes()))
}

fn unix_seconds(moment: SystemTime) -> u64 {
    let elapsed = moment.duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs()
}

fn clock_skew(reply_headers: &HeaderMap) -> Option<u64> {
    let date = reply_headers.get(http::header::DATE)?.to_str().ok()?;
    let server_time = unix_seconds(httpdate::parse_http_date(date).ok()?);
    Some(server_time.abs_diff(unix_seconds(SystemTime::now())))
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use serde_json::Value;

    use super::*;

    /// The answers were worked out with Python's `hashlib` and `hmac`.
    #[test]
    fn signatures_match_known_answers() {
        let sign = |audience, method, target, body: &str, timestamp| {
            let canonical = canonical(method, target, &sha256_hex(body.as_bytes()), timestamp);
            signature("a secret for this test", audience, &canonical).unwrap()
        };
        let archive = "/v1/archive?id=%2Ffission%2Fa";
        assert_eq!(
            sign("storagesvc", "GET", archive, "", 1_800_000_059),
            "d3ad1b8fc8e0b246a8b15962061d8e6c5ee0b1c6858d50f1184914a9e3621ca7"
        );
        let (function, body) = ("/fission-function/shop/cart", r#"{"items":3}"#);
        assert_eq!(
            sign("router-internal", "POST", function, body, 1_800_000_060),
            "832202fdcee574beddfc06f38e10b4337a2c549cafd2583a3a4f95e408e912d4"
        );
    }

    #[test]
    #[ignore = "needs FISSION_CONFORMANCE_DIR"]
    fn signatures_match_the_conformance_vectors() {
        let folder = std::env::var_os("FISSION_CONFORMANCE_DIR").unwrap();
        let path = std::path::Path::new(&folder).join("reference/hmac-vectors.json");
        let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let vectors = file["vectors"].as_array().unwrap();
        assert!(!vectors.is_empty());
        for vector in vectors {
            let text = |key: &str| vector[key].as_str().unwrap();
            let body = base64::engine::general_purpose::STANDARD.decode(text("body_base64"));
            let hash = sha256_hex(&body.unwrap());
            let timestamp = vector["timestamp"].as_u64().unwrap();
            let canonical = canonical(text("method"), text("uri"), &hash, timestamp);
            assert_eq!(canonical, text("canonical"), "{}", text("name"));
            let audience = match vector["namespace"].as_str() {
                Some(namespace) => format!("{}:{namespace}", text("service")),
                None => text("service").to_owned(),
            };
            let expected = vector["headers"]["X-Fission-Auth-Signature"].as_str();
            let actual = signature(text("secret"), &audience, &canonical);
            assert_eq!(actual.as_deref(), expected, "{}", text("name"));
        }
    }
}
