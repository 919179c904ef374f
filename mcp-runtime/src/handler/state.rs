//! What handlers borrow from their server.

use std::any::{Any, TypeId, type_name};
use std::sync::Arc;

use crate::Context;

/// A value that a server shares with its tools, which borrow it as `&Self`.
///
/// The mark keeps a mistaken `name: &String` from being read as state.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
/// use mcp_runtime::{State, mcp_tool};
///
/// #[derive(Default, State)]
/// struct Visits(AtomicU64);
///
/// /// Counts one more visit.
/// #[mcp_tool]
/// async fn visit(visits: &Visits) -> u64 {
///     visits.0.fetch_add(1, Ordering::Relaxed) + 1
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not marked as server state; add `#[derive(State)]` to it"
)]
pub trait State: Send + Sync + 'static {}

/// A state's type, as a registration names it.
#[derive(Debug, Clone, Copy)]
pub struct StateType {
    id: TypeId,
    pub(super) name: &'static str,
}

/// A server's states, one of each type.
#[derive(Clone, Default)]
pub(crate) struct States(Vec<(TypeId, Arc<dyn Any + Send + Sync>)>);

impl States {
    /// Adds `state`, in place of an earlier one of its type.
    pub(crate) fn insert<S: State>(&mut self, state: Arc<S>) {
        self.0.retain(|(id, _)| *id != TypeId::of::<S>());
        self.0.push((TypeId::of::<S>(), state));
    }

    pub(crate) fn get<S: State>(&self) -> Option<&S> {
        let (_, state) = self.0.iter().find(|(id, _)| *id == TypeId::of::<S>())?;
        state.downcast_ref()
    }

    pub(super) fn has(&self, state: &StateType) -> bool {
        self.0.iter().any(|(id, _)| *id == state.id)
    }
}

/// The target of a `&` parameter: the context or a state.
#[diagnostic::on_unimplemented(
    message = "`&{Self}` is not server state; take an argument by value, or mark state with `#[derive(State)]`",
    label = "only server state and the `Context` can be borrowed",
    note = "for an argument, write `String` in place of `&str`, and `Vec<T>` in place of `&[T]`"
)]
pub trait Borrowed {
    /// The state that the server must hold for this borrow.
    fn state_type() -> Option<StateType>;

    /// Lends the value for one call.
    fn lend(cx: &Context) -> &Self;
}

#[diagnostic::do_not_recommend]
impl Borrowed for Context {
    fn state_type() -> Option<StateType> {
        None
    }

    fn lend(cx: &Context) -> &Self {
        cx
    }
}

#[diagnostic::do_not_recommend]
impl<S: State> Borrowed for S {
    fn state_type() -> Option<StateType> {
        Some(StateType {
            id: TypeId::of::<S>(),
            name: type_name::<S>(),
        })
    }

    fn lend(cx: &Context) -> &Self {
        cx.state()
            .expect("a handler is mounted only on a server that holds its states")
    }
}
