//! The `init` command.

use std::path::PathBuf;
use std::process::ExitCode;

use fission_sdk::project::ProjectFile;
use fission_sdk::types::Runtime;
use serde_json::json;

use crate::common::outcome;
use crate::common::place::Outcome;
use crate::common::say::say;

/// Writes a new project, with the function `hello` on GET /hello
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The project's folder. No file in it is overwritten
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The function's language
    #[arg(long, short, value_enum)]
    language: Language,
    /// Print one JSON value on standard output
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Python,
    Node,
    Shell,
    Go,
    Rust,
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let runtime = match arguments.language {
        Language::Python => Runtime::Python,
        Language::Node => Runtime::NodeJs,
        Language::Shell => Runtime::Binary,
        Language::Go => Runtime::Go,
        Language::Rust => Runtime::Rust,
    };
    let files = ProjectFile::init(&arguments.dir, runtime)?;
    match arguments.json {
        true => outcome::print_json(&json!({"files": files})),
        false => outcome::print(files.join("\n") + "\n"),
    }
    say!(
        "In that folder, `fissionctl dev` runs it here, and `fissionctl deploy --cluster` on your cluster."
    );
    Ok(ExitCode::SUCCESS)
}
