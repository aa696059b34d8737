//! Times the SDK beside the tools that it replaces, on the same input in the same run.
//! `scripts/bench` prepares the inputs, and `docs/performance.md` has the figures.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod apply;
mod check;
mod cluster;
mod interfaces;
mod invoke;
mod measure;
mod memory;
mod pack;

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, job, rest @ ..] = arguments.as_slice()
        && flag == measure::CHILD
    {
        return measure::serve_child(job, rest).await;
    }
    // `cargo test --benches` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let named: Vec<_> = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let wanted = |name: &str| named.is_empty() || named.iter().any(|named| *named == name);
    if wanted("pack") {
        pack::run();
    }
    if wanted("memory") {
        memory::run().await;
    }
    if wanted("check") {
        check::run();
    }
    if wanted("invoke") {
        invoke::run().await;
    }
    if wanted("apply") {
        apply::run().await;
    }
    if wanted("many") {
        apply::many().await;
    }
    if wanted("interfaces") {
        interfaces::run().await;
    }
    if wanted("cluster") {
        cluster::run().await;
    }
}
