//! The log on the SD card: in QEMU with power cuts, and in the simulation.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use pi_client::emulator::{Emulator, Setup};
use pi_client::logs::{self, Entry};
use pi_client::{Answer, Connection, Place, PowerSwitch, inputs};
use pi_protocol::card::{BLANK, Kind, LogFile, Part, Sector};
use pi_protocol::{OnFault, RunSettings, Start, scramble};
use test_support::{Scratch, card};

use crate::simulation::Simulation;

const LOGGED: RunSettings = RunSettings { start: Start::Pattern, on_fault: OnFault::Skip, core: 1, log: true };

fn entries(path: &Path) -> (Vec<Entry>, u64) {
    let mut entries = Vec::new();
    let damaged = logs::read(path, |entry| {
        entries.push(entry);
        Ok(())
    });
    (entries, damaged.unwrap())
}

fn read_sector(image: &File, place: u32) -> Option<Sector> {
    let mut sector = BLANK;
    image.read_exact_at(&mut sector, 512 * u64::from(place)).ok().map(|()| sector)
}

fn simulation_with(image: &Path) -> Simulation {
    let simulation = Simulation::default();
    simulation.world().card = File::options().read(true).write(true).open(image).ok();
    simulation
}

fn survives_power_cuts(cuts: u64) {
    let folder = Scratch::default();
    let image = card::with_log(&folder, 40 << 20);
    let mut emulator = Emulator::start(&Setup { card: Some(image.clone()), ..Setup::default() }).unwrap();
    let mut connection = Connection::new(Place::Device(emulator.port()));
    connection.boot_time = Duration::from_secs(60);
    let mut board = connection.open().unwrap();

    let answered = Mutex::new(Vec::new());
    thread::scope(|scope| {
        let cutter = scope.spawn(|| {
            for cut in 0..cuts {
                // Each cut meets another input, so that none is blamed.
                let before = answered.lock().unwrap().len();
                test_support::wait_until("inputs run", || answered.lock().unwrap().len() > before + 1);
                thread::sleep(Duration::from_micros(scramble(cut) % 20_000));
                emulator.cycle().unwrap();
            }
        });
        for (number, mut input) in inputs::random(1, 1200).enumerate().take_while(|_| !cutter.is_finished()) {
            input.truncate([100, 4, 1200][number % 3]);
            let report = board.run(LOGGED, &input).unwrap().required().unwrap();
            answered.lock().unwrap().push((input, report));
        }
    });
    emulator.cut_power();

    card::check(&image, 2);
    let (logged, damaged) = entries(&image);
    assert_eq!(entries(&folder.write("copy", card::file(&image, 2, "subprocess_logs"))), (logged.clone(), damaged));
    assert_eq!(card::file(&image, 2, "subprocess_logs_2"), b"not the log");
    let unfinished = logged.iter().filter(|entry| entry.report.is_none()).count();
    // An input is there twice if the cut came between its record and its reply.
    let mut finished: Vec<_> = logged.into_iter().filter_map(|entry| Some((entry.code, entry.report?))).collect();
    finished.dedup();
    assert!(finished == *answered.lock().unwrap(), "{} logged", finished.len());
    println!("{cuts} cuts: {} inputs, {unfinished} unfinished, {damaged} sectors of cut records", finished.len());
}

#[test]
fn the_log_survives_power_cuts() {
    survives_power_cuts(6);
}

#[test]
#[ignore = "accept"]
fn the_log_survives_many_power_cuts() {
    survives_power_cuts(100);
}

#[test]
fn a_card_of_high_capacity_works_and_a_missing_one_is_told() {
    let folder = Scratch::default();
    let image = card::with_log(&folder, 1 << 16);
    File::options().write(true).open(&image).unwrap().set_len(4 << 30).unwrap();
    for (card, expected) in [(Some(image.clone()), vec![]), (None, vec!["the board finds no SD card"])] {
        let (mut connection, notices) = (Connection::new(Place::Qemu), Arc::new(Mutex::new(Vec::new())));
        let heard = notices.clone();
        connection.notify =
            Arc::new(move |text| heard.lock().unwrap().push(text.split('.').next().unwrap().to_owned()));
        connection.emulator.card = card;
        let mut board = connection.open().unwrap();
        for settings in [LOGGED, RunSettings::default(), LOGGED] {
            assert_eq!(crate::run_with(&mut board, settings, &[0xd280_0540]).after.x[0], 42);
        }
        assert_eq!(*notices.lock().unwrap(), expected);
    }
    assert_eq!(Vec::from_iter(entries(&image).0.iter().map(|entry| entry.run)), [1, 3]);
}

#[test]
fn a_full_card_or_one_with_no_log_does_not_stop_the_inputs() {
    let folder = Scratch::default();
    let full = card::with_log(&folder, 32 * 512);
    for (image, notice) in [(&full, "is full"), (&folder.write("blank.img", [0; 4096]), "is not FAT32")] {
        let simulation = simulation_with(image);
        let mut board = simulation.connect();
        inputs::random(1, 100).take(50).for_each(|input| drop(board.run(LOGGED, &input).unwrap().required().unwrap()));
        let notices = &simulation.world().notices;
        assert!(notices.len() == 1 && notices[0].contains(notice), "{notices:?}");
    }
    let (logged, _) = entries(&full);
    assert!(logged.len() == 10 && logged.iter().all(|entry| entry.report.is_some()), "{}", logged.len());
    card::check(&full, 2);
}

#[test]
fn an_input_is_logged_before_it_runs() {
    let folder = Scratch::default();
    let image = card::with_log(&folder, 1 << 16);
    let simulation = simulation_with(&image);
    simulation.world().freezes_on = Some(vec![7; 4]);
    assert_eq!(simulation.connect().run(LOGGED, &[7; 4]).unwrap(), Answer::Froze);
    let entry = |run| Entry { run, settings: LOGGED, code: vec![7; 4], report: None };
    assert_eq!(entries(&image), (vec![entry(1), entry(2)], 0));
}

#[test]
fn a_torn_or_lost_sector_costs_only_its_own_record() {
    let folder = Scratch::default();
    let image = card::with_log(&folder, 64 * 512);
    let simulation = simulation_with(&image);
    let mut board = simulation.connect();
    (0..20).for_each(|number| drop(board.run(LOGGED, &[number; 4]).unwrap()));

    let file = File::options().read(true).write(true).open(&image).unwrap();
    let log = LogFile::on_card(|place| read_sector(&file, place)).unwrap();
    assert_ne!(log.place(63), log.place(0).map(|first| first + 63), "the log should be in pieces");
    // The search for the end looks at sector 32 first.
    file.write_all_at(&BLANK, 512 * u64::from(log.place(32).unwrap())).unwrap();
    file.write_all_at(&[0xff; 100], 512 * u64::from(log.place(7).unwrap()) + 400).unwrap();
    simulation.world().restart();
    board.run(LOGGED, &[20; 4]).unwrap();

    let (logged, damaged) = entries(&image);
    let found: Vec<_> = logged.iter().map(|entry| (entry.code[0], entry.report.is_some())).collect();
    assert_eq!(found, Vec::from_iter((0..=20).filter(|&number| number != 16).map(|number| (number, number != 3))));
    assert_eq!(damaged, 2);
}

#[test]
fn a_damaged_file_system_never_leads_outside_its_partition() {
    let folder = Scratch::default();
    let image = File::open(card::with_log(&folder, 1 << 16)).unwrap();
    let mut places = Vec::new();
    LogFile::on_card(|place| read_sector(&image, place).inspect(|_| places.push(place))).unwrap();
    for seed in 0..20_000 {
        let [which, at, value, _, _, _, wide, _] = scramble(seed).to_le_bytes();
        let damaged = places[1 + usize::from(which) % (places.len() - 1)];
        let log = LogFile::on_card(|place| {
            let mut sector = read_sector(&image, place)?;
            if place == damaged {
                sector[usize::from(at)..][..1 + usize::from(wide % 4)].fill(value);
            }
            Some(sector)
        });
        let places = log.iter().flat_map(|log| [0, log.sector_count().max(1) - 1].map(|index| log.place(index)));
        assert!(places.flatten().all(|place| (4097..131_072).contains(&place)), "seed {seed}");
    }
}

#[test]
fn format_1_stays_readable_and_other_files_are_named() {
    let folder = Scratch::default();
    let sector = Part { kind: Kind::Input, index: 0, count: 1, entry: 2, run: 3, data: &[0x0c, 1, 2, 3, 4] }.encode();
    assert_eq!(inputs::to_hex(&sector[..23]), "41534c4701000001020000000300000005000c01020304");
    let expected = Entry { run: 3, settings: LOGGED, code: vec![1, 2, 3, 4], report: None };
    assert_eq!(entries(&folder.write("one", sector)), (vec![expected], 0));

    fs::write(folder.join("text"), "not a card\n".repeat(100)).unwrap();
    for (name, cause) in [("text", "has no log"), ("absent", "cannot read")] {
        let error = logs::read(&folder.join(name), |_| Ok(())).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
