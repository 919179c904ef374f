//! The Go types that a host adds.

use std::any::Any;

use crate::{Function, Str, Value};

/// A Go struct, a pointer to one, or a named number.
///
/// An object is immutable. It may hold only values that cannot lead back to it.
pub trait Object: Any {
    /// The type as `%T` prints it, such as `time.Time` or `*semver.Version`.
    fn type_name(&self) -> &'static str;

    /// The struct's fields in their order. Templates can name the capitalised ones.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// The method of that name. Its first argument is the receiver, as `Rc<Self>`.
    fn method(&self, _name: &str) -> Option<Function> {
        None
    }

    /// What `String()` returns, if `fmt` would call it.
    fn string(&self) -> Option<Str> {
        None
    }

    /// What an action prints, if that is not `%v`: it also finds a `String()` on the pointer.
    fn printed(&self) -> Option<Str> {
        self.string()
    }

    /// What a function gets in its place. Go copies a struct that it passes, and the copy lacks
    /// the methods of the pointer.
    fn passed(&self) -> Option<Value> {
        None
    }

    /// The number behind a named number, such as `time.Duration`.
    fn underlying(&self) -> Option<Value> {
        None
    }

    /// What `encoding/json` writes in its place, where that is not the capitalised fields.
    fn json(&self) -> Option<Value> {
        self.underlying()
    }
}

impl dyn Object {
    /// The fields that templates and encoders see: the capitalised ones.
    pub fn exported_fields(&self) -> Vec<(&'static str, Value)> {
        let mut fields = self.fields();
        fields.retain(|(name, _)| name.starts_with(char::is_uppercase));
        fields
    }
}

/// The Go type of a [`List`](crate::List) or a [`Map`](crate::Map).
#[derive(Debug)]
pub struct CollectionType {
    /// The type as `%T` prints it.
    pub name: &'static str,
    /// The type of its items.
    pub element: &'static str,
    /// The method of that name. Its first argument is the receiver, as a [`Value`].
    pub method: fn(&str) -> Option<Function>,
}

impl CollectionType {
    /// The name of the item type that holds anything.
    pub const ANY_ELEMENT: &str = "interface {}";

    /// A type without methods.
    pub const fn new(name: &'static str, element: &'static str) -> Self {
        Self {
            name,
            element,
            method: |_| None,
        }
    }

    /// Whether items may be of any type.
    pub fn holds_any(&self) -> bool {
        self.element == Self::ANY_ELEMENT
    }

    /// What a missing key gives.
    pub fn zero(&self) -> Value {
        match self.element {
            "string" => Value::String(Str::new()),
            "[]uint8" => Value::bytes(Str::new()),
            _ => Value::Nil,
        }
    }
}
