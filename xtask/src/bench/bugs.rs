//! Bugs found in equal time on one core, in old versions of libraries. Native AddressSanitizer judges every
//! fuzzer's findings, and those that it places in the same function are one bug.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use test_support::{CLANG, Scratch, WasmKind, command, current_core, files_in, wasm_clang};
use xshell::Shell;

use super::campaign::ShimFuzz;
use super::libfuzzer::LibFuzzer;
use super::libraries::{LIBRARIES, LIBRARIES_WITH_BUGS, Library};
use super::{Settings, build_binaries, median, print_table, with_runs};
use crate::tools::{self, apt};

const CONTENDERS: [&str; 4] = [
    "libFuzzer with AddressSanitizer",
    "afl-shim, named module",
    "afl-shim, stripped module",
    "afl-shim, from afl-shim cc",
];
/// Where a campaign keeps the inputs that it reports.
const FINDINGS: [&str; 4] = ["default/crashes", "default/shim/crashes", "sanitizer/crashes", "seed-findings/crashes"];

pub fn against_libfuzzer(shell: &Shell, settings: &Settings) -> Result<()> {
    let all = LIBRARIES_WITH_BUGS.iter().chain(LIBRARIES.iter().filter(|library| library.name == "expat"));
    let libraries: Vec<_> = all.filter(|library| settings.includes(library.name)).collect();
    ensure!(!libraries.is_empty(), "--only names no library");
    apt::install(shell, tools::C_FOR_WASM)?;
    tools::afl::get(shell)?;
    let (shim, core) = (build_binaries(shell)?.join("afl-shim"), current_core());

    let (mut rows, mut totals) = (Vec::new(), [0.0; CONTENDERS.len()]);
    for library in libraries {
        let mut judge = Judge { native: LibFuzzer::build(shell, library, true)?, known: HashMap::new() };
        let modules = build_modules(shell, library, &shim)?;
        let seeds = library.seed_folder();
        let fuzzers = modules.each_ref().map(|module| ShimFuzz { shim: &shim, target: module.as_ref(), seeds: &seeds });
        fuzzers.iter().try_for_each(|fuzzer| fuzzer.warm(core))?;

        // Taking turns spreads any drift of the machine over all contenders.
        let mut counts = vec![Vec::new(); CONTENDERS.len()];
        for random_seed in 1..=settings.runs {
            for (contender, name) in CONTENDERS.iter().enumerate() {
                let folder = Scratch::default();
                let inputs = match contender.checked_sub(1) {
                    None => {
                        let campaign = judge.native.fuzz(&folder, settings.seconds, core, random_seed)?;
                        let entries = files_in(&campaign.corpus).len();
                        eprintln!("{}, {name}: {} inputs, {entries} in the corpus", library.name, campaign.inputs);
                        files_in(&campaign.findings)
                    }
                    Some(module) => {
                        let out = folder.join("out");
                        fuzzers[module].run(&out, settings.seconds, core, random_seed)?;
                        FINDINGS.iter().flat_map(|findings| files_in(out.join(findings))).collect()
                    }
                };
                let bugs = judge.bugs_in(&inputs)?;
                eprintln!("{}, {name}: {} findings, in {bugs:?}", library.name, inputs.len());
                counts[contender].push(bugs.len() as f64);
            }
        }
        totals.iter_mut().zip(&counts).for_each(|(total, counts)| *total += median(counts.clone()));
        rows.push([library.name.to_owned()].into_iter().chain(counts.into_iter().map(with_runs)).collect());
    }
    let against_first = totals.map(|total| format!("**{total:.0}** ({:.1}x)", total / totals[0]));
    rows.push(["All".to_owned()].into_iter().chain(against_first).collect());
    print_table(&["Confirmed bugs"].iter().chain(&CONTENDERS).map(|name| name.to_string()).collect::<Vec<_>>(), &rows);
    println!("\nMedians of {} runs of {} s, and then each run.", settings.runs, settings.seconds);
    Ok(())
}

/// In the order of [`CONTENDERS`].
fn build_modules(shell: &Shell, library: &Library, shim: &Path) -> Result<[PathBuf; 3]> {
    let plain = |flags: &[&str], extension| {
        let mut clang = wasm_clang(WasmKind::LibFuzzer);
        clang.arg("-Wl,--export-if-defined=LLVMFuzzerInitialize").args(flags);
        library.build(shell, clang, extension)
    };
    let mut ours = command(shim);
    ours.args(["cc", &format!("--clang={CLANG}")]);
    Ok([plain(&[], "named.wasm")?, plain(&["-s"], "stripped.wasm")?, library.build(shell, ours, "cc.wasm")?])
}

struct Judge {
    native: LibFuzzer,
    /// The bug behind each stack that has been seen, by the offsets of its innermost frames.
    known: HashMap<Vec<String>, Option<String>>,
}

impl Judge {
    fn bugs_in(&mut self, inputs: &[PathBuf]) -> Result<BTreeSet<String>> {
        let mut bugs = BTreeSet::new();
        for input in inputs {
            let Some(report) = self.native.report_on(input, false)? else { continue };
            let offsets = first_stack(&report).take(3).filter_map(|frame| Some(frame.split_once('+')?.1.to_owned()));
            let offsets: Vec<_> = offsets.collect();
            if !self.known.contains_key(&offsets) {
                self.known.insert(offsets.clone(), self.native.report_on(input, true)?.as_deref().and_then(bug_of));
            }
            bugs.extend(self.known[&offsets].clone());
        }
        Ok(bugs)
    }
}

fn first_stack(report: &str) -> impl Iterator<Item = &str> {
    let is_frame = |line: &&str| line.trim_start().starts_with('#');
    report.lines().skip_while(move |line| !is_frame(line)).take_while(is_frame)
}

/// The innermost function of the library itself. Where a recursion runs out of stack is chance.
fn bug_of(report: &str) -> Option<String> {
    if report.starts_with("stack-overflow") {
        return Some("a recursion".to_owned());
    }
    let frame = first_stack(report).find(|frame| frame.contains("/sources/"))?;
    Some(frame.split_once(" in ")?.1.split(' ').next()?.to_owned())
}
