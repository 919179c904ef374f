//! How much a chart may hold, its subcharts included.

use super::LoadError;

pub(super) const MAX_FILE_BYTES: u64 = 5 << 20;
pub(super) const MAX_CHART_BYTES: u64 = 100 << 20;
pub(super) const MAX_FILES: usize = 50_000;
pub(super) const MAX_NESTING: usize = 32;

/// What one load has used so far.
#[derive(Default)]
pub(super) struct Usage {
    bytes: u64,
    entries: usize,
}

impl Usage {
    /// Counts a directory entry. Names count as content, since an archive can make them any length.
    pub(super) fn add_entry(&mut self, name_bytes: usize) -> Result<(), LoadError> {
        self.entries += 1;
        if self.entries > MAX_FILES {
            return Err(LoadError::TooManyFiles);
        }
        self.add_bytes(name_bytes as u64)
    }

    /// Counts a file's content, before it is read.
    pub(super) fn add_content(&mut self, name: &str, size: u64) -> Result<(), LoadError> {
        if size > MAX_FILE_BYTES {
            return Err(LoadError::FileTooLarge(name.to_owned()));
        }
        self.add_bytes(size)
    }

    /// Counts unpacked bytes.
    pub(super) fn add_bytes(&mut self, bytes: u64) -> Result<(), LoadError> {
        self.bytes += bytes;
        if self.bytes >= MAX_CHART_BYTES {
            Err(LoadError::ChartTooLarge)
        } else {
            Ok(())
        }
    }
}
