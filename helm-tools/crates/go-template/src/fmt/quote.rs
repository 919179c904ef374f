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
            Some('\0'..='\x7f') | None => escape(out, b'x', bytes[0].into(), 2),
            Some(rune @ ..='\u{ffff}') => escape(out, b'u', rune.into(), 4),
            Some(rune) => escape(out, b'U', rune.into(), 8),
        }
    }
    out.push_char(mark);
}

fn escape(out: &mut Vec<u8>, letter: u8, code: u32, digits: u32) {
    out.extend([b'\\', letter]);
    out.extend(
        (0..digits)
            .rev()
            .map(|place| b"0123456789abcdef"[(code >> (4 * place) & 15) as usize]),
    );
}

/// Whether `text` can stand unchanged in a one-line raw literal.
pub(super) fn fits_backquotes(text: &[u8]) -> bool {
    runes(text).all(|(rune, _)| {
        rune.is_some_and(|rune| {
            rune == '\t' || !(rune.is_ascii_control() || matches!(rune, '`' | '\u{feff}'))
        })
    })
}
