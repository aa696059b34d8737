//! Turns function code into the archive that a Fission Package carries, and reads such archives back.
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
//! Use this crate as `fission_sdk::package`, whose page has the overview. Items that are not
//! re-exported there are for the SDK's other crates, and may change in any release.

mod archive;
mod blob;
mod code;
mod contents;
mod digest;
mod entry;
mod errors;
mod guards;
#[cfg(feature = "oci")]
mod image;
mod launchers;
mod limits;
mod names;
mod outputs;
mod pack;
mod parallel;
mod rules;
mod scan;
mod sift;
mod signature;
mod source_file;
mod text;
mod unpack;
mod unzip;
mod walk;

#[cfg(test)]
mod tests;

pub use archive::{Archive, ArchiveWriter};
pub use code::Code;
pub use contents::{Contents, Shape};
pub use digest::Digest;
pub use entry::Entry;
#[cfg(feature = "oci")]
pub use image::Image;
pub use limits::Limits;
pub use outputs::is_leftover;
pub use source_file::{ArchiveRole, SourceFile};
pub use text::{InvalidText, decode_text, decode_text_lossy};
