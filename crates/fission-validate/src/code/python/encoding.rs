//! Turns a file's bytes into text as Python does.

use crate::code::source::{BYTE_ORDER_MARK, is_listed};

pub(super) struct Decoded {
    pub(super) text: String,
    /// Where the text stands in for bytes that its encoding does not allow.
    pub(super) invalid: Vec<usize>,
    /// Python skips a comment without decoding it, unless the file goes through a codec.
    pub(super) comments_are_decoded: bool,
}

pub(super) enum Undecodable {
    /// Python refuses the file, for this reason.
    Refused(String),
    /// The file declares a codec that we do not have.
    UnknownCodec(String),
}

pub(super) fn decode(bytes: &[u8]) -> Result<Decoded, Undecodable> {
    if bytes.starts_with(b"\xFF\xFE") || bytes.starts_with(b"\xFE\xFF") {
        return Err(Undecodable::Refused(
            "the file is saved as UTF-16, which Python cannot read".to_owned(),
        ));
    }
    let body = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let Some(codec) =
        declared_codec(body).filter(|codec| codec != "utf-8" && !codec.starts_with("utf-8-"))
    else {
        return Ok(decode_utf8(body, false));
    };
    if body.len() != bytes.len() {
        return Err(Undecodable::Refused(format!(
            "the file starts with a UTF-8 byte order mark, but declares `{codec}`"
        )));
    }
    if is_listed("utf8 u8 utf cp65001", &codec) {
        return Ok(decode_utf8(body, true));
    }
    if is_listed("ascii us-ascii 646", &codec) {
        let invalid = body
            .iter()
            .position(|byte| !byte.is_ascii())
            .into_iter()
            .collect();
        let text = body
            .iter()
            .map(|byte| {
                if byte.is_ascii() {
                    char::from(*byte)
                } else {
                    '_'
                }
            })
            .collect();
        return Ok(Decoded {
            text,
            invalid,
            comments_are_decoded: true,
        });
    }
    let text = if codec.starts_with("latin-1")
        || is_listed("latin latin1 l1 iso-8859-1 iso8859-1 iso-latin-1", &codec)
    {
        encoding_rs::mem::decode_latin1(body)
    } else {
        let encoding = web_encoding(&codec).ok_or(Undecodable::UnknownCodec(codec))?;
        encoding.decode_without_bom_handling(body).0
    };
    Ok(Decoded {
        text: text.into_owned(),
        invalid: Vec::new(),
        comments_are_decoded: true,
    })
}

fn web_encoding(codec: &str) -> Option<&'static encoding_rs::Encoding> {
    let label = match codec {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        "mac-roman" | "macroman" => "macintosh",
        "latin-9" | "latin9" => "iso-8859-15",
        other => other,
    };
    encoding_rs::Encoding::for_label(label.as_bytes())
        .filter(|encoding| encoding.is_ascii_compatible())
}

fn decode_utf8(bytes: &[u8], comments_are_decoded: bool) -> Decoded {
    let mut decoded = Decoded {
        text: String::with_capacity(bytes.len()),
        invalid: Vec::new(),
        comments_are_decoded,
    };
    if let Ok(text) = str::from_utf8(bytes) {
        decoded.text.push_str(text);
        return decoded;
    }
    for chunk in bytes.utf8_chunks() {
        decoded.text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            decoded.invalid.push(decoded.text.len());
            decoded.text.push('_');
        }
    }
    decoded
}

/// The codec that a comment names on the first line, or on the second if the first holds no code.
fn declared_codec(bytes: &[u8]) -> Option<String> {
    bytes
        .split(|byte| *byte == b'\n')
        .take(2)
        .map(<[u8]>::trim_ascii)
        .take_while(|line| line.first().is_none_or(|first| *first == b'#'))
        .find_map(|line| {
            let line = String::from_utf8_lossy(line);
            line.split("coding").skip(1).find_map(|rest| {
                let is_name =
                    |letter: &char| letter.is_ascii_alphanumeric() || "-_.".contains(*letter);
                let name: String = rest
                    .strip_prefix([':', '='])?
                    .trim_start()
                    .chars()
                    .take_while(is_name)
                    .collect();
                (!name.is_empty()).then(|| name.to_ascii_lowercase().replace('_', "-"))
            })
        })
}
