//! Guesses which key was meant.

/// Longer keys are not compared: the cost is quadratic, and nobody types them.
const MAX_KEY_BYTES: usize = 100;

/// How many keystrokes apart two keys are, leaving aside letter case, `-` and `_`.
pub(super) fn distance(a: &str, b: &str) -> usize {
    if a.len().max(b.len()) > MAX_KEY_BYTES {
        return usize::MAX;
    }
    let bare = |key: &str| key.replace(['-', '_'], "").to_lowercase();
    strsim::osa_distance(&bare(a), &bare(b))
}

/// Whether `key` looks like a misspelling of `real`, and not like one more of a series.
pub(super) fn is_slip(key: &str, real: &str) -> bool {
    let allowed = usize::from(real.len() >= 3);
    distance(key, real) <= allowed && series(key) != series(real)
}

/// `key` without what tells `zone1` from `zone2`, or `zone-a` from `zone-b`.
fn series(key: &str) -> String {
    let stem = key
        .rsplit_once(['-', '_'])
        .filter(|(_, end)| end.len() == 1);
    let stem = stem.map_or(key, |(stem, _)| stem);
    stem.replace(|c: char| c.is_ascii_digit(), "")
}

/// Whether one is the other inflected, or written in another style.
pub(super) fn is_other_form(key: &str, word: &str) -> bool {
    let is_inflected = |long: &str, short: &str| {
        long.strip_prefix(short)
            .is_some_and(|ending| matches!(ending, "s" | "d" | "r") && !short.ends_with(ending))
    };
    is_inflected(key, word) || is_inflected(word, key) || distance(key, word) == 0
}

/// Whether `key` is close enough to `real` to suggest it.
pub(super) fn resembles(key: &str, real: &str) -> bool {
    let (short, long) = if key.len() < real.len() {
        (key, real)
    } else {
        (real, key)
    };
    // Without its last letter, a plural or a verb is found too.
    let stem = &short[..short.floor_char_boundary(short.len().saturating_sub(1))];
    // A short word inside a longer key is mostly chance: `config` is not `dnsConfig`.
    let is_start = long.to_lowercase().starts_with(&stem.to_lowercase());
    distance(key, real) <= (long.len() / 3).clamp(1, 3)
        || stem.len() >= 4 && is_start && long.len() <= 2 * short.len()
        || stem.len() >= 8 && short == key && long.to_lowercase().contains(&stem.to_lowercase())
}

/// `candidates` with the nearest to `key` first; those equally near keep their order.
pub(super) fn ranked<T: AsRef<str>>(key: &str, candidates: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut candidates: Vec<_> = candidates.into_iter().collect();
    candidates.sort_by_cached_key(|candidate| distance(key, candidate.as_ref()));
    candidates
}
