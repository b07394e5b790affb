//! afl-fuzz, the shim, the hypervisor in QEMU, and the Pico's firmware, whose pin is QEMU's power.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use pi_client::PowerSwitch;
use pi_client::emulator::{Emulator, Setup};
use pi_protocol::{Reply, Request};
use test_support::{Afl, Fuzz, files_in};

use crate::pico::Pico;
use crate::proxy::{Frame, Proxy};
use crate::user::{AFL_SHIM, User};

/// A board that dies when `freezes` says so, until the Pico cycles its power.
pub struct Rig {
    pub proxy: Proxy,
    pub pico: Pico,
    power_cycles: Arc<AtomicUsize>,
}

impl Rig {
    pub fn new(mut freezes: impl FnMut(&Frame<'_>) -> bool + Send + 'static) -> Self {
        let board = Arc::new(OnceLock::<Arc<Mutex<Emulator>>>::new());
        let victim = board.clone();
        let proxy = Proxy::start(&Setup::default(), move |frame| {
            if !freezes(&frame) {
                return frame.bytes();
            }
            victim.wait().lock().unwrap().cut_power();
            Vec::new()
        });
        let emulator = board.get_or_init(|| proxy.emulator.clone()).clone();
        let power_cycles = Arc::new(AtomicUsize::new(0));
        let counter = power_cycles.clone();
        let pico = Pico::start(move |transistor_is_on, _| match transistor_is_on {
            true => {
                counter.fetch_add(1, Ordering::SeqCst);
                emulator.lock().unwrap().cut_power();
            }
            false => emulator.lock().unwrap().cycle().unwrap(),
        });
        Self { proxy, pico, power_cycles }
    }

    pub fn power_cycles(&self) -> usize {
        self.power_cycles.load(Ordering::SeqCst)
    }
}

/// What passed on the link.
#[derive(Default)]
struct Story {
    inputs: HashSet<Vec<u8>>,
    in_hand: Vec<u8>,
    answered: HashSet<Vec<u8>>,
    /// Each meets one freeze.
    innocent: Vec<Vec<u8>>,
    /// Freezes the board whenever it runs.
    guilty: Option<Vec<u8>>,
}

/// Two of the freezes are the guilty input's.
fn a_campaign_outlives_freezes(freezes: usize) {
    let story = Arc::new(Mutex::new(Story::default()));
    let told = story.clone();
    let rig = Rig::new(move |frame| {
        let story = &mut *told.lock().unwrap();
        if let Some(Reply::Ran(..)) = Reply::decode(frame.payload) {
            story.answered.insert(story.in_hand.clone());
        }
        let Some(Request::Run(run)) = Request::decode(frame.payload) else { return false };
        story.in_hand = run.code.to_vec();
        if run.code.len() > 4 && story.inputs.insert(run.code.to_vec()) && story.inputs.len().is_multiple_of(5) {
            if story.innocent.len() < freezes - 2 {
                story.innocent.push(run.code.to_vec());
                return true;
            }
            story.guilty.get_or_insert(run.code.to_vec());
        }
        story.guilty.as_deref() == Some(run.code)
    });
    let campaign = (Fuzz::new(Afl::Latest).input(pi_client::inputs::random(1, 40).next().unwrap()))
        .execs(60 * freezes as u64 + 200)
        .give_up_after(Duration::from_secs(60 * freezes as u64))
        .option("-G", "40")
        .env("AFL_DISABLE_TRIM", "1")
        .env("SHIM_TARGET", format!("pi:{}", rig.proxy.port().display()))
        .env("SHIM_REBOOTER", rig.pico.port())
        .env("SHIM_INPUT_LENGTH", "40")
        .run(AFL_SHIM, &[]);

    let story = story.lock().unwrap();
    let guilty = story.guilty.clone().unwrap();
    let mut crashes: Vec<_> = campaign.crashes().iter().map(|path| std::fs::read(path).unwrap()).collect();
    crashes.iter_mut().for_each(|crash| crash.resize(40, 0));
    assert_eq!(Vec::from_iter(story.inputs.difference(&story.answered)), [&guilty], "every other input has run");
    assert_eq!(crashes, [guilty]);
    assert_eq!(rig.power_cycles(), freezes);
    assert_eq!((campaign.hangs(), files_in(campaign.out().join("suspects"))), (vec![], vec![]));
    assert_eq!(campaign.stat("stability"), 100.0);
    assert!(story.inputs.len() > 5 * freezes && campaign.log().contains("Cycling its power"));
}

#[test]
fn a_campaign_outlives_three_freezes() {
    a_campaign_outlives_freezes(3);
}

#[test]
#[ignore = "accept"]
fn a_campaign_outlives_twenty_freezes() {
    a_campaign_outlives_freezes(20);
}

#[test]
fn reboot_cycles_the_power_and_waits_for_the_board() {
    let (user, rig) = (User::new(), Rig::new(|_| false));
    rig.proxy.emulator.lock().unwrap().cut_power();
    let line = format!("afl-shim pi reboot pi:{} --rebooter {}", rig.proxy.port().display(), rig.pico.port().display());
    user.types(&line).exits(0).shows("The board answers");
    assert_eq!(rig.power_cycles(), 1);
    user.types("afl-shim pi reboot").refuses(&["--rebooter"]);
    user.types("afl-shim pi reboot --rebooter absent")
        .refuses(&["the rebooter cannot be reached", "there is no absent"]);
}
