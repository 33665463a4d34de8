//! Numbers as people and spreadsheets write them.

const UNITS: [char; 11] = ['%', '％', '$', '€', '£', '¥', '￥', '₹', '₩', '₽', '元'];

/// The decimal mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

/// The currency or percent sign, if any.
pub(super) fn unit(cell: &str) -> Option<char> {
    cell.chars().find(|c| UNITS.contains(c))
}

/// The number as SQL writes it.
pub(super) fn parse(cell: &str, mark: Mark) -> Option<String> {
    let narrowed: String;
    let cell = if cell.is_ascii() {
        cell
    } else {
        narrowed = cell.chars().map(narrow).collect();
        &narrowed
    };
    let is_unit = |c: char| UNITS.contains(&c) || c.is_whitespace();
    let bare = cell.trim_matches(is_unit);
    let negated = bare
        .strip_prefix(['-', '−', '–'])
        .or_else(|| bare.strip_suffix('-'))
        .or_else(|| bare.strip_prefix('(')?.strip_suffix(')'));
    let bare = negated.or(bare.strip_prefix('+')).unwrap_or(bare).trim_matches(is_unit);
    let (point, other) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let (mantissa, exponent) = bare.split_at(bare.find(['e', 'E']).unwrap_or(bare.len()));
    let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));

    let groups: Vec<&str> =
        whole.split([other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']).collect();
    let is_grouped_well = match groups.as_slice() {
        [first, middle @ .., last] => {
            // India groups by two above the thousands.
            let is_group = |group: &&str| group.len() == 3 || (group.len() == 2 && other == ',');
            (1..=3).contains(&first.len())
                && *first != "0"
                && last.len() == 3
                && middle.iter().all(is_group)
        }
        _ => true,
    };
    let whole = groups.concat();
    // Without a sign or a point, 12E3 is likelier a code.
    let is_code = !exponent.is_empty() && fraction.is_empty() && !exponent.contains(['+', '-']);
    if !is_grouped_well
        || is_code
        || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit())
    {
        return None;
    }
    let sign = if negated.is_some() { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = format!("{sign}{whole}{point}{fraction}{exponent}");
    plain.parse().is_ok_and(f64::is_finite).then_some(plain)
}

/// A Chinese or Japanese keyboard types full-width forms of ASCII.
fn narrow(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        _ => c,
    }
}

/// Whether a number would lose something of `cell`: leading zeros, a phone's plus, or digits.
pub(super) fn is_identifier(cell: &str) -> bool {
    let digits = cell.strip_prefix('+').unwrap_or(cell);
    let is_phone = cell.starts_with('+') && digits.len() > 8;
    digits.len() > 1
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && (digits.starts_with('0') || is_phone || digits.parse::<i64>().is_err())
}
