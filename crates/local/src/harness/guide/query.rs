//! A question about tables: a few rows of each, then one query that the model writes.

use serde_json::{Value, json};
use windlass_core::Block;

use super::{Next, Notes, Voice, words};
use crate::error::Result;
use crate::harness::grammar::literal;

const SAMPLED_TABLES: usize = 4;
const TRIES: usize = 3;

pub(super) fn is_possible(notes: &Notes) -> bool {
    notes.has_tool("query_sql") && !tables(notes).is_empty()
}

pub(super) fn next(voice: &mut Voice, notes: &Notes) -> Result<Next> {
    let mut tables = tables(notes);
    tables.sort_by_key(|table| std::cmp::Reverse(words::hits(&notes.words, table.line)));
    let samples = tables.iter().take(SAMPLED_TABLES);
    let made = notes.calls_of("query_sql");
    if made.is_empty() {
        let sample = |table: &Table| table.query(&format!("SELECT * FROM {} LIMIT 3", table.name));
        return Ok(Next::Step(
            samples.map(|table| Block::call("query_sql", sample(table))).collect(),
        ));
    }
    let tried = made.get(samples.len()..).unwrap_or_default();
    if tried.last().is_some_and(|(_, seen)| seen.error.is_none()) {
        return Ok(Next::Answer);
    }
    if tried.len() >= TRIES {
        return Ok(Next::Menu);
    }
    let turns = notes.chat(include_str!("prompts/query.txt"));
    let Some(said) = voice.say(&turns, &grammar(notes))? else { return Ok(Next::Menu) };
    let sql = said.trim_start_matches("```sql").trim_end_matches([';', '`']).trim();
    let table = tables.iter().find(|table| sql.contains(table.name)).or(tables.first());
    let args = table.map(|table| table.query(sql));
    let fresh = args.filter(|args| tried.iter().all(|(call, _)| call.args != *args));
    Ok(fresh.map_or(Next::Menu, |args| Next::Step(vec![Block::call("query_sql", args)])))
}

/// A `SELECT` in a code block, whose first `FROM` names a real table or opens a subquery.
pub(super) fn grammar(notes: &Notes) -> String {
    let names: Vec<_> = tables(notes).iter().map(|table| literal(table.name)).collect();
    format!(
        r#"start: "```sql\nSELECT" REST
REST: COLUMNS "FROM " ({} | "(") /[^;`]*[;`]/
COLUMNS: /[^;`]+/ & ~/(?is:.*\sFROM\s.*)/"#,
        names.join(" | ")
    )
}

struct Table<'a> {
    database: &'a str,
    name: &'a str,
    /// Its name with its columns.
    line: &'a str,
}

impl Table<'_> {
    fn query(&self, sql: &str) -> Value {
        json!({"sql": sql, "db": self.database})
    }
}

/// The tables that the system prompt lists, under a heading for each database.
fn tables<'a>(notes: &Notes<'a>) -> Vec<Table<'a>> {
    let (_, schema) =
        notes.context.system().split_once("Databases for query_sql:").unwrap_or_default();
    let databases = schema.split("\n\n").filter_map(|part| part.strip_prefix('`')?.split_once('`'));
    let tables = databases.flat_map(|(database, lines)| {
        lines.lines().skip(1).filter_map(move |line| {
            let (name, _) = line.split_once('(').filter(|(name, _)| !name.ends_with(' '))?;
            Some(Table { database, name, line })
        })
    });
    tables.collect()
}
