//! Go's view of text: its character classes, and how it steps over bad UTF-8.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

/// The characters of `text` with their bytes. Each byte that is not UTF-8 is a `None` of its own.
pub fn runes(mut text: &[u8]) -> impl Iterator<Item = (Option<char>, &[u8])> {
    std::iter::from_fn(move || {
        let (rune, size) = bstr::decode_utf8(text);
        let (bytes, rest) = text.split_at_checked(if rune.is_some() { size } else { 1 })?;
        text = rest;
        Some((rune, bytes))
    })
}

/// Whether `rune` is a letter, mark, number, punctuation, symbol or the ASCII space.
pub fn is_printable(rune: char) -> bool {
    use Category::*;
    if rune.is_ascii() {
        return !rune.is_ascii_control();
    }
    !matches!(
        get_general_category(rune),
        Control
            | Format
            | Surrogate
            | PrivateUse
            | Unassigned
            | SpaceSeparator
            | LineSeparator
            | ParagraphSeparator
    )
}

/// Whether `rune` is a letter or a decimal digit.
pub(crate) fn is_alphanumeric(rune: char) -> bool {
    use Category::*;
    matches!(
        get_general_category(rune),
        UppercaseLetter
            | LowercaseLetter
            | TitlecaseLetter
            | ModifierLetter
            | OtherLetter
            | DecimalNumber
    )
}
