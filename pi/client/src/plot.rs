//! Draws the scores of several runs as one SVG: bits on the left, behaviours on the right.

use crate::score::Row;

/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const PANEL_WIDTH: f64 = 380.0;
const PANEL_HEIGHT: f64 = 260.0;
const MARGIN: f64 = 60.0;
const TOP: f64 = 36.0;
/// More would not show.
const MOST_POINTS: usize = 400;

pub struct Series {
    pub name: String,
    pub rows: Vec<Row>,
}

pub fn svg(runs: &[Series]) -> String {
    let width = 2.0 * PANEL_WIDTH + 2.7 * MARGIN;
    let legend_top = TOP + PANEL_HEIGHT + 58.0;
    let height = legend_top + 18.0 * runs.len() as f64;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n"
    );
    svg += &panel(MARGIN, "Bits changed, of 1,865", runs, |row| row.bits);
    svg += &panel(2.2 * MARGIN + PANEL_WIDTH, "Behaviours", runs, |row| row.behaviours);
    for (index, run) in runs.iter().enumerate() {
        let y = legend_top + 18.0 * index as f64;
        svg += &format!("<path d='M{MARGIN} {}h24' {}/>\n", y - 4.0, stroke(index));
        let last = run.rows.last().copied().unwrap_or_default();
        svg += &text(MARGIN + 32.0, y, "start", &format!("{}, {last}", run.name));
    }
    svg + "</svg>\n"
}

fn panel(left: f64, title: &str, runs: &[Series], measure: fn(&Row) -> u64) -> String {
    let rows = || runs.iter().flat_map(|run| &run.rows);
    let across = ticks(rows().map(|row| row.inputs).max().unwrap_or(0));
    let up = ticks(rows().map(measure).max().unwrap_or(0));
    let share = |value: u64, ticks: &[u64]| value as f64 / ticks[ticks.len() - 1] as f64;
    let x = |inputs| left + PANEL_WIDTH * share(inputs, &across);
    let y = |value| TOP + PANEL_HEIGHT * (1.0 - share(value, &up));

    let middle = left + PANEL_WIDTH / 2.0;
    let mut svg = text(middle, TOP - 14.0, "middle", title);
    svg += &text(middle, y(0) + 34.0, "middle", "Inputs");
    for &tick in &across {
        svg += &text(x(tick), y(0) + 16.0, "middle", &tick.to_string());
    }
    for &tick in &up {
        svg += &format!("<path d='M{left} {:.1}h{PANEL_WIDTH}' stroke='#ddd'/>\n", y(tick));
        svg += &text(left - 6.0, y(tick) + 4.0, "end", &tick.to_string());
    }
    for (index, run) in runs.iter().enumerate() {
        let shown = run.rows.iter().step_by(run.rows.len() / MOST_POINTS + 1);
        let points: String =
            (shown.chain(run.rows.last())).map(|row| format!(" {:.1},{:.1}", x(row.inputs), y(measure(row)))).collect();
        svg += &format!("<polyline points='{left},{}{points}' {}/>\n", y(0), stroke(index));
    }
    svg
}

/// Round numbers from 0 to at least `most`.
fn ticks(most: u64) -> Vec<u64> {
    let steps = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let step = steps.into_iter().find(|step| most.div_ceil(*step) <= 6).unwrap_or(most);
    let count = most.div_ceil(step).max(1);
    (0..=count).map(|index| step.saturating_mul(index)).collect()
}

fn stroke(index: usize) -> String {
    let colour = COLOURS[index % COLOURS.len()];
    let dashes = if index < COLOURS.len() { "none" } else { "5 3" };
    format!("fill='none' stroke='{colour}' stroke-width='2' stroke-dasharray='{dashes}'")
}

fn text(x: f64, y: f64, anchor: &str, text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let text = text.replace(char::is_control, " ");
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{text}</text>\n")
}
