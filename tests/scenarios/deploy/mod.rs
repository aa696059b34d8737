//! The deploy engine's promises.

mod builds;
mod editing;
mod example;
mod failures;
mod faults;
mod fixtures;
mod formats;
mod lone_objects;
mod ownership;
mod projects;
mod replacements;
mod rollbacks;
mod single_function;
mod updates_under_load;
mod variables;
