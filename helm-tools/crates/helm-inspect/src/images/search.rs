//! Searches one resource, and keeps each image and each warning.

use std::borrow::Cow;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use go_template::{Data, Str, Table, WeakCache};

use super::Found;

const WORKLOADS: [&str; 8] = [
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
];

/// Other values leave most resources as they were.
static SEARCHED: WeakCache<Table, Arc<Search>> = WeakCache::new();

/// What one resource holds.
#[derive(Default)]
pub(super) struct Search {
    pub(super) images: Vec<(String, Found)>,
    pub(super) warnings: Vec<String>,
    /// Whether the resource is one of Kubernetes' own that run pods.
    pub(super) is_workload: bool,
}

pub(super) fn scalar(data: &Data) -> Option<Cow<'_, str>> {
    match data {
        Data::String(text) => Some(text.text()),
        Data::Int(number) => Some(number.to_string().into()),
        Data::Float(number) => Some(number.to_string().into()),
        _ => None,
    }
}

pub(super) fn field<'a>(data: &'a Data, key: &str) -> Cow<'a, str> {
    data.get(key).and_then(scalar).unwrap_or_default()
}

impl Search {
    pub(super) fn of(resource: &Data) -> Option<Arc<Self>> {
        let Data::Map(table) = resource else {
            return None;
        };
        Some(SEARCHED.get_or(table, || {
            let kind = field(resource, "kind");
            let mut search = Self {
                is_workload: WORKLOADS.contains(&&*kind),
                ..Self::default()
            };
            match &*kind {
                "ConfigMap" => search.walk(table, Found::Config),
                "Secret" => search.secret(resource),
                _ => search.walk(table, Found::Field),
            }
            Arc::new(search)
        }))
    }

    pub(super) fn warn(&mut self, message: std::fmt::Arguments) {
        self.warnings.push(message.to_string());
    }

    pub(super) fn record(&mut self, image: &str, found: Found) {
        self.images.push((image.to_owned(), found));
    }

    fn secret(&mut self, secret: &Data) {
        let table = |key| secret.get(key).and_then(Data::as_map);
        let decode = |(key, value): (&Str, &Data)| {
            let text = value.as_string()?;
            let text = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
            Some((key.clone(), text.into()))
        };
        let decoded: Table = table("data")
            .into_iter()
            .flatten()
            .filter_map(decode)
            .collect();
        for data in table("stringData").into_iter().chain([&decoded]) {
            self.walk(data, Found::Config);
        }
    }
}
