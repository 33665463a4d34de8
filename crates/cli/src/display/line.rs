//! A styled line. Text gets in only through `printable`, so none of it can be an escape sequence.

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;
use windlass_core::text::printable;

pub(crate) const TAB: &str = "    ";
/// Chinese may break between any two characters, except before these.
const NO_BREAK_BEFORE: &str = "，。、；：？！）》」』】";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Line(Vec<(Style, String)>);

impl Line {
    pub(crate) fn new(style: Style, text: &str) -> Self {
        Self::default().with(style, text)
    }

    /// One for each line of `text`.
    pub(crate) fn each(style: Style, text: &str) -> Vec<Self> {
        text.lines().map(|line| Self::new(style, line)).collect()
    }

    pub(crate) fn with(mut self, style: Style, text: &str) -> Self {
        self.push(style, &printable(text).replace('\t', TAB).replace('\n', " "));
        self
    }

    pub(crate) fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    fn push(&mut self, style: Style, clean: &str) {
        match self.0.last_mut() {
            Some((last, text)) if *last == style => *text += clean,
            _ if clean.is_empty() => {}
            _ => self.0.push((style, clean.into())),
        }
    }

    /// The columns that it takes.
    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub(crate) fn render(&self, styled: bool) -> String {
        let span = |(style, text): &(Style, String)| match styled {
            true => format!("{style}{text}{style:#}"),
            false => text.clone(),
        };
        self.0.iter().map(span).collect()
    }

    fn cells(&self) -> impl Iterator<Item = (Style, &str)> {
        self.0.iter().flat_map(|(style, text)| text.graphemes(true).map(|cell| (*style, cell)))
    }

    /// As much as fits in `width` columns.
    pub(crate) fn cut(&self, width: usize) -> Self {
        let (mut line, mut used) = (Self::default(), 0);
        for (style, cell) in self.cells() {
            used += cell.width();
            if used > width {
                break;
            }
            line.push(style, cell);
        }
        line
    }

    /// Rows of at most `width` columns, broken between words, the later ones indented by `hang`.
    pub(crate) fn wrap(&self, width: usize, hang: usize) -> Vec<Self> {
        let (cells, hang) = (self.cells().collect::<Vec<_>>(), hang.min(width / 2));
        let (mut rows, mut rest, mut indent) = (vec![], &cells[..], 0);
        loop {
            let mut used = indent;
            let over = rest.iter().position(|(_, cell)| {
                used += cell.width();
                used > width
            });
            let may_break = |at: &usize| {
                let (before, after) = (rest[at - 1].1, rest[*at].1);
                let is_gap = [before, after].iter().any(|cell| *cell == " " || cell.width() > 1);
                is_gap && !NO_BREAK_BEFORE.contains(after)
            };
            let end = over.map_or(rest.len(), |over| {
                (over / 2 + 1..=over).rev().find(may_break).unwrap_or(over.max(1))
            });
            let mut row = Self::new(Style::new(), &" ".repeat(indent));
            rest[..end].iter().for_each(|(style, cell)| row.push(*style, cell));
            rows.push(row);
            let space = rest.get(end).is_some_and(|(_, cell)| *cell == " ");
            (rest, indent) = (&rest[end + usize::from(space)..], hang);
            if rest.is_empty() {
                return rows;
            }
        }
    }
}
