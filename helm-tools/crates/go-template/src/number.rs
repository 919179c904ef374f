//! Reads numbers as Go's `strconv` does.

/// A signed integer in `radix`. Radix 0 follows the prefix (`0x`, `0o`, `0b`, `0`) and allows `_`.
pub fn parse_int(text: &[u8], radix: u32) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    let magnitude = i128::from(parse_uint(digits, radix)?);
    i64::try_from(if negative { -magnitude } else { magnitude }).ok()
}

/// An integer without a sign; see [`parse_int`].
pub(crate) fn parse_uint(text: &[u8], radix: u32) -> Option<u64> {
    let separated = radix == 0;
    let (radix, digits) = match (radix, text) {
        (0, [b'0', b'x' | b'X', rest @ ..]) => (16, rest),
        (0, [b'0', b'o' | b'O', rest @ ..]) => (8, rest),
        (0, [b'0', b'b' | b'B', rest @ ..]) => (2, rest),
        (0, [b'0', ..]) => (8, text),
        (0, _) => (10, text),
        _ => (radix, text),
    };
    if digits.is_empty() || !separators_fit(text, digits.len() < text.len(), radix) {
        return None;
    }
    digits
        .iter()
        .filter(|&&byte| !(separated && byte == b'_'))
        .try_fold(0_u64, |number, &byte| {
            number
                .checked_mul(radix.into())?
                .checked_add(char::from(byte).to_digit(radix)?.into())
        })
}

/// A decimal or hexadecimal float, `Inf` or `NaN`. A number beyond the range is `None`.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let (negative, body) = split_sign(text);
    let hexadecimal = matches!(body, [b'0', b'x' | b'X', ..]);
    if !separators_fit(body, hexadecimal, if hexadecimal { 16 } else { 10 }) {
        return None;
    }
    let plain = str::from_utf8(body).ok()?.replace('_', "");
    let spelt_out = plain.starts_with(char::is_alphabetic);
    let magnitude: f64 = match plain.as_bytes() {
        [b'+' | b'-', ..] => return None,
        _ if hexadecimal => parse_hexadecimal(&plain[2..])?,
        _ => plain.parse().ok()?,
    };
    let signed_nan = magnitude.is_nan() && body.len() < text.len();
    ((magnitude.is_finite() || spelt_out) && !signed_nan).then_some(if negative {
        -magnitude
    } else {
        magnitude
    })
}

fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut mantissa = 0_u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits that no longer fit still decide a tie in the rounding.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    let exponent = exponent.clamp(-2000, 2000) as i32;
    Some(mantissa as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2))
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Whether each `_` stands between two digits, or between the radix prefix and a digit.
fn separators_fit(text: &[u8], prefixed: bool, radix: u32) -> bool {
    let is_digit = |index: usize| {
        text.get(index)
            .is_some_and(|&byte| char::from(byte).is_digit(radix))
    };
    (0..text.len())
        .filter(|&index| text[index] == b'_')
        .all(|index| {
            index > 0 && (is_digit(index - 1) || prefixed && index == 2) && is_digit(index + 1)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_follow_their_prefix() {
        for (text, number) in [
            ("010", 8),
            ("0", 0),
            ("-0x_fF", -255),
            ("1_000", 1000),
            ("0b11", 3),
            ("+0o17", 15),
        ] {
            assert_eq!(parse_int(text.as_bytes(), 0), Some(number), "{text}");
        }
        for text in [
            "",
            "-",
            "0x",
            "08",
            "1__0",
            "_1",
            "1_",
            "+-1",
            "9223372036854775808",
        ] {
            assert_eq!(parse_int(text.as_bytes(), 0), None, "{text}");
        }
        assert_eq!(parse_int(b"1_0", 10), None);
        assert_eq!(parse_int(b"-9223372036854775808", 10), Some(i64::MIN));
    }

    #[test]
    fn floats_are_read_in_every_spelling() {
        for (text, number) in [
            ("1.", 1.0),
            ("-.5e1", -5.0),
            ("0x1.8p1", 3.0),
            ("1_0.5", 10.5),
            ("-inf", f64::NEG_INFINITY),
        ] {
            assert_eq!(parse_float(text.as_bytes()), Some(number), "{text}");
        }
        for text in ["", ".", "1e999", "0x1.8", "--1", "+nan", "1_.0", " 1"] {
            assert_eq!(parse_float(text.as_bytes()), None, "{text}");
        }
    }
}
