//! Keeps a wrong topic from passing for a quiet one.

use std::error::Error;
use std::io;

use craft_codegen::tools::nearest;
use craft_runtime::admin::{Admin, AdminError, Filter, Scope, Since};

use crate::terminal::note;

/// Refuses `NAME@N`, the name of a contract's major, unless a topic is really called so.
pub async fn refuse_major(admin: &Admin, topic: &str) -> Result<(), Box<dyn Error>> {
    let split = topic.rsplit_once('@').map(|(name, major)| (name, major.parse::<u32>()));
    let Some((name, Ok(major))) = split else {
        return Ok(());
    };
    match exists(admin, topic).await {
        Ok(true) => return Ok(()),
        Ok(false) => {}
        // Some brokers refuse the very name.
        Err(AdminError::Transport(error)) if error.is_permanent() => {}
        Err(error) => return Err(error.into()),
    }
    let usual = if major > 1 { format!("{name}.v{major}") } else { name.to_owned() };
    Err(format!(
        "there is no topic `{topic}`; this command takes a topic, and major {major} of `{name}` \
         travels on `{usual}` unless the design gives it a `@topic`"
    )
    .into())
}

async fn exists(admin: &Admin, topic: &str) -> Result<bool, AdminError> {
    Ok(has_records(admin, topic).await?
        || admin.dead_letters(topic, Filter::all()).await?.next().await?.is_some()
        || !admin.groups(&Scope::topic(topic)).await?.is_empty())
}

pub async fn has_records(admin: &Admin, topic: &str) -> Result<bool, AdminError> {
    Ok(admin.read(topic, Since::Oldest).await?.next().await?.is_some())
}

/// For a command that found nothing. A user who may not list groups only goes without the note.
pub async fn note_if_unread(admin: &Admin, topic: &str) -> io::Result<()> {
    if !admin.groups(&Scope::topic(topic)).await.is_ok_and(|readers| readers.is_empty()) {
        return Ok(());
    }
    let all = admin.groups(&Scope { group: None, topic: None }).await.unwrap_or_default();
    let read = all.iter().flat_map(|status| &status.group.topics).map(String::as_str);
    note(&match nearest(topic, read) {
        Some(near) => format!("no group reads `{topic}`; did you mean `{near}`?"),
        None => format!("no group reads `{topic}`; `craft groups` lists the topics that are read"),
    })
}
