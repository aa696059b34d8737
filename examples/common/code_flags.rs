//! The flags that say how code is run, in `deploy` and `check`.

use fission_sdk::FunctionDeployment;

/// Each is inferred from the code when left out.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "For code")]
pub(crate) struct CodeFlags {
    /// The runtime image [default: Fission's own for the language]
    #[arg(long)]
    pub(crate) image: Option<String>,
    /// The environment version [default: the newest that the runtime has]
    #[arg(long, value_name = "1|2|3", value_parser = clap::value_parser!(i64).range(1..=3))]
    pub(crate) env_version: Option<i64>,
    /// The entry point that the runtime calls; '' means empty [default: found in the code]
    #[arg(long)]
    pub(crate) entrypoint: Option<String>,
    /// Have the cluster build the code; --source=false stops that
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(crate) source: Option<bool>,
    /// The builder image [default: the runtime image's standard builder]
    #[arg(long, value_name = "IMAGE")]
    pub(crate) builder: Option<String>,
}

impl CodeFlags {
    /// Whether any of them was given.
    pub(crate) fn any(&self) -> bool {
        self.source.is_some()
            || self.env_version.is_some()
            || [&self.image, &self.entrypoint, &self.builder]
                .iter()
                .any(|flag| flag.is_some())
    }

    pub(crate) fn apply(&self, mut function: FunctionDeployment) -> FunctionDeployment {
        if let Some(image) = &self.image {
            function = function.with_image(image);
        }
        if let Some(version) = self.env_version {
            function = function.with_env_version(version);
        }
        if let Some(entry_point) = &self.entrypoint {
            function = function.with_entry_point(entry_point);
        }
        if let Some(builder) = &self.builder {
            function = function.with_builder(builder);
        }
        (self.source.into_iter()).fold(function, FunctionDeployment::with_source)
    }
}
