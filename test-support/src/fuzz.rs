//! A bare afl-fuzz run with a fixed random seed and a budget.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus};
use std::time::Duration;

use crate::process::{PATIENCE, terminate};
use crate::{Afl, Scratch, current_core, files_in};

/// Starts with `-s 1`, and no input: give it at least one, and a budget.
pub struct Fuzz {
    afl: Afl,
    folder: Scratch,
    core: usize,
    limit: Duration,
    random_seed: u64,
    options: Vec<OsString>,
    environment: Vec<(String, OsString)>,
}

impl Fuzz {
    pub fn new(afl: Afl) -> Self {
        Self {
            afl,
            folder: Scratch::default(),
            core: current_core(),
            limit: PATIENCE,
            random_seed: 1,
            options: Vec::new(),
            environment: Vec::new(),
        }
    }

    /// Adds a seed input.
    pub fn input(self, bytes: impl AsRef<[u8]>) -> Self {
        let number = files_in(self.folder.join("in")).len();
        self.folder.write(&format!("in/seed-{number}"), bytes);
        self
    }

    pub fn execs(self, budget: u64) -> Self {
        self.option("-E", budget.to_string())
    }

    /// For benchmarks. A test counts executions.
    pub fn seconds(self, budget: u64) -> Self {
        let limit = PATIENCE + Duration::from_secs(budget);
        self.give_up_after(limit).option("-V", budget.to_string())
    }

    pub fn until_crash(self) -> Self {
        self.env("AFL_BENCH_UNTIL_CRASH", "1")
    }

    pub fn give_up_after(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn random_seed(mut self, seed: u64) -> Self {
        self.random_seed = seed;
        self
    }

    pub fn core(mut self, core: usize) -> Self {
        self.core = core;
        self
    }

    pub fn option(mut self, flag: &str, value: impl AsRef<OsStr>) -> Self {
        self.options.extend([flag.into(), value.as_ref().into()]);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// Fuzzes `program` to the end of the budget. afl-fuzz must succeed.
    pub fn run(self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Campaign {
        let mut campaign = self.start(program, arguments);
        campaign.finish();
        campaign
    }

    pub fn start(self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Campaign {
        // Appending keeps what the shim writes there, through a descriptor of its own.
        let log = File::options().create(true).append(true).open(self.folder.join("log"));
        let log = log.unwrap();
        let child = (self.afl.tool_on("afl-fuzz", self.core, self.limit))
            .current_dir(&self.folder)
            .args(["-i", "in", "-o", "out", "-s", &self.random_seed.to_string()])
            .args(self.options)
            .arg("--")
            .arg(program)
            .args(arguments)
            .envs(self.environment)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        Campaign { child: child.unwrap(), folder: self.folder }
    }
}

/// A run of afl-fuzz and its files, which go when this is dropped.
pub struct Campaign {
    child: Child,
    folder: Scratch,
}

impl Campaign {
    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// Waits for afl-fuzz, which must succeed.
    pub fn finish(&mut self) {
        let status = self.wait();
        assert!(status.success(), "afl-fuzz: {status}\n{}", self.log());
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// The pid of the target that afl-fuzz started first, while it lives.
    pub fn target_pid(&self) -> Option<u32> {
        first_child(first_child(self.child.id())?)
    }

    /// All that afl-fuzz has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap()).into_owned()
    }

    pub fn out(&self) -> PathBuf {
        self.folder.join("out")
    }

    /// A path in the instance's folder.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.out().join("default").join(relative)
    }

    /// A number from `fuzzer_stats`, such as `stability` or `execs_done`.
    pub fn stat(&self, name: &str) -> f64 {
        let stats = fs::read_to_string(self.path("fuzzer_stats")).unwrap();
        let mut pairs = stats.lines().filter_map(|line| line.split_once(':'));
        let pair = pairs.find(|(key, _)| key.trim() == name);
        let (_, value) = pair.unwrap_or_else(|| panic!("no {name} in {stats}"));
        value.trim().trim_end_matches('%').parse().unwrap()
    }

    pub fn queue(&self) -> Vec<PathBuf> {
        files_in(self.path("queue"))
    }

    pub fn crashes(&self) -> Vec<PathBuf> {
        files_in(self.path("crashes"))
    }

    pub fn hangs(&self) -> Vec<PathBuf> {
        files_in(self.path("hangs"))
    }
}

impl Drop for Campaign {
    fn drop(&mut self) {
        if self.is_running() {
            // `timeout` passes SIGTERM on, and afl-fuzz then frees its shared memory.
            terminate(&mut self.child);
        }
    }
}

fn first_child(parent: u32) -> Option<u32> {
    let is_child = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status"));
        status.is_ok_and(|status| status.contains(&format!("\nPPid:\t{parent}\n")))
    };
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(is_child).min()
}
