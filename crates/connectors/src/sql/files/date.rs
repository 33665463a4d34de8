//! Dates as people and spreadsheets write them, turned into the form that SQLite compares.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;

/// Years written with two digits are taken to lie in the hundred that start here.
pub(super) const FIRST_SHORT_YEAR: i16 = 1950;

/// How to read 01/02/2025.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

impl Order {
    pub(super) const BOTH: [Self; 2] = [Self::DayFirst, Self::MonthFirst];
}

#[derive(PartialEq)]
pub(super) struct Moment {
    date: Date,
    time: Time,
    /// Such as `Z` or `+08:00`, or else empty.
    pub(super) zone: String,
    pub(super) has_short_year: bool,
}

impl Moment {
    pub(super) fn has_time(&self) -> bool {
        self.time != Time::midnight()
    }

    pub(super) fn day(&self) -> String {
        self.date.to_string()
    }

    pub(super) fn day_and_time(&self) -> String {
        format!("{} {}{}", self.date, self.time, self.zone)
    }
}

pub(super) fn parse(cell: &str, order: Order) -> Option<Moment> {
    if !(6..60).contains(&cell.len()) {
        return None;
    }
    let (date, (time, zone)) = match cell.find(':') {
        Some(colon) => {
            let (date, _) = cell[..colon].rsplit_once([' ', 'T'])?;
            (date, time(&cell[date.len() + 1..])?)
        }
        None => (cell, (Time::midnight(), String::new())),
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
        _ if a.len() == 4 || date.contains('年') => (a, b.parse().ok()?, c),
        // 1.2.10 is likelier a version.
        _ if is_dotted && c.len() == 2 && a.len() + b.len() < 4 => return None,
        _ if is_dotted || order == Order::DayFirst => (c, b.parse().ok()?, a),
        _ => (c, a.parse().ok()?, b),
    };
    let has_short_year = year.len() == 2;
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (2, year) => FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR).rem_euclid(100),
        (4, year @ 1000..) => year,
        _ => return None,
    };
    let date = Date::new(year, month, day.parse().ok()?).ok()?;
    Some(Moment { date, time, zone, has_short_year })
}

pub(super) fn month_named(word: &str) -> Option<i8> {
    if !word.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }
    let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
    ["%b", "%B"].iter().find_map(|format| strtime::parse(format, word).ok()?.month())
}

/// The time and its zone.
fn time(text: &str) -> Option<(Time, String)> {
    let (clock, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && !":.".contains(c)).unwrap_or(text.len()),
    );
    let (hour, minutes) = clock.split_once(':')?;
    let (mut hour, mut zone): (u8, _) =
        (hour.parse().ok().filter(|hour| *hour < 24)?, rest.trim().to_uppercase());
    if let Some(half) = ["AM", "PM"].iter().position(|half| zone.starts_with(half)) {
        hour = hour % 12 + 12 * half as u8;
        zone = zone[2..].trim_start().into();
    }
    let time = format!("{hour:02}:{minutes}").parse().ok()?;
    let zone = match zone.as_str() {
        "" => zone,
        "Z" | "UTC" | "GMT" => "Z".into(),
        // SQLite knows an offset only as +08:00.
        _ => {
            let (sign, digits) =
                zone.split_at_checked(1).filter(|(sign, _)| "+-".contains(sign))?;
            let digits = format!("{:0<4}", digits.replace(':', ""));
            let is_offset = digits.len() == 4 && digits.bytes().all(|byte| byte.is_ascii_digit());
            is_offset.then(|| format!("{sign}{}:{}", &digits[..2], &digits[2..]))?
        }
    };
    Some((time, zone))
}
