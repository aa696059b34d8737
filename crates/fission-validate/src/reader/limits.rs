const MIB: usize = 1024 * 1024;

/// Deeper values could overflow the stack of whoever walks or drops them.
const DEPTH_CEILING: usize = 200;

/// Bounds on reading one manifest file. Passing one is a `manifest-limit` error.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadLimits {
    /// The size of the file. The default is 32 MiB.
    pub max_file_bytes: usize,
    /// How deeply maps and lists may nest. The default is 64, and values above 200 count as 200.
    pub max_depth: usize,
    /// How many values the file may hold, counting each copy that an anchor or alias makes.
    /// The default is 1,000,000.
    pub max_values: usize,
    /// How much text anchors and aliases may copy. The default is 32 MiB.
    pub max_alias_bytes: usize,
}

impl Default for ReadLimits {
    fn default() -> Self {
        Self {
            max_file_bytes: 32 * MIB,
            max_depth: 64,
            max_values: 1_000_000,
            max_alias_bytes: 32 * MIB,
        }
    }
}

impl ReadLimits {
    /// Sets [`max_file_bytes`](Self::max_file_bytes).
    #[must_use]
    pub fn with_max_file_bytes(mut self, bytes: usize) -> Self {
        self.max_file_bytes = bytes;
        self
    }

    /// Sets [`max_depth`](Self::max_depth).
    #[must_use]
    pub fn with_max_depth(mut self, depth: usize) -> Self {
        self.max_depth = depth;
        self
    }

    /// Sets [`max_values`](Self::max_values).
    #[must_use]
    pub fn with_max_values(mut self, values: usize) -> Self {
        self.max_values = values;
        self
    }

    /// Sets [`max_alias_bytes`](Self::max_alias_bytes).
    #[must_use]
    pub fn with_max_alias_bytes(mut self, bytes: usize) -> Self {
        self.max_alias_bytes = bytes;
        self
    }

    pub(super) fn depth(&self) -> usize {
        self.max_depth.min(DEPTH_CEILING)
    }
}
