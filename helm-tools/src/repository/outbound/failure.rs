//! Tells upstream failures apart. No message quotes a body or a secret part of a URL.

use std::error::Error;
use std::io;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use url::Url;

use super::retry_after;
use crate::HelmError;
use crate::repository::location::shown;

pub(super) fn from_status(
    status: StatusCode,
    headers: &HeaderMap,
    url: &Url,
    consulted: impl FnOnce() -> String,
) -> HelmError {
    let url = shown(url);
    match status.as_u16() {
        404 | 410 => HelmError::NotFound(format!("{url} was not found (HTTP {status})")),
        401 | 403 => HelmError::Unauthorized(format!(
            "unauthorized: {url} answered HTTP {status}. Credentials consulted: {}",
            consulted()
        )),
        429 => {
            let when = retry_after(headers).map_or("later".into(), |wait| {
                format!("in {} s", wait.as_secs().max(1))
            });
            HelmError::RateLimited(format!(
                "rate limited: {url} answered HTTP {status}; try again {when}"
            ))
        }
        _ => HelmError::BadReply(format!("{url} answered HTTP {status}")),
    }
}

pub(super) fn from_transport(error: &reqwest::Error, url: &Url) -> HelmError {
    if let Some(refusal) = causes(error).find_map(|cause| cause.downcast_ref::<HelmError>()) {
        return refusal.clone();
    }
    let url = shown(url);
    if let Some(tls) = causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        let remedy = match tls {
            rustls::Error::InvalidCertificate(_) | rustls::Error::General(_) => {
                "for a private CA, give -tls-ca"
            }
            rustls::Error::AlertReceived(_) => {
                "if it requires a client certificate, give -tls-cert and -tls-key"
            }
            _ => {
                "if it speaks plain HTTP, write http://, or give \
                 -registry-plain-http for a registry"
            }
        };
        return HelmError::Tls(format!("TLS with {url} failed: {tls}; {remedy}"));
    }
    if error.is_timeout() && !error.is_connect() {
        return HelmError::UpstreamTimeout(format!(
            "{url} timed out; try again, or raise -repo-timeout"
        ));
    }
    let through = if error.proxy_url().is_some() {
        " through the proxy"
    } else {
        ""
    };
    HelmError::Unreachable(format!(
        "{url} is unreachable{through}: {}",
        root_cause(error)
    ))
}

/// The outer errors repeat the URL in full, so only the innermost is shown.
pub(super) fn root_cause(error: &reqwest::Error) -> String {
    causes(error)
        .last()
        .map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

/// `io::Error::source` passes over the error that it wraps.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| {
        match cause.downcast_ref::<io::Error>() {
            Some(io) => io.get_ref().map(|inner| inner as _),
            None => cause.source(),
        }
    })
}
