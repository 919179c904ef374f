//! Go's `time.Time`: an instant and the zone in which it is shown.

use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::duration::SECOND;
use super::layout;

/// The calendar repeats every 400 years, which lets jiff show years beyond its own range.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;
const UNIX_EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

#[derive(Debug, Clone, PartialEq)]
pub(in crate::functions) enum Zone {
    Rules(TimeZone),
    Fixed { name: String, offset: i32 },
}

impl Zone {
    pub(super) const UTC: Self = Self::Rules(TimeZone::UTC);

    pub(super) fn local() -> Self {
        TimeZone::try_system().map_or(Self::UTC, Self::Rules)
    }

    /// The zone of that name, or UTC. Unlike jiff's, Go's names are case-sensitive.
    pub(super) fn named(name: &str) -> Self {
        match name {
            "Local" => Self::local(),
            "" | "UTC" => Self::UTC,
            _ => TimeZone::get(name)
                .ok()
                .filter(|zone| zone.iana_name() == Some(name))
                .map_or(Self::UTC, Self::Rules),
        }
    }

    /// The abbreviation and the offset in force at a Unix time.
    pub(super) fn at(&self, seconds: i64) -> (String, i32) {
        match self {
            Self::Fixed { name, offset } => (name.clone(), *offset),
            Self::Rules(zone) => {
                let nearest = if seconds < 0 {
                    Timestamp::MIN
                } else {
                    Timestamp::MAX
                };
                let info = zone.to_offset_info(Timestamp::from_second(seconds).unwrap_or(nearest));
                (info.abbreviation().to_owned(), info.offset().seconds())
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(in crate::functions) struct Time {
    /// Since 1970.
    pub(in crate::functions) nanos: i128,
    pub(in crate::functions) zone: Zone,
}

/// What a clock and a calendar in a zone show.
pub(super) struct WallClock {
    pub(super) year: i64,
    /// Right in everything but the year.
    pub(super) in_cycle: DateTime,
    pub(super) zone_name: String,
    pub(super) offset: i32,
}

impl Time {
    /// The start of year 1.
    pub(super) const ZERO: Self = Self {
        nanos: -62_135_596_800 * SECOND as i128,
        zone: Zone::UTC,
    };

    pub(super) fn from_unix(seconds: i64, zone: Zone) -> Self {
        Self {
            nanos: i128::from(seconds) * i128::from(SECOND),
            zone,
        }
    }

    /// The instant at which clocks in `zone` show `wall`.
    pub(in crate::functions) fn from_wall(wall: DateTime, zone: Zone) -> Self {
        let as_utc = wall.duration_since(UNIX_EPOCH);
        let guess = i64::from(zone.at(as_utc.as_secs()).1);
        let offset = zone.at(as_utc.as_secs() - guess).1;
        Self {
            nanos: as_utc.as_nanos() - i128::from(offset) * i128::from(SECOND),
            zone,
        }
    }

    pub(super) fn unix(&self) -> i64 {
        self.nanos.div_euclid(SECOND.into()) as i64
    }

    pub(super) fn plus(&self, duration: i64) -> Self {
        Self {
            nanos: self.nanos + i128::from(duration),
            zone: self.zone.clone(),
        }
    }

    /// The duration since `earlier`, or the nearest that 64 bits hold.
    pub(super) fn since(&self, earlier: &Self) -> i64 {
        (self.nanos - earlier.nanos).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    pub(super) fn in_zone(&self, zone: Zone) -> Self {
        Self {
            nanos: self.nanos,
            zone,
        }
    }

    pub(super) fn wall_clock(&self) -> WallClock {
        let (zone_name, offset) = self.zone.at(self.unix());
        let seconds = self.unix().wrapping_add(offset.into());
        let subsecond = self.nanos.rem_euclid(SECOND.into()) as i32;
        let into_cycle = SignedDuration::new(seconds.rem_euclid(CYCLE_SECONDS), subsecond);
        let in_cycle = Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH + into_cycle);
        let year = i64::from(in_cycle.year()) + 400 * seconds.div_euclid(CYCLE_SECONDS);
        WallClock {
            year,
            in_cycle,
            zone_name,
            offset,
        }
    }

    pub(in crate::functions) fn format(&self, layout: &str) -> String {
        layout::format(&self.wall_clock(), layout)
    }
}
