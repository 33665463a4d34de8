//! Where the tables are in a grid: what is preamble, where each starts, and which has the file's name.

use std::collections::{BTreeSet, VecDeque};
use std::ops::RangeInclusive;

use super::header::{self, Header};
use super::row::{Cell, MOST_COLUMNS, Row};
use super::totals::Totals;

const SAMPLE_ROWS: usize = 200;
/// No longer run of rows is taken for a preamble.
const PREAMBLE_ROWS: usize = 50;
const MOST_TABLES: usize = 100;

pub(super) struct Table {
    /// Each column's place in a row, and its name, which may be empty.
    pub(super) columns: Vec<(usize, String)>,
    pub(super) lines: RangeInclusive<usize>,
    /// The lines among those that are not data.
    pub(super) left_out: BTreeSet<usize>,
    pub(super) rows: usize,
    pub(super) notes: Vec<String>,
}

impl Table {
    /// Whether that line is one of its rows of data.
    pub(super) fn holds(&self, line: usize) -> bool {
        self.lines.contains(&line) && !self.left_out.contains(&line)
    }
}

/// The tables of a grid: the main one, then the others in their order.
pub(super) fn tables(mut rows: impl Iterator<Item = Row>) -> Result<Vec<Table>, String> {
    let mut above: Vec<Row> = rows.by_ref().take(SAMPLE_ROWS).collect();
    let sample = above.split_off(header::start(&above));
    let mut blocks = split(above.iter().skip_while(|row| row.filled() < 2).cloned())?;
    blocks.retain(|block| block.has_header() && block.has_values(2) && block.fault.is_none());
    above.retain(|row| {
        !blocks.iter().any(|block| (block.first.line..=block.end).contains(&row.line))
    });
    blocks.extend(split(sample.into_iter().chain(rows))?);

    let mut notes = Vec::new();
    while blocks.len() > 1 && blocks[0].is_preamble() {
        let block = blocks.remove(0);
        notes.push(format!(
            "lines {} to {} are a preamble, and are left out.",
            block.first.line, block.end
        ));
    }
    let size = |block: &Block| block.rows * block.filled.len();
    let largest = blocks.iter().map(size).max().ok_or("it has no rows.")?;
    let is_main = |block: &Block| {
        size(block) == largest
            || (block.has_header() && block.has_values(1) && size(block) * 4 >= largest)
    };
    // A bank puts its summary above the transactions, which have more columns.
    let width = |block: &Block| block.filled.iter().filter(|filled| **filled).count();
    let is_summary = |at: usize| {
        blocks[at + 1..].iter().any(|later| {
            later.rows > 1
                && width(later) > width(&blocks[at])
                && size(later) * 2 > size(&blocks[at])
        })
    };
    let main = (0..blocks.len()).find(|at| is_main(&blocks[*at]) && !is_summary(*at)).unwrap_or(0);
    blocks[..=main].rotate_right(1);
    // Among words alone, nothing tells a title from a header.
    let is_doubtful = !blocks[0].has_values(1) && !blocks[0].first.follows_gap;
    let telling =
        above.iter().filter(|row| row.filled() > 2).chain(above.last().filter(|_| is_doubtful));
    match (above.as_slice(), telling.min_by_key(|row| row.line)) {
        ([only], Some(_)) => {
            notes.push(format!("{} is above the header, and is left out.", only.quote()))
        }
        ([first, .., last], telling) if telling.is_some() || above.len() > 3 => {
            notes.push(format!(
                "lines {} to {} are above the header, and are left out, such as {}.",
                first.line,
                last.line,
                telling.unwrap_or(first).quote()
            ))
        }
        _ => {}
    }
    let mut tables = blocks.into_iter().map(Block::finish).collect::<Result<Vec<_>, _>>()?;
    tables[0].notes.splice(..0, notes);
    Ok(tables)
}

/// Starts a new block at each row that is the header of something else.
fn split(mut rows: impl Iterator<Item = Row>) -> Result<Vec<Block>, String> {
    let (mut blocks, mut ahead) = (Vec::<Block>::new(), VecDeque::new());
    loop {
        ahead.extend(rows.by_ref().take(header::MOST_LEVELS + 2 - ahead.len()));
        let Some(row) = ahead.front() else { return Ok(blocks) };
        if let Some(row) = ahead.iter().find(|row| row.is_unclosed) {
            return Err(format!("a quote in {} is never closed.", row.quote()));
        }
        if let Some(block) = blocks.last_mut()
            && !ahead.get(1).is_some_and(|next| block.ends_at(row, next))
        {
            ahead.pop_front().into_iter().for_each(|row| block.push(row));
        } else if blocks.len() == MOST_TABLES {
            return Err(format!("it holds over {MOST_TABLES} tables. Give them one header."));
        } else {
            let mut block = Block::new(row.clone(), Header::take(&mut ahead));
            block.start = ahead.front().map_or(usize::MAX, |row| row.line);
            // Without a header, the first row must not be asked again whether it starts a block.
            if !block.has_header() {
                ahead.pop_front().into_iter().for_each(|row| block.push(row));
            }
            blocks.push(block);
        }
    }
}

/// A header and the rows under it: a table, unless it turns out to be a preamble.
struct Block {
    first: Row,
    header: Header,
    /// The first and last line under the header.
    start: usize,
    end: usize,
    rows: usize,
    gaps: usize,
    /// Whether an empty row has come, and only titles since.
    is_after_gap: bool,
    /// For each column, whether any row has something in it.
    filled: Vec<bool>,
    /// For each column, how many of the first rows have a value and how many a word.
    kinds: Vec<(usize, usize)>,
    repeated_headers: Vec<usize>,
    totals: Totals,
    fault: Option<String>,
}

impl Block {
    fn new(first: Row, header: Header) -> Self {
        let width = header.width().max(first.cells.len());
        Self {
            start: first.line,
            end: header.levels.last().unwrap_or(&first).line,
            first,
            header,
            rows: 0,
            gaps: 0,
            is_after_gap: false,
            filled: vec![false; width],
            kinds: vec![(0, 0); width],
            repeated_headers: Vec::new(),
            totals: Totals::default(),
            fault: None,
        }
    }

    fn has_header(&self) -> bool {
        !self.header.levels.is_empty()
    }

    /// Whether some column holds at least so many numbers or dates, and few words.
    fn has_values(&self, least: usize) -> bool {
        self.kinds.iter().any(|(values, words)| *values >= least && *values > 2 * words)
    }

    /// Such as the lines `Account,123` and `Currency,EUR` of a bank's export.
    fn is_preamble(&self) -> bool {
        let is_list = self.filled.len() <= 2 || !self.has_header();
        self.rows == 0 || (self.rows <= PREAMBLE_ROWS && is_list && !self.has_values(2))
    }

    fn repeats_header(&self, row: &Row) -> bool {
        self.header.levels.iter().any(|level| level.cells == row.cells)
    }

    fn ends_at(&self, row: &Row, next: &Row) -> bool {
        let width = self.filled.len();
        // Where every other line is empty, an empty line says nothing.
        let is_set_apart = (row.follows_gap || self.is_after_gap) && self.gaps * 2 <= self.rows;
        let is_wider = row.cells.len() > width;
        let is_reshaped = row.written != self.first.written && row.written == next.written;
        let is_header = || {
            let heads_words =
                is_wider && is_set_apart && next.cells.len() > width && !row.looks_like_data();
            let has_value_in_place = self
                .kinds
                .iter()
                .zip(&row.cells)
                .any(|((values, words), cell)| !is_wider && values > words && cell.is_value());
            (heads_words || row.heads(next))
                && !has_value_in_place
                && row.filled() * 2 > next.filled()
                && next.cells.len() <= row.cells.len()
        };
        (is_set_apart || is_wider || is_reshaped) && is_header() && !self.repeats_header(row)
    }

    fn push(&mut self, row: Row) {
        self.end = row.line;
        self.is_after_gap = row.filled() == 1 && (row.follows_gap || self.is_after_gap);
        if self.repeats_header(&row) {
            return self.repeated_headers.push(row.line);
        }
        let width = self.filled.len();
        if row.cells.len() > width {
            // The header has a place for the cell, though no name.
            let has_place = row.written.is_none() || row.written <= self.first.written;
            if !has_place && self.fault.is_none() {
                self.fault = Some(format!(
                    "{} has {}{} values, but the header in line {} has {width} names. \
                     Put quotes round any value that holds the separator.",
                    row.quote(),
                    if row.cells.len() > MOST_COLUMNS { "over " } else { "" },
                    row.cells.len().min(MOST_COLUMNS),
                    self.first.line,
                ));
            }
            self.filled.resize(row.cells.len(), false);
            self.kinds.resize(row.cells.len(), (0, 0));
        }
        self.filled
            .iter_mut()
            .zip(&row.cells)
            .for_each(|(filled, cell)| *filled |= !cell.is_empty());
        if self.rows < PREAMBLE_ROWS && (row.filled() > 1 || width == 1) {
            for ((values, words), cell) in self.kinds.iter_mut().zip(&row.cells) {
                *values += usize::from(cell.is_value());
                *words += usize::from(Cell::is_word(cell));
            }
        }
        self.gaps += usize::from(row.follows_gap);
        self.rows += 1;
        self.totals.push(row, self.filled.len());
    }

    fn finish(self) -> Result<Table, String> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        if self.filled.len() > MOST_COLUMNS {
            return Err(format!("it has over {MOST_COLUMNS} columns. Import it into a database."));
        }
        let columns = (0..self.filled.len()).map(|column| (column, self.header.name(column)));
        let columns =
            columns.filter(|(column, name)| self.filled[*column] || !name.is_empty()).collect();
        let mut notes = self.header.notes;
        let mut left_out = self.totals.finish(&mut notes);
        let rows = self.rows - left_out.len();
        left_out.extend(self.repeated_headers);
        Ok(Table { columns, lines: self.start..=self.end, left_out, rows, notes })
    }
}
