//! Reproducible archives and content digests for Fission packages.
