//! What every plot has: a background, a title, a legend, two axes, and colours for both themes.
//!
//! Invariant: a plot paints its own background, so it is legible on any page, whether or not the
//! viewer passes a dark theme on to images.

use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Scale;

const WIDTH: u32 = 720;
const MARGIN: u32 = 16;
const LINE_HEIGHT: u32 = 20;
/// A generous guess, since only the viewer knows the font.
const LETTER_WIDTH: u32 = 7;

pub(super) const INK: RGBColor = RGBColor(0x24, 0x29, 0x2F);
const GRID: RGBColor = RGBColor(0xDD, 0xE1, 0xE6);

/// Okabe and Ito's colours, which readers with any colour vision can tell apart, and a grey. Each
/// stands out from both backgrounds.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0xCC, 0x79, 0xA7),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0x88, 0x88, 0x88),
];

/// Replaces the background, [`INK`] and [`GRID`].
const DARK_THEME: &str = r##"<style>@media (prefers-color-scheme: dark) {
svg [fill="#FFFFFF"] { fill: #1B1F24 } svg [fill="#24292F"] { fill: #DDE1E6 }
svg [stroke="#24292F"] { stroke: #DDE1E6 } svg [stroke="#DDE1E6"] { stroke: #3A4048 }
}</style>
"##;

pub(super) type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Scale, Scale>>;
pub(super) type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(super) fn colour(series: usize) -> RGBColor {
    PALETTE[series % PALETTE.len()]
}

pub(super) struct Frame<'a> {
    pub title: &'a str,
    pub legend: Vec<&'a str>,
    pub x: (&'a str, Scale),
    pub y: (&'a str, Scale),
    /// The height of the area between the axes.
    pub height: u32,
}

impl Frame<'_> {
    /// Draws the frame, lets `draw_data` fill it, and gives the SVG document.
    pub fn draw(self, draw_data: impl FnOnce(&mut Chart<'_, '_>) -> Drawn) -> String {
        let mut svg = String::new();
        self.draw_into(&mut svg, draw_data).expect("drawing into a string cannot fail");
        // plotters escapes text, but XML has no escape for a control character.
        svg.retain(|letter| letter == '\n' || !letter.is_control());
        svg.replacen("</svg>", &format!("{DARK_THEME}</svg>"), 1)
    }

    fn draw_into(
        self,
        svg: &mut String,
        draw_data: impl FnOnce(&mut Chart<'_, '_>) -> Drawn,
    ) -> Drawn {
        let text = |size: u32| ("sans-serif", size).into_font().color(&INK);
        let centred = |size| text(size).pos(Pos::new(HPos::Left, VPos::Center));
        let legend = self.legend_places();
        let top = legend.last().map_or(MARGIN, |&(_, y)| y as u32) + LINE_HEIGHT + 4;
        let x_labels_height = 48;
        let size = (WIDTH, top + self.height + x_labels_height + MARGIN / 2);

        let page = SVGBackend::with_string(svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw_text(self.title, &centred(19), (MARGIN as i32, MARGIN as i32 + 2))?;
        for (series, (name, (x, y))) in self.legend.iter().zip(legend).enumerate() {
            page.draw(&Rectangle::new([(x, y - 5), (x + 14, y + 5)], colour(series).filled()))?;
            page.draw_text(name, &centred(16), (x + 20, y))?;
        }

        let ((x_label, x_scale), (y_label, y_scale)) = (self.x, self.y);
        let longest = y_scale.ticks.iter().map(|(_, label)| width_of(label)).max().unwrap_or(0);
        let y_labels_width = longest + if y_label.is_empty() { 14 } else { 40 };
        let mut chart = ChartBuilder::on(&page)
            .margin_top(top)
            .margin_left(MARGIN / 2)
            .margin_right(2 * MARGIN)
            .margin_bottom(MARGIN / 2)
            .x_label_area_size(x_labels_height)
            .y_label_area_size(y_labels_width.min(WIDTH / 2))
            .build_cartesian_2d(x_scale, y_scale)?;
        (chart.configure_mesh().x_desc(x_label).y_desc(y_label))
            .label_style(text(15))
            .axis_desc_style(text(16))
            .axis_style(INK)
            .bold_line_style(GRID)
            .draw()?;
        draw_data(&mut chart)?;
        page.present()
    }

    /// The legend runs in rows below the title, where it can hide no data.
    fn legend_places(&self) -> Vec<(i32, i32)> {
        let (mut x, mut y) = (MARGIN, MARGIN + LINE_HEIGHT + 8);
        let place = |name: &&str| {
            let width = width_of(name) + 36;
            if x > MARGIN && x + width > WIDTH {
                (x, y) = (MARGIN, y + LINE_HEIGHT);
            }
            x += width;
            ((x - width) as i32, y as i32)
        };
        self.legend.iter().map(place).collect()
    }
}

fn width_of(text: &str) -> u32 {
    text.chars().count() as u32 * LETTER_WIDTH
}
