//! The tree that YAML and JSON are read into, shared between threads and renders.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Str;

/// A map of [`Data`], in key order. Look a key up with `table.get(key.as_bytes())`.
pub type Table = BTreeMap<Str, Data>;

/// An immutable tree of plain data. A clone shares it, and the `_mut` methods copy on write.
#[derive(Clone, Debug, Default)]
pub enum Data {
    /// `nil`.
    #[default]
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int64`.
    Int(i64),
    /// A `float64`.
    Float(f64),
    /// A `string`.
    String(Str),
    /// A `[]interface {}`.
    List(Arc<Vec<Data>>),
    /// A `map[string]interface {}`.
    Map(Arc<Table>),
}

impl PartialEq for Data {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Int(left), Self::Int(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left == right,
            (Self::String(left), Self::String(right)) => left == right,
            // Two renders share most of their trees.
            (Self::List(left), Self::List(right)) => Arc::ptr_eq(left, right) || left == right,
            (Self::Map(left), Self::Map(right)) => Arc::ptr_eq(left, right) || left == right,
            _ => false,
        }
    }
}

impl Data {
    /// The value under `key`, if this is a map that has it.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&Data> {
        self.as_map()?.get(key.as_ref())
    }

    /// The string, if this is one.
    pub fn as_string(&self) -> Option<&Str> {
        match self {
            Self::String(string) => Some(string),
            _ => None,
        }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&[Data]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// The entries, if this is a map.
    pub fn as_map(&self) -> Option<&Table> {
        match self {
            Self::Map(table) => Some(table),
            _ => None,
        }
    }

    /// The items to change, if this is a list.
    pub fn as_list_mut(&mut self) -> Option<&mut Vec<Data>> {
        match self {
            Self::List(items) => Some(Arc::make_mut(items)),
            _ => None,
        }
    }

    /// The entries to change, if this is a map.
    pub fn as_map_mut(&mut self) -> Option<&mut Table> {
        match self {
            Self::Map(table) => Some(Arc::make_mut(table)),
            _ => None,
        }
    }
}

conversions! { Data:
    bool => Data::Bool,
    i64 => Data::Int,
    f64 => Data::Float,
    Str => Data::String,
    &str => |text: &str| Data::String(text.into()),
    String => |text: String| Data::String(text.into()),
    Vec<Data> => |items| Data::List(Arc::new(items)),
    Table => |table| Data::Map(Arc::new(table)),
}
