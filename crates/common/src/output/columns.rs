//! A table that is printed as kubectl prints one.

use api_types::{Result, text::printable};
use comfy_table::{ContentArrangement, Table, presets};
use console::{Alignment, measure_text_width, pad_str};

use super::{LINES_AT_ONCE, Tone, print, with_tone};

const GAP: u16 = 2;

/// A column's width is known only after the last row, so the rows wait here as one plain text.
pub struct Columns {
    /// A tab ends each cell, and a line feed each row. No printable cell has either.
    text: String,
    widths: Vec<usize>,
    has_header: bool,
    is_empty: bool,
}

impl Columns {
    pub(super) fn new(header: &[&str], has_header: bool) -> Self {
        let (text, widths) = (String::new(), vec![1; header.len()]);
        let mut columns = Self { text, widths, has_header, is_empty: true };
        if columns.has_header {
            columns.add(header);
        }
        Self { is_empty: true, ..columns }
    }

    /// Cells beyond the last column are left out.
    pub fn add(&mut self, row: impl IntoIterator<Item = impl AsRef<str>>) {
        for (width, cell) in self.widths.iter_mut().zip(row) {
            let cell = printable(cell.as_ref());
            *width = measure_text_width(&cell).max(*width);
            self.text.extend([&*cell, "\t"]);
        }
        self.text.push('\n');
        self.is_empty = false;
    }

    /// Where the last column starts, if no cell is wrapped.
    pub fn start_of_last(&self) -> usize {
        self.widths.iter().rev().skip(1).map(|width| width + usize::from(GAP)).sum()
    }

    pub fn drop_last(&mut self) {
        self.widths.pop();
    }

    /// Prints nothing if there are no rows. With `width`, the cells are wrapped to fit into it.
    pub fn print(&self, width: Option<u16>) -> Result<()> {
        let mut rows = self.text.lines().filter(|_| !self.is_empty).peekable();
        let mut is_header = self.has_header;
        while rows.peek().is_some() {
            let block = rows.by_ref().take(LINES_AT_ONCE);
            let lines = match width {
                Some(width) => self.wrap(block, width),
                None => block.map(|row| self.pad(row)).collect(),
            };
            let paint = |line: &String| match std::mem::take(&mut is_header) {
                true => Tone::Heading.paint(line.trim_end()) + "\n",
                false => with_tone(line.trim_end(), console::Style::for_stdout) + "\n",
            };
            print(&lines.iter().map(paint).collect::<String>())?;
        }
        Ok(())
    }

    fn pad(&self, row: &str) -> String {
        let pad = |(cell, width)| pad_str(cell, width + usize::from(GAP), Alignment::Left, None);
        row.split_terminator('\t').zip(self.widths.iter().copied()).map(pad).collect()
    }

    fn wrap<'a>(&self, rows: impl Iterator<Item = &'a str>, width: u16) -> Vec<String> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
        table.add_rows(rows.map(|row| row.split_terminator('\t').take(self.widths.len())));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, GAP)));
        table.lines().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_shifts_its_neighbours() {
        let mut columns = Columns::new(&["A", "B", "C"], true);
        columns.add(["a\tb\n", "", "c"]);
        columns.add(["日本", "b", "c"]);
        let lines = Vec::from_iter(columns.text.lines().map(|row| columns.pad(row)));
        assert_eq!(lines, ["A       B  C  ", r"a\tb\n     c  ", "日本    b  c  "]);
        assert_eq!(columns.start_of_last(), 11);
    }
}
