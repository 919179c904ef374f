//! Charts in OCI registries.

mod artifact;
mod auth;
mod details;
mod repository;
mod tags;
mod url;

use tokio::sync::OnceCell;

pub(super) use self::auth::Authorizations;
use self::repository::{Look, Repository};
pub(crate) use self::url::OciUrl;
use super::cache::is_outage;
use super::{ChartData, LoadedChart, Progress, Repositories, select};
use crate::HelmError;

/// How many tags are tried, from the newest down, when images share a repository with a chart.
const MAX_IMAGE_TAGS: usize = 8;

/// One call's view of a chart in a registry.
pub(super) struct OciSource<'a> {
    shared: &'a Repositories,
    url: &'a OciUrl,
    given_name: &'a str,
    progress: &'a Progress,
    /// Those that the URL and the name may mean, the likelier first.
    repositories: OnceCell<Vec<Repository<'a>>>,
}

/// A repository's versions, less those that turned out to be images.
struct Selection<'s> {
    repository: &'s Repository<'s>,
    versions: Vec<&'s str>,
    selected: Option<&'s str>,
}

impl<'a> OciSource<'a> {
    pub(super) fn new(
        shared: &'a Repositories,
        url: &'a OciUrl,
        given_name: &'a str,
        progress: &'a Progress,
    ) -> Self {
        Self {
            shared,
            url,
            given_name,
            progress,
            repositories: OnceCell::new(),
        }
    }

    pub(super) fn name(&self) -> &str {
        if self.given_name.is_empty() {
            self.url.last_segment()
        } else {
            self.given_name
        }
    }

    pub(super) async fn versions(&self) -> Result<Vec<&str>, HelmError> {
        Ok(self.select(None).await?.versions)
    }

    pub(super) async fn load(&self, wanted: &str) -> Result<LoadedChart, HelmError> {
        let only = |archive, wanted| LoadedChart::only(ChartData::Archive(archive), "", wanted);
        let wanted_tag = wanted.replace('+', "_");
        let pin = self.url.digest.as_ref().or(self.url.tag.as_ref());
        let exact = Some(&wanted_tag).filter(|tag| tags::version(tag).is_some());
        // An exact version needs no list of tags, unless this call has one and can tell that it is absent.
        let listed = self
            .repositories()
            .await?
            .iter()
            .any(Repository::knows_tags);
        if let Some(target) = pin.or(exact.filter(|_| !listed)) {
            match self
                .first_repository(|repository| repository.pull(target))
                .await
            {
                Ok(archive) if pin.is_some() => return Ok(only(archive, wanted)),
                Ok(archive) => {
                    return Ok(LoadedChart::listed(archive, &wanted_tag.replace('_', "+")));
                }
                // The tags will tell a missing chart from a missing version, and may spell the version with a `v`.
                Err(HelmError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if self.url.digest.is_some() {
            self.select(None).await?;
            return Err(HelmError::VersionNotFound(format!(
                "{} was not found; the chart has no such digest",
                self.url
            )));
        }
        let selector = pin.map_or_else(|| wanted.to_owned(), |tag| tag.replace('_', "+"));
        let selection = self.select(Some(&selector)).await?;
        let version = selection.selected;
        let tag = version.map_or(wanted_tag, |version| version.replace('+', "_"));
        let archive = selection.repository.pull(&tag).await?;
        Ok(match version {
            _ if pin.is_some() => only(archive, wanted),
            Some(version) => LoadedChart::listed(archive, version),
            None => only(archive, ""),
        })
    }

    async fn repositories(&self) -> Result<&[Repository<'a>], HelmError> {
        let open = || async {
            let (likelier, other) = self.url.repositories(self.given_name)?;
            let api = self.url.api(self.shared.plain_http)?;
            let lookup = self
                .shared
                .credentials
                .for_registry(&api, self.url.login.as_ref())
                .await;
            let open =
                |path| Repository::new(self.shared, self.progress, self.url, path, lookup.clone());
            [likelier]
                .into_iter()
                .chain(other)
                .map(open)
                .collect::<Result<_, _>>()
        };
        Ok(self.repositories.get_or_try_init(open).await?)
    }

    /// Tries each repository. If none has the chart, the first says why.
    async fn first_repository<'s, T, F>(
        &'s self,
        attempt: impl Fn(&'s Repository<'s>) -> F,
    ) -> Result<T, HelmError>
    where
        F: Future<Output = Result<T, HelmError>>,
    {
        let mut first = None;
        for repository in self.repositories().await? {
            match Box::pin(attempt(repository)).await {
                Err(
                    error @ (HelmError::NotFound(_)
                    | HelmError::Unauthorized(_)
                    | HelmError::NotAChart(_)),
                ) => {
                    first.get_or_insert(error);
                }
                outcome => return outcome,
            }
        }
        Err(first.unwrap_or_else(|| HelmError::NotFound(self.url.to_string())))
    }

    /// Finds the version that `wanted` selects, or with `None` only makes sure that there is a chart.
    async fn select(&self, wanted: Option<&str>) -> Result<Selection<'_>, HelmError> {
        let select = |repository| async move {
            match self.select_in(repository, wanted).await {
                // What the cached tags lack may have been pushed since.
                Err(HelmError::VersionNotFound(_) | HelmError::NotFound(_))
                    if Box::pin(repository.revalidate_tags()).await =>
                {
                    Box::pin(self.select_in(repository, wanted)).await
                }
                outcome => outcome,
            }
        };
        match self.first_repository(select).await {
            Err(HelmError::NotFound(_)) => Err(self.unknown_chart().await?),
            outcome => outcome,
        }
    }

    async fn select_in<'s>(
        &self,
        repository: &'s Repository<'s>,
        wanted: Option<&str>,
    ) -> Result<Selection<'s>, HelmError> {
        let tags = repository.tags(wanted.is_none()).await?;
        let mut versions: Vec<_> = tags.versions().collect();
        let transfer = repository.transfer();
        // Any tag can be asked for by name, but `latest` means the latest version if there is one.
        let named = tags
            .others()
            .find(|tag| wanted.is_some_and(|wanted| wanted.replace('+', "_") == *tag));
        if versions.is_empty() || named.is_some_and(|tag| tag != "latest") {
            let tag = named
                .or(tags.others().next())
                .ok_or_else(|| HelmError::NotFound(repository.to_string()))?;
            repository
                .manifest(tag, Look::Everywhere, &transfer)
                .await?;
            if let (Some(wanted), None) = (wanted, named) {
                select::version(self.name(), &[], wanted)?;
            }
            return Ok(Selection {
                repository,
                versions,
                selected: None,
            });
        }
        let mut image: Option<HelmError> = None;
        for _ in 0..MAX_IMAGE_TAGS {
            let position = match select::version(self.name(), &versions, wanted.unwrap_or_default())
            {
                Ok(position) => position,
                Err(_) if wanted.is_none() && !versions.is_empty() => 0,
                Err(error) => return Err(image.unwrap_or(error)),
            };
            let version = versions[position];
            let look = if wanted == Some(version) {
                Look::Everywhere
            } else {
                Look::WhereLikely
            };
            match repository
                .manifest(&version.replace('+', "_"), look, &transfer)
                .await
            {
                Err(error @ HelmError::NotAChart(_)) => {
                    image.get_or_insert(error);
                    versions.remove(position);
                    // Some projects tag their images v1.2.3 and their charts 1.2.3. Helm lists no tag with a `v`.
                    if version.starts_with('v')
                        && versions.iter().any(|other| !other.starts_with('v'))
                    {
                        versions.retain(|other| !other.starts_with('v'));
                    }
                    continue;
                }
                Err(error) if is_outage(&error) && wanted.is_none() => {
                    let note = format!(
                        "the tag {version} of {repository} could not be checked to be a chart: {error}"
                    );
                    self.progress.note(repository, note);
                }
                // A tag can outlive its manifest. The others are still worth listing, and a pull reports it.
                Ok(_) | Err(HelmError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
            return Ok(Selection {
                repository,
                versions,
                selected: Some(version),
            });
        }
        Err(HelmError::NotAChart(format!(
            "{repository} is not a chart: its {MAX_IMAGE_TAGS} newest versions are container images or \
             other artifacts. If older tags hold a chart, give chart_version"
        )))
    }

    async fn unknown_chart(&self) -> Result<HelmError, HelmError> {
        let repository = &self.repositories().await?[0];
        let advice = match repository.catalog().await.filter(|paths| !paths.is_empty()) {
            Some(paths) => {
                let nearest =
                    select::nearest_names(&repository.path, paths.iter().map(String::as_str));
                format!("the nearest are {nearest}")
            }
            None => "check the path".to_owned(),
        };
        Ok(HelmError::ChartNotFound(format!(
            "the chart {repository} was not found (an OCI URL names one chart, or the folder that \
             holds chart_name); {advice}"
        )))
    }
}
