//! Keeps SQLite from taking text for a number in a sum. Left alone, it counts `n/a` as 0 and
//! `1,200` as 1.

use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};
use windlass_core::text;

use super::names::quoted;
use super::schema::mentions;

const FUNCTIONS: [&str; 3] = ["sum", "total", "avg"];

/// Replaces `sum`, `total` and `avg` with functions that fail on text that is not a number, or
/// that `is_doubtful`.
pub(super) fn guard(connection: &Connection, is_doubtful: fn(&str) -> bool) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    FUNCTIONS.into_iter().try_for_each(|name| {
        connection.create_window_function(name, 1, flags, Guarded { name, is_doubtful })
    })
}

struct Guarded {
    name: &'static str,
    is_doubtful: fn(&str) -> bool,
}

#[derive(Default)]
struct Sum {
    count: i64,
    whole: i128,
    has_real: bool,
    real: f64,
    /// What rounding has taken from `real` (Neumaier's method).
    lost: f64,
}

impl Guarded {
    /// Adds the argument, or with a `sign` of -1 takes it out of a window.
    fn add(&self, context: &Context<'_>, sum: &mut Sum, sign: i64) -> Result<()> {
        let number = match context.get_raw(0) {
            ValueRef::Null => return Ok(()),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                self.number_in(&String::from_utf8_lossy(bytes))?
            }
            number => number,
        };
        sum.count += sign;
        if let ValueRef::Integer(whole) = number {
            sum.whole += i128::from(whole) * i128::from(sign);
        } else if let ValueRef::Real(real) = number {
            let (old, real) = (sum.real, real * sign as f64);
            (sum.real, sum.has_real) = (old + real, true);
            sum.lost += if old.abs() >= real.abs() {
                (old - sum.real) + real
            } else {
                (real - sum.real) + old
            };
        }
        Ok(())
    }

    fn number_in(&self, text: &str) -> Result<ValueRef<'static>> {
        let real =
            || text.trim().parse().ok().filter(|real: &f64| real.is_finite()).map(ValueRef::Real);
        let number = text.trim().parse().ok().map(ValueRef::Integer).or_else(real);
        number.filter(|_| !(self.is_doubtful)(text)).ok_or_else(|| {
            let message = format!(
                "{}() met the text `{}`, so its result would be wrong. Look at such values, then \
                 leave them out with WHERE, or make numbers of them with replace() and CAST, and say \
                 so in your answer.",
                self.name,
                text::one_line(text, 60)
            );
            Error::UserFunctionError(message.into())
        })
    }
}

impl Aggregate<Sum, Value> for Guarded {
    fn init(&self, _: &mut Context<'_>) -> Result<Sum> {
        Ok(Sum::default())
    }

    fn step(&self, context: &mut Context<'_>, sum: &mut Sum) -> Result<()> {
        self.add(context, sum, 1)
    }

    fn finalize(&self, _: &mut Context<'_>, mut sum: Option<Sum>) -> Result<Value> {
        self.value(sum.as_mut())
    }
}

impl WindowAggregate<Sum, Value> for Guarded {
    fn value(&self, sum: Option<&mut Sum>) -> Result<Value> {
        let Some(sum) = sum.filter(|sum| sum.count > 0) else {
            return Ok(if self.name == "total" { Value::Real(0.0) } else { Value::Null });
        };
        let real = sum.whole as f64 + sum.real + if sum.lost.is_finite() { sum.lost } else { 0.0 };
        match self.name {
            "avg" => Ok(Value::Real(real / sum.count as f64)),
            "sum" if !sum.has_real => {
                let overflow = |_| Error::UserFunctionError("integer overflow".into());
                i64::try_from(sum.whole).map(Value::Integer).map_err(overflow)
            }
            _ => Ok(Value::Real(real)),
        }
    }

    fn inverse(&self, context: &mut Context<'_>, sum: &mut Sum) -> Result<()> {
        self.add(context, sum, -1)
    }
}

/// A warning for each column that holds words and that `sql` computes with on the way to a sum.
/// In `sum(price * count)` the words are zeros before `sum` can see them.
pub(super) fn warnings(connection: &Connection, sql: &str) -> Result<Vec<String>> {
    let operands = operands(sql);
    if operands.is_empty() {
        return Ok(Vec::new());
    }
    let mut warnings = Vec::new();
    let mut tables =
        connection.prepare("SELECT schema, name FROM pragma_table_list WHERE type = 'table'")?;
    for table in tables.query_map([], |row| <(String, String)>::try_from(row))? {
        let (schema, table) = table?;
        for operand in operands.iter().filter(|_| mentions(sql, &table)) {
            let (column, from) =
                (quoted(operand), format!("{}.{}", quoted(&schema), quoted(&table)));
            let probe = format!(
                "SELECT {column} FROM {from} WHERE typeof({column}) = 'text' AND {column} != CAST({column} AS NUMERIC)"
            );
            // It fails if the table has no such column, or no such value.
            if let Ok(word) = connection.query_row(&probe, [], |row| row.get::<_, String>(0)) {
                warnings.push(format!(
                    "`{operand}` of {table} holds text, such as `{}`. Arithmetic and CAST read only a \
                     number at its start, or else 0, so this result is wrong unless those rows are left out.",
                    text::one_line(&word, 60)
                ));
            }
        }
    }
    Ok(warnings)
}

/// The names beside an arithmetic sign, or alone in a cast, if the statement has a sum.
fn operands(sql: &str) -> Vec<String> {
    let tokens = tokens(sql);
    if !tokens.windows(2).any(|pair| FUNCTIONS.contains(&pair[0].as_str()) && pair[1] == "(") {
        return Vec::new();
    }
    let is_sign = |token: &str| ["+", "-", "*", "/", "%"].contains(&token);
    let mut operands = Vec::new();
    for window in tokens.windows(4) {
        let [function, before, name, after] = window else { continue };
        let is_converted = before == "(" && ["cast", "round", "abs"].contains(&function.as_str());
        let is_name = name.contains(char::is_alphabetic) && after != "(";
        if is_name
            && (is_sign(before) || is_sign(after) || is_converted)
            && !operands.contains(name)
        {
            operands.push(name.clone());
        }
    }
    operands
}

/// Words and signs in lower case. A string is `'`, and `t.price` is `price`.
fn tokens(sql: &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), sql.trim_start());
    while let Some(first) = rest.chars().next() {
        let token;
        (token, rest) = match first {
            '\'' => ("'", rest[1..].split_once('\'').map_or("", |(_, rest)| rest)),
            '"' | '`' => rest[1..].split_once(first).unwrap_or_default(),
            '[' => rest[1..].split_once(']').unwrap_or_default(),
            _ if is_word(first) => rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len())),
            _ => rest.split_at(first.len_utf8()),
        };
        if token == "." {
            tokens.pop();
        } else {
            tokens.push(token.to_lowercase());
        }
        rest = rest.trim_start();
    }
    tokens
}
