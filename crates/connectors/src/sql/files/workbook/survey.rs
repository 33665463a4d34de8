//! What calamine does not tell: which rows are hidden or merged, and how large a workbook is
//! before it is in memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use calamine::Dimensions;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use tokio_util::sync::CancellationToken;
use zip::ZipArchive;

const UNPACKED_BYTES: u64 = 1 << 30;
/// Real sheets pack to a tenth or a fiftieth. Past this size, a far better ratio is refused.
const HARMLESS_BYTES: u64 = 32 << 20;
const MOST_RATIO: u64 = 200;
const MOST_CELLS: u64 = 20_000_000;
const ADVICE: &str = "Save the part that you need as CSV";

type Archive = ZipArchive<BufReader<File>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sql) enum WorkbookKind {
    Xlsx,
    Xls,
    Ods,
}

#[derive(Default)]
pub(super) struct Survey {
    /// Counted from 0.
    pub(super) hidden_rows: Vec<Range<u32>>,
    pub(super) merged: Vec<Dimensions>,
}

/// What is left of the cells and the text that one workbook may have.
pub(super) struct Budget<'a> {
    cells: u64,
    bytes: u64,
    abandoned: &'a CancellationToken,
}

impl<'a> Budget<'a> {
    pub(super) fn new(abandoned: &'a CancellationToken) -> Self {
        Self { cells: MOST_CELLS, bytes: UNPACKED_BYTES / 2, abandoned }
    }

    pub(super) fn spend(&mut self, cells: u64, bytes: u64) -> Result<(), String> {
        let too_wide = || format!("it spans over {MOST_CELLS} cells. {ADVICE}.");
        let too_long = || format!("it has over {} MiB of text. {ADVICE}.", UNPACKED_BYTES >> 21);
        self.cells = self.cells.checked_sub(cells).ok_or_else(too_wide)?;
        self.bytes = self.bytes.checked_sub(bytes).ok_or_else(too_long)?;
        if self.abandoned.is_cancelled() { Err("it is no longer needed.".into()) } else { Ok(()) }
    }
}

/// Tells the kind of a zip or compound file, and refuses one that says it is too large.
pub(in crate::sql) fn kind(path: &Path, is_zip: bool) -> Result<WorkbookKind, String> {
    let packed = path.metadata().map_err(|error| error.to_string())?.len();
    if packed > UNPACKED_BYTES / 4 {
        return Err(format!("the workbook is over {} MiB. {ADVICE}", UNPACKED_BYTES >> 22));
    }
    if !is_zip {
        let file = cfb::open(path).map_err(unreadable)?;
        return match ["EncryptedPackage", "Workbook", "Book"].map(|name| file.exists(name)) {
            [true, ..] => Err("the workbook has a password. Save a copy without one".into()),
            [false, false, false] => Err("it is an Office document, but not a workbook".into()),
            _ => Ok(WorkbookKind::Xls),
        };
    }
    let mut archive = open(path)?;
    let mut unpacked = 0_u64;
    for index in 0..archive.len() {
        unpacked = unpacked.saturating_add(archive.by_index_raw(index).map_err(unreadable)?.size());
    }
    if unpacked > UNPACKED_BYTES.min(HARMLESS_BYTES.max(packed * MOST_RATIO)) {
        let (packed, unpacked) = (packed >> 10, unpacked >> 20);
        return Err(format!(
            "its {packed} KiB would unpack to {unpacked} MiB, which is too much. {ADVICE}"
        ));
    }
    let has = |name| archive.index_for_name(name).is_some();
    if has("content.xml") {
        Ok(WorkbookKind::Ods)
    } else if has("xl/workbook.xml") {
        Ok(WorkbookKind::Xlsx)
    } else {
        Err("it is an archive, but not an .xlsx or .ods workbook. Unpack it, or save it as .xlsx"
            .into())
    }
}

/// One survey for each sheet, in their order.
pub(super) fn of(
    path: &Path,
    kind: WorkbookKind,
    abandoned: &CancellationToken,
) -> Result<Vec<Survey>, String> {
    let mut budget = Budget::new(abandoned);
    if kind == WorkbookKind::Xls {
        return xls(path, &mut budget);
    }
    let mut archive = open(path)?;
    // The sizes that `kind` added up are only what the archive claims.
    for index in 0..archive.len() {
        budget.spend(0, 0)?;
        let part = archive.by_index(index).map_err(unreadable)?;
        let claimed = part.size();
        if io::copy(&mut part.take(claimed + 1), &mut io::sink()).map_err(unreadable)? > claimed {
            return Err(unreadable("a part is larger than it claims"));
        }
    }
    if kind == WorkbookKind::Ods {
        ods(&mut archive, &mut budget)
    } else {
        xlsx(&mut archive, &mut budget)
    }
}

pub(super) fn unreadable(error: impl std::fmt::Display) -> String {
    format!("it is damaged, or not a workbook ({error}). Save it again as .xlsx.")
}

fn open(path: &Path) -> Result<Archive, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    ZipArchive::new(BufReader::new(file)).map_err(unreadable)
}

/// Gives `take` each start of an element in a part, and the length of each text. A part that is
/// not there has none.
fn walk(
    archive: &mut Archive,
    part: &str,
    mut take: impl FnMut(Result<&BytesStart<'_>, usize>) -> Result<(), String>,
) -> Result<(), String> {
    let Ok(part) = archive.by_name(part) else { return Ok(()) };
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::new(part)), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).map_err(unreadable)? {
            Event::Start(element) | Event::Empty(element) => take(Ok(&element))?,
            Event::Text(text) => take(Err(text.len()))?,
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = element
        .attributes()
        .with_checks(false)
        .flatten()
        .find(|each| each.key.local_name().as_ref() == name)?;
    found.normalized_value(XmlVersion::Implicit1_0).ok().map(String::from)
}

fn count(element: &BytesStart<'_>, name: &str) -> Option<u32> {
    attribute(element, name).map(|text| text.parse().unwrap_or(u32::MAX))
}

fn xlsx(archive: &mut Archive, budget: &mut Budget<'_>) -> Result<Vec<Survey>, String> {
    let (mut targets, mut sheets) = (HashMap::new(), Vec::new());
    walk(archive, "xl/_rels/workbook.xml.rels", |event| {
        targets.extend(
            event.ok().and_then(|link| attribute(link, "Id").zip(attribute(link, "Target"))),
        );
        Ok(())
    })?;
    walk(archive, "xl/workbook.xml", |event| {
        let sheet = event.ok().filter(|element| element.local_name().as_ref() == "sheet");
        sheets.extend(sheet.map(|sheet| attribute(sheet, "id").and_then(|id| targets.remove(&id))));
        Ok(())
    })?;
    let each = sheets.into_iter().map(|target| {
        // Many sheets that share one part would multiply the work.
        let target = target.ok_or_else(|| unreadable("a sheet has no part of its own"))?;
        let part = target.strip_prefix('/').map_or(format!("xl/{target}"), String::from);
        let (mut survey, mut row) = (Survey::default(), 0_u32);
        walk(archive, &part, |event| {
            let Ok(element) = event else { return Ok(()) };
            match element.local_name().as_ref() {
                "row" => {
                    budget.spend(1, 0)?;
                    row = count(element, "r").unwrap_or(row.saturating_add(1));
                    if matches!(attribute(element, "hidden").as_deref(), Some("1" | "true")) {
                        survey.hidden_rows.push(row.saturating_sub(1)..row);
                    }
                }
                "mergeCell" => {
                    survey.merged.extend(attribute(element, "ref").as_deref().and_then(area))
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(survey)
    });
    each.collect()
}

/// Reads `B2:C3`.
pub(super) fn area(text: &str) -> Option<Dimensions> {
    let place = |text: &str| {
        let (letters, digits) =
            text.split_at(text.find(|c: char| !c.is_ascii_uppercase()).filter(|at| *at <= 3)?);
        let column =
            letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A' + 1));
        digits.parse::<u32>().ok()?.checked_sub(1).zip(column.checked_sub(1))
    };
    let (start, end) = text.split_once(':')?;
    Some(Dimensions::new(place(start)?, place(end)?))
}

/// A row or a cell may say that it repeats a million times, and calamine would make them all.
fn ods(archive: &mut Archive, budget: &mut Budget<'_>) -> Result<Vec<Survey>, String> {
    let mut surveys = Vec::<Survey>::new();
    // The rows and columns of the current cell, and the corner of the sheet's filled area.
    let (mut rows, mut columns, mut corner) = (0..0_u32, 0..0_u32, (0_u64, 0_u64));
    let next = |last: &Range<u32>, times: Option<u32>| {
        last.end..last.end.saturating_add(times.unwrap_or(1))
    };
    walk(archive, "content.xml", |event| {
        let copies = rows.len() as u64 * columns.len() as u64;
        let element = match event {
            Ok(element) => element,
            Err(bytes) => {
                return budget
                    .spend(0, copies.min(corner.0 * corner.1).saturating_mul(bytes as u64));
            }
        };
        match (element.local_name().as_ref(), surveys.last_mut()) {
            ("table", _) => {
                surveys.push(Survey::default());
                (rows, columns, corner) = (0..0, 0..0, (0, 0));
            }
            ("table-row", Some(survey)) => {
                (rows, columns) = (next(&rows, count(element, "number-rows-repeated")), 0..0);
                if attribute(element, "visibility").is_some_and(|how| how != "visible") {
                    survey.hidden_rows.push(rows.clone());
                }
            }
            ("table-cell" | "covered-table-cell", Some(survey)) => {
                columns = next(&columns, count(element, "number-columns-repeated"));
                let spans = ["number-rows-spanned", "number-columns-spanned"]
                    .map(|name| count(element, name));
                if let [down, across] = spans.map(|span| span.unwrap_or(1).saturating_sub(1))
                    && down.max(across) > 0
                {
                    let end =
                        (rows.start.saturating_add(down), columns.start.saturating_add(across));
                    survey.merged.push(Dimensions::new((rows.start, columns.start), end));
                }
                let is_value = |name: &str| name.starts_with("office:") || name == "table:formula";
                if element.attributes().flatten().any(|each| is_value(each.key.as_ref())) {
                    let grown = (corner.0.max(rows.end.into()), corner.1.max(columns.end.into()));
                    budget.spend(grown.0 * grown.1 - corner.0 * corner.1, 0)?;
                    corner = grown;
                    let copies = (rows.len() as u64 * columns.len() as u64).saturating_sub(1);
                    budget.spend(0, copies.saturating_mul(element.len() as u64))?;
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(surveys)
}

/// The workbook is a stream of records, each a type, a length and its data.
fn xls(path: &Path, budget: &mut Budget<'_>) -> Result<Vec<Survey>, String> {
    const SHEET: u16 = 0x85;
    const ROW: u16 = 0x208;
    const END: u16 = 0x0a;
    /// A formula, a number, a text, a flag and their packed forms. Each starts with its row and column.
    const CELLS: [u16; 7] = [0x06, 0xbd, 0xfd, 0x203, 0x204, 0x205, 0x27e];

    let mut file = cfb::open(path).map_err(unreadable)?;
    let name = if file.exists("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    file.open_stream(name)
        .and_then(|mut part| part.read_to_end(&mut stream))
        .map_err(unreadable)?;
    let word = |data: &[u8], at: usize| {
        data.get(at..at + 2).map_or(0, |pair| u16::from_le_bytes([pair[0], pair[1]]))
    };
    let records = |from: usize| {
        let mut rest = stream.get(from..).unwrap_or_default();
        std::iter::from_fn(move || {
            let (kind, length) = (word(rest, 0), usize::from(word(rest, 2)));
            let data;
            (data, rest) = rest.get(4..)?.split_at_checked(length)?;
            (kind != END).then_some((kind, data))
        })
    };
    let each = records(0).filter(|(kind, _)| *kind == SHEET).map(|(_, sheet)| {
        let (mut survey, mut corner) = (Survey::default(), (0, 0));
        for (kind, data) in records(usize::from(word(sheet, 0)) | usize::from(word(sheet, 2)) << 16)
        {
            let row = word(data, 0);
            if kind == ROW && word(data, 12) & 0x20 != 0 {
                survey.hidden_rows.push(row.into()..u32::from(row) + 1);
            } else if CELLS.contains(&kind) {
                corner =
                    (corner.0.max(u64::from(row) + 1), corner.1.max(u64::from(word(data, 2)) + 1));
            }
        }
        budget.spend(corner.0 * corner.1, 0).map(|()| survey)
    });
    each.collect()
}
