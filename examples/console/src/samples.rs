//! The functions that a sandbox opens with.

use crate::say::say;
use fission_sdk::deploy::Fission;
use fission_sdk::{Code, FunctionDeployment};

pub(crate) async fn deploy(fission: &Fission) {
    let sample = |name: &str, file: &str, text: &str| {
        FunctionDeployment::new(name, Code::bytes(file, text)).with_route(name)
    };
    let samples = [
        sample(
            "sample-greeting",
            "main.py",
            include_str!("../samples/greeting.py"),
        )
        .with_variable("GREETING", "Hello"),
        sample(
            "sample-echo",
            "main.js",
            include_str!("../samples/echo.cjs"),
        )
        .with_method("GET")
        .with_method("POST"),
        sample(
            "sample-shell",
            "main.sh",
            include_str!("../samples/hello.sh"),
        )
        .with_schedule("0 9 * * 1-5"),
    ];
    let outcomes = futures::future::join_all(samples.map(|sample| fission.create(sample))).await;
    for error in outcomes.into_iter().filter_map(Result::err) {
        say!("warning: a sample was left out: {error}");
    }
}
