use std::num::NonZeroUsize;
use std::path::PathBuf;

use fission_types::{Result, setters};

use crate::errors;

const MEBIBYTE: u64 = 1 << 20;

/// Each packing thread holds a few MiB, so more than this would break the memory bound.
const MOST_DEFAULT_THREADS: usize = 8;

/// Bounds on the code that is accepted, and on the resources used to pack it.
///
/// ```
/// use fission_package::{Code, Limits};
///
/// let code = Code::files([("a.py", "1"), ("b.py", "2")]);
/// assert!(code.with_limits(Limits::default().with_max_files(1)).scan().is_err());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// The most files in one archive, and separately the most folders. Default: 500,000.
    pub max_files: usize,
    /// The most bytes in all files together, uncompressed. Default: 8 GiB.
    pub max_total_size: u64,
    /// The most parts in a path. Default: 128.
    pub max_depth: usize,
    /// How many times its own size a zip may expand to, once it expands past
    /// [`expansion_allowance`](Self::expansion_allowance). Default: 100.
    pub max_expansion: u64,
    /// The bytes that any zip may expand to, however small it is. Default: 256 MiB.
    pub expansion_allowance: u64,
    /// The largest file that is read into memory whole. Default: 128 MiB.
    pub max_read_size: u64,
    /// Threads for hashing and compression. Default: one for each core, at most 8.
    pub threads: Option<NonZeroUsize>,
    /// Where an archive over 2 MiB is kept. Default: the system's temporary directory.
    pub temporary_directory: Option<PathBuf>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_files: 500_000,
            max_total_size: 8192 * MEBIBYTE,
            max_depth: 128,
            max_expansion: 100,
            expansion_allowance: 256 * MEBIBYTE,
            max_read_size: 128 * MEBIBYTE,
            threads: None,
            temporary_directory: None,
        }
    }
}

impl Limits {
    setters! {
        with_max_files(max_files: usize);
        with_max_total_size(max_total_size: u64);
        with_max_depth(max_depth: usize);
        with_max_expansion(max_expansion: u64);
        with_expansion_allowance(expansion_allowance: u64);
        with_max_read_size(max_read_size: u64);
        with_temporary_directory(temporary_directory: impl Into<PathBuf> as PathBuf);
    }

    /// Sets [`threads`](Self::threads). Zero restores the default.
    #[must_use]
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.threads = NonZeroUsize::new(threads);
        self
    }

    pub(crate) fn thread_count(&self) -> usize {
        // The lookup reads several cgroup files, which is too slow to repeat for thousands of small packages.
        static CORES: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
        });
        self.threads
            .map_or_else(|| MOST_DEFAULT_THREADS.min(*CORES), NonZeroUsize::get)
    }

    pub(crate) fn check_count(&self, count: usize, what: &str) -> Result<()> {
        if count <= self.max_files {
            return Ok(());
        }
        let message = format!("the code has more than {} {what}", self.max_files);
        Err(errors::over_limit(message, "with_max_files"))
    }

    pub(crate) fn check_total_size(&self, size: u64) -> Result<()> {
        if size <= self.max_total_size {
            return Ok(());
        }
        let message = format!("the code is larger than {} bytes", self.max_total_size);
        Err(errors::over_limit(message, "with_max_total_size"))
    }

    pub(crate) fn check_depth(&self, path: &str) -> Result<()> {
        if path.bytes().filter(|byte| *byte == b'/').count() < self.max_depth {
            return Ok(());
        }
        let message = format!("{path:?} is nested more than {} deep", self.max_depth);
        Err(errors::over_limit(message, "with_max_depth"))
    }

    pub(crate) fn check_expansion(&self, packed: u64, expanded: u64) -> Result<()> {
        self.check_total_size(expanded)?;
        if expanded
            <= self
                .expansion_allowance
                .max(packed.saturating_mul(self.max_expansion))
        {
            return Ok(());
        }
        let message = format!(
            "a zip of {packed} bytes expands to {expanded}, more than {} times its size",
            self.max_expansion
        );
        Err(errors::over_limit(message, "with_max_expansion"))
    }
}
