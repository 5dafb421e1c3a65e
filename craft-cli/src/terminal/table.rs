use std::io::{self, BufWriter, Stdout, Write};

use unicode_width::UnicodeWidthStr;

use super::safe;

/// Rows are held back only this long to measure the columns, so a table can be of any length.
const MEASURED_ROWS: usize = 500;
const MAX_PADDED_WIDTH: usize = 60;

/// Aligned columns on standard output. Without a row, it prints nothing.
pub struct Table<const N: usize> {
    out: BufWriter<Stdout>,
    widths: [usize; N],
    held: Vec<[String; N]>,
    rows: u64,
}

impl<const N: usize> Table<N> {
    pub fn new(titles: [&str; N]) -> Self {
        let (widths, held) = (titles.map(str::len), vec![titles.map(String::from)]);
        Self { out: BufWriter::new(io::stdout()), widths, held, rows: 0 }
    }

    pub fn row(&mut self, cells: [&str; N]) -> io::Result<()> {
        let cells = cells.map(safe);
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = cell.width().min(MAX_PADDED_WIDTH).max(*width);
        }
        self.held.push(cells);
        self.rows += 1;
        if self.held.len() < MEASURED_ROWS { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        for cells in self.held.drain(..).filter(|_| self.rows > 0) {
            let padded = cells.iter().zip(self.widths).map(|(cell, width)| {
                format!("{cell}{:1$}  ", "", width.saturating_sub(cell.width()))
            });
            writeln!(self.out, "{}", padded.collect::<String>().trim_end())?;
        }
        self.out.flush()
    }
}
