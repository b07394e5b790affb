//! Sweeps, and what is expected of each word.

use pi_client::sweep::{Space, Surprise, Sweep, Tally};
use pi_client::{Board, Connection, Place, inputs, self_test};
use pi_protocol::class;
use pi_protocol::sweep::Verdict;

use crate::simulation::Simulation;
use crate::{qemu, run};

fn finish(space: Space, board: &mut Board) -> Tally {
    let mut sweep = Sweep::new(space, false);
    while !sweep.is_finished() {
        sweep.advance(board).unwrap();
    }
    sweep.tally
}

fn agrees_with_our_table_of_armv8(masks: &[&str]) {
    let mut connection = Connection::new(Place::Qemu);
    connection.emulator.parallel = true;
    let mut board = connection.open().unwrap();
    for mask in masks {
        let space = Space::parse_mask(mask).unwrap();
        let tally = finish(space, &mut board);
        assert_eq!(tally.undefined + tally.ran + tally.trapped, space.size());
        // QEMU 10.0 runs these two of Armv8.3 on a Cortex-A72.
        let odd = tally.groups.iter().filter(|group| !["retaa", "retab"].contains(&group.opcode.as_str()));
        let odd: Vec<_> = odd
            .map(|group| format!("{:?} {} {} {}", group.surprise, group.pattern(), group.opcode, group.count))
            .collect();
        assert!(odd.is_empty(), "{mask}:\n{}", odd.join("\n"));
    }
    assert!(self_test::run(&mut board).unwrap().iter().all(|check| check.faults.is_empty()));
}

#[test]
fn qemu_runs_what_armv8_has() {
    agrees_with_our_table_of_armv8(&["001f03ff=00000020"]);
}

#[test]
#[ignore = "accept"]
fn qemu_runs_what_armv8_has_for_every_operation() {
    agrees_with_our_table_of_armv8(&["000003ff=00000020", "ffc0001f=d500001f", "fc1f0000=d41f0000"]);
}

#[test]
fn a_sweeps_verdicts_are_those_of_single_runs() {
    let mut board = qemu();
    for bytes in inputs::random(1, 4).take(40) {
        let value = u32::from_le_bytes(bytes.try_into().unwrap()) & 0x71ff_ffff;
        let words = Space::Mask { mask: 0x71ff_ffff, value }.words(0, 16);
        let runs = board.sweep(words).unwrap().required().unwrap();
        let verdicts = runs.into_iter().flat_map(|(verdict, count)| vec![verdict; count as usize]);
        let alone = words.iter().map(|word| match run(&mut board, &[word]).trace[0].class {
            Some(class::UNDEFINED) => Verdict::Undefined,
            None | Some(class::DATA_ABORT | class::DATA_ABORT_EL1) => Verdict::Ran,
            Some(_) => Verdict::Trapped,
        });
        assert_eq!(Vec::from_iter(verdicts), Vec::from_iter(alone), "{value:08x}");
    }
}

#[test]
fn surprises_are_grouped() {
    let mut tally = Tally::default();
    for (word, verdict) in [
        (0x8b00_0000, Verdict::Undefined), // add
        (0x8b00_0005, Verdict::Undefined),
        (0x8b00_0006, Verdict::Ran),
        (0x0200_0000, Verdict::Ran), // nothing
        (0x0200_0001, Verdict::Undefined),
        (0xb820_0020, Verdict::Ran), // ldadd, of Armv8.1
        (0xb820_0021, Verdict::Undefined),
        (0x4e28_4800, Verdict::Undefined), // aese, which is optional
        (0xd538_f000, Verdict::Undefined), // mrs, of a register that may not exist
    ] {
        tally.add(word, Some(verdict));
    }
    let groups: Vec<_> =
        tally.groups.iter().map(|group| (group.surprise, group.opcode.as_str(), group.count)).collect();
    assert_eq!(
        groups,
        [
            (Surprise::Hidden, "(unallocated)", 1),
            (Surprise::BeyondArmv8, "ldadd", 1),
            (Surprise::ValidButUndefined, "add", 2)
        ]
    );
    assert_eq!(tally.groups[2].pattern(), "10001011000000000000000000000x0x");
}

/// The simulation's verdicts alternate, so its replies also run out of room.
#[test]
fn a_word_that_freezes_the_board_is_singled_out() {
    let simulation = Simulation::default();
    simulation.world().freezes_on = Some(inputs::from_words(&[0xffff_5432]));
    let tally = finish(Space::parse_range("0xffff_0000-FFFFFFFF").unwrap(), &mut simulation.connect());
    assert_eq!((tally.undefined, tally.ran), (32_767, 32_768));
    let group = &tally.groups[0];
    assert_eq!((group.surprise, group.first, group.count), (Surprise::Freezes, 0xffff_5432, 1));
}
