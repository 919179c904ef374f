//! Suggests values for the arguments of prompts and resource templates.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{Failure, Input};
use crate::Context;

/// What the user has typed so far, given to a function named by `#[arg(complete = …)]`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Completion {
    /// The start of the argument to complete.
    pub value: String,
    /// The other arguments that already have a value.
    pub arguments: BTreeMap<String, String>,
}

type Suggest = dyn Fn(Context, Completion) -> BoxFuture<'static, Vec<String>> + Send + Sync;

#[derive(Clone)]
pub(super) struct Completer(Arc<Suggest>);

impl Completer {
    pub(super) fn new<F>(
        complete: impl Fn(Context, Completion) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Vec<String>> + Send + 'static,
    {
        Self(Arc::new(move |cx, typed| complete(cx, typed).boxed()))
    }

    fn among(choices: Vec<String>) -> Self {
        Self::new(move |_, typed| {
            let matching = choices
                .iter()
                .filter(|choice| choice.starts_with(&typed.value));
            std::future::ready(matching.cloned().collect())
        })
    }
}

/// The completers of one prompt or resource.
pub(crate) struct Completers(BTreeMap<String, Completer>);

impl Completers {
    /// An enum completes to its variants unless the author says otherwise.
    pub(super) fn new(input: &Input, written: Vec<(String, Completer)>) -> Self {
        let enums = input.properties().filter_map(|(name, property)| {
            let choices = serde_json::from_value(property.get("enum")?.clone()).ok()?;
            Some((name.clone(), Completer::among(choices)))
        });
        Self(enums.chain(written).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Suggests values for `argument`; none if it has no completer.
    pub(crate) fn complete(
        &self,
        cx: Context,
        argument: &str,
        typed: Completion,
    ) -> impl Future<Output = Result<Vec<String>, Failure>> + Send + use<> {
        let completer = self.0.get(argument).cloned();
        let suggest = async move {
            match completer {
                Some(Completer(suggest)) => suggest(cx, typed).await,
                None => Vec::new(),
            }
        };
        AssertUnwindSafe(suggest)
            .catch_unwind()
            .map(|done| done.map_err(|_| Failure::panicked()))
    }
}
