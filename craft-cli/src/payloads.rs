//! Splits a text into one JSON payload, or into JSON Lines.

use serde_json::error::Category;
use serde_json::value::RawValue;

/// Each payload or what is wrong with it, with the number of its line. Blank lines hold none.
pub fn split(text: &str) -> Vec<(usize, Result<&RawValue, String>)> {
    let lines = || (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let is_whole_payload = |(_, line): (_, &str)| {
        line.starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(line).is_ok()
    };
    match serde_json::from_str(text) {
        Ok(payload) => lines().take(1).map(|(number, _)| (number, Ok(payload))).collect(),
        // One payload over several lines has no line that is a payload itself.
        Err(error) if lines().count() > 1 && !lines().any(is_whole_payload) => {
            vec![(error.line(), Err(explain(&error)))]
        }
        Err(_) => {
            let read = |line| serde_json::from_str(line).map_err(|error| explain(&error));
            lines().map(|(number, line)| (number, read(line))).collect()
        }
    }
}

fn explain(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let cause = text.split(" at line ").next().unwrap_or_default();
    match error.classify() {
        Category::Eof => "the JSON ends too early".into(),
        _ if cause == "trailing characters" => format!(
            "more follows the payload at column {}; put each payload on one line, as `jq -c` does",
            error.column()
        ),
        _ => format!("not JSON at column {}: {cause}", error.column()),
    }
}
