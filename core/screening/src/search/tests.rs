//! The search on made-up targets, with no afl-fuzz to take its finds.

use anyhow::Result;
use std::cell::Cell;
use std::fs;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::bail;
use findings::files;
use shim_target::{
    Checked, Comparison, ComparisonSink, Crash, CrashKind, Frame, MAX_INPUT_BYTES, Outcome, Rejection, RejectionKind,
    Relation, Screened, SeenCoverage, Target,
};
use tempfile::TempDir;

use crate::reports::Archive;
use crate::search::orders::{Order, Searcher};
use crate::search::turns::*;

const TIMEOUT: Duration = Duration::from_secs(1);

/// Takes an input, a map and the time limit.
type Run = dyn Fn(&[u8], &mut [u8], Duration) -> Outcome;
type Check = dyn Fn(&[u8]) -> Checked;

struct Toy {
    run: Box<Run>,
    check: Option<Box<Check>>,
    checks_are_broken: bool,
    /// What it compares the length with.
    bound: Option<u64>,
    limit: Duration,
}

fn toy(run: impl Fn(&[u8], &mut [u8], Duration) -> Outcome + 'static) -> Toy {
    Toy { run: Box::new(run), check: None, checks_are_broken: false, bound: None, limit: TIMEOUT }
}

impl Toy {
    fn checking(self, check: impl Fn(&[u8]) -> Checked + 'static) -> Self {
        Self { check: Some(Box::new(check)), ..self }
    }
}

impl Target for Toy {
    shim_target::without!(warming, late_loading, preparing, settling, interrupts, distances, dictionary, shape);

    fn map_size(&self) -> usize {
        16
    }

    fn run(&mut self, input: &[u8], map: &mut [u8]) -> Result<Outcome> {
        map[1] = 1;
        Ok((self.run)(input, map, self.limit))
    }

    fn run_screened(&mut self, input: &[u8], seen: &SeenCoverage, map: &mut [u8]) -> Result<Screened> {
        let outcome = self.run(input, map)?;
        if outcome.is_finding() || (0..map.len()).any(|byte| seen.is_new_count(byte, map[byte])) {
            return Ok(Screened::Notable(outcome));
        }
        map.fill(0);
        Ok(if let Outcome::Rejected(rejection) = outcome { Screened::Doubtful(rejection) } else { Screened::Ordinary })
    }

    fn run_comparing(&mut self, input: &[u8], map: &mut [u8], sink: &mut dyn ComparisonSink) -> Result<Outcome> {
        if let Some(right) = self.bound {
            let left = input.len() as u64;
            sink.record(0, Comparison::Numbers { left, right, bytes: 4, relation: Relation::Equal, float: false });
        }
        self.run(input, map)
    }

    fn set_timeout(&mut self, limit: Duration) {
        self.limit = limit;
    }

    fn adds_checks(&self) -> bool {
        self.check.is_some()
    }

    fn prepare_checks(&mut self) -> Result<()> {
        if self.checks_are_broken {
            bail!("there is no checked build");
        }
        Ok(())
    }

    fn check(&mut self, input: &[u8]) -> Result<Checked> {
        Ok(self.check.as_ref().unwrap()(input))
    }

    fn prepare_comparing(&mut self) -> anyhow::Result<()> {
        self.prepare()
    }
}

fn crash(kind: CrashKind, site: u64) -> Box<Crash> {
    Box::new(Crash { kind, message: String::new(), site, stack: Vec::new(), stubs: Vec::new(), related: Vec::new() })
}

fn crash_if(condition: bool) -> Outcome {
    if condition { Outcome::Crash(crash(CrashKind::new("abort", shim_target::Signal::Abort), 1)) } else { Outcome::Ok }
}

fn overflow_if(condition: bool) -> Checked {
    if condition {
        Checked::Failed(crash(CrashKind::new("heap-overflow", shim_target::Signal::Abort), 0xAB))
    } else {
        Checked::Passed
    }
}

fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}

struct Trial {
    search: Search,
    archive: Archive,
    finds: Vec<Find>,
    out: TempDir,
}

impl Trial {
    fn new(target: Toy, longest_input: usize, seeds: &[&[u8]]) -> Self {
        let out = tempfile::tempdir().unwrap();
        let limits = SearchLimits { longest_input, timeout: TIMEOUT };
        let (search, archive) =
            (Search::start(Box::new(target), 1, limits).unwrap(), Archive::new(&out.path().join("default")));
        let mut trial = Self { search, archive, finds: Vec::new(), out };
        seeds.iter().for_each(|seed| trial.order(Order::Learn(seed.to_vec())));
        trial
    }

    fn order(&mut self, order: Order) {
        self.finds.extend(self.search.obey_and_save(order, &mut self.archive).unwrap().finds);
    }

    fn after(mut self, mutants: u64) -> Self {
        while self.search.screened() < mutants || self.search.cut_offs.has_new() {
            self.order(Order::Run(VISIT));
        }
        self
    }

    /// Goes on until `folder` has a file, and gives it.
    fn first_in(mut self, folder: &str, most_mutants: u64) -> Vec<u8> {
        while self.saved(folder).is_empty() {
            let screened = self.search.screened();
            assert!(screened < most_mutants, "{folder} is empty");
            self = self.after(screened + 1000);
        }
        self.saved(folder).remove(0)
    }

    fn saved(&self, folder: &str) -> Vec<Vec<u8>> {
        files::entries(&self.out.path().join(folder)).unwrap().iter().map(|path| fs::read(path).unwrap()).collect()
    }
}

#[test]
fn a_failed_check_on_no_new_path_is_saved_once() {
    let target = toy(|_, _, _| Outcome::Ok).checking(|input| overflow_if(input[0] >= 200));
    let trial = Trial::new(target, 64, &[b"a"]).after(100_000);
    assert_eq!(trial.saved("sanitizer/crashes").len(), 1);
    assert!(fs::read(trial.out.path().join("sanitizer/crashes/heap-overflow-00000000000000ab")).unwrap()[0] >= 200);
}

#[test]
fn screening_goes_on_without_a_checked_build() {
    let target = toy(|input, _, _| crash_if(input[0] >= 200)).checking(|_| panic!("it was not prepared"));
    let trial = Trial::new(Toy { checks_are_broken: true, ..target }, 64, &[b"a"]);
    assert!(trial.first_in("default/shim/crashes", 20_000)[0] >= 200);
}

#[test]
fn a_known_failure_leaves_the_checks_to_other_entries() {
    let counts = Rc::new([Cell::new(0), Cell::new(0)]);
    let counted = counts.clone();
    let is_faulty = |input: &[u8]| input.iter().filter(|&&byte| byte == 2).count() * 2 > input.len();
    let target = toy(move |input, map, _| {
        map[2 + usize::from(is_faulty(input))] = 1;
        Outcome::Ok
    });
    let target = target.checking(move |input| {
        spin(Duration::from_micros(100));
        counted[usize::from(is_faulty(input))].update(|count| count + 1);
        overflow_if(is_faulty(input))
    });
    let mut trial = Trial::new(target, 64, &[&[1; 32], &[2; 32]]);
    while counts[0].get() + counts[1].get() < 2000 {
        trial.order(Order::Run(VISIT));
    }
    assert!(counts[1].get() < 400, "{counts:?}");
}

#[test]
fn each_doubtful_input_is_counted_once_between_the_screener_and_afl_fuzz() {
    let target = toy(|input, map, _| {
        map[2 + usize::from(input[0] % 8)] = 1;
        Outcome::Rejected(Rejection { kind: RejectionKind::doubtful("harness"), message: format!("byte {}", input[0]) })
    });
    let mut trial = Trial::new(target, 64, &[b"a"]).after(5000);
    let handed_over = trial.finds.len() as u64;
    trial.finds.iter().flat_map(|find| &find.counted).for_each(|rejection| trial.archive.uncount(rejection));
    assert_eq!(handed_over, 7);

    // The search is not dropped, as when it is killed.
    let counted = || {
        let file: serde_json::Value = serde_json::from_slice(&trial.saved("default/shim/rejected")[0]).unwrap();
        file["counts"].as_array().unwrap().iter().map(|row| row["count"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    let (expected, start) = ([trial.search.screened() - handed_over], Instant::now());
    while counted() != expected && start.elapsed() < Duration::from_secs(10) {
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(counted(), expected);
}

#[test]
fn a_hang_and_a_slow_crash_are_saved_but_a_slow_run_is_not() {
    let target = toy(|input, map, limit| {
        let way = input[0] % 4;
        map[2 + usize::from(way)] = 1;
        match way {
            0 => Outcome::Ok,
            1 => Outcome::Hang,
            _ if limit < TIMEOUT => Outcome::Hang,
            _ => crash_if(way == 2),
        }
    });
    let trial = Trial::new(target, 64, &[&[0]]).after(5000);
    let ways = |folder| trial.saved(folder).iter().map(|input| input[0] % 4).collect::<Vec<_>>();
    assert_eq!((ways("default/shim/hangs"), ways("default/shim/crashes")), (vec![1], vec![2]));
}

#[test]
fn a_crash_site_is_saved_for_each_of_its_callers() {
    let target = toy(|input, map, _| {
        let caller = input[0] % 3;
        map[2 + usize::from(caller)] = 1;
        let mut crash = crash(CrashKind::new("out-of-bounds", shim_target::Signal::Segmentation), 1);
        crash.stack = [9, caller.into()].map(|offset| Frame { offset: Some(offset), ..Frame::default() }).into();
        if caller == 0 { Outcome::Ok } else { Outcome::Crash(crash) }
    });
    assert_eq!(Trial::new(target, 64, &[&[0]]).after(5000).saved("default/shim/crashes").len(), 2);
}

#[test]
fn a_length_that_is_compared_with_is_tried_exactly() {
    let target = Toy { bound: Some(654_321), ..toy(|input, _, _| crash_if(input.len() == 654_321)) };
    assert_eq!(Trial::new(target, MAX_INPUT_BYTES, &[b"a"]).first_in("default/shim/crashes", 5_000_000).len(), 654_321);
}

#[test]
fn long_inputs_of_several_fillings_are_tried_with_no_comparison() {
    let bugs: [fn(&[u8]) -> bool; 4] = [
        |input| input.len() == MAX_INPUT_BYTES,
        |input| input.len() > 65_535 && input.starts_with(b"key=1;key=1;"),
        |input| input.len() > 65_535 && input[20..2000].iter().all(|&byte| byte == b'a'),
        |input| input.len() > 65_535 && input[20..2000].iter().all(|byte| b"([{".contains(byte)),
    ];
    for is_hit in bugs {
        let trial = Trial::new(toy(move |input, _, _| crash_if(is_hit(input))), MAX_INPUT_BYTES, &[b"key=1;"]);
        assert!(is_hit(&trial.first_in("default/shim/crashes", 50_000_000)));
    }
}

#[test]
fn long_inputs_are_checked() {
    let target = toy(|_, _, _| Outcome::Ok).checking(|input| overflow_if(input.len() > 65_535));
    assert!(Trial::new(target, MAX_INPUT_BYTES, &[b"a"]).first_in("sanitizer/crashes", 5_000_000).len() > 65_535);
}

#[test]
fn a_long_input_is_a_hang_only_if_half_of_it_is_quick() {
    let target = |time_of_half: Duration| {
        toy(move |input, _, _| match input.len() {
            ..30_000 => Outcome::Ok,
            30_000..65_536 => {
                spin(time_of_half);
                Outcome::Ok
            }
            _ => Outcome::Hang,
        })
    };
    let sudden = Trial::new(target(Duration::ZERO), MAX_INPUT_BYTES, &[b"a"]);
    assert!(sudden.first_in("default/shim/hangs", 5_000_000).len() > 65_535);
    let gradual = Trial::new(target(TIMEOUT / 16), MAX_INPUT_BYTES, &[b"a"]).after(100_000);
    assert!(gradual.saved("default/shim/hangs").is_empty());
}

#[test]
fn a_long_input_is_kept_only_for_a_new_edge() {
    let target = toy(|input, map, _| {
        map[2] = 1 + (input.len() / 20_000) as u8;
        map[3] = (input.len() > 50_000).into();
        Outcome::Ok
    });
    let trial = Trial::new(target, MAX_INPUT_BYTES, &[b"a"]).after(100_000);
    let lengths: Vec<usize> = trial.search.corpus.entries.iter().map(|entry| entry.input.len()).collect();
    assert!(matches!(lengths[..], [1, 50_001..60_000]), "{lengths:?}");
    assert_eq!(trial.search.corpus.owners, [0]);
}
