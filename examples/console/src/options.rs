//! The command line.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use clap::Parser;
use fission_sdk::types::Credential;

use crate::assistant::AssistantFlags;
use crate::callers::is_token;
use crate::limits::Limits;
use crate::metering::MeteringFlags;
use crate::target::TargetFlags;

/// A web console for Fission. With no cluster named, it opens on a throwaway sandbox.
#[derive(Parser)]
#[command(version)]
pub(crate) struct Options {
    /// The namespace that --token gives access to [default: the context's]
    #[arg(long, short)]
    pub(crate) namespace: Option<String>,

    /// Where to listen: HOST:PORT, HOST, PORT, or :PORT for every interface [default: 127.0.0.1]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,

    /// The port, unless --listen names one
    #[arg(long, env = "PORT", default_value_t = 8090)]
    port: u16,

    /// The operator's token [default: a random one, or none with --tenants]
    #[arg(long, env = "FISSION_CONSOLE_TOKEN", hide_env_values = true, value_parser = parse_token)]
    pub(crate) token: Option<Credential>,

    /// A YAML or JSON file that maps tokens to namespaces and route prefixes
    #[arg(long, value_name = "FILE")]
    pub(crate) tenants: Option<PathBuf>,

    /// Let the operator read code from a package's URL outside Fission's storage. Tenants never can
    #[arg(long)]
    pub(crate) allow_foreign_urls: bool,

    #[command(flatten)]
    pub(crate) target: TargetFlags,

    #[command(flatten)]
    pub(crate) metering: MeteringFlags,

    #[command(flatten)]
    pub(crate) assistant: AssistantFlags,

    #[command(flatten)]
    pub(crate) limits: Limits,
}

impl Options {
    pub(crate) fn listen_address(&self) -> String {
        let listen = self.listen.as_deref().unwrap_or("127.0.0.1");
        if let Ok(host) = listen.parse::<IpAddr>() {
            SocketAddr::new(host, self.port).to_string()
        } else if listen.parse::<u16>().is_ok() {
            format!("127.0.0.1:{listen}")
        } else if listen.starts_with(':') {
            format!("0.0.0.0{listen}")
        } else if listen.contains(':') && !listen.ends_with(']') {
            listen.to_owned()
        } else {
            format!("{listen}:{}", self.port)
        }
    }
}

fn parse_token(text: &str) -> Result<Credential, &'static str> {
    is_token(text)
        .then(|| text.into())
        .ok_or("a token is one or more visible ASCII characters")
}
