//! Turns function code into the archive that a Fission Package carries, and reads such archives back.
//!
//! Describe the [`Code`], scan it into [`Contents`], and pack those into an [`Archive`] only when
//! their digest differs from what is deployed:
//!
//! ```
//! use fission_package::Code;
//!
//! let code = Code::files([
//!     ("main.py", "from greeting import TEXT\n\ndef main():\n    return TEXT\n"),
//!     ("greeting.py", "TEXT = 'hello'\n"),
//! ]);
//! let contents = code.scan()?;
//! let archive = contents.pack()?;
//!
//! assert!(archive.is_literal());
//! assert_eq!(archive.contents()?.digest(), contents.digest());
//! # Ok::<(), fission_types::Error>(())
//! ```
//!
//! Everything here blocks and may use several threads. From async code, call it inside
//! `tokio::task::spawn_blocking`. Memory use does not depend on the size of the files; [`Limits`]
//! bounds the rest.

mod archive;
mod blob;
mod code;
mod contents;
mod digest;
mod entry;
mod errors;
mod ignore_rules;
mod limits;
mod names;
mod pack;
mod parallel;
mod scan;
mod source_file;
mod text;
mod unpack;
mod unzip;
mod walk;
mod warnings;

#[cfg(test)]
mod tests;

pub use archive::{Archive, ArchiveWriter};
pub use code::Code;
pub use contents::{Contents, Shape};
pub use digest::Digest;
pub use entry::Entry;
pub use limits::Limits;
pub use source_file::{ArchiveRole, SourceFile};
pub use text::{InvalidText, decode_text, decode_text_lossy};
