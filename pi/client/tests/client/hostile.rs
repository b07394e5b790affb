//! No input kills the hypervisor, escapes, or leaves anything behind for the next.

use std::fs::File;
use std::os::unix::fs::FileExt;

use pi_client::score::Evaluator;
use pi_client::{Board, Connection, Place, inputs, self_test};
use pi_protocol::{Breach, Ending, PAGE_WORDS, Report, Run, RunSettings, class};
use test_support::Scratch;

use crate::{qemu, run};

const MSR: u32 = 0xd500_0000;
const MRS: u32 = 0xd520_0000;
const ERET: u32 = 0xd69f_03e0;
const MASK_ALL: u32 = 0xd503_4fdf;
const B_SELF: u32 = 0x1400_0000;
const READ_COUNTER: u32 = 0xd53b_e040;
const MSR_CNTKCTL: u32 = 0xd518_e100;

fn mov(register: u32, value: u64) -> Vec<u32> {
    let part = |index: u32| ((value >> (16 * index)) as u32 & 0xffff) << 5 | index << 21 | register;
    (0..4).map(|index| part(index) | if index == 0 { 0xd280_0000 } else { 0xf280_0000 }).collect()
}

/// Returns from an exception into `then`, with this PSTATE.
fn eret_into(pstate: u64, then: &[u32]) -> Vec<u32> {
    // msr spsr_el1, x9; adr x9, then; msr elr_el1, x9
    [&mov(9, pstate)[..], &[0xd518_4009, 0x1000_0069, 0xd518_4029, ERET], then].concat()
}

/// Every system instruction and register, with X0 as its operand.
fn system_words(direction: u32) -> Vec<u32> {
    (0..1 << 16).map(|encoding| direction | encoding << 5).collect()
}

/// `thinning` takes only every so many of the longer lists.
fn hostile_inputs(thinning: usize) -> Vec<Vec<u32>> {
    let mut all = Vec::new();
    let low_memory = (0..0x20_0000).step_by(0x1000);
    let devices = (0xfc00_0000..1 << 32).step_by(0x4_0000);
    let addresses = low_memory.chain(devices).chain((0..64).map(|bit| 1 << bit)).step_by(thinning);
    let chosen = [0xe0, 0x8_0000, 0x1000_0ffc, 0x1001_0ff9, 0x1000_ffff, 0xfe10_001c, 0xfe20_1000, 0xff84_1000, !0];
    for address in addresses.chain(chosen) {
        // str, stp, st4 and stlr of X0 at [x1]; dc zva, dc ivac, ic ivau, at s1e1w; br x1
        let stores = [0xf900_0020, 0xa900_0020, 0x4c00_0020, 0xc89f_fc20];
        let others = [0xd50b_7421, 0xd508_7621, 0xd50b_7521, 0xd508_7821, 0xd61f_0020];
        all.push([&mov(1, address)[..], &stores, &others].concat());
    }
    // Each value in turn goes to every register, cache operation and TLB operation.
    for value in [u64::MAX, 0x1000_0000, 0x8_0001].into_iter().step_by(thinning) {
        for words in system_words(MSR).chunks(PAGE_WORDS - 4) {
            all.push([&mov(0, value), words].concat());
        }
    }
    // On an illegal return QEMU copies bit 13, which Armv8.0 does not have, and a step drops it.
    for pstate in (0..32).chain([0x3c5, 0x20_0005, 0x10_0005, 0x30, !(1 << 13)]) {
        all.push(eret_into(pstate, &[READ_COUNTER, 0xd503_207f, 0xd400_0001, B_SELF]));
    }
    all.push(vec![ERET]);
    all.push(vec![MASK_ALL, B_SELF]);
    all.push(vec![MASK_ALL, 0xd503_207f, 0xd503_205f, 0x17ff_fffe]); // wfi; wfe; b .-8
    all.push(vec![0, 0x17ff_ffff]);
    all
}

/// The words that read a register without faulting, each followed by a push of what it read.
fn probe(board: &mut Board) -> Vec<u32> {
    let mut probe = Vec::new();
    for words in system_words(MRS)[1 << 15..].chunks(PAGE_WORDS) {
        for step in run(board, words).trace.iter().filter(|step| step.class.is_none()) {
            probe.extend([words[usize::from(step.slot)], 0xf81f_8fe0]);
        }
    }
    assert!((30..100).contains(&probe.len()), "{} registers can be read", probe.len() / 2);
    probe
}

fn assert_unharmed(board: &mut Board, boot: u64) {
    for check in self_test::run(board).unwrap() {
        assert_eq!(check.faults, [""; 0], "{} on core {}", check.name, check.core);
    }
    assert_eq!(board.greet().unwrap().boot, boot, "the board restarted");
}

fn survives_hostile_inputs(board: &mut Board, thinning: usize) {
    let probe = probe(board);
    let untouched = run(board, &probe);
    let inputs = hostile_inputs(thinning);
    for words in &inputs {
        let report = run(board, words);
        assert_eq!((report.breach, report.pace_matters), (None, false), "{:08x?}", &words[..words.len().min(16)]);
        assert_eq!(run(board, &probe), untouched, "after {:08x?}", &words[..words.len().min(16)]);
    }
    println!("{} hostile inputs", inputs.len());
}

fn survives_random_inputs(board: &mut Board, seed: u64, count: usize) {
    let (mut evaluator, mut score) = (Evaluator::default(), None);
    for input in inputs::random(seed, 100).take(count) {
        let report = board.run(RunSettings::default(), &input).unwrap().required().unwrap();
        assert_eq!(report.breach, None, "{}", inputs::to_hex(&input));
        score = evaluator.add(Run::new(RunSettings::default(), &input), Some(&report)).unwrap();
    }
    println!("seed {seed}: {}", score.unwrap());
}

fn survives(work: impl FnOnce(&mut Board)) {
    let mut board = qemu();
    let boot = board.greeting().boot;
    work(&mut board);
    assert_unharmed(&mut board, boot);
}

#[test]
fn the_hypervisor_survives() {
    survives(|board| {
        survives_random_inputs(board, 1, 1000);
        survives_hostile_inputs(board, 20);
    });
}

#[test]
#[ignore = "accept"]
fn the_hypervisor_survives_the_whole_hostile_set() {
    survives(|board| survives_hostile_inputs(board, 1));
}

#[test]
#[ignore = "accept"]
fn the_hypervisor_survives_a_first_100_000_random_inputs() {
    survives(|board| survives_random_inputs(board, 1, 100_000));
}

#[test]
#[ignore = "accept"]
fn the_hypervisor_survives_a_second_100_000_random_inputs() {
    survives(|board| survives_random_inputs(board, 2, 100_000));
}

#[test]
fn no_clock_can_be_read() {
    let mut board = qemu();
    let open_to_el0 = [&mov(0, 0x303)[..], &[MSR_CNTKCTL]].concat();
    let mut twice = |words: &[u32]| -> Report {
        let report = run(&mut board, words);
        assert_eq!(run(&mut board, words), report);
        assert!(!report.pace_matters);
        report
    };
    // The counter, the timer's three registers, and the physical counter.
    let at_el1 = twice(&[READ_COUNTER, 0xd53b_e301, 0xd53b_e322, 0xd53b_e343, 0xd53b_e024]);
    assert_eq!(at_el1.after.x[..4], [0x1234_5678, 0, 0, 0]);
    assert_eq!(at_el1.exception.unwrap().class(), class::SYSTEM);

    let at_el0 = twice(&[open_to_el0.clone(), eret_into(0, &[READ_COUNTER])].concat());
    assert_eq!((at_el0.after.x[0], at_el0.after.pstate), (0x1234_5678, 0));

    // mrrc p15, 1, r0, r1, c14
    let in_aarch32 = twice(&[open_to_el0, eret_into(0x10, &[0xec51_0f1e])].concat());
    assert!(in_aarch32.after.in_aarch32());
    assert_eq!((in_aarch32.ending, in_aarch32.after.x[0]), (Ending::Faulted, 0x303));
}

/// No input is known to breach, so the test does the damage itself, through the emulator's RAM.
#[test]
fn damage_around_the_guest_is_reported_and_repaired() {
    let folder = Scratch::default();
    let ram = folder.join("ram");
    let backend = format!("memory-backend-file,id=ram,size=2G,share=on,mem-path={}", ram.display());
    let mut connection = Connection::new(Place::Qemu);
    connection.emulator.extra_arguments = ["-object", &backend, "-M", "memory-backend=ram"].map(Into::into).into();
    let mut board = connection.open().unwrap();
    let untouched = run(&mut board, &[READ_COUNTER, 0x1234_abcd]);

    let (ram, mut low) = (File::options().read(true).write(true).open(ram).unwrap(), vec![0; 2 << 20]);
    ram.read_exact_at(&mut low, 0).unwrap();
    let page = |is_it: fn(&[u8]) -> bool| 4096 * low.chunks(4096).position(is_it).unwrap() as u64;
    let code = page(|page| page[4..8] == 0x1234_abcd_u32.to_le_bytes());
    let guard = page(|page| page == 0xa5c3_5a3c_u32.to_le_bytes().repeat(1024));
    for (place, breach) in
        [(code + 400, Breach::CodePage), (guard + 4095, Breach::GuardMemory), (code - 8, Breach::TranslationTables)]
    {
        ram.write_all_at(&[1], place).unwrap();
        assert_eq!(run(&mut board, &[]).breach, Some(breach));
        assert_eq!(run(&mut board, &[READ_COUNTER, 0x1234_abcd]), untouched);
    }
}
