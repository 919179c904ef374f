//! The distribution API of one repository in a registry: manifests and blobs.
//!
//! Docker Hub counts each GET of a manifest as a pull, and no HEAD. So a cached tag is checked
//! with a HEAD, and whatever has a digest is fetched once.

use std::collections::{HashMap, VecDeque};
use std::fmt;

use oci_client::Reference;
use oci_client::errors::{OciEnvelope, OciErrorCode};
use parking_lot::Mutex;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::OciUrl;
use super::artifact::{Artifact, MAX_MANIFESTS, Manifest};
use super::tags::TagLists;
use super::url::is_repository;
use crate::HelmError;
use crate::repository::cache::{Entry, Fetched, Query};
use crate::repository::credentials::{Login, LoginLookup};
use crate::repository::outbound::{JSON_GROWTH, MAX_JSON_BYTES, Reply, Transfer};
use crate::repository::{Archive, Progress, Repositories, digest};
use crate::telemetry::{client_span, traced};

/// Image manifests too: a registry answers 404 for a type that was not asked for, which would mislead.
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
pub(super) const JSON: &str = "application/json";

/// How far to look for a chart in an image index.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    Everywhere,
    /// Leaves out manifests for one platform. For a tag that nobody named, they are not worth a pull.
    WhereLikely,
}

/// One call's view of a repository. It asks for the tags, and about each tag, once.
pub(super) struct Repository<'a> {
    pub(super) shared: &'a Repositories,
    pub(super) progress: &'a Progress,
    pub(super) registry: &'a str,
    pub(super) api: Url,
    pub(super) path: String,
    pub(super) lookup: LoginLookup,
    /// Held while a token is fetched, so that concurrent requests share it.
    pub(super) authenticating: tokio::sync::Mutex<()>,
    pub(super) tags: TagLists,
    artifacts: Mutex<HashMap<String, Result<Artifact, HelmError>>>,
}

impl fmt::Display for Repository<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}/{}", self.registry, self.path)
    }
}

impl<'a> Repository<'a> {
    pub(super) fn new(
        shared: &'a Repositories,
        progress: &'a Progress,
        url: &'a OciUrl,
        path: String,
        lookup: LoginLookup,
    ) -> Result<Self, HelmError> {
        Ok(Self {
            shared,
            progress,
            registry: &url.registry,
            api: url.api(shared.plain_http)?,
            path,
            lookup,
            authenticating: tokio::sync::Mutex::new(()),
            tags: TagLists::new(),
            artifacts: Mutex::default(),
        })
    }

    /// Starts an operation. All its replies share `MCP_HELM_OCI_MAX_BYTES`.
    pub(super) fn transfer(&self) -> Transfer<'a> {
        let mut transfer =
            Transfer::new(self.shared.limits.oci, &self.shared.budget, self.progress);
        transfer.counts_discarded = true;
        transfer
    }

    pub(super) fn cache_key(&self, what: &str, target: &str) -> String {
        let resource = format_args!("{}{} {what} {target}", self.api, self.path);
        Login::cache_key(self.lookup.login.as_ref(), resource)
    }

    pub(super) fn query(&self, what: &str, target: &str) -> Query<'_> {
        Query {
            key: self.cache_key(what, target),
            max_age: self.shared.registry_max_age,
            subject: self,
            progress: self.progress,
        }
    }

    /// The full name of a tag or a digest.
    pub(super) fn reference(&self, target: &str) -> Reference {
        let with = if target.contains(':') {
            Reference::with_digest
        } else {
            Reference::with_tag
        };
        with(
            self.registry.to_owned(),
            self.path.clone(),
            target.to_owned(),
        )
    }

    pub(super) fn endpoint(&self, kind: &str, target: &str) -> Url {
        let mut url = self.api.clone();
        url.set_path(&format!("/v2/{}/{kind}/{target}", self.path));
        url
    }

    pub(super) async fn fetch<'t>(
        &self,
        url: &Url,
        accept: &'static str,
        transfer: &'t Transfer<'t>,
    ) -> Result<Reply<'t>, HelmError> {
        let reply = self.request(Method::GET, url, accept, transfer).await?;
        if reply.status() == StatusCode::OK {
            return Ok(reply);
        }
        let failure = reply.failure(String::new);
        // Some registries call a path of the wrong depth a bad request.
        if reply.status() == StatusCode::BAD_REQUEST
            && let Some(OciEnvelope { errors }) = reply.json().await?
            && errors.iter().any(|error| {
                matches!(
                    error.code,
                    OciErrorCode::NameInvalid | OciErrorCode::NameUnknown
                )
            })
        {
            return Err(HelmError::NotFound(failure.to_string()));
        }
        Err(failure)
    }

    /// The chart at `target`, which is a valid tag or digest. As in Helm, it may lie in an index.
    pub(super) async fn manifest(
        &self,
        target: &str,
        look: Look,
        transfer: &Transfer<'_>,
    ) -> Result<Manifest, HelmError> {
        let mut pending = VecDeque::from([target.to_owned()]);
        for _ in 0..MAX_MANIFESTS {
            let Some(target) = pending.pop_front() else {
                break;
            };
            match self.artifact(&target, transfer).await? {
                Artifact::Chart(manifest) => return Ok(manifest),
                Artifact::Index { likely, unlikely } => {
                    pending.extend(likely);
                    pending.extend(unlikely.into_iter().filter(|_| look == Look::Everywhere));
                }
                Artifact::Other => {}
            }
        }
        Err(HelmError::NotAChart(format!(
            "oci://{} is not a chart: it is a container image or another kind of artifact",
            self.reference(target)
        )))
    }

    pub(super) fn knows(&self, target: &str) -> bool {
        self.artifacts.lock().contains_key(target)
    }

    pub(super) async fn artifact(
        &self,
        target: &str,
        transfer: &Transfer<'_>,
    ) -> Result<Artifact, HelmError> {
        if let Some(known) = self.artifacts.lock().get(target) {
            return known.clone();
        }
        let load = |known| self.fetch_artifact(target, known, transfer);
        let entry = self
            .shared
            .registry_cache
            .get(self.query("manifest", target), load)
            .await;
        let artifact = entry.and_then(|entry| {
            serde_json::from_slice(&entry.body).map_err(|_| self.not_a_registry())
        });
        // A failure with no retries may be tried again with them.
        if artifact.is_ok() || transfer.max_retries > 0 {
            self.artifacts
                .lock()
                .insert(target.to_owned(), artifact.clone());
        }
        artifact
    }

    async fn fetch_artifact(
        &self,
        target: &str,
        known: Option<Entry>,
        transfer: &Transfer<'_>,
    ) -> Result<Fetched, HelmError> {
        let url = self.endpoint("manifests", target);
        if let Some(known) = &known {
            let reply = self
                .request(Method::HEAD, &url, MANIFESTS, transfer)
                .await?;
            let current = reply.headers().get("docker-content-digest");
            match reply.status() {
                StatusCode::OK if current.is_some_and(|digest| *digest == known.digest) => {
                    return Ok(Fetched::Unchanged);
                }
                _ if reply.is_transient() => return Err(reply.failure(String::new)),
                // The tag has moved or gone, or this registry says too little to a HEAD.
                _ => {}
            }
        }
        let pinned = Some(target.to_owned()).filter(|target| digest::is_valid(target));
        let read = move |body: Vec<u8>| {
            let intact = pinned.is_none_or(|pinned| digest::matches(&pinned, &body));
            intact.then(|| (Artifact::read(&body), digest::sha256(&body)))
        };
        let reply = self.fetch(&url, MANIFESTS, transfer).await?;
        let (artifact, digest) = reply
            .parse(MAX_JSON_BYTES, JSON_GROWTH, read)
            .await?
            .ok_or_else(|| self.mismatch(target))?;
        if known.is_some_and(|known| known.digest == digest) {
            return Ok(Fetched::Unchanged);
        }
        let mut entry = self.entry(&artifact.ok_or_else(|| self.not_a_registry())?);
        if !digest::is_valid(target) {
            self.shared
                .registry_cache
                .put(&self.cache_key("manifest", &digest), entry.clone())
                .await;
            entry.immutable = false;
            entry.digest = digest;
        }
        Ok(Fetched::New(entry))
    }

    pub(super) fn entry(&self, value: &impl serde::Serialize) -> Entry {
        Entry::immutable(
            self.shared
                .budget
                .track(serde_json::to_vec(value).unwrap_or_default()),
        )
    }

    pub(super) async fn blob<'t>(
        &self,
        digest: &str,
        transfer: &'t Transfer<'t>,
    ) -> Result<Reply<'t>, HelmError> {
        if !digest::is_valid(digest) {
            return Err(HelmError::BadReply(format!(
                "a manifest of {self} has a malformed digest"
            )));
        }
        self.fetch(&self.endpoint("blobs", digest), "*/*", transfer)
            .await
    }

    pub(super) async fn pull(&self, target: &str) -> Result<Archive, HelmError> {
        let transfer = self.transfer();
        let pull = async {
            let digest = self
                .manifest(target, Look::Everywhere, &transfer)
                .await?
                .archive;
            let download = |_| async {
                let entry = self
                    .blob(&digest, &transfer)
                    .await?
                    .archive(digest.clone())
                    .await?;
                if entry.immutable {
                    Ok(Fetched::New(entry))
                } else {
                    Err(self.mismatch(&digest))
                }
            };
            let entry = self
                .shared
                .charts
                .get(self.query("archive", &digest), download)
                .await?;
            Ok(Archive::new(entry, self.to_string()))
        };
        let span = client_span!("helm.oci.pull", &self.api, "mcp_helm.helm.oci.ref" = %self.reference(target));
        traced(span, Box::pin(pull)).await
    }

    /// The registry's repositories, if it shows them to anyone. They serve as suggestions only.
    pub(super) async fn catalog(&self) -> Option<Vec<String>> {
        #[derive(Deserialize)]
        struct Catalog {
            repositories: Vec<String>,
        }
        let url = self.api.join("_catalog?n=1000").ok()?;
        let transfer = self.transfer();
        let reply = self
            .send(Method::GET, &url, JSON, None, &transfer)
            .await
            .ok()?;
        let paths = reply
            .json::<Catalog>()
            .await
            .ok()??
            .repositories
            .into_iter();
        Some(
            paths
                .take(1000)
                .filter(|path| is_repository(path))
                .collect(),
        )
    }

    pub(super) fn mismatch(&self, digest: &str) -> HelmError {
        HelmError::DigestMismatch(format!(
            "what the registry sent for oci://{} does not match that digest, and was discarded",
            self.reference(digest)
        ))
    }

    pub(super) fn not_a_registry(&self) -> HelmError {
        HelmError::NotARepository(format!(
            "{} is not an OCI registry; for a repository with an index.yaml, write https://",
            self.registry
        ))
    }
}
