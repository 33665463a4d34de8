//! One table, for a terminal, for Markdown or for a page.

use super::markup::escaped;

/// The first row is the heading.
pub(super) struct Table(Vec<Vec<String>>);

impl Table {
    pub(super) fn new<const N: usize>(heading: [&str; N]) -> Self {
        Self(vec![heading.map(String::from).into()])
    }

    pub(super) fn push(&mut self, row: impl Into<Vec<String>>) {
        self.0.push(row.into());
    }

    pub(super) fn has_rows(&self) -> bool {
        self.0.len() > 1
    }

    pub(super) fn text(&self) -> String {
        let widest =
            |column: usize| self.0.iter().map(|row| width(&row[column])).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.0[0].len()).map(widest).collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths);
            let cells =
                cells.map(|(cell, room)| cell.clone() + &" ".repeat(room + 2 - width(cell)));
            format!("{}\n", cells.collect::<String>().trim_end())
        };
        self.0.iter().map(line).collect()
    }

    pub(super) fn markdown(&self) -> String {
        let line = |row: &Vec<String>| {
            row.iter()
                .fold("|".to_owned(), |line, cell| format!("{line} {} |", cell.replace('|', "\\|")))
                + "\n"
        };
        let rule = format!("|{}\n", "---|".repeat(self.0[0].len()));
        line(&self.0[0]) + &rule + &self.0[1..].iter().map(line).collect::<String>()
    }

    pub(super) fn html(&self) -> String {
        let mut html = String::from("<table>");
        for (at, row) in self.0.iter().enumerate() {
            let tag = if at == 0 { "th" } else { "td" };
            html += "\n<tr>";
            html.extend(row.iter().map(|cell| format!("<{tag}>{}</{tag}>", escaped(cell))));
            html += "</tr>";
        }
        html + "\n</table>"
    }
}

fn width(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}
