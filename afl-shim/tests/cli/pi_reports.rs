//! `triage`, `cov` and `status` on a board's campaign.

use std::fs;

use nix::sys::signal::Signal;
use pi_client::emulator::{Emulator, Setup};
use pi_client::inputs::from_words;
use pi_protocol::Request;
use serde_json::{Value, json};

use crate::pi_recovery::Rig;
use crate::user::User;

/// `mov x0, #42`
const MOVE: u32 = 0xd280_0540;
/// `str x0, [x0]`
const STORE: u32 = 0xf900_0000;
const NOP: u32 = 0xd503_201f;

impl User {
    /// Leaves a campaign in `out` whose only input is `words`.
    fn has_board_campaign(&self, target: &str, words: &[u32]) {
        self.types(&format!("afl-shim fuzz {target} -V 0 && rm -f out/seeds/* out/default/queue/id*")).exits(0);
        self.write("out/default/queue/id:000000,time:0", from_words(words));
    }

    /// Makes the campaign as releases did that kept nothing of the link.
    fn forgets_the_link(&self) {
        let mut record: Value = serde_json::from_slice(&fs::read(self.join("out/campaign.json")).unwrap()).unwrap();
        record.as_object_mut().unwrap().remove("origin").unwrap();
        self.write("out/campaign.json", record.to_string());
    }
}

#[test]
fn cov_lists_behaviours_by_opcode() {
    let user = User::new();
    // From zeros, the second move changes nothing, and the store goes to an address that is not mapped.
    user.has_board_campaign("pi:qemu --start zero --observer const", &[MOVE, MOVE, STORE]);
    let behaviour = |description, example| json!({"description": description, "example": example, "inputs": 1});
    let (mov, store) = ("400580d2  mov x0, #0x2a", "000000f9  str x0, [x0]");
    let expected = [
        json!({"opcode": "movz", "behaviours": [behaviour("no change", mov), behaviour("registers", mov)]}),
        json!({"opcode": "str", "behaviours": [behaviour("data abort", store)]}),
    ];
    assert_eq!(user.types("afl-shim cov out --json").exits(0).json(), expected);
    user.types("SHIM_KERNEL=absent.img afl-shim cov out").exits(2).shows("absent.img");

    user.forgets_the_link();
    user.types("afl-shim cov out")
        .exits(0)
        .shows("3 behaviours of 2 opcodes")
        .shows("no change; registers")
        .lacks("lcov");
    assert!(fs::read_to_string(user.join("out/coverage/report.html")).unwrap().contains(store));
    user.types("afl-shim triage out").exits(0).shows("no findings");
}

#[test]
fn a_freeze_is_minimised_to_its_instruction() {
    let (user, guilty) = (User::new(), STORE.to_le_bytes());
    let rig = Rig::new(
        move |frame| matches!(Request::decode(frame.payload), Some(Request::Run(run)) if run.words().any(|word| word == STORE)),
    );
    let target = format!("pi:{} --rebooter {}", rig.proxy.port().display(), rig.pico.port().display());
    user.has_board_campaign(&target, &[MOVE]);
    user.write("out/default/crashes/id:000000", from_words(&[NOP, STORE]));

    user.types("afl-shim cov out").exits(0).shows("1 behaviour of 1 opcode");
    assert_eq!((rig.power_cycles(), &user.status("out")["findings"]), (0, &json!(1)));
    let screen = user.types("afl-shim triage out").exits(1).shows("1. freeze").shows("4 bytes, minimised from 8");
    screen.shows("000000f9  str x0, [x0]").lacks("nop").shows("--rebooter=");
    assert_eq!(user.contents("out/triage/freeze-*"), [guilty]);
}

#[test]
fn a_board_that_is_in_use_or_absent_is_named() {
    let (user, emulator) = (User::new(), Emulator::start(&Setup::default()).unwrap());
    std::os::unix::fs::symlink(emulator.port(), user.join("port")).unwrap();
    let campaign = user.starts("afl-shim fuzz pi:port");
    user.waits_for_fuzzer("out/default", None);
    for command in ["triage", "cov"] {
        user.types(&format!("afl-shim {command} out")).refuses(&["is in use by the campaign in out"]);
    }
    assert_eq!(user.status("out")["instances"], 1);
    campaign.stop(Signal::SIGINT).exits(0);

    fs::rename(user.join("port"), user.join("moved")).unwrap();
    for command in ["triage", "cov"] {
        user.types(&format!("afl-shim {command} out")).refuses(&["there is no pi:", "SHIM_TARGET"]);
    }
    user.types("SHIM_TARGET=pi:moved afl-shim cov out").exits(0).shows("opcodes");
}
