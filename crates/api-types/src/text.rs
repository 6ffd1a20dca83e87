//! Keeps users' text as text wherever it is written.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

const URL_UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Escapes line breaks, terminal control codes and the marks that reorder text on screen.
pub fn printable(text: &str) -> Cow<'_, str> {
    let special =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(special) {
        return text.into();
    }
    let escape = |c: char| if special(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// Cuts text to at most `bytes`, at a character boundary, and marks the cut.
pub fn shorten(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes.saturating_sub(3))]).into()
}

/// One path segment or query value of a URL.
pub fn url_part(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, URL_UNSAFE)
}

/// A value in a field selector.
pub fn field_value(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")
}

/// One key of a JSON Pointer.
pub fn pointer_part(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// A duration as flags take it, such as `1m 30s`.
pub fn duration(duration: std::time::Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// "1 host", "2 hosts".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The one of `names` that `typed` is most likely a typo of, if any is near.
pub fn nearest<T: AsRef<str>>(typed: &str, names: impl IntoIterator<Item = T>) -> Option<T> {
    let all = names.into_iter().map(|name| (strsim::osa_distance(typed, name.as_ref()), name));
    let near = all.filter(|(distance, _)| *distance <= (typed.len() / 3).clamp(2, 3));
    near.min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref()))).map(|(_, name)| name)
}

/// The end of a message that offers the [`nearest`] name. Empty if there is none.
pub fn suggestion<T: AsRef<str>>(typed: &str, names: impl IntoIterator<Item = T>) -> String {
    nearest(typed, names).map(|it| format!("; did you mean {}?", it.as_ref())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        assert_eq!(printable("a\nb\u{1b}[2J\u{202e}é"), r"a\nb\u{1b}[2J\u{202e}é");
        assert_eq!(url_part("a/../b?x=1&y").to_string(), "a%2F..%2Fb%3Fx%3D1%26y");
        assert_eq!(field_value(r"a,b=c\"), r"a\,b\=c\\");
        assert_eq!(pointer_part("a/b~c"), "a~1b~0c");
    }

    #[test]
    fn a_cut_respects_the_limit_and_characters() {
        assert_eq!(shorten("ééééé", 8), "éé...");
        assert_eq!(shorten("short", 5), "short");
    }
}
