//! Logs on standard error: one line per event, as text or flat JSON, with its span's fields.

use std::{
    fmt::Debug,
    sync::atomic::{AtomicBool, Ordering},
};

use api_types::text::printable;
use jiff::Timestamp;
use serde_json::Value;
use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
    span,
};
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry::LookupSpan};

use crate::{args::LogFormat, output};

/// These log requests and replies, and so could log credentials. Their errors reach us as values.
const SILENCED: [&str; 7] = ["kube", "tower", "hyper", "rustls", "reqwest", "axum", "oci"];

static IS_JSON: AtomicBool = AtomicBool::new(false);

pub fn init(format: LogFormat, level: Level) {
    IS_JSON.store(format == LogFormat::Json, Ordering::Relaxed);
    let subscriber = tracing_subscriber::registry().with(Lines { level });
    let _ = tracing::subscriber::set_global_default(subscriber);
    std::panic::set_hook(Box::new(|panic| tracing::error!(reason = "Panic", "{panic}")));
}

pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

struct Lines {
    level: Level,
}

#[derive(Default, Clone)]
struct Fields(Vec<(&'static str, String)>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.retain(|(name, _)| *name != field.name());
        self.0.push((field.name(), value.into()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let is_silenced = SILENCED.iter().any(|prefix| metadata.target().starts_with(prefix));
        *metadata.level() <= self.level && !is_silenced
    }

    fn on_new_span(
        &self,
        attributes: &span::Attributes<'_>,
        id: &span::Id,
        context: Context<'_, S>,
    ) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        context.span(id).into_iter().for_each(|span| span.extensions_mut().insert(fields.clone()));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            fields
                .0
                .extend(span.extensions().get::<Fields>().into_iter().flat_map(|f| f.0.clone()));
        }
        event.record(&mut fields);
        let (time, level) = (format!("{:.3}", Timestamp::now()), event.metadata().level());
        output::say(&if is_json() {
            json(time, level, fields)
        } else {
            text(&time, level, fields)
        });
    }
}

fn json(time: String, level: &Level, fields: Fields) -> String {
    let head = [("time", time), ("level", level.to_string())];
    Value::from_iter(head.into_iter().chain(fields.0)).to_string()
}

fn text(time: &str, level: &Level, fields: Fields) -> String {
    let value = |wanted| fields.0.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let mut line = format!("{time} {level:<5} {}", value("message").map_or("", String::as_str));
    let repeats_key = |name, text| name == "object" && value("key") == Some(text);
    for (name, text) in
        fields.0.iter().filter(|(name, text)| *name != "message" && !repeats_key(*name, text))
    {
        let is_plain = text.chars().all(|c| c.is_ascii_graphic() && c != '"' && c != '=');
        line += &if is_plain { format!(" {name}={text}") } else { format!(" {name}={text:?}") };
    }
    printable(&line).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_cannot_forge_a_line_or_a_field() {
        let fields =
            Fields(vec![("key", "a reason=b".into()), ("message", "x\n\u{1b}[2Jy".into())]);
        let line = text("T", &Level::INFO, fields.clone());
        assert_eq!(line, r#"T INFO  x\n\u{1b}[2Jy key="a reason=b""#);
        assert!(!json("T".into(), &Level::INFO, fields).contains(['\n', '\u{1b}']));
    }
}
