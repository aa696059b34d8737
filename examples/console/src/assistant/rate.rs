//! Counts one token's questions.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use crate::failure::{Failure, Outcome};

const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Rate(Mutex<VecDeque<Instant>>);

impl Rate {
    pub(crate) fn admit(&self, most: NonZeroU16) -> Outcome<()> {
        let mut times = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        times.retain(|time| time.elapsed() < WINDOW);
        if let Some(oldest) = times
            .front()
            .filter(|_| times.len() >= usize::from(most.get()))
        {
            let wait = WINDOW.saturating_sub(oldest.elapsed()).as_secs() + 1;
            let message =
                format!("a token may ask {most} questions a minute: ask again in {wait} s");
            return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        times.push_back(Instant::now());
        Ok(())
    }
}
