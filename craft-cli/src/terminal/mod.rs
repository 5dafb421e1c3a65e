//! Talking to a person at a terminal. Text from a broker reaches it only through this module.

mod escape;
mod progress;
mod table;

use std::error::Error;
use std::io::{self, Write};

pub use escape::{compact_json, safe, write_json_line};
pub use progress::Progress;
pub use table::Table;

/// `3 events`, or `1 event`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Prints a line of the result.
pub fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", safe(line))
}

/// Prints a line that is no part of the result.
pub fn note(line: &str) -> io::Result<()> {
    writeln!(io::stderr(), "{}", safe(line))
}

/// Fails unless the answer is yes.
pub fn confirm(question: &str) -> Result<(), Box<dyn Error>> {
    write!(io::stderr(), "{} [y/N] ", safe(question))?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        note("")?;
    }
    match &*answer.trim().to_ascii_lowercase() {
        "y" | "yes" => Ok(()),
        _ => Err("not confirmed, so nothing was changed; --yes skips the question".into()),
    }
}
