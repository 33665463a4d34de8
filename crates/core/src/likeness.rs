//! How alike two results of the same call are. It knows no tool's output: it compares the words,
//! and watches how the numbers among them move from one result to the next.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Observation, is_default};

/// How many numbers are followed, counted from the end of a result, where its summary is.
const MOST_NUMBERS: usize = 32;
/// How many words stand for a failure when its wording changes.
const SAMPLE_WORDS: usize = 24;

/// A success is a report on the same thing if it has this many words for each name that is new.
const WORDS_PER_NEW_NAME: u32 = 16;

/// What a call's result says about progress, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Change {
    /// Nothing differs but noise, such as a clock or a temporary name.
    #[default]
    Noise,
    /// What differs may be either.
    Doubtful,
    Progress,
}

/// A result, reduced to what a comparison needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Sketch {
    failed: bool,
    /// A hash of its lines, in any order and without their numbers.
    wording: u32,
    /// The lowest hashes of a failure's words: a sample that two alike texts mostly share.
    sample: Vec<u16>,
    words: u32,
    numbers: Vec<Number>,
    /// A hash of the numbers that are not followed.
    other_numbers: u32,
}

/// A number in a result, and how often it has moved each way over the results so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Number {
    value: f64,
    #[serde(skip_serializing_if = "is_default")]
    form: Form,
    #[serde(skip_serializing_if = "is_default")]
    rises: u32,
    #[serde(skip_serializing_if = "is_default")]
    falls: u32,
    /// The lowest and the highest that it has been, once it has moved.
    #[serde(skip_serializing_if = "is_default")]
    range: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Form {
    #[default]
    Whole,
    Decimal,
    /// Three or more groups of digits, as in a date or a time of day.
    Clock,
    /// A percentage, or a number with a greater one just after it, as in `3 of 40`.
    Share,
    /// A word with digits in it, such as an id or a path. Its value is its hash.
    Name,
}

impl Sketch {
    /// `echoes` are the words that the call itself put there, which say nothing.
    pub(crate) fn of(observation: &Observation, echoes: &[String]) -> Self {
        let failed = observation.has_failed();
        let mut sketch = Self { failed, ..Self::default() };
        let (mut sample, mut lines, mut room) = (BTreeSet::new(), vec![], MOST_NUMBERS);
        for line in observation.text.lines().rev() {
            let (mut wording, mut numbers) = (0, Vec::<(usize, Number)>::new());
            for (place, word) in words(line).enumerate() {
                sketch.words += 1;
                if let Some(number) = Number::read(word) {
                    let number =
                        if echoes.iter().any(|it| it == word) { Number::NAME } else { number };
                    mark_share(&mut numbers, place, number);
                    numbers.push((place, number));
                    continue;
                }
                wording = hash(wording, word.as_bytes());
                if failed {
                    sample.insert((hash(0, word.as_bytes()) >> 16) as u16);
                }
            }
            sketch.wording = sketch.wording.wrapping_add(hash(wording, b"\n"));
            let followed = numbers.split_off(numbers.len().saturating_sub(room));
            for (_, number) in numbers.iter().filter(|(_, number)| number.form != Form::Clock) {
                sketch.other_numbers = hash(sketch.other_numbers, &number.value.to_le_bytes());
            }
            room -= followed.len();
            lines.extend((!followed.is_empty()).then_some((wording, followed)));
        }
        for image in &observation.images {
            sketch.wording = hash(sketch.wording, image.data.as_bytes());
        }
        // Parallel work prints its lines in any order.
        lines.sort_by_key(|(wording, _)| *wording);
        sketch.numbers = lines.into_iter().flat_map(|line| line.1).map(|(_, it)| it).collect();
        sketch.sample = sample.into_iter().take(SAMPLE_WORDS).collect();
        sketch
    }

    /// Compares this with the same call's `last` result, and takes over its numbers' histories.
    pub(crate) fn follow(&mut self, last: &Self) -> Change {
        if self.failed != last.failed {
            return Change::Progress;
        }
        if (self.wording, self.numbers.len()) != (last.wording, last.numbers.len()) {
            let shared = self.sample.iter().filter(|word| last.sample.contains(word)).count();
            let is_alike = shared > 0 && 4 * shared >= 3 * self.sample.len().max(last.sample.len());
            return if is_alike { Change::Doubtful } else { Change::Progress };
        }
        let unfollowed = match self.other_numbers == last.other_numbers {
            true => Change::Noise,
            false if self.failed => Change::Doubtful,
            false => Change::Progress,
        };
        let pairs = self.numbers.iter().zip(&last.numbers);
        let names = pairs.filter(|(it, last)| it.form == Form::Name && it.value != last.value);
        // In a success, a new name may be the very thing that was made. In a long one it is as
        // likely to be a log, and the success that of a `| tail`.
        let renamed = match names.count() as u32 {
            new if new == 0 || self.failed => Change::Noise,
            new if new * WORDS_PER_NEW_NAME <= self.words => Change::Doubtful,
            _ => Change::Progress,
        };
        let pairs = self.numbers.iter_mut().zip(&last.numbers);
        let moved = pairs.map(|(number, last)| number.follow(last, self.failed));
        moved.fold(unfollowed.max(renamed), Change::max)
    }
}

impl Number {
    const NAME: Self = Self { value: 0.0, form: Form::Name, rises: 0, falls: 0, range: None };

    /// `word`, if it has a digit.
    fn read(word: &str) -> Option<Self> {
        let is_digit = |c: char| c.is_ascii_digit();
        let (before, rest) = word.split_at(word.find(is_digit)?);
        let digits = rest.trim_end_matches(|c| !is_digit(c));
        let groups: Vec<&str> =
            digits.split(|c| !is_digit(c)).filter(|it| !it.is_empty()).collect();
        let has_letters = digits.contains(char::is_alphabetic) && !digits.contains(':');
        if has_letters || before.contains(char::is_alphabetic) {
            return Some(Self { value: hash(0, word.as_bytes()).into(), ..Self::NAME });
        }
        let form = match groups.len() {
            _ if rest.ends_with('%') => Form::Share,
            3.. => Form::Clock,
            2 if digits.contains('.') => Form::Decimal,
            _ => Form::Whole,
        };
        let joined =
            || groups.iter().flat_map(|it| it.parse::<f64>()).fold(0.0, |a, b| a * 1e3 + b);
        // A clock's fraction of a second has any number of digits, so the sum would not keep order.
        let value = match form {
            Form::Clock => format!("0.{}", groups.concat()).parse().unwrap_or_default(),
            _ => digits.parse().unwrap_or_else(|_| joined()),
        };
        Some(Self { value: f64::min(value, f64::MAX), form, ..Self::NAME })
    }

    /// Progress keeps going one way. Durations wander, and clocks and process ids only rise.
    fn follow(&mut self, last: &Self, failed: bool) -> Change {
        let step = self.value - last.value;
        self.rises = last.rises.saturating_add((step > 0.0).into());
        self.falls = last.falls.saturating_add((step < 0.0).into());
        let is_steady = self.rises.min(self.falls) < self.rises.max(self.falls).div_ceil(4);
        let (low, high) = last.range.unwrap_or((last.value, last.value));
        self.range = Some((low.min(self.value), high.max(self.value))).filter(|it| it.0 < it.1);
        let is_record = !(low..=high).contains(&self.value);
        let doubt_unless_failed = if failed { Change::Noise } else { Change::Doubtful };
        match self.form {
            _ if step == 0.0 => Change::Noise,
            Form::Whole | Form::Share if !is_steady && is_record && !failed => Change::Progress,
            Form::Whole | Form::Share if !is_steady => doubt_unless_failed,
            Form::Share => Change::Progress,
            Form::Clock if is_steady && step < 0.0 => Change::Progress,
            Form::Clock | Form::Name => Change::Noise,
            Form::Decimal if !is_steady => Change::Noise,
            Form::Decimal if last.range.is_none() => Change::Doubtful,
            // Seconds since 1970.
            _ if step > 0.0 && step < self.value / 1e7 => doubt_unless_failed,
            _ if !failed => Change::Progress,
            Form::Decimal => Change::Doubtful,
            Form::Whole if step <= 1.0 => Change::Progress,
            Form::Whole if step < self.value / 100.0 => Change::Noise,
            Form::Whole => Change::Doubtful,
        }
    }
}

/// If `total` stands within two words of a smaller number of its form, that one is its share.
fn mark_share(line: &mut [(usize, Number)], place: usize, total: Number) {
    if let Some((at, part)) = line.last_mut()
        && place - *at <= 2
        && part.form == total.form
        && matches!(part.form, Form::Whole | Form::Clock)
        && part.value < total.value
    {
        part.form = Form::Share;
    }
}

/// The words of a line. A label or a total is parted from its number: `n:3/40` is `n`, `3`, `40`.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let mut before = ' ';
    let parts = line.split(move |c: char| {
        let after_digit = std::mem::replace(&mut before, c).is_ascii_digit();
        c.is_ascii_whitespace() || "\"'()[]{}<>,;=".contains(c) || (c == ':' && !after_digit)
    });
    // Chinese and Japanese put no space around a number.
    let parts = parts.flat_map(|part| {
        let chunks = part.as_bytes().chunk_by(|a, b| a.is_ascii() == b.is_ascii());
        chunks.flat_map(str::from_utf8)
    });
    let parts = parts.flat_map(|part| {
        let is_ratio = part.starts_with(|c: char| c.is_ascii_digit());
        part.splitn(if is_ratio && part.matches('/').count() == 1 { 2 } else { 1 }, '/')
    });
    parts.filter(|part| !part.is_empty())
}

/// FNV-1a. A state outlives its process, so the hash must be the same in every release.
fn hash(seed: u32, bytes: &[u8]) -> u32 {
    let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(seed ^ 0x811c_9dc5, mix)
}
