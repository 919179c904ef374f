//! Resources: data that a client reads by its URI.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::value::to_raw_value;

use super::completion::{Completer, Completers};
use super::signature::Argument;
use super::uri_template::UriTemplate;
use super::wrapper::{Parts, Wrapper, shared_setters};
use super::{Completion, DefinitionError, Failure, HandlerInfo, HandlerKind, ResourceOutput};
use crate::Context;
use crate::protocol::content::{ResourceBody, ResourceContents};
use crate::telemetry::Telemetry;

/// The only type that a client shows as an MCP App.
const APP_MIME_TYPE: &str = "text/html;profile=mcp-app";

/// What a resource's function gave.
pub enum Read {
    /// The resource's own body, and its media type where the author names none.
    Body(ResourceBody, &'static str),
    /// Contents that carry their own URIs.
    Contents(Vec<ResourceContents>),
}

/// A resource built at run time: the macro-free form of [`#[mcp_resource]`](crate::mcp_resource).
///
/// ```
/// use mcp_runtime::{Resource, Server};
///
/// let read = |_cx| async { "# Be kind" };
/// let rules = Resource::new("club://rules", "rules", "The club's rules.", read)
///     .mime_type("text/markdown");
/// let server = Server::builder("club", "1.0.0").resource(rules).build()?;
/// # Ok::<(), mcp_runtime::BuildError>(())
/// ```
#[must_use]
pub struct Resource {
    pub(super) parts: Parts<Read>,
    uri: String,
    mime_type: Option<String>,
    ttl: Option<Duration>,
    allow_traversal: bool,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct NoVariables {}

impl Resource {
    /// A resource at a fixed URI.
    pub fn new<F: Future<Output: ResourceOutput> + Send + 'static>(
        uri: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
        read: impl Fn(Context) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::template(uri, name, description, move |cx, NoVariables {}| read(cx))
    }

    /// A family of resources, whose URI variables are the fields of `A`.
    ///
    /// See [`#[mcp_resource]`](crate::mcp_resource) for the forms of a template.
    pub fn template<A: Argument, F: Future<Output: ResourceOutput> + Send + 'static>(
        uri_template: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
        read: impl Fn(Context, A) -> F + Send + Sync + 'static,
    ) -> Self {
        let parts = Parts::from_closure(
            HandlerKind::Resource,
            name,
            description,
            read,
            ResourceOutput::into_output,
        );
        Self::from_parts(parts, uri_template)
    }

    #[doc(hidden)]
    pub fn from_parts(parts: Parts<Read>, uri: impl Into<String>) -> Self {
        let uri = uri.into();
        Self {
            parts,
            mime_type: uri.starts_with("ui://").then(|| APP_MIME_TYPE.into()),
            uri,
            ttl: None,
            allow_traversal: false,
        }
    }

    shared_setters!();

    /// Sets the media type of the contents.
    pub fn mime_type(mut self, mime_type: impl Into<String>) -> Self {
        self.mime_type = Some(mime_type.into());
        self
    }

    /// Tells clients how long they may keep what they read.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Some(ttl);
        self
    }

    /// Lets a variable hold `..` or an absolute path, which are otherwise refused.
    pub fn allow_traversal(mut self, allow: bool) -> Self {
        self.allow_traversal = allow;
        self
    }

    /// Sets the function that suggests values for `variable`.
    pub fn complete<F: Future<Output = Vec<String>> + Send + 'static>(
        mut self,
        variable: impl Into<String>,
        complete: impl Fn(Context, Completion) -> F + Send + Sync + 'static,
    ) -> Self {
        self.parts.complete(variable, Completer::new(complete));
        self
    }

    pub(super) fn mount(self, telemetry: &Telemetry) -> Result<MountedResource, DefinitionError> {
        let (listing, wrapper) = self.parts.mount(telemetry)?;
        let template = UriTemplate::parse(&self.uri, wrapper.input.schema());
        let template = template.map_err(|problem| listing.refuse(problem))?;
        let address = match template {
            Some(_) => Address::UriTemplate(self.uri),
            None => Address::Uri(self.uri),
        };
        let definition = ResourceDefinition {
            address,
            listing,
            mime_type: self.mime_type,
        };
        Ok(MountedResource {
            definition,
            template,
            ttl: self.ttl,
            allow_traversal: self.allow_traversal,
            wrapper,
        })
    }
}

/// An entry of `resources/list` or of `resources/templates/list`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ResourceDefinition {
    #[serde(flatten)]
    address: Address,
    #[serde(flatten)]
    pub(crate) listing: HandlerInfo,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
enum Address {
    Uri(String),
    UriTemplate(String),
}

/// A resource that a server can read.
pub(crate) struct MountedResource {
    definition: ResourceDefinition,
    template: Option<UriTemplate>,
    ttl: Option<Duration>,
    allow_traversal: bool,
    wrapper: Wrapper<Read>,
}

impl MountedResource {
    /// The URI, or the template as it was written.
    pub(crate) fn uri(&self) -> &str {
        let (Address::Uri(uri) | Address::UriTemplate(uri)) = &self.definition.address;
        uri
    }

    pub(crate) fn is_template(&self) -> bool {
        self.template.is_some()
    }

    pub(crate) fn info(&self) -> &HandlerInfo {
        &self.definition.listing
    }

    pub(crate) fn record_refusal(&self, error_type: &'static str) {
        self.wrapper.record_refusal(error_type);
    }

    pub(crate) fn definition(&self) -> &ResourceDefinition {
        &self.definition
    }

    pub(crate) fn ttl(&self) -> Option<Duration> {
        self.ttl
    }

    pub(crate) fn completers(&self) -> &Completers {
        &self.wrapper.completers
    }

    /// The resource that serves `uri`: a fixed one, else the template with the most fixed text.
    pub(crate) fn find<'a>(sorted: &'a [Arc<Self>], uri: &str) -> Option<&'a Arc<Self>> {
        let at = sorted
            .binary_search_by(|resource| resource.uri().cmp(uri))
            .ok();
        at.map(|at| &sorted[at])
            .filter(|fixed| !fixed.is_template())
            .or_else(|| {
                let templates = sorted
                    .iter()
                    .filter_map(|r| Some((r, r.template.as_ref()?)));
                let matching = templates.filter(|(_, template)| template.matches(uri));
                matching
                    .max_by_key(|(_, template)| template.specificity())
                    .map(|(found, _)| found)
            })
    }

    /// Reads `uri`, which [`Self::find`] gave to this resource.
    pub(crate) async fn call(
        &self,
        cx: &Context,
        uri: &str,
    ) -> Result<Vec<ResourceContents>, Failure> {
        let variables = self.template.as_ref().map(|template| {
            let variables = template.variables(uri, self.allow_traversal);
            let variables = variables.map_err(Failure::invalid_arguments)?;
            to_raw_value(&variables).map_err(Failure::invalid_arguments)
        });
        let variables = variables
            .transpose()
            .inspect_err(|failure| self.record_refusal(failure.label))?;
        let read = self.wrapper.call(cx, variables.as_deref(), |_| false);
        let mut contents = match read.await? {
            Read::Contents(contents) => contents,
            Read::Body(body, usual_type) => {
                let mime_type = self.definition.mime_type.as_deref().unwrap_or(usual_type);
                vec![ResourceContents::new(uri, body).mime_type(mime_type)]
            }
        };
        for own in contents.iter_mut().filter(|contents| contents.uri == uri) {
            for (key, value) in &self.definition.listing.meta {
                own.meta.entry(key).or_insert_with(|| value.clone());
            }
        }
        Ok(contents)
    }
}
