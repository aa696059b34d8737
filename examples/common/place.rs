//! The cluster, namespace and stage that a command acts on, from the flags and from `fission.toml`.

use std::path::Path;
use std::process::ExitCode;

use fission_sdk::client::{ClientBuilder, Registry};
use fission_sdk::deploy::Cancellation;
use fission_sdk::project::{ProjectFile, Stage};
use fission_sdk::{DeployOptions, Error, ErrorKind, Fission, Result};

use super::progress::Progress;
use super::say::say;
use super::target::TargetFlags;
use super::{outcome, report, signals};

/// Why a command did not do its work.
pub(crate) enum Stop {
    Usage(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<&str> for Stop {
    fn from(message: &str) -> Self {
        Self::Usage(message.to_owned())
    }
}

pub(crate) type Outcome<T = ExitCode> = Result<T, Stop>;

pub(crate) const NO_TARGET: &str =
    "this needs a target: --kubeconfig, --context, --cluster, or a stage with a `context`";

#[derive(Debug, clap::Args)]
pub(crate) struct PlaceFlags {
    /// The stage of the project's fission.toml [default: its default_stage]
    #[arg(long, value_name = "NAME")]
    pub(crate) stage: Option<String>,
    /// The namespace of every object
    #[arg(long, short = 'n')]
    pub(crate) namespace: Option<String>,
    /// Push code as OCI images under this prefix, such as registry.example/team, and read it back from there
    #[arg(long, value_name = "PREFIX")]
    pub(crate) registry: Option<String>,
    /// The Secret with which the cluster pulls those images
    #[arg(long, value_name = "NAME")]
    pub(crate) registry_secret: Option<String>,
    /// Print one JSON value on standard output
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) target: TargetFlags,
}

impl PlaceFlags {
    /// The chosen stage, if `path` holds a `fission.toml`.
    pub(crate) fn stage_at(&self, path: Option<&Path>) -> Outcome<Option<Stage>> {
        let Some(path) = path.filter(|path| ProjectFile::is_at(path)) else {
            return match self.stage {
                Some(_) => Err("--stage needs a project with a fission.toml".into()),
                None => Ok(None),
            };
        };
        match ProjectFile::read(path)?.stage(self.stage.as_deref()) {
            Err(error) if self.stage.is_none() && error.kind() == ErrorKind::InvalidInput => {
                Err("the project has stages: pass --stage, or set `default_stage`".into())
            }
            stage => Ok(Some(stage?)),
        }
    }

    /// `None` if neither the flags nor the stage name a cluster.
    pub(crate) fn client(&self, stage: Option<&Stage>) -> Outcome<Option<ClientBuilder>> {
        let context = self
            .target
            .context
            .as_deref()
            .or(stage.and_then(Stage::context));
        if let Some(stage) = stage {
            stage.empty_project().terms().admit(context)?;
        }
        let target = TargetFlags {
            kubeconfig: self.target.kubeconfig.clone(),
            context: context.map(str::to_owned),
            cluster: self.target.cluster,
        };
        let namespace = self
            .namespace
            .as_deref()
            .or(stage.and_then(Stage::namespace));
        Ok((target.client()).map(|client| {
            namespace
                .into_iter()
                .fold(client, ClientBuilder::with_namespace)
        }))
    }

    /// The registry that the flags or the stage name.
    pub(crate) fn registry(&self, stage: Option<&Stage>) -> Result<Option<Registry>> {
        let prefix = self.registry.as_deref().or(stage.and_then(Stage::registry));
        let secret = (self.registry_secret.as_deref()).or(stage.and_then(Stage::registry_secret));
        let registry = prefix.map(Registry::new).transpose()?;
        Ok(registry.map(|it| secret.into_iter().fold(it, Registry::with_pull_secret)))
    }

    /// Connects to the cluster that the flags or the stage name. Naming none is a usage error.
    pub(crate) async fn connect(
        &self,
        stage: Option<&Stage>,
        options: DeployOptions,
    ) -> Outcome<Fission> {
        let client = self.client(stage)?.ok_or(NO_TARGET)?;
        let client = options.cancellation().guard(client.connect()).await?;
        let registry = self.registry(stage)?.into_iter();
        Ok(Fission::new(client).with_options(registry.fold(options, DeployOptions::with_registry)))
    }
}

/// Reports a command's failure, if any, and returns its exit status.
pub(crate) fn status(ended: Outcome, json: bool) -> ExitCode {
    match ended {
        Ok(status) => status,
        Err(Stop::Usage(message)) => outcome::wrong_usage(&message, json),
        Err(Stop::Failed(error)) => outcome::failure(&error, json),
    }
}

/// Runs a command that writes, with options that show its progress. The first signal makes the command undo its writes,
/// and the second ends the program.
pub(crate) async fn undoably(command: impl AsyncFnOnce(DeployOptions) -> Outcome) -> Outcome {
    let (cancellation, mut signal) = (Cancellation::default(), signals::catch()?);
    let progress = Progress::default();
    let options = DeployOptions::default()
        .with_cancellation(cancellation.clone())
        .with_progress(move |event| report::show_event(&progress, event));
    let stopped = async {
        signal().await;
        say!("interrupted: undoing what was begun. Interrupt again to stop at once");
        cancellation.cancel();
        signal().await;
        Error::new(
            ErrorKind::Cancelled,
            "the deploy was stopped before its undo had ended",
        )
        .with_help("the functions still answer; deploy again to finish or replace this change")
    };
    tokio::select! {
        outcome = command(options) => outcome,
        error = stopped => Err(error.into()),
    }
}
