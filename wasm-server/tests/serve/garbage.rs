//! Clients that break the protocol or pass a limit.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use test_support::wait_until;

use crate::{ANY_PORT, assert_works, connect, start};

const HELLO: &[u8] = b"afl-shim\x04";
const PREPARE: &[u8] = &[0, 0, 0];

fn frames(bodies: &[&[u8]]) -> Vec<u8> {
    bodies.iter().flat_map(|body| [&(body.len() as u32).to_le_bytes(), *body].concat()).collect()
}

/// All that the server says until it closes the connection.
fn answer(mut stream: TcpStream) -> String {
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    String::from_utf8_lossy(&answer).into_owned()
}

fn answer_to(address: &str, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(bytes).unwrap();
    // The server may have refused and closed already.
    let _ = stream.shutdown(Shutdown::Write);
    answer(stream)
}

#[test]
fn garbage_gets_a_refusal_and_harms_no_other_client() {
    let server = start(ANY_PORT, &[]);
    let mut bystander = connect(&server.address).unwrap();
    let cases = [
        (b"GET / HTTP/1.1\r\n\r\n".to_vec(), "only afl-shim can use"),
        (frames(&[b"whatever\x01"]), "only afl-shim can use"),
        (frames(&[b"afl-shim\x01"]), "version 4 of the protocol and the client version 1"),
        (frames(&[HELLO, &[99]]), "malformed"),
        (frames(&[HELLO, &[]]), "malformed"),
        (frames(&[HELLO, &[3, 0, 0]]), "before the request to prepare"),
        (frames(&[HELLO, PREPARE, PREPARE]), "came twice"),
        (frames(&[HELLO, &[1]]), "only over a Unix socket"),
        (frames(&[HELLO, &[2]]), "no memory was offered"),
        ([frames(&[HELLO]), vec![0xFF; 4]].concat(), "4294967295 bytes is over the limit"),
        ([frames(&[HELLO]), vec![9, 0, 0, 0, 3]].concat(), "in the middle of a frame"),
    ];
    for (bytes, cause) in cases {
        let answer = answer_to(&server.address, &bytes);
        assert!(answer.contains(cause), "{answer:?} does not say {cause:?}");
        assert_works(&mut bystander);
    }
}

#[test]
fn random_frames_never_make_the_server_panic() {
    let server = start(ANY_PORT, &["--engine", "wasmi"]);
    let body = prop::collection::vec(prop_oneof![3 => 0..4_u8, 1 => any::<u8>()], 0..12);
    let config = ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let property = |bodies: Vec<Vec<u8>>| {
        let mut all = vec![HELLO, PREPARE];
        all.extend(bodies.iter().map(Vec::as_slice));
        // This last frame is always refused, unless an earlier one was. A panic would refuse nothing.
        all.push(&[99]);
        let answer = answer_to(&server.address, &frames(&all));
        let causes = ["malformed", "came twice", "Unix socket", "was offered", "garbled", "before the search"];
        prop_assert!(causes.iter().any(|cause| answer.contains(cause)), "{answer:?}");
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(body, 1..4), property).unwrap();
    assert_works(&mut connect(&server.address).unwrap());
}

#[test]
fn a_client_past_the_limit_is_refused_until_another_leaves() {
    let server = start(ANY_PORT, &["--max-clients", "1"]);
    let mut first = connect(&server.address).unwrap();
    let error = connect(&server.address).err().unwrap();
    assert!(format!("{error:#}").contains("limit of 1 clients"), "{error:#}");
    assert_works(&mut first);
    drop(first);
    wait_until("there is room", || connect(&server.address).is_ok());
}

#[test]
fn silent_connections_are_limited_and_closed() {
    let server = start(ANY_PORT, &["--max-clients", "1"]);
    let mut bystander = connect(&server.address).unwrap();
    let mut silent: Vec<_> = (0..65).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    assert!(answer(silent.pop().unwrap()).contains("too many connections"));
    assert_works(&mut bystander);
    assert!(answer(silent.swap_remove(0)).contains("nothing came for 5s"));
}

#[test]
fn an_idle_client_loses_its_connection_and_gets_a_new_one_unnoticed() {
    let server = start(ANY_PORT, &["--idle-timeout", "1"]);
    let mut remote = connect(&server.address).unwrap();
    assert_works(&mut remote);
    // When two later clients have timed out in turn, so has the first.
    for _ in 0..2 {
        let mut idle = TcpStream::connect(&server.address).unwrap();
        idle.write_all(&frames(&[HELLO])).unwrap();
        assert!(answer(idle).contains("nothing came for 1s"));
    }
    assert_works(&mut remote);
}
