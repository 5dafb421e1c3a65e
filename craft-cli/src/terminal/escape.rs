//! Keeps text from moving the cursor, changing colours or reordering a line.

use std::io::{self, Write};

/// Controls, line separators, and the marks that change the direction of text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with each unsafe character as JSON escapes it. Compact JSON keeps its meaning.
pub fn safe(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match is_unsafe(c) {
            true => line.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => line.push(c),
        }
    }
    line
}

/// Valid JSON without the blanks between its tokens. Numbers and the order of keys stay as they are.
pub fn compact_json(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |&c: &char| {
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}

pub fn write_json_line(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(out, "{}", safe(&compact_json(&serde_json::to_string(value)?)))
}
