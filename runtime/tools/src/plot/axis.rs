//! An axis: its scale, its range and where its ticks fall.
//!
//! Invariant: a fitted axis has a range of some width, whatever the data, even none.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::units;

const MOST_TICKS: usize = 9;

/// What an axis measures, and on which scale.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(super) label: String,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Linear,
    Decades,
    Doublings,
    Bytes,
}

impl Axis {
    /// An even scale that includes zero.
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), kind: Kind::Linear }
    }

    /// A logarithmic scale in powers of ten. Values of zero or less are left out.
    pub fn log(label: &str) -> Self {
        Self { label: label.into(), kind: Kind::Decades }
    }

    /// A logarithmic scale in powers of two, as for numbers of ranks.
    pub fn log2(label: &str) -> Self {
        Self { label: label.into(), kind: Kind::Doublings }
    }

    /// A logarithmic scale of sizes, marked in B, KiB and MiB.
    pub fn bytes(label: &str) -> Self {
        Self { label: label.into(), kind: Kind::Bytes }
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.is_finite() && (self.kind == Kind::Linear || value > 0.0)
    }

    /// The scale that holds all of `values`, from tick to tick.
    pub(super) fn fit(&self, values: impl IntoIterator<Item = f64>) -> Scale {
        let values = values.into_iter().filter(|&value| self.can_show(value));
        let bounds = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = bounds.unwrap_or((1.0, 1.0));
        let mut ticks = match self.kind {
            Kind::Linear => even_ticks(low.min(0.0), high.max(0.0)),
            Kind::Decades if high / low < 100.0 => one_two_five(low, high),
            Kind::Decades => powers(10.0, low, high),
            Kind::Doublings | Kind::Bytes => powers(2.0, low, high),
        };
        let range = ticks[0]..ticks[ticks.len() - 1];
        ticks = ticks.iter().copied().step_by(ticks.len().div_ceil(MOST_TICKS)).collect();
        let label = |tick: f64| match self.kind {
            Kind::Bytes if tick >= 1.0 => units::bytes(tick as u64),
            _ => number(tick),
        };
        let ticks = ticks.into_iter().map(|tick| (tick, label(tick))).collect();
        Scale { range, logarithmic: self.kind != Kind::Linear, ticks }
    }
}

fn even_ticks(low: f64, high: f64) -> Vec<f64> {
    let high = if high > low { high } else { low + 1.0 };
    let least_step = (high - low) / (MOST_TICKS - 3) as f64;
    let step = round_numbers(least_step).find(|&step| step >= least_step).unwrap_or(least_step);
    ((low / step).floor() as i32..=(high / step).ceil() as i32)
        .map(|at| f64::from(at) * step)
        .collect()
}

/// 1, 2, 5, 10, 20 and so on, from the power of ten below `from`.
fn round_numbers(from: f64) -> impl Iterator<Item = f64> {
    let first = from.log10().floor() as i32 - 1;
    (first..first + 5).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
}

fn one_two_five(low: f64, high: f64) -> Vec<f64> {
    let all: Vec<f64> = round_numbers(low).collect();
    let first = all.partition_point(|&tick| tick < low).saturating_sub(1);
    all[first..=all.partition_point(|&tick| tick < high).min(all.len() - 1)].to_vec()
}

fn powers(base: f64, low: f64, high: f64) -> Vec<f64> {
    // The margin keeps a rounding error from adding a whole power.
    let first = (low.log(base) + 1e-9).floor() as i32;
    let last = (high.log(base) - 1e-9).ceil() as i32;
    (first..=last.max(first + 1)).map(|power| base.powi(power)).collect()
}

fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.6e}").parse().unwrap_or(value);
    match rounded.abs() {
        0.0 | 1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// An axis fitted to its data, in the form that plotters draws.
#[derive(Clone)]
pub(super) struct Scale {
    pub range: Range<f64>,
    pub logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// A place for each name, at 0, 1, 2 and so on.
    pub fn of_names(names: impl Iterator<Item = String>) -> Self {
        let ticks: Vec<(f64, String)> = (0..).map(f64::from).zip(names).collect();
        Self { range: -0.5..ticks.len().max(1) as f64 - 0.5, logarithmic: false, ticks }
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let place = |value: f64| if self.logarithmic { value.ln() } else { value };
        let (start, end) = (place(self.range.start), place(self.range.end));
        let share = ((place(*value) - start) / (end - start)).clamp(0.0, 1.0);
        from + (share * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|&(tick, _)| tick);
        if hint.weight().allow_light_points() { Vec::new() } else { ticks.collect() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        let tick = self.ticks.iter().find(|(tick, _)| tick == value);
        tick.map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: &[f64]) -> String {
        let ticks = axis.fit(values.iter().copied()).ticks;
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn ticks_are_round_numbers_around_the_data() {
        assert_eq!(labels(Axis::linear(""), &[-0.05, 0.33]), "-0.1|0|0.1|0.2|0.3|0.4");
        assert_eq!(labels(Axis::log(""), &[0.0, 0.3, 1000.0]), "0.1|1|10|100|1000");
        assert_eq!(labels(Axis::log(""), &[177.0, 1242.0]), "100|200|500|1000|2000");
        assert_eq!(labels(Axis::log2(""), &[1.0, 7.0]), "1|2|4|8");
        assert_eq!(labels(Axis::bytes(""), &[512.0, 2048.0]), "512 B|1 KiB|2 KiB");
    }
}
