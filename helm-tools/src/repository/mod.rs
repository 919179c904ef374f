//! Finds, downloads and caches charts.

mod budget;
mod cache;
mod credentials;
mod dependencies;
mod digest;
mod folders;
mod http;
mod index;
mod loaded;
mod local;
mod location;
mod named;
mod oci;
mod one_shot;
mod outbound;
mod progress;
mod requirements;
mod search;
mod select;
mod source;

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use self::budget::Budget;
pub(crate) use self::cache::CacheStats;
use self::cache::{Cache, Disk};
use self::credentials::Credentials;
pub(crate) use self::loaded::{Archive, ChartData, LoadedChart};
use self::loaded::{Summarize, Summary};
use self::local::LocalAccess;
use self::location::HttpUrl;
pub(crate) use self::location::{Location, shown};
use self::named::NamedRepositories;
pub(crate) use self::one_shot::Fetcher;
use self::outbound::{Guard, Outbound, TlsFiles};
pub(crate) use self::progress::Progress;
pub(crate) use self::requirements::{Requirements, Unmet};
pub(crate) use self::search::{Hit, Words};
pub(crate) use self::select::MAX_VERSION_BYTES;
pub(crate) use self::source::{Release, Source};
use crate::HelmError;
use crate::paging::Pager;
use crate::settings::{Audience, Limits, Settings, SettingsError};
use crate::worker::{Outcome, Workers};

/// A look through more versions than this, or through a larger index, leaves the reactor.
pub(crate) const MANY_ITEMS: usize = 2000;
const LARGE_INDEX: usize = 256 << 10;
/// Long enough for a burst of questions about one chart, and short enough for a tag that moves.
const REGISTRY_MAX_AGE: Duration = Duration::from_secs(10);

/// What all calls share: settings, connections and caches.
pub(crate) struct Repositories {
    limits: Limits,
    index_max_age: Duration,
    /// For tag lists, and the manifest behind a tag.
    registry_max_age: Duration,
    plain_http: bool,
    hub: Option<Url>,
    local: LocalAccess,
    named: NamedRepositories,
    credentials: Credentials,
    outbound: Outbound,
    /// Covers the caches too.
    budget: Arc<Budget>,
    indexes: Cache,
    charts: Cache,
    /// Tag lists, and what is kept of manifests and configs.
    registry_cache: Cache,
    authorizations: oci::Authorizations,
    pub(crate) workers: Arc<Workers>,
}

impl Repositories {
    /// Checks every setting, and connects to nothing. Caches and downloads must fit in `memory`.
    pub(crate) fn new(
        settings: &Settings,
        audience: Audience,
        memory: u64,
        workers: Arc<Workers>,
    ) -> Result<Self, SettingsError> {
        let limits = Limits::read(|name| std::env::var_os(name))?;
        let credentials = Credentials::new(settings, audience)?;
        let named = NamedRepositories::new(settings, audience)?;
        let hub = search::hub_endpoint(settings)?;
        let shared = matches!(audience, Audience::Shared { .. });
        let mut trusted = Vec::from_iter(credentials.named_hosts().chain(hub.clone()));
        if shared {
            trusted.extend(named.hosts());
        }
        let guard = Guard::new(shared, settings.allow_repository_hosts.as_deref(), trusted)?;

        let automatic = (memory / 4).min(256 << 20);
        let [index_bytes, chart_bytes] = [limits.index_cache_bytes, limits.chart_cache_bytes]
            .map(|set| set.unwrap_or(automatic));
        // A cache that is set larger takes nothing from the downloads.
        let beyond = index_bytes.saturating_sub(automatic) + chart_bytes.saturating_sub(automatic);
        let budget = Budget::new(memory.saturating_add(beyond));
        let cache_dir = match &settings.cache_dir {
            Some(dir) => Some(dir.into()).filter(|_| !dir.is_empty()),
            None => folders::cache().filter(|_| !shared),
        };
        if audience != Audience::CommandLine {
            tracing::info!(
                mode = if limits.index_cache_bytes.is_some() {
                    "explicit"
                } else {
                    "automatic"
                },
                index_budget_bytes = index_bytes,
                index_max_entries = limits.index_cache_entries,
                chart_budget_bytes = chart_bytes,
                cache_dir = cache_dir.as_ref().map(|dir| dir.display().to_string()),
                "cache budgets"
            );
        }
        let disk = cache_dir.map(|dir| {
            // A process must not read from the disk what its own flags would not let it fetch.
            let tls = TlsFiles::from_flags(settings).fingerprint();
            let addresses = shared.then(|| format!("{guard:?}"));
            let profile = format!("{} {tls} {addresses:?}", credentials.fingerprint());
            Arc::new(Disk::new(
                &dir,
                limits.disk_cache_bytes,
                profile,
                Arc::clone(&budget),
            ))
        });
        Ok(Self {
            index_max_age: settings.repo_index_max_age,
            registry_max_age: match audience {
                // A script that pushes a chart and then checks it must see what it pushed.
                Audience::CommandLine => Duration::ZERO,
                _ => settings.repo_index_max_age.min(REGISTRY_MAX_AGE),
            },
            plain_http: settings.registry_plain_http,
            local: LocalAccess::new(settings, audience)?,
            outbound: Outbound::new(settings, guard)?,
            indexes: Cache::new(
                limits.index_cache_entries,
                index_bytes,
                &budget,
                disk.clone(),
            ),
            charts: Cache::new(u64::MAX, chart_bytes, &budget, disk.clone()),
            registry_cache: Cache::new(u64::MAX, automatic / 8, &budget, disk),
            authorizations: oci::Authorizations::new(),
            hub,
            named,
            budget,
            workers,
            credentials,
            limits,
        })
    }

    /// Reads `repository_url`: a URL, a path, or the name of one of Helm's repositories.
    pub(crate) fn locate(&self, text: &str) -> Result<Location, HelmError> {
        let text = text.trim();
        if text.len() > location::MAX_BYTES {
            return Err(HelmError::invalid_url(&format!(
                "is past the limit of {} bytes",
                location::MAX_BYTES
            )));
        }
        match location::file_path(text) {
            Some(path) => Ok(Location::Local(path)),
            None if !text.contains("://") && self.local.is_path(text) => {
                Ok(Location::Local(text.into()))
            }
            None => self.locate_remote(text),
        }
    }

    /// The same, but never a path.
    fn locate_remote(&self, text: &str) -> Result<Location, HelmError> {
        if text.contains("://") {
            return Ok(match Location::parse(text)? {
                Location::Http(url) => Location::Http(self.named.complete(url, false)),
                Location::Archive(url) => Location::Archive(self.named.complete(url, true)),
                other => other,
            });
        }
        let text = location::without_name_prefix(text).unwrap_or(text);
        let (name, chart) = text.split_once('/').unwrap_or((text, ""));
        let mut url = self.named.by_name(name)?;
        url.chart = chart.to_owned();
        Ok(Location::Http(url))
    }

    /// The texts of a caller's `values_files`.
    pub(crate) async fn values_files(&self, paths: &[String]) -> Result<Vec<String>, HelmError> {
        self.local.values_files(paths).await
    }

    async fn summary(&self, mut chart: LoadedChart) -> Result<Summary, HelmError> {
        chart.is_resolved = true;
        let charts = [chart];
        let job = self.workers.run(&Summarize, &charts, Pager::new(0));
        match job.await? {
            Outcome::Finished(finished) => Ok(finished.output),
            Outcome::Unmet(_) => Err(HelmError::crashed("it gave no summary")),
        }
    }

    pub(crate) fn cache_stats(&self) -> [(&'static str, Arc<CacheStats>); 2] {
        [
            ("index", Arc::clone(&self.indexes.stats)),
            ("chart", Arc::clone(&self.charts.stats)),
        ]
    }
}
