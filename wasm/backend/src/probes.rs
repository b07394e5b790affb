//! The closer looks that `afl-shim run` can take at a module: `--trace` and `--repeat`.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::HumanBytes;
use serde::Serialize;
use shim_target::text::{count, one_line};
use shim_target::{Observations, Outcome};
use wasm_runtime::TraceEvent;

use crate::subject::Subject;

/// Of the calls of imports in one step.
const MOST_IMPORT_LINES: usize = 40;

#[derive(Serialize)]
struct Repeats {
    /// Fewer than were asked for if the outcome changed, or was a finding.
    runs: u64,
    /// In all, for the runs after the first.
    run_seconds: f64,
    reset_seconds: f64,
    memory_after_first: usize,
    memory_after_last: usize,
    /// The last run in which memory grew.
    last_growth: u64,
    leaks: bool,
    #[serde(skip)]
    is_reset: bool,
}

pub fn of_trace(lines: Vec<String>) -> Observations {
    Observations { json: [("trace".to_owned(), lines.clone().into())].into_iter().collect(), lines }
}

/// Goes on after a first run, whose outcome is given and becomes the last one's.
pub fn repeat(
    target: &mut impl Subject,
    input: &[u8],
    times: u64,
    is_reset: bool,
    outcome: &mut Outcome,
) -> Result<Observations> {
    let mut map = vec![0; target.map_size()];
    let memory_after_first = target.memory_bytes();
    let (mut runs, mut last_growth, mut memory) = (1, 1, memory_after_first);
    let (mut running, mut resetting) = (Duration::ZERO, Duration::ZERO);
    let first = outcome.clone();
    while runs < times && !outcome.is_finding() && (outcome.name(), outcome.kind()) == (first.name(), first.kind()) {
        map.fill(0);
        let start = Instant::now();
        if is_reset {
            target.settle(input)?;
        }
        let settled = Instant::now();
        *outcome = if is_reset { target.run(input, &mut map)? } else { target.run_without_reset(input, &mut map)? };
        running += settled.elapsed();
        resetting += settled - start;
        runs += 1;
        if std::mem::replace(&mut memory, target.memory_bytes()) < memory {
            last_growth = runs;
        }
    }
    let repeats = Repeats {
        runs,
        run_seconds: running.as_secs_f64(),
        reset_seconds: resetting.as_secs_f64(),
        memory_after_first,
        memory_after_last: memory,
        last_growth,
        // A heap settles within a few runs, unless something in it is never freed.
        leaks: last_growth > 2 && 2 * last_growth > runs,
        is_reset,
    };
    let json = [("repeats".to_owned(), serde_json::to_value(&repeats)?)].into_iter().collect();
    Ok(Observations { lines: repeats.lines(), json })
}

impl Repeats {
    fn lines(&self) -> Vec<String> {
        let runs = count(self.runs, "run", "runs");
        let later_runs = (self.runs - 1).max(1);
        let [first, last] = [self.memory_after_first, self.memory_after_last].map(|bytes| HumanBytes(bytes as u64));
        let each = |seconds: f64| format!("{:.2?}", Duration::from_secs_f64(seconds / later_runs as f64));
        match self.last_growth {
            _ if self.runs == 1 => vec![format!("1 run, with {first} of memory")],
            _ if self.is_reset => {
                vec![format!(
                    "{runs} of {} each, and {} for each reset",
                    each(self.run_seconds),
                    each(self.reset_seconds)
                )]
            }
            1 => vec![format!("{runs} without reset: memory stayed at {first}")],
            run if !self.leaks => {
                vec![format!("{runs} without reset: memory grew from {first} to {last}, and not after run {run}")]
            }
            _ => vec![
                format!("{runs} without reset: memory grew from {first} to {last}, and was still growing"),
                format!(
                    "that is a leak of about {} a run, if the steps free all that they allocate",
                    HumanBytes(last.0.saturating_sub(first.0) / later_runs)
                ),
            ],
        }
    }
}

pub fn trace_lines(events: &[TraceEvent]) -> Vec<String> {
    let mut lines = Vec::new();
    for step in events.chunk_by(|_, next| !matches!(next, TraceEvent::Step { .. })) {
        let mut shown = 0;
        let mut omitted = 0;
        for run in step.chunk_by(|one, next| one == next && !matches!(one, TraceEvent::Step { .. })) {
            match &run[0] {
                TraceEvent::Step { text, is_setup, results } => {
                    let ending = match results.as_deref() {
                        None => "  <- ended here".to_owned(),
                        Some([]) => String::new(),
                        Some(results) => format!(" -> {}", results.join(", ")),
                    };
                    lines.push(format!("{} {text}{ending}", if *is_setup { "setup" } else { "call " }));
                }
                // The last call is the likeliest to explain the outcome.
                TraceEvent::Import(call)
                    if shown < MOST_IMPORT_LINES || std::ptr::eq(&run[run.len() - 1], &step[step.len() - 1]) =>
                {
                    lines.extend((omitted > 0).then(|| omission(std::mem::take(&mut omitted))));
                    let times = if run.len() > 1 { format!(", {} times", run.len()) } else { String::new() };
                    lines.push(format!("        {call}{times}"));
                    shown += 1;
                }
                TraceEvent::Import(_) => omitted += run.len() as u64,
                TraceEvent::Omitted(count) => omitted += count,
            }
        }
        lines.extend((omitted > 0).then(|| omission(omitted)));
    }
    lines.iter().map(|line| one_line(line)).collect()
}

fn omission(calls: u64) -> String {
    format!("        ... {} of imports", count(calls, "more call", "more calls"))
}
