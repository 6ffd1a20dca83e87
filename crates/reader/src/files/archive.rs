//! gzip, xz and tar, read as they come, and zip. An entry's path is never opened, and a link is
//! passed over.

use std::{
    cell::{Cell, OnceCell},
    fs,
    io::{self, BufReader, ErrorKind, Read, Seek},
    path::{Component, Path, PathBuf},
};

use api_types::Result;
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use lzma_rust2::XzReader;
use zip::{ZipArchive, result::ZipError};

use super::{
    File, failure,
    walk::{Visit, may_hold_objects},
};

/// Any input may expand to this.
const FREE_MIB: u64 = 256;
/// Past that, to this many times what has been read of it.
const MAX_RATIO: u64 = 250;
const MAX_GIB: u64 = 64;

/// `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

const BLOCK: u64 = 512;
const UNPACK_IT: &str = "unpack it, and give the folder";
const ZIP: &[u8] = b"PK\x03\x04";

/// Visits a file on disk, or each file in it if it is an archive.
pub(super) fn unpack_file(file: File, mut content: fs::File, visit: Visit<'_>) -> Result<()> {
    // A zip archive has its index at the end, so it has to be a file that can be read in any order.
    if let Some(found) = content.metadata().ok().filter(fs::Metadata::is_file) {
        let mut head = [0; ZIP.len()];
        if content.read_exact(&mut head).is_ok() && head == ZIP {
            return unzip(&file, content, found.len(), visit);
        }
        content.rewind().map_err(|error| failure(&file.path, (None, error.to_string())))?;
    }
    unpack(file, content, visit)
}

fn unzip(file: &File, content: fs::File, size: u64, visit: Visit<'_>) -> Result<()> {
    let failed = |cause: String| failure(&file.path, (None, cause));
    let damaged = |error: ZipError| match error {
        ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
            failed(format!("it is encrypted, or not compressed with deflate; {UNPACK_IT}"))
        }
        _ => failed(cause(&ErrorKind::InvalidData.into())),
    };
    let mut archive = ZipArchive::new(BufReader::new(content)).map_err(damaged)?;
    let (packed, fault, mut unpacked) = (Cell::new(size), OnceCell::new(), 0);
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(damaged)?;
        let path = PathBuf::from(String::from_utf8_lossy(entry.name_raw()).replace('\\', "/"));
        if entry.is_file() && may_hold_objects(&path) {
            let mut entry = Expansion { inner: entry, packed: &packed, unpacked, fault: &fault };
            // An entry's own time has no time zone.
            visit(&File { path: inside(file, &path), modified: file.modified }, Ok(&mut entry))?;
            // The checksum is compared at the entry's end.
            io::copy(&mut entry, &mut io::sink()).map_err(|error| failed(error.to_string()))?;
            unpacked = entry.unpacked;
        }
    }
    Ok(())
}

fn inside(archive: &File, entry: &Path) -> PathBuf {
    let parts = entry.components().filter(|part| matches!(part, Component::Normal(_)));
    archive.path.components().chain(parts).collect()
}

/// Visits a stream, or each file in it if it is an archive.
pub(super) fn unpack(file: File, content: impl Read, visit: Visit<'_>) -> Result<()> {
    let (packed, fault) = (Cell::new(0), OnceCell::new());
    let failed = |cause: String| failure(&file.path, (None, cause));
    let damaged = |error: io::Error| failed(fault.get().cloned().unwrap_or_else(|| cause(&error)));
    let unread = |format| Err(failed(format!("it is compressed with {format}; {UNPACK_IT}")));
    let (head, content) = peek(content).map_err(|error| failed(error.to_string()))?;
    let content: Box<dyn Read> = match &head[..] {
        [0x1f, 0x8b, ..] => {
            let inner = MultiGzDecoder::new(Counted(content, &packed));
            Box::new(Expansion { inner, packed: &packed, unpacked: 0, fault: &fault })
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            let content = BufReader::new(Counted(content, &packed));
            let inner = XzReader::new_mem_limit(content, true, MAX_XZ_MEMORY_KIB);
            Box::new(Expansion { inner, packed: &packed, unpacked: 0, fault: &fault })
        }
        head if head.starts_with(ZIP) => {
            return Err(failed("a zip archive cannot be read from a pipe; give its path".into()));
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => return unread("zstd"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => return unread("bzip2"),
        [b'7', b'z', 0xbc, 0xaf, ..] => return unread("7-Zip"),
        _ => Box::new(content),
    };
    let (head, mut content) = peek(content).map_err(damaged)?;
    if !head
        .get(257..)
        .is_some_and(|rest| rest.starts_with(b"ustar\0") || rest.starts_with(b"ustar  \0"))
    {
        visit(&file, Ok(&mut content))?;
        return fault.get().map_or(Ok(()), |cause| Err(failed(cause.clone())));
    }

    let mut archive = tar::Archive::new(BufReader::with_capacity(1 << 16, content));
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let (path, header) = (entry.path().map_err(damaged)?, entry.header());
        if header.entry_type().is_file() && may_hold_objects(&path) {
            let path = inside(&file, &path);
            let modified = header.mtime().ok().and_then(|time| time.try_into().ok());
            let modified = modified.and_then(|time| Timestamp::from_second(time).ok());
            visit(&File { path, modified }, Ok(&mut entry))?;
        }
    }
    // The checksum is at the very end. A tar ends with two empty blocks, and one has been read.
    match io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)? {
        0..BLOCK => Err(damaged(ErrorKind::UnexpectedEof.into())),
        _ => Ok(()),
    }
}

/// The first block, and all of the content.
fn peek(mut content: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut head = Vec::with_capacity(BLOCK as usize);
    content.by_ref().take(BLOCK).read_to_end(&mut head)?;
    Ok((head.clone(), io::Cursor::new(head).chain(content)))
}

/// tar's own messages can quote what stands where a header should.
fn cause(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof => "the archive is truncated".into(),
        ErrorKind::OutOfMemory => format!("unpacking it takes too much memory; {UNPACK_IT}"),
        _ => "the archive is damaged or truncated".into(),
    }
}

struct Counted<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|size| self.1.set(self.1.get() + *size as u64))
    }
}

/// Holds decompression to its limits. After its first fault it gives nothing more.
struct Expansion<'a, R> {
    inner: R,
    packed: &'a Cell<u64>,
    unpacked: u64,
    fault: &'a OnceCell<String>,
}

impl<R: Read> Expansion<'_, R> {
    fn expand(&mut self, buffer: &mut [u8]) -> Result<usize, String> {
        let size = self.inner.read(buffer).map_err(|error| cause(&error))?;
        self.unpacked += size as u64;
        if self.unpacked > MAX_GIB << 30 {
            Err(format!("it expands past the limit of {MAX_GIB} GiB"))
        } else if self.unpacked > (FREE_MIB << 20).max(MAX_RATIO * self.packed.get()) {
            Err(format!(
                "it expands past the limit of {FREE_MIB} MiB and {MAX_RATIO} times its size"
            ))
        } else {
            Ok(size)
        }
    }
}

impl<R: Read> Read for Expansion<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fault.get().cloned().map_or_else(|| self.expand(buffer), Err);
        read.map_err(|cause| io::Error::other(self.fault.get_or_init(|| cause).clone()))
    }
}
