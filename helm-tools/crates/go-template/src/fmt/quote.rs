//! Writes Go string and character literals.

use bstr::ByteVec;

use crate::unicode::{is_printable, runes};

/// Appends `text` as `%q` prints it.
pub fn quote(out: &mut Vec<u8>, text: &[u8]) {
    literal(out, text, '"', false);
}

/// Appends `text` between two `mark`s, with escapes for what cannot be shown.
pub(super) fn literal(out: &mut Vec<u8>, text: &[u8], mark: char, ascii_only: bool) {
    out.reserve(text.len() + 2);
    out.push_char(mark);
    let plain =
        |&byte: &u8| matches!(byte, b' '..=b'~') && byte != b'\\' && char::from(byte) != mark;
    let (start, rest) = text.split_at(
        text.iter()
            .position(|byte| !plain(byte))
            .unwrap_or(text.len()),
    );
    out.extend_from_slice(start);
    for (rune, bytes) in runes(rest) {
        match rune {
            Some(rune) if rune == mark || rune == '\\' => out.extend([b'\\', bytes[0]]),
            Some(rune) if is_printable(rune) && (rune.is_ascii() || !ascii_only) => {
                out.extend_from_slice(bytes)
            }
            Some('\x07'..='\r') => out.extend([b'\\', b"abtnvfr"[usize::from(bytes[0] - 7)]]),
            Some('\0'..='\x7f') | None => out.push_str(format!("\\x{:02x}", bytes[0])),
            Some(rune @ ..='\u{ffff}') => out.push_str(format!("\\u{:04x}", u32::from(rune))),
            Some(rune) => out.push_str(format!("\\U{:08x}", u32::from(rune))),
        }
    }
    out.push_char(mark);
}

/// Whether `text` can stand unchanged in a one-line raw literal.
pub(super) fn fits_backquotes(text: &[u8]) -> bool {
    runes(text).all(|(rune, _)| {
        rune.is_some_and(|rune| {
            rune == '\t' || !(rune.is_ascii_control() || matches!(rune, '`' | '\u{feff}'))
        })
    })
}
