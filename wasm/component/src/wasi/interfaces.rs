//! Finds the function that serves an import, and has the small interfaces.

use crate::handles::wrong_type;
use crate::stop::{Result, Stop};
use crate::value::{Value, little_endian};
use crate::wasi::files::{self, datetime};
use crate::wasi::system::{HostFunction, Object, Stream, System};
use crate::wasi::{http, streams};

const CALENDAR: u32 = 0;
const MONOTONIC: u32 = 1;
/// Each reading moves the clock this far.
const RESOLUTION_NANOS: u64 = 1_000_000;
const MOST_RANDOM_BYTES: u64 = 64 << 20;

/// `name` is as in `wasi:io/streams@0.2.3#[method]input-stream.read`.
pub fn find(name: &str) -> Option<HostFunction> {
    let (interface, function) = name.strip_prefix("wasi:")?.split_once('#')?;
    let (interface, version) = interface.split_once('@').unwrap_or((interface, ""));
    let function = function.trim_start_matches("[method]");
    match interface.split_once('/')? {
        ("logging", "logging") if function == "log" => Some(|system, args| {
            system.wasi.output.push_stdout(&[args.bytes(2)?, b"\n"].concat());
            Ok(Value::NOTHING)
        }),
        // The release candidates have other types.
        _ if !version.starts_with("0.2.") || version.contains('-') => None,
        ("io", _) => streams::find(function),
        ("filesystem", _) => files::find(function),
        ("http", "types") => http::find(function),
        ("cli", _) => cli(function),
        ("clocks", clock) => clocks(clock, function),
        ("random", _) => random(function),
        ("sockets", _) => sockets(function),
        _ => None,
    }
}

fn cli(function: &str) -> Option<HostFunction> {
    fn standard(fd: u64) -> Stream {
        Stream { fd, offset: None, appends: false }
    }
    fn text(text: &str) -> Value {
        Value::String(text.to_owned())
    }
    Some(match function {
        "get-arguments" => {
            |system, _| Ok(Value::Items(system.wasi.strings.arguments.iter().map(|it| text(it)).collect()))
        }
        "get-environment" => |system, _| {
            let pairs = system.wasi.strings.environment.iter().filter_map(|variable| variable.split_once('='));
            Ok(Value::Items(pairs.map(|(name, value)| Value::Items(vec![text(name), text(value)])).collect()))
        },
        "initial-cwd" => |_, _| Ok(Value::option(Some(text("/")))),
        "exit" | "exit-with-code" => |_, args| Err(Stop::Exit(args.number(0)? as i32)),
        "get-stdin" => |system, _| Ok(system.add(Object::Input(standard(0)))),
        "get-stdout" => |system, _| Ok(system.add(Object::Output(standard(1)))),
        "get-stderr" => |system, _| Ok(system.add(Object::Output(standard(2)))),
        "get-terminal-stdin" | "get-terminal-stdout" | "get-terminal-stderr" => |_, _| Ok(Value::option(None)),
        _ => return None,
    })
}

fn clocks(clock: &str, function: &str) -> Option<HostFunction> {
    Some(match (clock, function) {
        ("wall-clock", "now") => |system, _| Ok(datetime(system.wasi.read_clock(CALENDAR))),
        ("wall-clock", "resolution") => |_, _| Ok(datetime(RESOLUTION_NANOS)),
        ("monotonic-clock", "now") => |system, _| Ok(Value::Bits(system.wasi.read_clock(MONOTONIC))),
        ("monotonic-clock", "resolution") => |_, _| Ok(Value::Bits(RESOLUTION_NANOS)),
        ("monotonic-clock", "subscribe-instant") => |system, args| Ok(system.add(Object::Pollable(args.number(0)?))),
        ("monotonic-clock", "subscribe-duration") => {
            |system, args| Ok(system.add(Object::Pollable(system.wasi.elapsed_nanos.saturating_add(args.number(0)?))))
        }
        _ => return None,
    })
}

fn random(function: &str) -> Option<HostFunction> {
    fn bytes(system: &mut System, count: u64) -> Result<Vec<u8>> {
        let count = Some(count).filter(|&count| count <= MOST_RANDOM_BYTES).ok_or_else(Stop::too_large)?;
        let mut bytes = vec![0; count as usize];
        system.wasi.fill_with_random(&mut bytes);
        Ok(bytes)
    }
    fn number(system: &mut System) -> Result<Value> {
        Ok(Value::Bits(little_endian(&bytes(system, 8)?)))
    }
    Some(match function {
        "get-random-bytes" | "get-insecure-random-bytes" => {
            |system, args| bytes(system, args.number(0)?).map(Value::Bytes)
        }
        "get-random-u64" | "get-insecure-random-u64" => |system, _| number(system),
        "insecure-seed" => |system, _| Ok(Value::Items(vec![number(system)?, number(system)?])),
        _ => return None,
    })
}

/// There is no network, so no socket can be made.
fn sockets(function: &str) -> Option<HostFunction> {
    Some(match function {
        "instance-network" => |system, _| Ok(system.add(Object::Network)),
        "network-error-code" => |_, _| Ok(Value::option(None)),
        "create-tcp-socket" | "create-udp-socket" | "resolve-addresses" => {
            |_, _| Ok(Value::result(Err(Value::Label("access-denied"))))
        }
        // The rest are methods of what was never made.
        _ if function.contains('.') => |_, _| Err(wrong_type()),
        _ => return None,
    })
}
