//! A web console for Fission: an HTTP API over the SDK, and the page that uses it.

mod api;
mod assistant;
mod callers;
mod changes;
mod connections;
mod counters;
mod expiry;
mod failure;
mod limits;
mod metering;
mod options;
mod page;
mod samples;
#[path = "../../common/say.rs"]
mod say;
mod server;
#[path = "../../common/signals.rs"]
mod signals;
#[path = "../../common/target.rs"]
mod target;
mod tenants;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;

use clap::Parser;
use fission_sdk::client::Client;
use fission_sdk::sandbox::Sandbox;
use fission_sdk::types::{Credential, Release};
use fission_sdk::{DeployOptions, Error, ErrorKind, Fission, Result};

use crate::callers::Callers;
use crate::options::Options;
use crate::say::say;
use crate::server::Console;
use crate::tenants::Tenants;

#[tokio::main]
async fn main() -> ExitCode {
    match run(Options::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(options: Options) -> Result<()> {
    let tenants = options.tenants.as_deref().map(Tenants::read).transpose()?;
    let needs_token = options.token.is_none() && tenants.is_none();
    let new_token = needs_token.then(random_token).transpose()?;
    let token = options.token.clone().or(new_token.clone());
    let tenants = tenants.unwrap_or_default();
    let assistant = options.assistant.connect()?;
    let (listener, address) = server::listen(&options.listen_address()).await?;

    let (client, sandbox) = connect(&options, &tenants).await?;
    let release = client.server().await?.release();
    if release < Release::V1_23 && !tenants.all().is_empty() && client.router_needs_login().await? {
        let message = format!(
            "Fission {release} hands the router's token to every function, which would let a tenant's code call any route"
        );
        return Err(Error::new(ErrorKind::Unsupported, message)
            .with_help("upgrade to Fission v1.23 or later, or run the console without --tenants"));
    }
    let deploying = DeployOptions::default()
        .with_foreign_urls(options.allow_foreign_urls)
        .with_build_timeout(options.limits.build_timeout)
        .with_pod_timeout(options.limits.pod_timeout);
    let metering = options.metering.start(&client)?;
    let fission = Fission::new(client).with_options(deploying);
    let callers = Callers::new(&fission, token.as_ref(), tenants, options.limits)?;
    if sandbox.is_some() && token.is_some() {
        samples::deploy(&fission).await;
    }
    let console = Console::new(callers, metering, assistant, sandbox.is_some());
    for namespace in console.callers.namespaces() {
        tokio::spawn(expiry::remove_when_due(
            fission.in_namespace(namespace),
            console.writes.clone(),
        ));
    }
    let deploys = fission.options().cancellation();
    let outcome = server::serve(
        console,
        listener,
        options.limits.idle_timeout,
        deploys,
        || announce(address, new_token.as_ref()),
    )
    .await;
    if let Some(sandbox) = sandbox {
        sandbox.shutdown().await;
    }
    outcome
}

async fn connect(options: &Options, tenants: &Tenants) -> Result<(Client, Option<Sandbox>)> {
    let (mut client, sandbox) = options.target.connect().await?;
    if let Some(namespace) = &options.namespace {
        client = client.in_namespace(namespace);
    }
    if let Some(sandbox) = &sandbox {
        say!(
            "No cluster is named, so this is a sandbox: functions run on this machine, with your rights, and nothing is kept."
        );
        for namespace in tenants
            .all()
            .iter()
            .map(|tenant| &tenant.namespace)
            .chain(&options.namespace)
        {
            sandbox.add_namespace(namespace, true).await?;
        }
    }
    Ok((client, sandbox))
}

fn random_token() -> Result<Credential> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot generate a token: {error}")))?;
    Ok(hex::encode(bytes).into())
}

/// A token that the user chose is not printed: it would end up in a pod's log.
fn announce(mut address: SocketAddr, new_token: Option<&Credential>) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let login = new_token.map(|token| format!("#token={}", token.expose()));
    // The console serves even if nobody reads this.
    let _ = writeln!(
        std::io::stdout(),
        "Fission Console: http://{address}/{}",
        login.unwrap_or_default()
    );
}
