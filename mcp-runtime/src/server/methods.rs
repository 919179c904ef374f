//! What each request method does.

use std::sync::Arc;

use serde_json::{Value, json};

use super::catalog::List;
use super::dispatch::{Incoming, Plan};
use super::operation::{Operation, resource_not_found};
use super::{Core, Reply};
use crate::protocol::frame::{self, Empty, Members};
use crate::protocol::{Era, Method, Revision, RpcError, Session, parameter};

impl Core {
    pub(super) fn plan(self: &Arc<Self>, incoming: &mut Incoming<'_>) -> Result<Plan, RpcError> {
        let (method, params) = (incoming.method, &incoming.request.params);
        let not_found = || RpcError::method_not_found(&incoming.request.method);
        if method.only_in().is_some_and(|era| era != incoming.peer.era) || !self.offers(method) {
            return Err(not_found());
        }
        let uri = || {
            params
                .uri
                .as_deref()
                .ok_or_else(|| RpcError::invalid_params("`uri` is missing"))
        };
        match method {
            _ if method.is_operation() => return Operation::prepare(self, incoming).map(Plan::Run),
            Method::ListTools => return self.list(List::Tools, incoming),
            Method::ListPrompts => return self.list(List::Prompts, incoming),
            Method::ListResources => return self.list(List::Resources, incoming),
            Method::ListResourceTemplates => return self.list(List::Templates, incoming),
            Method::Initialize => return self.initialize(incoming),
            Method::Discover => return self.discover(incoming),
            Method::Listen => return self.listen(incoming),
            Method::Complete => return self.complete(incoming),
            Method::Ping => {}
            Method::SetLogLevel => {
                let level = parameter("level", params.level)?;
                self.sessions
                    .set_log_level(incoming.scope().ok_or_else(no_session)?, level);
            }
            Method::Subscribe => {
                let uri = uri()?;
                if self
                    .catalog
                    .read()
                    .find(Method::ReadResource, uri)
                    .is_none()
                {
                    return Err(resource_not_found(uri, Era::Legacy));
                }
                self.sessions
                    .subscribe(incoming.scope().ok_or_else(no_session)?, uri)?;
            }
            Method::Unsubscribe => {
                let (scope, uri) = (incoming.scope().ok_or_else(no_session)?, uri()?);
                self.sessions
                    .with_subscriptions(&scope, |uris| uris.remove(uri));
            }
            _ => return Err(not_found()),
        }
        Ok(Plan::Now(Reply::ok(frame::result(
            incoming.id(),
            &Empty {},
            &[],
        )?)))
    }

    /// What a result must carry in the modern era, and must not in the legacy one.
    pub(super) fn modern_members(&self, era: Era) -> Option<&Members> {
        (era == Era::Modern).then_some(&self.complete_result)
    }

    /// Whether the capability behind a method is among those announced.
    fn offers(&self, method: Method) -> bool {
        let offered = &self.offered;
        match method {
            Method::CallTool | Method::ListTools => offered.tools,
            Method::GetPrompt | Method::ListPrompts => offered.prompts,
            Method::ReadResource | Method::ListResources | Method::ListResourceTemplates => {
                offered.resources
            }
            Method::Subscribe | Method::Unsubscribe => self.changes.is_some(),
            Method::Complete => offered.completions,
            Method::SetLogLevel => self.client_logging,
            _ => true,
        }
    }

    /// The capabilities, and the instructions if there are any.
    fn description(&self) -> Value {
        let changing = |options: Value| self.changes.as_ref().map_or(json!({}), |_| options);
        let capabilities = [
            (
                Method::ListTools,
                "tools",
                changing(json!({"listChanged": true})),
            ),
            (
                Method::ListPrompts,
                "prompts",
                changing(json!({"listChanged": true})),
            ),
            (
                Method::ListResources,
                "resources",
                changing(json!({"listChanged": true, "subscribe": true})),
            ),
            (Method::Complete, "completions", json!({})),
            (Method::SetLogLevel, "logging", json!({})),
        ];
        let offered = capabilities
            .into_iter()
            .filter(|(method, ..)| self.offers(*method));
        let capabilities: Value = offered.map(|(_, name, options)| (name, options)).collect();
        let mut description = json!({"capabilities": capabilities});
        if let Some(instructions) = &self.instructions {
            description["instructions"] = instructions.as_str().into();
        }
        description
    }

    fn initialize(&self, incoming: &Incoming<'_>) -> Result<Plan, RpcError> {
        if incoming.request.params.protocol_version.is_none() {
            return Err(RpcError::invalid_params("`protocolVersion` is missing"));
        }
        let session = Session {
            nonce: incoming.arrival.connection.unwrap_or_else(rand::random),
            revision: incoming.peer.revision.unwrap_or(Revision::LATEST_LEGACY),
            capabilities: incoming.peer.capabilities,
            client: incoming.peer.client().cloned().unwrap_or_default(),
        };
        let mut result = self.description();
        result["protocolVersion"] = session.revision.as_str().into();
        result["serverInfo"] = self.identity.clone();
        Ok(Plan::Now(Reply {
            session: Some(session.to_string()),
            ..Reply::ok(frame::result(incoming.id(), &result, &[])?)
        }))
    }

    fn discover(&self, incoming: &Incoming<'_>) -> Result<Plan, RpcError> {
        let mut result = self.description();
        result["supportedVersions"] = Revision::names(self.serves_legacy).into();
        let more = [Some(&self.list_cache), Some(&self.complete_result)];
        Ok(Plan::Now(Reply::ok(frame::result(
            incoming.id(),
            &result,
            &more,
        )?)))
    }

    fn list(&self, list: List, incoming: &Incoming<'_>) -> Result<Plan, RpcError> {
        let catalog = self.catalog.read();
        let page = catalog.page(list, incoming.request.params.cursor.as_deref())?;
        let modern = self.modern_members(incoming.peer.era);
        let more = [Some(page), modern.and(Some(&self.list_cache)), modern];
        Ok(Plan::Now(Reply::ok(frame::result(
            incoming.id(),
            &Empty {},
            &more,
        )?)))
    }
}

fn no_session() -> RpcError {
    RpcError::invalid_request("this method needs the Mcp-Session-Id that `initialize` gives out")
}
