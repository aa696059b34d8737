//! The deploy engine's promises.

mod builds;
mod cancelling;
mod editing;
mod example;
mod failures;
mod faults;
mod fixtures;
mod formats;
mod lone_objects;
mod ownership;
mod projects;
mod proofs;
mod replacements;
mod rights;
mod rollbacks;
mod routes;
mod single_function;
mod turns;
mod updates_under_load;
mod variables;
