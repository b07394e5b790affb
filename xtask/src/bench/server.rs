//! Fuzzing through `wasm-server` against fuzzing in process.

use anyhow::Result;
use test_support::ServerProcess;
use xshell::Shell;

use super::Settings;
use super::race::{Contender, Heat, Score, WASMTIME, race};

const UNIX_SOCKET: Contender = Contender {
    name: "Through a Unix socket",
    run: |heat| {
        // The path of a socket is limited to about 100 bytes, which rules out `target/`.
        let folder = Shell::new()?.create_temp_dir()?;
        through_server(heat, &folder.path().join("socket").to_string_lossy())
    },
};

const LOOPBACK_TCP: Contender =
    Contender { name: "Through loopback TCP", run: |heat| through_server(heat, "localhost:0") };

pub fn against_in_process(shell: &Shell, settings: &Settings) -> Result<()> {
    race(shell, settings, &[WASMTIME, UNIX_SOCKET, LOOPBACK_TCP])
}

fn through_server(heat: &Heat<'_>, listen: &str) -> Result<Score> {
    let server = ServerProcess::start(heat.binaries.join("wasm-server"), listen, &[heat.wasm]);
    heat.afl_shim(&["--server", &server.address])
}
