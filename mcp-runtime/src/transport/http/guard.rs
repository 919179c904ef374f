//! Keeps web pages from reaching the server through a name that they control (DNS rebinding).

use http::header::{HOST, ORIGIN};
use http::request::Parts;

use super::HttpOptions;
use crate::listen::{is_loopback_host, without_port};
use crate::protocol::excerpt;

const ANY: &str = "*";

impl HttpOptions {
    /// Says why the request is forbidden, if it is.
    pub(super) fn check(&self, request: &Parts) -> Result<(), String> {
        let header = |name| {
            Some(String::from_utf8_lossy(
                request.headers.get(name)?.as_bytes(),
            ))
        };
        if let Some(origin) = header(ORIGIN)
            && !self.lists_origin(&origin)
            && !origin
                .split_once("://")
                .is_some_and(|(_, host)| is_loopback_host(host))
        {
            return Err(self.forbid("Origin", &origin));
        }
        // HTTP/2, in an author's own server, names the host in the URI.
        let host =
            header(HOST).or_else(|| request.uri.authority().map(|host| host.as_str().into()));
        let host = host.unwrap_or_default();
        let allows = |allowed: &String| {
            allowed == ANY
                || allowed.eq_ignore_ascii_case(&host)
                || allowed.eq_ignore_ascii_case(without_port(&host))
        };
        if !self.allowed_hosts.iter().any(allows) && !is_loopback_host(&host) {
            return Err(self.forbid("Host", &host));
        }
        Ok(())
    }

    fn forbid(&self, header: &str, value: &str) -> String {
        let name = header.to_lowercase();
        let remedy = match self.has_flags {
            true => format!("add it to -allowed-{name}s"),
            false => format!("add it with HttpOptions::allow_{name}"),
        };
        format!("{header} {} is not allowed; {remedy}", excerpt(value))
    }

    fn lists_origin(&self, origin: &str) -> bool {
        let allows = |allowed: &String| {
            allowed == ANY || normalize(allowed).eq_ignore_ascii_case(normalize(origin))
        };
        self.allowed_origins.iter().any(allows)
    }
}

/// An origin as a browser writes it: with no final slash, and no port that the scheme implies.
fn normalize(origin: &str) -> &str {
    let origin = origin.trim_end_matches('/');
    let is_https = origin.starts_with("https:");
    let implied = if is_https { ":443" } else { ":80" };
    origin.strip_suffix(implied).unwrap_or(origin)
}

/// Reads an entry of `-allowed-hosts`.
pub(crate) fn parse_host(text: &str) -> Result<String, &'static str> {
    let host = text.trim();
    let is_host = host.parse::<http::uri::Authority>().is_ok() && !host.contains(['@', '*']);
    (host == ANY || is_host)
        .then(|| host.to_owned())
        .ok_or("write NAME or NAME:PORT, with no scheme or path")
}

/// Reads an entry of `-allowed-origins`.
pub(crate) fn parse_origin(text: &str) -> Result<String, &'static str> {
    let origin = text.trim();
    let host = normalize(origin).split_once("://").map(|(_, host)| host);
    let is_origin = host.is_some_and(|host| host != ANY && parse_host(host).is_ok());
    (origin == ANY || is_origin)
        .then(|| origin.to_owned())
        .ok_or("write SCHEME://NAME[:PORT], with no path")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(host: &str, origin: Option<&str>) -> Result<(), String> {
        let options = HttpOptions::default()
            .allow_host("mcp.example.com")
            .allow_host("proxy:8443")
            .allow_origin("https://app.example.com:443/");
        let mut request = http::Request::builder().header(HOST, host);
        if let Some(origin) = origin {
            request = request.header(ORIGIN, origin);
        }
        options.check(&request.body(()).unwrap().into_parts().0)
    }

    #[test]
    fn hosts_must_be_loopback_or_listed() {
        for host in [
            "localhost",
            "LOCALHOST:1",
            "127.0.0.2:80",
            "[::1]",
            "[::1]:80",
            "MCP.example.com:443",
            "proxy:8443",
        ] {
            assert_eq!(check(host, None), Ok(()), "{host}");
        }
        for host in [
            "",
            "proxy",
            "proxy:1",
            "localhost.example.com",
            "127.0.0.1.example.com",
            "0.0.0.0",
            "localhost:1@x",
        ] {
            let problem = check(host, None).unwrap_err();
            assert!(problem.contains(host) && problem.contains("::allow_host"));
        }
    }

    #[test]
    fn origins_must_be_loopback_or_listed() {
        for origin in [
            "http://localhost:5173",
            "https://[::1]",
            "https://app.example.com",
        ] {
            assert_eq!(check("localhost", Some(origin)), Ok(()), "{origin}");
        }
        for origin in [
            "null",
            "http://app.example.com",
            "https://app.example.com:8",
            "http://localhost.example.com",
        ] {
            let problem = check("localhost", Some(origin)).unwrap_err();
            assert!(problem.contains(origin) && problem.contains("::allow_origin"));
        }
    }

    #[test]
    fn entries_that_could_never_match_are_refused() {
        assert!(
            parse_host("https://mcp.example.com").is_err() && parse_host("*.example.com").is_err()
        );
        assert!(
            parse_origin("app.example.com").is_err()
                && parse_origin("https://a.example.com/app").is_err()
        );
        assert!(parse_host(" [::1]:80").is_ok() && parse_origin("https://a.example.com/").is_ok());
    }
}
