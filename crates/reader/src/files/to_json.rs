//! Turns YAML into JSON, as kubectl does before it looks at an object. granit-parser parses the
//! text, and its events are written out as they come, with no tree of values between.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    io::Write,
};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};
use memchr::memmem;
use serde_json::value::RawValue;

use super::{MAX_DEPTH, MAX_MIB, Problem, too_deep};

const MAX_VALUES: usize = 10_000_000;
/// Anchors and aliases may copy this many times the length of the text.
const MAX_COPIES: usize = 100;

/// troubleshoot.sh writes this over addresses and passwords, with no quotes, so that it reads as an
/// alias. While the text is parsed, a spelling with characters for private use stands in for it.
const REDACTED: &str = "***HIDDEN***";
const REDACTED_PLAIN: &str = "\u{e000}HIDDEN\u{e000}";

/// A document, or an item of a sequence.
pub(super) struct Converted {
    pub line: u64,
    pub json: String,
    /// Where each key and each value starts, if it is a mapping into which nothing was merged.
    starts: Vec<usize>,
}

impl Converted {
    /// Like [`super::json::fields`], with no second pass over the text. It is `None` if one is needed.
    pub(super) fn fields<const N: usize>(&self, names: [&str; N]) -> Option<[Option<&str>; N]> {
        // Each key and value is followed by one separator or brace.
        let ends = self.starts.get(1..)?.iter().copied().chain([self.json.len()]);
        let mut all = self.starts.iter().zip(ends).map(|(start, end)| &self.json[*start..end - 1]);
        let mut found = [None; N];
        while let Some((key, value)) = all.next().zip(all.next()) {
            if let Some(place) = names.iter().position(|name| *name == &key[1..key.len() - 1]) {
                found[place] = Some(value).filter(|it| *it != "null");
            }
        }
        Some(found)
    }
}

/// Each document that is not empty. `first_line` is that of the text.
pub(super) fn documents(yaml: &str, first_line: u64) -> Result<Vec<Converted>, Problem> {
    convert(yaml, first_line, false)
}

/// Each item of the sequence that the text is.
pub(super) fn items(yaml: &str, first_line: u64) -> Result<Vec<Converted>, Problem> {
    convert(yaml, first_line, true)
}

/// With `splits`, the items of the outermost sequence stand for documents.
fn convert(yaml: &str, first_line: u64, splits: bool) -> Result<Vec<Converted>, Problem> {
    // Parsing ten million values takes seconds, so their separators are counted first.
    let is_separator = |byte: &u8| matches!(byte, b',' | b':' | b'[' | b'{' | b'\n');
    if yaml.len() > MAX_VALUES && yaml.bytes().filter(is_separator).count() > MAX_VALUES {
        return Err((Some(first_line), too_many_values()));
    }
    let is_redacted = memmem::find(yaml.as_bytes(), REDACTED.as_bytes()).is_some();
    let yaml: &str = if is_redacted { &yaml.replace(REDACTED, REDACTED_PLAIN) } else { yaml };
    let line = |number: usize| first_line + number.saturating_sub(1) as u64;
    let may_copy = (MAX_COPIES * yaml.len()).min(MAX_MIB << 20);
    let mut writer = JsonBuilder { may_copy, is_redacted, ..JsonBuilder::default() };
    let (mut documents, mut start, mut is_before_items) = (Vec::new(), None, splits);
    let mut parser = Parser::new_from_str(yaml);
    // An event is large, so it is looked at where the parser has put it.
    while let Some(event) = &parser.next() {
        let (event, span) =
            event.as_ref().map_err(|error| (Some(line(error.marker().line())), cause(error)))?;
        match event {
            Event::StreamStart { .. } | Event::StreamEnd { .. } => {}
            Event::DocumentStart { .. } | Event::DocumentEnd { .. } => {}
            Event::SequenceStart { .. } if is_before_items => is_before_items = false,
            Event::SequenceEnd { .. } if writer.open.is_empty() => {}
            event => {
                let first = *start.get_or_insert(line(span.start.line()));
                writer.write(event).map_err(|cause| (Some(line(span.start.line())), cause))?;
                if writer.open.is_empty() {
                    let json =
                        str::from_utf8(&writer.json).ok().filter(|it| splits || *it != "null");
                    let starts = writer.starts.split_off(0);
                    documents.extend(json.map(|it| Converted {
                        line: first,
                        json: it.into(),
                        starts,
                    }));
                    writer.json.clear();
                    start = None;
                }
            }
        }
    }
    Ok(documents)
}

#[derive(Default)]
struct JsonBuilder {
    json: Vec<u8>,
    /// For [`Converted::starts`].
    starts: Vec<usize>,
    is_redacted: bool,
    /// The mappings and sequences that have not ended, the outermost first.
    open: Vec<Collection>,
    /// The JSON of each anchor, and how many levels it has.
    anchors: HashMap<usize, (Vec<u8>, usize)>,
    values: usize,
    /// How many more bytes anchors and aliases may copy.
    may_copy: usize,
}

struct Collection {
    next: Next,
    /// Where in the JSON it starts.
    start: usize,
    /// Zero if it has none.
    anchor: usize,
    /// How many levels its deepest member has.
    levels: usize,
    /// The JSON of the values of its `<<` keys.
    merged: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Item,
    Key,
    Value,
    /// The value of a `<<` key.
    Merged,
}

impl JsonBuilder {
    fn write(&mut self, event: &Event<'_>) -> Result<(), String> {
        let next = self.open.last().map(|parent| parent.next);
        match *event {
            Event::Scalar {
                value: ref text, style: ScalarStyle::Plain { .. }, tag: None, ..
            } if next == Some(Next::Key) && text == "<<" => {
                self.open.last_mut().into_iter().for_each(|parent| parent.next = Next::Merged);
                Ok(())
            }
            Event::Scalar { ref value, style, anchor_id: anchor, ref tag, .. } => {
                let text: &str =
                    if self.is_redacted { &value.replace(REDACTED_PLAIN, REDACTED) } else { value };
                let start = self.begin(next)?;
                let is_typed = next != Some(Next::Key) && may_be_typed(style, tag.as_deref());
                if !(is_typed && write_typed(&mut self.json, text)) {
                    serde_json::to_writer(&mut self.json, text).map_err(|it| it.to_string())?;
                }
                self.end(start, anchor, 0)
            }
            Event::Alias { anchor_id: anchor, .. } => {
                let start = self.begin(next)?;
                let (json, levels) =
                    self.anchors.get(&anchor).ok_or("invalid YAML: an anchor contains itself")?;
                if next == Some(Next::Key) && json[0] != b'"' {
                    return Err(not_a_string());
                }
                if self.open.len() + levels > MAX_DEPTH {
                    return Err(too_deep());
                }
                self.may_copy =
                    self.may_copy.checked_sub(json.len()).ok_or_else(too_many_copies)?;
                self.json.extend_from_slice(json);
                self.end(start, 0, *levels)
            }
            Event::SequenceStart { anchor_id, .. } => self.open(next, b'[', Next::Item, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.open(next, b'{', Next::Key, anchor_id),
            Event::SequenceEnd { .. } => self.close(b']'),
            Event::MappingEnd { .. } => self.close(b'}'),
            _ => Ok(()),
        }
    }

    /// Writes what comes before a value or a key, and gives the place at which that starts.
    fn begin(&mut self, next: Option<Next>) -> Result<usize, String> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(too_many_values());
        }
        match (next, self.json.last()) {
            (Some(Next::Value), _) => self.json.push(b':'),
            (None | Some(Next::Merged), _) | (_, Some(b'[' | b'{')) => {}
            _ => self.json.push(b','),
        }
        if self.open.len() == 1 && next != Some(Next::Item) {
            self.starts.push(self.json.len());
        }
        Ok(self.json.len())
    }

    /// The value or key that starts at `start` has been written.
    fn end(&mut self, start: usize, anchor: usize, levels: usize) -> Result<(), String> {
        if anchor != 0 {
            let json = &self.json[start..];
            self.may_copy = self.may_copy.checked_sub(json.len()).ok_or_else(too_many_copies)?;
            self.anchors.insert(anchor, (json.to_vec(), levels));
        }
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        parent.levels = parent.levels.max(levels);
        parent.next = match parent.next {
            Next::Item => Next::Item,
            Next::Key => Next::Value,
            Next::Value => Next::Key,
            Next::Merged => {
                parent.merged.push(self.json.split_off(start));
                Next::Key
            }
        };
        Ok(())
    }

    fn open(
        &mut self,
        at: Option<Next>,
        mark: u8,
        next: Next,
        anchor: usize,
    ) -> Result<(), String> {
        if at == Some(Next::Key) {
            return Err(not_a_string());
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        let start = self.begin(at)?;
        self.json.push(mark);
        self.open.push(Collection { next, start, anchor, levels: 0, merged: Vec::new() });
        Ok(())
    }

    fn close(&mut self, mark: u8) -> Result<(), String> {
        let Some(Collection { start, anchor, levels, merged, .. }) = self.open.pop() else {
            return Ok(());
        };
        self.json.push(mark);
        if !merged.is_empty() {
            if self.open.is_empty() {
                self.starts.clear();
            }
            let own = self.json.split_off(start);
            merge(&own, &merged, &mut self.json)
                .map_err(|_| "invalid YAML: << takes a mapping or a list of mappings")?;
        }
        self.end(start, anchor, levels + 1)
    }
}

/// A mapping's own keys win over merged ones, and so does an earlier mapping of a list.
fn merge(own: &[u8], merged: &[Vec<u8>], json: &mut Vec<u8>) -> serde_json::Result<()> {
    type Members<'a> = BTreeMap<Cow<'a, str>, &'a RawValue>;
    let mut all = Members::new();
    for value in merged {
        let mappings: Vec<Members<'_>> = match value.first() {
            Some(b'[') => serde_json::from_slice(value)?,
            _ => vec![serde_json::from_slice(value)?],
        };
        all.extend(mappings.into_iter().rev().flatten());
    }
    all.extend(serde_json::from_slice::<Members<'_>>(own)?);
    serde_json::to_writer(json, &all)
}

/// Whether a scalar's spelling decides its type. Any other scalar is a string.
fn may_be_typed(style: ScalarStyle, tag: Option<&Tag>) -> bool {
    match tag {
        None => matches!(style, ScalarStyle::Plain { .. }),
        Some(tag) => matches!(tag.core_suffix(), Some("bool" | "int" | "float" | "null")),
    }
}

/// Writes a scalar if kubectl takes it for null, a boolean or a number, and returns whether it did.
/// kubectl leaves every other string unquoted, such as `oN` and `1234e567`.
fn write_typed(json: &mut Vec<u8>, text: &str) -> bool {
    let word = match text {
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            return write_number(json, text).is_some();
        }
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => "true",
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            "false"
        }
        _ => return false,
    };
    json.extend_from_slice(word.as_bytes());
    true
}

/// Go's rules apply: an integer has 64 bits, a leading zero makes it octal, and a float is finite.
fn write_number(json: &mut Vec<u8>, text: &str) -> Option<()> {
    let has_underscore = text.contains('_') && !text.starts_with('.');
    let text = if has_underscore { Cow::Owned(text.replace('_', "")) } else { text.into() };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
    let integer = size.and_then(|size| match text.as_bytes()[0] {
        b'-' => 0i64.checked_sub_unsigned(size).map(i128::from),
        b'+' => i64::try_from(size).ok().map(i128::from),
        _ => Some(size.into()),
    });
    match integer {
        Some(integer) => write!(json, "{integer}").ok(),
        None => match text.parse::<f64>().ok().filter(|float| float.is_finite())? {
            float if float == 0.0 || (1e-6..1e21).contains(&float.abs()) => write!(json, "{float}"),
            float => write!(json, "{float:e}"),
        }
        .ok(),
    }
}

fn not_a_string() -> String {
    "invalid YAML: a key is not a string".into()
}

fn too_many_values() -> String {
    format!("it is past the limit of {MAX_VALUES} values")
}

fn too_many_copies() -> String {
    format!("its aliases expand past the limit of {MAX_COPIES} times its size, or {MAX_MIB} MiB")
}

fn cause(error: &ScanError) -> String {
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(),
        // The parser's message would quote the character.
        ErrorKind::UnexpectedCharacter { .. } => "invalid YAML: unexpected character".into(),
        kind => format!("invalid YAML: {kind}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn value(yaml: &str) -> Result<Value, String> {
        let documents = documents(yaml, 1).map_err(|(_, cause)| cause)?;
        Ok(serde_json::from_str(&documents[0].json).unwrap())
    }

    #[test]
    fn a_scalar_has_the_type_that_kubectl_gives_it() {
        let strings = "1234e567 oN yEs nULL tRUE 1.2.3 10.0.0.1 0x 0x+1 1e 2024-01-01 +inf -nan \
                       .inf 1:30 0x1ffffffffffffffff + . 1_a ._5 5d8f7c";
        for text in strings.split(' ') {
            assert_eq!(value(&format!("a: {text}")), Ok(json!({"a": text})));
        }
        let typed =
            "[on, No, y, ~, 12, -0x1f, 0644, 089, 1_000, 1e3, .5, 1e30, !!str 1, !!int '1']";
        let expected =
            json!([true, false, true, null, 12, -31, 420, 89, 1000, 1000, 0.5, 1e30, "1", 1]);
        assert_eq!(value(typed), Ok(expected));
        assert_eq!(value("1: a\non:\n'[': \"{\""), Ok(json!({"1": "a", "on": null, "[": "{"})));
    }

    #[test]
    fn aliases_are_copied_and_own_keys_win_over_merged_ones() {
        let yaml = "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: [&s t]}\nc: {z: 3, <<: [*a, *b], *s : *a}";
        let expected = json!({"x": 1, "z": 3, "w": ["t"], "t": {"x": 1, "z": 1}});
        assert_eq!(value(yaml).unwrap()["c"], expected);
        assert_eq!(value("{<<: {a: 1}, '<<': 2}"), Ok(json!({"a": 1, "<<": 2})));
        let chain: String = (1..130).map(|n| format!("- &l{n} [*l{}]\n", n - 1)).collect();
        for (yaml, cause) in [
            ("a: &a [*a]", "contains itself"),
            ("a: {<<: 1}", "<< takes a mapping"),
            ("a: {{ .Values.a }}", "a key is not a string"),
            (&format!("- &l0 x\n{chain}"), "nested deeper"),
        ] {
            assert!(value(yaml).unwrap_err().contains(cause), "{yaml}");
        }
    }

    #[test]
    fn a_redacted_value_is_text_wherever_it_stands() {
        for text in ["***HIDDEN***", "***HIDDEN***:80,***HIDDEN***:81", "***HIDDEN*** is down"] {
            let yaml = format!("a: {text}\n{text}: b\nc:\n- {text}\n- '{text}'");
            assert_eq!(value(&yaml), Ok(json!({"a": text, text: "b", "c": [text, text]})));
        }
    }

    #[test]
    fn the_fields_of_an_item_are_those_of_its_json() {
        let yaml = "- {a: 1, b: {a: [2, {<<: {b: 3}}]}, '\"a': 4}\n- {b: ***HIDDEN***, a: 1, a: ~}\n\
                    - &c {a: 'é\"', c: []}\n- {b: *c}\n- {b: 1, <<: *c}\n- *c\n- {}\n- [a, b]\n- a";
        let items = items(yaml, 1).unwrap();
        for item in &items[..4] {
            let parsed = super::super::json::fields(&item.json, ["a", "b"]).unwrap();
            assert_eq!(item.fields(["a", "b"]), Some(parsed.map(|it| it.map(RawValue::get))));
        }
        assert!(items[4..].iter().all(|it| it.fields(["a"]).is_none()));
    }

    #[test]
    fn too_many_values_are_refused_before_they_are_parsed() {
        let yaml = format!("]{}", ",".repeat(MAX_VALUES + 1));
        assert!(value(&yaml).unwrap_err().contains("limit of 10000000 values"));
    }
}
