//! `wasi:filesystem`. Each function is one call of preview 1, or a few.

use wasm_wasi::abi::WasiFunction::{self, *};
use wasm_wasi::abi::{self, FileType, RIGHT_TO_READ, RIGHT_TO_WRITE};

use crate::handles::wrong_type;
use crate::stop::Result;
use crate::value::{Value, little_endian};
use crate::wasi::streams::SIZE_OFFSET;
use crate::wasi::system::{Arguments, Errno, HostFunction, Object, Stream, System};

/// In the scratch memory, what a call gives comes first, and its paths after.
const PATHS: u64 = 64;
const LISTING_BYTES: usize = 1 << 16;
const ENTRY_HEADER_BYTES: usize = 24;
/// Of `descriptor-flags`.
const READ: u64 = 1;
const WRITE: u64 = 2;
const MUTATE_DIRECTORY: u64 = 32;

type Answer = std::result::Result<Value, Errno>;

pub fn find(function: &str) -> Option<HostFunction> {
    Some(match function {
        "get-directories" => |system, _| {
            let preopened = (0..).zip(&system.wasi.descriptors);
            let preopened: Vec<_> = preopened.filter_map(|(fd, it)| Some((fd, it.as_ref()?.preopened_as?))).collect();
            let pair = |(fd, name): (u64, &str)| {
                Value::Items(vec![system.add(Object::Descriptor(fd)), Value::String(name.into())])
            };
            Ok(Value::Items(preopened.into_iter().map(pair).collect()))
        },
        "filesystem-error-code" => |system, args| match system.object(args.get(0)?)? {
            Object::Error(errno) => Ok(Value::option(Some(error_code(*errno)))),
            _ => Err(wrong_type()),
        },
        "directory-entry-stream.read-directory-entry" => |system, args| match system.object(args.get(0)?)? {
            Object::Listing(entries) => answer(Ok(Value::option(entries.pop()))),
            _ => Err(wrong_type()),
        },
        _ => return find_method(function.strip_prefix("descriptor.")?),
    })
}

fn find_method(method: &str) -> Option<HostFunction> {
    Some(match method {
        "read-via-stream" => |system, args| system.open_stream(args, Object::Input, Some(args.number(1)?)),
        "write-via-stream" => |system, args| system.open_stream(args, Object::Output, Some(args.number(1)?)),
        "append-via-stream" => |system, args| system.open_stream(args, Object::Output, None),
        "advise" | "sync" | "sync-data" | "set-times" => {
            |system, args| system.fd(args, 0).and(answer(Ok(Value::NOTHING)))
        }
        "get-flags" => |system, args| {
            let fd = system.fd(args, 0)?;
            answer(system.call(FdFdstatGet, &[fd, 0]).map(|()| {
                let rights = system.scratch_number(8, 8);
                let is_directory = system.scratch_number(0, 1) == FileType::Directory as u64;
                let held = [
                    (rights & RIGHT_TO_READ != 0, READ),
                    (rights & RIGHT_TO_WRITE != 0, WRITE),
                    (is_directory, MUTATE_DIRECTORY),
                ];
                Value::Bits(held.iter().filter(|(is_held, _)| *is_held).map(|(_, flag)| flag).sum())
            }))
        },
        "get-type" => |system, args| system.status(args, |status| file_type(status[16])),
        "stat" => |system, args| system.status(args, stat),
        "stat-at" => |system, args| system.status_at(args, stat),
        "metadata-hash" => |system, args| system.status(args, metadata_hash),
        "metadata-hash-at" => |system, args| system.status_at(args, metadata_hash),
        "set-times-at" => |system, args| system.status_at(args, |_| Value::NOTHING),
        "is-same-object" => |system, args| {
            let [one, other] = [system.fd(args, 0)?, system.fd(args, 1)?]
                .map(|fd| system.call(FdFilestatGet, &[fd, 0]).map(|()| system.scratch_number(8, 8)));
            Ok(Value::Bits((one == other).into()))
        },
        "set-size" => |system, args| {
            let fd = system.fd(args, 0)?;
            system.simply(FdFilestatSetSize, &[fd, args.number(1)?])
        },
        "read" => |system, args| {
            let (fd, most) = (system.fd(args, 0)?, args.number(1)?);
            answer(system.read(fd, Some(args.number(2)?), most).map(|bytes| {
                let is_at_end = Value::Bits((bytes.is_empty() && most > 0).into());
                Value::Items(vec![Value::Bytes(bytes), is_at_end])
            }))
        },
        "write" => |system, args| {
            let fd = system.fd(args, 0)?;
            answer(system.write(fd, Some(args.number(2)?), args.bytes(1)?))
        },
        "read-directory" => |system, args| system.fd(args, 0).and_then(|fd| answer(system.list(fd))),
        "open-at" => |system, args| {
            let [fd, path, length] = system.place(args, 0, 2, PATHS)?;
            let flags = args.number(4)?;
            let right = |flag, right| if flags & flag == 0 { 0 } else { right };
            let rights = right(READ, RIGHT_TO_READ) | right(WRITE, RIGHT_TO_WRITE);
            let opened = system.call(PathOpen, &[fd, 0, path, length, args.number(3)?, rights, 0, 0, 0]);
            answer(opened.map(|()| system.scratch_number(0, 4)).map(|fd| system.add(Object::Descriptor(fd))))
        },
        "create-directory-at" => |system, args| system.at_path(args, PathCreateDirectory),
        "remove-directory-at" => |system, args| system.at_path(args, PathRemoveDirectory),
        "unlink-file-at" => |system, args| system.at_path(args, PathUnlinkFile),
        // Nothing is a symbolic link, so both always fail.
        "readlink-at" => |system, args| system.at_path(args, PathReadlink),
        "symlink-at" => |system, args| system.at_path(args, PathSymlink),
        "rename-at" => |system, args| {
            let old = system.place(args, 0, 1, PATHS)?;
            let new = system.place(args, 2, 3, PATHS + old[2])?;
            system.simply(PathRename, &[old, new].concat())
        },
        "link-at" => |system, args| {
            let [fd, path, length] = system.place(args, 0, 2, PATHS)?;
            let new = system.place(args, 3, 4, PATHS + length)?;
            system.simply(PathLink, &[&[fd, 0, path, length][..], &new].concat())
        },
        _ => return None,
    })
}

impl System {
    fn fd(&mut self, args: Arguments<'_>, index: usize) -> Result<u64> {
        match self.object(args.get(index)?)? {
            Object::Descriptor(fd) => Ok(*fd),
            _ => Err(wrong_type()),
        }
    }

    /// The arguments at `directory` and `path`, as preview 1 takes them. The path is put at `address`.
    fn place(&mut self, args: Arguments<'_>, directory: usize, path: usize, address: u64) -> Result<[u64; 3]> {
        let path = args.bytes(path)?;
        self.scratch(address, path.len()).copy_from_slice(path);
        Ok([self.fd(args, directory)?, address, path.len() as u64])
    }

    fn simply(&mut self, function: WasiFunction, arguments: &[u64]) -> Result<Value> {
        answer(self.call(function, arguments).map(|()| Value::NOTHING))
    }

    fn at_path(&mut self, args: Arguments<'_>, function: WasiFunction) -> Result<Value> {
        let place = self.place(args, 0, 1, PATHS)?;
        self.simply(function, &place)
    }

    /// With no offset, it appends.
    fn open_stream(&mut self, args: Arguments<'_>, object: fn(Stream) -> Object, offset: Option<u64>) -> Result<Value> {
        let stream = Stream { fd: self.fd(args, 0)?, offset, appends: offset.is_none() };
        answer(Ok(self.add(object(stream))))
    }

    /// `pick` gets preview 1's `filestat`.
    fn status(&mut self, args: Arguments<'_>, pick: fn(&[u8]) -> Value) -> Result<Value> {
        let fd = self.fd(args, 0)?;
        answer(self.call(FdFilestatGet, &[fd, 0]).map(|()| pick(self.scratch(0, 64))))
    }

    fn status_at(&mut self, args: Arguments<'_>, pick: fn(&[u8]) -> Value) -> Result<Value> {
        let [fd, path, length] = self.place(args, 0, 2, PATHS)?;
        answer(self.call(PathFilestatGet, &[fd, 0, path, length, 0]).map(|()| pick(self.scratch(0, 64))))
    }

    fn list(&mut self, fd: u64) -> Answer {
        let (mut entries, mut cookie) = (Vec::new(), 0);
        loop {
            self.call(FdReaddir, &[fd, PATHS, LISTING_BYTES as u64, cookie, 0])?;
            let used = self.scratch_number(0, 4) as usize;
            let mut rest = &*self.scratch(PATHS, used);
            while let Some((header, after)) = rest.split_at_checked(ENTRY_HEADER_BYTES)
                && let Some((name, after)) = after.split_at_checked(little_endian(&header[16..20]) as usize)
            {
                (cookie, rest) = (little_endian(&header[..8]), after);
                if !matches!(name, b"." | b"..") {
                    let name = Value::String(String::from_utf8_lossy(name).into_owned());
                    entries.push(Value::Items(vec![file_type(header[20]), name]));
                }
            }
            if used < LISTING_BYTES {
                entries.reverse();
                return Ok(self.add(Object::Listing(entries)));
            }
        }
    }
}

fn answer(answer: Answer) -> Result<Value> {
    Ok(Value::result(answer.map_err(error_code)))
}

pub fn datetime(nanos: u64) -> Value {
    Value::Items(vec![Value::Bits(nanos / 1_000_000_000), Value::Bits(nanos % 1_000_000_000)])
}

fn word(status: &[u8], offset: u64) -> u64 {
    little_endian(&status[offset as usize..][..8])
}

fn stat(status: &[u8]) -> Value {
    let start = [file_type(status[16]), Value::Bits(word(status, 24)), Value::Bits(word(status, SIZE_OFFSET))];
    let times = [40, 48, 56].map(|offset| Value::option(Some(datetime(word(status, offset)))));
    Value::Items([start, times].concat())
}

/// The inode and the device.
fn metadata_hash(status: &[u8]) -> Value {
    Value::Items([8, 0].map(|offset| Value::Bits(word(status, offset))).into())
}

fn file_type(code: u8) -> Value {
    Value::Label(match code {
        _ if code == FileType::Directory as u8 => "directory",
        _ if code == FileType::Regular as u8 => "regular-file",
        _ => "unknown",
    })
}

fn error_code(errno: Errno) -> Value {
    use abi::Errno::*;
    const LABELS: [(abi::Errno, &str); 12] = [
        (Access, "access"),
        (BadDescriptor, "bad-descriptor"),
        (Exists, "exist"),
        (Invalid, "invalid"),
        (IsDirectory, "is-directory"),
        (NameTooLong, "name-too-long"),
        (NoEntry, "no-entry"),
        (NoSpace, "insufficient-space"),
        (NotDirectory, "not-directory"),
        (NotEmpty, "not-empty"),
        (NotSupported, "unsupported"),
        (NotSeekable, "invalid-seek"),
    ];
    Value::Label(LABELS.iter().find(|(known, _)| *known as u64 == errno).map_or("io", |(_, label)| label))
}
