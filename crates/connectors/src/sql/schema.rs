//! A database's tables and columns in a bounded text.

use windlass_core::text;

use super::rows::Rows;

const COMMENT_BYTES: usize = 200;

/// Takes rows of table, column, type, foreign key, the column's comment and the table's. Tables
/// that `sql` names come first. Those for which there is no room are only named, followed by `hint`.
pub(super) fn summary(columns: &Rows, sql: &str, room: usize, hint: &str) -> String {
    let mut tables: Vec<&[Vec<String>]> = columns.rows.chunk_by(|a, b| a[0] == b[0]).collect();
    if tables.is_empty() {
        return "It has no tables that this user can see.".into();
    }
    tables.sort_by_key(|table| !mentions(sql, &table[0][0]));
    let (mut lines, mut left_out, mut used) = (Vec::new(), Vec::new(), 0);
    for table in tables {
        let line = text::one_line(&line(table), room / 2);
        if used + line.len() <= room * 3 / 4 {
            used += line.len() + 1;
            lines.push(line);
        } else {
            left_out.push(table[0][0].as_str());
        }
    }
    let is_partial =
        columns.is_cut || !left_out.is_empty() || lines.iter().any(|l| l.ends_with('…'));
    if !left_out.is_empty() {
        let names = text::one_line(&left_out.join(", "), room - used);
        lines.push(format!("{} more tables: {names}", left_out.len()));
    }
    if is_partial {
        lines.push(format!("This list is cut. {hint}"));
    }
    lines.join("\n")
}

fn line(table: &[Vec<String>]) -> String {
    let given = |cell: &&String| *cell != "NULL";
    let comment = |cell: &String| match given(&cell) {
        true => format!(" /* {} */", text::one_line(cell, COMMENT_BYTES)),
        false => String::new(),
    };
    let columns = table.iter().map(|row| {
        let key = Some(&row[3]).filter(given).map(|key| format!(" REFERENCES {key}"));
        format!("{} {}{}{}", row[1], row[2], key.unwrap_or_default(), comment(&row[4]))
    });
    format!("{}({}){}", table[0][0], Vec::from_iter(columns).join(", "), comment(&table[0][5]))
}

pub(super) fn mentions(sql: &str, table: &str) -> bool {
    sql.to_lowercase().contains(&table.trim_matches(['"', '`']).to_lowercase())
}
