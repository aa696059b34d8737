use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, PKCS_ECDSA_P521_SHA512,
};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion, crypto, version,
};

use super::Object;
use super::handshake::listen;
use super::messages::DynamicValue;
use crate::provider::FissionProvider;

/// As go-plugin makes it: P-521, and its own authority.
fn host_identity() -> (Certificate, KeyPair) {
    let key = KeyPair::generate_for(&PKCS_ECDSA_P521_SHA512).unwrap();
    let mut parameters = CertificateParams::new(["localhost".to_owned()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (parameters.self_signed(&key).unwrap(), key)
}

struct Plugin {
    socket: PathBuf,
    certificate: Vec<u8>,
    server: tokio::task::JoinHandle<()>,
}

impl Plugin {
    fn start(host: Option<&Certificate>) -> Self {
        let (line, serving) = listen(
            Arc::new(FissionProvider::default()),
            Default::default(),
            host.map(Certificate::pem).as_deref(),
        )
        .unwrap();
        let ["1", "6", "unix", socket, "grpc", certificate] =
            line.split('|').collect::<Vec<_>>()[..]
        else {
            panic!("{line}")
        };
        let server = tokio::spawn(async { serving.await.unwrap() });
        Self {
            socket: socket.into(),
            certificate: STANDARD_NO_PAD.decode(certificate).unwrap(),
            server,
        }
    }

    async fn serves(
        &self,
        tls: &'static SupportedProtocolVersion,
        identity: Option<(&Certificate, &KeyPair)>,
    ) -> bool {
        let cryptography = Arc::new(crypto::aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone().into()).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::clone(&cryptography))
            .with_protocol_versions(&[tls])
            .unwrap()
            .with_root_certificates(roots);
        let config = match identity {
            None => config.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = cryptography
                    .key_provider
                    .load_private_key(PrivatePkcs8KeyDer::from(key.serialize_der()).into())
                    .unwrap();
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(
                    CertifiedKey::new(vec![certificate.der().clone()], key),
                )))
            }
        };
        let socket = UnixStream::connect(&self.socket).await.unwrap();
        match TlsConnector::from(Arc::new(config))
            .connect("localhost".try_into().unwrap(), socket)
            .await
        {
            Ok(stream) => speaks_http2(stream).await,
            Err(_) => false,
        }
    }
}

/// Whether the server answers HTTP/2's greeting with its settings.
async fn speaks_http2(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> bool {
    const SETTINGS_FRAME: u8 = 4;
    let mut header = [0; 9];
    let exchange = async {
        stream
            .write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            .await?;
        stream.read_exact(&mut header).await
    };
    tokio::time::timeout(Duration::from_secs(60), exchange)
        .await
        .unwrap()
        .is_ok()
        && header[3] == SETTINGS_FRAME
}

#[tokio::test]
async fn only_the_host_is_served() {
    let ((host, host_key), (other, other_key)) = (host_identity(), host_identity());
    let plugin = Plugin::start(Some(&host));
    let _stalled = UnixStream::connect(&plugin.socket).await.unwrap();

    assert!(
        !speaks_http2(UnixStream::connect(&plugin.socket).await.unwrap()).await,
        "without TLS"
    );
    for tls in [&version::TLS13, &version::TLS12] {
        assert!(!plugin.serves(tls, None).await, "without a certificate");
        assert!(
            !plugin.serves(tls, Some((&other, &other_key))).await,
            "with its own certificate"
        );
        assert!(
            !plugin.serves(tls, Some((&host, &other_key))).await,
            "with the host's certificate, but not its key"
        );
        assert!(plugin.serves(tls, Some((&host, &host_key))).await);
    }
}

#[tokio::test]
async fn the_socket_is_in_a_private_folder_that_goes_with_the_server() {
    let plugin = Plugin::start(None);
    assert!(speaks_http2(UnixStream::connect(&plugin.socket).await.unwrap()).await);
    let folder = plugin.socket.parent().map(Path::to_owned).unwrap();
    assert_eq!(
        folder.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );

    plugin.server.abort();
    assert!(plugin.server.await.unwrap_err().is_cancelled());
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_bad_host_certificate_does_not_turn_tls_off() {
    assert!(
        listen(
            Arc::new(FissionProvider::default()),
            Default::default(),
            Some("not a certificate")
        )
        .is_err()
    );
}

#[test]
fn a_partly_unknown_value_is_unknown_and_is_sent_back_as_it_came() {
    // {"list": ["GET", an unknown with refinements], "number": 3}
    let sent = DynamicValue {
        msgpack: b"\x82\xa4list\x92\xa3GET\xc7\x03\x0c\x81\x01\xc2\xa6number\x03".to_vec(),
    };
    let object = Object::decode(Some(&sent)).unwrap().unwrap();
    assert_eq!(
        [object.known("list"), object.known("number")],
        [None, Some(json!(3))]
    );
    assert!(!object.is_blank("list") && object.may_differ(&object, "list"));
    assert_eq!(Object::encode(Some(&object)), sent);
    assert!(
        Object::decode(Some(&DynamicValue {
            msgpack: b"\x82\xa4li".to_vec()
        }))
        .is_err()
    );
}
