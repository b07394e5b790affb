//! A case as assembly that stands alone: it sets up only what its instructions name.

use std::collections::BTreeSet;

use pi_protocol::{PAGE_BYTES, RunSettings, SCRATCH_ADDRESS};

use super::compare::Case;
use crate::{disassembly, inputs};

impl Case {
    /// `sides` names the two targets.
    pub fn assembly(&self, settings: RunSettings, sides: [&str; 2]) -> String {
        let (start, on_fault) = (settings.start, settings.on_fault.name());
        let hex = inputs::to_hex(&inputs::from_words(&self.words));
        let [first, second] = sides.map(|side| side.replace(char::is_control, " "));
        let mut lines = vec![format!("// Results on {first} | on {second}")];
        lines.extend(self.differences().iter().map(|[name, one, other]| format!("//   {name}: {one} | {other}")));
        lines.push(format!(
            "// To see them: afl-shim pi exec BOARD --start {} --on-fault {on_fault} {hex}",
            start.name()
        ));
        lines.push("\n    .text\n    .global _start\n_start:".to_owned());

        let named = Named::by(&self.words);
        let state = start.state();
        let mut code = Vec::new();
        for &number in &named.vectors {
            let [low, high] = state.v[number];
            code.push(format!("ldr x0, ={low:#x}; mov v{number}.d[0], x0"));
            code.push(format!("ldr x0, ={high:#x}; mov v{number}.d[1], x0"));
        }
        if named.stack {
            code.push(format!("ldr x0, ={}; mov sp, x0", value(state.sp, named.memory)));
        }
        code.extend(
            named.general.iter().map(|&number| format!("ldr x{number}, ={}", value(state.x[number], named.memory))),
        );
        code.push("msr nzcv, xzr".to_owned());
        code.extend(self.words.iter().map(|&word| format!(".inst {word:#010x} // {}", disassembly::text(word))));
        code.push("brk #0".to_owned());
        if named.memory {
            code.extend([".data".to_owned(), ".balign 4096\nscratch:".to_owned()]);
            let rows = start.scratch().chunks(4);
            code.extend(rows.map(|row| {
                format!(".quad {}", Vec::from_iter(row.iter().map(|word| format!("{word:#x}"))).join(", "))
            }));
        }
        lines.extend(code.iter().map(|line| format!("    {line}")));
        lines.join("\n") + "\n"
    }
}

/// A pointer into the scratch page follows that page, if the page is there.
fn value(number: u64, has_scratch: bool) -> String {
    match number.wrapping_sub(SCRATCH_ADDRESS) {
        offset if has_scratch && offset < PAGE_BYTES as u64 => format!("scratch + {offset:#x}"),
        _ => format!("{number:#x}"),
    }
}

#[derive(Default)]
struct Named {
    general: BTreeSet<usize>,
    vectors: BTreeSet<usize>,
    stack: bool,
    memory: bool,
}

impl Named {
    fn by(words: &[u32]) -> Self {
        let mut named = Self::default();
        for &word in words {
            named.memory |= word & 0x0a00_0000 == 0x0800_0000;
            // With no disassembly, any register field may be in use.
            let fields = [0, 5, 10, 16].map(|low| format!("x{0} v{0}", word >> low & 31));
            let text = disassembly::decode(word).map_or(fields.join(" "), |instruction| instruction.to_string());
            for token in text.split(|c: char| !c.is_ascii_alphanumeric()) {
                match token.split_at_checked(1).and_then(|(kind, number)| Some((kind, number.parse().ok()?))) {
                    Some(("x" | "w", number @ 0..31)) => _ = named.general.insert(number),
                    Some(("v" | "q" | "d" | "s" | "h" | "b", number @ 0..32)) => _ = named.vectors.insert(number),
                    _ => named.stack |= matches!(token, "sp" | "wsp" | "x31"),
                }
            }
        }
        named
    }
}
