//! Puts tokens and the comments between them on lines, and aligns the columns.

use unicode_width::UnicodeWidthStr;

use super::tokens::{Blank, Gap, Token};
use crate::source::Source;

/// A cell that is wider does not push the others of its column aside.
const MAX_ALIGNED_WIDTH: usize = 60;

/// A blank line has no cells.
#[derive(Default)]
struct Line {
    depth: usize,
    cells: Vec<String>,
    /// It carries on the line above, so it takes no part in columns.
    continues: bool,
    comment: Option<String>,
}

pub(super) fn print(source: &Source, tokens: &[Token]) -> String {
    let mut page = Page { lines: Vec::new(), depth: 0 };
    let mut end = 0;
    for token in tokens {
        page.gap(&source.text[end..token.range.start], token.before);
        page.write(&source.text[token.range.clone()]);
        end = token.range.end;
    }
    page.comments(&source.text[end..], 0, Blank::AsWritten);
    let mut text = String::with_capacity(source.text.len());
    for block in page.lines.chunk_by(is_same_block) {
        align(block, &mut text);
    }
    text
}

struct Page {
    lines: Vec<Line>,
    /// That of the last line that began something.
    depth: usize,
}

impl Page {
    fn write(&mut self, text: &str) {
        if let Some(cell) = self.lines.last_mut().and_then(|line| line.cells.last_mut()) {
            cell.push_str(text);
        }
    }

    fn start_line(&mut self, depth: usize, after_blank: bool) -> &mut Line {
        if after_blank && !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
        self.lines.push_mut(Line { depth, cells: vec![String::new()], ..Line::default() })
    }

    /// `between` is what the source has between two tokens: blanks and comments.
    fn gap(&mut self, between: &str, gap: Gap) {
        let has_comment = between.contains("//");
        match gap {
            Gap::Line(depth, blank) => {
                let after_blank = self.comments(between, depth, blank);
                self.start_line(depth, after_blank);
                self.depth = depth;
            }
            Gap::Closing(depth) => {
                let opener = self.lines.last().and_then(|line| line.cells.last());
                let is_empty = opener.is_some_and(|cell| cell.ends_with('{'));
                if has_comment || !is_empty {
                    self.comments(
                        between,
                        depth + 1,
                        if is_empty { Blank::Never } else { Blank::AsWritten },
                    );
                    self.start_line(depth, false);
                    self.depth = depth;
                }
            }
            _ if has_comment => {
                self.comments(between, self.depth + 1, Blank::Never);
                self.start_line(self.depth + 1, false).continues = true;
            }
            Gap::Column
                if let Some(line) = self.lines.last_mut().filter(|line| !line.continues) =>
            {
                line.cells.push(String::new());
            }
            Gap::Column | Gap::Space => self.write(" "),
            Gap::Nothing => {}
        }
    }

    /// Writes the comments in `between`, and says whether a blank line must follow. After the
    /// first line, blank lines stay as written: one detaches a comment from what comes next.
    fn comments(&mut self, between: &str, depth: usize, mut blank: Blank) -> bool {
        let mut pieces = between.split('\n').map(str::trim);
        if let Some(line) = self.lines.last_mut() {
            line.comment = pieces.next().filter(|piece| !piece.is_empty()).map(str::to_owned);
        }
        let mut empty_pieces = 0;
        let wanted =
            |blank, written| blank == Blank::Always || (blank == Blank::AsWritten && written);
        for piece in pieces {
            if piece.is_empty() {
                empty_pieces += 1;
                continue;
            }
            self.start_line(depth, wanted(blank, empty_pieces > 0));
            self.write(piece);
            (blank, empty_pieces) = (Blank::AsWritten, 0);
        }
        // The last piece is the indentation of the next token.
        wanted(blank, empty_pieces > 1)
    }
}

/// Columns run until a blank line or the end of a body.
fn is_same_block(above: &Line, line: &Line) -> bool {
    !line.cells.is_empty() && (above.depth == 0) == (line.depth == 0)
}

fn align(block: &[Line], text: &mut String) {
    let mut widths = Vec::new();
    for line in block.iter().filter(|line| line.cells.len() > 1) {
        widths.resize(widths.len().max(line.cells.len()), 0);
        for (width, cell) in widths.iter_mut().zip(&line.cells) {
            *width =
                (*width).max(Some(cell.width()).filter(|&w| w <= MAX_ALIGNED_WIDTH).unwrap_or(0));
        }
    }
    for line in block {
        text.extend(std::iter::repeat_n('\t', line.depth));
        if let Some((last, others)) = line.cells.split_last() {
            for (cell, width) in others.iter().zip(&widths) {
                text.push_str(cell);
                text.extend(std::iter::repeat_n(' ', width.saturating_sub(cell.width()) + 1));
            }
            text.push_str(last);
        }
        text.extend(line.comment.iter().flat_map(|comment| [" ", comment]));
        text.push('\n');
    }
}
