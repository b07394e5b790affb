//! A whole back end in one file. The bridge's tests fuzz it, and it shows what the protocol alone costs.
//!
//! The first argument chooses what it does, and the second, if any, is the input file.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use afl_bridge::{ExtraRuns, Service};
use anyhow::{Result, bail, ensure};
use shim_target::{
    Checked, Comparison, ComparisonSink, Crash, CrashKind, FIRST_FREE_BYTE, Interrupter, Outcome, RAN_BYTE, Rejection,
    RejectionKind, Relation, Target,
};

const NUMBER: u64 = 0x5EC2_E7C0_DE12_3457;
const PASSWORD: &[u8; 12] = b"open sesame!";

/// Longer than the `-t` that the tests give.
const SLOW: Duration = Duration::from_millis(300);

struct Toy {
    mode: String,
    checked: u64,
    interrupted: Arc<AtomicBool>,
}

impl Toy {
    fn is_interrupted_within(&self, time: Duration) -> bool {
        let start = Instant::now();
        while !self.interrupted.load(Ordering::SeqCst) && start.elapsed() < time {
            thread::sleep(Duration::from_millis(1));
        }
        self.interrupted.load(Ordering::SeqCst)
    }
}

impl Target for Toy {
    shim_target::without!(warming, late_loading, settling, screening, timeout, distances, shape);

    fn map_size(&self) -> usize {
        if self.mode == "large-map" { 1 << 20 } else { 16 }
    }

    fn prepare(&mut self) -> Result<()> {
        ensure!(self.mode != "fail-preparing", "the toy cannot be prepared");
        if self.mode == "slow-start" {
            thread::sleep(Duration::from_secs(3));
        }
        Ok(())
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        self.interrupted.store(false, Ordering::SeqCst);
        let class = input.first().map_or(0, |first| first % 8);
        map[RAN_BYTE] = 1;
        map[FIRST_FREE_BYTE + usize::from(class)] = 1;
        if input.starts_with(&NUMBER.to_le_bytes()) {
            map[FIRST_FREE_BYTE + 8] = 1;
        }
        // Keeps afl-fuzz from trimming away the room for the secrets.
        if self.mode == "compare" && input.len() >= size_of_val(&NUMBER) + PASSWORD.len() {
            map[FIRST_FREE_BYTE + 10] = 1;
        }
        Ok(match (self.mode.as_str(), class) {
            ("outcomes", 1) => crash(map),
            ("outcomes", 2) => Outcome::Goal,
            ("outcomes", 3) => Outcome::Rejected(Rejection {
                kind: RejectionKind::doubtful("unknown-call"),
                message: "env.log".into(),
            }),
            ("give-up", 1) => Outcome::Hang,
            ("spin", 1) if self.is_interrupted_within(Duration::MAX) => Outcome::Hang,
            ("late", 1..=4) if self.is_interrupted_within(SLOW) => Outcome::Hang,
            ("late", 1) => crash(map),
            ("late", 2) => Outcome::Hang,
            ("fail-running", 1) => bail!("the toy broke down"),
            ("panic", 1) => panic!("the toy panicked"),
            ("token", _) if input.starts_with(PASSWORD) => crash(map),
            ("compare", _) if after_number(input).is_some_and(|rest| rest.starts_with(PASSWORD)) => crash(map),
            _ => Outcome::Ok,
        })
    }

    fn adds_checks(&self) -> bool {
        true
    }

    fn prepare_checks(&mut self) -> Result<()> {
        ensure!(env::var_os("__AFL_CMPLOG_SHM_ID").is_none(), "the CmpLog shim prepared the checks");
        Ok(())
    }

    fn check(&mut self, input: &[u8]) -> Result<Checked> {
        self.checked += 1;
        if self.checked == 1 {
            thread::sleep(SLOW);
        }
        Ok(match input.first().map(|first| first % 8) {
            Some(class @ (1 | 2)) => Checked::Failed(crash_at(
                CrashKind::new("out-of-bounds", shim_target::Signal::Segmentation),
                class.into(),
            )),
            _ => Checked::Passed,
        })
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        if let Some(&first) = input.first_chunk() {
            let comparison = Comparison::Numbers {
                left: u64::from_le_bytes(first),
                right: NUMBER,
                bytes: 8,
                relation: Relation::Equal,
                float: false,
            };
            sink.record(1, comparison);
        }
        if let Some(left) = after_number(input).and_then(|rest| rest.get(..PASSWORD.len())) {
            sink.record(2, Comparison::Bytes { left, right: PASSWORD });
        }
        self.run(input, map)
    }

    fn interrupter(&self) -> Interrupter {
        let interrupted = Arc::clone(&self.interrupted);
        Arc::new(move || interrupted.store(true, Ordering::SeqCst))
    }

    fn dictionary(&self) -> Vec<Vec<u8>> {
        Vec::from_iter((self.mode == "token").then(|| PASSWORD.to_vec()))
    }

    fn prepare_comparing(&mut self) -> anyhow::Result<()> {
        self.prepare()
    }
}

fn after_number(input: &[u8]) -> Option<&[u8]> {
    input.strip_prefix(&NUMBER.to_le_bytes())
}

fn crash(map: &mut [u8]) -> Outcome {
    map[FIRST_FREE_BYTE + 9] = 1;
    Outcome::Crash(crash_at(CrashKind::new("integer", shim_target::Signal::Arithmetic), 0x2A))
}

fn crash_at(kind: CrashKind, site: u64) -> Box<Crash> {
    Box::new(Crash {
        kind,
        message: "the toy crashed".into(),
        site,
        stack: Vec::new(),
        stubs: Vec::new(),
        related: Vec::new(),
    })
}

fn main() -> Result<()> {
    afl_bridge::act_as_decoy_if_asked();
    let mode = env::args().nth(1).unwrap_or_default();
    let input_file = env::args_os().nth(2).map(PathBuf::from);
    let open = || {
        ensure!(mode != "fail-opening", "the toy cannot be opened");
        let interrupted = Arc::default();
        let extra_runs = ExtraRuns { rechecks: mode == "late", checks: mode == "checks" };
        Ok(Service {
            target: Box::new(Toy { mode, checked: 0, interrupted }),
            timeout: Duration::from_secs(600),
            extra_runs,
        })
    };
    afl_bridge::serve(open, input_file.as_deref())
}
