//! Reads a chart's files from the file system.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::ignore::IgnoreRules;
use super::limits::{MAX_CHART_BYTES, MAX_DIRECTORY_DEPTH, Usage};
use super::{File, LoadError, archive};

/// What lies at a chart's path.
#[derive(PartialEq)]
pub(super) enum Content {
    Archive(Vec<u8>),
    Directory(Vec<File>),
}

impl Content {
    pub(super) fn files(&self, usage: &mut Usage) -> Result<Vec<File>, LoadError> {
        match self {
            Self::Archive(bytes) => archive::read(bytes, usage),
            Self::Directory(files) => Ok(files.clone()),
        }
    }
}

/// Reads the chart directory or archive at `path`. With a `root`, `path` and every link
/// that is followed must resolve inside it.
pub(super) fn read(
    path: &Path,
    root: Option<&Path>,
    usage: &mut Usage,
) -> Result<Content, LoadError> {
    let root = root
        .map(|root| root.canonicalize().map_err(unreadable(root)))
        .transpose()?;
    let mut walk = Walk {
        root,
        rules: IgnoreRules::default(),
        files: Vec::new(),
        usage,
    };
    let path = walk.resolve(path)?;
    if !path.is_dir() {
        let size = regular_size(&path)?;
        if size > MAX_CHART_BYTES {
            return Err(LoadError::ChartTooLarge);
        }
        return read_file(&path, size).map(Content::Archive);
    }
    // Looked for first, so that a wrong path is not answered by reading all that lies under it.
    if !path.join("Chart.yaml").exists() {
        return Err(LoadError::MissingMetadata);
    }
    let rules = path.join(".helmignore");
    if rules.exists() {
        let rules = walk.load(&walk.resolve(&rules)?, ".helmignore".to_owned())?;
        walk.rules = IgnoreRules::parse(&String::from_utf8_lossy(&rules.data))?;
    }
    walk.directory(&path, "", 0)?;
    Ok(Content::Directory(walk.files))
}

struct Walk<'a> {
    root: Option<PathBuf>,
    rules: IgnoreRules,
    files: Vec<File>,
    usage: &'a mut Usage,
}

impl Walk<'_> {
    fn directory(&mut self, path: &Path, prefix: &str, depth: usize) -> Result<(), LoadError> {
        if depth > MAX_DIRECTORY_DEPTH {
            return Err(LoadError::TooDeep(MAX_DIRECTORY_DEPTH));
        }
        let mut entries = Vec::new();
        for entry in fs::read_dir(path).map_err(unreadable(path))? {
            self.usage.add_entry(prefix.len())?;
            entries.push(entry.map_err(unreadable(path))?);
        }
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let mut path = entry.path();
            let kind = entry.file_type().map_err(unreadable(&path))?;
            let is_directory = kind.is_dir() || kind.is_symlink() && path.is_dir();
            if self.rules.ignores(&name, is_directory) {
                continue;
            }
            if kind.is_symlink() {
                path = self.resolve(&path)?;
            }
            if is_directory {
                self.directory(&path, &format!("{name}/"), depth + 1)?;
            } else {
                let file = self.load(&path, name)?;
                self.files.push(file);
            }
        }
        Ok(())
    }

    fn load(&mut self, path: &Path, name: String) -> Result<File, LoadError> {
        let size = regular_size(path)?;
        self.usage.add_bytes(size)?;
        Ok(File::new(name, read_file(path, size)?))
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf, LoadError> {
        let resolved = path.canonicalize();
        let Some(root) = &self.root else {
            return resolved.map_err(unreadable(path));
        };
        // A missing path is judged by its nearest ancestor, and a dangling link is refused, so
        // that no error tells which files exist outside the root.
        let nearest = path
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok());
        match nearest.map(Path::canonicalize) {
            Some(Ok(nearest)) if nearest.starts_with(root) => resolved.map_err(unreadable(path)),
            _ => Err(LoadError::OutsideRoot(path.to_owned())),
        }
    }
}

/// Opening a pipe or a device could block for ever, so the kind is checked first.
fn regular_size(path: &Path) -> Result<u64, LoadError> {
    let metadata = fs::metadata(path).map_err(unreadable(path))?;
    if !metadata.is_file() {
        return Err(unreadable(path)(io::Error::other(
            "it is not a regular file",
        )));
    }
    Ok(metadata.len())
}

fn read_file(path: &Path, size: u64) -> Result<Vec<u8>, LoadError> {
    let mut data = Vec::with_capacity(size as usize);
    fs::File::open(path)
        .and_then(|file| file.take(size).read_to_end(&mut data))
        .map_err(unreadable(path))?;
    Ok(data)
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> LoadError {
    |reason| LoadError::Unreadable {
        path: path.to_owned(),
        reason,
    }
}
