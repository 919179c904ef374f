//! Go's view of bytes as characters, and its one-to-one case mappings.

use go_template::unicode;
use unicode_general_category::{GeneralCategory as Category, get_general_category as category};

/// The characters of `text`, with one U+FFFD for each byte that is not UTF-8.
pub(super) fn runes(text: &[u8]) -> impl Iterator<Item = char> + '_ {
    unicode::runes(text).map(|(rune, _)| rune.unwrap_or(char::REPLACEMENT_CHARACTER))
}

/// The bytes of each character of `text`; a byte that is not UTF-8 stands alone.
pub(super) fn rune_bytes(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    unicode::runes(text).map(|(_, bytes)| bytes)
}

pub(super) fn to_upper(c: char) -> char {
    let mut upper = c.to_uppercase();
    upper.next().filter(|_| upper.len() == 0).unwrap_or(c)
}

pub(super) fn to_lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub(super) fn is_upper(c: char) -> bool {
    category(c) == Category::UppercaseLetter
}

pub(super) fn is_lower(c: char) -> bool {
    category(c) == Category::LowercaseLetter
}

pub(super) fn is_letter(c: char) -> bool {
    category(c).abbreviation().starts_with('L')
}

pub(super) fn is_punctuation(c: char) -> bool {
    category(c).abbreviation().starts_with('P')
}
