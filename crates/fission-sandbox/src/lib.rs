//! A local stand-in for a Fission cluster, for first runs and tests.
