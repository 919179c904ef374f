//! The way from the top of the values to one of them.

use std::fmt::{self, Write as _};

use go_template::{Data, Str};

/// One step of a [`ValuePath`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// Into a map.
    Key(Str),
    /// Into a list.
    Index(usize),
}

/// A place in the values. It prints as `--set` takes it: `a.b[0].c`, with `\.` for a dot in a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValuePath(pub Vec<Step>);

impl Step {
    /// What `data` holds at this key or index.
    pub fn find<'a>(&self, data: &'a Data) -> Option<&'a Data> {
        match self {
            Self::Key(key) => data.get(key),
            Self::Index(index) => data.as_list()?.get(*index),
        }
    }
}

impl ValuePath {
    /// What `data` holds at this path.
    pub fn find<'a>(&self, data: &'a Data) -> Option<&'a Data> {
        self.0.iter().try_fold(data, |data, step| step.find(data))
    }

    /// This path, continued into a map.
    #[must_use]
    pub fn key(&self, key: impl Into<Str>) -> Self {
        self.then(Step::Key(key.into()))
    }

    /// This path, continued by `step`.
    #[must_use]
    pub fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl fmt::Display for ValuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Key(key) => {
                    if position > 0 {
                        f.write_char('.')?;
                    }
                    f.write_str(&key.text().replace('.', r"\."))?;
                }
            }
        }
        Ok(())
    }
}
