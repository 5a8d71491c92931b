//! Reads what `date` prints, in the C, en_US and en_AU spellings and in ISO 8601.
//!
//! Invariant: a line is a date only if every word of it is part of one, so a program's own output
//! is never taken for one. This is the one module that uses chrono.

use chrono::{Month, NaiveDate, NaiveTime, Weekday};

/// Summer times whose names don't end in DT.
const SUMMER_ZONES: &[&str] = &["BST", "CEST", "EEST", "MEST", "WEST"];

/// A moment that a job noted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Date {
    /// Seconds since 1970. A zone's name gives only its summer hour, which is all a difference needs.
    pub seconds: f64,
    /// Whether it was printed with a fraction of a second.
    pub is_precise: bool,
}

/// The local time, as a usage footer gives it.
pub(super) fn now() -> String {
    chrono::Local::now().format("%Y-%m-%d %H:%M:%S").to_string()
}

/// The spellings differ only in the order of their words, and each word shows what it is.
#[derive(Default)]
struct Parts {
    year: Option<i32>,
    month: Option<u32>,
    day: Option<u32>,
    time: Option<NaiveTime>,
    is_precise: bool,
    is_afternoon: Option<bool>,
    zone_seconds: Option<i32>,
}

/// The date that a line consists of, if it does.
pub(super) fn parse(line: &str) -> Option<Date> {
    let mut parts = Parts::default();
    for word in line.split_whitespace() {
        parts.add(word.trim_end_matches(','))?;
    }
    let day = NaiveDate::from_ymd_opt(parts.year?, parts.month?, parts.day?)?;
    let mut since_midnight = (parts.time? - NaiveTime::MIN).as_seconds_f64();
    if let Some(is_afternoon) = parts.is_afternoon {
        const HALF_A_DAY: f64 = 12.0 * 3600.0;
        since_midnight = since_midnight % HALF_A_DAY + if is_afternoon { HALF_A_DAY } else { 0.0 };
    }
    let midnight = day.and_time(NaiveTime::MIN).and_utc().timestamp()
        - i64::from(parts.zone_seconds.unwrap_or(0));
    Some(Date { seconds: midnight as f64 + since_midnight, is_precise: parts.is_precise })
}

/// Fills an empty slot. A second value for it means that the line is no date.
fn set<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

impl Parts {
    fn add(&mut self, word: &str) -> Option<()> {
        let is_digits = word.bytes().all(|digit| digit.is_ascii_digit());
        if word.parse::<Weekday>().is_ok() {
            Some(())
        } else if let Ok(month) = word.replace("Sept", "Sep").parse::<Month>().or(word.parse()) {
            set(&mut self.month, month.number_from_month())
        } else if word.eq_ignore_ascii_case("am") || word.eq_ignore_ascii_case("pm") {
            set(&mut self.is_afternoon, word.eq_ignore_ascii_case("pm"))
        } else if is_digits && word.len() == 4 {
            set(&mut self.year, word.parse().ok()?)
        } else if is_digits {
            set(&mut self.day, word.parse().ok()?)
        } else if let Ok((day, rest)) = NaiveDate::parse_and_remainder(word, "%Y-%m-%d") {
            use chrono::Datelike;
            set(&mut self.year, day.year())?;
            (self.month, self.day) = (Some(day.month()), Some(day.day()));
            if rest.is_empty() { Some(()) } else { self.add_time(rest.strip_prefix('T')?) }
        } else if word.starts_with(|digit: char| digit.is_ascii_digit()) {
            self.add_time(word)
        } else {
            self.add_zone(word)
        }
    }

    fn add_time(&mut self, word: &str) -> Option<()> {
        let word = word.replace(',', ".");
        let (time, zone) = NaiveTime::parse_and_remainder(&word, "%H:%M:%S%.f").ok()?;
        self.is_precise = word.contains('.');
        set(&mut self.time, time)?;
        if zone.is_empty() { Some(()) } else { self.add_zone(zone) }
    }

    fn add_zone(&mut self, word: &str) -> Option<()> {
        let seconds = if let Some(digits) = word.strip_prefix(['+', '-']) {
            let digits: u16 = format!("{:0<4}", digits.replace(':', "")).parse().ok()?;
            let minutes = i32::from(digits / 100 * 60 + digits % 100);
            60 * if word.starts_with('-') { -minutes } else { minutes }
        } else if word.len() <= 5 && word.bytes().all(|letter| letter.is_ascii_uppercase()) {
            if word.ends_with("DT") || SUMMER_ZONES.contains(&word) { 3600 } else { 0 }
        } else {
            return None;
        };
        set(&mut self.zone_seconds, seconds)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SPELLINGS: &[&str] = &[
        "%a %b %e %H:%M:%S UTC %Y",
        "%a %d %b %Y %I:%M:%S %p EST",
        "%a %b %e %I:%M:%S %p EST %Y",
        "%a %d %b %Y %H:%M:%S AEST",
        "%A %-d %B %Y  %I:%M:%S\u{202f}%P AEST",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%Y-%m-%dT%H:%M:%S+00:00",
        "%Y-%m-%dT%H:%M:%S,000000000Z",
        "%Y-%m-%d %H:%M:%S",
    ];

    fn gap(earlier: &str, later: &str) -> f64 {
        parse(later).unwrap().seconds - parse(earlier).unwrap().seconds
    }

    #[test]
    fn a_gap_is_right_across_midnight_and_a_change_of_clocks() {
        assert_eq!(gap("Thu 31 Dec 2026 11:59:58 PM EST", "Fri 01 Jan 2027 12:00:01 AM EST"), 3.0);
        assert_eq!(gap("Sun 04 Oct 2026 01:59:59 AEST", "Sun 04 Oct 2026 03:00:01 AEDT"), 2.0);
        assert_eq!(gap("2026-10-04T01:59:59.25+09:30", "2026-10-04T03:00:01,5+10:30"), 2.25);
    }

    #[test]
    fn other_lines_are_not_dates() {
        for line in ["", "1 2 3", "Resource Usage on 2026-12-25 11:00:00:", "Feb 30 10:00:00 2026"]
        {
            assert_eq!(parse(line), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::job::seeded())]
        #[test]
        fn every_spelling_gives_the_same_moment(seconds in 0..4_000_000_000_i64) {
            let moment = chrono::DateTime::from_timestamp(seconds, 0).unwrap();
            for spelling in SPELLINGS {
                let line = moment.format(spelling).to_string();
                prop_assert_eq!(parse(&line).map(|date| date.seconds), Some(seconds as f64), "{}", line);
            }
        }

        #[test]
        fn a_line_with_no_time_of_day_is_no_date(line in "[-+0-9TZé,. ]{0,30}(Dec|PM)?") {
            prop_assert_eq!(parse(&line), None);
        }
    }
}
