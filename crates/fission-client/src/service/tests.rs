use fission_sandbox::Sandbox;
use http::Method;

use super::*;
use crate::Client;

#[test]
fn a_bare_address_is_https_except_on_loopback_and_inside_the_cluster() {
    for (text, is_in_cluster, expected) in [
        (" localhost:8888 ", false, "http://localhost:8888/"),
        ("127.8.0.1", false, "http://127.8.0.1/"),
        ("[::1]:8888", false, "http://[::1]:8888/"),
        ("router.fission.svc", false, "http://router.fission.svc/"),
        (
            "router.a.svc.cluster.local.",
            false,
            "http://router.a.svc.cluster.local./",
        ),
        ("router.fission", true, "http://router.fission/"),
        ("router.example", false, "https://router.example/"),
        ("functions.example", true, "https://functions.example/"),
        (
            "router.svc.corp.example",
            true,
            "https://router.svc.corp.example/",
        ),
        (
            "localhost.example:80/fn",
            false,
            "https://localhost.example:80/fn",
        ),
        ("192.0.2.1:31314", false, "https://192.0.2.1:31314/"),
        ("http://192.0.2.1", false, "http://192.0.2.1/"),
    ] {
        let url = parse_base_url(&ROUTER, text, is_in_cluster).unwrap();
        assert_eq!(url.as_str(), expected);
    }
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for text in [
        "ftp://hunter2",
        "http://me:hunter2@host",
        "me:hunter2@host",
        "http://host?hunter2",
        "http://:hunter2",
    ] {
        let error = parse_base_url(&ROUTER, text, false).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn in_a_pod_a_service_that_takes_no_connection_is_reached_by_port_forward() {
    let sandbox = Sandbox::start().await.unwrap();
    let client = Client::builder().with_kubeconfig(sandbox.kubeconfig());
    let client = client.connect().await.unwrap();
    let storage = Service::new(client.cluster().unwrap(), &STORAGE, None).unwrap();
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed_url = format!("http://{}", closed.local_addr().unwrap());

    for (url, is_forwarded) in [(sandbox.storage_url(), false), (&closed_url, true)] {
        sandbox.clear_requests();
        let route = storage.inner_route(&url.parse().unwrap()).await.unwrap();
        let (request, deadline) = (Request::new(Method::GET, "/healthz"), storage.deadline());
        let reply = storage.exchange(&route, request, &deadline).await.unwrap();
        assert_eq!(reply.status(), 200);
        let mut requests = sandbox.requests().into_iter();
        assert_eq!(
            requests.any(|seen| seen.path().ends_with("/portforward")),
            is_forwarded
        );
    }
}
