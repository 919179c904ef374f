//! Why a chart could not be loaded.

use std::io;
use std::path::PathBuf;

use super::ignore::{MAX_IGNORE_BYTES, MAX_IGNORE_RULES};
use super::limits::{MAX_CHART_BYTES, MAX_FILES};
use crate::yaml;

/// A chart that cannot be loaded. Each message holds its reason, which is therefore no `source`.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The bytes are no gzip stream.
    #[error("not a chart archive: expected a gzipped tar file, as `helm package` writes")]
    NotAnArchive,
    /// The archive is cut short or corrupt.
    #[error("the chart archive is damaged: {0}")]
    Damaged(io::Error),
    /// An entry of the archive does not lie in the chart's directory.
    #[error("the chart archive holds {0:?}, which is outside the chart's directory")]
    IllegalPath(String),
    /// A path, or what a symbolic link points to, is outside the directory that may be read.
    #[error("{} resolves outside the directory of local charts", .0.display())]
    OutsideRoot(PathBuf),
    /// A file or directory cannot be read.
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable {
        /// The file or directory.
        path: PathBuf,
        /// The system's reason.
        reason: io::Error,
    },
    /// The chart and its subcharts together are over the size limit.
    #[error("the unpacked chart is larger than the limit of {} MiB", MAX_CHART_BYTES >> 20)]
    ChartTooLarge,
    /// The chart and its subcharts together hold too many entries.
    #[error("the chart holds more than the limit of {MAX_FILES} files")]
    TooManyFiles,
    /// Subcharts or directories are nested too deeply.
    #[error("subcharts or directories are nested deeper than the limit of {0} levels")]
    TooDeep(usize),
    /// .helmignore is too large.
    #[error(".helmignore is over the limit of {MAX_IGNORE_RULES} rules or {} KiB", MAX_IGNORE_BYTES >> 10)]
    TooManyRules,
    /// There is no Chart.yaml.
    #[error("Chart.yaml file is missing")]
    MissingMetadata,
    /// One of the chart's YAML files is faulty.
    #[error("cannot load {file}: {reason}")]
    Yaml {
        /// The file's name.
        file: &'static str,
        /// What is wrong with it.
        reason: yaml::Error,
    },
    /// The metadata, a lock file or .helmignore breaks one of Helm's rules.
    #[error("validation: {0}")]
    Invalid(String),
    /// A subchart cannot be loaded.
    #[error("error unpacking subchart {name} in {parent}: {reason}")]
    Subchart {
        /// Its entry in the parent's charts/ directory.
        name: String,
        /// The parent's name.
        parent: String,
        /// What is wrong with it.
        reason: Box<LoadError>,
    },
}
