//! `sanitizer_cost TARGET FOLDER` prints the microseconds that an input of the folder takes, without
//! the sanitizer and with it. An input whose outcome the sanitizer changes is left out, and shown
//! on standard error: it is a bug, of the module or of the sanitizer.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Result, bail};
use shim_target::Target;
use wasm_harness::{Checks, Harness, Options};
use wasm_runtime::WasmTarget;

const TIME: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let [target, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: sanitizer_cost TARGET FOLDER");
    };
    let harness =
        if target.ends_with(".toml") { Harness::read(Path::new(target))? } else { Harness::of_module(target) };
    let open = |sanitize| WasmTarget::open(&harness, &Options { sanitize, timeout_ms: 10_000, ..Options::default() });
    let mut targets = [open(Checks::default())?, open(Checks::ALL)?];
    targets.iter_mut().try_for_each(Target::prepare)?;
    let mut map = vec![0; targets[0].map_size()];

    let mut inputs = Vec::new();
    for path in test_support::files_in(folder) {
        let input = fs::read(&path)?;
        let (plain, sanitized) = (targets[0].run(&input, &mut map)?, targets[1].run(&input, &mut map)?);
        if plain == sanitized {
            inputs.push(input);
        } else {
            eprintln!("{} gives {plain:?}, but under the sanitizer {sanitized:?}", path.display());
        }
    }

    let (start, mut best) = (Instant::now(), [Duration::MAX; 2]);
    while start.elapsed() < TIME {
        for (target, best) in targets.iter_mut().zip(&mut best) {
            let round = Instant::now();
            wasm_runtime::with_large_stack(|| {
                inputs.iter().try_for_each(|input| target.run(input, &mut map).map(drop))
            })?;
            *best = round.elapsed().min(*best);
        }
    }
    let [plain, sanitized] = best.map(|round| round.as_secs_f64() * 1e6 / inputs.len() as f64);
    println!("{plain} {sanitized}");
    Ok(())
}
