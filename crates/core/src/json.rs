//! How deep and how wide JSON from outside may be, and the measuring of both.

pub mod schema;

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Anything deeper could make a journal line that a JSON parser refuses to read back.
pub const MAX_DEPTH: usize = 64;
/// Each value costs a model a token, so no output cap allows more. Parsed, each takes 72 bytes.
pub const MAX_VALUES: usize = 250_000;

/// How many arrays and objects lie one inside another in `value`.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The JSON in `answer`, which may stand in a code fence.
pub fn unfenced(answer: &str) -> &str {
    let fenced = answer.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```"));
    let fenced = fenced.filter(|_| serde_json::from_str::<IgnoredAny>(answer).is_err());
    fenced.map_or(answer, |(inside, _)| inside.trim_start_matches("json")).trim()
}

/// Fails on a document, in any format, that is nested too deep to be turned into a [`Value`].
pub fn check_depth<'de, D: Deserializer<'de>>(document: D) -> Result<(), D::Error> {
    Level(0).deserialize(document)
}

#[derive(Clone, Copy)]
struct Level(usize);

impl Level {
    fn inner<E: Error>(self) -> Result<Self, E> {
        let too_deep =
            || E::custom(format!("this is nested over {MAX_DEPTH} deep; write it flatter"));
        (self.0 < MAX_DEPTH).then_some(Self(self.0 + 1)).ok_or_else(too_deep)
    }
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($visit:ident($kind:ty)),*) => {
        $(fn $visit<E>(self, _: $kind) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Level {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inner = self.inner()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let inner = self.inner()?;
        while fields.next_entry_seed(std::marker::PhantomData::<IgnoredAny>, inner)?.is_some() {}
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    pass_over!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
}

/// Whether the array or object that `text` starts with has too many values to be parsed.
pub fn is_too_wide(text: &str) -> bool {
    text.len() > MAX_VALUES && {
        let mut outline = Outline::default();
        outline.extend(text);
        outline.values > MAX_VALUES
    }
}

/// Follows the brackets of one array or object as its text comes in, and keeps none of it.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    open: usize,
    values: usize,
    place: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Place {
    #[default]
    Between,
    String,
    Escape,
    End,
    PastEnd,
}

impl Outline {
    /// Takes the next piece of the text.
    pub fn extend(&mut self, piece: &str) {
        for byte in piece.bytes() {
            self.place = match (self.place, byte) {
                (Place::PastEnd, _) => return,
                (Place::End, b' ' | b'\t' | b'\r' | b'\n') => Place::End,
                (Place::End, _) => Place::PastEnd,
                (Place::String, b'\\') => Place::Escape,
                (Place::String, b'"') => Place::Between,
                (Place::String | Place::Escape, _) | (Place::Between, b'"') => Place::String,
                (Place::Between, b'}' | b']') if self.open <= 1 => Place::End,
                (Place::Between, _) => {
                    self.open += usize::from(matches!(byte, b'{' | b'['));
                    self.open -= usize::from(matches!(byte, b'}' | b']'));
                    self.values += usize::from(matches!(byte, b'{' | b'[' | b','));
                    Place::Between
                }
            };
        }
    }

    /// Whether the last bracket has closed, with only space after it.
    pub fn is_closed(&self) -> bool {
        self.place == Place::End
    }
}
