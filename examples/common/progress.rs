//! Progress on standard error: bars on a terminal, plain lines otherwise.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressStyle};

use super::outcome::printable;
use super::say::say;

/// Any number of lines and byte counts, from any thread.
#[derive(Default)]
pub(crate) struct Progress {
    display: MultiProgress,
    bars: Mutex<HashMap<String, ProgressBar>>,
}

impl Progress {
    /// Prints a line above the bars.
    pub(crate) fn line(&self, text: &str) {
        self.display.suspend(|| say!("{}", printable(text)));
    }

    /// Shows that the work called `label` has done `done` of its `total` bytes.
    pub(crate) fn bytes(&self, label: &str, done: u64, total: u64) {
        let mut bars = self.bars.lock().unwrap_or_else(PoisonError::into_inner);
        let bar = bars
            .entry(label.to_owned())
            .or_insert_with(|| self.start(label, total));
        if bar.is_finished() {
            return;
        }
        bar.set_position(done);
        if done >= total {
            bar.finish();
        }
    }

    fn start(&self, label: &str, total: u64) -> ProgressBar {
        if !std::io::stderr().is_terminal() {
            self.line(&format!("{label} ({})", HumanBytes(total)));
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template("{msg} [{bar:30}] {bytes}/{total_bytes}");
        let style = style
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> ");
        self.display.add(
            ProgressBar::new(total)
                .with_style(style)
                .with_message(printable(label)),
        )
    }
}
