//! Recognises a file's type from its first bytes.

use std::sync::LazyLock;

use regex::Regex;

use crate::{decode_text_lossy, names, unzip};

/// Room for a chain of certificates before its key.
pub(crate) const HEAD_SIZE: usize = 32 << 10;

/// Matches a private key. A header alone does not count, since libraries and manuals quote it.
const PRIVATE_KEY: &str = r#"(?x-u)
    (\A\s* | CERTIFICATE-----\s+ | "private_key":\s*") -----BEGIN[\ A-Z0-9]*PRIVATE\ KEY
    | PRIVATE\ KEY(\ BLOCK)?----- ([\s"'+,] | \\[nr] | [\w-]+:[\ -~]*\n)* [A-Za-z0-9+/]{60}
    | \APuTTY-User-Key-File- | AGE-SECRET-KEY-1[A-Z0-9]{58}"#;
/// Matches an npm or Yarn setting with a literal secret, as opposed to one taken from a variable.
const REGISTRY_TOKEN: &str = r#"(?m-u)^[\ \t]*[!-"$-:<-~]*(_auth|_password|[aA]uthToken|AuthIdent)"?[\ \t]*[=:\ ][\ \t"']*\w"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Signature {
    Other,
    Zip,
    /// A zip that this crate wrote.
    OwnZip,
    /// An archive that Fission does not unpack, with the name of its format.
    Foreign(&'static str),
    PrivateKey,
    RegistryToken,
}

impl Signature {
    pub(crate) fn of(path: &str, head: &[u8]) -> Self {
        let head = &head[..head.len().min(HEAD_SIZE)];
        if unzip::is_zip(head) {
            // Midnight on 2 January 1980. Nix gives its wheels that date too.
            let has_our_date = head.get(10..14) == Some(&[0, 0, 0x22, 0]);
            return match has_our_date && !matches!(names::extension(path), "egg" | "jar" | "whl") {
                true => Self::OwnZip,
                false => Self::Zip,
            };
        }
        if let Some(format) = foreign_format(head) {
            return Self::Foreign(format);
        }
        if names::is_dependency(path) {
            return Self::Other;
        }
        static PATTERNS: LazyLock<[Option<Regex>; 2]> =
            LazyLock::new(|| [PRIVATE_KEY, REGISTRY_TOKEN].map(|text| Regex::new(text).ok()));
        let text = decode_text_lossy(head);
        let holds = |index: usize| PATTERNS[index].iter().any(|found| found.is_match(&text));
        match names::base_name(path) {
            ".npmrc" | ".yarnrc" | ".yarnrc.yml" if holds(1) => Self::RegistryToken,
            _ if (text.contains("KEY") || text.starts_with("PuTTY")) && holds(0) => {
                Self::PrivateKey
            }
            _ => Self::Other,
        }
    }
}

fn foreign_format(head: &[u8]) -> Option<&'static str> {
    let second_line = head.splitn(2, |byte| *byte == b'\n').nth(1);
    Some(match head {
        [0x1f, 0x8b, ..] => "a gzip file, such as a .tar.gz",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "an xz file, such as a .tar.xz",
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => "a bzip2 file, such as a .tar.bz2",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "a Zstandard file, such as a .tar.zst",
        [b'7', b'z', 0xbc, 0xaf, ..] => "a 7z archive",
        [b'R', b'a', b'r', b'!', 0x1a, ..] => "a RAR archive",
        [b'#', b'!', ..] if second_line.is_some_and(unzip::is_zip) => {
            "a zipapp, which has a `#!` line before its zip"
        }
        _ if head.get(256..262) == Some(b"\0ustar") => "a tar archive",
        _ => return None,
    })
}
