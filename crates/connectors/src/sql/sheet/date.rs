//! Dates as people and spreadsheets write them, turned into the form that SQLite compares.

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// How to read 01/02/2025.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

/// `YYYY-MM-DD`, and the time if there is one.
pub(super) fn parse(cell: &str, order: Order) -> Option<String> {
    let (date, time) = match cell.find(':') {
        Some(colon) => {
            let (date, _) = cell[..colon].rsplit_once([' ', 'T'])?;
            (date, format!(" {}", time(&cell[date.len() + 1..])?))
        }
        None => (cell, String::new()),
    };
    let mut parts =
        date.split(['-', '/', '.', ',', ' ', '年', '月', '日']).filter(|part| !part.is_empty());
    let (Some(a), Some(b), Some(c), None) =
        (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return None;
    };
    let is_dotted = date.contains('.');
    let (year, month, day) = match (month_named(a), month_named(b)) {
        (Some(month), _) => (c, month, b),
        (_, Some(month)) if a.len() == 4 => (a, month, c),
        (_, Some(month)) => (c, month, a),
        _ if a.len() == 4 => (a, b.parse().ok()?, c),
        // 1.2.10 is likelier a version.
        _ if is_dotted && c.len() == 2 && a.len() + b.len() < 4 => return None,
        _ if is_dotted || order == Order::DayFirst => (c, b.parse().ok()?, a),
        _ => (c, a.parse().ok()?, b),
    };
    let year = match (year.len(), year.parse::<usize>().ok()?) {
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        (4, year @ 1000..) => year,
        _ => return None,
    };
    let day: usize = day.parse().ok()?;
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let days = match month {
        2 => 28 + usize::from(is_leap),
        4 | 6 | 9 | 11 => 30,
        1..=12 => 31,
        _ => return None,
    };
    (1..=days).contains(&day).then(|| format!("{year}-{month:02}-{day:02}{time}"))
}

fn month_named(word: &str) -> Option<usize> {
    let begins =
        |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    MONTHS.iter().position(begins).filter(|_| word.len() >= 3).map(|index| index + 1)
}

/// On the 24-hour clock, with seconds. Fractions and a zone stay as they are.
fn time(text: &str) -> Option<String> {
    let text = text.to_uppercase();
    let half = text
        .strip_suffix("AM")
        .map(|clock| (clock, 0))
        .or(text.strip_suffix("PM").map(|clock| (clock, 12)));
    let (hour, rest) = half.map_or(text.as_str(), |(clock, _)| clock.trim_end()).split_once(':')?;
    let hour: u8 = hour.parse().ok().filter(|hour| *hour < 24)?;
    let hour = half.map_or(hour, |(_, from)| hour % 12 + from);
    let (minute, rest) = rest.split_at_checked(2)?;
    let seconds = if rest.starts_with(':') { "" } else { ":00" };
    let is_clock =
        minute.chars().chain(rest.chars()).all(|c| c.is_ascii_digit() || ":.+-Z".contains(c));
    is_clock.then(|| format!("{hour:02}:{minute}{seconds}{rest}"))
}
