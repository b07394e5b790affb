//! Coverage over time, as a line of steps.

use anyhow::Result;
use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

use crate::html::text::number;

const SIZE: (u32, u32) = (956, 240);
/// Each is replaced by a class, so that the style sheet can colour the chart for a light or a dark page.
const CURVE: (RGBColor, &str) = (RGBColor(0, 0, 1), "curve");
const GRID: (RGBColor, &str) = (RGBColor(0, 0, 2), "grid");

/// `counted` names what `growth` counts, and `seconds` is the length of the campaign.
pub fn section(growth: &[(u64, usize)], counted: &str, seconds: u64) -> Result<Markup> {
    let heading = html! { h2 #growth { "Coverage over time" } };
    let Some(&(last_time, reached)) = growth.last() else {
        return Ok(html! { (heading) p { "The queue is empty." } });
    };
    let duration = last_time.max(seconds.saturating_mul(1000)).max(1000);
    let (unit, unit_millis) = match duration {
        ..300_000 => ("s", 1000.0),
        300_000..18_000_000 => ("min", 60_000.0),
        _ => ("h", 3_600_000.0),
    };
    let in_units = |millis: u64| millis as f64 / unit_millis;
    let mut steps = vec![(0.0, 0)];
    for (time, level) in growth.iter().copied().chain([(duration, reached)]) {
        steps.extend([(in_units(time), steps[steps.len() - 1].1), (in_units(time), level)]);
    }
    Ok(html! {
        (heading)
        p.note {
            "The queue reaches " (number(reached)) " " (counted) ". "
            (format!("The last came after {:.1} {unit}.", in_units(last_time)))
        }
        div role="img" aria-label="Coverage over time" { (PreEscaped(draw(steps, unit)?)) }
    })
}

/// `steps` ends at the top right.
fn draw(steps: Vec<(f64, usize)>, unit: &str) -> Result<String> {
    let (end, top) = steps[steps.len() - 1];
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin_top(12).margin_right(32))
            .x_label_area_size(28)
            .y_label_area_size(64)
            .build_cartesian_2d(0.0..end, 0..top + top / 20 + 1)?;
        (chart.configure_mesh().disable_x_mesh().light_line_style(TRANSPARENT))
            .bold_line_style(GRID.0)
            .axis_style(TRANSPARENT)
            .x_labels(7)
            .y_labels(7)
            .x_label_formatter(&|time| format!("{} {unit}", (time * 10.0).round() / 10.0))
            .y_label_formatter(&|level| number(*level))
            .draw()?;
        chart.draw_series(LineSeries::new(steps, CURVE.0.stroke_width(2)))?;
        area.present()?;
    }
    Ok([CURVE, GRID].into_iter().fold(svg, |svg, (RGBColor(red, green, blue), class)| {
        svg.replace(&format!("stroke=\"#{red:02X}{green:02X}{blue:02X}\""), &format!("class=\"{class}\""))
    }))
}
