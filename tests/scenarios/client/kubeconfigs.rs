//! Kubeconfigs as people have them, each tried with kubectl and with the SDK on a real API server.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use fission_sdk::client::{Client, ListOptions};
use fission_sdk::k8s_openapi::jiff::Timestamp;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::Environment;
use fission_sdk::{Code, DeployOptions, Error, ErrorKind, Fission, FunctionDeployment};
use rcgen::{CertificateParams, CertifiedIssuer, DnType, KeyPair};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::ingress::{serve, with_private_ca};
use crate::built_examples::example;

const TOKEN: &str = "a-token";

/// A sandbox's API server, reached directly. It also takes [`TOKEN`], an ID token, and certificates.
struct Server {
    sandbox: Sandbox,
    folder: tempfile::TempDir,
    authority: Arc<CertifiedIssuer<'static, KeyPair>>,
    port: u16,
}

fn tools() -> PathBuf {
    let folder = std::env::var_os("FISSION_TEST_KUBE_BIN");
    folder.expect("FISSION_TEST_KUBE_BIN is not set").into()
}

fn id_token(expiry: u64) -> String {
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string());
    format!("e30.{claims}.c2ln")
}

impl Server {
    async fn start() -> Self {
        let (folder, key) = (tempfile::tempdir().unwrap(), KeyPair::generate().unwrap());
        let path = |name| folder.path().join(name);
        std::fs::write(path("clients.key"), key.serialize_pem()).unwrap();
        let mut authority = CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, key).unwrap();
        std::fs::write(path("clients.crt"), authority.pem()).unwrap();
        let wrapper = format!(
            r#"#!/bin/sh
            here=$(dirname "$0")
            cp server.crt "$here"
            printf '%s\n' "$@" | sed -n 's/^--secure-port=//p' > "$here/port"
            printf '%s,me,2,system:masters\n' {TOKEN} {} >> tokens.csv
            exec {:?} "$@" --client-ca-file="$here/clients.crt""#,
            id_token(4_000_000_000),
            tools().join("kube-apiserver"),
        );
        std::fs::write(path("kube-apiserver"), wrapper).unwrap();
        std::fs::set_permissions(path("kube-apiserver"), PermissionsExt::from_mode(0o700)).unwrap();
        std::os::unix::fs::symlink(tools().join("etcd"), path("etcd")).unwrap();
        let sandbox = Sandbox::builder().with_kube_bin(folder.path()).start();
        let sandbox = sandbox.await.unwrap();
        let port = std::fs::read_to_string(path("port")).unwrap();
        Self {
            sandbox,
            authority: Arc::new(authority),
            port: port.trim().parse().unwrap(),
            folder,
        }
    }

    fn file(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// A kubeconfig that works with [`TOKEN`], but for the `cluster` and `context` fields and the `user` given.
    fn kubeconfig(&self, changes: &Value) -> PathBuf {
        let changed = |part: &str, mut fields: Value| {
            let changes = changes[part].as_object().cloned().unwrap_or_default();
            fields.as_object_mut().unwrap().extend(changes);
            json!([{"name": "only", part: fields}])
        };
        let server = format!("https://127.0.0.1:{}", self.port);
        let user = changes
            .get("user")
            .map_or(json!({"token": TOKEN}), |_| json!({}));
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "only",
            "clusters": changed("cluster", json!({"server": server, "certificate-authority": "server.crt"})),
            "contexts": changed("context", json!({"cluster": "only", "user": "only"})),
            "users": changed("user", user),
        });
        self.file("kubeconfig", config.to_string())
    }

    async fn client(&self, changes: &Value) -> Client {
        let builder = Client::builder().with_kubeconfig(self.kubeconfig(changes));
        builder
            .with_env(self.sandbox.env())
            .connect()
            .await
            .unwrap()
    }

    /// What kubectl and the SDK complain of, if they fail.
    async fn both(&self, changes: &Value, variables: &[(&str, &str)]) -> [Result<(), String>; 2] {
        let mut kubectl = Command::new(tools().join("kubectl"));
        kubectl.args(["get", "--raw", "/apis/fission.io/v1/environments"]);
        let mut outcomes = Vec::new();
        for mut program in [kubectl, example("crud")] {
            program.arg("--kubeconfig").arg(self.kubeconfig(changes));
            program.env_clear().envs(variables.iter().copied());
            program.env("PATH", std::env::var_os("PATH").unwrap());
            program.env("HOME", self.folder.path()).stdin(Stdio::null());
            let output = tokio::process::Command::from(program)
                .output()
                .await
                .unwrap();
            outcomes.push(match output.status.code() {
                Some(0) => Ok(()),
                Some(1) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
                _ => panic!("{changes}: {output:?}"),
            });
        }
        outcomes.try_into().unwrap()
    }

    async fn assert_both_work(&self, changes: Value, variables: &[(&str, &str)]) {
        let outcomes = self.both(&changes, variables).await;
        assert_eq!(outcomes, [Ok(()), Ok(())], "{changes} {variables:?}");
    }

    /// A proxy that leads every HTTP or SOCKS 5 tunnel to this server. Returns its address and their count.
    async fn proxy(&self) -> (String, Arc<AtomicUsize>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, tunnels) = (
            listener.local_addr().unwrap(),
            Arc::new(AtomicUsize::new(0)),
        );
        let (port, counter) = (self.port, Arc::clone(&tunnels));
        tokio::spawn(async move {
            while let Ok((front, _)) = listener.accept().await {
                counter.fetch_add(1, Ordering::SeqCst);
                tokio::spawn(tunnel(front, port));
            }
        });
        (address.to_string(), tunnels)
    }
}

async fn tunnel(mut front: TcpStream, port: u16) -> std::io::Result<()> {
    let mut greeting = vec![front.read_u8().await?];
    if greeting == [5] {
        let methods = front.read_u8().await?;
        front.read_exact(&mut vec![0; methods.into()]).await?;
        front.write_all(&[5, 0]).await?;
        let length = match front.read_u32().await?.to_be_bytes() {
            [.., 1] => 4,
            _ => front.read_u8().await?,
        };
        front
            .read_exact(&mut vec![0; usize::from(length) + 2])
            .await?;
        front.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    } else {
        while !greeting.ends_with(b"\r\n\r\n") {
            greeting.push(front.read_u8().await?);
        }
        front.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    let mut back = TcpStream::connect(("127.0.0.1", port)).await?;
    tokio::io::copy_bidirectional(&mut front, &mut back)
        .await
        .map(drop)
}

/// An administrator's certificate and key, as a plugin grants them.
fn certificate(authority: &CertifiedIssuer<'_, KeyPair>, lifetime: Duration) -> Value {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, "me");
    params
        .distinguished_name
        .push(DnType::OrganizationName, "system:masters");
    params.not_after = (SystemTime::now() + lifetime).into();
    let expiry = Timestamp::from_second(params.not_after.unix_timestamp()).unwrap();
    json!({
        "clientCertificateData": params.signed_by(&key, authority).unwrap().pem(),
        "clientKeyData": key.serialize_pem(),
        "expirationTimestamp": expiry.to_string(),
    })
}

fn grant(status: Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
}

fn plugin(script: &str, mode: &str) -> Value {
    json!({"user": {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": mode,
        "command": "sh", "args": ["-c", script]}}})
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs FISSION_TEST_KUBE_BIN with kubectl, and openssl"]
async fn files_as_people_save_them_work_as_with_kubectl_or_fail_clearly() {
    let server = Server::start().await;
    let wrapped = |text: &str| {
        let encoded = BASE64_STANDARD.encode(text);
        encoded
            .as_bytes()
            .chunks(76)
            .map(|line| format!("{}\n", str::from_utf8(line).unwrap()))
            .collect::<String>()
    };
    let mine = certificate(&server.authority, Duration::from_secs(3600));
    let part = |name: &str| wrapped(mine[name].as_str().unwrap());
    server.file("token", format!("{TOKEN}\n"));
    for changes in [
        json!({"user": {"tokenFile": "token"}}),
        json!({"user": {"tokenFile": "token", "token": "stale"}}),
        json!({"context": {"namespace": ""}, "cluster": {"proxy-url": "", "tls-server-name": "", "certificate-authority-data": ""}}),
        json!({"user": {"token": TOKEN, "username": "", "password": "", "client-certificate": "", "client-key": "", "tokenFile": "", "as": ""}}),
        json!({"user": {"client-certificate-data": part("clientCertificateData"), "client-key-data": part("clientKeyData"), "token": ""},
            "cluster": {"certificate-authority": "", "certificate-authority-data": wrapped(&server.read("server.crt"))}}),
    ] {
        server.assert_both_work(changes, &[]).await;
    }

    let bare = format!("127.0.0.1:{}", server.port);
    for (changes, cause) in [
        (json!({"cluster": {"server": bare}}), "https://HOST:PORT"),
        (
            json!({"user": {"token": format!("{TOKEN}\n")}}),
            "line break",
        ),
        (json!({"user": {"tokenFile": "absent"}}), "tokenFile"),
    ] {
        let [kubectl, ours] = server.both(&changes, &[]).await;
        assert!(kubectl.is_err(), "{changes}");
        assert!(
            ours.as_ref()
                .is_err_and(|error| error.contains(cause) && !error.contains(TOKEN)),
            "{ours:?}"
        );
    }

    // From OpenSSL 3.2 it takes a flag to get version 1.
    let request =
        "openssl req -new -newkey rsa:2048 -nodes -keyout old.key -subj /O=system:masters/CN=me";
    let issuer = "-CA clients.crt -CAkey clients.key -out old.crt";
    let script = format!(
        "{request} -x509v1 -config /dev/null {issuer} || {request} | openssl x509 -req {issuer}"
    );
    let made = Command::new("sh")
        .args(["-c", &script])
        .current_dir(&server.folder)
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    let old = json!({"user": {"client-certificate": "old.crt", "client-key": "old.key"}});
    let [kubectl, ours] = server.both(&old, &[]).await;
    assert_eq!(kubectl, Ok(()));
    assert!(
        ours.as_ref()
            .is_err_and(|error| error.contains("version 1") && error.contains("sign it again")),
        "{ours:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs FISSION_TEST_KUBE_BIN with kubectl"]
async fn proxies_are_chosen_as_by_kubectl() {
    let server = Server::start().await;
    let (address, tunnels) = server.proxy().await;
    let [http, socks] = ["http", "socks5"].map(|scheme| format!("{scheme}://{address}"));
    // Only the proxy is ever told this name.
    let remote = json!({"server": "https://api.corp.test:6443", "tls-server-name": "127.0.0.1"});
    for (cluster, variables) in [
        (json!({"proxy-url": socks}), vec![]),
        (json!({"proxy-url": http}), vec![("NO_PROXY", "127.0.0.1")]),
        (
            remote.clone(),
            vec![("HTTPS_PROXY", &*http), ("NO_PROXY", "other.test,")],
        ),
        (remote.clone(), vec![("HTTPS_PROXY", &*address)]),
        (remote, vec![("https_proxy", &*socks)]),
    ] {
        server
            .assert_both_work(json!({"cluster": cluster}), &variables)
            .await;
        assert!(tunnels.swap(0, Ordering::SeqCst) >= 2, "{variables:?}");
    }
    server
        .assert_both_work(json!({}), &[("HTTPS_PROXY", &http), ("NO_PROXY", ",")])
        .await;
    assert_eq!(tunnels.load(Ordering::SeqCst), 0);

    let with_login = json!({"cluster": {"proxy-url": format!("socks5://me:hunter2@{address}")}});
    let [kubectl, ours] = server.both(&with_login, &[]).await;
    assert_eq!(kubectl, Ok(()));
    assert!(
        ours.as_ref()
            .is_err_and(|error| error.contains("SOCKS") && !error.contains("hunter2")),
        "{ours:?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs FISSION_TEST_KUBE_BIN with kubectl"]
async fn a_plugin_runs_once_may_take_its_time_and_runs_again_after_a_refusal() {
    let server = Server::start().await;
    let good = server.file("good", grant(json!({"token": TOKEN})));
    let runs = server.file("runs", "");
    let slow = format!(r#"echo "$KUBERNETES_EXEC_INFO" >> {runs:?}; sleep 2; cat {good:?}"#);
    server
        .assert_both_work(
            plugin(&slow, "IfAvailable"),
            &[("FISSION_HTTP_TIMEOUT", "1900ms")],
        )
        .await;
    let told = |line| serde_json::from_str::<Value>(line).unwrap()["spec"]["interactive"].clone();
    assert_eq!(
        Vec::from_iter(server.read("runs").split_whitespace().map(told)),
        [false, false]
    );

    let outcomes = server.both(&plugin(&slow, "Always"), &[]).await;
    assert!(
        outcomes.iter().all(|outcome| outcome
            .as_ref()
            .is_err_and(|error| error.contains("terminal"))),
        "{outcomes:?}"
    );

    // The first token has no expiry, and is refused. So is the first in a file.
    let revoked = server.file("revoked", grant(json!({"token": "revoked"})));
    let script = format!("cat {revoked:?} && rm {revoked:?} || cat {good:?}");
    server.file("token", "revoked");
    let clients = [
        server.client(&plugin(&script, "Never")).await,
        server
            .client(&json!({"user": {"tokenFile": "token"}}))
            .await,
    ];
    server.file("token", TOKEN);
    for client in clients {
        client
            .resources::<Environment>()
            .list(ListOptions::default())
            .await
            .unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs FISSION_TEST_KUBE_BIN with kubectl, and curl"]
async fn a_short_lived_certificate_is_renewed_during_a_deploy_and_its_undo() {
    let server = Server::start().await;
    let authority = Arc::clone(&server.authority);
    let issue = async move || grant(certificate(&authority, Duration::from_secs(4)));
    let issuer = serve(axum::Router::new().fallback(issue)).await;
    let user = plugin(&format!("curl -s --noproxy '*' {issuer}"), "Never");
    server.assert_both_work(user.clone(), &[]).await;

    let fission = Fission::new(server.client(&user).await);
    let hello = |script| FunctionDeployment::new("hello", Code::bytes("hello.sh", script));
    let deployed = fission.deploy(hello("echo one")).await.unwrap();
    // By the end of this check the new code is serving, and every certificate so far has expired.
    let failing = DeployOptions::default().with_final_check(async || {
        tokio::time::sleep(Duration::from_secs(5)).await;
        Err(Error::new(ErrorKind::Other, "the check failed"))
    });
    let outcome = fission
        .with_options(failing)
        .deploy(hello("echo two"))
        .await;
    let error = outcome.unwrap_err();
    assert_eq!(
        (error.message(), error.unrestored().len()),
        ("the check failed", 0),
        "{error}"
    );
    assert_eq!(deployed.invoke().await.unwrap().text(), "one\n");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs FISSION_TEST_KUBE_BIN with kubectl"]
async fn an_expired_id_token_is_refreshed() {
    let server = Server::start().await;
    let tokens = json!({"access_token": "unused", "token_type": "Bearer", "id_token": id_token(4_000_000_000)});
    let discover = async |headers: http::HeaderMap| {
        let host = headers["host"].to_str().unwrap();
        axum::Json(json!({"token_endpoint": format!("https://{host}/token")}))
    };
    let routes = axum::Router::new()
        .route("/.well-known/openid-configuration", get(discover))
        .route("/token", post(async move || axum::Json(tokens)));
    let (issuer, authority) = with_private_ca(&serve(routes).await).await;
    let trusted = server.file("issuer.crt", authority);
    let config = json!({"idp-issuer-url": issuer, "client-id": "a", "client-secret": "b", "refresh-token": "c", "id-token": id_token(1)});
    let user = json!({"user": {"auth-provider": {"name": "oidc", "config": config}}});
    server
        .assert_both_work(user, &[("SSL_CERT_FILE", trusted.to_str().unwrap())])
        .await;
}
