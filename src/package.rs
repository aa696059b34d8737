//! Turns function code into the archive that a Fission Package carries, and reads such archives back.
//!
//! Describe the [`Code`], scan it into [`Contents`], and pack those into an [`Archive`] only when
//! their digest differs from what is deployed:
//!
//! ```
//! use fission_sdk::package::Code;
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
//! # Ok::<(), fission_sdk::Error>(())
//! ```
//!
//! Everything here blocks and may use several threads. From async code, call it inside
//! `tokio::task::spawn_blocking`. Memory use does not depend on the size of the files; [`Limits`]
//! bounds the rest.

#[cfg(feature = "oci")]
pub use fission_package::Image;
pub use fission_package::{
    Archive, ArchiveRole, ArchiveWriter, Code, Contents, Digest, Entry, InvalidText, Limits, Shape,
    SourceFile, decode_text,
};
