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

/// Whether `key` looks like a slip for `real`, and not like one more of a numbered series.
pub(super) fn is_slip(key: &str, real: &str) -> bool {
    let letters = |key: &str| key.replace(|c: char| c.is_ascii_digit(), "");
    let allowed = usize::from(real.len() >= 3);
    distance(key, real) <= allowed && letters(key) != letters(real)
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
    distance(key, real) <= (long.len() / 3).max(1)
        || stem.len() >= 4 && long.to_lowercase().contains(&stem.to_lowercase())
}

/// `candidates` with the nearest to `key` first; those equally near keep their order.
pub(super) fn ranked<T: AsRef<str>>(key: &str, candidates: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut candidates: Vec<_> = candidates.into_iter().collect();
    candidates.sort_by_cached_key(|candidate| distance(key, candidate.as_ref()));
    candidates
}
