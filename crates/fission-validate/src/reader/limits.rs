use fission_types::setters;

const MIB: usize = 1024 * 1024;

/// Deeper values could overflow the stack when they are walked or dropped.
const DEPTH_CEILING: usize = 200;

/// Limits on reading one manifest file. Exceeding one is a `manifest-limit` error.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ReadLimits {
    /// The maximum size of the file, in bytes. The default is 32 MiB.
    pub max_file_bytes: usize,
    /// How deeply maps and lists may nest. The default is 64, and values above 200 count as 200.
    pub max_depth: usize,
    /// How many values the file may hold, counting each copy that an anchor or alias makes.
    /// The default is 1,000,000.
    pub max_values: usize,
    /// How many bytes of text anchors and aliases may copy. The default is 32 MiB.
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
    setters! {
        with_max_file_bytes(max_file_bytes: usize);
        with_max_depth(max_depth: usize);
        with_max_values(max_values: usize);
        with_max_alias_bytes(max_alias_bytes: usize);
    }

    pub(super) fn depth(&self) -> usize {
        self.max_depth.min(DEPTH_CEILING)
    }
}
