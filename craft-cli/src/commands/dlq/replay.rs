use std::io;
use std::process::ExitCode;

use craft_runtime::admin::{Admin, Tally};

use super::Selection;
use crate::terminal::{Progress, count, note, say, write_json_line};
use crate::{Outcome, topic};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub(super) selection: Selection,
    /// Give them to this group instead, as after a renaming
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    to_group: Option<String>,
    /// Count them, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Args {
    pub async fn run(self, admin: &Admin, json: bool) -> Outcome {
        let topic = &self.selection.topic;
        let mut progress = Progress::new(if self.dry_run { "counted" } else { "replayed" });
        let mut replay = admin.replay(topic, self.selection.filter()).dry_run(self.dry_run);
        if let Some(group) = &self.to_group {
            replay = replay.to_group(group);
        }
        let tally = replay.on_progress(move |so_far| progress.update(so_far.letters)).await?;
        let all_taken = tally.unreadable == 0 && tally.without_group.is_empty();
        if tally.letters == 0 && all_taken {
            topic::note_if_unread(admin, topic).await?;
            if !self.selection.id.is_empty() {
                return Err(self.selection.nothing_found().into());
            }
        }
        let verb = if self.dry_run { "would replay" } else { "replayed" };
        report(&tally, verb, topic, self.dry_run, json)?;
        if tally.unreadable > 0 {
            let kept = count(tally.unreadable, "dead letter");
            note(&format!(
                "kept {kept} of a broker entry that was never an event; \
                 `craft dlq show` has its fields, and `craft dlq purge` removes it"
            ))?;
        }
        for (group, &letters) in &tally.without_group {
            let kept = count(letters, "dead letter");
            note(&format!(
                "kept {kept} of {group}, which does not read {topic}; \
                 start that group first, or name one with --to-group"
            ))?;
        }
        Ok(if all_taken || self.dry_run { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

pub(super) fn report(
    tally: &Tally,
    verb: &str,
    topic: &str,
    dry_run: bool,
    json: bool,
) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Line<'a> {
        topic: &'a str,
        dry_run: bool,
        #[serde(flatten)]
        tally: &'a Tally,
    }
    match json {
        true => write_json_line(&mut io::stdout(), &Line { topic, dry_run, tally }),
        false => say(&format!("{verb} {} on {topic}", count(tally.letters, "dead letter"))),
    }
}
