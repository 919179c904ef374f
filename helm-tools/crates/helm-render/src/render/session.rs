//! What the functions of one render share.

use std::cell::Cell;

use go_template::Context;

/// The state of one render.
#[derive(Debug, Default)]
pub struct Session {
    lenient: bool,
    random: Cell<bool>,
}

impl Session {
    /// The session of the render that calls a function.
    ///
    /// # Panics
    /// If the context was not made with a `Session` as its state.
    pub fn of<'a>(cx: &Context<'a>) -> &'a Self {
        cx.state().expect("chart functions run in a session")
    }

    /// Whether keys and password hashes are really made, or placeholders will do.
    pub fn fresh_keys(&self) -> bool {
        !self.lenient
    }

    /// Records that the output will differ from one render to the next.
    pub fn note_random(&self) {
        self.random.set(true);
    }
}
