//! A database's tables and columns in a bounded text.

use windlass_core::text;

use super::rows::Rows;

/// Takes rows of table, column and type. Tables that `sql` names come first. Those for which
/// there is no room are only named, followed by `hint`.
pub(super) fn summary(columns: &Rows, sql: &str, room: usize, hint: &str) -> String {
    let mut tables: Vec<&[Vec<String>]> = columns.rows.chunk_by(|a, b| a[0] == b[0]).collect();
    if tables.is_empty() {
        return "It has no tables that this user can see.".into();
    }
    tables.sort_by_key(|table| !mentions(sql, &table[0][0]));
    let (mut lines, mut left_out, mut used) = (Vec::new(), Vec::new(), 0);
    for table in tables {
        let each: Vec<String> = table.iter().map(|row| row[1..].join(" ")).collect();
        let line = text::one_line(&format!("{}({})", table[0][0], each.join(", ")), room / 2);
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

pub(super) fn mentions(sql: &str, table: &str) -> bool {
    sql.to_lowercase().contains(&table.trim_matches(['"', '`']).to_lowercase())
}
