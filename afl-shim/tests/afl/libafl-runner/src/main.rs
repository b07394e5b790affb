//! Usage: libafl-runner INPUTS PROGRAM [ARGUMENT...], where each byte of INPUTS is one input.

use std::time::Duration;

use libafl::executors::{Executor, ForkserverExecutor, StdChildArgs};
use libafl::inputs::BytesInput;
use libafl::state::NopState;
use libafl::{Error, NopFuzzer};
use libafl_bolts::StdTargetArgs;
use libafl_bolts::shmem::{ShMem, ShMemProvider, UnixShMemProvider};

const MAP_BYTES: usize = 1 << 16;

fn main() -> Result<(), Error> {
    let arguments: Vec<String> = std::env::args().collect();
    let mut provider = UnixShMemProvider::new()?;
    let mut map = provider.new_shmem(MAP_BYTES)?;
    // SAFETY: there is no other thread to read the environment.
    unsafe { map.write_to_env("__AFL_SHM_ID")? };

    let mut executor = ForkserverExecutor::builder()
        .program(&arguments[2])
        .args(&arguments[3..])
        .coverage_map_size(MAP_BYTES)
        .timeout(Duration::from_millis(500))
        .shmem_provider(&mut provider)
        .build::<BytesInput, _, NopState<BytesInput>>(())?;

    let (mut fuzzer, mut state) = (NopFuzzer::new(), NopState::new());
    for byte in arguments[1].bytes() {
        map.fill(0);
        let input = BytesInput::new(vec![byte]);
        let outcome = executor.run_target(&mut fuzzer, &mut state, &mut (), &input)?;
        println!("{outcome:?} {}", map.iter().any(|&count| count != 0));
    }
    Ok(())
}
