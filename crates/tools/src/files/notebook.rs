//! A Jupyter notebook as the text of its cells, and the way from a changed cell back to its JSON.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use windlass_core::text;
use windlass_runtime::ToolError;

use super::bounds::Place;
use super::document::Replacement;
use super::failures::invalid;

/// How much of one output is shown.
const OUTPUT_BYTES: usize = 2000;

#[derive(Deserialize)]
pub(super) struct Notebook<'a> {
    #[serde(skip)]
    json: &'a str,
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<Output>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    text: Value,
    data: BTreeMap<String, Value>,
    traceback: Vec<String>,
}

pub(super) fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("ipynb"))
}

/// Refuses a change from a notebook to something that is none.
pub(super) fn check_whole(place: &Place, before: &str, after: &str) -> Result<(), ToolError> {
    let parses = |json| Notebook::parse(json).is_some();
    match is_named(&place.real) && parses(before) && !parses(after) {
        true => Err(broken(&place.name)),
        false => Ok(()),
    }
}

/// Refuses a change after which a notebook would not open.
pub(super) fn broken(name: &str) -> ToolError {
    invalid(format!(
        "this would leave {name} no valid notebook, so it is unchanged. Edit the text of a cell, or \
         write all of its JSON."
    ))
}

impl<'a> Notebook<'a> {
    /// Gives `None` if `json` is no notebook. Such a file is treated as any other.
    pub(super) fn parse(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok().map(|notebook| Self { json, ..notebook })
    }

    /// Each cell under a heading, with the text of its outputs. `mask` is applied before any cut.
    pub(super) fn text(&self, mask: impl Fn(&mut String)) -> String {
        let mut parts = vec![];
        for (index, (cell, source)) in self.cells.iter().zip(self.sources()).enumerate() {
            parts.push(format!("[Cell {}: {}]\n{source}", index + 1, cell.cell_type));
            for Output { text, data, traceback } in &cell.outputs {
                let plain = data.get("text/plain").map(joined).unwrap_or_default();
                let mut shown =
                    text::printable(&(joined(text) + &plain + &traceback.join("\n"))).to_string();
                mask(&mut shown);
                let others = data.keys().filter(|kind| *kind != "text/plain");
                let others: String =
                    others.map(|kind| format!("; its {kind} is left out")).collect();
                parts.push(format!("[Output{others}]\n{}", text::ends(&shown, OUTPUT_BYTES)));
            }
        }
        parts.iter().map(|part| part.trim_end_matches('\n').to_owned() + "\n").collect()
    }

    pub(super) fn sources(&self) -> Vec<String> {
        let source =
            |cell: &Cell| joined(&serde_json::from_str(cell.source.get()).unwrap_or_default());
        self.cells.iter().map(source).collect()
    }

    /// What gives the cell at `index` this `source`, laid out as its present one is.
    pub(super) fn replacement(&self, index: usize, source: &str) -> Replacement {
        let old = self.cells[index].source.get();
        let start = old.as_ptr().addr() - self.json.as_ptr().addr();
        let new = match old.strip_prefix('[').and_then(|list| list.strip_suffix(']')) {
            Some(list) => {
                let (before, after) =
                    (&list[..list.len() - list.trim_start().len()], &list[list.trim_end().len()..]);
                let lines = source
                    .split_inclusive('\n')
                    .map(|line| format!("{before}{}", Value::from(line)));
                format!("[{}{after}]", lines.collect::<Vec<_>>().join(","))
            }
            None => Value::from(source).to_string(),
        };
        (start..start + old.len(), new)
    }
}

/// A notebook writes a text as one string, or as a list of lines.
fn joined(text: &Value) -> String {
    let lines = text.as_array().map_or(std::slice::from_ref(text), Vec::as_slice);
    lines.iter().filter_map(Value::as_str).collect()
}
