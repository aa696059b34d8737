//! The Fission deploy engine: plan, apply, undo, clone and roll back.
