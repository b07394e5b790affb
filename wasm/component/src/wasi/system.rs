//! What WASI remembers for one component, and the way to preview 1's calls.

use wasm_wasi::abi::WasiFunction;
use wasm_wasi::state::Wasi;
use wasm_wasi::{Dialect, LinearMemory, OutOfBounds};

use crate::handles::{Slots, wrong_type};
use crate::stop::{Result, Stop};
use crate::value::{Resource, Value, little_endian};
use crate::wasi::request::{Headers, Request};

/// The standard streams and the preopened directories come before it, and stay open.
const FIRST_OWN_DESCRIPTOR: u64 = 5;

pub type HostFunction = fn(&mut System, Arguments<'_>) -> Result<Value>;

/// Of preview 1.
pub type Errno = u64;

/// What a resource of WASI's stands for.
#[derive(Clone)]
pub enum Object {
    Descriptor(u64),
    Input(Stream),
    Output(Stream),
    /// It is ready once the clock has got this far.
    Pollable(u64),
    Error(Errno),
    /// The entries that are left, the next one last.
    Listing(Vec<Value>),
    Network,
    Fields {
        headers: Headers,
        is_mutable: bool,
    },
    /// Any other part of an HTTP exchange. It is spent once it has given out its body, stream or trailers.
    Message {
        status: u64,
        headers: Headers,
        is_spent: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub fd: u64,
    /// `None` at the descriptor's own position, and for one that appends.
    pub offset: Option<u64>,
    pub appends: bool,
}

impl Object {
    /// A part of an HTTP exchange that is no response.
    pub fn message() -> Self {
        Self::Message { status: 0, headers: Vec::new(), is_spent: false }
    }

    fn fd(&self) -> Option<u64> {
        match *self {
            Self::Descriptor(fd) | Self::Input(Stream { fd, .. }) | Self::Output(Stream { fd, .. }) => Some(fd),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct System {
    pub wasi: Wasi,
    /// Of a `wasi:http` handler. Each run sets it anew, and the status of its response.
    pub(super) request: Request,
    pub(super) status: Option<u64>,
    objects: Slots<Object>,
    /// Stands in for a module's memory in calls of preview 1. Nothing in it outlasts a call.
    scratch: Scratch,
}

impl System {
    pub fn new(wasi: Wasi) -> Self {
        Self {
            wasi,
            request: Request::default(),
            status: None,
            objects: Slots::default(),
            scratch: Scratch(Vec::new()),
        }
    }

    pub fn restore(&mut self, saved: &Self) {
        self.wasi.restore(&saved.wasi);
        self.objects.clone_from(&saved.objects);
    }

    pub fn add(&mut self, object: Object) -> Value {
        Value::Resource(Resource { ty: None, rep: self.objects.add(object) })
    }

    pub fn object(&mut self, value: &Value) -> Result<&mut Object> {
        self.objects.get(rep_of(value)?)
    }

    /// For an object that the component gives away.
    pub fn take(&mut self, value: &Value) -> Result<Object> {
        self.objects.remove(rep_of(value)?)
    }

    /// A stream keeps its file open.
    pub fn destroy(&mut self, rep: u32) -> Result<()> {
        let fd = self.objects.remove(rep)?.fd().filter(|&fd| fd >= FIRST_OWN_DESCRIPTOR);
        if let Some(fd) = fd.filter(|&fd| self.objects.iter().all(|other| other.fd() != Some(fd))) {
            _ = self.call(WasiFunction::FdClose, &[fd]);
        }
        Ok(())
    }

    /// Its pointers are places in [`System::scratch`].
    pub fn call(&mut self, function: WasiFunction, arguments: &[u64]) -> std::result::Result<(), Errno> {
        let mut values = [0; 9];
        values[..arguments.len()].copy_from_slice(arguments);
        // Only the calls that end a program can fail in this way, and we make neither.
        _ = self.wasi.call(function, Dialect::Preview1, &mut self.scratch, &mut values);
        if values[0] == 0 { Ok(()) } else { Err(values[0]) }
    }

    pub fn scratch(&mut self, address: u64, length: usize) -> &mut [u8] {
        self.scratch.grown(address as usize, length)
    }

    pub fn scratch_number(&mut self, address: u64, bytes: usize) -> u64 {
        little_endian(self.scratch(address, bytes))
    }
}

fn rep_of(value: &Value) -> Result<u32> {
    match value {
        Value::Resource(Resource { ty: None, rep }) => Ok(*rep),
        Value::Resource(_) => Err(wrong_type()),
        _ => Err(Stop::mismatch()),
    }
}

#[derive(Clone)]
struct Scratch(Vec<u8>);

impl Scratch {
    fn grown(&mut self, address: usize, length: usize) -> &mut [u8] {
        self.0.resize(self.0.len().max(address + length), 0);
        &mut self.0[address..][..length]
    }
}

impl LinearMemory for Scratch {
    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn writable(&mut self, address: u32, length: usize) -> std::result::Result<&mut [u8], OutOfBounds> {
        Ok(self.grown(address as usize, length))
    }
}

/// Their types are those that the component declares, which may be wrong.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(&'a [Value]);

impl<'a> From<&'a [Value]> for Arguments<'a> {
    fn from(values: &'a [Value]) -> Self {
        Self(values)
    }
}

impl<'a> Arguments<'a> {
    pub fn get(self, index: usize) -> Result<&'a Value> {
        self.0.get(index).ok_or_else(Stop::mismatch)
    }

    /// A number, flags, or the tag of a variant.
    pub fn number(self, index: usize) -> Result<u64> {
        match self.get(index)? {
            Value::Bits(bits) => Ok(*bits),
            Value::Case(case, _) => Ok(*case as u64),
            _ => Err(Stop::mismatch()),
        }
    }

    /// A string, or a list of bytes.
    pub fn bytes(self, index: usize) -> Result<&'a [u8]> {
        match self.get(index)? {
            Value::String(text) => Ok(text.as_bytes()),
            Value::Bytes(bytes) => Ok(bytes),
            _ => Err(Stop::mismatch()),
        }
    }
}
