//! Works out who sent a message and in which era, and whether the server will hear it.

use super::sessions::Scope;
use super::{Caller, Core};
use crate::protocol::headers::{self, Headers};
use crate::protocol::{
    Capabilities, ClientInfo, Era, Method, Request, Revision, RpcError, Session,
};

/// The way by which a message came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transport {
    Stdio,
    #[cfg(feature = "http")]
    StreamableHttp,
    #[cfg(feature = "http")]
    Sse,
    /// The `call` command and the test client.
    InProcess,
}

/// What a transport knows of a message beyond its bytes.
pub(crate) struct Arrival<'a> {
    pub(crate) transport: Transport,
    /// The id that the reply to `initialize` gave out.
    pub(crate) session_id: Option<&'a str>,
    /// Identifies a connection that carries all of one client's messages.
    pub(crate) connection: Option<u128>,
    pub(crate) caller: Option<&'a Caller>,
    /// Only Streamable HTTP has headers that the protocol reads.
    pub(crate) headers: Option<&'a dyn Headers>,
}

/// A request that is turned away before its method is looked at, with the HTTP status for it.
pub(crate) struct Refusal(pub(crate) RpcError, pub(crate) u16);

impl From<RpcError> for Refusal {
    fn from(error: RpcError) -> Self {
        Self(error, 400)
    }
}

impl<'a> Arrival<'a> {
    pub(super) fn session(&self) -> Option<Session<'a>> {
        self.session_id.and_then(Session::parse)
    }

    pub(super) fn scope(&self, session: Option<&Session<'_>>) -> Option<Scope> {
        Some(Scope {
            nonce: self.connection.or(session.map(|session| session.nonce))?,
            caller: self.caller.cloned(),
        })
    }

    pub(super) fn version_header(&self) -> Result<Option<&'a str>, RpcError> {
        let header = |all: &'a dyn Headers| all.single(headers::PROTOCOL_VERSION);
        self.headers.map_or(Ok(None), header)
    }

    /// The revision that the header names, if the server knows it.
    pub(super) fn header_revision(&self) -> Option<Revision> {
        Revision::parse(self.version_header().ok()??)
    }

    /// Checks what a legacy request carries outside its body.
    pub(super) fn admit_legacy(&self, has_session: bool) -> Result<(), Refusal> {
        if let Some(unknown) = self
            .version_header()?
            .filter(|named| Revision::parse(named).is_none())
        {
            return Err(RpcError::unsupported_version(unknown, &Revision::names(true)).into());
        }
        if self.session_id.is_some() && !has_session {
            let problem =
                "this server did not give out that Mcp-Session-Id; send `initialize` again";
            return Err(Refusal(RpcError::invalid_request(problem), 404));
        }
        Ok(())
    }
}

/// The sender of one message, as far as it says.
pub(crate) struct Peer<'a> {
    pub(crate) era: Era,
    /// `None` if it names none, or one that the server does not know.
    pub(crate) revision: Option<Revision>,
    pub(crate) capabilities: Capabilities,
    /// The legacy session in which the message was sent.
    pub(crate) session: Option<Session<'a>>,
    introduced: Option<&'a ClientInfo<'a>>,
}

impl<'a> Peer<'a> {
    pub(super) fn identify(
        method: Method,
        request: &'a Request<'a>,
        arrival: &Arrival<'a>,
    ) -> Self {
        let (params, meta) = (&request.params, &request.params.meta);
        let in_header = arrival.header_revision();
        // A modern client's cancellation has no mark of its era but the lack of a session.
        let modern_cancellation = method == Method::Cancelled
            && arrival.connection.is_some()
            && arrival.session_id.is_none();
        if meta.protocol_version.is_some()
            || in_header.is_some_and(|revision| revision.era() == Era::Modern)
            || method.only_in() == Some(Era::Modern)
            || modern_cancellation
        {
            let named = meta.protocol_version.as_deref();
            return Self {
                era: Era::Modern,
                revision: named.map_or(in_header, Revision::parse),
                capabilities: meta.capabilities.unwrap_or_default(),
                session: None,
                introduced: meta.client_info.as_ref(),
            };
        }
        if method == Method::Initialize {
            let wanted = params.protocol_version.as_deref().and_then(Revision::parse);
            let agreed = wanted.filter(|revision| revision.era() == Era::Legacy);
            return Self {
                era: Era::Legacy,
                revision: agreed.or(Some(Revision::LATEST_LEGACY)),
                capabilities: params.capabilities.unwrap_or_default(),
                session: None,
                introduced: params.client_info.as_ref(),
            };
        }
        let session = arrival.session();
        Self {
            era: Era::Legacy,
            revision: session
                .as_ref()
                .map(|session| session.revision)
                .or(in_header),
            capabilities: session
                .as_ref()
                .map(|session| session.capabilities)
                .unwrap_or_default(),
            session,
            introduced: None,
        }
    }

    /// The client's name and version, in either era.
    pub(crate) fn client(&self) -> Option<&ClientInfo<'a>> {
        self.introduced
            .or(self.session.as_ref().map(|session| &session.client))
    }

    pub(super) fn admit(
        &self,
        core: &Core,
        method: Method,
        request: &Request<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), Refusal> {
        match self.era {
            Era::Modern if request.id.is_none() => Ok(()),
            Era::Modern => Ok(self.admit_modern(core, method, request, arrival)?),
            Era::Legacy if !core.serves_legacy => {
                let requested = request.params.protocol_version.as_deref();
                let spoken = self.revision.unwrap_or(Revision::ASSUMED).as_str();
                let offered = Revision::names(false);
                Err(RpcError::unsupported_version(requested.unwrap_or(spoken), &offered).into())
            }
            // A stale session id must not keep a client from opening a new session.
            Era::Legacy => {
                arrival.admit_legacy(self.session.is_some() || method == Method::Initialize)
            }
        }
    }

    fn admit_modern(
        &self,
        core: &Core,
        method: Method,
        request: &Request<'_>,
        arrival: &Arrival<'_>,
    ) -> Result<(), RpcError> {
        let (params, meta) = (&request.params, &request.params.meta);
        let missing = |key| {
            RpcError::invalid_params(format!(
                "`params._meta` must have io.modelcontextprotocol/{key}"
            ))
        };
        let version = meta.protocol_version.as_deref();
        let version = version.ok_or_else(|| missing("protocolVersion"))?;
        if arrival.headers.is_some() {
            headers::expect(
                headers::PROTOCOL_VERSION,
                arrival.version_header()?,
                version,
            )?;
        }
        if self
            .revision
            .is_none_or(|revision| revision.era() == Era::Legacy)
        {
            // Offering a legacy revision to one who just named it here would make it loop.
            let offered = Revision::names(core.serves_legacy && self.revision.is_none());
            return Err(RpcError::unsupported_version(version, &offered));
        }
        if meta.capabilities.is_none() {
            return Err(missing("clientCapabilities"));
        }
        let Some(all) = arrival.headers else {
            return Ok(());
        };
        headers::expect(
            headers::METHOD,
            all.single(headers::METHOD)?,
            &request.method,
        )?;
        match params.target(method) {
            Some(target) => {
                let named = headers::decoded(all, headers::NAME)?;
                headers::expect(headers::NAME, named.as_deref(), target)
            }
            None => Ok(()),
        }
    }
}
