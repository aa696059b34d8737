//! Programs written against each release. Append a module for a new release, and never edit an old
//! one: if it stops compiling, so does somebody's program.

#![cfg(test)]

mod v0_1;
