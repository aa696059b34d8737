//! Desired state for Fission, from builder calls or a spec directory.
