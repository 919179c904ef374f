//! Helm's flags for values and for the release.

use std::io::{self, Read};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use helm_inspect::{Given, Layer, Reader};
use helm_render::chart::Chart;
use helm_render::render::Options;
use helm_render::values::UserValues;

use crate::release::ReleaseSettings;

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ValuesFlags {
    /// YAML files of values, later ones winning; - is standard input
    #[arg(short = 'f', long, value_name = "FILE", value_delimiter = ',')]
    values: Vec<String>,

    /// Set values: a=1,b.c[0]=x
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Set values, all as strings
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,

    /// Set values given as JSON: 'a={"b":1}'
    #[arg(long, value_name = "KEY=JSON")]
    set_json: Vec<String>,

    /// Set values to the contents of files: script=run.sh
    #[arg(long, value_name = "KEY=FILE")]
    set_file: Vec<String>,

    /// Set one value to a string, commas and backslashes included
    #[arg(long, value_name = "KEY=TEXT")]
    set_literal: Vec<String>,

    /// Namespace of the release [default: default]
    #[arg(short, long, env = "HELM_NAMESPACE")]
    namespace: Option<String>,

    /// Kubernetes version in .Capabilities [default: the one that Helm assumes]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,

    /// Further API versions in .Capabilities
    #[arg(short, long, value_name = "GROUP/VERSION", value_delimiter = ',')]
    api_versions: Vec<String>,

    /// Leave values.schema.json unchecked
    #[arg(long)]
    skip_schema_validation: bool,
}

impl ValuesFlags {
    fn files<'a>(&'a self, more: &'a [String]) -> impl Iterator<Item = Result<(&'a str, Vec<u8>)>> {
        let paths = self
            .values
            .iter()
            .chain(more)
            .filter(|path| !path.is_empty());
        paths.map(|path| {
            let text = read(path).with_context(|| format!("cannot read the values file {path}"))?;
            Ok((path.as_str(), text))
        })
    }

    /// Exactly what Helm makes of these flags.
    pub(crate) fn as_helm(&self, release_name: Option<&str>) -> Result<Given> {
        let mut values = UserValues::default();
        for file in self.files(&[]) {
            let (path, text) = file?;
            values
                .add_file(&text)
                .with_context(|| format!("cannot parse {path}"))?;
        }
        self.set(&mut values)?;
        let mut options = Options::default();
        self.configure(&mut options, release_name);
        Ok(Given::new(values.into_table(), options))
    }

    /// The same, but a file may also be a Flux HelmRelease or an Argo CD Application.
    pub(crate) fn given(
        &self,
        chart: &Chart,
        release_name: Option<&str>,
        more_files: &[String],
    ) -> Result<Given> {
        let mut reader = Reader::new(chart);
        for file in self.files(more_files) {
            let (path, text) = file?;
            let text = String::from_utf8(text)
                .with_context(|| format!("{path} is not UTF-8; save it as UTF-8"))?;
            reader.add(path, &Layer::Text(text))?;
        }
        reader.set(|values| self.set(values))?;
        let mut given = reader.finish();
        self.configure(&mut given.options, release_name);
        Ok(given)
    }

    /// Applies the flags in Helm's order.
    fn set(&self, values: &mut UserValues) -> Result<()> {
        for text in &self.set_json {
            values.set_json(text)?;
        }
        for text in &self.set {
            values.set(text)?;
        }
        for text in &self.set_string {
            values.set_string(text)?;
        }
        for text in &self.set_file {
            values.set_file(text, read)?;
        }
        for text in &self.set_literal {
            values.set_literal(text)?;
        }
        Ok(())
    }

    fn configure(&self, options: &mut Options, release_name: Option<&str>) {
        let settings = ReleaseSettings {
            name: release_name,
            namespace: self.namespace.as_deref(),
            kube_version: self.kube_version.as_deref(),
            api_versions: &self.api_versions,
        };
        settings.apply(options);
        options.skip_schema |= self.skip_schema_validation;
    }
}

fn read(path: &str) -> io::Result<Vec<u8>> {
    if path.trim() != "-" {
        return std::fs::read(path);
    }
    // Both sides of a diff read it.
    static INPUT: OnceLock<Vec<u8>> = OnceLock::new();
    let mut text = Vec::new();
    if INPUT.get().is_none() {
        io::stdin().read_to_end(&mut text)?;
    }
    Ok(INPUT.get_or_init(|| text).clone())
}
