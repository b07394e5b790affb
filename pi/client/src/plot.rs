//! Draws the scores of several runs as one SVG: bits on the left, behaviours on the right.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::score::Row;

/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    BLACK,
];
const GRID: RGBColor = RGBColor(0xdd, 0xdd, 0xdd);
const FONT: (&str, u32) = ("sans-serif", 15);
const WIDTH: u32 = 920;
const PANEL_HEIGHT: u32 = 350;
const LEGEND_ROW_HEIGHT: u32 = 18;
/// More would not show.
const MOST_POINTS: usize = 400;

pub struct Series {
    pub name: String,
    pub rows: Vec<Row>,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub fn svg(runs: &[Series]) -> Result<String> {
    let mut svg = String::new();
    {
        let height = PANEL_HEIGHT + LEGEND_ROW_HEIGHT * (runs.len() as u32 + 1);
        let whole = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        whole.fill(&WHITE)?;
        let (panels, legend) = whole.split_vertically(PANEL_HEIGHT);
        let (left, right) = panels.split_horizontally(WIDTH / 2);
        draw_panel(&left, "Bits changed, of 1,865", runs, |row| row.bits)?;
        draw_panel(&right, "Behaviours", runs, |row| row.behaviours)?;
        draw_legend(&legend, runs)?;
        whole.present()?;
    }
    Ok(svg)
}

fn draw_panel(area: &Area<'_>, title: &str, runs: &[Series], measure: fn(&Row) -> u64) -> Result<()> {
    let most = |measure: fn(&Row) -> u64| runs.iter().flat_map(|run| &run.rows).map(measure).max().unwrap_or(0).max(1);
    let mut chart = (ChartBuilder::on(area).caption(title, FONT).margin(10).margin_right(30))
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d(0.0..most(|row| row.inputs) as f64, 0.0..most(measure) as f64 * 1.05)?;
    let whole_number = |value: &f64| if value.fract() == 0.0 { value.to_string() } else { String::new() };
    (chart.configure_mesh().disable_x_mesh().light_line_style(TRANSPARENT).bold_line_style(GRID))
        .axis_style(TRANSPARENT)
        .label_style(FONT)
        .x_labels(7)
        .y_labels(7)
        .x_label_formatter(&whole_number)
        .y_label_formatter(&whole_number)
        .x_desc("Inputs")
        .draw()?;
    for (index, run) in runs.iter().enumerate() {
        let shown = run.rows.iter().step_by(run.rows.len() / MOST_POINTS + 1).chain(run.rows.last());
        let points = shown.map(|row| (row.inputs as f64, measure(row) as f64));
        let style = COLOURS[index % COLOURS.len()].stroke_width(line_width(index));
        chart.draw_series(LineSeries::new([(0.0, 0.0)].into_iter().chain(points), style))?;
    }
    Ok(())
}

fn draw_legend(area: &Area<'_>, runs: &[Series]) -> Result<()> {
    for (index, run) in runs.iter().enumerate() {
        let top = (LEGEND_ROW_HEIGHT as usize * index) as i32;
        let corners = [(60, top + 5), (84, top + 5 + line_width(index) as i32)];
        area.draw(&Rectangle::new(corners, COLOURS[index % COLOURS.len()].filled()))?;
        let label = format!("{}, {}", run.name, run.rows.last().copied().unwrap_or_default());
        area.draw(&Text::new(label.replace(char::is_control, " "), (92, top), FONT))?;
    }
    Ok(())
}

/// Once the colours have run out, lines get wider.
fn line_width(index: usize) -> u32 {
    2 + 2 * (index / COLOURS.len()) as u32
}
