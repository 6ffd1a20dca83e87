//! One JSON document. serde_json parses it; this only finds where a long list's items end.

use std::{borrow::Cow, fmt};

use memchr::memchr2;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    LONG, MAX_DEPTH, MAX_MIB, Problem, Visit,
    lists::{self, LongList},
    text::{Text, utf8},
    too_deep, too_large, yaml,
};

/// Reads the object or array that starts here.
pub(super) fn document(text: &mut Text<'_>, visit: Visit<'_>) -> Result<(), Problem> {
    let length = extent(text, LONG)?;
    if length > LONG {
        return long_document(text, visit);
    }
    let (json, line) = (utf8(&text.rest()[..length], text.line)?, text.line);
    match lists::Head::parse(json) {
        Ok(head) => lists::open(&head, line, ("", ""), visit).map(|()| text.skip(length)),
        // YAML can start like this too, but if neither reading works it was meant as JSON.
        Err(error) => {
            yaml::document(text, visit).map_err(|other| match other.1.starts_with("invalid YAML") {
                true => invalid(line, &error),
                false => other,
            })
        }
    }
}

fn long_document(text: &mut Text<'_>, visit: Visit<'_>) -> Result<(), Problem> {
    let (mut list, line) = (LongList::default(), text.line);
    if text.rest()[0] == b'[' {
        items(text, &mut list, visit)?;
        return list.end("{}", line, visit);
    }
    // All of it but its items.
    let mut others = String::from("{");
    members(text, b'}', |text| {
        let key = value(text, |key, line| {
            serde_json::from_str::<String>(key).map_err(|error| invalid(line, &error))
        })?;
        expect(text, b":")?;
        if key == "items" && peek(text)? == b'[' {
            return items(text, &mut list, visit);
        }
        value(text, |json, line| {
            serde_json::from_str::<IgnoredAny>(json).map_err(|error| invalid(line, &error))?;
            list.learn(&key, &string(serde_json::from_str(json).ok()));
            let comma = if others.len() > 1 { "," } else { "" };
            others += &format!("{comma}{}:{json}", serde_json::Value::from(&*key));
            if others.len() > MAX_MIB << 20 { Err((Some(line), too_large())) } else { Ok(()) }
        })
    })?;
    list.end(&(others + "}"), line, visit)
}

fn items(text: &mut Text<'_>, list: &mut LongList, visit: Visit<'_>) -> Result<(), Problem> {
    members(text, b']', |text| value(text, |json, line| list.item(json, line, visit)))
}

/// Steps over the bracket that is here, and calls `read` at each member up to `close`.
fn members(
    text: &mut Text<'_>,
    close: u8,
    mut read: impl FnMut(&mut Text<'_>) -> Result<(), Problem>,
) -> Result<(), Problem> {
    text.skip(1);
    if peek(text)? == close {
        text.skip(1);
        return Ok(());
    }
    loop {
        read(text)?;
        if expect(text, &[b',', close])? == close {
            return Ok(());
        }
    }
}

fn value<T>(
    text: &mut Text<'_>,
    read: impl FnOnce(&str, u64) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let length = match peek(text)? {
        b'{' | b'[' | b'"' => extent(text, usize::MAX)?,
        _ => text.span(|byte| !b",]}".contains(&byte))?,
    };
    let read = read(utf8(&text.rest()[..length], text.line)?, text.line)?;
    text.skip(length);
    Ok(read)
}

/// Goes to the next byte that is not white space.
fn peek(text: &mut Text<'_>) -> Result<u8, Problem> {
    let space = text.span(|byte| byte.is_ascii_whitespace())?;
    text.skip(space);
    text.rest().first().copied().ok_or_else(|| (Some(text.line), truncated()))
}

fn expect(text: &mut Text<'_>, allowed: &[u8]) -> Result<u8, Problem> {
    let found = peek(text)?;
    if !allowed.contains(&found) {
        return Err((Some(text.line), format!("invalid JSON: expected `{}`", allowed[0] as char)));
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

fn truncated() -> String {
    "invalid JSON: it is truncated".into()
}

/// `line` is the one on which the parsed text starts.
pub(super) fn invalid(line: u64, error: &serde_json::Error) -> Problem {
    let cause = match error.to_string().split(" at line ").next() {
        _ if error.is_eof() => truncated(),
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
