//! CSV and TSV: which character separates the values, and the rows that it makes.

use csv::{ReaderBuilder, StringRecord};

use super::row::{Cell, Grid, MOST_COLUMNS, Row, commonest, is_padding};

/// From the likeliest to be part of a value to the least, which wins a tie.
const SEPARATORS: [u8; 4] = *b",|;\t";
/// The separator of a file that has one column.
const NONE: u8 = 0;
const SAMPLE_ROWS: usize = 200;
const LINE_BYTES: usize = 16 << 20;

pub(super) struct Delimited<'a> {
    text: &'a str,
    pub(super) separator: u8,
}

impl<'a> Delimited<'a> {
    pub(super) fn new(text: &'a str, notes: &mut Vec<String>) -> Result<Self, String> {
        if let Some(at) = text.split('\n').position(|line| line.len() > LINE_BYTES) {
            let (line, most) = (at + 1, LINE_BYTES >> 20);
            return Err(format!("line {line} is over {most} MiB. Import it into a database."));
        }
        // Excel reads a first line `sep=;` as the name of the separator.
        if let [b's', b'e', b'p', b'=', separator @ 1..0x80, b'\n', ..] = *text.as_bytes() {
            return Ok(Self { text, separator });
        }
        let sample =
            |separator| Self { text, separator }.rows().take(SAMPLE_ROWS).collect::<Vec<_>>();
        let scores = SEPARATORS.map(|separator| (regularity(&sample(separator)), separator));
        let (score, separator) =
            scores.into_iter().max_by_key(|(score, _)| *score).unwrap_or_default();
        let lines = sample(NONE);
        if score == 0 || is_name_over_numbers(&lines) {
            return Ok(Self { text, separator: NONE });
        }
        if separator == b',' && is_name_over_phrases(&lines, &sample(separator)) {
            notes.push(format!(
                "it is read as one column, since {} has no comma and the other commas look like \
                 punctuation.",
                lines[0].quote()
            ));
            return Ok(Self { text, separator: NONE });
        }
        Ok(Self { text, separator })
    }
}

/// How well a separator makes a table of `rows`. A header above values counts for more than rows
/// of the same width do, since a preamble may be longer than the table.
fn regularity(rows: &[Row]) -> usize {
    let widths = || rows.iter().filter_map(|row| row.written).filter(|width| *width > 1);
    let is_first_of_its_width =
        |at: usize| rows[..at].iter().all(|row| row.cells.len() != rows[at].cells.len());
    let headed = (1..rows.len())
        .filter(|at| rows[at - 1].heads(&rows[*at]) && is_first_of_its_width(at - 1))
        .map(|at| widths().filter(|width| Some(*width) == rows[at].written).count());
    let (width, times) = commonest(widths());
    let ends_the_file =
        rows.len() > 2 && rows[rows.len() - 3..].iter().all(|row| row.written == Some(width));
    let plain = if times * 3 > rows.len() || ends_the_file { times } else { 0 };
    plain.max(8 * headed.max().unwrap_or(0))
}

/// Under a single name, the comma in `1,5` separates nothing.
fn is_name_over_numbers(lines: &[Row]) -> bool {
    lines.split_first().is_some_and(|(name, rest)| {
        !name.cell(0).text.bytes().any(|byte| SEPARATORS.contains(&byte))
            && rest.iter().all(|line| line.cell(0).is_number() && !line.cell(0).text.contains('\t'))
    })
}

/// Nor does the one in `Smith, Ann`.
fn is_name_over_phrases(lines: &[Row], split: &[Row]) -> bool {
    let is_prose =
        |line: &Row| line.cell(0).text.split(',').skip(1).all(|rest| rest.starts_with(' '));
    let first_split = split.iter().position(|row| row.written != Some(1)).unwrap_or(0);
    first_split > 0
        && !split[first_split].follows_gap
        && !split.get(first_split + 1).is_some_and(|next| split[first_split].heads(next))
        && lines.iter().all(is_prose)
}

impl Grid for Delimited<'_> {
    fn rows(&self) -> Box<dyn Iterator<Item = Row> + '_> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.separator).has_headers(false).flexible(true);
        let mut reader = builder.from_reader(self.text.as_bytes());
        let (mut record, mut follows_gap) = (StringRecord::new(), false);
        Box::new(std::iter::from_fn(move || {
            loop {
                let (from, line) = (reader.position().byte(), reader.position().line() as usize);
                reader.read_record(&mut record).ok().filter(|more| *more)?;
                let raw = self.text.get(from as usize..reader.position().byte() as usize)?;
                let blank_lines = raw.len() - raw.trim_start_matches('\n').len();
                let blanks = record.iter().rev().take_while(|cell| clean(cell).is_empty()).count();
                let kept = record.iter().take((record.len() - blanks).min(MOST_COLUMNS + 1));
                let cells: Vec<_> = kept.map(clean).collect();
                if cells.is_empty() || (line == 1 && raw.starts_with("sep=")) {
                    follows_gap = true;
                    continue;
                }
                return Some(Row {
                    line: line + blank_lines,
                    cells,
                    written: Some(record.len()),
                    follows_gap: std::mem::take(&mut follows_gap) || blank_lines > 0,
                    is_unclosed: record.as_slice().contains('\n')
                        && raw.matches('"').count() % 2 == 1,
                    sum_formulas: Vec::new(),
                });
            }
        }))
    }
}

/// Also undoes `="007"`, which keeps a spreadsheet from dropping the zeros, and quotes that a
/// space after the separator hid from the reader.
fn clean(cell: &str) -> Cell {
    let trimmed = cell.trim_matches(is_padding);
    let opened =
        trimmed.strip_prefix("=\"").or(trimmed.strip_prefix('"').filter(|_| cell.starts_with(' ')));
    Cell::unguarded(opened.and_then(|rest| rest.strip_suffix('"')).unwrap_or(trimmed))
}
