//! Streams of change notifications: `subscriptions/listen`, and a legacy session's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::context::Particulars;
use super::dispatch::{Incoming, Plan};
use super::peer::Refusal;
use super::sessions::{Uris, check_size};
use super::{Arrival, Context, Core, Exchange};
use crate::protocol::{RpcError, frame, parameter};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Clone, Debug)]
pub(super) enum Change {
    Tools,
    Prompts,
    Resources,
    Resource(Arc<str>),
}

impl Change {
    fn notification(&self, mut params: Value) -> Vec<u8> {
        let method = match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources => "notifications/resources/list_changed",
            Self::Resource(uri) => {
                params["uri"] = (**uri).into();
                "notifications/resources/updated"
            }
        };
        frame::notification(method, &params)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources_list_changed: bool,
    #[serde(skip_serializing_if = "Uris::is_empty")]
    resource_subscriptions: Uris,
}

impl Filter {
    fn passes(&self, change: &Change) -> bool {
        match change {
            Change::Tools => self.tools_list_changed,
            Change::Prompts => self.prompts_list_changed,
            Change::Resources => self.resources_list_changed,
            Change::Resource(uri) => self.resource_subscriptions.contains(uri),
        }
    }
}

impl Core {
    pub(super) fn listen(self: &Arc<Self>, incoming: &Incoming<'_>) -> Result<Plan, RpcError> {
        let wanted: Filter = parameter("notifications", incoming.request.params.notifications)?;
        check_size(&wanted.resource_subscriptions)?;
        let changes = self.changes.as_ref().map(|changes| changes.subscribe());
        let filter = changes.as_ref().map(|_| wanted).unwrap_or_default();
        let cx = incoming.context(self, &self.streams)?;
        let (core, stream) = (Arc::clone(self), cx.clone());
        let work = async move {
            let tagged = json!({"_meta": {SUBSCRIPTION_ID: stream.id()}});
            let mut params = tagged.clone();
            params["notifications"] = json!(filter);
            stream.send(frame::notification(
                "notifications/subscriptions/acknowledged",
                &params,
            ));
            let deliver = |change: &Change| {
                if filter.passes(change) {
                    stream.send(change.notification(tagged.clone()));
                }
            };
            core.relay(changes, || filter.resource_subscriptions.clone(), deliver)
                .await;
            let mut result = tagged;
            result["resultType"] = "complete".into();
            Ok(frame::result(stream.id(), &result, &[])?.into())
        };
        Ok(Plan::Await(cx, Box::pin(work)))
    }

    /// Opens a legacy session's stream of changes, in place of any that it had: a message must not
    /// go out on two.
    pub(crate) fn legacy_stream(
        self: &Arc<Self>,
        arrival: &Arrival<'_>,
    ) -> Result<Exchange, Refusal> {
        let session = arrival.session();
        arrival.admit_legacy(session.is_some())?;
        let scope = arrival.scope(session.as_ref());
        // With no id of its own, the stream is listed under `null`, which no request can have.
        if let Some(scope) = scope.clone() {
            self.sessions.cancel(scope, RawValue::NULL);
        }
        let cx = Context::new(Particulars {
            scope: scope.clone(),
            _slot: Some(self.streams.take().map_err(|error| Refusal(error, 503))?),
            ..Particulars::default()
        });
        let changes = self.changes.as_ref().map(|changes| changes.subscribe());
        let (core, stream) = (Arc::clone(self), cx.clone());
        Ok(Exchange::new(Arc::clone(self), cx, async move {
            let (sessions, scope) = (&core.sessions, scope.as_ref());
            let is_watched =
                |uri| sessions.with_subscriptions(scope?, |uris| uris.contains::<Arc<str>>(&uri));
            let deliver = |change: &Change| match change {
                Change::Resource(uri) if is_watched(Arc::clone(uri)) != Some(true) => {}
                _ => stream.send(change.notification(json!({}))),
            };
            let watched = || sessions.with_subscriptions(scope?, |uris| uris.clone());
            core.relay(changes, || watched().unwrap_or_default(), deliver)
                .await;
            None
        }))
    }

    /// Frees what is kept for a legacy session whose client says that it is done.
    #[cfg(feature = "http")]
    pub(crate) fn end_session(&self, arrival: &Arrival<'_>) {
        if let Some(scope) = arrival.scope(arrival.session().as_ref()) {
            self.sessions.forget(&scope);
            self.sessions.cancel(scope, RawValue::NULL);
        }
    }

    /// Whether the sender of a request with no body can be a legacy client.
    #[cfg(feature = "http")]
    pub(crate) fn may_be_legacy(&self, arrival: &Arrival<'_>) -> bool {
        let legacy = |revision: crate::protocol::Revision| revision.era() == crate::Era::Legacy;
        self.serves_legacy && arrival.header_revision().is_none_or(legacy)
    }

    /// Passes on changes until the server drains. A listener that fell behind hears that every
    /// list and each of `watched` changed.
    async fn relay(
        &self,
        changes: Option<Receiver<Change>>,
        watched: impl Fn() -> Uris,
        deliver: impl Fn(&Change),
    ) {
        let relay = async {
            let Some(mut changes) = changes else {
                return std::future::pending().await;
            };
            loop {
                match changes.recv().await {
                    Ok(change) => deliver(&change),
                    Err(RecvError::Lagged(_)) => {
                        let lists = [Change::Tools, Change::Prompts, Change::Resources];
                        let resources = watched().into_iter().map(Change::Resource);
                        lists
                            .into_iter()
                            .chain(resources)
                            .for_each(|change| deliver(&change));
                    }
                    Err(RecvError::Closed) => return,
                }
            }
        };
        self.draining.run_until_cancelled(relay).await;
    }
}
