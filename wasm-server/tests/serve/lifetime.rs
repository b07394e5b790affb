//! Starting, stopping and restarting.

use std::fs;
use std::path::Path;

use tempfile::tempdir;
use test_support::command;

use crate::{SERVER, SUBJECT, assert_works, connect, run, socket_in, start};

fn failure(arguments: &[&str]) -> String {
    let output = command(SERVER).args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_client_outlives_a_killed_server_but_refuses_another_target() {
    let folder = tempdir().unwrap();
    let socket = socket_in(&folder);
    let server = start(&socket, &[]);
    let mut remote = connect(&socket).unwrap();
    assert_works(&mut remote);

    drop(server);
    let server = start(&socket, &["--engine", "wasmi"]);
    assert_works(&mut remote);

    drop(server);
    let _server = start(&socket, &["--exit-is-crash"]);
    let error = run(&mut remote, &[0]).unwrap_err();
    assert!(format!("{error:#}").contains("another module, harness or options"), "{error:#}");
}

#[test]
fn sigterm_removes_the_socket() {
    let folder = tempdir().unwrap();
    let socket = socket_in(&folder);
    assert_eq!(start(&socket, &[]).stop().code(), Some(0));
    assert!(!Path::new(&socket).exists());
    let error = connect(&socket).err().unwrap();
    assert!(error.to_string().contains(&socket), "{error}");
}

#[test]
fn a_path_in_use_is_left_alone() {
    let folder = tempdir().unwrap();
    let socket = socket_in(&folder);
    let server = start(&socket, &[]);
    assert!(failure(&[SUBJECT, "run", "--listen", &socket]).contains("another server"));
    assert_works(&mut connect(&socket).unwrap());
    server.stop();

    fs::write(&socket, "notes").unwrap();
    assert!(failure(&[SUBJECT, "run", "--listen", &socket]).contains("not a socket"));
    assert_eq!(fs::read(&socket).unwrap(), b"notes");
}

#[test]
fn a_bad_target_is_named_and_leaves_no_socket() {
    let folder = tempdir().unwrap();
    let socket = socket_in(&folder);
    assert!(failure(&[SUBJECT, "rum", "--listen", &socket]).contains("rum"));
    assert!(!Path::new(&socket).exists());
    assert!(failure(&[SUBJECT, "run"]).contains("--listen"));
}
