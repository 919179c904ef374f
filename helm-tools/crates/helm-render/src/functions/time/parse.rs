//! Reads a time in one of Go's layouts.

use std::fmt;

use go_template::Error;
use jiff::civil::{self, Date};

use super::layout::{self, Field, MONTHS, WEEKDAYS};
use super::moment::{Time, Zone};

/// Reads `text`, taking a time that names no zone to be in `default_zone`.
pub(super) fn parse(layout: &str, text: &str, default_zone: Zone) -> Result<Time, Error> {
    let mut reader = Reader {
        rest: text,
        ..Reader::default()
    };
    let failed =
        |problem: fmt::Arguments| Error::new(format_args!("parsing time {text:?}: {problem}"));
    let mut pieces = layout::pieces(layout);
    while let Some((field, spelling)) = pieces.next() {
        let unread = reader.rest;
        let read = match field {
            Some(field) => reader.field(field, spelling),
            None => reader.literal(spelling),
        };
        if let Some(name) = reader.out_of_range {
            return Err(failed(format_args!("{name} out of range")));
        }
        read.ok_or_else(|| {
            failed(format_args!(
                "cannot parse {unread:?} as {spelling:?} of {layout:?}"
            ))
        })?;
        // Seconds may have a fraction that the layout does not mention.
        if field == Some(Field::Second)
            && pieces.clone().find_map(|piece| piece.0) != Some(Field::Fraction)
        {
            reader.fraction(None);
        }
    }
    if !reader.rest.is_empty() {
        return Err(failed(format_args!("extra text: {:?}", reader.rest)));
    }
    reader
        .finish(default_zone)
        .map_err(|problem| failed(format_args!("{problem}")))
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    out_of_range: Option<&'static str>,
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    year_day: Option<i32>,
    hour: i32,
    minute: i32,
    second: i32,
    nanos: i32,
    afternoon: Option<bool>,
    utc: bool,
    offset: Option<i32>,
    zone_name: &'a str,
}

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Option<&'a str> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(len)?;
        Some(taken)
    }

    fn eat(&mut self, prefix: &str) -> Option<()> {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest)
    }

    /// A run of spaces in the layout stands for any such run, or for the end of the text.
    fn literal(&mut self, mut literal: &str) -> Option<()> {
        while let Some((word, after)) = literal.split_once(' ') {
            self.eat(word)?;
            if !self.rest.is_empty() {
                self.eat(" ")?;
            }
            self.rest = self.rest.trim_start_matches(' ');
            literal = after.trim_start_matches(' ');
        }
        self.eat(literal)
    }

    fn number(&mut self, min_digits: usize, max_digits: usize) -> Option<i32> {
        let len = self
            .rest
            .bytes()
            .take(max_digits)
            .take_while(u8::is_ascii_digit)
            .count();
        self.take(len).filter(|_| len >= min_digits)?.parse().ok()
    }

    fn in_range(
        &mut self,
        number: i32,
        range: std::ops::RangeInclusive<i32>,
        name: &'static str,
    ) -> i32 {
        if !range.contains(&number) {
            self.out_of_range = Some(name);
        }
        number
    }

    fn name(&mut self, names: &[&str], short: bool) -> Option<i32> {
        let shown = |name: &str| if short { 3 } else { name.len() };
        let index = names.iter().position(|name| {
            self.rest
                .get(..shown(name))
                .is_some_and(|text| text.eq_ignore_ascii_case(&name[..shown(name)]))
        })?;
        self.take(shown(names[index]));
        Some(index as i32)
    }

    fn field(&mut self, field: Field, spelling: &str) -> Option<()> {
        for _ in spelling.matches('_') {
            self.eat(" ");
        }
        let min_digits = if spelling.starts_with('0') {
            spelling.len()
        } else {
            1
        };
        let mut bounded = |range, name| {
            self.number(min_digits, 2)
                .map(|number| self.in_range(number, range, name))
        };
        match field {
            Field::Month => self.month = Some(bounded(1..=12, "month")?),
            Field::Hour => self.hour = bounded(0..=23, "hour")?,
            Field::Hour12 => self.hour = bounded(0..=12, "hour")?,
            Field::Minute => self.minute = bounded(0..=59, "minute")?,
            Field::Second => self.second = bounded(0..=59, "second")?,
            Field::Day => self.day = Some(self.number(min_digits, 2)?),
            Field::YearDay => self.year_day = Some(self.number(min_digits, 3)?),
            Field::Year => self.year = self.number(4, 4)?,
            Field::ShortYear => {
                let year: i32 = self.take(2)?.parse().ok()?;
                self.year = year + if year >= 69 { 1900 } else { 2000 };
            }
            Field::MonthName => self.month = Some(self.name(&MONTHS, spelling.len() == 3)? + 1),
            Field::WeekdayName => _ = self.name(&WEEKDAYS, spelling.len() == 3)?,
            Field::Meridiem => {
                let word = self.take(2)?;
                self.afternoon = Some(
                    layout::meridiems(spelling)
                        .iter()
                        .position(|known| *known == word)?
                        == 1,
                );
            }
            Field::ZoneName if self.eat("UTC").is_some() => self.utc = true,
            Field::ZoneName => self.zone_name = self.take(zone_name_len(self.rest)?)?,
            Field::Offset if spelling.starts_with('Z') && self.eat("Z").is_some() => {
                self.utc = true
            }
            Field::Offset => self.offset = Some(self.offset(spelling)?),
            Field::Fraction if spelling.ends_with('9') => _ = self.fraction(None),
            Field::Fraction => self.fraction(Some(spelling.len() - 1))?,
        }
        Some(())
    }

    fn fraction(&mut self, exact_digits: Option<usize>) -> Option<()> {
        let digits = self.rest.strip_prefix(['.', ','])?;
        let found = digits.bytes().take_while(u8::is_ascii_digit).count();
        let len = exact_digits.unwrap_or(found);
        (1..=found).contains(&len).then_some(())?;
        self.nanos = format!("{:0<9.9}", &digits[..len]).parse().ok()?;
        self.rest = &digits[len..];
        Some(())
    }

    fn offset(&mut self, spelling: &str) -> Option<i32> {
        let sign = match self.take(1)? {
            "+" => 1,
            "-" => -1,
            _ => return None,
        };
        let (separator, count) = layout::offset_form(spelling);
        let parts = [
            ("", 3600, 24, "time zone offset hour"),
            (separator, 60, 60, "time zone offset minute"),
            (separator, 1, 60, "time zone offset second"),
        ];
        let mut seconds = 0;
        for (separator, unit, max, name) in parts.into_iter().take(count) {
            self.eat(separator)?;
            let number = self.number(2, 2)?;
            seconds += unit * self.in_range(number, 0..=max, name);
        }
        Some(sign * seconds)
    }

    fn date(&self) -> Result<Date, &'static str> {
        let (month, day) = (self.month.unwrap_or(1), self.day.unwrap_or(1));
        let Some(year_day) = self.year_day else {
            return Date::new(self.year as i16, month as i8, day as i8)
                .map_err(|_| "day out of range");
        };
        let date = civil::date(self.year as i16, 1, 1)
            .with()
            .day_of_year(year_day as i16)
            .build();
        let date = date.map_err(|_| "day-of-year out of range")?;
        if self.month.is_some() && month != i32::from(date.month()) {
            Err("day-of-year does not match month")
        } else if self.day.is_some() && day != i32::from(date.day()) {
            Err("day-of-year does not match day")
        } else {
            Ok(date)
        }
    }

    fn finish(self, default_zone: Zone) -> Result<Time, &'static str> {
        let hour = match (self.afternoon, self.hour) {
            (Some(true), ..12) => self.hour + 12,
            (Some(false), 12) => 0,
            _ => self.hour,
        };
        let wall = self
            .date()?
            .at(hour as i8, self.minute as i8, self.second as i8, self.nanos);
        let named = |offset| Zone::Fixed {
            name: self.zone_name.to_owned(),
            offset,
        };
        if self.utc {
            return Ok(Time::from_wall(wall, Zone::UTC));
        }
        let time = Time::from_wall(wall, self.offset.map_or(default_zone.clone(), named));
        let (default_name, default_offset) = default_zone.at(time.unix());
        let same_name = self.zone_name.is_empty() || self.zone_name == default_name;
        if same_name && self.offset.is_none_or(|offset| offset == default_offset) {
            return Ok(time.in_zone(default_zone));
        } else if self.offset.is_some() {
            return Ok(time);
        }
        // Go takes the clock of an unknown zone for UTC's, even where the name gives an offset.
        let hours = self
            .zone_name
            .strip_prefix("GMT")
            .and_then(|hours| hours.parse().ok())
            .unwrap_or(0);
        Ok(Time::from_wall(wall, Zone::UTC).in_zone(named(hours * 3600)))
    }
}

/// The length of the zone abbreviation that starts `text`, by Go's guess at their shapes.
fn zone_name_len(text: &str) -> Option<usize> {
    let signed_hours = |text: &str| {
        let digits = text.strip_prefix(['+', '-'])?;
        let len = digits.bytes().take_while(u8::is_ascii_digit).count();
        digits[..len]
            .parse::<u8>()
            .is_ok_and(|hours| hours <= 23)
            .then_some(len + 1)
    };
    if let Some(after) = text.strip_prefix("GMT") {
        return Some(3 + signed_hours(after).unwrap_or(0));
    }
    match text.bytes().take_while(u8::is_ascii_uppercase).count() {
        _ if ["ChST", "MeST"].iter().any(|name| text.starts_with(name)) => Some(4),
        0 if text.len() >= 3 => signed_hours(text),
        3 => Some(3),
        len @ (4 | 5) if text[..len].ends_with('T') || &text[..len] == "WITA" => Some(len),
        _ => None,
    }
}
