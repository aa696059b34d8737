//! The diagnostic codes of plans and applies. The manual's page on deploying explains each.

/// The checks were turned off.
pub const CHECKS_SKIPPED: &str = "checks-skipped";
/// The health check called `/`, because the runtime itself answers the requested path.
pub const HEALTH_CHECK_MOVED: &str = "health-check-moved";
/// An object was not deleted, because something uses it.
pub const KEPT_IN_USE: &str = "kept-in-use";
/// A temporary object or an old revision could not be deleted.
pub const LEFTOVER_REMAINS: &str = "leftover-remains";
/// The runtime reads the code only when it is called, so the deploy could not prove that the code loads.
pub const NOT_PROVED: &str = "not-proved";
/// Part of the deploy could not be verified, usually because a permission is missing.
pub const NOT_VERIFIED: &str = "not-verified";
