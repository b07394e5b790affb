use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};

use crate::command;
use crate::process::terminate;

/// A `wasm-server` that is ready for clients, and is killed when this is dropped.
pub struct ServerProcess {
    child: Child,
    /// With the real port, if `listen` named port 0.
    pub address: String,
}

impl ServerProcess {
    pub fn start(binary: impl AsRef<Path>, listen: &str, arguments: &[&str]) -> Self {
        let mut server = command(binary.as_ref());
        server.args(arguments).args(["--listen", listen]).stdout(Stdio::piped());
        server.env("SHIM_LOG_LEVEL", "error");
        let child = server.spawn().unwrap_or_else(|error| panic!("cannot start {server:?}: {error}"));
        let mut process = Self { child, address: String::new() };
        let mut line = String::new();
        BufReader::new(process.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim_end().strip_prefix("listening on ");
        process.address = address.unwrap_or_else(|| panic!("{server:?} did not start")).to_owned();
        process
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Ends it by SIGTERM.
    pub fn stop(mut self) -> ExitStatus {
        terminate(&mut self.child)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
