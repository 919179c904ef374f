//! Lays given values over a chart's defaults, and passes globals down to subcharts.
//!
//! This works on shared, mutable maps because charts can see the sharing: a map two levels inside
//! `global` is one object for a chart and all its subcharts, so each gets the others' defaults.

use std::sync::Arc;

use go_template::{Data, Map, Result, Str, Table, Value, nest};

use super::{Instance, Step, ValuePath, ValuesError, copy};

/// What a null does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nulls {
    /// A given null removes the default, and null defaults are left out.
    Erase,
    /// A null is a value like any other, to take effect in a later step.
    Keep,
}

impl Instance {
    /// Completes `values` with the defaults of this chart and of its subcharts.
    pub(super) fn coalesce(&self, values: &Map, nulls: Nulls) -> Result<(), ValuesError> {
        self.apply_defaults(values, nulls)?;
        for subchart in &self.subcharts {
            let name = Str::from(subchart.name());
            let Some(own) = map_under(values, &name)? else {
                return Err(ValuesError::NotAMap(ValuePath::default().key(name)));
            };
            pass_globals(values, &own)?;
            subchart.coalesce(&own, nulls).map_err(|mut error| {
                if let ValuesError::NotAMap(path) = &mut error {
                    path.0.insert(0, Step::Key(name));
                }
                error
            })?;
        }
        Ok(())
    }

    fn apply_defaults(&self, values: &Map, nulls: Nulls) -> Result<()> {
        for (key, default) in Map::over(self.defaults.clone()).to_vec() {
            match (values.get(&key), default) {
                (Some(Value::Nil), _) if nulls == Nulls::Erase => drop(values.remove(&key)),
                (Some(Value::Map(given)), Value::Map(default)) => {
                    // Nulls meant for a subchart must last until its own defaults are applied.
                    let for_subchart = self.subcharts.iter().any(|chart| key == *chart.name());
                    let nulls = if for_subchart { Nulls::Keep } else { nulls };
                    if nulls == Nulls::Erase {
                        remove_nulls(&default)?;
                    }
                    fill(&given, &default, nulls)?;
                }
                (Some(_), _) => {}
                (None, Value::Nil) if nulls == Nulls::Erase => {}
                (None, default) => {
                    if let (Value::Map(default), Nulls::Erase) = (&default, nulls) {
                        remove_nulls(default)?;
                    }
                    values.insert(key, default)?;
                }
            }
        }
        Ok(())
    }

    /// A private copy of `values`, completed with defaults.
    pub(super) fn completed(&self, values: &Map) -> Result<Map, ValuesError> {
        let values = copy(values)?;
        self.coalesce(&values, Nulls::Erase)?;
        Ok(values)
    }
}

/// Gives `target` whatever it lacks of `source`, at every depth.
pub(super) fn fill(target: &Map, source: &Map, nulls: Nulls) -> Result<()> {
    // A parent's defaults hold those of its subcharts, so most maps meet themselves.
    if let (Some(target), Some(source)) = (target.frozen(), source.frozen())
        && Arc::ptr_eq(&target, &source)
        && (nulls == Nulls::Keep || !has_nulls(&target))
    {
        return Ok(());
    }
    if nulls == Nulls::Keep {
        // Helm also writes the target's nulls into the source, which matters if the source is shared.
        for (key, _) in target
            .to_vec()
            .into_iter()
            .filter(|(_, value)| value.is_nil())
        {
            source.insert(key, Value::Nil)?;
        }
    }
    for (key, value) in source.to_vec() {
        match (target.get(&key), value) {
            (None, value) => target.insert(key, value)?,
            (Some(Value::Nil), _) if nulls == Nulls::Erase => drop(target.remove(&key)),
            (Some(Value::Map(target)), Value::Map(source)) => {
                nest(|| fill(&target, &source, nulls))?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn has_nulls(table: &Table) -> bool {
    table.values().any(|data| match data {
        Data::Null => true,
        Data::Map(inner) => has_nulls(inner),
        _ => false,
    })
}

fn remove_nulls(map: &Map) -> Result<()> {
    // Looking inside a map would copy it.
    if map.frozen().is_some_and(|table| !has_nulls(&table)) {
        return Ok(());
    }
    let mut null_keys = Vec::new();
    for (key, value) in map.entries().iter() {
        match value {
            Value::Nil => null_keys.push(key.clone()),
            Value::Map(inner) if !inner.is_empty() => nest(|| remove_nulls(inner))?,
            _ => {}
        }
    }
    for key in null_keys {
        map.remove(&key);
    }
    Ok(())
}

/// The parent's globals win, except that a map and a plain value never replace each other.
fn pass_globals(parent: &Map, child: &Map) -> Result<()> {
    let global = Str::from("global");
    let inherited = match parent.get(&global) {
        None => Vec::new(),
        Some(Value::Map(map)) => map.to_vec(),
        Some(_) => return Ok(()),
    };
    let Some(own) = map_under(child, &global)? else {
        return Ok(());
    };
    for (key, value) in inherited {
        match (value, own.get(&key)) {
            (Value::Map(map), existing @ (None | Some(Value::Map(_)))) => {
                let combined: Map = map.to_vec().into_iter().collect();
                if let Some(Value::Map(existing)) = existing {
                    fill(&combined, &existing, Nulls::Keep)?;
                }
                own.insert(key, combined.into())?;
            }
            (Value::Map(_), _) | (_, Some(Value::Map(_))) => {}
            (value, _) => own.insert(key, value)?,
        }
    }
    Ok(())
}

/// The map under `key`, made if the key is absent; nothing if the key holds something else.
fn map_under(parent: &Map, key: &Str) -> Result<Option<Map>> {
    if let Some(value) = parent.get(key) {
        return Ok(value.as_map().cloned());
    }
    let map = Map::default();
    parent.insert(key.clone(), map.clone().into())?;
    Ok(Some(map))
}
