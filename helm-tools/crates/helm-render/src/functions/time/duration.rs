//! Go's durations: nanoseconds in 64 bits, written as `1h2m3.5s`.

use go_template::{Error, Result};

pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;

const UNITS: [(&str, i64); 8] = [
    ("h", HOUR),
    ("m", MINUTE),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("us", 1_000),
    ("ns", 1),
];

/// Reads a duration such as `-1.5h30m`.
pub(super) fn parse(text: &str) -> Result<i64> {
    let error = |problem: &str| Error::new(format_args!("time: {problem} duration {text:?}"));
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0_i128;
    loop {
        let whole = take_while(&mut rest, |c| c.is_ascii_digit());
        let fraction = match rest.strip_prefix('.') {
            Some(after) => {
                rest = after;
                take_while(&mut rest, |c| c.is_ascii_digit())
            }
            None => "",
        };
        if whole.is_empty() && fraction.is_empty() {
            return Err(error("invalid"));
        }
        let unit = match take_while(&mut rest, |c| c != '.' && !c.is_ascii_digit()) {
            "" => return Err(error("missing unit in")),
            name => match UNITS.iter().find(|(known, _)| *known == name) {
                Some((_, unit)) => *unit,
                None => return Err(error("unknown unit in")),
            },
        };
        let number = |digits: &str| {
            if digits.is_empty() {
                Ok(0)
            } else {
                digits.parse::<u64>().map_err(|_| error("invalid"))
            }
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let part = number(fraction)? as f64 * (unit as f64 / 10_f64.powi(fraction.len() as i32));
        total = total.saturating_add(i128::from(number(whole)?) * i128::from(unit) + part as i128);
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return i64::try_from(signed).map_err(|_| error("invalid"));
        }
    }
}

fn take_while<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    taken
}

/// Writes a duration with every unit from the largest that it reaches down to seconds.
pub(super) fn format(duration: i64) -> String {
    let sign = if duration < 0 { "-" } else { "" };
    let nanos = duration.unsigned_abs();
    let decimal = |nanos: u64, places: usize| {
        let unit = 10_u64.pow(places as u32);
        let text = format!("{}.{:0places$}", nanos / unit, nanos % unit);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let (minutes, seconds) = (nanos / MINUTE as u64, decimal(nanos % MINUTE as u64, 9));
    match nanos {
        1..1_000 => format!("{sign}{nanos}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", decimal(nanos, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(nanos, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn a_written_duration_reads_back(duration: i64, shift in 0..63) {
            let duration = duration >> shift;
            proptest::prop_assert_eq!(super::parse(&super::format(duration)).ok(), Some(duration));
        }
    }
}
