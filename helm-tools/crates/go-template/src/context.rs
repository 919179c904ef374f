//! What a running function can reach.

use std::any::Any;

use crate::Budget;

/// The render that calls a function. Take `&Context` as the first parameter to get it.
pub struct Context<'a> {
    budget: &'a Budget,
    state: &'a dyn Any,
}

impl<'a> Context<'a> {
    /// A context with the host's own `state`, which may be `&()`.
    pub fn new(budget: &'a Budget, state: &'a dyn Any) -> Self {
        Self { budget, state }
    }

    /// The render's budget.
    pub fn budget(&self) -> &'a Budget {
        self.budget
    }

    /// The host's state, if it is a `T`.
    pub fn state<T: Any>(&self) -> Option<&'a T> {
        self.state.downcast_ref()
    }
}
