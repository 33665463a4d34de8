//! Numbers as people and spreadsheets write them.

const SIGNS: [char; 11] = ['%', '％', '$', '€', '£', '¥', '￥', '₹', '₩', '₽', '元'];

/// The decimal mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub(super) const BOTH: [Self; 2] = [Self::Point, Self::Comma];
}

/// The currency or percent sign, if any.
pub(super) fn sign(cell: &str) -> Option<char> {
    cell.chars().find(|c| SIGNS.contains(c))
}

/// The number as SQL writes it.
pub(super) fn parse(cell: &str, mark: Mark) -> Option<String> {
    if !cell.contains(char::is_numeric) {
        return None;
    }
    if cell.len() < 300 && cell.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(cell.into());
    }
    let narrowed: String;
    let cell = if cell.is_ascii() {
        cell
    } else {
        narrowed = cell.chars().map(narrow).collect();
        &narrowed
    };
    let is_unit = |c: char| SIGNS.contains(&c) || c.is_whitespace();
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

/// `12.5 kg` or `EUR 12.50` as a number and a word, if it may be that.
pub(super) fn split_unit(cell: &str) -> Option<(&str, &str)> {
    let is_word = |word: &str| {
        (1..=4).contains(&word.chars().count()) && word.chars().all(char::is_alphabetic)
    };
    let is_currency =
        |word: &str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    // Without a fraction, `ISO 9001` is likelier a code.
    let before =
        cell.split_once(' ').filter(|(word, rest)| is_currency(word) && rest.contains(['.', ',']));
    let after = cell.rsplit_once(' ').filter(|(_, word)| is_word(word));
    after.or(before.map(|(word, rest)| (rest, word)))
}

/// Whether the decimal mark decides what `text` is worth, as it does for 1.234.
pub(super) fn is_ambiguous(text: &str) -> bool {
    matches!(Mark::BOTH.map(|mark| parse(text, mark)), [Some(one), Some(other)] if one != other)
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
