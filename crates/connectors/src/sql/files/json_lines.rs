//! JSON Lines, or one JSON array: a row for each object and a column for each key.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use super::row::{Cell, Grid, MOST_COLUMNS, Row, Stored};

pub(super) struct JsonLines<'a> {
    /// Each object, and the line where it starts.
    objects: Vec<(usize, &'a RawValue)>,
    columns: HashMap<String, usize>,
    pub(super) names: Vec<String>,
}

impl<'a> JsonLines<'a> {
    pub(super) fn new(text: &'a str, notes: &mut Vec<String>) -> Result<Self, String> {
        let mut values = Vec::new();
        if text.trim_start().starts_with('[') {
            values = serde_json::from_str(text).map_err(|error| {
                format!("it is not one JSON array of objects, nor an object a line: {error}.")
            })?;
        } else {
            for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
                match value {
                    Ok(value) => values.push(value),
                    // A log that is still being written ends like this.
                    Err(error) if error.is_eof() && !values.is_empty() => {
                        notes.push("its last record is cut short, and is left out.".into());
                    }
                    Err(error) => return Err(format!("it is not valid JSON: {error}.")),
                }
            }
        }
        let mut file = Self { objects: Vec::new(), columns: HashMap::new(), names: Vec::new() };
        let (mut line, mut counted) = (1, 0);
        for value in values {
            let at = value.get().as_ptr().addr() - text.as_ptr().addr();
            line += text[counted..at].matches('\n').count();
            counted = at;
            let fields =
                fields(value).ok_or_else(|| format!("line {line} is not a JSON object."))?;
            for (key, _) in fields {
                file.columns.entry(key).or_insert_with_key(|key| {
                    file.names.push(key.clone());
                    file.names.len() - 1
                });
            }
            if file.names.len() > MOST_COLUMNS {
                return Err(format!("it has over {MOST_COLUMNS} keys. Import it into a database."));
            }
            file.objects.push((line, value));
        }
        if file.names.is_empty() { Err("it has no rows.".into()) } else { Ok(file) }
    }

    pub(super) fn len(&self) -> usize {
        self.objects.len()
    }
}

/// In the order in which they are written.
fn fields(object: &RawValue) -> Option<Vec<(String, &RawValue)>> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(object.get()).ok()?;
    let mut fields = Vec::from_iter(fields);
    fields.sort_by_key(|(_, value)| value.get().as_ptr());
    Some(fields)
}

/// A number keeps every digit, and an array or object stays JSON.
fn cell(json: &str) -> Cell {
    match json.as_bytes() {
        b"null" => Cell::default(),
        b"true" | b"false" => Cell::stored(Stored::Boolean, json),
        [b'"', ..] => Cell::new(&serde_json::from_str(json).unwrap_or_else(|_| json.to_owned())),
        [b'[' | b'{', ..] => Cell::stored(Stored::Text, json),
        _ => Cell::stored(Stored::Number, json),
    }
}

impl Grid for JsonLines<'_> {
    fn rows(&self) -> Box<dyn Iterator<Item = Row> + '_> {
        Box::new(self.objects.iter().map(|(line, object)| {
            let mut cells = vec![Cell::default(); self.names.len()];
            for (key, value) in fields(object).unwrap_or_default() {
                cells[self.columns[&key]] = cell(value.get());
            }
            Row { line: *line, cells, ..Row::default() }
        }))
    }
}
