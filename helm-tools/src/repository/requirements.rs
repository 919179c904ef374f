//! What a chart declares, locks and lacks: read in a worker, for the server to act on.

use std::collections::BTreeSet;
use std::sync::Arc;

use helm_render::chart::{Chart, Dependency};
use helm_render::values::data_json;
use serde::{Deserialize, Serialize};

use super::{ChartData, LoadedChart, digest, location};

pub(super) const MAX_DEPENDENCIES: usize = 256;

/// The charts that lack a dependency or may have a stale lock, each with its position in a job.
pub(crate) type Unmet = Vec<(usize, Requirements)>;

#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Requirement {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) repository: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Requirements {
    /// The chart's name and version.
    pub(super) chart: String,
    /// One more than [`MAX_DEPENDENCIES`] shows that there are too many.
    pub(super) declared: Vec<Requirement>,
    pub(super) missing: BTreeSet<String>,
    pub(super) lock: Option<Lock>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Lock {
    pub(super) entries: Vec<Requirement>,
    /// Whether it is a requirements.lock, which Helm 2 hashed in another way.
    pub(super) is_v1: bool,
    digest: String,
    /// The texts that Helm hashes.
    declared_json: String,
    locked_json: String,
}

impl Requirements {
    /// `None` if the `charts`, which `loaded` opened to, can be used as they are.
    pub(crate) fn of_each(loaded: &[LoadedChart], charts: &[Arc<Chart>]) -> Option<Unmet> {
        let pairs = loaded.iter().zip(charts).enumerate();
        let unmet = pairs.filter_map(|(at, (loaded, chart))| Some((at, Self::of(loaded, chart)?)));
        Some(Vec::from_iter(unmet)).filter(|unmet| !unmet.is_empty())
    }

    fn of(loaded: &LoadedChart, chart: &Chart) -> Option<Self> {
        if loaded.is_resolved {
            return None;
        }
        let metadata = chart.metadata();
        // Helm goes by the name alone.
        let subcharts = chart.subcharts().iter();
        let bundled = BTreeSet::from_iter(subcharts.map(|chart| &chart.metadata().name));
        let names = metadata.dependencies.iter().map(|wanted| &wanted.name);
        let missing = names.filter(|name| !bundled.contains(name));
        let missing = BTreeSet::from_iter(missing.take(MAX_DEPENDENCIES).cloned());
        // The lock of a published chart is of no concern to its user.
        if missing.is_empty() && matches!(loaded.data, ChartData::Archive(_)) {
            return None;
        }
        let requirements = Self {
            chart: format!("{} {}", metadata.name, metadata.version),
            declared: Requirement::list(&metadata.dependencies),
            missing,
            lock: Lock::of(chart),
        };
        let is_met = requirements.missing.is_empty()
            && (requirements.lock.is_none()
                || requirements.is_lock_current(|_| None) == Some(true));
        (!is_met).then_some(requirements)
    }

    /// Helm hashes the URL of a named repository, so without `url_of` that name this is unknown.
    pub(super) fn is_lock_current(&self, url_of: impl Fn(&str) -> Option<String>) -> Option<bool> {
        let lock = self.lock.as_ref()?;
        let field = |repository: &str| format!(r#""repository":{}"#, go_json(&repository));
        let mut declared = lock.declared_json.clone();
        for repository in BTreeSet::from_iter(self.declared.iter().map(|d| &d.repository)) {
            if let Some(name) = location::without_name_prefix(repository) {
                declared = declared.replace(&field(repository), &field(&url_of(name)?));
            }
        }
        let has_digest = |json: String| lock.digest == digest::sha256(json.as_bytes());
        Some(
            has_digest(format!("[{declared},{}]", lock.locked_json))
                || lock.is_v1
                    && has_digest(format!(r#"{{"dependencies":{}}}"#, lock.declared_json)),
        )
    }

    /// About how many bytes [`Self::is_lock_current`] reads.
    pub(super) fn lock_bytes(&self) -> usize {
        let bytes = |lock: &Lock| lock.declared_json.len() + lock.locked_json.len();
        self.lock.as_ref().map_or(0, bytes)
    }
}

impl Requirement {
    fn list(dependencies: &[Dependency]) -> Vec<Self> {
        let requirement = |dependency: &Dependency| Self {
            name: dependency.name.clone(),
            version: dependency.version.clone(),
            repository: dependency.repository.clone(),
        };
        let kept = dependencies.iter().take(MAX_DEPENDENCIES + 1);
        kept.map(requirement).collect()
    }
}

impl Lock {
    fn of(chart: &Chart) -> Option<Self> {
        let declared = &chart.metadata().dependencies;
        let lock = chart
            .lock()
            .filter(|_| declared.len() <= MAX_DEPENDENCIES)?;
        let json = |list: &[Dependency]| go_json(&Vec::from_iter(list.iter().map(Hashed::of)));
        Some(Self {
            entries: Requirement::list(&lock.dependencies),
            is_v1: chart.metadata().api_version == "v1",
            declared_json: json(declared),
            locked_json: json(&lock.dependencies),
            digest: lock.digest,
        })
    }
}

/// A dependency, with the fields and in the order in which Helm hashes it.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Hashed<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    version: &'a str,
    repository: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    condition: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    enabled: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    import_values: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "str::is_empty")]
    alias: &'a str,
}

impl<'a> Hashed<'a> {
    fn of(dependency: &'a Dependency) -> Self {
        Self {
            name: &dependency.name,
            version: &dependency.version,
            repository: &dependency.repository,
            condition: &dependency.condition,
            tags: &dependency.tags,
            enabled: dependency.enabled,
            import_values: dependency.import_values.iter().map(data_json).collect(),
            alias: &dependency.alias,
        }
    }
}

/// `value` as Go's `json.Marshal` writes it.
fn go_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    ['<', '>', '&'].into_iter().fold(json, |json, c| {
        json.replace(c, &format!("\\u{:04x}", c as u32))
    })
}
