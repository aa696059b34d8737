use serde_json::json;

use super::{kubeconfig, proxy};

fn is_proxied(server: &str, exempt: &str) -> bool {
    let environment = |name: &str| match name {
        "https_proxy" => Some("proxy.example:3128".to_owned()),
        "NO_PROXY" => Some(exempt.to_owned()),
        _ => None,
    };
    let chosen = proxy::choose(&server.parse().unwrap(), None, environment).unwrap();
    chosen.is_some_and(|proxy| proxy == "http://proxy.example:3128")
}

#[test]
fn no_proxy_is_read_as_go_reads_it() {
    let (name, address) = ("https://api.corp.example:6443", "https://192.0.2.7");
    for exempt in [
        "corp.example",
        ".corp.example",
        "*.corp.example",
        "a, API.corp.example,",
        "corp.example:6443",
        "*",
    ] {
        assert!(!is_proxied(name, exempt), "{exempt}");
    }
    for exempt in [
        "",
        ",",
        "a,",
        "orp.example",
        ".api.corp.example",
        "corp.example:443",
        "<local>",
    ] {
        assert!(is_proxied(name, exempt), "{exempt}");
    }
    for exempt in ["192.0.2.7", "192.0.2.0/24", "192.0.2.7:443", "a,*"] {
        assert!(!is_proxied(address, exempt), "{exempt}");
    }
    assert!(is_proxied(address, "2.7,192.0.3.0/24"));
    assert!(!is_proxied("https://[2001:db8::1]:6443", "2001:db8::/32"));
    assert!(!is_proxied("https://127.0.0.1", ""));
    assert!(!is_proxied("http://api.corp.example", ""));
}

#[test]
fn credentials_are_kept_from_a_remote_server_without_tls() {
    for (server, is_sent) in [
        ("https://api.example", true),
        ("http://localhost:8001", true),
        ("http://api.example", false),
    ] {
        let text = json!({
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": {"server": server}}],
            "users": [{"name": "only", "user": {"token": "secret"}}],
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text.to_string()).unwrap();
        let (config, _) = kubeconfig::read(Some(file.path().into()), Some("only".into())).unwrap();
        assert_eq!(config.auth_info.token.is_some(), is_sent, "{server}");
    }
}
