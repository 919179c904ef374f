//! Kubernetes' quantities, such as `500m` and `1Gi`.

use go_template::Data;

use crate::fields::text;
use crate::node::number;

const DECIMAL: [(&str, i32); 10] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("", 0),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The amount that a number or a text such as `1.5Gi` stands for.
pub fn quantity(data: &Data) -> Option<f64> {
    number(data).or_else(|| parse(text(data).trim_matches(' ')))
}

/// The amount in thousandths, rounded up as the server stores it.
pub(crate) fn thousandths(data: &Data) -> Option<f64> {
    // Rounding first takes out the error of binary fractions.
    quantity(data).map(|amount| {
        if amount.abs() < 1e6 {
            ((amount * 1e9).round() / 1e6).ceil()
        } else {
            (amount * 1e3).round()
        }
    })
}

fn split(text: &str) -> (&str, &str) {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    (&text[..text.len() - suffix.len()], suffix)
}

fn parse(text: &str) -> Option<f64> {
    let (digits, suffix) = split(text);
    // The server reads a number without digits as zero.
    let is_bare = matches!(digits.trim_start_matches(['+', '-']), "" | ".") && !text.is_empty();
    let amount: f64 = if is_bare { 0.0 } else { digits.parse().ok()? };
    if let Some(at) = BINARY.iter().position(|unit| *unit == suffix) {
        return Some(amount * 1024f64.powi(at as i32 + 1));
    }
    let exponent = match DECIMAL.iter().find(|(unit, _)| *unit == suffix) {
        Some((_, exponent)) => *exponent,
        None => suffix.strip_prefix(['e', 'E'])?.parse().ok()?,
    };
    Some(if exponent < 0 {
        amount / 10f64.powi(exponent.saturating_neg())
    } else {
        amount * 10f64.powi(exponent)
    })
}

/// How to write what `text` was meant to say.
pub(crate) fn advice(text: &str) -> String {
    let joined = text.replace(' ', "");
    let (digits, suffix) = split(&joined);
    // `500 m` is half a CPU, and must not become 500M.
    if text.split_whitespace().count() == 2
        && !digits.is_empty()
        && !suffix.is_empty()
        && parse(&joined).is_some()
    {
        return format!("write {joined}");
    }
    let suffix = suffix.to_uppercase();
    let letter = suffix.trim_end_matches('B').trim_end_matches('I');
    match letter {
        "K" if !digits.is_empty() => format!("write {digits}Ki or {digits}k"),
        "M" | "G" | "T" | "P" if !digits.is_empty() => {
            format!("write {digits}{letter}i or {digits}{letter}")
        }
        _ => "write a number with an optional unit, such as 500m, 2 or 512Mi".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_what_the_server_reads() {
        for text in [
            ".", "+", "Mi", "1.Mi", ".5", "1e3", "1E", "1e+3", "1n", "e3", " 1 ",
        ] {
            assert!(quantity(&text.into()).is_some(), "{text}");
        }
        for text in [
            "", "1e", "1e1.5", "1K", "1ki", "0x1", "1_0", "512MB", "1 Gi", "1.2.3",
        ] {
            assert_eq!(quantity(&text.into()), None, "{text}");
        }
    }

    #[test]
    fn advice_keeps_the_amount_that_was_meant() {
        for (text, advised) in [
            ("512MB", "write 512Mi or 512M"),
            ("512 MB", "write 512Mi or 512M"),
            ("500 m", "write 500m"),
            ("1 Gi", "write 1Gi"),
        ] {
            assert_eq!(advice(text), advised);
        }
    }

    proptest! {
        #[test]
        fn one_amount_has_one_value(n in 0u32..1_000_000) {
            let value = |text: String| thousandths(&text.into());
            prop_assert_eq!(value(format!("{n}m")), thousandths(&Data::Float(f64::from(n) / 1000.0)));
            prop_assert_eq!(value(format!("{n}Gi")), value(format!("{}Mi", u64::from(n) * 1024)));
        }
    }
}
