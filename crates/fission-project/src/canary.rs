use std::time::Duration;

/// A gradual release. The new code gets a growing share of each route's calls, and the deploy is undone if too many of
/// those calls fail.
///
/// ```
/// use std::time::Duration;
///
/// let canary = fission_project::Canary::default().with_step(25).with_interval(Duration::from_secs(60));
/// assert_eq!(canary.shares().collect::<Vec<_>>(), [25, 50, 75]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Canary {
    /// The percentage of calls that each step adds. 20 by default.
    pub step: u8,
    /// How long each step lasts at least. 30 seconds by default.
    pub interval: Duration,
    /// The percentage of the new code's calls that may fail in one step. 5 by default.
    pub max_failures: f64,
}

impl Default for Canary {
    fn default() -> Self {
        Self {
            step: 20,
            interval: Duration::from_secs(30),
            max_failures: 5.0,
        }
    }
}

impl Canary {
    /// The percentage of calls that each step adds, from 1 to 100.
    #[must_use]
    pub fn with_step(self, step: u8) -> Self {
        Self { step, ..self }
    }

    /// How long each step lasts at least.
    #[must_use]
    pub fn with_interval(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    /// The percentage of the new code's calls that may fail in one step.
    #[must_use]
    pub fn with_max_failures(self, max_failures: f64) -> Self {
        Self {
            max_failures,
            ..self
        }
    }

    /// The new code's percentage of the calls in each step whose failures are counted. There is at least one step.
    pub fn shares(&self) -> impl Iterator<Item = u8> + use<> {
        let step = self.step.clamp(1, 100);
        (step..=step.max(99)).step_by(step.into())
    }
}
