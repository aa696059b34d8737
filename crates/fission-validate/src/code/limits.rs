//! Bounds on the work that checking code may do.

/// Bounds on the work that checking code may do.
///
/// A file beyond a bound is not parsed, and draws the warning `code-not-checked`.
///
/// ```
/// use fission_validate::CodeLimits;
///
/// let limits = CodeLimits::default().with_file_bytes(32 << 20);
/// assert_eq!(limits.file_bytes, 32 << 20);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CodeLimits {
    /// The size of the largest file that is parsed. The default is 16 MiB.
    pub file_bytes: u64,
    /// How much one check reads in all. The default is 256 MiB.
    pub total_bytes: u64,
    /// How deep an expression may nest. Each token of an unbroken chain counts as 1, and each open
    /// bracket as 10. The default is 20,000.
    pub nesting: usize,
    /// How many diagnostics one check returns, errors before warnings. The default is 1,000.
    pub diagnostics: usize,
}

impl Default for CodeLimits {
    fn default() -> Self {
        Self {
            file_bytes: 16 << 20,
            total_bytes: 256 << 20,
            nesting: 20_000,
            diagnostics: 1_000,
        }
    }
}

impl CodeLimits {
    /// Sets [`file_bytes`](Self::file_bytes).
    #[must_use]
    pub fn with_file_bytes(mut self, bytes: u64) -> Self {
        self.file_bytes = bytes;
        self
    }

    /// Sets [`total_bytes`](Self::total_bytes).
    #[must_use]
    pub fn with_total_bytes(mut self, bytes: u64) -> Self {
        self.total_bytes = bytes;
        self
    }

    /// Sets [`nesting`](Self::nesting).
    #[must_use]
    pub fn with_nesting(mut self, depth: usize) -> Self {
        self.nesting = depth;
        self
    }

    /// Sets [`diagnostics`](Self::diagnostics).
    #[must_use]
    pub fn with_diagnostics(mut self, count: usize) -> Self {
        self.diagnostics = count;
        self
    }
}
