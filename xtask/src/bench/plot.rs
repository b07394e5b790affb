//! Draws edges over time, a panel for each library.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(153, 153, 153), RGBColor(230, 159, 0), RGBColor(0, 158, 115)];
const POINTS_PER_LINE: usize = 150;

pub struct Panel<'a> {
    pub title: &'a str,
    /// Each contender's name, and its edges by the second.
    pub lines: Vec<(&'a str, &'a [(f64, f64)])>,
}

pub fn draw(path: &Path, panels: &[Panel<'_>]) -> Result<()> {
    let rows = panels.len().div_ceil(3);
    let page = SVGBackend::new(path, (1080, 280 * rows as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    for (index, (area, panel)) in page.split_evenly((rows, 3)).iter().zip(panels).enumerate() {
        let points = panel.lines.iter().flat_map(|(_, points)| *points);
        let (seconds, edges) = points.fold((1.0, 1.0), |(x, y), point| (point.0.max(x), point.1.max(y)));
        let mut chart = ChartBuilder::on(area)
            .caption(panel.title, ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(34)
            .y_label_area_size(52)
            .build_cartesian_2d(0.0..1.02 * seconds, 0.0..1.03 * edges)?;
        let whole = |value: &f64| format!("{value:.0}");
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().x_labels(7).y_labels(6).x_label_formatter(&whole).y_label_formatter(&whole);
        mesh.x_desc("seconds").y_desc("edges").draw()?;
        for ((name, points), colour) in panel.lines.iter().zip(COLOURS.iter().cycle()) {
            let shown =
                points.iter().step_by(points.len() / POINTS_PER_LINE + 1).chain(points.iter().rev().take(2).rev());
            let style = colour.stroke_width(2);
            (chart.draw_series(LineSeries::new(shown.copied(), style))?)
                .label(*name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
            chart.draw_series(points.last().map(|&end| Circle::new(end, 4, colour.filled())))?;
        }
        if index == 0 {
            chart.configure_series_labels().position(SeriesLabelPosition::LowerRight).draw()?;
        }
    }
    Ok(page.present()?)
}
