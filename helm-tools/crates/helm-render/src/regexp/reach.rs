//! What it costs to find one match after another.
//!
//! A search reads on past its match for as long as a preferred one is possible: `.*b|a` reads to
//! the end of the text for every `a`. The engines do not say how far they went, so an automaton
//! follows them.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::syntax;

use super::Regexp;

/// In a text this short, assuming the worst costs less than building an automaton.
const SHORT_TEXT: usize = 256;

/// Follows the searches of one text.
pub(crate) struct Reach<'a> {
    regexp: &'a Regexp,
    text: &'a [u8],
    automaton: Option<(DFA, Cache)>,
    /// Where the next search starts.
    start: usize,
}

impl<'a> Reach<'a> {
    pub(crate) fn new(regexp: &'a Regexp, text: &'a [u8]) -> Self {
        Self {
            regexp,
            text,
            automaton: None,
            start: 0,
        }
    }

    /// The steps that the search for `found`, the next match, spent on text that is read again.
    pub(crate) fn cost(&mut self, found: &Range<usize>) -> usize {
        let start = std::mem::replace(&mut self.start, found.end);
        let mut cost = 1;
        // Many searches find just one match, and `Regexp::cost` covers one pass.
        if start == 0 {
            return cost;
        }
        if self.text.len() > SHORT_TEXT && self.automaton.is_none() {
            cost += self.regexp.compiling_cost();
            self.automaton = automaton(&self.regexp.translated);
        }
        let end = self.end_of_search(start).unwrap_or(self.text.len());
        cost + self.regexp.reading_cost(end.saturating_sub(found.end))
    }

    fn end_of_search(&mut self, start: usize) -> Option<usize> {
        let (automaton, cache) = self.automaton.as_mut()?;
        let input = Input::new(self.text).range(start..);
        let mut state = automaton.start_state_forward(cache, &input).ok()?;
        for (at, &byte) in (start..).zip(&self.text[start..]) {
            state = automaton.next_state(cache, state, byte).ok()?;
            if state.is_dead() {
                return Some(at);
            }
        }
        None
    }
}

fn automaton(pattern: &str) -> Option<(DFA, Cache)> {
    let states = thompson::Config::new()
        .utf8(false)
        .which_captures(WhichCaptures::None);
    let automaton = DFA::builder()
        .configure(DFA::config().skip_cache_capacity_check(true))
        .syntax(syntax::Config::new().utf8(false))
        .thompson(states)
        .build(pattern)
        .ok()?;
    let cache = automaton.create_cache();
    Some((automaton, cache))
}
