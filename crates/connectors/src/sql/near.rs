//! What a database has in place of the column or the value that a query asked for in vain.

use super::rows::Rows;
use super::schema::mentions;

const MOST_PROBES: usize = 3;
pub(super) const MOST_VALUES: usize = 5;

/// The tables that have the column which ends `error`, as in "no such column: e.name"; or, for an
/// unknown table, the one with most of the columns in `sql`. `columns` is what `schema::summary` takes.
pub(super) fn owners(error: &str, sql: &str, columns: &Rows) -> Option<String> {
    if error.starts_with("no such table: ") {
        let words = Vec::from_iter(sql.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let is_used = |row: &&Vec<String>| words.iter().any(|it| it.eq_ignore_ascii_case(&row[1]));
        let used = |table: &[Vec<String>]| table.iter().filter(is_used).count();
        let mut tables = Vec::from_iter(columns.rows.chunk_by(|a, b| a[0] == b[0]));
        tables.sort_by_key(|table| used(table));
        let best =
            tables.pop().filter(|best| used(best) > tables.last().map_or(0, |it| used(it)))?;
        return Some(format!(". Did you mean {}?", best[0][0]));
    }
    let name = error.strip_prefix("no such column: ")?.split(" - ").next()?;
    let name = name.trim_matches('"').rsplit('.').next()?;
    let having = columns.rows.iter().filter(|row| row[1].eq_ignore_ascii_case(name));
    let tables: Vec<_> = having.take(MOST_VALUES).map(|row| row[0].as_str()).collect();
    (!tables.is_empty()).then(|| format!(". {name} is a column of {}.", tables.join(" and ")))
}

/// A text that a query compares a column with.
pub(super) struct Comparison<'a> {
    table: &'a str,
    column: &'a str,
    /// As SQL has it, with its quotes.
    text: &'a str,
}

/// Each `column = 'text'` or `column IN ('text'` in `sql`, with the text columns of that name in the tables that it names.
pub(super) fn comparisons<'a>(sql: &'a str, columns: &'a Rows) -> Vec<Comparison<'a>> {
    let (mut found, mut rest) = (Vec::new(), sql);
    while let Some((before, after)) = rest.split_once('\'')
        && let Some(end) = after.find('\'')
    {
        let (text, before) = (&rest[before.len()..][..end + 2], before.trim_end());
        rest = &after[end + 1..];
        let listed = before.strip_suffix('(').map(str::trim_end);
        let listed = listed.and_then(|it| it.strip_suffix(" IN").or(it.strip_suffix(" in")));
        let compared = before.strip_suffix('=').or(listed);
        let name = compared.and_then(|left| left.trim_end().rsplit([' ', '\n', '.', '(']).next());
        let is_meant = |row: &&Vec<String>| {
            let kind = row[2].to_lowercase();
            name.is_some_and(|name| name.eq_ignore_ascii_case(&row[1]))
                && mentions(sql, &row[0])
                && (kind.contains("text") || kind.contains("char"))
        };
        // An escape would end the text elsewhere than it seems to.
        let meant = columns.rows.iter().filter(|_| !text.contains('\\') && !rest.starts_with('\''));
        found.extend(meant.filter(is_meant).map(|row| Comparison {
            table: &row[0],
            column: &row[1],
            text,
        }));
    }
    found.truncate(MOST_PROBES);
    found
}

impl Comparison<'_> {
    /// A query for the column's values, with the likest first. Its second column is 2 for the text itself.
    pub(super) fn probe(&self) -> String {
        let Self { table, column, text } = self;
        let start: String = text.trim_matches('\'').chars().take(4).collect();
        format!(
            "SELECT {column}, max(CASE WHEN {column} = {text} THEN 2 WHEN lower({column}) = lower({text}) THEN 1 \
             WHEN lower({column}) LIKE lower('%{start}%') THEN 0 ELSE -1 END) FROM {table} \
             WHERE {column} IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, count(*) DESC LIMIT {MOST_VALUES}"
        )
    }

    /// A note from the `values` that the probe gave, unless the column has the text.
    pub(super) fn note(&self, values: &Rows) -> Option<String> {
        let Self { table, column, text } = self;
        let best = &values.rows.first().filter(|best| best[1] != "2")?[1];
        let likest = values.rows.iter().filter(|row| row[1] == *best);
        let likest: Vec<_> =
            likest.map(|row| format!("'{}'", windlass_core::text::one_line(&row[0], 60))).collect();
        Some(match &likest[..] {
            [only] if best != "-1" => format!(
                "\nNo row of {table} has {text} in that column. Did you mean {column} = {only}?"
            ),
            _ => format!(
                "\nNo row of {table} has {column} = {text}. Its values include {}.",
                likest.join(", ")
            ),
        })
    }
}
