//! `semverCompare`, and the version object that `semver` returns.

use std::cmp::Ordering;
use std::rc::Rc;

use go_template::{Error, Function, Functions, Object, Result, Str, Value};

use crate::version::{Constraint, Version};

pub(super) fn register(table: &mut Functions) {
    table
        .add("semver", |text: Str| parse(&text.text(), true))
        .add("semverCompare", compare);
}

fn compare(constraint: Str, version: Str) -> Result<bool> {
    let constraint = Constraint::parse(&constraint.text()).map_err(Error::new)?;
    Ok(constraint.matches(&Version::parse(&version.text()).map_err(Error::new)?))
}

fn parse(text: &str, pointer: bool) -> Result<Value> {
    Ok(Value::object(Semver {
        version: Version::parse(text).map_err(Error::new)?,
        pointer,
    }))
}

struct Semver {
    version: Version,
    /// `semver` gives a pointer, and its methods give values, which have fewer methods.
    pointer: bool,
}

impl Semver {
    fn numbers(&self) -> [u64; 3] {
        [
            self.version.major(),
            self.version.minor(),
            self.version.patch(),
        ]
    }

    fn rebuilt(
        &self,
        [major, minor, patch]: [u64; 3],
        prerelease: &str,
        metadata: &str,
    ) -> Result<Value> {
        let prefix = if self.version.original().starts_with('v') {
            "v"
        } else {
            ""
        };
        let marked = |mark: char, label: &str| {
            if label.is_empty() {
                String::new()
            } else {
                format!("{mark}{label}")
            }
        };
        parse(
            &format!(
                "{prefix}{major}.{minor}.{patch}{}{}",
                marked('-', prerelease),
                marked('+', metadata)
            ),
            false,
        )
    }

    /// The next release in the given position. The next patch of a pre-release is its release.
    fn incremented(&self, position: usize) -> Result<Value> {
        let mut numbers = self.numbers();
        let step = u64::from(position < 2 || !self.version.is_prerelease());
        numbers[position] = numbers[position]
            .checked_add(step)
            .ok_or("version increment would overflow uint64")?;
        numbers[position + 1..].fill(0);
        self.rebuilt(numbers, "", "")
    }
}

impl Object for Semver {
    fn type_name(&self) -> &'static str {
        if self.pointer {
            "*semver.Version"
        } else {
            "semver.Version"
        }
    }

    fn string(&self) -> Option<Str> {
        Some(self.version.to_string().into())
    }

    fn json(&self) -> Option<Value> {
        self.string().map(Value::String)
    }

    fn method(&self, name: &str) -> Option<Function> {
        type This = Rc<Semver>;
        let number = |position: usize| Function::new(move |this: This| this.numbers()[position]);
        let increment =
            |position: usize| Function::new(move |this: This| this.incremented(position));
        let text = |read: fn(&Version) -> &str| {
            Function::new(move |this: This| Str::from(read(&this.version)))
        };
        let test = |holds: fn(Ordering) -> bool| {
            Function::new(move |this: This, other: This| holds(this.version.cmp(&other.version)))
        };
        Some(match name {
            "Major" => number(0),
            "Minor" => number(1),
            "Patch" => number(2),
            "IncMajor" => increment(0),
            "IncMinor" => increment(1),
            "IncPatch" => increment(2),
            "Prerelease" => text(Version::prerelease),
            "Metadata" => text(Version::metadata),
            "String" => Function::new(|this: This| this.string()),
            "SetPrerelease" => Function::new(|this: This, label: Str| {
                // Read again, the text after a `+` would pass for metadata.
                if label.contains(&b'+') {
                    return Err("invalid prerelease string".into());
                }
                this.rebuilt(this.numbers(), &label.text(), this.version.metadata())
            }),
            "SetMetadata" => Function::new(|this: This, label: Str| {
                this.rebuilt(this.numbers(), this.version.prerelease(), &label.text())
            }),
            _ if !self.pointer => return None,
            "Original" => text(Version::original),
            "Compare" => {
                Function::new(|this: This, other: This| this.version.cmp(&other.version) as isize)
            }
            "Equal" => test(Ordering::is_eq),
            "LessThan" => test(Ordering::is_lt),
            "LessThanEqual" => test(Ordering::is_le),
            "GreaterThan" => test(Ordering::is_gt),
            "GreaterThanEqual" => test(Ordering::is_ge),
            _ => return None,
        })
    }
}
