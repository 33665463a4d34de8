//! Markdown as it streams. A line is final once it ends, so nothing above it is drawn again.

use anstyle::{AnsiColor, Style};

use crate::display::{BOLD, DIM, Line, PLAIN, Voice};

const CODE: Style = AnsiColor::Cyan.on_default();
/// A line or a table that grows beyond these is settled as far as it has come.
const MOST_OPEN_BYTES: usize = 4096;
const MOST_TABLE_ROWS: usize = 200;

#[derive(Clone, Default)]
pub(super) struct Markdown {
    /// Without styles the marks stay, since nothing else would show the emphasis.
    styled: bool,
    voice: Voice,
    open: String,
    /// The backticks or tildes that opened the code block.
    fence: Option<String>,
    table: Vec<String>,
}

impl Markdown {
    pub(super) fn new(styled: bool) -> Self {
        Self { styled, ..Self::default() }
    }

    /// The rows that `piece` completes.
    pub(super) fn push(&mut self, voice: Voice, piece: &str, width: usize) -> Vec<Line> {
        self.voice = voice;
        let mut rows = vec![];
        for part in piece.split_inclusive('\n') {
            self.open += part;
            if part.ends_with('\n') || self.open.len() > MOST_OPEN_BYTES {
                let line = std::mem::take(&mut self.open);
                rows.extend(self.line(line.trim_end(), width));
            }
        }
        rows
    }

    /// The rows that are left, after which a new reply may begin.
    pub(super) fn finish(&mut self, width: usize) -> Vec<Line> {
        let open = std::mem::take(&mut self.open);
        let mut rows = if open.is_empty() { vec![] } else { self.line(open.trim_end(), width) };
        rows.extend(self.end_table(width));
        self.fence = None;
        rows
    }

    /// What is not final yet, as it looks so far.
    pub(super) fn pending(&self, width: usize) -> Vec<Line> {
        self.clone().finish(width).iter().flat_map(|row| row.wrap(width, 0)).collect()
    }

    fn line(&mut self, line: &str, width: usize) -> Vec<Line> {
        let text = line.trim_start();
        if self.voice == Voice::Thought {
            return Line::new(DIM, line).wrap(width, 0);
        }
        // Code is left for the terminal to wrap, so that it can be copied as it is.
        if let Some(fence) = &self.fence {
            let closes = text.starts_with(fence) && text.chars().all(|c| fence.contains(c));
            self.fence.take_if(|_| closes);
            return vec![Line::new(if closes { DIM } else { CODE }, line)];
        }
        if text.starts_with('|') && self.table.len() < MOST_TABLE_ROWS {
            self.table.push(text.into());
            return vec![];
        }
        let mut rows = self.end_table(width);
        let mark = ['`', '~'].map(|mark| run_of(mark, text)).into_iter().find(|run| run.len() > 2);
        match mark.filter(|mark| !text[mark.len()..].contains('`')) {
            Some(mark) => {
                self.fence = Some(mark.into());
                rows.push(Line::new(DIM, line));
            }
            None => rows.extend(self.prose(&line[..line.len() - text.len()], text, width)),
        }
        rows
    }

    fn prose(&self, indent: &str, text: &str, width: usize) -> Vec<Line> {
        if text.len() > 2 && ['-', '*', '_'].iter().any(|mark| run_of(*mark, text) == text) {
            return vec![Line::new(DIM, &"─".repeat(width.min(40)))];
        }
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        let is_number = |digits: &str| digits.parse::<u16>().is_ok();
        let (marker, style, text) = match first {
            "-" | "*" | "+" => ("• ".into(), PLAIN, rest),
            ">" => ("│ ".into(), DIM, rest),
            _ if first.strip_suffix(['.', ')']).is_some_and(is_number) => {
                (format!("{first} "), PLAIN, rest)
            }
            _ if self.styled && (1..=6).contains(&first.len()) && run_of('#', first) == first => {
                (String::new(), BOLD, rest)
            }
            _ => (String::new(), PLAIN, text),
        };
        let start = Line::new(PLAIN, indent).with(style, &marker);
        let hang = start.width();
        start.then(self.inline(text, style)).wrap(width, hang)
    }

    /// Underscores are left alone: in talk of code they are far more often part of a name.
    fn inline(&self, mut text: &str, style: Style) -> Line {
        let mut line = Line::default();
        while let Some(at) = text.find(['`', '*', '~', '[']).filter(|_| self.styled) {
            let (before, rest) = text.split_at(at);
            let mark = run_of(rest.chars().next().unwrap_or_default(), rest);
            let in_word = before.ends_with(|c: char| c.is_ascii_alphanumeric());
            let (span, after) = self
                .span(mark, &rest[mark.len()..], style)
                .filter(|_| !in_word || mark.starts_with('`'))
                .unwrap_or((Line::new(style, mark), &rest[mark.len()..]));
            (line, text) = (line.with(style, before).then(span), after);
        }
        line.with(style, text)
    }

    /// The span that `mark` opens, and what follows it.
    fn span<'a>(&self, mark: &str, text: &'a str, style: Style) -> Option<(Line, &'a str)> {
        if mark == "[" {
            let (label, rest) = text.split_once(']')?;
            let (address, after) = rest.strip_prefix('(')?.split_once(')')?;
            let link = self.inline(label, style.underline()).with(DIM, &format!(" ({address})"));
            return Some((link, after));
        }
        let (inner, after) = text.split_once(mark)?;
        let style = match mark {
            _ if mark.starts_with('`') => return Some((Line::new(CODE, inner), after)),
            _ if inner.trim() != inner || inner.starts_with(['.', '/']) => return None,
            "*" => style.italic(),
            "**" => style.bold(),
            "***" => style.bold().italic(),
            "~~" => style.strikethrough(),
            _ => return None,
        };
        Some((self.inline(inner, style), after))
    }

    /// The table so far, in columns if the window is wide enough.
    fn end_table(&mut self, width: usize) -> Vec<Line> {
        let source = std::mem::take(&mut self.table);
        let is_rule = |row: &&String| row.contains('-') && row.chars().all(|c| "|-: ".contains(c));
        let has_head = source.get(1).is_some_and(|row| is_rule(&row));
        let cells = |(at, row): (usize, &String)| {
            let style = if at == 0 { BOLD } else { PLAIN };
            let row = row[1..].strip_suffix('|').unwrap_or(&row[1..]).replace("\\|", "\0");
            row.split('|').map(|cell| self.inline(&cell.trim().replace('\0', "|"), style)).collect()
        };
        let body = source.iter().enumerate().filter(|(at, _)| *at != 1);
        let table: Vec<Vec<Line>> = body.map(cells).collect();
        let widest = |at| table.iter().filter_map(|row| row.get(at)).map(Line::width).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        if !has_head || widths.iter().map(|width| width + 3).sum::<usize>() > width + 3 {
            return source.iter().flat_map(|row| self.inline(row, PLAIN).wrap(width, 2)).collect();
        }
        let aligned = |row: Vec<Line>| {
            let (mut line, mut gap) = (Line::default(), None);
            for (cell, width) in row.into_iter().zip(&widths) {
                if let Some(gap) = gap.replace(width - cell.width()) {
                    line = line.with(DIM, &format!("{} │ ", " ".repeat(gap)));
                }
                line = line.then(cell);
            }
            line
        };
        let mut rows: Vec<Line> = table.into_iter().map(aligned).collect();
        let rule: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
        rows.insert(1, Line::new(DIM, &rule.join("─┼─")));
        rows
    }
}

/// The `mark`s that `text` starts with.
fn run_of(mark: char, text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(mark).len()]
}
