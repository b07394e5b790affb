//! Noise, rates and recovery, in the simulation.

use std::fs;
use std::time::Duration;

use pi_client::{Answer, Board, inputs};
use pi_protocol::{Run, RunSettings};
use test_support::{Scratch, files_in};

use crate::proxy::Noise;
use crate::simulation::{Simulation, expected};

const INPUT: &[u8] = &[7; 100];
const FOR_EVER: Duration = Duration::MAX;

#[track_caller]
fn assert_answers(board: &mut Board, input: &[u8]) {
    let settings = RunSettings::default();
    assert_eq!(board.run(settings, input).unwrap(), Answer::Answered(expected(Run::new(settings, input))));
}

#[test]
fn on_a_noisy_link_every_input_runs_once_and_gets_its_own_reply() {
    for seed in 0..40 {
        println!("seed {seed}");
        let simulation = Simulation::default();
        simulation.world().noise = Some(Noise::new(seed, 4 + seed as usize));
        let mut board = simulation.connect_with(true, None).unwrap();
        let inputs: Vec<_> = inputs::random(seed, 100).take(500).collect();
        inputs.iter().for_each(|input| assert_answers(&mut board, input));
        assert!(board.traffic().resends > 0);
        let world = simulation.world();
        assert!(world.executed == inputs, "{} runs", world.executed.len());
        assert_eq!(world.power_cycles, []);
    }
}

#[test]
fn a_lost_reply_is_sent_again_without_a_second_run() {
    // The second count outlasts the resends, so that the host reconnects in between.
    for lost in [1, 12] {
        let simulation = Simulation::default();
        let mut board = simulation.connect();
        simulation.world().replies_to_lose = lost;
        assert_answers(&mut board, INPUT);
        assert_eq!(simulation.world().executed, [INPUT]);
    }
}

#[test]
fn sequence_numbers_wrap() {
    let simulation = Simulation::default();
    let mut board = simulation.connect();
    (0..70_000u32).for_each(|number| assert_answers(&mut board, &number.to_le_bytes()));
    assert_eq!(board.greet().unwrap().runs, 70_000);
}

#[test]
fn hosts_that_take_turns_get_their_own_replies() {
    let simulation = Simulation::default();
    let mut boards: Vec<_> = (0..20).map(|_| simulation.connect()).collect();
    simulation.world().noise = Some(Noise::new(1, 20));
    for (turn, input) in inputs::random(1, 8).take(400).enumerate() {
        // Early on more hosts than the board remembers, and then a few.
        assert_answers(&mut boards[turn % if turn < 20 { 20 } else { 3 }], &input);
    }
    assert_eq!(simulation.world().executed.len(), 400);
}

#[test]
fn the_rate_is_the_fastest_that_the_cable_carries() {
    for limit in [3_000_000, 921_600, 115_200] {
        let simulation = Simulation::default();
        simulation.world().cable_limit = Some(limit);
        let mut board = simulation.connect();
        assert_answers(&mut board, INPUT);
        assert_eq!(board.traffic().baud, limit);
    }
}

#[test]
fn the_rate_falls_back_when_the_cable_gets_worse() {
    let simulation = Simulation::default();
    let mut board = simulation.connect();
    simulation.world().cable_limit = Some(460_800);
    assert_answers(&mut board, INPUT);
    assert_eq!(board.traffic().baud, 460_800);
    assert_eq!(simulation.world().executed, [INPUT]);
}

#[test]
fn an_input_that_freezes_the_board_again_is_blamed() {
    // By the watchdog, and by a power cycle.
    for watchdog_is_broken in [false, true] {
        let (simulation, suspects) = (Simulation::default(), Scratch::default());
        simulation.world().freezes_on = Some(INPUT.to_vec());
        simulation.world().watchdog_is_broken = watchdog_is_broken;
        let mut board = simulation.connect_with(true, Some(suspects.to_owned())).unwrap();
        assert_eq!(board.run(RunSettings::default(), INPUT).unwrap(), Answer::Froze);
        assert_answers(&mut board, &[1; 4]);
        let world = simulation.world();
        assert_eq!(world.executed.iter().filter(|input| *input == INPUT).count(), 2);
        assert_eq!(world.power_cycles.len(), if watchdog_is_broken { 2 } else { 0 });
        assert!(files_in(&suspects).is_empty());
    }
}

#[test]
fn a_real_freeze_is_still_found_on_a_noisy_link() {
    for seed in 0..20 {
        let simulation = Simulation::default();
        simulation.world().noise = Some(Noise::new(seed, 6));
        simulation.world().freezes_on = Some(INPUT.to_vec());
        assert_eq!(simulation.connect().run(RunSettings::default(), INPUT).unwrap(), Answer::Froze, "seed {seed}");
    }
}

#[test]
fn a_freeze_that_does_not_come_again_blames_nothing() {
    let simulation = Simulation::default();
    let mut board = simulation.connect();
    simulation.world().freezes_to_come = 1;
    assert_answers(&mut board, INPUT);
    simulation.world().restart();
    assert_answers(&mut board, INPUT);
}

#[test]
fn a_board_that_freezes_on_everything_blames_nothing() {
    let simulation = Simulation::default();
    let mut board = simulation.connect();
    simulation.world().freezes_to_come = u32::MAX;
    let error = board.run(RunSettings::default(), INPUT).unwrap_err().to_string();
    assert!(error.contains("power supply"), "{error}");
}

#[test]
fn an_outage_is_waited_out() {
    let simulation = Simulation::default();
    let mut board = simulation.connect();
    simulation.world().unplugged_until = Duration::from_secs(10);
    assert_answers(&mut board, INPUT);
    simulation.world().cut_until = Duration::from_secs(70);
    assert_answers(&mut board, INPUT);
    let world = simulation.world();
    assert_eq!(world.executed, [INPUT, INPUT]);
    assert_eq!(world.notices, ["the board does not answer. Check its wires, then restart it: waiting 60 s"]);
}

#[test]
fn a_lost_link_keeps_the_input_and_stops() {
    for (unplugged, has_switch, message) in [
        (true, true, "the link to the board is lost: the adapter is unplugged"),
        (false, false, "no answer from a board"),
        (false, true, "3 power cycles did not help"),
    ] {
        let (simulation, suspects) = (Simulation::default(), Scratch::default());
        let mut board = simulation.connect_with(has_switch, Some(suspects.to_owned())).unwrap();
        match unplugged {
            true => simulation.world().unplugged_until = FOR_EVER,
            false => simulation.world().cut_until = FOR_EVER,
        }
        let error = board.run(RunSettings::default(), INPUT).unwrap_err().to_string();
        let [suspect] = &files_in(&suspects)[..] else { panic!("expected one suspect") };
        assert_eq!(fs::read(suspect).unwrap(), INPUT);
        assert!(error.starts_with(message) && error.ends_with(suspect.to_str().unwrap()), "{error}");

        let cycles = simulation.world().power_cycles.clone();
        let gaps: Vec<_> = cycles.windows(2).map(|pair| (pair[1] - pair[0]).as_secs()).collect();
        assert_eq!(gaps, if has_switch && !unplugged { &[15, 30][..] } else { &[] });
    }
}
