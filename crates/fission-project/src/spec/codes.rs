//! The diagnostic codes of the spec-directory reader, as listed in docs/spec-directories.md.

pub(super) const ARCHIVE_DUPLICATE: &str = "archive-duplicate";
pub(super) const ARCHIVE_EMPTY: &str = "archive-empty";
pub(super) const ARCHIVE_EXCLUDES: &str = "archive-excludes";
pub(super) const ARCHIVE_NAME_CLASH: &str = "archive-name-clash";
pub(super) const ARCHIVE_UNKNOWN: &str = "archive-unknown";
pub(super) const ARCHIVE_UNPACKABLE: &str = "archive-unpackable";
pub(super) const ARCHIVE_UNUSED: &str = "archive-unused";
pub(super) const CONFIG_DUPLICATE: &str = "deployment-config-duplicate";
pub(super) const CONFIG_MISSING: &str = "deployment-config-missing";
pub(super) const KIND_SKIPPED: &str = "kind-skipped";
pub(super) const OBJECT_DUPLICATE: &str = "duplicate-object";
pub(super) const PATTERN_INVALID: &str = "pattern-invalid";
pub(super) const PATTERN_UNMATCHED: &str = "pattern-unmatched";
pub(super) const SPEC_INVALID: &str = "spec-invalid";
pub(super) const SPEC_SKIPPED: &str = "spec-skipped";
pub(super) const SPEC_UNREADABLE: &str = "spec-unreadable";
pub(super) const SPECIGNORE_DIFFERS: &str = "specignore-differs";

pub(crate) const ABOUT_ARCHIVES: [&str; 9] = [
    ARCHIVE_DUPLICATE,
    ARCHIVE_EMPTY,
    ARCHIVE_EXCLUDES,
    ARCHIVE_NAME_CLASH,
    ARCHIVE_UNKNOWN,
    ARCHIVE_UNPACKABLE,
    ARCHIVE_UNUSED,
    PATTERN_INVALID,
    PATTERN_UNMATCHED,
];
