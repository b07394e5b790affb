//! afl-fuzz, `afl-shim --server` and `wasm-server` together.

use std::fs;
use std::path::Path;

use serde_json::json;
use tempfile::{TempDir, tempdir};
use test_support::{Afl, Campaign, Fuzz, Scratch, ServerProcess, command, succeed, wait_until};

use crate::{FAULTS, FIBO, SHIM, VALUES, choices, replay, tally, text};

fn serve(folder: &TempDir, arguments: &[&str]) -> ServerProcess {
    let binary = Path::new(SHIM).with_file_name("wasm-server");
    ServerProcess::start(binary, text(&folder.path().join("socket")), arguments)
}

#[test]
fn fibos_crash_is_found_and_replayed_through_a_server_on_wasmi() {
    let folder = tempdir().unwrap();
    let server = serve(&folder, &[FIBO, "naive", "--engine", "wasmi", "--timeout", "200"]);
    for afl in Afl::BOTH {
        let fuzz = Fuzz::new(afl).input(10_u64.to_le_bytes()).env("SHIM_SERVER", &server.address);
        let campaign = fuzz.option("-t", "100").execs(20_000).until_crash().run(SHIM, &[]);
        let crash = &campaign.crashes()[0];
        let replayed = replay(&["--server", &server.address], crash);
        assert_eq!(replayed[0]["kind"], "stack-exhausted");
        assert_eq!(replayed, replay(&[FIBO, "naive", "--engine", "wasmi"], crash));
    }
}

#[test]
fn all_four_types_cross_bit_for_bit() {
    let (folder, scratch) = (tempdir().unwrap(), Scratch::default());
    let bits = [
        &0x8BAD_F00D_u32.to_le_bytes()[..],
        &0x8123_4567_89AB_CDEF_u64.to_le_bytes(),
        &0xFFA1_2345_u32.to_le_bytes(),
        &0x7FF4_1234_5678_9ABC_u64.to_le_bytes(),
    ]
    .concat();

    let server = serve(&folder, &[VALUES, "echo", "--engine", "wasmi"]);
    let echoed = replay(&["--server", &server.address], &scratch.write("bits", &bits));
    assert_eq!(echoed[0]["results"], json!(["-1951535091", "-9141386507638288913", "-6216891", "9220014353132591804"]));
    drop(server);

    // Only the server's comparisons can lead afl-fuzz there.
    let server = serve(&folder, &[VALUES, "exact", "--engine", "wasmi"]);
    for afl in Afl::BOTH {
        let fuzz = Fuzz::new(afl).input("abcdefghijklmnopqrstuvwx").option("-c", SHIM).option("-t", "1000");
        let fuzz = fuzz.env("AFL_DISABLE_TRIM", "1").env("AFL_NO_AUTODICT", "1").execs(300_000).until_crash();
        let campaign = fuzz.run(SHIM, &["--server", &server.address]);
        assert_eq!(fs::read(&campaign.crashes()[0]).unwrap()[..24], bits, "{afl:?}");
    }
}

#[test]
fn a_campaign_through_the_server_is_stable_and_replays_alike_in_process() {
    let (folder, scratch) = (tempdir().unwrap(), Scratch::default());
    let tally = tally(&scratch);
    let server = serve(&folder, &[text(&tally)]);
    let remote = ["--server", server.address.as_str()];
    let fuzz = |afl| Fuzz::new(afl).input("aG1").option("-t", "1000").execs(10_000).start(SHIM, &remote);
    for mut campaign in Afl::BOTH.map(fuzz) {
        campaign.finish();
        assert_eq!(campaign.stat("stability"), 100.0);
        let queue = campaign.path("queue");
        let replayed = replay(&remote, &queue);
        assert!(replayed.len() > 10);
        assert_eq!(replayed, replay(&[text(&tally)], &queue));
    }
}

#[test]
fn the_servers_time_limit_makes_a_hang() {
    let folder = tempdir().unwrap();
    let server = serve(&folder, &[FAULTS, "hang", "--timeout", "20"]);
    let fuzz = Fuzz::new(Afl::Latest).input([0; 4]).option("-t", "100").env("AFL_HANG_TMOUT", "300");
    let campaign = fuzz.execs(200).run(SHIM, &["--server", &server.address]);
    assert_eq!(choices(&campaign.hangs()), [1]);
    assert!(campaign.crashes().is_empty());
}

fn wait_until_fuzzed(server: &ServerProcess, campaign: &mut Campaign) {
    let inputs_run = |thread: fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("status")).ok()?;
        let switches = status.strip_prefix("Name:\tclient")?.split_once("\nvoluntary_ctxt_switches:")?.1;
        switches.split_whitespace().next()?.parse::<u64>().ok()
    };
    wait_until("the server has run inputs", || {
        assert!(campaign.is_running(), "{}", campaign.log());
        let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
        threads.flatten().filter_map(inputs_run).any(|count| count > 100)
    });
}

#[test]
fn a_restart_is_survived_and_a_loss_is_reported_with_no_finding() {
    let (folder, scratch) = (tempdir().unwrap(), Scratch::default());
    let tally = tally(&scratch);
    let mut server = serve(&folder, &[text(&tally)]);
    let fuzz = Fuzz::new(Afl::Latest).input("aG1").option("-t", "1000");
    let mut campaign = fuzz.start(SHIM, &["--server", &server.address]);
    for _ in 0..2 {
        wait_until_fuzzed(&server, &mut campaign);
        drop(server);
        // Longer than -t, which must not be running meanwhile.
        std::thread::sleep(std::time::Duration::from_millis(1200));
        server = serve(&folder, &[text(&tally)]);
    }
    wait_until_fuzzed(&server, &mut campaign);
    drop(server);

    assert_eq!(campaign.wait().code(), Some(1));
    let errors = fs::read_to_string(campaign.path("shim/errors.txt")).unwrap();
    assert!(errors.contains("lost the server at") && errors.contains("did not come back"), "{errors}");
    assert!(campaign.crashes().is_empty() && campaign.hangs().is_empty());
}

#[test]
fn run_with_no_input_tries_the_servers_seed() {
    let folder = tempdir().unwrap();
    let server = serve(&folder, &[FIBO, "naive", "10"]);
    let mut run = command(SHIM);
    run.args(["run", "--json", "--server", &server.address]);
    assert!(succeed(&mut run).contains(r#""results":["55"]"#));
}

#[test]
fn kth_wafls_variables_give_an_address_but_select_no_server() {
    let binary = Path::new(SHIM).with_file_name("wasm-server");
    let server = ServerProcess::start(binary, "localhost:0", &[FIBO, "naive", "10"]);
    let (host, port) = server.address.split_once(':').unwrap();
    let run = |flags: &[&str]| {
        let mut run = command(SHIM);
        run.envs([("SWAM_SOCKET_HOST", host), ("SWAM_SOCKET_PORT", port)]);
        run.envs([("WASM_OR_WAT_FILE", FIBO), ("TARGET_FUNCTION", "naive"), ("WASM_ARG_CSV", "6")]);
        succeed(run.arg("run").args(flags))
    };
    assert!(run(&[]).contains("returned 8"));
    assert!(run(&["--server"]).contains("returned 55"));
}

#[test]
fn options_that_the_server_would_ignore_are_refused() {
    let mut by_flag = command(SHIM);
    by_flag.args(["run", "--server", "absent.sock", "--engine", "wasmi"]);
    let mut by_variable = command(SHIM);
    by_variable.args(["run", "--engine", "wasmi"]).env("SHIM_SERVER", "absent.sock");
    for mut run in [by_flag, by_variable] {
        let output = run.output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("give them to wasm-server"), "{output:?}");
    }
}

#[test]
fn fuzz_runs_a_whole_campaign_through_the_server() {
    let (folder, scratch) = (tempdir().unwrap(), Scratch::default());
    let server = serve(&folder, &[FAULTS, "crash", "0"]);
    let mut fuzz = command(SHIM);
    fuzz.current_dir(&scratch).env("SHIM_AFL_DIR", Afl::Latest.folder());
    let output = fuzz.args(["fuzz", "--server", &server.address, "--", "-s", "1", "-E", "1500"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let summary = String::from_utf8_lossy(&output.stdout);
    assert!(summary.contains("out-of-bounds") && summary.contains("run --server"), "{summary}");
}
