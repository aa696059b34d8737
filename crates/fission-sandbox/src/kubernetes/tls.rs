//! The certificate of the sandbox's API. Go clients send their token over TLS only.

use std::sync::Arc;

use fission_types::Result;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::support::cannot;

/// A fresh self-signed certificate for 127.0.0.1.
pub(crate) struct Identity(rcgen::CertifiedKey<rcgen::KeyPair>);

impl Identity {
    pub(crate) fn generate() -> Result<Self> {
        let generated = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]);
        generated.map(Self).map_err(cannot("make a certificate"))
    }

    pub(crate) fn certificate_pem(&self) -> String {
        self.0.cert.pem()
    }

    pub(super) fn key(&self) -> &rcgen::KeyPair {
        &self.0.signing_key
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor> {
        let key = PrivatePkcs8KeyDer::from(self.key().serialize_der());
        let chain = vec![self.0.cert.der().clone()];
        let config =
            ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .and_then(|config| {
                    config
                        .with_no_client_auth()
                        .with_single_cert(chain, key.into())
                })
                .map_err(cannot("set up TLS"))?;
        Ok(Arc::new(config).into())
    }

    /// A client for servers that the sandbox started: it trusts no other certificate and uses no proxy.
    pub(crate) fn client(&self) -> Result<reqwest::Client> {
        let build = || {
            reqwest::Client::builder()
                .tls_certs_only([reqwest::Certificate::from_der(self.0.cert.der())?])
                .redirect(reqwest::redirect::Policy::none())
                .no_proxy()
                .build()
        };
        build().map_err(cannot("set up an HTTP client"))
    }
}
