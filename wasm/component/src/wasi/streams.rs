//! `wasi:io`. No stream ever blocks, and waiting for the clock moves it.

use wasm_wasi::abi::WasiFunction::{FdFilestatGet, FdPread, FdPwrite, FdRead, FdWrite};

use crate::handles::wrong_type;
use crate::stop::{Result, Stop};
use crate::value::Value;
use crate::wasi::system::{Errno, HostFunction, Object, Stream, System};

/// Of one read, and of what a stream says that it will take.
const MOST_BYTES: u64 = 1 << 20;
/// In the scratch memory, a list of one buffer comes first, then a count, and then the buffer.
const COUNT: u64 = 8;
const BUFFER: u64 = 16;
/// In preview 1's `filestat`.
pub const SIZE_OFFSET: u64 = 32;

/// The error is a `stream-error`.
type Flow<T> = std::result::Result<T, Value>;

pub fn find(function: &str) -> Option<HostFunction> {
    Some(match function {
        "error.to-debug-string" => |system, args| match system.object(args.get(0)?)? {
            Object::Error(errno) => Ok(Value::String(format!("error {errno} of WASI preview 1"))),
            _ => Err(wrong_type()),
        },
        "pollable.ready" => |system, args| {
            let deadline = system.deadline(args.get(0)?)?;
            // Asking takes time, or a loop that only asks would never end.
            Ok(Value::Bits((deadline == 0 || deadline <= system.wasi.read_clock(1)).into()))
        },
        "pollable.block" => |system, args| system.poll(std::slice::from_ref(args.get(0)?)).map(|_| Value::NOTHING),
        "poll" => |system, args| system.poll(args.get(0)?.items()),
        "input-stream.subscribe" | "output-stream.subscribe" => |system, _| Ok(system.add(Object::Pollable(0))),
        "input-stream.read" | "input-stream.blocking-read" => {
            |system, args| Ok(Value::result(system.pull(args.get(0)?, args.number(1)?)?.map(Value::Bytes)))
        }
        "input-stream.skip" | "input-stream.blocking-skip" => {
            |system, args| Ok(Value::result(system.pull(args.get(0)?, args.number(1)?)?.map(|it| length_of(&it))))
        }
        "output-stream.check-write" => |_, _| Ok(Value::result(Ok(Value::Bits(MOST_BYTES)))),
        "output-stream.flush" | "output-stream.blocking-flush" => |_, _| Ok(Value::result(Ok(Value::NOTHING))),
        "output-stream.write" | "output-stream.blocking-write-and-flush" => {
            |system, args| system.push(args.get(0)?, args.bytes(1)?).map(Value::result)
        }
        "output-stream.write-zeroes" | "output-stream.blocking-write-zeroes-and-flush" => |system, args| {
            let length = Some(args.number(1)?).filter(|&length| length <= MOST_BYTES).ok_or_else(Stop::too_large)?;
            system.push(args.get(0)?, &vec![0; length as usize]).map(Value::result)
        },
        "output-stream.splice" | "output-stream.blocking-splice" => |system, args| {
            Ok(Value::result(match system.pull(args.get(1)?, args.number(2)?)? {
                Ok(bytes) => system.push(args.get(0)?, &bytes)?,
                Err(error) => Err(error),
            }))
        },
        _ => return None,
    })
}

fn length_of(bytes: &[u8]) -> Value {
    Value::Bits(bytes.len() as u64)
}

impl System {
    /// Reads at `offset`, or else at the descriptor's position.
    pub(super) fn read(&mut self, fd: u64, offset: Option<u64>, most: u64) -> std::result::Result<Vec<u8>, Errno> {
        self.scratch(0, 8).copy_from_slice(&(BUFFER | most.min(MOST_BYTES) << 32).to_le_bytes());
        match offset {
            Some(offset) => self.call(FdPread, &[fd, 0, 1, offset, COUNT])?,
            None => self.call(FdRead, &[fd, 0, 1, COUNT])?,
        }
        let count = self.scratch_number(COUNT, 4);
        Ok(self.scratch(BUFFER, count as usize).to_vec())
    }

    /// Gives the count.
    pub(super) fn write(&mut self, fd: u64, offset: Option<u64>, bytes: &[u8]) -> std::result::Result<Value, Errno> {
        self.scratch(0, 8).copy_from_slice(&(BUFFER | (bytes.len() as u64) << 32).to_le_bytes());
        self.scratch(BUFFER, bytes.len()).copy_from_slice(bytes);
        match offset {
            Some(offset) => self.call(FdPwrite, &[fd, 0, 1, offset, COUNT])?,
            None => self.call(FdWrite, &[fd, 0, 1, COUNT])?,
        }
        Ok(length_of(bytes))
    }

    fn pull(&mut self, stream: &Value, most: u64) -> Result<Flow<Vec<u8>>> {
        let Object::Input(Stream { fd, offset, .. }) = *self.object(stream)? else { return Err(wrong_type()) };
        Ok(match self.read(fd, offset, most) {
            Ok(bytes) if bytes.is_empty() && most > 0 => Err(Value::Label("closed")),
            Ok(bytes) => self.advance(stream, &bytes).map(|()| Ok(bytes))?,
            Err(errno) => Err(self.failure(errno)),
        })
    }

    fn push(&mut self, stream: &Value, bytes: &[u8]) -> Result<Flow<Value>> {
        let Object::Output(Stream { fd, mut offset, appends }) = *self.object(stream)? else {
            return Err(wrong_type());
        };
        if appends && self.call(FdFilestatGet, &[fd, 0]).is_ok() {
            offset = Some(self.scratch_number(SIZE_OFFSET, 8));
        }
        self.advance(stream, bytes)?;
        Ok(self.write(fd, offset, bytes).map_err(|errno| self.failure(errno)))
    }

    fn advance(&mut self, stream: &Value, bytes: &[u8]) -> Result<()> {
        if let Object::Input(stream) | Object::Output(stream) = self.object(stream)? {
            stream.offset = stream.offset.map(|offset| offset.saturating_add(bytes.len() as u64));
        }
        Ok(())
    }

    /// `last-operation-failed`.
    fn failure(&mut self, errno: Errno) -> Value {
        Value::case(0, self.add(Object::Error(errno)))
    }

    fn deadline(&mut self, pollable: &Value) -> Result<u64> {
        match self.object(pollable)? {
            Object::Pollable(deadline) => Ok(*deadline),
            _ => Err(wrong_type()),
        }
    }

    /// Gives the places of those that are ready first.
    fn poll(&mut self, pollables: &[Value]) -> Result<Value> {
        let deadlines = pollables.iter().map(|pollable| self.deadline(pollable)).collect::<Result<Vec<_>>>()?;
        let first = deadlines.iter().min().ok_or_else(|| Stop::violation("`poll` was given an empty list"))?;
        let now = self.wasi.elapsed_nanos.max(*first);
        (self.wasi.elapsed_nanos, self.wasi.is_changed) = (now, true);
        let ready = (0..).zip(&deadlines).filter(|(_, deadline)| **deadline <= now);
        Ok(Value::Items(ready.map(|(place, _)| Value::Bits(place)).collect()))
    }
}
