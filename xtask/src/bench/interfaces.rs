//! What users wait for besides campaigns, each at one size and at ten times that.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use test_support::{Afl, Scratch, ServerProcess, command};
use xshell::Shell;

use super::{Settings, build_binaries, print_table};
use crate::tools::apt::{self, Need};

pub const TIME: Need = Need::file("/usr/bin/time", "time");

/// Sums the input's bytes, and writes to a few places in memory.
fn module(memory_mib: usize, extra_functions: usize) -> String {
    let mut text = format!(
        r#"(module (memory {}) (func (export "malloc") (param i32) (result i32) (i32.const 65536))
        (func (export "LLVMFuzzerTestOneInput") (param $at i32) (param $left i32) (result i32) (local $sum i32)
          (block (loop
            (br_if 1 (i32.eqz (local.get $left)))
            (local.set $left (i32.sub (local.get $left) (i32.const 1)))
            (local.set $sum (i32.add (local.get $sum) (i32.load8_u (i32.add (local.get $at) (local.get $left)))))
            (br 0)))
          (i32.store (i32.and (local.get $sum) (i32.const 0xffff)) (local.get $sum))
          (i32.store (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)) (local.get $sum))
          (local.get $sum))"#,
        16 * memory_mib
    );
    for function in 0..extra_functions {
        text += "\n(func (param i32 i32) (result i32)";
        for step in 0..30 {
            let constant = 100_000 + function * 31 + step;
            let _ = write!(
                text,
                " local.get 0 i32.load offset={step} i32.const {constant} i32.lt_u if local.get 1 local.get 0 i32.const {constant} i32.xor \
                 local.tee 0 i32.store offset={step} end local.get 1 i32.const {constant} i32.mul local.set 1"
            );
        }
        text += " local.get 0)";
    }
    text + ")"
}

struct Bench {
    shim: PathBuf,
    folder: Scratch,
    rows: Vec<Vec<String>>,
}

impl Bench {
    fn build(&self, name: &str, memory_mib: usize, megabytes: usize) -> Result<String> {
        const FUNCTIONS_PER_MEGABYTE: usize = 900;
        let text = self.folder.write(&format!("{name}.wat"), module(memory_mib, megabytes * FUNCTIONS_PER_MEGABYTE));
        let binary = text.with_extension("wasm");
        test_support::succeed(command("wat2wasm").arg(text).arg("-o").arg(&binary));
        Ok(format!("{name}.wasm"))
    }

    fn inputs(&self, name: &str, count: usize, bytes: usize) -> String {
        for index in 0..count {
            self.folder.write(&format!("{name}/{index}"), index.to_le_bytes().repeat(bytes / 8));
        }
        name.to_owned()
    }

    /// Adds a row with the time and the peak resident memory of each command.
    fn time(&mut self, what: &str, commands: [&[&str]; 2]) -> Result<()> {
        let mut row = vec![what.to_owned()];
        for arguments in commands {
            let peak = self.folder.join("peak");
            let mut time = command("/usr/bin/time");
            time.current_dir(&self.folder).env("XDG_CACHE_HOME", self.folder.join("cache")).stdout(Stdio::null());
            time.env("SHIM_AFL_DIR", Afl::Latest.folder());
            let start = Instant::now();
            let output = time.args(["-f", "%M", "-o"]).arg(&peak).arg(&self.shim).args(arguments).output()?;
            let seconds = start.elapsed().as_secs_f64();
            ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
            row.push(format!("{seconds:.3} s, {} MiB", peak_mib(&peak)?));
        }
        eprintln!("{}", row.join(" | "));
        self.rows.push(row);
        Ok(())
    }
}

/// From what `time -f %M` wrote.
pub fn peak_mib(path: &Path) -> Result<u64> {
    Ok(std::fs::read_to_string(path)?.trim().parse::<u64>()? / 1024)
}

pub fn time_all(shell: &Shell, _: &Settings) -> Result<()> {
    apt::install(shell, &[TIME, Need::program("wat2wasm", "wabt")])?;
    crate::tools::afl::get(shell)?;
    let mut bench =
        Bench { shim: build_binaries(shell)?.join("afl-shim"), folder: Scratch::default(), rows: Vec::new() };
    let small = &bench.build("small", 2, 0)?;
    let memories = [&bench.build("26", 26, 0)?, &bench.build("256", 256, 0)?];
    let codes = [&bench.build("2", 2, 2)?, &bench.build("20", 2, 20)?];
    let one = &bench.inputs("one", 1, 64);
    let many = [&bench.inputs("1000", 1000, 64), &bench.inputs("10000", 10_000, 64)];
    let long = [&bench.inputs("tenth", 100, 104_856), &bench.inputs("whole", 100, 1 << 20)];

    for engine in ["wasmtime", "wasmi"] {
        let mut time = |what: &str, cases: [(&String, &String); 2]| {
            let commands = cases.map(|(module, inputs)| ["run", module, "--engine", engine, "--input", inputs]);
            bench.time(&format!("`run` on {engine}: {what}"), [&commands[0], &commands[1]])
        };
        time("first input of a 2 MB and a 20 MB module", codes.map(|module| (module, one)))?;
        if engine == "wasmtime" {
            time("the same, from the cache", codes.map(|module| (module, one)))?;
        }
        time("1,000 and 10,000 files", many.map(|inputs| (small, inputs)))?;
        time("100 inputs of 0.1 MiB and of 1 MiB", long.map(|inputs| (small, inputs)))?;
        time("10,000 files, with 26 MiB and 256 MiB of memory", memories.map(|module| (module, many[1])))?;
    }
    let fuzz = |module, out| ["fuzz", module, "-i", one, "-o", out, "--", "-E", "1"];
    for (what, outs) in
        [("start to end on a 2 MB and a 20 MB module", ["a", "b"]), ("the same, from the cache", ["c", "d"])]
    {
        bench.time(&format!("`fuzz`: {what}"), [&fuzz(codes[0], outs[0]), &fuzz(codes[1], outs[1])])?;
    }
    let module = bench.folder.join(small);
    let server =
        ServerProcess::start(bench.shim.with_file_name("wasm-server"), "localhost:0", &[&module.to_string_lossy()]);
    for (what, inputs) in [("1,000 and 10,000 files", many), ("100 inputs of 0.1 MiB and of 1 MiB", long)] {
        let commands = inputs.map(|inputs| ["run", "--server", &server.address, "--input", inputs]);
        bench.time(&format!("`run --server`, the client: {what}"), [&commands[0], &commands[1]])?;
    }
    bench.time("`inspect` on a 2 MB and a 20 MB module", [&["inspect", codes[0]], &["inspect", codes[1]]])?;
    print_table(&["Time and peak memory", "Smaller", "Ten times as large"].map(String::from), &bench.rows);
    Ok(())
}
