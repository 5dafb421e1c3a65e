//! A first pass over a file. It finds the comments and raw strings, and refuses deep nesting before
//! the recursive parser can meet it.

use crate::diagnostic::Findings;
use crate::source::Span;

const MAX_BRACKETS: usize = 64;

/// The parts of a file that are no code, in order.
#[derive(Default)]
pub(super) struct Prose {
    pub comments: Vec<Span>,
    raw_strings: Vec<Span>,
}

impl Prose {
    pub fn is_in_raw_string(&self, at: usize) -> bool {
        let first_open = self.raw_strings.partition_point(|string| string.end <= at);
        self.raw_strings.get(first_open).is_some_and(|string| string.start < at)
    }
}

/// None if `text` nests too deeply.
pub(super) fn prose(text: &str, file: usize, findings: &mut Findings) -> Option<Prose> {
    let bytes = text.as_bytes();
    let mut prose = Prose::default();
    let (mut start, mut open) = (0, Vec::new());
    while let Some(&byte) = bytes.get(start) {
        let mut end = start + 1;
        let find = |wanted: char| text[start + 1..].find(wanted).map(|at| start + 1 + at);
        match byte {
            b'/' if bytes.get(end) == Some(&b'/') => {
                end = find('\n').unwrap_or(text.len());
                prose.comments.push(Span { file, start, end });
            }
            b'`' if let Some(close) = find('`') => {
                end = close + 1;
                prose.raw_strings.push(Span { file, start, end });
            }
            b'"' => end = string_end(bytes, end),
            b'{' | b'(' | b'[' | b'<' if open.len() == MAX_BRACKETS => {
                let message = format!("brackets nest deeper than {MAX_BRACKETS} levels");
                let error = findings.error(Span { file, start, end }, message);
                error.help("close the brackets before this one, or name the inner type");
                return None;
            }
            b'{' => open.push(b'}'),
            b'(' => open.push(b')'),
            b'[' => open.push(b']'),
            b'<' => open.push(b'>'),
            b'}' | b')' | b']' | b'>' => {
                if let Some(opener) = open.iter().rposition(|&closer| closer == byte) {
                    open.truncate(opener);
                }
            }
            _ => {}
        }
        start = end;
    }
    Some(prose)
}

fn string_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        match bytes.get(at..) {
            Some([b'"', ..]) => return at + 1,
            Some([b'\\', next, ..]) if *next != b'\n' => at += 2,
            Some([b'\n', ..] | []) | None => return at,
            Some(_) => at += 1,
        }
    }
}
