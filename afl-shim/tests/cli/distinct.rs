//! Measures the rule for "the same bug" on the 40 planted bugs in `programs/distinct/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use test_support::{RustTarget, succeed, wasm_rustc};

use crate::programs::{source, text};
use crate::user::User;

struct Bug {
    what: &'static str,
    /// The memory check without which nothing traps.
    check: Option<&'static str>,
    inputs: &'static [&'static [u8]],
}

const fn traps(what: &'static str, inputs: &'static [&'static [u8]]) -> Bug {
    Bug { what, check: None, inputs }
}

const fn needs(check: &'static str, what: &'static str, inputs: &'static [&'static [u8]]) -> Bug {
    Bug { what, check: Some(check), inputs }
}

const ARCHIVE: [Bug; 16] = [
    traps("assertion on the version", &[b"a\x04", b"a\x09\x01", b"a\xff\xff"]),
    traps("assertion on the flags, in the same function", &[b"b\x01\x10", b"b\x02\xff", b"b\x03\x80 more"]),
    traps("check() of the count", &[b"c\x05", b"c\x40", b"c\xff more"]),
    traps("check() of the checksum", &[b"d\x01", b"dapples", b"dapples and pears"]),
    traps("fatal() on a seek, from two callers", &[b"el\x20", b"el\x90 more", b"ep\x30", b"ep\x55 and more"]),
    needs(
        "heap",
        "memcpy past its destination",
        &[b"f0123456789abcdefg", b"f0123456789abcdefghij", b"f0123456789abcdefghijklmn", &[b'f'; 33], &[b'f'; 200]],
    ),
    needs("heap", "memcpy past its source", &[b"g\x02a", b"g\x09abc", b"g\x14abcdef", b"g\x1fab", b"g\xf0abcdefgh"]),
    needs("heap", "strlen without a NUL", &[b"hr", b"hroot", b"hnobody", b"hadministrator"]),
    needs(
        "heap",
        "a loop that writes past its buffer",
        &[b"i\x1fa", b"i\x40b", b"i\x01a\x21b", b"i\x1da\x03b", b"i\x1ea\x01b"],
    ),
    needs("heap", "use after free, from two callers", &[b"j\x00l", b"j\x01l", b"j\x02x", b"j\x03x"]),
    needs("heap", "double free", &[b"k\x05", b"k\x40abc", b"k\xff"]),
    needs("null", "write through null", &[b"l\x00\x01", b"l\x03\x07", b"l\x80\x02"]),
    traps("division, from two callers", &[b"me\x05\x00", b"me\x70\x00", b"mt\x00", b"mx\x00"]),
    traps("call of an empty slot", &[b"n\x02", b"n\x05 more", b"n\x0f"]),
    traps("recursion", &[b"o\x01", b"o\x02\x01", b"o\x02\x03\x04\x02"]),
    traps("endless loop", &[b"p\x00", b"p\x01\x00", b"p\x02x\x01\x00 more"]),
];

const SHEET: [Bug; 11] = [
    traps("at() of a cell, from two callers", &[b"as\x06", b"as\x50", b"ac\x07", b"ac\xff"]),
    traps("at() of a column", &[b"b\x05\x01", b"b\x20\x02", b"b\xff\x03"]),
    traps("value() of an empty optional", &[b"cx", b"c12.5", b"c-1"]),
    needs("heap", "a reference into a vector that grew", &[b"d\x01", b"d\x09", b"d\x80"]),
    needs(
        "heap",
        "a loop that reads past a vector",
        &[b"e\x00\x05", b"e\x01\x09", b"e\x02\x20", b"e\x03\x06", b"e\x04\x11"],
    ),
    needs("null", "an empty unique_ptr", &[b"f\x00\x01", b"f\x03\x09", b"f\x77\x02"]),
    traps("remainder by zero", &[b"g%\x01\x00", b"g%\x40\x00", b"g%\x00\x00"]),
    traps("division by zero, in the same function", &[b"h/\x01\x00", b"h/\x40\x00", b"h/\x00\x00"]),
    traps("mutual recursion", &[b"i\x00\x00", b"i\x01\x00", b"i\x04\x04"]),
    traps("CHECK", &[b"j\x02\x01", b"j\x40\x00", b"j\xff\xfe"]),
    traps("endless loop that calls the library", &[b"ka", b"kc", b"kself"]),
];

const CONFIG: [Bug; 13] = [
    traps("unwrap of None", &[b"a", b"aroot", b"ahost:80"]),
    traps("unwrap of None, in the same function", &[b"b@", b"broot@host", b"ba:b@c"]),
    traps("unwrap of several errors", &[b"c", b"chttp", b"c70000"]),
    traps("index, from two callers", &[b"dc\x03", b"dc\x40", b"df\x05", b"df\xff"]),
    traps("slice", &[b"e\x01", b"e\x09abc", b"e\xffabcdefgh"]),
    traps("panic! that quotes the input", &[b"fh", b"fdays", b"ffortnights and more"]),
    traps("overflow in a loop", &[b"g\xff\x01", b"g\x80\x40\x40", b"gabc", b"g0123456789"]),
    traps("division by zero", &[b"h\x01\x00", b"h\x40\x00", b"h"]),
    traps("assert_eq!", &[b"i[", b"i[[1], 2", b"i]]]"]),
    traps("fail() on a section", &[b"j[", b"j[server", b"j"]),
    traps("fail() on a key", &[b"k ", b"klog level", b"ka b c"]),
    traps("recursion", &[b"la=$a", b"la=$b,b=$a", b"la=$b,b=$c,c=$b"]),
    traps("endless loop that calls the library", &[b"m\t", b"ma\tb", b"mone  two\tthree   four and a longer line"]),
];

/// What a module says about its own code.
#[derive(Clone, Copy, Debug)]
enum Symbols {
    Dwarf,
    Names,
    Stripped,
}

#[derive(Clone, Copy, Debug)]
enum Program {
    C,
    Cpp,
    Rust(RustTarget),
}

impl Program {
    fn bugs(self) -> &'static [Bug] {
        match self {
            Self::C => &ARCHIVE,
            Self::Cpp => &SHEET,
            Self::Rust(_) => &CONFIG,
        }
    }

    /// Makes `m.wasm`.
    fn build(self, user: &User, symbols: Symbols) {
        let (for_clang, for_rustc) = match symbols {
            Symbols::Dwarf => ("-g", "-g"),
            Symbols::Names => ("-Wl,--strip-debug", "-Cstrip=debuginfo"),
            Symbols::Stripped => ("-Wl,--strip-all", "-Cstrip=symbols"),
        };
        match self {
            Self::C => user.compiles(&source("distinct/archive.c"), "m.wasm", &[for_clang]),
            Self::Cpp => {
                let flags = [for_clang, "-fno-exceptions", "-lc++", "-lc++abi"];
                user.compiles(&source("distinct/sheet.cpp"), "m.wasm", &flags);
            }
            Self::Rust(target) => {
                let mut rustc = wasm_rustc(target);
                rustc.args([for_rustc, "-Coverflow-checks"]).arg(source("distinct/config.rs"));
                succeed(rustc.arg("-o").arg(user.join("m.wasm")));
            }
        }
    }
}

/// The bugs, by what became of them.
#[derive(Default)]
struct Tally {
    visible: usize,
    /// An input of theirs is in no finding.
    missed: Vec<String>,
    /// They share a finding with another bug.
    merged: Vec<String>,
    /// Their inputs are in several findings.
    split: Vec<String>,
}

impl Tally {
    fn add(&mut self, program: Program, symbols: Symbols) {
        let user = User::new();
        program.build(&user, symbols);
        user.write("seeds/harmless", "z");
        for (number, input) in program.bugs().iter().flat_map(|bug| bug.inputs).enumerate() {
            user.write(&format!("seeds/{number:03}"), input);
        }
        user.types("afl-shim fuzz m.wasm -i seeds --timeout 200 -V 0").exits(1);
        let finding_of = findings_by_input(&user);

        let status = user.status("out");
        let checks: Vec<_> = status["checks"].as_array().unwrap().iter().map(text).collect();
        let visible = program.bugs().iter().filter(|bug| bug.check.is_none_or(|check| checks.contains(&check)));
        let findings = |bug: &Bug| bug.inputs.iter().filter_map(|&input| finding_of.get(input)).collect();
        let bugs: Vec<(_, BTreeSet<_>)> = visible.map(|bug| (bug, findings(bug))).collect();
        self.visible += bugs.len();
        for (bug, findings) in &bugs {
            let name = format!("{program:?}: {}", bug.what);
            if !bug.inputs.iter().all(|&input| finding_of.contains_key(input)) {
                self.missed.push(name.clone());
            }
            if bugs.iter().any(|(other, theirs)| other.what != bug.what && !theirs.is_disjoint(findings)) {
                self.merged.push(name.clone());
            }
            if findings.len() > 1 {
                self.split.push(name);
            }
        }
    }
}

/// The number of the finding that `triage` puts each input in.
fn findings_by_input(user: &User) -> BTreeMap<Vec<u8>, usize> {
    let mut finding_of = BTreeMap::new();
    for (number, finding) in user.types("afl-shim triage out --json").exits(1).json().iter().enumerate() {
        for path in finding["inputs"].as_array().unwrap() {
            finding_of.insert(fs::read(user.join(text(path))).unwrap(), number);
        }
    }
    finding_of
}

/// The Rust program is built for two targets, so its bugs count twice.
fn measure(symbols: Symbols) {
    let mut tally = Tally::default();
    for program in [Program::C, Program::Cpp, Program::Rust(RustTarget::Bare), Program::Rust(RustTarget::Wasi)] {
        tally.add(program, symbols);
    }
    let Tally { visible, missed, merged, split } = tally;
    let counts = format!("{} missed, {} merged, {} split", missed.len(), merged.len(), split.len());
    println!("{symbols:?}: of {visible} bugs that the checks can see, {counts}");
    println!("missed: {missed:#?}\nmerged: {merged:#?}\nsplit: {split:#?}");
    assert!(missed.is_empty() && merged.is_empty() && split.len() <= 2, "{counts}");
}

#[test]
#[ignore = "accept"]
fn bugs_are_told_apart_with_dwarf() {
    measure(Symbols::Dwarf);
}

#[test]
#[ignore = "accept"]
fn bugs_are_told_apart_with_names_only() {
    measure(Symbols::Names);
}

#[test]
#[ignore = "accept"]
fn bugs_are_told_apart_when_stripped() {
    measure(Symbols::Stripped);
}
