//! Gathers the pieces of files into batches, parses those, and hands them on in their order. Parsing
//! YAML is most of the work of reading it, so a batch with any YAML gets a thread of its own.

use std::{
    collections::VecDeque,
    io::Read,
    num::NonZero,
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc::SyncSender,
    },
    thread::{self, JoinHandle},
};

use api_types::{Error, Result};

use super::{
    File, Problem,
    pieces::{self, Part, Piece, Syntax},
    text,
};

/// A batch of this many bytes takes milliseconds, so it is worth a thread.
const BATCH: usize = 1 << 18;
/// No more text than this waits for its turn, however many cores there are.
const MAX_AHEAD: usize = 16 << 20;

pub(super) enum Entry<T> {
    Start(File),
    Content(T),
    End(Result<(), Problem>),
}

/// A piece of text, and the line on which it starts.
struct Unparsed(Part, Syntax, String, u64);

pub(super) type Batch = Vec<Entry<Result<Vec<Piece>, Problem>>>;

pub(super) struct Queue<'a> {
    sender: SyncSender<Batch>,
    /// The number of the last file whose rest the receiver does not want. The first file has 1.
    abandoned: &'a AtomicUsize,
    files: usize,
    /// The batches that other threads are parsing, each with its bytes.
    ahead: VecDeque<(JoinHandle<Batch>, usize)>,
    cores: usize,
    batch: Vec<Entry<Unparsed>>,
    bytes: usize,
    has_yaml: bool,
    /// What has ended all reading.
    failure: Option<Error>,
}

impl<'a> Queue<'a> {
    pub(super) fn new(sender: SyncSender<Batch>, abandoned: &'a AtomicUsize) -> Self {
        Self {
            sender,
            abandoned,
            files: 0,
            ahead: VecDeque::new(),
            cores: thread::available_parallelism().map_or(1, NonZero::get),
            batch: Vec::new(),
            bytes: 0,
            has_yaml: false,
            failure: None,
        }
    }

    /// Cuts a file into pieces, and queues them.
    pub(super) fn add_file(
        &mut self,
        file: &File,
        content: Result<&mut dyn Read, Problem>,
    ) -> Result<()> {
        self.files += 1;
        self.push(Entry::Start(file.clone()));
        let cut = content.and_then(|content| text::cut(content, self));
        self.push(Entry::End(cut));
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Fails once it is known that the rest of the file would be skipped. The receiver has the cause.
    pub(super) fn add(
        &mut self,
        part: Part,
        syntax: Syntax,
        text: String,
        line: u64,
    ) -> Result<(), Problem> {
        self.has_yaml |= syntax == Syntax::Yaml;
        self.bytes += text.len();
        self.push(Entry::Content(Unparsed(part, syntax, text, line)));
        match self.failure.is_some() || self.abandoned.load(Ordering::Relaxed) == self.files {
            true => Err((None, "it was not read to its end".into())),
            false => Ok(()),
        }
    }

    /// Hands on all that is left.
    pub(super) fn finish(mut self) -> Result<()> {
        self.flush();
        self.failure.map_or(Ok(()), Err)
    }

    fn push(&mut self, entry: Entry<Unparsed>) {
        self.bytes += size_of::<Piece>();
        self.batch.push(entry);
        match self.bytes >= BATCH {
            true if self.has_yaml && self.cores > 1 => self.parse_ahead(),
            true => self.flush(),
            false => {}
        }
    }

    fn take_batch(&mut self) -> (Vec<Entry<Unparsed>>, usize) {
        self.has_yaml = false;
        (std::mem::take(&mut self.batch), std::mem::take(&mut self.bytes))
    }

    fn parse_ahead(&mut self) {
        let (batch, bytes) = self.take_batch();
        match thread::Builder::new().spawn(|| parse(batch)) {
            Ok(thread) => self.ahead.push_back((thread, bytes)),
            Err(error) => _ = self.failure.get_or_insert(Error::from_chain("Runtime", &error)),
        }
        while self.ahead.len() > self.cores
            || self.ahead.iter().map(|(_, bytes)| bytes).sum::<usize>() > MAX_AHEAD
        {
            self.send_oldest();
        }
    }

    fn flush(&mut self) {
        let last = parse(self.take_batch().0);
        while !self.ahead.is_empty() {
            self.send_oldest();
        }
        self.send(last);
    }

    fn send_oldest(&mut self) {
        match self.ahead.pop_front().map(|(thread, _)| thread.join()) {
            Some(Ok(batch)) => self.send(batch),
            _ => _ = self.failure.get_or_insert_with(parser_failed),
        }
    }

    /// Nothing is sent after a batch that was lost, lest its file seem whole.
    fn send(&mut self, batch: Batch) {
        if self.failure.is_none() && self.sender.send(batch).is_err() {
            self.failure = Some(Error::new("BadInput", "the input was not read to its end"));
        }
    }
}

pub(super) fn parser_failed() -> Error {
    Error::new("BadInput", "the parser failed on the input")
}

fn parse(batch: Vec<Entry<Unparsed>>) -> Batch {
    let parse = |entry| match entry {
        Entry::Start(file) => Entry::Start(file),
        Entry::Content(Unparsed(part, syntax, text, line)) => {
            Entry::Content(pieces::parse(part, syntax, text, line))
        }
        Entry::End(cut) => Entry::End(cut),
    };
    batch.into_iter().map(parse).collect()
}
