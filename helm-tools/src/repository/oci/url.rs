//! `oci://` URLs.
//!
//! `oci_client::Reference` cannot parse them: it takes `oci://registry/app` for an image on Docker Hub,
//! and invents the tag `latest`.

use std::fmt;

use url::Url;

use crate::HelmError;
use crate::repository::credentials::{Login, registry_host};
use crate::repository::digest;

pub(crate) struct OciUrl {
    /// The host and port, as written.
    pub(super) registry: String,
    /// Without outer slashes; empty for the registry's root.
    path: String,
    pub(super) tag: Option<String>,
    pub(super) digest: Option<String>,
    pub(super) login: Option<Login>,
}

impl OciUrl {
    pub(crate) fn new(mut url: Url) -> Result<Self, HelmError> {
        let login = Login::take_from(&mut url);
        let rest = url.path().trim_matches('/');
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| {
            (rest, Some(digest.to_owned()))
        });
        let (path, tag) = rest.split_once(':').map_or((rest, None), |(path, tag)| {
            (path, Some(tag.replace('+', "_")))
        });
        let parsed = Self {
            registry: url.authority().to_lowercase(),
            path: path.to_owned(),
            tag,
            digest,
            login,
        };
        let problem = if parsed.registry.is_empty() || url.query().is_some() {
            "must be like oci://registry.example.com/charts/app"
        } else if !is_repository(path) && (!path.is_empty() || parsed.is_pinned()) {
            "has a path that no registry accepts; use lower-case letters, digits, '.', '_' and '-'"
        } else if !parsed.tag.as_deref().is_none_or(is_tag) {
            "has a malformed tag; give a constraint in chart_version"
        } else if !parsed.digest.as_deref().is_none_or(digest::is_valid) {
            "has a malformed digest; write @sha256: and 64 hexadecimal digits"
        } else {
            return Ok(parsed);
        };
        Err(HelmError::invalid_url(problem))
    }

    /// Whether the URL itself selects a version.
    pub(crate) fn is_pinned(&self) -> bool {
        self.tag.is_some() || self.digest.is_some()
    }

    pub(crate) fn last_segment(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The root of the registry's API.
    pub(super) fn api(&self, plain_http: bool) -> Result<Url, HelmError> {
        let scheme = if plain_http { "http" } else { "https" };
        Url::parse(&format!("{scheme}://{}/v2/", registry_host(&self.registry)))
            .map_err(|error| HelmError::invalid_url(&format!("has a malformed host: {error}")))
    }

    /// The repository that this URL and a chart name most likely mean, and another that they may.
    pub(super) fn repositories(&self, name: &str) -> Result<(String, Option<String>), HelmError> {
        let beneath = format!("{}/{name}", self.path)
            .trim_start_matches('/')
            .to_owned();
        match name {
            "" if self.path.is_empty() => Err(HelmError::InvalidArguments(format!(
                "{self} names no chart, and a registry has no list of charts; add \
                 the chart's path to the URL"
            ))),
            "" => Ok((self.path.clone(), None)),
            _ if !is_repository(name) => Err(HelmError::ChartNotFound(format!(
                "no chart in a registry can be named {name:?}; use lower-case letters, \
                 digits, '.', '_' and '-'"
            ))),
            _ if name == self.last_segment() => Ok((self.path.clone(), Some(beneath))),
            _ if self.is_pinned() => Err(HelmError::ChartNotFound(format!(
                "{self} is the chart {}, not {name}; leave chart_name out",
                self.last_segment()
            ))),
            _ => Ok((beneath, None)),
        }
    }
}

impl fmt::Display for OciUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", self.registry)?;
        let path = Some(&self.path).filter(|path| !path.is_empty());
        [
            ('/', path),
            (':', self.tag.as_ref()),
            ('@', self.digest.as_ref()),
        ]
        .into_iter()
        .try_for_each(|(mark, part)| part.map_or(Ok(()), |part| write!(f, "{mark}{part}")))
    }
}

pub(super) fn is_repository(path: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    path.len() <= 255
        && path.split('/').all(|part| {
            part.starts_with(plain) && part.chars().all(|c| plain(c) || "._-".contains(c))
        })
}

pub(super) fn is_tag(tag: &str) -> bool {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    tag.len() <= 128 && tag.starts_with(word) && tag.chars().all(|c| word(c) || ".-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<OciUrl, HelmError> {
        OciUrl::new(Url::parse(text).unwrap())
    }

    #[test]
    fn a_port_is_not_a_tag() {
        let url = parsed("oci://127.0.0.1:5000/charts/app/").unwrap();
        assert!(!url.is_pinned());
        assert_eq!(url.api(true).unwrap().as_str(), "http://127.0.0.1:5000/v2/");
        assert_eq!(url.repositories("").unwrap(), ("charts/app".into(), None));
        assert_eq!(
            url.repositories("app").unwrap(),
            ("charts/app".into(), Some("charts/app/app".into()))
        );
        assert_eq!(
            parsed("oci://registry")
                .unwrap()
                .repositories("app")
                .unwrap()
                .0,
            "app"
        );
    }

    #[test]
    fn reads_a_tag_and_a_digest() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        let url = parsed(&format!("oci://u:p@docker.io/org/app:1.2.3+b7@{digest}")).unwrap();
        assert_eq!(
            url.to_string(),
            format!("oci://docker.io/org/app:1.2.3_b7@{digest}")
        );
        assert_eq!(
            url.api(false).unwrap().as_str(),
            "https://registry-1.docker.io/v2/"
        );
    }

    #[test]
    fn nothing_can_leave_the_repository_path() {
        for text in [
            "oci://h/a%2f..%2fb",
            "oci://h/App",
            "oci://h/a:b/c",
            "oci://h/a@sha256:12",
            "oci://h/a?b",
        ] {
            assert!(parsed(text).is_err(), "{text}");
        }
        for name in ["../other", "a?b", "a#b", "a/./b"] {
            assert!(
                parsed("oci://h/charts")
                    .unwrap()
                    .repositories(name)
                    .is_err(),
                "{name}"
            );
        }
    }
}
