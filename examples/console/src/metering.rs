//! Where charts and usage reports come from.

use std::path::PathBuf;
use std::sync::Arc;

use fission_sdk::Result;
use fission_sdk::client::Client;
use fission_sdk::types::Credential;
use fission_sdk::usage::{Prices, Prometheus};

use crate::counters::Counters;

#[derive(clap::Args)]
#[command(next_help_heading = "Metrics and usage")]
pub(crate) struct MeteringFlags {
    /// The server that scrapes Fission's routers [default: charts from the routers, and no usage page]
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,

    /// The bearer token for that server
    #[arg(
        long,
        value_name = "TOKEN",
        env = "PROMETHEUS_TOKEN",
        hide_env_values = true
    )]
    prometheus_token: Option<Credential>,

    /// A price file, which adds costs to the usage page
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prices: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) enum Metering {
    Prometheus(Arc<Prometheus>, Option<Arc<Prices>>),
    Routers(Arc<Counters>),
}

impl MeteringFlags {
    pub(crate) fn start(&self, client: &Client) -> Result<Metering> {
        let Some(url) = &self.prometheus else {
            return Ok(Metering::Routers(Counters::start(client.clone())));
        };
        let mut builder = Prometheus::builder(url);
        if let Some(token) = (self.prometheus_token.as_ref()).filter(|it| !it.expose().is_empty()) {
            builder = builder.with_token(token.clone());
        }
        let prices = self.prices.as_ref().map(Prices::load).transpose()?;
        Ok(Metering::Prometheus(
            builder.build()?.into(),
            prices.map(Arc::new),
        ))
    }
}
