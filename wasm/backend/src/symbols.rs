//! Names, files and lines for offsets in a module. DWARF that is broken only makes them plainer.

use std::cell::Cell;
use std::ops::Range;

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use shim_target::Frame;
use wasm_analysis::AnalysedModule;
use wasm_module::libraries;

const CODE_SECTION: u8 = 10;

pub struct Symbols<'a> {
    module: &'a AnalysedModule,
    dwarf: Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>,
    /// DWARF counts addresses from here.
    code_start: u32,
    is_damaged: Cell<bool>,
}

impl<'a> Symbols<'a> {
    pub fn new(module: &'a AnalysedModule) -> Self {
        let section = |id: gimli::SectionId| {
            Ok(EndianSlice::new(module.custom_section(id.name()).unwrap_or_default(), LittleEndian))
        };
        let code = module.sections.iter().find(|section| section.id == CODE_SECTION);
        let code_start = code.map_or(0, |code| code.contents.start as u32);
        let mut symbols = Self { module, dwarf: None, code_start, is_damaged: Cell::new(false) };
        if module.custom_section(".debug_info").is_some() {
            symbols.dwarf = symbols.noting_damage(gimli::Dwarf::load(section).and_then(addr2line::Context::from_dwarf));
        }
        symbols
    }

    /// Whether some of the DWARF that was looked at could not be read.
    pub fn is_damaged(&self) -> bool {
        self.is_damaged.get()
    }

    pub fn name(&self, function: u32) -> Option<String> {
        self.module.name_of(function).map(demangle)
    }

    /// Whether a function belongs to libc, or to another language's own library.
    pub fn is_library(&self, function: u32) -> bool {
        if self.module.is_libc(function) || self.name(function).is_some_and(|name| libraries::has_library_name(&name)) {
            return true;
        }
        self.home_of(function).and_then(|home| home.file).is_some_and(|file| libraries::is_library_file(&file))
    }

    /// Where a function starts.
    pub fn home_of(&self, function: u32) -> Option<Frame> {
        let code = &self.module.body(function)?.range;
        let first_line = self.lines_in(code.start as u32..code.end as u32).next();
        self.places_at(first_line.map_or(code.start as u32, |(offset, ..)| offset)).pop()
    }

    /// Innermost first. There is at least one.
    pub fn places_at(&self, offset: u32) -> Vec<Frame> {
        let function = self.module.frame_at(offset).function;
        let bare = Frame { function: Some(function), offset: Some(offset), ..Frame::default() };
        let mut places = Vec::new();
        let frames = self.dwarf.as_ref().map(|dwarf| dwarf.find_frames(self.address(offset)).skip_all_loads());
        if let Some(mut frames) = frames.and_then(|frames| self.noting_damage(frames)) {
            while let Some(frame) = self.noting_damage(frames.next()).flatten() {
                let name = frame.function.as_ref().and_then(|name| name.raw_name().ok());
                let location = frame.location.as_ref();
                places.push(Frame {
                    name: name.map(|name| demangle(&name)),
                    file: location.and_then(|location| location.file).map(str::to_owned),
                    line: location.and_then(|location| location.line),
                    column: location.and_then(|location| location.column).filter(|&column| column > 0),
                    inlined: true,
                    ..bare
                });
            }
        }
        let host = places.pop().unwrap_or_else(|| bare.clone());
        places.push(Frame { name: self.name(function).or(host.name), inlined: false, ..host });
        places
    }

    /// Each stretch of code in `offsets` that comes from one line: where it starts, the file and the line.
    pub fn lines_in(&self, offsets: Range<u32>) -> impl Iterator<Item = (u32, &str, u32)> {
        let (low, high) = (self.address(offsets.start), self.address(offsets.end));
        let rows = self.dwarf.as_ref().and_then(|dwarf| self.noting_damage(dwarf.find_location_range(low, high)));
        let rows = rows.into_iter().flatten().filter(move |(address, ..)| (low..high).contains(address));
        rows.filter_map(|(address, _, place)| Some((address as u32 + self.code_start, place.file?, place.line?)))
    }

    fn address(&self, offset: u32) -> u64 {
        offset.saturating_sub(self.code_start).into()
    }

    fn noting_damage<T>(&self, result: gimli::Result<T>) -> Option<T> {
        result.inspect_err(|_| self.is_damaged.set(true)).ok()
    }
}

fn demangle(name: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    // Any short word is also the mangled name of some type.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.to_owned())
}
