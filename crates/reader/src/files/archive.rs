//! gzip and tar, read as they come. An entry's path only names it in messages, and a link is
//! passed over.

use std::{
    cell::{Cell, OnceCell},
    io::{self, BufReader, ErrorKind, Read},
    path::Component,
};

use api_types::Result;
use flate2::read::MultiGzDecoder;
use jiff::Timestamp;

use super::{
    File, failure,
    walk::{Visit, may_hold_objects},
};

/// Any input may expand to this.
const FREE_MIB: u64 = 256;
/// Past that, to this many times what has been read of it.
const MAX_RATIO: u64 = 250;
const MAX_GIB: u64 = 64;

const BLOCK: u64 = 512;

/// Visits the file, or each file in it if it is an archive.
pub(crate) fn unpack(file: File, content: impl Read, visit: Visit<'_>) -> Result<()> {
    let (packed, fault) = (Cell::new(0), OnceCell::new());
    let failed = |cause: String| failure(&file.path, (None, cause));
    let damaged = |error: io::Error| failed(fault.get().cloned().unwrap_or_else(|| cause(&error)));
    let (head, content) = peek(content).map_err(|error| failed(error.to_string()))?;
    let content: Box<dyn Read> = match &head[..] {
        [0x1f, 0x8b, ..] => {
            let inner = MultiGzDecoder::new(Counted(content, &packed));
            Box::new(Expansion { inner, packed: &packed, unpacked: 0, fault: &fault })
        }
        [b'P', b'K', 3, 4, ..] => {
            return Err(failed("it is a zip archive; unpack it, and give the folder".into()));
        }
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
            let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
            let path = file.path.components().chain(parts).collect();
            let modified = header.mtime().ok().and_then(|time| time.try_into().ok());
            let modified = modified.and_then(|time| Timestamp::from_second(time).ok());
            visit(&File { path, modified }, Ok(&mut entry))?;
        }
    }
    // gzip's checksum is at the very end. A tar ends with two empty blocks, and one has been read.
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
