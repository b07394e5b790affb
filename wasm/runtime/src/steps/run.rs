//! Carries out the steps of a [`Program`] on an instance.
//!
//! Each assignment has a slot of its own, so nothing that a run stores is read by the next.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use shim_target::Scalar;
use wasm_harness::{Value, typed};
use wasm_module::PAGE_BYTES;
use wasm_wasi::LinearMemory;

use crate::guest::{Callee, Guest};
use crate::imports::threads;
use crate::state::coverage::feedback_byte;
use crate::steps::program::{Call, Data, Effect, Function, Number, Program, Signature};
use crate::stop::{Cause, Stop};

/// Most inputs fit in this.
const RESERVED_BYTES: usize = 8 << 10;

/// How the steps ended early.
pub enum Ending {
    Stopped(Stop),
    /// A `@require` failed.
    Unmet,
    /// The step itself went wrong, not the module.
    Fault(StepFault),
    /// The module's allocator was asked for `size` bytes for a step's data, and did not return.
    InAllocator {
        stop: Stop,
        size: usize,
        /// Whether any function but the allocator was called earlier in this run.
        module_has_run: bool,
    },
}

pub enum StepFault {
    /// The memory that the step asked for is not to be had.
    NoRoom(String),
    /// An allocation failed that may have fitted without the red zones of the heap check.
    NoRoomForChecks,
    OutOfBounds {
        verb: &'static str,
        address: u32,
        bytes: usize,
    },
    Other(String),
}

impl fmt::Display for StepFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRoom(message) | Self::Other(message) => formatter.write_str(message),
            Self::NoRoomForChecks => formatter.write_str("the heap has no room for the red zones of the heap check"),
            Self::OutOfBounds { verb, address, bytes } => {
                write!(formatter, "cannot {verb} {bytes} byte(s) at {address:#x}, which is out of bounds")
            }
        }
    }
}

/// Boxed, so that a result is passed in registers.
type Result<T> = std::result::Result<T, Box<Ending>>;

impl From<Stop> for Box<Ending> {
    #[cold]
    fn from(stop: Stop) -> Self {
        Box::new(Ending::Stopped(stop))
    }
}

#[cold]
fn fault(message: impl Into<String>) -> Box<Ending> {
    Box::new(Ending::Fault(StepFault::Other(message.into())))
}

#[cold]
fn no_room(message: String) -> Box<Ending> {
    Box::new(Ending::Fault(StepFault::NoRoom(message)))
}

/// Data, without copying the input.
#[derive(Clone, Default)]
struct Bytes {
    source: Source,
    /// Zeros after it.
    nuls: usize,
}

#[derive(Clone)]
enum Source {
    /// The input from this offset on.
    Input(usize),
    Owned(Arc<[u8]>),
}

impl Default for Source {
    fn default() -> Self {
        Self::Input(0)
    }
}

/// The values of one instance's steps.
pub struct Interpreter {
    numbers: Vec<Value>,
    data: Vec<Bytes>,
    /// Grown pages that are free for data, where there is no allocator; and the same after set-up.
    arena: Range<u64>,
    arena_after_setup: Range<u64>,
    /// The address of a block from before the snapshot, which saves each run a call of the allocator.
    pub reserved_block: Option<u32>,
    /// The bits of the arguments of the calls in progress.
    arguments: Vec<u64>,
    /// Of the latest call that a step made.
    pub results: Vec<Value>,
    /// The map bytes that `@goal` and `@near` have set in this run.
    pub feedback: Vec<usize>,
    /// What each `@near` has measured in this run.
    pub distances: Vec<f64>,
    pub reached_goal: bool,
}

struct Run<'a> {
    state: &'a mut Interpreter,
    program: &'a Program,
    guest: &'a mut dyn Guest,
    input: &'a [u8],
    consumed: usize,
    size: i64,
    /// As in [`Ending::InAllocator`].
    module_has_run: bool,
    /// [`Interpreter::reserved_block`], until it is used.
    spare_block: Option<u32>,
}

impl Interpreter {
    pub fn new(program: &Program) -> Self {
        Self {
            numbers: vec![Value::Integer(0); program.number_slots],
            data: vec![Bytes::default(); program.data_slots],
            arena: 0..0,
            arena_after_setup: 0..0,
            reserved_block: None,
            arguments: Vec::new(),
            results: Vec::new(),
            feedback: Vec::new(),
            distances: Vec::new(),
            reached_goal: false,
        }
    }

    /// On failure, also gives the text of the step.
    pub fn set_up<'a>(
        &mut self,
        program: &'a Program,
        guest: &mut dyn Guest,
    ) -> std::result::Result<(), (&'a str, Ending)> {
        let mut run = Run::new(self, program, guest, &[]);
        for action in &program.setup {
            match run.perform(&action.effect).map_err(|ending| *ending) {
                // Some runtimes set themselves up in a `_start` that exits.
                Ok(()) | Err(Ending::Stopped(Stop { cause: Cause::Exit(0), .. })) => run.state.arguments.clear(),
                Err(ending) => return Err((&action.text, ending)),
            }
        }
        // Most inputs then fit without growing.
        if program.call_allocates && program.allocator.is_none() {
            run.make_room(PAGE_BYTES).map_err(|ending| ("making room for the input", *ending))?;
        }
        self.arena_after_setup = self.arena.clone();
        Ok(())
    }

    /// Says whether that went well, or was not needed.
    pub fn reserve_block(&mut self, program: &Program, guest: &mut dyn Guest) -> bool {
        if !program.call_allocates || program.allocator.is_none() {
            return true;
        }
        self.reserved_block = Run::new(self, program, guest, &[]).allocate(RESERVED_BYTES).ok();
        self.reserved_block.is_some()
    }

    /// On failure, also gives the step's place in [`Program::call`].
    pub fn feed(
        &mut self,
        program: &Program,
        guest: &mut dyn Guest,
        input: &[u8],
    ) -> std::result::Result<(), (usize, Box<Ending>)> {
        self.arena = self.arena_after_setup.clone();
        self.arguments.clear();
        self.results.clear();
        self.feedback.clear();
        self.distances.clear();
        self.reached_goal = false;
        let mut run = Run::new(self, program, guest, input);
        (0..)
            .zip(&program.call)
            .try_for_each(|(step, action)| run.perform(&action.effect).map_err(|ending| (step, ending)))
    }
}

impl<'a> Run<'a> {
    fn new(state: &'a mut Interpreter, program: &'a Program, guest: &'a mut dyn Guest, input: &'a [u8]) -> Self {
        let spare_block = state.reserved_block;
        Self { state, program, guest, input, consumed: 0, size: 0, module_has_run: false, spare_block }
    }

    fn perform(&mut self, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Call(call, slots) => {
                self.call(call)?;
                let results = &self.state.results;
                if slots.len() > results.len() {
                    return Err(fault(format!("the function has only {} result(s)", results.len())));
                }
                slots.iter().zip(results).for_each(|(&slot, &result)| self.state.numbers[slot] = result);
            }
            Effect::Compute(number, slot) => {
                let value = self.number(number)?;
                if let Some(slot) = *slot {
                    self.state.numbers[slot] = value;
                }
            }
            Effect::NameData(data, slot) => self.state.data[*slot] = self.data(data),
            Effect::Write { address, data } => {
                let address = self.number(address)?.address();
                self.write(address, &self.data(data))?;
            }
            Effect::Store { bytes, address, value } => {
                let (address, value) = (self.number(address)?.address(), self.number(value)?);
                let ty = match (value, bytes) {
                    (Value::F32(_) | Value::F64(_), 4) => Scalar::F32,
                    (Value::F32(_) | Value::F64(_), 8) => Scalar::F64,
                    _ => Scalar::I64,
                };
                let stored = self.guest.memory().0.write(address, &value.to_bits(ty).to_le_bytes()[..*bytes]);
                stored.map_err(|_| out_of_bounds("write", address, *bytes))?;
            }
            Effect::GrowTo(bytes) => {
                let bytes = self.number(bytes)?.integer();
                if !self.guest.grow_to(bytes as u64)? {
                    return Err(no_room(format!("memory cannot grow to {bytes} bytes")));
                }
            }
            Effect::Require(condition) if self.number(condition)?.is_true() => {}
            Effect::Trace(mark) => mark.record(self.guest, &self.state.numbers, &self.state.results),
            Effect::Require(_) => return Err(Ending::Unmet.into()),
            Effect::Goal { row, condition } => {
                if self.number(condition)?.is_true() {
                    self.state.reached_goal = true;
                    self.state.feedback.push(feedback_byte(*row, 0));
                }
            }
            Effect::Near { row, value, wanted } => {
                let distance = distance(self.number(value)?, self.number(wanted)?);
                self.state.distances.push(distance);
                self.state.feedback.push(feedback_byte(*row, closeness(distance)));
            }
        }
        Ok(())
    }

    fn number(&mut self, number: &Number) -> Result<Value> {
        Ok(match number {
            Number::Constant(value) => *value,
            Number::Slot(slot) => self.state.numbers[*slot],
            Number::Global(export, ty) => Value::from_bits(*ty, self.guest.global(*export)),
            Number::Take(ty) => {
                let mut rest = &self.input[self.consumed..];
                let bits = typed::take(*ty, &mut rest);
                self.consumed = self.input.len() - rest.len();
                Value::from_bits(*ty, bits)
            }
            Number::Length(data) => Value::Integer(self.data(data).len(self.input) as i64),
            Number::Size => Value::Integer(self.size),
            Number::Allocate(data) => {
                let bytes = self.data(data);
                let address = self.allocate(bytes.len(self.input).max(1))?;
                self.write(address, &bytes)?;
                Value::from_bits(Scalar::I32, address.into())
            }
            Number::Text(data) => {
                let bytes = self.data(data);
                let text = String::from_utf8_lossy(bytes.body(self.input));
                let units = text.encode_utf16().chain(std::iter::repeat_n(0, bytes.nuls)).collect();
                Value::Integer(self.guest.host().imports.keep_string(units) as i64)
            }
            Number::Load { bytes, address } => {
                let address = self.number(address)?.address();
                let bits = self
                    .guest
                    .memory()
                    .0
                    .read_number(address, *bytes)
                    .map_err(|_| out_of_bounds("read", address, *bytes))?;
                Value::from_bits(if *bytes == 4 { Scalar::I32 } else { Scalar::I64 }, bits)
            }
            Number::Call(call) => {
                self.call(call)?;
                *self.state.results.first().ok_or_else(|| fault("the function returns nothing"))?
            }
            Number::Negate(operand) => self.number(operand)?.negated(),
            Number::Binary(operator, operands) => {
                let (left, right) = (self.number(&operands[0])?, self.number(&operands[1])?);
                left.combine(*operator, right).ok_or_else(|| fault("division by zero"))?
            }
        })
    }

    fn data(&self, data: &Data) -> Bytes {
        let owned = |bytes: Arc<[u8]>| Bytes { source: Source::Owned(bytes), nuls: 0 };
        match data {
            Data::Input => Bytes { source: Source::Input(self.consumed), nuls: 0 },
            Data::Literal(bytes) => owned(bytes.clone()),
            Data::Slot(slot) => self.state.data[*slot].clone(),
            Data::NulEnded(data) => {
                let bytes = self.data(data);
                Bytes { nuls: bytes.nuls + 1, ..bytes }
            }
            Data::Utf8(data) => {
                let bytes = self.data(data);
                match String::from_utf8_lossy(bytes.body(self.input)) {
                    std::borrow::Cow::Borrowed(_) => bytes,
                    std::borrow::Cow::Owned(text) => Bytes { nuls: bytes.nuls, ..owned(text.into_bytes().into()) },
                }
            }
            Data::Utf16(data) => {
                let bytes = self.data(data);
                let units: Vec<[u8; 2]> =
                    String::from_utf8_lossy(bytes.body(self.input)).encode_utf16().map(u16::to_le_bytes).collect();
                Bytes { nuls: 2 * bytes.nuls, ..owned(units.as_flattened().into()) }
            }
        }
    }

    /// Leaves the results in `state.results`.
    fn call(&mut self, call: &Call) -> Result<()> {
        let slot_signature;
        let (callee, signature) = match &call.function {
            Function::Export { id, signature } => (Callee::Export(*id), signature),
            Function::Slot(slot) => {
                let slot = self.number(slot)?.address();
                let ty = self
                    .guest
                    .slot_signature(slot)
                    .ok_or_else(|| fault(format!("table slot {slot} holds no function")))?;
                if ty.params().len() != call.arguments.len() {
                    return Err(fault(format!("the function in table slot {slot} has the type {ty}")));
                }
                slot_signature = Signature::from(&ty);
                (Callee::Slot(slot), &slot_signature)
            }
        };
        let first = self.state.arguments.len();
        for (argument, ty) in call.arguments.iter().zip(&signature.params) {
            let value = self.number(argument)?;
            self.state.arguments.push(value.to_bits(ty.unwrap_or(Scalar::I64)));
        }
        let Interpreter { arguments, results, .. } = &mut *self.state;
        arguments.resize(first + signature.params.len().max(signature.results.len()), 0);
        results.clear();
        self.module_has_run = true;
        self.guest.call(callee, &mut arguments[first..])?;
        if self.program.may_have_threads {
            threads::finish(self.guest, callee)?;
        }
        for (ty, &bits) in signature.results.iter().zip(&arguments[first..]) {
            results.push(Value::from_bits(ty.unwrap_or(Scalar::I64), bits));
        }
        arguments.truncate(first);
        Ok(())
    }

    fn allocate(&mut self, size: usize) -> Result<u32> {
        if let Some(address) = self.spare_block.take_if(|_| size <= RESERVED_BYTES) {
            return Ok(address);
        }
        let Some(allocator) = &self.program.allocator else {
            self.make_room(size as u64)?;
            let address = self.state.arena.start;
            self.state.arena.start = (address + size as u64).next_multiple_of(16);
            return Ok(address as u32);
        };
        self.size = size as i64;
        let module_has_run = self.module_has_run;
        let address = self.number(allocator);
        self.module_has_run = module_has_run;
        self.state.results.clear();
        match address.map(Value::address) {
            Ok(0) => Err(no_room(format!("the allocator returned 0 for {size} bytes"))),
            Ok(address) => Ok(address),
            Err(ending) => Err(Box::new(match *ending {
                Ending::Stopped(stop) if !matches!(stop.cause, Cause::Interrupted | Cause::Exit(_)) => {
                    Ending::InAllocator { stop, size, module_has_run }
                }
                other => other,
            })),
        }
    }

    /// Grows memory unless the arena has `size` bytes left.
    fn make_room(&mut self, size: u64) -> Result<()> {
        let Range { start, end } = self.state.arena;
        if start + size <= end {
            return Ok(());
        }
        let memory_end = self.guest.memory().0.len() as u64;
        // Address 0 would read as a null pointer.
        let start = if end == memory_end { start.max(16) } else { memory_end };
        if !self.guest.grow_to(start + size)? {
            return Err(no_room(format!(
                "the module has no known allocator and its memory cannot grow by {size} bytes; \
                 give --allocator, or put the input at an address with @write"
            )));
        }
        self.state.arena = start..self.guest.memory().0.len() as u64;
        Ok(())
    }

    fn write(&mut self, address: u32, bytes: &Bytes) -> Result<()> {
        let (body, length) = (bytes.body(self.input), bytes.len(self.input));
        // An allocator may give any address for nothing.
        if length > 0 {
            let (mut memory, _) = self.guest.memory();
            let place = memory.writable(address, length).map_err(|_| out_of_bounds("write", address, length))?;
            let (start, nuls) = place.split_at_mut(body.len());
            start.copy_from_slice(body);
            nuls.iter_mut().for_each(|byte| *byte = 0);
        }
        Ok(())
    }
}

impl Bytes {
    fn body<'a>(&'a self, input: &'a [u8]) -> &'a [u8] {
        match &self.source {
            Source::Input(start) => &input[*start..],
            Source::Owned(bytes) => bytes,
        }
    }

    fn len(&self, input: &[u8]) -> usize {
        self.body(input).len() + self.nuls
    }
}

fn out_of_bounds(verb: &'static str, address: u32, bytes: usize) -> Box<Ending> {
    Box::new(Ending::Fault(StepFault::OutOfBounds { verb, address, bytes }))
}

fn distance(value: Value, wanted: Value) -> f64 {
    match (value, wanted) {
        (Value::Integer(value), Value::Integer(wanted)) => value.abs_diff(wanted) as f64,
        _ => (value.float() - wanted.float()).abs(),
    }
}

/// 0 for equal values, and else eight levels for each doubling of the distance, however small or
/// large it is. So each step of 9% towards the wanted value is new coverage.
fn closeness(distance: f64) -> usize {
    /// They wrap around after 64 doublings.
    const LEVELS: f64 = 511.0;
    if distance == 0.0 { 0 } else { 1 + (distance.min(f64::MAX).log2() * 8.0).round().rem_euclid(LEVELS) as usize }
}
