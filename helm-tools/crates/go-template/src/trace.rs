//! Lets a host follow values through a running template.

use std::ops::Range;

use crate::{Map, Str, Value};

/// The host's number for where a value came from. It travels with the value through pipelines,
/// variables and calls. A literal has 0.
pub type Tag = u32;

/// Is told what a template does with its values, and gives each result a [`Tag`].
/// Offsets are bytes of the running template's source.
pub trait Tracer {
    /// A template starts: the top level of `source`, or a definition in it.
    fn enter(&self, source_name: &str, source: &Str);

    /// The running template has ended, with this output.
    fn leave(&self, output: &[u8]) -> Tag;

    /// The text or the action at `offset` has written `length` bytes. An action gives its value.
    fn write(&self, offset: usize, length: usize, value: Option<(&Value, Tag)>);

    /// An `if`, `with` or `range` at `offset` has chosen a branch, which runs until
    /// [`Tracer::end_branch`]. `skipped` is the other one.
    fn branch(&self, offset: usize, condition: Tag, holds: bool, skipped: Range<usize>) -> Tag;

    /// The innermost branch has ended.
    fn end_branch(&self);

    /// The template asks by name for the entry `key` of `holder`, which may lack it or be nil.
    fn field(&self, holder: &Value, tag: Tag, key: &Str) -> Tag;

    /// `range` takes the entry `key` of `map`.
    fn entry(&self, map: &Map, tag: Tag, key: &Str) -> Tag;

    /// An item is taken from a list.
    fn item(&self, list: Tag, index: usize) -> Tag;

    /// `range` gives the key of this entry.
    fn key(&self, entry: Tag) -> Tag;

    /// A function or a method has returned. A method's first argument is its receiver.
    fn call(&self, name: &str, arguments: &[Value], tags: &[Tag], result: &Value) -> Tag;

    /// `value` is used as it is, though with another `reason` something else would have been.
    fn chosen(&self, value: Tag, reason: Tag) -> Tag;

    /// `value` is assigned to a variable that outlives the running branch.
    fn assigned(&self, value: Tag) -> Tag;
}
