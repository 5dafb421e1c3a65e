use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use craft_runtime::admin::Admin;
use craft_runtime::{DeadLetter, Reason, Timestamp};

use super::Selection;
use crate::event_json::{EventJson, Payload};
use crate::terminal::{safe, write_json_line};
use crate::{Outcome, time};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub(super) selection: Selection,
    /// The same as --id
    #[arg(value_name = "ID")]
    ids: Vec<String>,
}

#[derive(serde::Serialize)]
struct Line<'a> {
    id: &'a str,
    dead_lettered_at: Timestamp,
    topic: &'a str,
    group: &'a str,
    consumer: &'a str,
    reason: Reason,
    attempts: u32,
    error: &'a str,
    event: EventJson<'a>,
}

impl Args {
    pub async fn run(mut self, admin: &Admin, json: bool) -> Outcome {
        self.selection.id.append(&mut self.ids);
        let mut letters =
            admin.dead_letters(&self.selection.topic, self.selection.filter()).await?;
        let (mut out, mut found) = (BufWriter::new(io::stdout()), false);
        while let Some(letter) = letters.next().await? {
            if json {
                write_json(&mut out, &letter)?;
            } else {
                write!(out, "{}", if found { "\n" } else { "" })?;
                for (name, value) in fields(&letter).iter().filter(|(_, value)| !value.is_empty()) {
                    writeln!(out, "{name:16}{}", safe(value))?;
                }
            }
            found = true;
        }
        out.flush()?;
        if !found {
            return Err(self.selection.nothing_found().into());
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn write_json(out: &mut impl Write, letter: &DeadLetter) -> io::Result<()> {
    let event = letter.message();
    let line = Line {
        id: &letter.id,
        dead_lettered_at: letter.dead_lettered_at,
        topic: &letter.topic,
        group: &letter.group,
        consumer: &letter.consumer,
        reason: letter.reason,
        attempts: letter.attempts,
        error: &letter.error,
        event: event.as_ref().map_or_else(|| EventJson::unreadable(&letter.event), EventJson::of),
    };
    write_json_line(out, &line)
}

fn fields(letter: &DeadLetter) -> Vec<(&'static str, String)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut fields = vec![
        ("dead letter", letter.id.clone()),
        ("dead-lettered", time::short(letter.dead_lettered_at)),
        ("group", letter.group.clone()),
        ("replica", letter.consumer.clone()),
        ("reason", letter.reason.to_string()),
        ("attempts", letter.attempts.to_string()),
        ("error", letter.error.clone()),
        ("key", letter.key.as_deref().map(text).unwrap_or_default()),
        ("dedup id", letter.dedup_id.clone().unwrap_or_default()),
    ];
    fields
        .extend(letter.headers.iter().map(|(name, value)| ("header", format!("{name}: {value}"))));
    let entry_fields = letter.unreadable_fields.iter();
    fields.extend(entry_fields.map(|(k, v)| ("entry field", format!("{}: {}", text(k), text(v)))));
    match letter.message() {
        Some(event) => fields.extend([
            ("event", event.id().into()),
            ("type", format!("{} {}", event.event_type(), event.version()).trim().into()),
            ("published", time::short(event.timestamp())),
            ("source", event.source().into()),
            ("correlation id", event.correlation_id().into()),
            ("payload", Payload::of(&event).line()),
        ]),
        None => fields.push(("body", text(&letter.event))),
    }
    fields
}
