//! One document in brackets: JSON, or YAML in the flow style that `kubectl get -o kyaml` writes.
//! This only finds where the document ends, and where a long list's items do.

use std::{borrow::Cow, fmt};

use memchr::memchr2;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    LONG, MAX_DEPTH, MAX_MIB, Problem,
    pieces::{Part, Syntax},
    queue::Queue,
    text::{Text, utf8},
    too_deep, too_large, yaml,
};

/// Queues the object or array that starts here.
pub(super) fn document(text: &mut Text<'_>, queue: &mut Queue<'_>) -> Result<(), Problem> {
    match (syntax(text)?, extent(text, LONG)) {
        (syntax, Ok(length)) if length > LONG => long_document(text, syntax, queue),
        // Comments and single quotes can hide brackets, so YAML is cut by its lines where it can be.
        (Syntax::Yaml, _) => yaml::document(text, queue),
        (Syntax::Json, length) => {
            let length = length?;
            let json = utf8(&text.rest()[..length], text.line)?;
            queue.add(Part::Document, Syntax::Json, json.into(), text.line)?;
            text.skip(length);
            Ok(())
        }
    }
}

/// The document is YAML if its first key has no double quotes, or a comment comes before that.
fn syntax(text: &mut Text<'_>) -> Result<Syntax, Problem> {
    let mut brackets = 0;
    let first = text.find(|part| {
        part.iter().position(|byte| {
            brackets += usize::from(matches!(byte, b'{' | b'['));
            brackets > MAX_DEPTH || !matches!(byte, b'{' | b'[') && !byte.is_ascii_whitespace()
        })
    })?;
    let (before, after) = text.rest().split_at(first);
    Ok(match (before.trim_ascii_end().last(), after.first()) {
        (_, Some(b'#')) => Syntax::Yaml,
        (Some(b'{'), Some(byte)) if byte.is_ascii_alphabetic() || *byte == b'\'' => Syntax::Yaml,
        _ => Syntax::Json,
    })
}

fn long_document(
    text: &mut Text<'_>,
    syntax: Syntax,
    queue: &mut Queue<'_>,
) -> Result<(), Problem> {
    let line = text.line;
    if text.rest()[0] == b'[' {
        items(text, syntax, queue)?;
        return queue.add(Part::End, syntax, "{}".into(), line);
    }
    // The members that are not its items.
    let mut others = String::new();
    let checked = |member: &str, line| match syntax {
        Syntax::Json => {
            serde_json::from_str::<IgnoredAny>(member).map(drop).map_err(|it| invalid(line, &it))
        }
        Syntax::Yaml => Ok(()),
    };
    members(text, syntax, b'}', |text| {
        let key =
            value(text, syntax, b":", |key, line| checked(key, line).map(|()| key.to_owned()))?;
        expect(text, syntax, b":")?;
        if key.trim_end().trim_matches('"') == "items" && peek(text, syntax)? == b'[' {
            queue.add(Part::Head, syntax, format!("{{{others}}}"), line)?;
            return items(text, syntax, queue);
        }
        value(text, syntax, b",]}", |value, line| {
            checked(value, line)?;
            let comma = if others.is_empty() { "" } else { "," };
            others.extend([comma, &key, ": ", value]);
            if others.len() > MAX_MIB << 20 { Err((Some(line), too_large())) } else { Ok(()) }
        })
    })?;
    queue.add(Part::End, syntax, format!("{{{others}}}"), line)
}

fn items(text: &mut Text<'_>, syntax: Syntax, queue: &mut Queue<'_>) -> Result<(), Problem> {
    members(text, syntax, b']', |text| {
        value(text, syntax, b",]}", |item, line| queue.add(Part::Item, syntax, item.into(), line))
    })
}

/// Steps over the bracket that is here, and calls `read` at each member up to `close`.
fn members(
    text: &mut Text<'_>,
    syntax: Syntax,
    close: u8,
    mut read: impl FnMut(&mut Text<'_>) -> Result<(), Problem>,
) -> Result<(), Problem> {
    text.skip(1);
    let mut may_close = true;
    loop {
        if may_close && peek(text, syntax)? == close {
            text.skip(1);
            return Ok(());
        }
        read(text)?;
        if expect(text, syntax, &[b',', close])? == close {
            return Ok(());
        }
        may_close = syntax == Syntax::Yaml;
    }
}

/// Passes the key or value that is here. Without brackets or quotes, it reaches up to one of `ends`.
fn value<T>(
    text: &mut Text<'_>,
    syntax: Syntax,
    ends: &[u8],
    read: impl FnOnce(&str, u64) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let length = match peek(text, syntax)? {
        b'{' | b'[' | b'"' => extent(text, usize::MAX)?,
        _ => text.span(|byte| !ends.contains(&byte))?,
    };
    let read = read(utf8(&text.rest()[..length], text.line)?, text.line)?;
    text.skip(length);
    Ok(read)
}

/// Goes to the next byte that is neither white space nor in a comment.
fn peek(text: &mut Text<'_>, syntax: Syntax) -> Result<u8, Problem> {
    loop {
        let space = text.span(|byte| byte.is_ascii_whitespace())?;
        text.skip(space);
        match text.rest().first() {
            Some(b'#') if syntax == Syntax::Yaml => text.skip_line()?,
            Some(byte) => return Ok(*byte),
            None => return Err((Some(text.line), truncated(syntax))),
        }
    }
}

fn expect(text: &mut Text<'_>, syntax: Syntax, allowed: &[u8]) -> Result<u8, Problem> {
    let found = peek(text, syntax)?;
    if !allowed.contains(&found) {
        let cause = format!("invalid {syntax}: expected `{}`", allowed[0] as char);
        return Err((Some(text.line), cause));
    }
    text.skip(1);
    Ok(found)
}

/// The length of the object, array or string that starts here, or any length over `limit`.
fn extent(text: &mut Text<'_>, limit: usize) -> Result<usize, Problem> {
    // `next` is in the part that comes next; it is past 0 where the last one ended in a backslash.
    let (mut depth, mut is_quoted, mut next, mut total) = (0, false, 0, 0);
    let length = text.find(|part| {
        while next < part.len() {
            if is_quoted {
                let Some(place) = memchr2(b'"', b'\\', &part[next..]) else { break };
                is_quoted = part[next + place] == b'\\';
                next += place + 1 + usize::from(is_quoted);
            } else {
                let is_mark = |byte: &u8| matches!(byte, b'"' | b'{' | b'[' | b'}' | b']');
                let Some(place) = part[next..].iter().position(is_mark) else { break };
                match part[next + place] {
                    b'"' => is_quoted = true,
                    b'{' | b'[' => depth += 1,
                    _ => depth -= 1,
                }
                next += place + 1;
            }
            if !is_quoted && (depth == 0 || depth > MAX_DEPTH) {
                return Some(next);
            }
        }
        (next, total) = (next.saturating_sub(part.len()), total + part.len());
        (total > limit).then_some(part.len())
    })?;
    if depth > MAX_DEPTH { Err((Some(text.line), too_deep())) } else { Ok(length) }
}

fn truncated(syntax: Syntax) -> String {
    format!("invalid {syntax}: it is truncated")
}

/// `line` is the one on which the parsed text starts.
pub(super) fn invalid(line: u64, error: &serde_json::Error) -> Problem {
    let cause = match error.to_string().split(" at line ").next() {
        _ if error.is_eof() => truncated(Syntax::Json),
        Some(cause) if error.is_syntax() => format!("invalid JSON: {cause}"),
        // Any other message quotes the value.
        _ => "invalid JSON: a key is not a string".into(),
    };
    (Some(line + (error.line() as u64).saturating_sub(1)), cause)
}

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// The value if it is a string, and else the empty string.
pub(crate) fn string(value: Option<&RawValue>) -> Cow<'_, str> {
    let parsed = value.and_then(|value| serde_json::from_str::<Borrowed<'_>>(value.get()).ok());
    parsed.map_or(Cow::Borrowed(""), |text| text.0)
}

/// These fields of a JSON object, unparsed. One that is `null` counts as absent.
pub(crate) fn fields<'a, const N: usize>(
    json: &'a str,
    names: [&str; N],
) -> serde_json::Result<[Option<&'a RawValue>; N]> {
    struct Fields<'n, const N: usize>([&'n str; N]);

    impl<'a, const N: usize> Visitor<'a> for Fields<'_, N> {
        type Value = [Option<&'a RawValue>; N];

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            let mut found = [None; N];
            while let Some(Borrowed(key)) = map.next_key()? {
                match self.0.iter().position(|name| *name == key) {
                    Some(place) => found[place] = map.next_value()?,
                    None => _ = map.next_value::<IgnoredAny>()?,
                }
            }
            Ok(found)
        }
    }

    let mut parser = serde_json::Deserializer::from_str(json);
    let found = parser.deserialize_map(Fields(names))?;
    parser.end().map(|()| found)
}
