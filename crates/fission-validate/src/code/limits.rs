use fission_types::setters;

/// Bounds on the work that checking code may do.
///
/// A file that exceeds a limit is not parsed, and gets the warning `code-not-checked`.
///
/// ```
/// use fission_validate::CodeLimits;
///
/// let limits = CodeLimits::default().with_max_file_bytes(32 << 20);
/// assert_eq!(limits.max_file_bytes, 32 << 20);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CodeLimits {
    /// The size of the largest file that is parsed. The default is 16 MiB.
    pub max_file_bytes: u64,
    /// The total number of bytes that one check reads. The default is 256 MiB.
    pub max_total_bytes: u64,
    /// How deeply an expression may nest. Each token in a chain such as `a + b + c` counts as 1, and each open bracket
    /// as 10. The default is 20,000.
    pub max_nesting: usize,
    /// The maximum number of diagnostics from one check. Errors are kept before warnings. The default is 1,000.
    pub max_diagnostics: usize,
}

impl Default for CodeLimits {
    fn default() -> Self {
        Self {
            max_file_bytes: 16 << 20,
            max_total_bytes: 256 << 20,
            max_nesting: 20_000,
            max_diagnostics: 1_000,
        }
    }
}

impl CodeLimits {
    setters! {
        with_max_file_bytes(max_file_bytes: u64);
        with_max_total_bytes(max_total_bytes: u64);
        with_max_nesting(max_nesting: usize);
        with_max_diagnostics(max_diagnostics: usize);
    }
}
