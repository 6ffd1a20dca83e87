//! Carries the pieces of files to the visitor, in their order. Parsing YAML is most of the work of
//! reading it, so that is done ahead, in batches, on every core.

use std::{
    borrow::Cow,
    collections::VecDeque,
    io::Read,
    num::NonZero,
    thread::{self, JoinHandle},
};

use api_types::{Error, Result};

use super::{File, Problem, Visitor, lists::Opener, text, to_json};

/// A batch of this many bytes takes milliseconds, so it is worth a thread.
const BATCH: usize = 1 << 18;
/// No more text than this waits for its turn, however many cores there are.
const MAX_AHEAD: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Syntax {
    Json,
    Yaml,
}

/// What a piece of text is. A long list comes as its head, its items and its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Document,
    /// The list's fields that stand before its items.
    Head,
    Item,
    /// An array of items.
    Items,
    /// All of the list but its items.
    End,
}

enum Entry<'a> {
    Start(File),
    Text(Part, Syntax, Cow<'a, str>, u64),
    /// What was a text in YAML, and that text's line.
    Converted(Part, Result<Vec<(u64, String)>, Problem>, u64),
    End(Result<(), Problem>),
}

type Batch = Vec<Entry<'static>>;

pub(super) struct Queue<'v> {
    visitor: &'v mut dyn Visitor,
    /// The batches that other threads are converting, each with its bytes.
    ahead: VecDeque<(JoinHandle<Batch>, usize)>,
    cores: usize,
    batch: Batch,
    bytes: usize,
    has_yaml: bool,
    /// The file that the visitor is in, and the first problem in it.
    file: File,
    opener: Opener,
    problem: Option<Problem>,
    /// How many files have been started, and the visitor has not reached.
    files_ahead: usize,
    /// The visitor's error, which ends all reading.
    failure: Option<Error>,
}

impl<'v> Queue<'v> {
    pub(super) fn new(visitor: &'v mut dyn Visitor) -> Self {
        Self {
            visitor,
            ahead: VecDeque::new(),
            cores: thread::available_parallelism().map_or(1, NonZero::get),
            batch: Vec::new(),
            bytes: 0,
            has_yaml: false,
            file: File::default(),
            opener: Opener::default(),
            problem: None,
            files_ahead: 0,
            failure: None,
        }
    }

    /// Cuts a file into pieces, and queues them.
    pub(super) fn add_file(
        &mut self,
        file: &File,
        content: Result<&mut dyn Read, Problem>,
    ) -> Result<()> {
        self.files_ahead += 1;
        self.push(Entry::Start(file.clone()));
        let cut = content.and_then(|content| text::cut(content, self));
        self.push(Entry::End(cut));
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Fails once it is known that the rest of the file would be skipped.
    pub(super) fn add(
        &mut self,
        part: Part,
        syntax: Syntax,
        text: Cow<'_, str>,
        line: u64,
    ) -> Result<(), Problem> {
        self.push(Entry::Text(part, syntax, text, line));
        match (&self.failure, &self.problem) {
            (Some(error), _) => Err((None, error.message.clone())),
            (None, Some(problem)) if self.files_ahead == 0 => Err(problem.clone()),
            _ => Ok(()),
        }
    }

    /// Visits all that is left.
    pub(super) fn finish(mut self) -> Result<()> {
        self.flush();
        self.failure.map_or(Ok(()), Err)
    }

    fn push(&mut self, entry: Entry<'_>) {
        let is_yaml = matches!(entry, Entry::Text(_, Syntax::Yaml, ..));
        if !is_yaml && self.batch.is_empty() && self.ahead.is_empty() {
            return self.visit(entry);
        }
        self.has_yaml |= is_yaml;
        self.bytes += size_of::<Entry<'_>>();
        self.batch.push(match entry {
            Entry::Text(part, syntax, text, line) => {
                self.bytes += text.len();
                Entry::Text(part, syntax, text.into_owned().into(), line)
            }
            Entry::Converted(part, documents, line) => Entry::Converted(part, documents, line),
            Entry::Start(file) => Entry::Start(file),
            Entry::End(read) => Entry::End(read),
        });
        match self.bytes >= BATCH {
            true if self.has_yaml && self.cores > 1 => self.send(),
            true => self.flush(),
            false => {}
        }
    }

    fn take_batch(&mut self) -> (Batch, usize) {
        self.has_yaml = false;
        (std::mem::take(&mut self.batch), std::mem::take(&mut self.bytes))
    }

    fn send(&mut self) {
        let (batch, bytes) = self.take_batch();
        match thread::Builder::new().spawn(|| convert(batch)) {
            Ok(thread) => self.ahead.push_back((thread, bytes)),
            Err(error) => _ = self.failure.get_or_insert(Error::from_chain("Runtime", &error)),
        }
        while self.ahead.len() > self.cores
            || self.ahead.iter().map(|(_, bytes)| bytes).sum::<usize>() > MAX_AHEAD
        {
            self.visit_oldest();
        }
    }

    fn flush(&mut self) {
        let last = convert(self.take_batch().0);
        while !self.ahead.is_empty() {
            self.visit_oldest();
        }
        last.into_iter().for_each(|entry| self.visit(entry));
    }

    fn visit_oldest(&mut self) {
        match self.ahead.pop_front().map(|(thread, _)| thread.join()) {
            Some(Ok(batch)) => batch.into_iter().for_each(|entry| self.visit(entry)),
            _ => {
                self.failure
                    .get_or_insert(Error::new("BadInput", "the parser failed on the input"));
            }
        }
    }

    fn visit(&mut self, entry: Entry<'_>) {
        let Self { visitor, file, opener, problem, failure, .. } = self;
        let visit = &mut |found: super::Found<'_>| visitor.found(file, found);
        match entry {
            _ if failure.is_some() => {}
            Entry::Start(file) => {
                self.visitor.start_file(&file);
                (self.file, self.opener) = (file, Opener::default());
                self.files_ahead -= 1;
            }
            Entry::End(cut) => {
                *failure = visitor.end_file(file, problem.take().map_or(cut, Err)).err();
            }
            _ if problem.is_some() => {}
            Entry::Text(part, _, json, line) => {
                *problem = opener.json(part, &json, line, visit).err()
            }
            Entry::Converted(part, documents, line) => {
                *problem = documents.and_then(|it| opener.yaml(part, &it, line, visit)).err();
            }
        }
    }
}

fn convert(batch: Batch) -> Batch {
    let convert = |entry| match entry {
        Entry::Text(part, Syntax::Yaml, yaml, line) => {
            Entry::Converted(part, to_json::documents(&yaml, line), line)
        }
        entry => entry,
    };
    batch.into_iter().map(convert).collect()
}
