//! The parameters that all tools that render have in common.

use std::borrow::Cow;

use helm_inspect::{Given, GivenError, Layer, Reader};
use helm_render::chart::Chart;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::Helm;
use crate::HelmError;
use crate::release::ReleaseSettings;

/// A caller's values: text, an object, or a list of these.
#[derive(Serialize, Deserialize)]
pub(super) struct ValuesInput(pub(super) Layer);

impl JsonSchema for ValuesInput {
    fn schema_name() -> Cow<'static, str> {
        "Values".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array"}]})
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct ReleaseArgs {
    /// Local files, applied before values.
    values_files: Option<Vec<String>>,
    release_name: Option<String>,
    namespace: Option<String>,
    /// The cluster's, such as 1.33.
    kube_version: Option<String>,
    /// Extra APIs, such as monitoring.coreos.com/v1.
    api_versions: Option<Vec<String>>,
}

/// [`ReleaseArgs`] with their files read.
#[derive(Serialize, Deserialize)]
pub(super) struct Release {
    args: ReleaseArgs,
    files: Vec<String>,
}

impl Helm {
    pub(super) async fn release(&self, args: ReleaseArgs) -> Result<Release, HelmError> {
        let paths = args.values_files.as_deref().unwrap_or_default();
        let files = self.repositories.values_files(paths).await?;
        Ok(Release { args, files })
    }
}

impl Release {
    /// Reads `values` for `chart`.
    pub(super) fn given(
        &self,
        values: Option<&ValuesInput>,
        chart: &Chart,
    ) -> Result<Given, GivenError> {
        Ok(self.finish(self.reader(values, chart)?))
    }

    pub(super) fn finish(&self, reader: Reader<'_>) -> Given {
        let mut given = reader.finish();
        let args = &self.args;
        let settings = ReleaseSettings {
            name: args.release_name.as_deref().filter(|name| !name.is_empty()),
            namespace: args.namespace.as_deref(),
            kube_version: args.kube_version.as_deref(),
            api_versions: args.api_versions.as_deref().unwrap_or_default(),
        };
        settings.apply(&mut given.options);
        given
    }

    /// A reader that has the files, and then `values`.
    pub(super) fn reader<'a>(
        &self,
        values: Option<&ValuesInput>,
        chart: &'a Chart,
    ) -> Result<Reader<'a>, GivenError> {
        let mut reader = Reader::new(chart);
        for (path, text) in self.args.values_files.iter().flatten().zip(&self.files) {
            reader.add(path, &Layer::Text(text.clone()))?;
        }
        if let Some(ValuesInput(layer)) = values {
            reader.add("", layer)?;
        }
        Ok(reader)
    }
}

/// Models often send an empty text for a parameter that they mean to leave out.
pub(super) fn non_empty(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

impl From<GivenError> for HelmError {
    fn from(error: GivenError) -> Self {
        Self::InvalidValues(error.to_string())
    }
}
