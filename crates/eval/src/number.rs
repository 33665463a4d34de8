//! Whether an answer gives a number, however it is written, and no other.

use std::sync::LazyLock;

use regex::Regex;

const WORDS: [&str; 13] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve",
];
/// How much a fraction may lose, as a share of itself, when it is rounded to a whole number.
const WHOLE_TOLERANCE: f64 = 0.001;

/// A name with digits in it, such as `web-01` or `v2.1`, is matched whole so that it is no number.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let name = r"[A-Za-z_](?:[A-Za-z0-9_]|[-.][0-9])*";
    let number = r"-?(?:[0-9]{1,3}(?:,[0-9]{3})+(?-u:\b)|[0-9]+)(?:\.[0-9]+)*";
    Regex::new(&format!("{name}|{number}")).ok()
});

#[derive(Clone, Copy)]
struct Written {
    value: f64,
    decimals: usize,
    is_word: bool,
}

impl Written {
    fn all(text: &str) -> Vec<Self> {
        let read = |token: &str| match WORDS.iter().position(|it| it.eq_ignore_ascii_case(token)) {
            Some(value) => Some(Self { value: value as f64, decimals: 0, is_word: true }),
            None => Some(Self {
                // Rust also parses the words `inf` and `nan`.
                value: token.replace(',', "").parse().ok().filter(|it: &f64| it.is_finite())?,
                decimals: token.split_once('.').map_or(0, |(_, digits)| digits.len()),
                is_word: false,
            }),
        };
        let tokens = TOKEN.iter().flat_map(|token| token.find_iter(text));
        tokens.filter_map(|token| read(token.as_str())).collect()
    }

    fn is(self, wanted: f64) -> bool {
        let room = match self.decimals {
            0 if wanted.fract() == 0.0 => return self.value == wanted,
            0 => (wanted.abs() * WHOLE_TOLERANCE).min(0.5),
            decimals => 0.5 / 10f64.powf(decimals as f64),
        };
        (self.value - wanted).abs() <= room + wanted.abs() * 1e-12
    }
}

/// Says what is wrong. The answer may repeat the numbers of its task.
pub(crate) fn given(wanted: f64, answer: &str, task: &str) -> Result<(), String> {
    let (mut numbers, asked) = (Written::all(answer), Written::all(task));
    numbers.retain(|number| number.is(wanted) || asked.iter().all(|it| it.value != number.value));
    // Beside digits, a word such as "one" is seldom a figure.
    if numbers.iter().any(|number| !number.is_word) {
        numbers.retain(|number| !number.is_word);
    }
    match numbers.iter().find(|number| !number.is(wanted)) {
        Some(other) => Err(format!("it gives {}", other.value)),
        None if numbers.is_empty() => Err("it gives no number of its own".into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TASK: &str = "How many were founded before 1930?";

    #[test]
    fn a_number_may_be_written_in_any_usual_way() {
        for (wanted, answer) in [
            (68.0, "68.0"),
            (545_548.0, "It is 545,548."),
            (50.8434, "about 50.84 years"),
            (54_930_138.9, "54,930,139"),
            (-3.5, "-3.50"),
            (3.0, "Three were founded before 1930."),
            (34.0, "共有34条。"),
            (7.0, "The one on web-01, with v2.1 at 10.0.0.1, has 7."),
        ] {
            assert_eq!(given(wanted, answer, TASK), Ok(()), "{answer}");
        }
    }

    #[test]
    fn a_near_miss_a_list_and_no_number_are_wrong() {
        for (wanted, answer) in [
            (5_451_331_150.0, "5451331151"),
            (1.08, "1"),
            (50.8434, "50.9"),
            (3.0, "-3"),
            (3.0, "13"),
            (3.0, "3 or 4"),
            (3.0, "1,2,3"),
            (3.0, "two or three"),
            (3.0, TASK),
        ] {
            assert!(given(wanted, answer, TASK).is_err(), "{answer}");
        }
    }
}
