use test_support::{Scratch, repository, succeed};

use crate::{FAULTS, SHIM};

#[test]
#[ignore = "accept"]
fn libafls_forkserver_executor_sees_each_outcome() {
    let folder = Scratch::default();
    // Each input is one byte, and each line holds its outcome and whether it left coverage.
    let run = |function: &str, inputs: &str| {
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.args(["run", "--locked", "--quiet", "--manifest-path"]);
        cargo.arg(repository("afl-shim/tests/afl/libafl-runner/Cargo.toml"));
        cargo.arg("--target-dir").arg(repository("target/tools/libafl-runner"));
        succeed(cargo.current_dir(&folder).args(["--", inputs, SHIM, FAULTS, function]))
    };
    assert_eq!(run("crash", "0130"), "Ok true\nCrash true\nCrash true\nOk true\n");
    assert_eq!(run("hang", "0112"), "Ok true\nTimeout true\nTimeout true\nOk true\n");
}
