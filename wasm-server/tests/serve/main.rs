//! The real `wasm-server` binary, with [`Remote`] and with hand-made clients.

mod garbage;
mod lifetime;

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::{fs, io, thread};

use shim_target::{Comparison, ComparisonSink, MAX_INPUT_BYTES, Outcome, Target};
use tempfile::{TempDir, tempdir};
use test_support::{ServerProcess, current_core};
use wasm_harness::{Harness, Options};
use wasm_runtime::WasmTarget;
use wasm_server::Remote;

const SERVER: &str = env!("CARGO_BIN_EXE_wasm-server");
const SUBJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/serve/subject.wat");
const ANY_PORT: &str = "localhost:0";

fn start(listen: &str, options: &[&str]) -> ServerProcess {
    ServerProcess::start(SERVER, listen, &[&[SUBJECT, "run"], options].concat())
}

fn socket_in(folder: &TempDir) -> String {
    format!("{}/socket", folder.path().display())
}

fn connect(address: &str) -> anyhow::Result<Remote> {
    Remote::connect(&address.parse()?)
}

fn run(target: &mut dyn Target, input: &[u8]) -> anyhow::Result<(Outcome, Vec<u8>)> {
    let mut map = vec![0; target.map_size()];
    Ok((target.run(input, &mut map)?, map))
}

fn results(remote: &mut Remote, input: &[u8]) -> Vec<String> {
    shim_target::Runner::diagnose(remote, input, None).unwrap().results
}

fn assert_works(remote: &mut Remote) {
    assert_eq!(run(remote, &[41]).unwrap().0, Outcome::Ok);
    assert_eq!(results(remote, &[41]), ["42"]);
}

#[derive(Debug, Default, PartialEq)]
struct Comparisons(Vec<String>);

impl ComparisonSink for Comparisons {
    fn record(&mut self, site: u32, comparison: Comparison<'_>) {
        self.0.push(format!("{site} {comparison:?}"));
    }
}

fn assert_same_as_in_process(address: &str) {
    let harness = Harness { function: Some("run".into()), ..Harness::of_module(SUBJECT) };
    let mut local = WasmTarget::open(&harness, &Options::default()).unwrap();
    let mut remote = connect(address).unwrap();
    remote.prepare().unwrap();
    assert_eq!(remote.input_shape(), local.input_shape());
    assert_eq!(remote.dictionary(), local.dictionary());
    assert!(!remote.dictionary().is_empty());

    let inputs: [&[u8]; 6] = [&[], &[1], &[2], &[0, 0, 0, 0, 7], &[0xFF; MAX_INPUT_BYTES], &[9]];
    for input in inputs {
        assert_eq!(run(&mut remote, input).unwrap(), run(&mut local, input).unwrap());
        assert_eq!(results(&mut remote, input), local.results());

        let compared = |target: &mut dyn Target| {
            let (mut map, mut comparisons) = (vec![0; target.map_size()], Comparisons::default());
            target.settle(input).unwrap();
            let outcome = target.run_comparing(input, &mut map, &mut comparisons).unwrap();
            (outcome, map, comparisons)
        };
        assert_eq!(compared(&mut remote), compared(&mut local));
    }
}

#[test]
fn both_kinds_of_socket_and_both_engines_give_what_a_local_run_gives() {
    let folder = tempdir().unwrap();
    for listen in [&socket_in(&folder), ANY_PORT] {
        for engine in ["wasmtime", "wasmi"] {
            assert_same_as_in_process(&start(listen, &["--engine", engine]).address);
        }
    }
}

/// Passes on bytes but no descriptors, as ssh does.
fn forward(listener: &UnixListener, to: &str) {
    let (near, far) = (listener.accept().unwrap().0, UnixStream::connect(to).unwrap());
    let copy = |mut from: &UnixStream, mut to: &UnixStream| {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = io::Read::read(&mut from, &mut buffer) {
            io::Write::write_all(&mut to, &buffer[..count]).unwrap();
        }
        let _ = to.shutdown(std::net::Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(&near, &far));
        copy(&far, &near);
    });
}

#[test]
fn a_forwarded_unix_socket_works_without_shared_memory() {
    let (near, far) = (tempdir().unwrap(), tempdir().unwrap());
    let (_server, listener) = (start(&socket_in(&far), &[]), UnixListener::bind(socket_in(&near)).unwrap());
    let forwarder = thread::spawn(move || forward(&listener, &socket_in(&far)));
    assert_same_as_in_process(&socket_in(&near));
    forwarder.join().unwrap();
}

#[test]
fn on_one_machine_the_server_shares_memory_and_joins_the_clients_core() {
    let folder = tempdir().unwrap();
    let server = start(&socket_in(&folder), &[]);
    let (core, mut cores) = (current_core(), nix::sched::CpuSet::new());
    cores.set(core).unwrap();
    nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &cores).unwrap();
    let mut remote = connect(&server.address).unwrap();
    assert_works(&mut remote);

    let process = Path::new("/proc").join(server.pid().to_string());
    assert!(fs::read_to_string(process.join("maps")).unwrap().contains("memfd:wasm-server"));
    let threads = fs::read_dir(process.join("task")).unwrap();
    let mut statuses = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
    let client = statuses.find(|status| status.starts_with("Name:\tclient")).unwrap();
    assert!(client.contains(&format!("Cpus_allowed_list:\t{core}\n")), "{client}");
}

#[test]
fn clients_run_side_by_side_while_one_hangs() {
    let server = start(ANY_PORT, &["--timeout", "1500"]);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut remote = connect(&server.address).unwrap();
            let (outcome, _) = run(&mut remote, &0x1234_5678_u32.to_le_bytes()).unwrap();
            assert_eq!(outcome, Outcome::Hang);
            assert_works(&mut remote);
        });
        for client in 3..11 {
            let mut remote = connect(&server.address).unwrap();
            scope.spawn(move || {
                for _ in 0..100 {
                    assert_eq!(results(&mut remote, &[client]), [(client + 1).to_string()]);
                }
            });
        }
    });
}
