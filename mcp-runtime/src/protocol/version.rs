//! The revisions of the protocol, and the two eras that they fall into.

/// How a client identifies itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Era {
    /// 2025-11-25 and earlier: a session opens with `initialize`.
    Legacy,
    /// 2026-07-28 and later: every request describes its client in `_meta`.
    Modern,
}

/// A revision that the server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Revision {
    V2024_11_05,
    V2025_03_26,
    V2025_06_18,
    V2025_11_25,
    V2026_07_28,
}

impl Revision {
    /// Newest first.
    pub(crate) const ALL: [Self; 5] = [
        Self::V2026_07_28,
        Self::V2025_11_25,
        Self::V2025_06_18,
        Self::V2025_03_26,
        Self::V2024_11_05,
    ];
    pub(crate) const LATEST: Self = Self::V2026_07_28;
    pub(crate) const LATEST_LEGACY: Self = Self::V2025_11_25;
    /// What a request speaks if it names no revision at all.
    pub(crate) const ASSUMED: Self = Self::V2025_03_26;

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.as_str() == text)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub(crate) fn era(self) -> Era {
        if self <= Self::LATEST_LEGACY {
            Era::Legacy
        } else {
            Era::Modern
        }
    }

    /// The names of the revisions on offer, newest first.
    pub(crate) fn names(with_legacy: bool) -> Vec<&'static str> {
        let offered = |revision: &Self| with_legacy || revision.era() == Era::Modern;
        let revisions = Self::ALL.into_iter().filter(offered);
        revisions.map(Self::as_str).collect()
    }

    /// 2025-06-18 took JSON-RPC batches out of the protocol.
    pub(crate) fn allows_batches(self) -> bool {
        self < Self::V2025_06_18
    }
}
