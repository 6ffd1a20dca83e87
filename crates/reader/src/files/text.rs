//! One file's text, seen through a window that moves, and cut into documents.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memmem};

use super::{MAX_MIB, Problem, json, queue::Queue, too_large, yaml};

const CHUNK: u64 = 1 << 17;

/// Files joined with `cat` have their byte order marks in the middle.
pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();
/// `kubectl cluster-info dump` prints each container's log between these.
pub(super) const LOG_START: &[u8] = b"==== START logs for ";
const LOG_END: &[u8] = b"==== END logs for ";

/// Queues every document in one file's content.
pub(super) fn cut(content: &mut dyn Read, queue: &mut Queue<'_>) -> Result<(), Problem> {
    let mut decoded =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
    let text = &mut Text { reader: &mut decoded, buffer: Vec::new(), start: 0, line: 1 };
    loop {
        let indent = text.span(|byte| matches!(byte, b' ' | b'\t' | b'\r'))?;
        text.need(LOG_START.len())?;
        match (text.rest(), text.rest().get(indent)) {
            (_, None) => return Ok(()),
            (_, Some(b'\n')) => text.skip(indent + 1),
            (rest, _) if rest.starts_with(BOM) || yaml::is_marker(rest) => text.skip(3),
            (rest, _) if rest.starts_with(LOG_START) => text.skip_log()?,
            ([b'`', b'`', b'`', ..] | [b'/', b'/', ..], _) => {
                let cause =
                    "neither JSON nor YAML has Markdown fences or // comments; remove this line";
                return Err((Some(text.line), cause.into()));
            }
            // A YAML directive.
            ([b'%', ..], _) => text.skip_line()?,
            (_, Some(b'{' | b'[')) => {
                text.skip(indent);
                json::document(text, queue)?;
            }
            _ => yaml::document(text, queue)?,
        }
    }
}

pub(super) struct Text<'r> {
    reader: &'r mut dyn Read,
    buffer: Vec<u8>,
    /// Where in the buffer the unread text starts, and on which line.
    start: usize,
    pub line: u64,
}

impl Text<'_> {
    /// What is in the window and has not been passed.
    pub(super) fn rest(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    /// Widens the window. Returns whether the file had more.
    pub(super) fn fill(&mut self) -> Result<bool, Problem> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        if self.buffer.len() > MAX_MIB << 20 {
            return Err((Some(self.line), too_large()));
        }
        let read = self.reader.take(CHUNK).read_to_end(&mut self.buffer);
        read.map(|size| size > 0).map_err(|error| (None, error.to_string()))
    }

    fn need(&mut self, length: usize) -> Result<(), Problem> {
        while self.rest().len() < length && self.fill()? {}
        Ok(())
    }

    pub(super) fn skip(&mut self, length: usize) {
        self.line += lines(&self.rest()[..length]);
        self.start += length;
    }

    /// How many bytes in a row, from here, `is_in` accepts.
    pub(super) fn span(&mut self, is_in: impl Fn(u8) -> bool) -> Result<usize, Problem> {
        self.find(|text| text.iter().position(|byte| !is_in(*byte)))
    }

    /// The length of the line that starts here, with its end.
    pub(super) fn line_length(&mut self) -> Result<usize, Problem> {
        self.find(|text| memchr(b'\n', text).map(|place| place + 1))
    }

    /// The first place that `search` gives, or else the end. It is shown each byte once.
    pub(super) fn find(
        &mut self,
        mut search: impl FnMut(&[u8]) -> Option<usize>,
    ) -> Result<usize, Problem> {
        let mut searched = 0;
        loop {
            if let Some(place) = search(&self.rest()[searched..]) {
                return Ok(searched + place);
            }
            searched = self.rest().len();
            if !self.fill()? {
                return Ok(searched);
            }
        }
    }

    pub(super) fn skip_line(&mut self) -> Result<(), Problem> {
        self.line_length().map(|length| self.skip(length))
    }

    fn skip_log(&mut self) -> Result<(), Problem> {
        let line = self.line;
        loop {
            if let Some(place) = memmem::find(self.rest(), LOG_END) {
                self.skip(place);
                return self.skip_line();
            }
            self.skip(self.rest().len().saturating_sub(LOG_END.len()));
            if !self.fill()? {
                return Err((Some(line), "it is truncated: this log has no end".into()));
            }
        }
    }
}

fn lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// `line` is the one on which `bytes` start.
pub(super) fn utf8(bytes: &[u8], line: u64) -> Result<&str, Problem> {
    let bad = |place: usize| {
        (Some(line + lines(&bytes[..place])), "it is not UTF-8 text; save it as UTF-8".into())
    };
    let text = str::from_utf8(bytes).map_err(|error| bad(error.valid_up_to()))?;
    memchr(0, bytes).map_or(Ok(text), |place| Err(bad(place)))
}
