//! The assistant: a chat service that the operator names, and what may be sent to it.

mod chat;
mod masking;
mod rate;

use std::num::NonZeroU16;

use fission_sdk::Result;
use fission_sdk::types::Credential;
use reqwest::Url;

pub(crate) use self::chat::{Chat, Message, Role};
pub(crate) use self::masking::Mask;
pub(crate) use self::rate::Rate;

#[derive(clap::Args)]
#[command(next_help_heading = "Assistant")]
pub(crate) struct AssistantFlags {
    /// An OpenAI-compatible service, such as `https://llm.example/v1` [default: no assistant]
    #[arg(long, value_name = "URL", requires = "assistant_model")]
    assistant_url: Option<Url>,

    /// The model to ask
    #[arg(long, value_name = "NAME", requires = "assistant_url")]
    assistant_model: Option<String>,

    /// The service's key, if it needs one. Prefer the variable, which other users cannot see
    #[arg(
        long,
        value_name = "KEY",
        env = "FISSION_ASSISTANT_KEY",
        hide_env_values = true
    )]
    assistant_key: Option<Credential>,

    /// How many questions one token may ask in a minute
    #[arg(long, value_name = "COUNT", default_value = "10")]
    assistant_rate: NonZeroU16,
}

impl AssistantFlags {
    pub(crate) fn connect(&self) -> Result<Option<Chat>> {
        let service = self.assistant_url.clone().zip(self.assistant_model.clone());
        let key = self.assistant_key.clone();
        service
            .map(|(url, model)| Chat::new(url, model, key, self.assistant_rate))
            .transpose()
    }
}

/// The last whole block of code in an answer.
pub(crate) fn proposal_in(answer: &str) -> Option<String> {
    let (mut open, mut last) = (None::<(usize, String)>, None);
    for line in answer.lines() {
        let fence = line.len() - line.trim_start_matches('`').len();
        match &mut open {
            None if fence >= 3 => open = Some((fence, String::new())),
            None => {}
            Some((opening, _)) if fence >= *opening && line.trim_end().len() == fence => {
                last = open.take().map(|(_, code)| code);
            }
            Some((_, code)) => code.extend([line, "\n"]),
        }
    }
    last
}
