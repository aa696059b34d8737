//! Turns the bytes of a manifest or a file of settings into text.

/// The first place where a file is not text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the file is not valid {encoding} text")]
#[non_exhaustive]
pub struct InvalidText {
    encoding: &'static str,
    /// The byte offset in the decoded text.
    pub offset: usize,
}

/// Reads UTF-8, or UTF-16 after a byte order mark. The mark is dropped, and lines end in `\n`.
///
/// # Errors
/// If the bytes are not valid in that encoding, or hold a NUL, as UTF-16 with no mark does.
pub fn decode_text(bytes: &[u8]) -> Result<String, InvalidText> {
    let (text, encoding, is_damaged) = decode(bytes);
    let is_fault = |letter| letter == '\0' || (is_damaged && letter == char::REPLACEMENT_CHARACTER);
    match text.find(is_fault) {
        Some(offset) => Err(InvalidText { encoding, offset }),
        None => Ok(text),
    }
}

/// As [`decode_text`], with U+FFFD for bytes that are not valid.
pub fn decode_text_lossy(bytes: &[u8]) -> String {
    decode(bytes).0
}

fn decode(bytes: &[u8]) -> (String, &'static str, bool) {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    (text, encoding.name(), is_damaged)
}
