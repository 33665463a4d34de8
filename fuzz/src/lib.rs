//! Mutations for lines of JSON. A random change of bytes seldom gets past the JSON parser.

use fastrand::Rng;
use serde_json::{Value, json};

/// Randomness that depends on the input alone, so that a finding can be run again.
pub fn random_for(input: &[u8]) -> Rng {
    let mix = |seed: u64, byte: &u8| seed.wrapping_mul(31).wrapping_add(u64::from(*byte));
    Rng::with_seed(input.iter().fold(0, mix))
}

/// Moves, drops or copies a line, changes one value in one, or leaves the work to libFuzzer.
pub fn mutate_lines(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    let changed = change(&String::from_utf8_lossy(&data[..size]), &mut random);
    match changed.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn change(text: &str, random: &mut Rng) -> Option<String> {
    let between = if text.contains("\n\n") { "\n\n" } else { "\n" };
    let mut lines: Vec<String> = text.split_inclusive(between).map(String::from).collect();
    let (one, other) = (random.choice(0..lines.len())?, random.usize(..lines.len()));
    match random.u8(..10) {
        0 => lines.swap(one, other),
        1 => drop(lines.remove(one)),
        2 => lines.insert(one, lines[other].clone()),
        3..=7 => {
            let (lead, mut value) = split(&lines[one])?;
            let mut donor = split(&lines[other]).map_or(Value::Null, |(_, donor)| donor);
            let borrowed = part(&mut donor, random).take();
            let old = part(&mut value, random);
            *old = if random.bool() { borrowed } else { odd(old, random) };
            lines[one] = format!("{lead}{value}{between}");
        }
        _ => return None,
    }
    Some(lines.concat())
}

/// What leads up to a line's JSON, such as `data: `, and that JSON.
fn split(line: &str) -> Option<(&str, Value)> {
    let (lead, json) = line.split_at(line.find('{')?);
    Some((lead, serde_json::from_str(json).ok()?))
}

fn part<'a>(value: &'a mut Value, random: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len()));
    let at = random.choice(0..count.unwrap_or(0)).filter(|_| random.u8(..8) > 0);
    match (at, value) {
        (Some(at), Value::Array(items)) => part(&mut items[at], random),
        (Some(at), Value::Object(fields)) => part(fields.values_mut().nth(at).unwrap(), random),
        (_, value) => value,
    }
}

fn odd(old: &Value, random: &mut Rng) -> Value {
    let edges = [0, 1, 2, 100, 5000, u32::MAX.into(), 1 << 53, u64::MAX / 2, u64::MAX];
    match old {
        Value::Number(_) => edges[random.usize(..edges.len())].into(),
        Value::Bool(flag) => (!flag).into(),
        Value::String(text) if random.bool() => text.repeat(random.usize(..40)).into(),
        _ => [json!(null), json!([old, old]), json!({}), json!("语")][random.usize(..4)].clone(),
    }
}
