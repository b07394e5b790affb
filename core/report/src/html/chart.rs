//! Coverage over time, as a line of steps.

use std::fmt::{self, Write};

use crate::html::text::Number;

/// The plot's own size; the labels lie around it.
const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 200.0;

pub fn write(html: &mut String, growth: &[(u64, usize)], seconds: u64) -> fmt::Result {
    html.push_str("<h2 id=growth>Coverage over time</h2>");
    let Some(&(last_time, edges)) = growth.last() else {
        return write!(html, "<p>The queue is empty.");
    };
    let duration = last_time.max(seconds.saturating_mul(1000)).max(1000) as f64 / 1000.0;
    let (unit, unit_seconds) = match duration {
        ..300.0 => ("s", 1.0),
        ..18_000.0 => ("min", 60.0),
        _ => ("h", 3600.0),
    };
    let edge_step = round_step(edges as f64);
    let top = (edges as f64 / edge_step).ceil() * edge_step;
    let x = |seconds: f64| seconds / duration * WIDTH;
    let y = |edges: f64| HEIGHT - edges / top * HEIGHT;

    let (reached, when) = (Number(edges as u64), last_time as f64 / 1000.0 / unit_seconds);
    write!(
        html,
        "<p class=note>The queue reaches {reached} edges, libc's among them. The last came after {when:.1} {unit}."
    )?;
    write!(
        html,
        "<svg viewBox=\"-64 -12 {} {}\" role=img aria-label=\"Edges over time\">",
        WIDTH + 96.0,
        HEIGHT + 40.0
    )?;
    for level in ticks(edge_step, top) {
        let (y, label) = (y(level), Number(level as u64));
        write!(
            html,
            "<path class=grid d=\"M0 {y:.1}H{WIDTH}\"/><text x=-8 y={:.1} text-anchor=end>{label}</text>",
            y + 4.0
        )?;
    }
    for time in ticks(round_step(duration / unit_seconds), duration / unit_seconds) {
        write!(
            html,
            "<text x={:.1} y={} text-anchor=middle>{time} {unit}</text>",
            x(time * unit_seconds),
            HEIGHT + 20.0
        )?;
    }
    write!(html, "<path class=curve d=\"M0 {HEIGHT}")?;
    for &(time, edges) in growth {
        write!(html, "H{:.1}V{:.1}", x(time as f64 / 1000.0), y(edges as f64))?;
    }
    write!(html, "H{WIDTH}\"/></svg>")
}

/// 1, 2 or 5 times a power of ten, of which up to six span `range`.
fn round_step(range: f64) -> f64 {
    let power = 10f64.powf((range / 6.0).max(1.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| step * 6.0 >= range).unwrap_or(10.0 * power)
}

fn ticks(step: f64, last: f64) -> impl Iterator<Item = f64> {
    (0..).map(move |tick| f64::from(tick) * step).take_while(move |&value| value <= last)
}
