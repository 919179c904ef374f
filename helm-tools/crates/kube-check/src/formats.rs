//! The forms that names and other strings must have.

use std::net::IpAddr;

use base64::Engine as _;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use crate::node::{Node, quoted};

/// Declares each format with its name in the rule tables, its test, and its description.
macro_rules! formats {
    ($($variant:ident $name:literal $test:expr, $description:literal;)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Format { $($variant),* }

        impl Format {
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub(crate) fn accepts(self, text: &str) -> bool {
                let test: fn(&str) -> bool = match self { $(Self::$variant => $test),* };
                test(text)
            }

            fn description(self) -> &'static str {
                match self { $(Self::$variant => $description),* }
            }
        }
    };
}

formats! {
    Label "label" is_label,
        "a DNS label: at most 63 lower-case letters, digits and '-', with a letter or digit at each end";
    LetterLabel "letter-label" is_letter_label,
        "a DNS label that starts with a letter: at most 63 lower-case letters, digits and '-', ending in a letter or digit";
    Kind "kind" |text| is_letter_label(&text.to_lowercase()),
        "at most 63 letters, digits and '-', starting with a letter";
    Subdomain "subdomain" is_subdomain,
        "a DNS name: at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end of each part";
    DriverName "driver-name" |text| text.len() <= 63 && is_subdomain(&text.to_lowercase()), "a DNS name of at most 63 characters";
    NamePrefix "name-prefix" |text| is_subdomain(&text.strip_suffix('-').map_or(text.to_owned(), |stem| format!("{stem}a"))),
        "a DNS name: lower-case letters, digits, '-' and '.', starting with a letter or digit";
    AbsoluteName "absolute-name" |text| is_subdomain(text.strip_suffix('.').unwrap_or(text)),
        "a DNS name, without a scheme or a port";
    SearchDomain "search-domain" |text| text == "." || is_subdomain(&text.strip_suffix('.').unwrap_or(text).replace('_', "a")),
        "a DNS name";
    Host "host" |text| is_subdomain(text.strip_prefix("*.").unwrap_or(text)),
        "a lower-case DNS name, which may start with '*.', and has no scheme, port or path";
    NotIp "not-ip" |text| ip(text).is_none(), "a DNS name rather than an IP address";
    ThreeParts "three-parts" |text| text.split('.').count() >= 3, "a name of at least three parts, as in hook.example.com";
    TwoParts "two-parts" |text| text.contains('.'), "a domain with at least one dot";
    QualifiedName "qualified-name" is_qualified_name,
        "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional prefix such as example.com/";
    AnyCaseQualifiedName "any-case-qualified-name" |text| is_qualified_name(text) || is_qualified_name(&text.to_lowercase()),
        "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, after an optional prefix such as example.com/";
    ResourceName "resource-name" is_resource_name, "a resource such as cpu, requests.memory or pods, or a name with a domain";
    LabelValue "label-value" |text| text.is_empty() || is_label_value(text),
        "a label's value: at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
    DomainPath "domain-path" |text| text.split_once('/').is_some_and(|(domain, path)| is_subdomain(domain) && !path.is_empty() && !path.contains(' ')),
        "a domain and a path, as in example.com/name";
    GroupVersion "group-version" |text| text.split_once('/').is_some_and(|(group, version)| !group.is_empty() && !version.contains('/')),
        "a group and a version, as in apps/v1";
    PortName "port-name" is_port_name,
        "a port's name: at most 15 lower-case letters, digits and single inner '-', with a letter among them (a port's number takes no quotes)";
    FileName "file-name" |text| text.len() <= 253 && is_made_of(text, b"-_.") && text != "." && !text.starts_with(".."),
        "at most 253 letters, digits, '-', '_' and '.', not starting with '..'";
    PathSegment "path-segment" |text| !matches!(text, "." | "..") && !text.contains(['/', '%']), "a name without '/' or '%'";
    RelativePath "relative-path" |text| !text.starts_with('/') && has_no_parent(text), "a relative path without '..'";
    AbsolutePath "absolute-path" |text| text.starts_with('/'), "a path that starts with '/'";
    NoParent "no-parent" has_no_parent, "a path without '..'";
    IngressPath "ingress-path" is_ingress_path, "a path that starts with '/', without '//', '.', '..' or '%2f' in it";
    JsonPath "json-path" |text| text.starts_with('.'), "a JSON path that starts with '.'";
    StrictVariable "strict-variable" |text| is_made_of(text, b"-_.") && !text.starts_with(|c: char| c.is_ascii_digit()),
        "letters, digits, '-', '_' and '.', not starting with a digit";
    Variable "variable" |text| text.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'='), "printable ASCII without '='";
    Header "header" |text| is_made_of(text, b"-"), "an HTTP header's name: letters, digits and '-'";
    Sysctl "sysctl" |text| text.split(['.', '/']).all(|part| is_dns_part(&part.replace('_', "-"))),
        "a kernel parameter, as in net.core.somaxconn";
    Percent "percent" |text| percent(text).is_some(), "a number without quotes, or a percentage such as 25%";
    Trimmed "trimmed" |text| text.trim() == text, "free of spaces at its ends";
    Ip "ip" |text| ip(text).is_some(), "an IP address";
    RoutableIp "routable-ip" |text| ip(text).is_some_and(is_routable), "an IP address that is not unspecified, loopback or link-local";
    ClusterIp "cluster-ip" |text| text == "None" || ip(text).is_some(), "an IP address, or None";
    Cidr "cidr" |text| cidr(text.trim()).is_some(), "a range of addresses, as in 10.0.0.0/8";
    HttpsUrl "https-url" |text| text.strip_prefix("https://").is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/') && !rest.contains(['?', '#'])),
        "an https:// URL without a query or a fragment";
    WebhookPath "webhook-path" |text| text.is_empty() || text == "/" || text.strip_prefix('/').is_some_and(|path| path.strip_suffix('/').unwrap_or(path).split('/').all(is_subdomain)),
        "a path that starts with '/', in lower-case letters, digits, '-' and '.'";
    Schedule "schedule" is_schedule, "a cron schedule of five fields, as in \"0 3 * * *\", or one such as @daily; a time zone goes in timeZone";
    TimeZone "time-zone" is_time_zone, "the name of a time zone, as in Europe/Berlin";
    Time "time" |text| text.contains('T') && text.parse::<jiff::Timestamp>().is_ok(), "a time such as 2006-01-02T15:04:05Z";
    Base64 "base64" |text| decode_base64(text).is_some(), "base64, with its padding";
}

impl Format {
    pub(crate) fn why_not(self, shown: &str) -> String {
        format!("{shown} must be {}", self.description())
    }

    /// Refuses a string, or a null that stands for an empty one, unless it has the format.
    pub(crate) fn check(self, node: Node<'_>) {
        if (node.data.as_string().is_some() || node.is_null()) && !self.accepts(node.text()) {
            node.refuse(self.why_not(&node.shown()));
        }
    }

    pub(crate) fn check_key(self, key: &str, value: Node<'_>) {
        if !self.accepts(key) {
            value.refuse(self.why_not(&format!("the key {}", quoted(key))));
        }
    }

    /// Refuses a string that the server could not decode.
    pub(crate) fn check_encoding(self, node: Node<'_>) {
        if !self.accepts(node.text()) {
            node.malformed(self.why_not(&node.shown()));
        }
    }
}

fn is_made_of(text: &str, others: &[u8]) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
}

fn is_dns_part(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty()
        && text.bytes().all(is_allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_part(text)
}

fn is_letter_label(text: &str) -> bool {
    is_label(text) && text.starts_with(|c: char| c.is_ascii_lowercase())
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_part)
}

fn is_label_value(text: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && is_made_of(text, b"-_.")
        && text.starts_with(is_end)
        && text.ends_with(is_end)
}

fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_label_value(name),
        None => is_label_value(text),
    }
}

fn is_resource_name(text: &str) -> bool {
    const NAMES: &str = "cpu memory storage ephemeral-storage pods services services.nodeports services.loadbalancers \
        configmaps secrets persistentvolumeclaims replicationcontrollers resourcequotas";
    let name = text
        .strip_prefix("requests.")
        .or(text.strip_prefix("limits."))
        .unwrap_or(text);
    is_qualified_name(text)
        && (name.contains('/')
            || name.starts_with("hugepages-")
            || NAMES.split(' ').any(|known| known == name))
}

fn is_port_name(text: &str) -> bool {
    text.len() <= 15
        && is_dns_part(text)
        && !text.contains("--")
        && text.contains(|c: char| c.is_ascii_lowercase())
}

fn has_no_parent(path: &str) -> bool {
    path.split('/').all(|part| part != "..")
}

fn is_ingress_path(path: &str) -> bool {
    path.starts_with('/')
        && !["//", "%2f", "%2F"].iter().any(|part| path.contains(part))
        && path.split('/').all(|part| !matches!(part, "." | ".."))
}

pub(crate) fn percent(text: &str) -> Option<f64> {
    let digits = text
        .strip_suffix('%')
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    digits?.parse().ok()
}

/// The server takes leading zeros in an IPv4 address, as Rust does not.
pub(crate) fn ip(text: &str) -> Option<IpAddr> {
    text.parse().ok().or_else(|| {
        let octets = text
            .split('.')
            .map(|part| part.parse().ok().filter(|_| !part.starts_with('+')));
        Some(
            <[u8; 4]>::try_from(octets.collect::<Option<Vec<u8>>>()?)
                .ok()?
                .into(),
        )
    })
}

fn is_routable(address: IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(address.is_unspecified() || address.is_loopback() || is_link_local)
}

/// A range's address as bits from the left, its length, and whether it is IPv4.
pub(crate) fn cidr(text: &str) -> Option<(u128, u32, bool)> {
    let (address, length) = text.split_once('/')?;
    let length = length.parse().ok()?;
    match ip(address)? {
        IpAddr::V4(address) => {
            (length <= 32).then(|| (u128::from(address.to_bits()) << 96, length, true))
        }
        IpAddr::V6(address) => (length <= 128).then(|| (address.to_bits(), length, false)),
    }
}

/// Go's decoder passes over line breaks, and does not mind stray bits at the end.
pub(crate) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    const ENGINE: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    ENGINE
        .decode(text)
        .or_else(|_| ENGINE.decode(text.replace(['\r', '\n'], "")))
        .ok()
}

fn is_time_zone(name: &str) -> bool {
    match jiff::tz::TimeZone::get(name) {
        Ok(zone) => zone.iana_name() == Some(name),
        // The server has every zone. Some systems lack the older names, or all, and cannot tell.
        Err(_) => jiff::tz::TimeZone::get("US/Eastern").is_err(),
    }
}

fn is_schedule(text: &str) -> bool {
    const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
    const DAYS: &str = "sun mon tue wed thu fri sat";
    const FIELDS: [(usize, usize, &str); 5] = [
        (0, 59, ""),
        (0, 23, ""),
        (1, 31, ""),
        (1, 12, MONTHS),
        (0, 6, DAYS),
    ];
    if let Some(name) = text.strip_prefix('@') {
        return name.starts_with("every ")
            || "yearly annually monthly weekly daily midnight hourly"
                .split(' ')
                .any(|known| known == name);
    }
    let is_field = |(field, (low, high, names)): (&str, (usize, usize, &str))| {
        let value = |word: &str| {
            let named = names
                .split_whitespace()
                .position(|name| name.eq_ignore_ascii_case(word));
            named
                .map(|at| at + low)
                .or(word.parse().ok())
                .filter(|value| (low..=high).contains(value))
        };
        field
            .split(',')
            .filter(|part| !part.is_empty())
            .all(|part| {
                let (range, step) = part.split_once('/').unwrap_or((part, "1"));
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let is_range = matches!(first, "*" | "?")
                    || value(first)
                        .zip(value(last))
                        .is_some_and(|(first, last)| first <= last);
                is_range && step.parse::<usize>().is_ok_and(|step| step > 0)
            })
    };
    text.split_whitespace().count() == FIELDS.len()
        && text.split_whitespace().zip(FIELDS).all(is_field)
}
