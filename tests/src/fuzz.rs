//! A seeded mutation fuzzer that needs no special toolchain.

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const MAX_INPUT_BYTES: usize = 64 << 10;
/// How many mutated inputs are kept to be mutated further.
const POOL_SIZE: usize = 512;

/// How long to go on.
#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// This many inputs, the same ones on every run.
    Cases(u64),
    /// Until the time is up, from a fresh seed.
    Time(Duration),
}

/// Feeds `target` with mutations of `seeds`, into which it also splices `tokens`, and prints how
/// many it tried and how long the slowest took.
///
/// # Panics
/// If `target` does, after printing the input.
pub fn run(seeds: &[&[u8]], tokens: &[&str], effort: Effort, mut target: impl FnMut(&[u8])) {
    let seed = if let Effort::Time(_) = effort {
        rand::random()
    } else {
        1
    };
    println!("fuzzing from seed {seed}");
    let mut rng = StdRng::seed_from_u64(seed);
    let mut pool: Vec<Vec<u8>> = seeds.iter().map(|seed| seed.to_vec()).collect();
    let (started, mut cases, mut slowest) = (Instant::now(), 0, Duration::ZERO);
    while match effort {
        Effort::Cases(count) => cases < count,
        Effort::Time(time) => started.elapsed() < time,
    } {
        // Half of the inputs stay close to a seed, and so get deep into the target.
        let choices = if rng.random() {
            seeds.len()
        } else {
            pool.len()
        };
        let mut input = pool[rng.random_range(..choices)].clone();
        for _ in 0..rng.random_range(1..=4) {
            mutate(&mut input, seeds, tokens, &mut rng);
        }
        let before = Instant::now();
        if panic::catch_unwind(AssertUnwindSafe(|| target(&input))).is_err() {
            panic!("case {cases} failed: b\"{}\"", input.escape_ascii());
        }
        slowest = slowest.max(before.elapsed());
        cases += 1;
        if pool.len() < seeds.len() + POOL_SIZE {
            pool.push(input);
        } else {
            pool[seeds.len() + rng.random_range(..POOL_SIZE)] = input;
        }
    }
    println!("{cases} cases; the slowest took {slowest:?}");
}

fn mutate(input: &mut Vec<u8>, seeds: &[&[u8]], tokens: &[&str], rng: &mut StdRng) {
    let start = rng.random_range(..=input.len());
    let end = input.len().min(start + rng.random_range(1..24));
    let token = tokens.choose(rng).map_or(&[][..], |token| token.as_bytes());
    let (removed, inserted) = match rng.random_range(0..16) {
        0..=3 => (start..start, token.to_vec()),
        4..=5 => (start..input.len().min(start + token.len()), token.to_vec()),
        6..=7 => (start..input.len().min(start + 1), vec![rng.random()]),
        8..=10 => (start..end, Vec::new()),
        11 => (start..input.len(), Vec::new()),
        12 => (
            start..start,
            input[start..end].repeat(1 << rng.random_range(0..9)),
        ),
        13 => (start..start, token.repeat(1 << rng.random_range(0..11))),
        _ => {
            let other = seeds.choose(rng).copied().unwrap_or_default();
            let from = rng.random_range(..=other.len());
            (
                start..end,
                other[from..other.len().min(from + rng.random_range(1..200))].to_vec(),
            )
        }
    };
    input.splice(removed, inserted);
    input.truncate(MAX_INPUT_BYTES);
}
