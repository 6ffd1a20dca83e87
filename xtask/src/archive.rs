//! Tar archives whose bytes depend on their files' names and contents alone.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

/// Files by path, each with its mode.
#[derive(Default)]
pub struct Archive(BTreeMap<String, (u32, Vec<u8>)>);

impl Archive {
    /// Adds a file that anyone may read.
    pub fn file(&mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> &mut Self {
        self.0.insert(path.into(), (0o644, content.into()));
        self
    }

    /// Adds a file that anyone may run.
    pub fn program(&mut self, path: impl Into<String>, content: impl Into<Vec<u8>>) -> &mut Self {
        self.0.insert(path.into(), (0o755, content.into()));
        self
    }

    /// The archive, with everything owned by root and dated 1970.
    pub fn tar(&self) -> Result<Vec<u8>> {
        let mut entries = BTreeMap::new();
        for (path, (mode, content)) in &self.0 {
            for folder in Path::new(path).ancestors().skip(1).filter(|f| *f != Path::new("")) {
                entries.insert(folder, (EntryType::Directory, 0o755, &[][..]));
            }
            entries.insert(Path::new(path), (EntryType::Regular, *mode, content));
        }
        let mut builder = tar::Builder::new(Vec::new());
        for (path, (kind, mode, content)) in entries {
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(content.len() as u64);
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(0);
            builder.append_data(&mut header, path, content)?;
        }
        Ok(builder.into_inner()?)
    }
}

/// `content`, compressed, with no name or time.
pub fn gzip(content: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content)?;
    Ok(encoder.finish()?)
}
