//! `sanitizer_cost TARGET FOLDER` prints the microseconds that an input of the folder takes, without
//! the sanitizer and with it. It fails if the sanitizer changes any outcome.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use shim_target::Target;
use wasm_server::sanitizer::Checks;
use wasm_server::{Harness, Options, WasmTarget};

const TIME: Duration = Duration::from_secs(3);

fn main() -> Result<()> {
    let [target, folder] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: sanitizer_cost TARGET FOLDER");
    };
    let harness =
        if target.ends_with(".toml") { Harness::read(Path::new(target))? } else { Harness::of_module(target) };
    let paths = test_support::files_in(folder);
    let inputs = paths.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    let open = |sanitize| WasmTarget::open(&harness, &Options { sanitize, timeout_ms: 10_000, ..Options::default() });
    let mut targets = [open(Checks::default())?, open(Checks::ALL)?];
    targets.iter_mut().try_for_each(Target::prepare)?;
    let mut map = vec![0; targets[0].map_size()];

    let (start, mut best) = (Instant::now(), [Duration::MAX; 2]);
    while start.elapsed() < TIME {
        let mut outcomes = [Vec::new(), Vec::new()];
        for ((target, best), outcomes) in targets.iter_mut().zip(&mut best).zip(&mut outcomes) {
            let round = Instant::now();
            wasm_server::with_large_stack(|| {
                inputs.iter().try_for_each(|input| target.run(input, &mut map).map(|outcome| outcomes.push(outcome)))
            })?;
            *best = round.elapsed().min(*best);
        }
        for ((plain, sanitized), path) in outcomes[0].iter().zip(&outcomes[1]).zip(&paths) {
            ensure!(plain == sanitized, "{} gives {plain:?}, but under the sanitizer {sanitized:?}", path.display());
        }
    }
    let [plain, sanitized] = best.map(|round| round.as_secs_f64() * 1e6 / inputs.len() as f64);
    println!("{plain} {sanitized}");
    Ok(())
}
