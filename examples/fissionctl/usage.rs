//! `fissionctl usage`: calls, time, memory and cost, from Prometheus.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use fission_sdk::client::Scope;
use fission_sdk::types::Credential;
use fission_sdk::usage::{
    DeclaredMemory, GroupBy, Period, Prices, Prometheus, Report, ReportOptions,
};
use fission_sdk::{Error, ErrorKind, Result};

use crate::common::outcome;
use crate::common::say::say;
use crate::common::target::TargetFlags;

/// Report calls, time, memory and cost by function and tenant
///
/// It needs no cluster. Given one, it uses the declared memory of each function that has no memory metrics from the
/// kubelet.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The server that scrapes Fission's routers, such as `http://localhost:9090`
    #[arg(
        long,
        value_name = "URL",
        env = "PROMETHEUS_URL",
        hide_env_values = true
    )]
    prometheus: String,
    /// The start: a date, an RFC 3339 time or Unix seconds
    #[arg(long, value_name = "TIME", required_unless_present = "month")]
    from: Option<String>,
    /// The end. A date means the start of that day, so the day itself is not included
    #[arg(long, value_name = "TIME", default_value = "now")]
    to: String,
    /// A calendar month, in place of --from and --to
    #[arg(long, value_name = "YYYY-MM", conflicts_with_all = ["from", "to"])]
    month: Option<String>,
    /// The zone of dates, days and months, such as Europe/Berlin
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    time_zone: String,
    /// Group the rows by function, namespace, day or month, or by several with commas
    #[arg(long, value_delimiter = ',', default_value = "function")]
    by: Vec<GroupBy>,
    /// Report this tenant only
    #[arg(long, short)]
    namespace: Option<String>,
    /// Add costs, using the prices in this file
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// Also write the rows as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write an Excel workbook
    #[arg(long, value_name = "FILE")]
    xlsx: Option<PathBuf>,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerFlags,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Prometheus")]
struct ServerFlags {
    /// A bearer token. Prefer the variable, which other users cannot see
    #[arg(long, env = "PROMETHEUS_TOKEN", hide_env_values = true)]
    token: Option<Credential>,
    /// Send this header, such as X-Scope-OrgID=shop. Repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    header: Vec<String>,
    /// Read only series with this label, such as cluster=prod. Repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    label: Vec<String>,
    /// Also trust the certificates in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub(crate) async fn run(arguments: &Arguments) -> ExitCode {
    let zone = Some(arguments.time_zone.as_str());
    let period = match (&arguments.month, &arguments.from) {
        (Some(month), _) => Period::month(month, zone),
        (None, from) => Period::parse(from.as_deref().unwrap_or_default(), &arguments.to, zone),
    };
    let period = match period {
        Ok(period) => period,
        Err(error) => return outcome::wrong_usage(&error.to_string(), arguments.json),
    };
    let report = match report(arguments, &period).await {
        Ok(report) => report,
        Err(error) => return outcome::failure(&error, arguments.json),
    };
    if arguments.json {
        outcome::print_json(&serde_json::json!(report));
    } else {
        outcome::print(format!("{report}\n"));
    }
    for gap in &report.gaps {
        say!("warning: {gap}");
    }
    for note in &report.notes {
        say!("note: {}", outcome::one_line(&note.message));
    }
    ExitCode::SUCCESS
}

async fn report(arguments: &Arguments, period: &Period) -> Result<Report> {
    let prometheus = connect(&arguments.prometheus, &arguments.server)?;
    let mut options = ReportOptions::default().with_group_by(arguments.by.clone());
    options.namespace = arguments.namespace.clone();
    options.prices = arguments.prices.as_ref().map(Prices::load).transpose()?;
    if let Some(client) = arguments.target.client() {
        let scope = options
            .namespace
            .clone()
            .map_or(Scope::Cluster, Scope::Namespace);
        options.declared_memory = DeclaredMemory::read(&client.connect().await?, scope).await?;
    }
    let report = prometheus.report(period, &options).await?;
    if let Some(path) = &arguments.csv {
        std::fs::write(path, report.to_csv()?).map_err(cannot("write", path))?;
    }
    if let Some(path) = &arguments.xlsx {
        std::fs::write(path, report.to_xlsx()?).map_err(cannot("write", path))?;
    }
    Ok(report)
}

fn connect(url: &str, flags: &ServerFlags) -> Result<Prometheus> {
    let mut builder = Prometheus::builder(url);
    if let Some(token) = flags.token.as_ref().filter(|it| !it.expose().is_empty()) {
        builder = builder.with_token(token.clone());
    }
    for header in &flags.header {
        let (name, value) = pair("--header", header)?;
        builder = builder.with_header(name, value);
    }
    for label in &flags.label {
        let (name, value) = pair("--label", label)?;
        builder = builder.with_label(name, value);
    }
    if let Some(path) = &flags.ca_file {
        builder =
            builder.with_root_certificates(std::fs::read(path).map_err(cannot("read", path))?);
    }
    builder.build()
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    let message = format!("cannot {verb} {}", path.display());
    |error| Error::new(ErrorKind::Io, message).with_source(error)
}

/// Splits `NAME=VALUE`. clap's own error would repeat the value, which may be a secret.
fn pair<'a>(flag: &str, text: &'a str) -> Result<(&'a str, &'a str)> {
    let refusal = || {
        Error::new(
            ErrorKind::InvalidInput,
            format!("write {flag} as NAME=VALUE"),
        )
    };
    text.split_once('=').ok_or_else(refusal)
}
