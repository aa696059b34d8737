//! The codes of the diagnostics that plans and applies give. The manual's page on deploying explains each.

/// The checks were turned off.
pub const CHECKS_SKIPPED: &str = "checks-skipped";
/// The health check went to another path, because the runtime answers that one itself.
pub const HEALTH_CHECK_MOVED: &str = "health-check-moved";
/// An object was not deleted, because something uses it.
pub const KEPT_IN_USE: &str = "kept-in-use";
/// A scratch object or an old revision could not be deleted.
pub const LEFTOVER_REMAINS: &str = "leftover-remains";
/// The runtime loads nothing ahead of a call, so the deploy could not prove that the code loads.
pub const NOT_PROVED: &str = "not-proved";
/// Part of the deploy's promise could not be confirmed, as a rule for lack of a permission.
pub const NOT_VERIFIED: &str = "not-verified";
