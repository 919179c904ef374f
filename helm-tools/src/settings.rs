//! The flags and environment variables that govern access to repositories.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How repositories are reached. The server and every command take the same flags.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Repositories", about = None, long_about = None)]
pub(crate) struct Settings {
    /// How long a repository's index is reused; 0 asks the repository on every call
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = mcp_runtime::parse_duration)]
    pub(crate) repo_index_max_age: Duration,

    /// How long a repository may stay silent before the request fails
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = mcp_runtime::parse_duration)]
    pub(crate) repo_timeout: Duration,

    /// Where downloads are kept; empty for nowhere [default: the user's cache folder; nowhere on a shared server]
    #[arg(
        long,
        value_name = "DIR",
        env = "MCP_HELM_CACHE_DIR",
        hide_env_values = true
    )]
    pub(crate) cache_dir: Option<OsString>,

    /// Helm's repositories.yaml, for names and logins [default: Helm's own; none on a shared server]
    #[arg(long, value_name = "FILE")]
    pub(crate) repository_config: Option<PathBuf>,

    /// Where search_charts sends its words when asked to; empty forbids that
    #[arg(
        long,
        value_name = "URL",
        env = "MCP_HELM_ARTIFACT_HUB_URL",
        hide_env_values = true,
        default_value = "https://artifacthub.io"
    )]
    pub(crate) artifact_hub_url: String,

    /// Let clients read charts and values files inside this directory
    #[arg(long, value_name = "DIR")]
    pub(crate) local_charts: Option<PathBuf>,

    /// Private hosts that a shared server may reach: names, *.suffix, addresses or CIDRs
    #[arg(long, value_name = "HOST,...")]
    pub(crate) allow_repository_hosts: Option<String>,

    /// User name for the hosts in -credential-hosts
    #[arg(long, value_name = "NAME")]
    pub(crate) username: Option<String>,

    /// File that holds the password of -username
    #[arg(long, value_name = "FILE")]
    pub(crate) password_file: Option<PathBuf>,

    /// Where -username may be sent: HOST[:PORT] for HTTPS, http://HOST[:PORT] for plain HTTP
    #[arg(long, value_name = "HOST,...")]
    pub(crate) credential_hosts: Option<String>,

    /// Send a repository's credentials to every archive URL and redirect that it names (insecure)
    #[arg(long)]
    pub(crate) pass_credentials_all: bool,

    /// Docker-style credentials for OCI registries [default: Helm's own, then Docker's]
    #[arg(long, value_name = "FILE", alias = "registry-config")]
    pub(crate) registry_credentials: Option<PathBuf>,

    /// Reach OCI registries over plain HTTP (insecure)
    #[arg(long, alias = "plain-http")]
    pub(crate) registry_plain_http: bool,

    /// Client certificate for repositories and registries, in PEM
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_cert: Option<PathBuf>,

    /// Private key of -tls-cert, in PEM
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_key: Option<PathBuf>,

    /// Certificates to trust beside the system's roots, in PEM
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_ca: Option<PathBuf>,

    /// Accept any server certificate (insecure)
    #[arg(long)]
    pub(crate) tls_insecure_skip_verify: bool,
}

/// Who can ask for charts, which decides what they may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// The user who typed the command.
    CommandLine,
    /// MCP clients on this machine.
    Local,
    /// MCP clients on other machines.
    Shared {
        /// Whether they must authenticate, or `-allow-unauthenticated` vouches for them.
        trusted: bool,
    },
}

/// A setting with which the program cannot start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct SettingsError(pub(crate) String);

impl SettingsError {
    pub(crate) fn in_file(flag: &str, path: &Path, problem: impl std::fmt::Display) -> Self {
        Self(format!("{flag} {}: {problem}", path.display()))
    }
}

/// The entries of a comma-separated flag.
pub(crate) fn entries(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
}

/// Reads a text file without the byte-order mark that some editors add.
pub(crate) fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?
        .trim_start_matches('\u{feff}')
        .to_owned())
}

/// A byte limit, with the variable that changes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ByteLimit {
    pub(crate) bytes: u64,
    pub(crate) variable: &'static str,
}

/// The limits that come from the environment.
#[derive(Debug)]
pub(crate) struct Limits {
    pub(crate) index: ByteLimit,
    pub(crate) chart: ByteLimit,
    pub(crate) oci: ByteLimit,
    pub(crate) index_cache_entries: u64,
    /// Unset means sized from the machine's memory.
    pub(crate) index_cache_bytes: Option<u64>,
    pub(crate) chart_cache_bytes: Option<u64>,
    pub(crate) disk_cache_bytes: u64,
}

impl Limits {
    pub(crate) fn read(env: impl Fn(&str) -> Option<OsString>) -> Result<Self, SettingsError> {
        let number = |variable: &str| {
            let Some(value) = env(variable) else {
                return Ok(None);
            };
            match value.to_str().and_then(|text| text.parse::<i64>().ok()) {
                Some(number) if number > 0 => Ok(Some(number.unsigned_abs())),
                _ => Err(SettingsError(format!(
                    "{variable} is {value:?}; set a positive whole number with no unit, or unset it"
                ))),
            }
        };
        let limit = |variable, default_mib: u64| {
            let bytes = number(variable)?.unwrap_or(default_mib << 20);
            Ok(ByteLimit { bytes, variable })
        };
        Ok(Self {
            index: limit("MCP_HELM_INDEX_MAX_BYTES", 128)?,
            chart: limit("MCP_HELM_CHART_MAX_BYTES", 100)?,
            oci: limit("MCP_HELM_OCI_MAX_BYTES", 128)?,
            index_cache_entries: number("MCP_HELM_REPO_CACHE_MAX_ENTRIES")?.unwrap_or(16),
            index_cache_bytes: number("MCP_HELM_REPO_CACHE_MAX_BYTES")?,
            chart_cache_bytes: number("MCP_HELM_CHART_CACHE_MAX_BYTES")?,
            disk_cache_bytes: number("MCP_HELM_DISK_CACHE_MAX_BYTES")?.unwrap_or(1 << 30),
        })
    }
}

#[cfg(test)]
impl Settings {
    pub(crate) fn parsed(flags: &[&str]) -> Self {
        use clap::{Args, FromArgMatches};
        let command = Self::augment_args(clap::Command::new("test").no_binary_name(true));
        Self::from_arg_matches(&command.get_matches_from(flags)).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unset_variables_take_their_defaults() {
        let limits = Limits::read(|_| None).unwrap();
        assert_eq!(limits.index.bytes, 134_217_728);
        assert_eq!(limits.chart.bytes, 104_857_600);
        assert_eq!(limits.oci.bytes, 134_217_728);
        assert_eq!(limits.index_cache_entries, 16);
        assert_eq!(limits.index_cache_bytes, None);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        for suffix in [
            "INDEX_MAX_BYTES",
            "CHART_MAX_BYTES",
            "OCI_MAX_BYTES",
            "REPO_CACHE_MAX_ENTRIES",
            "REPO_CACHE_MAX_BYTES",
            "CHART_CACHE_MAX_BYTES",
            "DISK_CACHE_MAX_BYTES",
        ] {
            let variable = format!("MCP_HELM_{suffix}");
            for bad in ["", "0", "-1", "32MiB", "1.5", "0x10", "9223372036854775808"] {
                let error =
                    Limits::read(|name| (name == variable).then(|| bad.into())).unwrap_err();
                assert!(error.0.starts_with(&variable), "{bad:?}: {error}");
            }
        }
    }
}
