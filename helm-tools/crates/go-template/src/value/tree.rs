//! Operations on a value and everything inside it.

use base64::Engine;

use super::{Entries, ReadLog};
use crate::{Budget, Data, List, Map, Result, Table, Value, meter};

/// `data` as a value whose maps are copied when first used.
pub(super) fn lazily(data: &Data, log: Option<ReadLog>) -> Value {
    match data {
        Data::Null => Value::Nil,
        Data::Bool(truth) => Value::Bool(*truth),
        Data::Int(number) => Value::Int64(*number),
        Data::Float(number) => Value::Float(*number),
        Data::String(string) => Value::String(string.clone()),
        Data::List(items) => meter::with_stack(|| {
            Value::List(items.iter().map(|item| lazily(item, log.clone())).collect())
        }),
        Data::Map(table) => Value::Map(Map::over(table.clone(), log)),
    }
}

/// Copies the whole tree at once, so that all of it counts against the budget.
impl From<&Data> for Value {
    fn from(data: &Data) -> Self {
        meter::with_stack(|| match data {
            Data::List(items) => Self::List(items.iter().map(Self::from).collect()),
            Data::Map(table) => Self::Map(
                table
                    .iter()
                    .map(|(key, item)| (key.clone(), item))
                    .collect(),
            ),
            scalar => lazily(scalar, None),
        })
    }
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        Self::from(&data)
    }
}

impl Value {
    /// A copy that shares no map with this value. Reads of the copy count as reads of the original.
    pub fn deep_copy(&self, budget: &Budget) -> Result<Self> {
        match self {
            Self::List(list) if !list.is_nil() => budget.nest(|| {
                let items = list.iter().map(|item| item.deep_copy(budget));
                Ok(List::new(list.go_type(), items.collect::<Result<_>>()?).into())
            }),
            Self::Map(map) if !map.is_nil() => budget.nest(|| {
                if let Some(table) = map.frozen() {
                    return Ok(Map::over(table, map.log()).with_type(map.go_type()).into());
                }
                let mut entries: Entries = map.thawed().borrow().clone();
                for value in entries.values_mut() {
                    *value = value.deep_copy(budget)?;
                }
                Ok(Map::logged(map.go_type(), entries, map.log()).into())
            }),
            other => Ok(other.clone()),
        }
    }

    /// The value as `encoding/json` sees it: nil maps and slices are null, a `[]byte` is base64,
    /// and a struct is a map. Floats stay as they are, even those that JSON cannot spell.
    pub fn to_data(&self, budget: &Budget) -> Result<Data> {
        self.freeze(budget, &mut 0)
    }

    fn freeze(&self, budget: &Budget, built: &mut usize) -> Result<Data> {
        // `Data` does not count itself, and a value that holds one list twice over unfolds.
        *built += if matches!(self, Self::Map(_)) {
            640
        } else {
            64
        };
        budget.reserve(*built)?;
        budget.steps(1)?;
        Ok(match self {
            Self::Nil => Data::Null,
            Self::Bool(truth) => Data::Bool(*truth),
            Self::Int(number) | Self::Int64(number) => Data::Int(*number),
            Self::Uint(number) => {
                i64::try_from(*number).map_or(Data::Float(*number as f64), Data::Int)
            }
            Self::Byte(number) => Data::Int((*number).into()),
            Self::Float(number) => Data::Float(*number),
            Self::Complex(..) => return Err("json: unsupported type: complex128".into()),
            Self::String(string) => Data::String(string.clone()),
            Self::Bytes(bytes) => base64::prelude::BASE64_STANDARD
                .encode(bytes.as_bytes())
                .into(),
            Self::List(list) if list.is_nil() => Data::Null,
            Self::List(list) => budget
                .nest(|| {
                    list.iter()
                        .map(|item| item.freeze(budget, built))
                        .collect::<Result<Vec<_>>>()
                })?
                .into(),
            Self::Map(map) if map.is_nil() => Data::Null,
            Self::Map(map) => match map.frozen() {
                Some(table) => {
                    map.note_whole();
                    Data::Map(table)
                }
                None => budget.nest(|| {
                    let mut table = Table::new();
                    for (key, value) in map.entries().iter() {
                        budget.scan(key.len())?;
                        table.insert(key.clone(), value.freeze(budget, built)?);
                    }
                    Result::<Data>::Ok(table.into())
                })?,
            },
            Self::Object(object) => {
                let exported = || Self::Map(object.exported_fields().into_iter().collect());
                object
                    .json()
                    .unwrap_or_else(exported)
                    .freeze(budget, built)?
            }
        })
    }
}
