//! Plots as SVG text, for `glass job report` and the labs: lines, bars and boxes.
//!
//! Invariant: any data gives a plot. A value that an axis cannot show (not a number, or zero on a
//! logarithmic scale) is left out, and text stays text.

mod axis;
mod frame;

pub use axis::Axis;
use axis::Scale;
use frame::{Frame, INK, colour};
use plotters::prelude::*;

const HEIGHT: u32 = 300;

/// A named run of data: `(x, y)` points for [`lines`], and plain values for [`bars`] and [`boxes`].
#[derive(Clone, Debug)]
pub struct Series<T> {
    /// What the legend calls it.
    pub name: String,
    /// The data.
    pub values: Vec<T>,
}

impl<T> Series<T> {
    /// A series with this name and data.
    pub fn new(name: impl Into<String>, values: impl IntoIterator<Item = T>) -> Self {
        Self { name: name.into(), values: values.into_iter().collect() }
    }
}

fn names<T>(series: &[Series<T>]) -> Vec<&str> {
    series.iter().map(|series| series.name.as_str()).collect()
}

fn all_values<T: Copy>(series: &[Series<T>]) -> impl Iterator<Item = T> {
    series.iter().flat_map(|series| series.values.iter().copied())
}

/// A line with a dot at each point, for each series.
pub fn lines(title: &str, x: &Axis, y: &Axis, series: &[Series<(f64, f64)>]) -> String {
    let can_show = |point: &(f64, f64)| x.can_show(point.0) && y.can_show(point.1);
    let (xs, ys): (Vec<f64>, Vec<f64>) = all_values(series).filter(can_show).unzip();
    let (across, up) = ((x.label.as_str(), x.fit(xs)), (y.label.as_str(), y.fit(ys)));
    Frame { title, legend: names(series), x: across, y: up, height: HEIGHT }.draw(|chart| {
        for (at, series) in series.iter().enumerate() {
            let points = || series.values.iter().copied().filter(can_show);
            chart.draw_series(LineSeries::new(points(), colour(at).stroke_width(2)))?;
            chart.draw_series(points().map(|point| Circle::new(point, 3, colour(at).filled())))?;
        }
        Ok(())
    })
}

/// A group of bars for each of `groups`, with one bar from each series. Give NaN for a missing one.
pub fn bars(title: &str, groups: &[impl AsRef<str>], x: &Axis, series: &[Series<f64>]) -> String {
    let scale = x.fit(all_values(series));
    let base = if scale.logarithmic { scale.range.start } else { 0.0 };
    let group_height = 14 * series.len() as u32 + 14;
    let rows = groups.iter().map(AsRef::as_ref).collect();
    let mut frame = in_rows(title, rows, (&x.label, scale), group_height);
    frame.legend = names(series);
    frame.draw(|chart| {
        let thickness = 0.76 / series.len() as f64;
        for (at, series) in series.iter().enumerate() {
            let bar = |(row, &value): (f64, &f64)| {
                let top = row + 0.38 - at as f64 * thickness;
                let corners = [(base, top), (value, top - 0.9 * thickness)];
                x.can_show(value).then(|| Rectangle::new(corners, colour(at).filled()))
            };
            chart.draw_series(top_down(groups.len()).zip(&series.values).filter_map(bar))?;
        }
        Ok(())
    })
}

/// For each series a box from quartile to quartile, with a bar at the median, a dot at the mean,
/// and whiskers out to the minimum and the maximum.
pub fn boxes(title: &str, x: &Axis, series: &[Series<f64>]) -> String {
    let label = format!("{}; whiskers: minimum and maximum; dot: mean", x.label);
    in_rows(title, names(series), (&label, x.fit(all_values(series))), 44).draw(|chart| {
        for (at, (row, series)) in top_down(series.len()).zip(series).enumerate() {
            let samples = series.values.iter().copied().filter(|&sample| x.can_show(sample));
            let Some(spread) = Spread::of(samples) else { continue };
            let Spread { minimum, lower, median, mean, upper, maximum } = spread;
            let (pen, corners) =
                (colour(at).stroke_width(2), [(lower, row + 0.3), (upper, row - 0.3)]);
            let along = |from, to| PathElement::new([(from, row), (to, row)], pen);
            let across = |x, half: f64| PathElement::new([(x, row - half), (x, row + half)], pen);
            let fills = [colour(at).mix(0.3).filled(), pen];
            chart.draw_series(fills.map(|style| Rectangle::new(corners, style)))?;
            chart.draw_series([along(minimum, lower), along(upper, maximum)])?;
            chart.draw_series([
                across(minimum, 0.15),
                across(median, 0.3),
                across(maximum, 0.15),
            ])?;
            chart.draw_series([Circle::new((mean, row), 3, INK.filled())])?;
        }
        Ok(())
    })
}

/// A frame with a row for each name, since long names fit only on the left.
fn in_rows<'a>(
    title: &'a str,
    names: Vec<&str>,
    x: (&'a str, Scale),
    row_height: u32,
) -> Frame<'a> {
    let height = row_height * names.len().max(2) as u32;
    let y = ("", Scale::of_names(names.into_iter().rev().map(String::from)));
    Frame { title, legend: Vec::new(), x, y, height }
}

fn top_down(rows: usize) -> impl Iterator<Item = f64> {
    (0..rows).rev().map(|row| row as f64)
}

/// What a box plot shows of a sample, for the table beside it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "`lower` and `upper` are the quartiles")]
pub struct Spread {
    pub minimum: f64,
    pub lower: f64,
    pub median: f64,
    pub mean: f64,
    pub upper: f64,
    pub maximum: f64,
}

impl Spread {
    /// The spread of some samples, if there are any. Quartiles are interpolated, as R's are.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut sorted: Vec<f64> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)?;
        let [minimum, lower, median, upper, maximum] = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| {
            let place = share * last as f64;
            let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
            below + (above - below) * place.fract()
        });
        let mean = sorted.iter().sum::<f64>() / sorted.len() as f64;
        Some(Self { minimum, lower, median, mean, upper, maximum })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quartiles_are_interpolated() {
        let spread = Spread::of([10.0, 1.0, 3.0, 2.0]).unwrap();
        assert_eq!(
            [spread.lower, spread.median, spread.mean, spread.upper],
            [1.75, 2.5, 4.0, 4.75]
        );
        assert_eq!(Spread::of([]), None);
    }

    #[test]
    fn text_stays_text_and_impossible_points_are_left_out() {
        let points = [(1.0, 2.0), (2.0, 0.0), (4.0, f64::NAN), (8.0, 5.0)];
        let series = [Series::new("</svg><b>\u{1}", points)];
        let svg = lines("a & b", &Axis::log2("p"), &Axis::log("time"), &series);
        assert!(svg.contains("a &amp; b") && svg.contains("&lt;/svg&gt;&lt;b&gt;\n"), "{svg}");
        assert_eq!(svg.matches("<circle").count(), 2);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(32))]
        #[test]
        fn any_data_gives_a_plot(values in proptest::collection::vec(-1e3..1e12, 0..4)) {
            for axis in [Axis::linear(""), Axis::log(""), Axis::bytes("")] {
                let points = [Series::new("", values.iter().map(|&value| (value, 0.0)))];
                let plain = [Series::new("", values.clone())];
                let plots =
                    [lines("", &axis, &axis, &points), bars("", &["a"], &axis, &plain), boxes("", &axis, &plain)];
                assert!(plots.iter().all(|svg| svg.trim_end().ends_with("</svg>")));
            }
        }
    }
}
