//! Applies a verb and its flags to one number or string.

use bstr::ByteVec;

use super::{float, quote};
use crate::unicode::{is_printable, runes};

/// One `%` directive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    pub(super) verb: char,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    /// `-`
    pub(super) left: bool,
    /// `0`
    pub(super) zeros: bool,
    /// `+`
    pub(super) plus: bool,
    /// ` `
    pub(super) space: bool,
    /// `#`
    pub(super) alternate: bool,
    /// `%+v`
    pub(super) field_names: bool,
    /// `%#v`
    pub(super) go_syntax: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            verb: 'v',
            width: 0,
            precision: None,
            left: false,
            zeros: false,
            plus: false,
            space: false,
            alternate: false,
            field_names: false,
            go_syntax: false,
        }
    }
}

impl Style {
    /// Appends `text`, filled to the width.
    pub(super) fn padded(&self, out: &mut Vec<u8>, text: impl AsRef<[u8]>) {
        let start = out.len();
        out.push_str(text);
        self.fill(out, start, self.zeros);
    }

    /// Fills what was appended since `start` to the width.
    fn fill(&self, out: &mut Vec<u8>, start: usize, zeros: bool) {
        if self.width == 0 {
            return;
        }
        let missing = self.width.saturating_sub(runes(&out[start..]).count());
        let at = if self.left { out.len() } else { start };
        let filler = if zeros && !self.left { b'0' } else { b' ' };
        out.splice(at..at, std::iter::repeat_n(filler, missing));
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.plus => "+",
            () if self.space => " ",
            () => "",
        }
    }

    /// Appends an integer. Returns false, as all of these do, if the verb does not suit the type.
    pub(super) fn integer(&self, out: &mut Vec<u8>, number: i128, unsigned: bool) -> bool {
        let start = out.len();
        let magnitude = number.unsigned_abs() as u64;
        let rune = u32::try_from(number).ok().and_then(char::from_u32);
        let shown = rune.unwrap_or(char::REPLACEMENT_CHARACTER);
        match self.verb {
            'v' if self.go_syntax && unsigned => {
                self.digits(out, false, "0x", &format!("{magnitude:x}"))
            }
            'v' | 'd' => self.digits(out, number < 0, "", itoa::Buffer::new().format(magnitude)),
            'b' | 'o' | 'O' | 'x' | 'X' => {
                let (prefix, digits) = match self.verb {
                    'b' => ("0b", format!("{magnitude:b}")),
                    'x' => ("0x", format!("{magnitude:x}")),
                    'X' => ("0X", format!("{magnitude:X}")),
                    _ => ("", format!("{magnitude:o}")),
                };
                self.digits(
                    out,
                    number < 0,
                    if self.alternate { prefix } else { "" },
                    &digits,
                );
            }
            'c' => out.push_char(shown),
            'q' => quote::literal(out, shown.to_string().as_bytes(), '\'', self.plus),
            'U' => {
                let digits = format!("{:X}", number as u64);
                out.push_str("U+");
                out.resize(
                    out.len()
                        + self
                            .precision
                            .unwrap_or(0)
                            .max(4)
                            .saturating_sub(digits.len()),
                    b'0',
                );
                out.push_str(digits);
                if let Some(rune) = rune.filter(|&rune| self.alternate && is_printable(rune)) {
                    out.push_str(format!(" '{rune}'"));
                }
            }
            _ => return false,
        }
        self.fill(out, start, self.zeros && matches!(self.verb, 'c' | 'q'));
        true
    }

    fn digits(&self, out: &mut Vec<u8>, negative: bool, prefix: &str, digits: &str) {
        let sign = self.sign(negative);
        let least = match self.precision {
            Some(0) if digits == "0" => return,
            Some(least) => least,
            None if self.zeros && !self.left => self.width.saturating_sub(sign.len()),
            None => 0,
        };
        let octal_mark = self.alternate && matches!(self.verb, 'o' | 'O') && digits != "0";
        out.push_str(sign);
        out.push_str(if self.verb == 'O' { "0o" } else { prefix });
        out.resize(
            out.len() + least.saturating_sub(digits.len()).max(octal_mark.into()),
            b'0',
        );
        out.push_str(digits);
    }

    pub(super) fn float(&self, out: &mut Vec<u8>, number: f64) -> bool {
        let (verb, precision) = match self.verb {
            'v' => (b'g', self.precision),
            'b' | 'g' | 'G' | 'x' | 'X' => (self.verb as u8, self.precision),
            'e' | 'E' | 'f' => (self.verb as u8, self.precision.or(Some(6))),
            'F' => (b'f', self.precision.or(Some(6))),
            _ => return false,
        };
        let start = out.len();
        out.push_str(self.sign(number.is_sign_negative() && !number.is_nan()));
        if number.is_infinite() {
            out.push_str(if out.len() == start { "+Inf" } else { "Inf" });
        } else {
            let body = out.len();
            float(out, number.abs(), verb, precision);
            if number.is_finite() && self.alternate && verb != b'b' {
                keep_point_and_zeros(out, body, verb, precision);
            }
            if number.is_finite() && self.zeros && !self.left {
                let missing = self.width.saturating_sub(out.len() - start);
                out.splice(body..body, std::iter::repeat_n(b'0', missing));
            }
        }
        self.fill(out, start, false);
        true
    }

    pub(super) fn string(&self, out: &mut Vec<u8>, text: &[u8]) -> bool {
        let start = out.len();
        let cut = || match self.precision {
            Some(count) => &text[..runes(text).take(count).map(|(_, bytes)| bytes.len()).sum()],
            None => text,
        };
        match self.verb {
            'v' if self.go_syntax => quote::quote(out, cut()),
            'v' | 's' => out.push_str(cut()),
            'q' if self.alternate && quote::fits_backquotes(cut()) => {
                out.push_str([b"`", cut(), b"`"].concat())
            }
            'q' => quote::literal(out, cut(), '"', self.plus),
            'x' | 'X' => {
                let digits = if self.verb == 'x' {
                    b"0123456789abcdef"
                } else {
                    b"0123456789ABCDEF"
                };
                for (index, byte) in text
                    .iter()
                    .take(self.precision.unwrap_or(usize::MAX))
                    .enumerate()
                {
                    if self.space && index > 0 {
                        out.push(b' ');
                    }
                    if self.alternate && (self.space || index == 0) {
                        out.extend([b'0', self.verb as u8]);
                    }
                    out.extend([
                        digits[usize::from(byte >> 4)],
                        digits[usize::from(byte & 15)],
                    ]);
                }
            }
            _ => return false,
        }
        self.fill(out, start, self.zeros);
        true
    }
}

/// The `#` flag: the float at `start` always has a point, and `%g` keeps its trailing zeros.
fn keep_point_and_zeros(out: &mut Vec<u8>, start: usize, verb: u8, precision: Option<usize>) {
    let mark = if verb.eq_ignore_ascii_case(&b'x') {
        b'p'
    } else {
        b'e'
    };
    let mantissa_end = out[start..]
        .iter()
        .position(|byte| byte.to_ascii_lowercase() == mark);
    let exponent = out.split_off(mantissa_end.map_or(out.len(), |end| start + end));
    let mantissa = &out[start..];
    let shown = match mantissa {
        b"0" => 1,
        _ => mantissa
            .iter()
            .filter(|&&byte| byte != b'.')
            .skip_while(|&&byte| byte == b'0')
            .count(),
    };
    if !mantissa.contains(&b'.') {
        out.push(b'.');
    }
    if matches!(verb, b'g' | b'G' | b'x') {
        out.resize(
            out.len() + precision.unwrap_or(6).saturating_sub(shown),
            b'0',
        );
    }
    out.extend(exponent);
}
