//! Finds a provider's metadata, and fetches its keys.

use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use http_body_util::{BodyExt, Limited};
use reqwest::{Certificate, Client, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::listen::is_loopback_host;

/// For the discovery and the keys together.
const FETCH_TIME: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

pub(super) struct Issuer {
    /// As it was configured.
    pub(super) name: String,
    url: Url,
    authorities: Vec<Certificate>,
}

/// What a provider publishes.
#[derive(PartialEq)]
pub(super) struct Published {
    /// The `iss` of its tokens.
    pub(super) issuer: String,
    pub(super) keys: Vec<Value>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct Jwks {
    keys: Vec<Value>,
}

impl Issuer {
    pub(super) fn new(name: String, url: Url, authorities: Vec<Certificate>) -> Self {
        Self {
            name,
            url,
            authorities,
        }
    }

    pub(super) async fn fetch(&self) -> anyhow::Result<Published> {
        let fetch = async {
            let client = self.client()?;
            let Metadata { issuer, jwks_uri } = self.discover(&client).await?;
            let url = Url::parse(&jwks_uri).context("its `jwks_uri` is not a URL")?;
            ensure!(
                may_serve_keys(&self.url, &url),
                "its `jwks_uri` {url} is not HTTPS"
            );
            let Jwks { keys } = get(&client, url).await?;
            Ok(Published { issuer, keys })
        };
        let in_time = tokio::time::timeout(FETCH_TIME, fetch).await;
        in_time.map_err(|_| anyhow!("it did not answer within {FETCH_TIME:?}"))?
    }

    /// Follows no redirect, which could lead away from HTTPS.
    fn client(&self) -> reqwest::Result<Client> {
        let mut client = Client::builder()
            .user_agent(concat!("mcp-runtime/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .tls_certs_merge(self.authorities.clone());
        if is_loopback(&self.url) {
            client = client.no_proxy();
        }
        client.build()
    }

    async fn discover(&self, client: &Client) -> anyhow::Result<Metadata> {
        let mut problems = Vec::new();
        for url in metadata_urls(&self.url) {
            match get::<Metadata>(client, url.clone()).await {
                // Auth0's final slash is easy to leave out, and the URLs asked are the same.
                Ok(found)
                    if found.issuer.trim_end_matches('/') == self.name.trim_end_matches('/') =>
                {
                    return Ok(found);
                }
                Ok(found) => problems.push(format!("{url} is for the issuer {}", found.issuer)),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        bail!("it has no usable metadata: {}", problems.join("; "))
    }
}

fn may_serve_keys(issuer: &Url, keys: &Url) -> bool {
    keys.scheme() == "https" || is_loopback(keys) && is_loopback(issuer)
}

/// The places of RFC 8414 and of OpenID Connect, in the order that MCP gives.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    paths.dedup();
    let at = |path: &String| {
        let mut url = issuer.clone();
        url.set_path(path);
        url
    };
    paths.iter().map(at).collect()
}

async fn get<T: DeserializeOwned>(client: &Client, url: Url) -> anyhow::Result<T> {
    let response = client.get(url.clone()).send().await?;
    let status = response.status();
    ensure!(status.is_success(), "{url} answered {status}");
    let body = Limited::new(reqwest::Body::from(response), MAX_DOCUMENT_BYTES).collect();
    let body = body.await.map_err(|error| anyhow!("{url}: {error}"))?;
    serde_json::from_slice(&body.to_bytes()).with_context(|| url.to_string())
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback_host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_over_https_unless_both_are_on_loopback() {
        for (issuer, keys, allowed) in [
            ("https://a.example", "https://b.example/keys", true),
            ("https://a.example", "http://a.example/keys", false),
            ("https://a.example", "http://127.0.0.1/keys", false),
            ("http://localhost", "http://[::1]/keys", true),
            ("http://localhost", "http://localhost.example/keys", false),
        ] {
            let [issuer, keys] = [issuer, keys].map(|url| Url::parse(url).unwrap());
            assert_eq!(may_serve_keys(&issuer, &keys), allowed, "{keys}");
        }
    }
}
