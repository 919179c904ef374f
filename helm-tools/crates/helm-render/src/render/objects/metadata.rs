//! `.Chart`: a map of Chart.yaml under the field names of Helm's own types.

use go_template::{Map, Value};

use crate::chart::{Dependency, Maintainer, Metadata};

pub(super) fn chart(metadata: &Metadata, is_root: bool) -> Map {
    let annotations = if metadata.annotations.is_empty() {
        Map::nil(&Map::STRINGS)
    } else {
        let pairs = metadata
            .annotations
            .iter()
            .map(|(key, value)| (key, value.as_str()));
        pairs.collect::<Map>().with_type(&Map::STRINGS)
    };
    record(
        [
            ("Name", &metadata.name),
            ("Home", &metadata.home),
            ("Version", &metadata.version),
            ("Description", &metadata.description),
            ("Icon", &metadata.icon),
            ("APIVersion", &metadata.api_version),
            ("Condition", &metadata.condition),
            ("Tags", &metadata.tags),
            ("AppVersion", &metadata.app_version),
            ("KubeVersion", &metadata.kube_version),
            ("Type", &metadata.chart_type),
        ],
        [
            ("Sources", list(&metadata.sources, String::as_str)),
            ("Keywords", list(&metadata.keywords, String::as_str)),
            ("Maintainers", list(&metadata.maintainers, maintainer)),
            ("Dependencies", list(&metadata.dependencies, dependency)),
            ("Deprecated", metadata.deprecated.into()),
            ("Annotations", annotations.into()),
            ("IsRoot", is_root.into()),
        ],
    )
}

fn maintainer(maintainer: &Maintainer) -> Map {
    record(
        [
            ("Name", &maintainer.name),
            ("Email", &maintainer.email),
            ("URL", &maintainer.url),
        ],
        [],
    )
}

fn dependency(dependency: &Dependency) -> Map {
    record(
        [
            ("Name", &dependency.name),
            ("Version", &dependency.version),
            ("Repository", &dependency.repository),
            ("Condition", &dependency.condition),
            ("Alias", &dependency.alias),
        ],
        [
            ("Tags", list(&dependency.tags, String::as_str)),
            ("Enabled", dependency.enabled.into()),
            ("ImportValues", list(&dependency.import_values, Value::from)),
        ],
    )
}

fn record<const T: usize, const O: usize>(
    texts: [(&str, &String); T],
    others: [(&str, Value); O],
) -> Map {
    texts
        .into_iter()
        .map(|(name, text)| (name, text.as_str().into()))
        .chain(others)
        .collect()
}

fn list<'a, T, V: Into<Value>>(items: &'a [T], convert: impl Fn(&'a T) -> V) -> Value {
    Value::List(items.iter().map(|item| convert(item).into()).collect())
}
