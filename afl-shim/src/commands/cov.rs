//! `afl-shim cov`: what a campaign has reached.

use std::path::PathBuf;

use anyhow::Result;
use campaign::Status;
use findings::{Findings, Folder, files};
use report::coverage::lcov;
use report::{Coverage, Finding, Function, Page, Tally};
use serde_json::json;
use shim_cli::Verdict;
use shim_cli::terminal::{self, say, while_showing};
use shim_settings::Variables;
use shim_target::Backend;
use shim_target::text::{count, one_line};
use wasm_backend::Symbols;
use wasm_harness::{Checks, Options};
use wasm_runtime::WasmTarget;

use crate::commands::triage;

/// Of the functions that were entered, and of the others.
const MOST_ROWS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// The output folder of `afl-shim fuzz`
    out: PathBuf,
    /// Where to write report.html and lcov.info [default: OUT/coverage]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// List every function, however many there are
    #[arg(long)]
    all: bool,
    /// Keep libc and other runtime code in the list and in lcov.info
    #[arg(long)]
    libc: bool,
    /// Print a JSON object for each function
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, _: &Variables) -> Result<Verdict> {
    let campaign = Folder::open(&args.out)?;
    let backend = wasm_backend::reopen(&campaign)?;
    let bugs = triage::review(&campaign, &mut *backend.runner()?)?.bugs;
    let options = Options { skip_libc: false, sanitize: Checks::default(), ..backend.settings.options.clone() };
    let mut target = WasmTarget::open(&backend.settings.harness, &options)?;
    let module = target.module().clone();
    let symbols = Symbols::new(&module);
    let coverage = while_showing("Replaying the campaign's inputs", || {
        Coverage::measure(&campaign, &mut target, &symbols, &bugs)
    })?;
    let mut functions = coverage.functions_by_promise();
    functions.retain(|function| args.libc || !function.is_library);
    match args.json {
        true => functions.iter().try_for_each(|function| terminal::say_json(&as_json(function)))?,
        false => print_table(args, &campaign, &coverage, &functions)?,
    }

    let folder = args.output.clone().unwrap_or_else(|| args.out.join("coverage"));
    let findings: Vec<_> = bugs.iter().map(Finding::of).collect();
    let status = Status::read(&campaign, &mut Findings::of(&campaign))?;
    let name = campaign.target_name();
    let page =
        Page { name, module: &module, symbols: &symbols, status: &status, findings: &findings, coverage: &coverage };
    let (page_path, lcov_path) = (folder.join("report.html"), folder.join("lcov.info"));
    files::write(&page_path, page.render()?.as_bytes())?;
    let mut written = format!("\nreport: {}", page_path.display());
    let lcov = lcov::lcov(&coverage, args.libc)?;
    if lcov.is_empty() {
        // One from an earlier build would pass for this one's.
        _ = std::fs::remove_file(lcov_path);
        written += "\nno lcov file, since the module has no DWARF for its own code (compile with -g)";
    } else {
        files::write(&lcov_path, lcov.as_bytes())?;
        written += &format!("\nlcov: {}", lcov_path.display());
    }
    if symbols.is_damaged() {
        tracing::warn!("some of the module's DWARF cannot be read, so files and lines may be missing");
    }
    if !args.json {
        say(written)?;
    }
    Ok(Verdict::Clean)
}

fn as_json(function: &Function) -> serde_json::Value {
    let home = function.home.as_ref();
    json!({
        "function": function.index,
        "name": function.name,
        "file": home.map(|home| &home.file),
        "line": home.map(|home| home.line),
        "libc": function.is_library,
        "calls": function.calls,
        "edges_reached": function.edges.reached,
        "edges": function.edges.total,
        "one_way_branches": one_way_branches(function),
    })
}

fn one_way_branches(function: &Function) -> usize {
    function.flow.branches.iter().filter(|branch| branch.went_one_way()).count()
}

fn print_table(args: &Args, campaign: &Folder, coverage: &Coverage, functions: &[&Function]) -> Result<()> {
    let (name, inputs) = (one_line(campaign.target_name()), count(coverage.inputs, "input", "inputs"));
    say(format!("{name} in {}: {inputs}", args.out.display()))?;
    for (is_library, whose) in [(false, ""), (true, ", in libc and other runtime code")] {
        let (edges, entered) = (coverage.edges(is_library), coverage.functions_entered(is_library));
        if entered.total > 0 {
            let of = |tally: Tally, one, many| {
                format!("{} of {}", indicatif::HumanCount(tally.reached as u64), count(tally.total, one, many))
            };
            let (percent, edges, entered) =
                (edges.percent(), of(edges, "edge", "edges"), of(entered, "function", "functions"));
            say(format!("  {edges} ({percent}%) and {entered}{whose}"))?;
        }
    }

    say(format!("\n{:>11}  {:>4}  {:>7}  function", "edges", "", "one-way"))?;
    let (entered, others) = functions.split_at(functions.partition_point(|function| function.calls > 0));
    for (functions, what) in [(entered, "entered"), (others, "never entered")] {
        let shown = if args.all { functions.len() } else { functions.len().min(MOST_ROWS) };
        for function in &functions[..shown] {
            let (edges, percent) =
                (format!("{}/{}", function.edges.reached, function.edges.total), function.edges.percent());
            say(format!(
                "{edges:>11}  {percent:>3}%  {:>7}  {}",
                one_way_branches(function),
                one_line(&function.label())
            ))?;
        }
        if shown < functions.len() {
            say(format!("{:28}and {} more that were {what} (--all lists them)", "", functions.len() - shown))?;
        }
    }
    Ok(())
}
