//! `afl-shim fuzz --server` against fuzzing in process.

use anyhow::Result;
use test_support::{Scratch, ServerProcess, current_core};
use xshell::Shell;

use super::campaign::ShimFuzz;
use super::libraries::LIBRARIES;
use super::{Settings, build_binaries, median, print_table};
use crate::tools::{self, apt};

pub fn against_in_process(shell: &Shell, settings: &Settings) -> Result<()> {
    apt::install(shell, tools::C_FOR_WASM)?;
    tools::afl::get(shell)?;
    let (binaries, core) = (build_binaries(shell)?, current_core());
    let shim = &binaries.join("afl-shim");
    // The path of a socket is limited to about 100 bytes, which rules out `target/`.
    let folder = shell.create_temp_dir()?;
    let mut rows = Vec::new();
    for library in LIBRARIES.iter().filter(|library| settings.includes(library.name)) {
        let (module, seeds) = (library.build_wasm(shell)?.display().to_string(), &library.seed_folder());
        let servers = [folder.path().join(library.name).display().to_string(), "localhost:0".into()]
            .map(|listen| ServerProcess::start(binaries.join("wasm-server"), &listen, &[&module]));
        let [unix, tcp] = servers.each_ref().map(|server| format!("--server={}", server.address));
        let ways = [&module, &unix, &tcp].map(|target| ShimFuzz { shim, target: target.as_ref(), seeds });
        ways[0].warm(core)?;
        let mut counts = [const { Vec::new() }; 3];
        for random_seed in 1..=settings.runs {
            for (way, counts) in ways.iter().zip(&mut counts) {
                counts.push(way.run(&Scratch::default().join("out"), settings.seconds, core, random_seed)? as f64);
            }
        }
        let rates = counts.map(|counts| median(counts) / settings.seconds as f64 / 1000.0);
        let cells = rates.map(|rate| format!("{rate:.0} ({:.2}x)", rate / rates[0]));
        rows.push([library.name.to_owned()].into_iter().chain(cells).collect());
    }
    let heading = ["Thousands of inputs per second", "In process", "Through a Unix socket", "Through loopback TCP"];
    print_table(&heading.map(String::from), &rows);
    println!("\nMedians of {} runs of {} s.", settings.runs, settings.seconds);
    Ok(())
}
