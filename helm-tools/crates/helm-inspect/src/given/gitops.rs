//! Reads a Flux HelmRelease or an Argo CD Application as its controller would.

use helm_render::chart::Chart;
use helm_render::values::{self, Step, UserValues};
use helm_render::version::{Constraint, Version};
use serde_json::{Map, Value as Json};
use sha2::{Digest, Sha256};

use super::{GivenError, Reader, Text};
use crate::{Finding, FindingKind, excerpt};

const FLUX: &str = "helm.toolkit.fluxcd.io/";
const ARGO: &str = "argoproj.io/";
/// Flux shortens a longer release name.
const MAX_RELEASE_NAME: usize = 53;
const EARLIER_LAYER: &str = "give those values as an earlier layer of a list";

pub(super) struct Release {
    resource: Json,
    /// The document that it was read from.
    text: Option<Text>,
}

fn string(value: &Json) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn items(value: &Json) -> &[Json] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn path(keys: &[&str]) -> Vec<Step> {
    keys.iter().map(|key| Step::Key((*key).into())).collect()
}

impl Release {
    pub(super) fn in_object(object: &Map<String, Json>) -> Option<Self> {
        let api = object.get("apiVersion")?.as_str()?;
        let is_release = match object.get("kind")?.as_str()? {
            "HelmRelease" => api.starts_with(FLUX),
            "Application" => api.starts_with(ARGO),
            _ => false,
        };
        is_release.then(|| Self {
            resource: object.clone().into(),
            text: None,
        })
    }

    /// The one release among the documents of `text`, or the one that is of `chart`.
    pub(super) fn in_text(text: &Text, chart: &Chart) -> Result<Option<Self>, GivenError> {
        if !text.yaml.contains(FLUX) && !text.yaml.contains(ARGO) {
            return Ok(None);
        }
        let mut releases = Vec::new();
        let mut lines_before = 0;
        for document in text.yaml.trim_start_matches('\u{feff}').split("\n---") {
            let table = values::read_file(document.as_bytes()).ok();
            let json = table.map(|table| values::data_json(&table.into()));
            let release = json.and_then(|json| Self::in_object(json.as_object()?));
            releases.extend(release.map(|release| Self {
                text: Some(Text {
                    name: text.name.clone(),
                    yaml: document.to_owned(),
                    lines_before,
                    root: Vec::new(),
                }),
                ..release
            }));
            lines_before += document.matches('\n').count() + 1;
        }
        let count = releases.len();
        let name = &chart.metadata().name;
        if count > 1 {
            releases.retain(|release| release.chart_name(name) == Some(name));
        }
        if count > 1 && releases.len() != 1 {
            return Err(GivenError(format!(
                "the values hold {count} releases, {} of them of the chart {name}; give only one",
                releases.len()
            )));
        }
        Ok(releases.pop())
    }

    fn is_flux(&self) -> bool {
        self.resource["kind"] == "HelmRelease"
    }

    /// What describes the chart, and the way to it. Of an Application's several sources, that is
    /// the one of the chart `name`, or else the first that has Helm's settings.
    fn source(&self, name: &str) -> (&Json, Vec<Step>) {
        let spec = &self.resource["spec"];
        if self.is_flux() {
            return (&spec["chart"]["spec"], Vec::new());
        }
        let sources = items(&spec["sources"]);
        let named = sources.iter().position(|source| source["chart"] == name);
        let with_helm = || sources.iter().position(|source| source["helm"].is_object());
        match named.or_else(with_helm) {
            Some(index) => {
                let way = [path(&["spec", "sources"]), vec![Step::Index(index)]];
                (&sources[index], way.concat())
            }
            None => (&spec["source"], path(&["spec", "source"])),
        }
    }

    /// For a chart in Git, Flux has the path to it.
    fn chart_name(&self, name: &str) -> Option<&str> {
        let chart = string(&self.source(name).0["chart"])?;
        chart.trim_end_matches('/').rsplit('/').next()
    }

    pub(super) fn apply(&self, reader: &mut Reader<'_>) -> Result<(), GivenError> {
        self.compare_chart(reader);
        if self.is_flux() {
            self.apply_flux(reader)
        } else {
            self.apply_argo(reader)
        }
    }

    fn compare_chart(&self, reader: &mut Reader<'_>) {
        let chart = reader.chart.metadata();
        let source = self.source(&chart.name).0;
        let Some(name) = self.chart_name(&chart.name) else {
            return;
        };
        let version = string(&source["version"]).or(string(&source["targetRevision"]));
        let excludes = |constraint: &&str| {
            let both = Constraint::parse(constraint)
                .ok()
                .zip(Version::parse(&chart.version).ok());
            both.is_some_and(|(constraint, version)| !constraint.matches(&version))
        };
        if name != chart.name || version.as_ref().is_some_and(excludes) {
            let asked = excerpt(&format!("{name} {}", version.unwrap_or_default()), 200);
            let message = format!(
                "the {} asks for the chart {asked}, and this answer is about {} {}",
                self.kind(),
                chart.name,
                chart.version
            );
            reader
                .notices
                .push(Finding::new(FindingKind::OtherChart, "", message));
        }
    }

    fn kind(&self) -> &str {
        self.resource["kind"].as_str().unwrap_or_default()
    }

    /// Warns if `list`, which is the resource's `field`, has items.
    fn not_applied(&self, reader: &mut Reader<'_>, field: &str, list: &Json, remedy: &str) {
        if items(list).is_empty() {
            return;
        }
        let label = |item: &Json| match (string(&item["kind"]), string(&item["name"])) {
            (Some(kind), Some(name)) => Some(format!("{kind}/{name}")),
            (_, name) => name.or(item.as_str()).map(str::to_owned),
        };
        let names = Vec::from_iter(items(list).iter().filter_map(label)).join(", ");
        let names = match names.as_str() {
            "" => String::new(),
            names => format!(" ({})", excerpt(names, 300)),
        };
        let message = format!(
            "the {}'s {field}{names} is not applied here; {remedy}",
            self.kind()
        );
        reader
            .notices
            .push(Finding::new(FindingKind::Elsewhere, "", message));
    }

    /// Applies the map `values`, which lies at `root` in the resource.
    fn add_map(
        &self,
        reader: &mut Reader<'_>,
        values: &Json,
        root: Vec<Step>,
    ) -> Result<(), GivenError> {
        match values {
            Json::Null => return Ok(()),
            Json::Object(object) => reader.values.add(values::from_json(object)),
            _ => {
                let field = values::ValuePath(root);
                return Err(GivenError(format!(
                    "the {}'s {field} must be a map",
                    self.kind()
                )));
            }
        }
        reader
            .texts
            .extend(self.text.clone().map(|text| Text { root, ..text }));
        Ok(())
    }

    fn apply_flux(&self, reader: &mut Reader<'_>) -> Result<(), GivenError> {
        let Self { resource, .. } = self;
        let spec = &resource["spec"];
        let target = string(&spec["targetNamespace"]);
        let composed = string(&resource["metadata"]["name"]).map(|name| match target {
            Some(target) => shortened(format!("{target}-{name}")),
            None => shortened(name.to_owned()),
        });
        let options = &mut reader.options;
        if let Some(name) = string(&spec["releaseName"]).map(str::to_owned).or(composed) {
            options.release_name = name;
        }
        if let Some(namespace) = target.or(string(&resource["metadata"]["namespace"])) {
            options.namespace = namespace.to_owned();
        }
        options.skip_schema |= spec["install"]["disableSchemaValidation"] == true;
        let files = &spec["chart"]["spec"]["valuesFiles"];
        self.not_applied(
            reader,
            "spec.valuesFrom",
            &spec["valuesFrom"],
            EARLIER_LAYER,
        );
        self.not_applied(reader, "spec.chart.spec.valuesFiles", files, EARLIER_LAYER);
        let remedy = "the manifests are those before any patch";
        self.not_applied(reader, "spec.postRenderers", &spec["postRenderers"], remedy);
        self.add_map(reader, &spec["values"], path(&["spec", "values"]))
    }

    fn apply_argo(&self, reader: &mut Reader<'_>) -> Result<(), GivenError> {
        let Self { resource, .. } = self;
        let (source, way) = self.source(&reader.chart.metadata().name);
        let helm = &source["helm"];
        let options = &mut reader.options;
        if let Some(name) = string(&helm["releaseName"]).or(string(&resource["metadata"]["name"])) {
            options.release_name = name.to_owned();
        }
        let destination = string(&resource["spec"]["destination"]["namespace"]);
        if let Some(namespace) = string(&helm["namespace"]).or(destination) {
            options.namespace = namespace.to_owned();
        }
        if let Some(version) = string(&helm["kubeVersion"]) {
            options.kube_version = Some(version.to_owned());
        }
        let api_versions = items(&helm["apiVersions"]).iter().filter_map(string);
        options.api_versions.extend(api_versions.map(str::to_owned));
        options.skip_schema |= helm["skipSchemaValidation"] == true;
        self.not_applied(
            reader,
            "helm.valueFiles",
            &helm["valueFiles"],
            EARLIER_LAYER,
        );
        let remedy = "give those values in a later layer";
        self.not_applied(
            reader,
            "helm.fileParameters",
            &helm["fileParameters"],
            remedy,
        );

        let way_to = |key| [way.clone(), path(&["helm", key])].concat();
        match (&helm["valuesObject"], &helm["values"]) {
            (Json::Null, Json::String(yaml)) => {
                reader.add_values(self.embedded(yaml, &way_to("values")))?
            }
            (Json::Null, Json::Null) => {}
            (Json::Null, _) => {
                let problem =
                    "the Application's helm.values must be text; for a map, use helm.valuesObject";
                return Err(GivenError(problem.to_owned()));
            }
            (object, text) => {
                if string(text).is_some() {
                    let message = "Argo CD ignores helm.values, because the Application has helm.valuesObject";
                    reader
                        .notices
                        .push(Finding::new(FindingKind::Elsewhere, "", message));
                }
                self.add_map(reader, object, way_to("valuesObject"))?;
            }
        }
        reader.set(|values| set_parameters(values, items(&helm["parameters"])))
    }

    /// The text of the block scalar at `way`, which begins on the line after its key.
    fn embedded(&self, yaml: &str, way: &[Step]) -> Text {
        let key_line = |text: &Text| {
            let outline = text.outline()?;
            let before = outline
                .text
                .get(..outline.entries[outline.find(way)?].start)?;
            Some(text.lines_before + before.matches('\n').count() + 1)
        };
        let text = self.text.as_ref();
        Text {
            name: text.map(|text| text.name.clone()).unwrap_or_default(),
            yaml: yaml.to_owned(),
            lines_before: text.and_then(key_line).unwrap_or(0),
            root: Vec::new(),
        }
    }
}

/// Argo CD passes each as `--set` or `--set-string`, with its commas escaped unless it is a list.
fn set_parameters(values: &mut UserValues, parameters: &[Json]) -> Result<(), GivenError> {
    for force_string in [false, true] {
        let is_of_this_flag =
            |parameter: &&Json| (parameter["forceString"] == true) == force_string;
        for parameter in parameters.iter().filter(is_of_this_flag) {
            let mut value = match &parameter["value"] {
                Json::String(text) => text.clone(),
                Json::Null => String::new(),
                other => other.to_string(),
            };
            if !(value.starts_with('{') && value.ends_with('}')) {
                value = value.replace("\\,", ",").replace(',', "\\,");
            }
            let line = format!("{}={value}", string(&parameter["name"]).unwrap_or_default());
            let set = match force_string {
                true => values.set_string(&line),
                false => values.set(&line),
            };
            set.map_err(|error| GivenError(format!("the Application's helm.parameters: {error}")))?;
        }
    }
    Ok(())
}

fn shortened(name: String) -> String {
    if name.len() <= MAX_RELEASE_NAME {
        return name;
    }
    let hash = Sha256::digest(&name);
    let hash = String::from_iter(hash[..6].iter().map(|byte| format!("{byte:02x}")));
    let kept = name.floor_char_boundary(MAX_RELEASE_NAME - hash.len() - 1);
    format!("{}-{hash}", &name[..kept])
}
