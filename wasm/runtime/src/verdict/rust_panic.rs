//! Reads a Rust panic out of memory, for a module that has no way to print it.
//!
//! When a panic aborts, its frames are still on the stack in linear memory. They hold a pointer to
//! the static `Location`, and just before it the message. Unused slots hold stale pointers, and an
//! error may carry a `Location` of its own, so a pointer alone proves nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use wasm_analysis::AnalysedModule;
use wasm_wasi::LinearMemory;
use wasmparser::Operator;

use crate::guest::Guest;
use crate::state::guest_memory::GuestMemory;
use crate::verdict::last_words::Complaint;

/// The frames between the call of `panic_fmt` and the abort take about half of this.
const STACK_BYTES_READ: u32 = 512;
/// Enough to reach the call that began a panic.
const MOST_FRAMES: usize = 12;
const MOST_TEXT_BYTES: u32 = 4096;
const MOST_PIECES: u32 = 32;
/// Of `fmt::Arguments`, while it was three slices.
const ARGUMENTS_BYTES: u32 = 24;

/// `None` unless exactly one panic is under way.
pub fn read(guest: &mut dyn Guest, stack: &[u32]) -> Option<Complaint> {
    let module = guest.host().build.module.clone();
    let pointer = guest.global(module.stack_pointer?) as u32;
    let frames = pointer..pointer.checked_add(STACK_BYTES_READ)?;
    let reader = Reader { memory: guest.memory().0, statics: statics(&module)?, frames: frames.clone() };

    let mut slots_by_location = BTreeMap::<u32, Vec<u32>>::new();
    for slot in frames.step_by(4) {
        if let Some(location) = reader.word(slot).filter(|&location| reader.position(location).is_some()) {
            slots_by_location.entry(location).or_default().push(slot);
        }
    }
    let mut panics = slots_by_location.into_iter().filter_map(|(location, slots)| {
        let message = slots.iter().find_map(|&slot| reader.message_before(slot)).or_else(|| {
            // Before the 2021 edition, `panic!("text")` passed a plain string.
            let plain = slots.iter().find_map(|slot| reader.string(slot.checked_sub(8)?));
            let is_panic = plain.is_some() && is_last_argument_of_a_call(&module, stack, location);
            plain.filter(|_| is_panic).map(str::to_owned)
        })?;
        Some(Complaint::of_rust_panic(&reader.position(location)?, &message))
    });
    panics.next().filter(|_| panics.next().is_none())
}

/// From the first data segment to the end of the last. An optimiser leaves out runs of zeros.
fn statics(module: &AnalysedModule) -> Option<Range<u32>> {
    let placed = module.data.iter().filter_map(|data| Some((data.address?, data.range.len() as u32)));
    let ranges = placed.map(|(address, length)| address..address.saturating_add(length));
    ranges.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
}

/// Whether one of the calls in progress was given the constant `address` last, as a location is.
fn is_last_argument_of_a_call(module: &AnalysedModule, stack: &[u32], address: u32) -> bool {
    let operator_before = |call: u32| {
        let operators = module.code(module.body(module.frame_at(call).function)?).get_operators_reader().ok()?;
        let operators = operators.into_iter_with_offsets().map_while(Result::ok);
        operators.take_while(|&(_, offset)| (offset as u32) < call).last().map(|(operator, _)| operator)
    };
    let mut last_arguments = stack.iter().take(MOST_FRAMES).filter_map(|&call| operator_before(call));
    last_arguments.any(|operator| matches!(operator, Operator::I32Const { value } if value as u32 == address))
}

struct Reader<'a> {
    memory: GuestMemory<'a>,
    statics: Range<u32>,
    frames: Range<u32>,
}

impl Reader<'_> {
    fn word(&self, address: u32) -> Option<u32> {
        self.memory.read_number(address, 4).ok().filter(|_| address.is_multiple_of(4)).map(|word| word as u32)
    }

    fn pair(&self, address: u32) -> Option<(u32, u32)> {
        self.word(address).zip(self.word(address.checked_add(4)?))
    }

    /// Static text. An empty string may have any address.
    fn text(&self, address: u32, length: u32) -> Option<&str> {
        if length == 0 {
            return (address != 0).then_some("");
        }
        let is_static = self.statics.contains(&address) && length <= MOST_TEXT_BYTES;
        let text = str::from_utf8(self.memory.read(address, length as usize).ok().filter(|_| is_static)?).ok()?;
        (!text.contains('\0')).then_some(text)
    }

    /// The `&'static str` at `address`.
    fn string(&self, address: u32) -> Option<&str> {
        self.pair(address).and_then(|(text, length)| self.text(text, length))
    }

    /// A `Location` is a file's name, a line and a column.
    fn position(&self, location: u32) -> Option<String> {
        let file = self.statics.contains(&location).then(|| self.string(location))??;
        let (line, column) = self.pair(location.checked_add(8)?)?;
        let is_plausible = file.ends_with(".rs") && (1..1 << 20).contains(&line) && (1..1 << 16).contains(&column);
        is_plausible.then(|| format!("{file}:{line}:{column}"))
    }

    /// The message of the `PanicInfo` whose location is in `slot`.
    fn message_before(&self, slot: u32) -> Option<String> {
        // The arguments are a caller's, whose frame is higher up and may be large.
        let is_on_stack = |address: &u32| *address > self.frames.start && !self.statics.contains(address);
        let by_pointer = self.word(slot.checked_sub(4)?).filter(is_on_stack);
        let by_pointer = by_pointer.and_then(|arguments| self.pieces(arguments).or_else(|| self.template(arguments)));
        // A few releases have them in place.
        by_pointer.or_else(|| self.pieces(slot.checked_sub(ARGUMENTS_BYTES)?))
    }

    /// `fmt::Arguments` as three slices, in an order that differs between releases: the pieces of
    /// text, the values between them, and how to format those.
    fn pieces(&self, arguments: u32) -> Option<String> {
        let slices = [0, 8, 16].map(|field| self.pair(arguments.checked_add(field)?));
        let slices: Vec<_> = slices.into_iter().collect::<Option<_>>()?;
        let strings = |&(address, count): &(u32, u32)| -> Option<Vec<&str>> {
            let pieces = (0..count.min(MOST_PIECES)).map(|index| self.string(address.checked_add(8 * index)?));
            // Only a lone piece is ever put on the stack.
            let is_plausible = count == 1 || (2..=MOST_PIECES).contains(&count) && self.statics.contains(&address);
            is_plausible.then(|| pieces.collect())?
        };
        let has_text = |pieces: &Vec<&str>| pieces.iter().any(|piece| !piece.is_empty());
        let is_array =
            |slice: &&(u32, u32)| self.statics.contains(&slice.0) || strings(slice).is_some_and(|p| has_text(&p));
        let (at, pieces) = slices.iter().filter(is_array).find_map(|slice| Some((slice.0, strings(slice)?)))?;

        let is_values = |&&(address, count): &&(u32, u32)| {
            address != at && address > self.frames.start && !self.statics.contains(&address) && count > 0
        };
        let values = slices.iter().find(is_values);
        let mut message = String::new();
        for (index, piece) in pieces.iter().enumerate() {
            message += piece;
            if let Some(&(values, _)) = values.filter(|(_, count)| index < *count as usize) {
                self.push_value(&mut message, values);
            }
        }
        Some(message)
    }

    /// `fmt::Arguments` as two words: a string and its length, doubled and odd; or a template and the values.
    fn template(&self, arguments: u32) -> Option<String> {
        const LONG_TEXT: u8 = 0x80;
        const VALUE: u8 = 0xc0;
        /// What follows a value's byte for each of its low bits: flags, width, precision and position.
        const OPTION_BYTES: [u32; 4] = [4, 2, 2, 2];

        let (mut at, values) = self.pair(arguments).filter(|(template, _)| self.statics.contains(template))?;
        if values % 2 == 1 {
            return self.text(at, values / 2).map(str::to_owned);
        }
        let mut message = String::new();
        for _ in 0..2 * MOST_PIECES {
            let byte = self.memory.read_number(at, 1).ok()? as u8;
            let (skipped, length) = match byte {
                0 => return (!message.is_empty()).then_some(message),
                1..LONG_TEXT => (1, byte.into()),
                LONG_TEXT => (3, self.memory.read_number(at.checked_add(1)?, 2).ok()? as u32),
                VALUE.. => {
                    self.push_value(&mut message, values);
                    let options = (0..).zip(OPTION_BYTES).filter(|(bit, _)| byte >> bit & 1 == 1);
                    (1 + options.map(|(_, bytes)| bytes).sum::<u32>(), 0)
                }
                _ => return None,
            };
            message += self.text(at.checked_add(skipped)?, length)?;
            at = at.checked_add(skipped + length)?;
        }
        None
    }

    /// Only the module's code knows a value's type. But a message that starts with a value is that of
    /// `expect` or `unwrap`, which pass their own text so.
    fn push_value(&self, message: &mut String, values: u32) {
        let first = self.word(values).filter(|_| message.is_empty());
        let text = first.and_then(|value| self.string(value).or_else(|| self.string(self.word(value)?)));
        *message += text.filter(|text| !text.is_empty()).unwrap_or("{}");
    }
}
