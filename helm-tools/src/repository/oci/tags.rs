//! A repository's tags, and the versions among them.

use std::fmt;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use helm_render::version::Version;
use reqwest::header::{HeaderMap, LINK};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use tokio::sync::OnceCell;

use super::repository::{JSON, Repository};
use super::url::is_tag;
use crate::HelmError;
use crate::blocking::by_size;
use crate::repository::cache::{Entry, Fetched, Query};
use crate::repository::index::{Text, each};
use crate::repository::select;
use crate::telemetry::{client_span, traced};

/// The largest public repositories have about a tenth as many.
const MAX_TAGS: usize = 100_000;
/// That many tags of the greatest length fit.
const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_TAG_PAGES: usize = 2000;

/// A line for each version, newest first and with `+` where the tag has `_`. Then a tab, and a
/// line for each other tag.
pub(super) struct Tags(pub(super) Bytes);

impl Tags {
    fn parts(&self) -> (&str, &str) {
        let text = std::str::from_utf8(&self.0).unwrap_or_default();
        text.split_once('\t').unwrap_or_default()
    }

    pub(super) fn versions(&self) -> impl Iterator<Item = &str> {
        self.parts().0.lines()
    }

    pub(super) fn others(&self) -> impl Iterator<Item = &str> {
        self.parts().1.lines()
    }
}

/// The tags as one call has seen them.
pub(super) struct TagLists {
    started: SystemTime,
    /// With the time when the registry last confirmed them.
    cached: OnceCell<Result<(Tags, SystemTime), HelmError>>,
    /// After the cached ones lacked what the caller asked for.
    revalidated: OnceCell<Result<(Tags, SystemTime), HelmError>>,
}

impl TagLists {
    pub(super) fn new() -> Self {
        Self {
            started: SystemTime::now(),
            cached: OnceCell::new(),
            revalidated: OnceCell::new(),
        }
    }
}

impl Repository<'_> {
    /// With `prefetch`, the tag that was the latest last time is checked in the same round trip.
    pub(super) async fn tags(&self, prefetch: bool) -> Result<&Tags, HelmError> {
        let cached = || self.cached_tags(self.shared.registry_max_age, prefetch);
        let tags = match self.tags.revalidated.get() {
            Some(tags) => tags,
            None => self.tags.cached.get_or_init(cached).await,
        };
        Ok(&tags.as_ref().map_err(HelmError::clone)?.0)
    }

    /// Asks the registry, if the tags are from before this call. Says whether they were.
    pub(super) async fn revalidate_tags(&self) -> bool {
        let tags = &self.tags;
        let is_old = matches!(tags.cached.get(), Some(Ok((_, checked))) if *checked < tags.started)
            && !self.progress.has_note(self);
        if is_old {
            let revalidate = || self.cached_tags(Duration::ZERO, false);
            tags.revalidated.get_or_init(revalidate).await;
        }
        is_old
    }

    pub(super) fn knows_tags(&self) -> bool {
        self.tags.cached.initialized()
    }

    async fn cached_tags(
        &self,
        max_age: Duration,
        prefetch: bool,
    ) -> Result<(Tags, SystemTime), HelmError> {
        let load = async |known: Option<Entry>| {
            let known = known.map(|entry| Tags(entry.body));
            let check_latest = async {
                let versions: Vec<_> = known
                    .as_ref()
                    .filter(|_| prefetch)?
                    .versions()
                    .take(100)
                    .collect();
                let tag = versions[select::version("", &versions, "").ok()?].replace('+', "_");
                self.artifact(&tag, &self.transfer()).await.ok()
            };
            let name = format!("{}/{}", self.registry, self.path);
            let span = client_span!("helm.oci.tags", &self.api, "mcp_helm.helm.oci.ref" = name);
            let (tags, _) = tokio::join!(traced(span, self.list_tags()), check_latest);
            Ok(match tags? {
                tags if known.is_some_and(|known| known.0 == tags) => Fetched::Unchanged,
                tags => Fetched::New(Entry::new(self.shared.budget.track(tags))),
            })
        };
        let query = Query {
            max_age,
            ..self.query("tags", "")
        };
        let entry = self.shared.registry_cache.get(query, load).await?;
        Ok((Tags(entry.body), entry.checked))
    }

    async fn list_tags(&self) -> Result<Vec<u8>, HelmError> {
        let transfer = self.transfer();
        let reservation = self.shared.budget.reserve();
        let mut pages = Pages::default();
        let mut url = self.endpoint("tags", "list");
        for _ in 0..MAX_TAG_PAGES {
            let read_page = async {
                let reply = self.fetch(&url, JSON, &transfer).await?;
                let next = next_page(reply.headers()).and_then(|link| reply.url().join(link).ok());
                let page = reply
                    .parse(MAX_PAGE_BYTES, 4, |body| Pages::read(&body))
                    .await?;
                Ok((page.ok_or_else(|| self.not_a_registry())?, next))
            };
            let (page, next) = reservation.receive(read_page).await.flatten()?;
            pages.add(page);
            if pages.count > MAX_TAGS {
                return Err(HelmError::TooLarge(format!(
                    "{self} is past the limit of {MAX_TAGS} tags; give an exact chart_version"
                )));
            }
            reservation.grow_to(pages.size()).await?;
            match next {
                None => return Ok(by_size(pages.size(), move || pages.sorted()).await),
                Some(next) if next != url && matches!(next.scheme(), "http" | "https") => {
                    url = next
                }
                Some(_) => break,
            }
        }
        Err(HelmError::BadReply(format!(
            "the tag list of {self} has no end within {MAX_TAG_PAGES} pages"
        )))
    }
}

/// The tags of the pages read so far.
#[derive(Default)]
struct Pages {
    lines: String,
    count: usize,
}

impl Pages {
    /// `None` if `body` is no tag list. Stops early once `count` is past [`MAX_TAGS`].
    fn read(body: &[u8]) -> Option<Self> {
        let mut page = Self::default();
        let listed = serde_json::Deserializer::from_slice(body).deserialize_map(&mut page);
        (listed.unwrap_or(false) || page.count > MAX_TAGS).then_some(page)
    }

    fn add(&mut self, page: Self) {
        self.lines += &page.lines;
        self.count += page.count;
    }

    /// The memory that it takes to keep and sort them.
    fn size(&self) -> usize {
        4 * self.lines.len() + self.count * 2 * size_of::<(Version, &str)>()
    }

    /// The text of [`Tags`].
    fn sorted(&self) -> Vec<u8> {
        let mut versions = Vec::new();
        let mut others = String::from("\t");
        for tag in self.lines.lines() {
            match version(tag) {
                Some(version) => versions.push((version, tag)),
                None => others.extend([tag, "\n"]),
            }
        }
        versions.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
        versions.dedup_by_key(|(_, tag)| *tag);
        let lines: String = versions.iter().flat_map(|(_, tag)| [tag, "\n"]).collect();
        (lines.replace('_', "+") + &others).into_bytes()
    }
}

impl<'de> Visitor<'de> for &mut Pages {
    /// Whether there is a `tags` field, which may be null.
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tag list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<bool, A::Error> {
        let mut listed = false;
        while let Some(Text(key)) = map.next_key()? {
            if key != "tags" {
                map.next_value::<IgnoredAny>()?;
                continue;
            }
            listed = true;
            map.next_value_seed(each(|Text(tag)| {
                if is_tag(&tag) {
                    self.lines.extend([&tag, "\n"]);
                }
                self.count += 1;
                self.count <= MAX_TAGS
            }))?;
        }
        Ok(listed)
    }
}

/// The version that a tag stands for. All three numbers are required, so that `2024` or `1.2` is not one.
pub(super) fn version(tag: &str) -> Option<Version> {
    let tag = Some(tag).filter(|tag| is_tag(tag))?;
    Version::parse_strict(&tag.strip_prefix('v').unwrap_or(tag).replace('_', "+")).ok()
}

fn next_page(headers: &HeaderMap) -> Option<&str> {
    let links = headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok());
    links.flat_map(|value| value.split('<')).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        (parameters.contains("next") || !parameters.contains("rel")).then_some(target)
    })
}
