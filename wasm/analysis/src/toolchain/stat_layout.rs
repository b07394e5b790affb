//! Tells which of Emscripten's layouts of `struct stat` a module was built with.

use anyhow::Result;
use wasm_harness::Harness;
use wasm_wasi::StatLayout;

use crate::analysed::AnalysedModule;
use crate::toolchain::glue::Glue;
use crate::toolchain::javascript::pattern;

/// Functions that came after the layout of 96 bytes.
const NEWER_NAMES: [&str; 3] = ["emscripten_memcpy_js", "abort_js", "emscripten_stack_restore"];
/// Functions that builds with an older layout have, and that have gone since.
const OLDER_NAMES: [&str; 5] = ["emscripten_memcpy_big", "errno_location", "stackSave", "syscall_open", "setTempRet0"];
/// The glue has filled in the whole struct this far after `st_blocks`.
const FILLING_BYTES: usize = 1500;

pub fn stat_layout(module: &AnalysedModule, harness: &Harness) -> Result<StatLayout> {
    let from_glue = Glue::of(module, harness)?.and_then(|glue| in_glue(&glue.text));
    Ok(from_glue.unwrap_or_else(|| by_names(module)))
}

/// `st_ino` is the last field of each layout, so its offset is the highest that the glue writes to.
fn in_glue(text: &str) -> Option<StatLayout> {
    let store = pattern(r"\+\s*\(?(80|88|104)\)*\s*>>");
    text.match_indices(".blocks").find_map(|(at, _)| {
        let filling = &text[at..text.floor_char_boundary(at + FILLING_BYTES)];
        let offsets = store.captures_iter(filling).filter_map(|found| found[1].parse::<u32>().ok());
        Some(match offsets.max()? {
            80 => StatLayout::Bytes88,
            88 => StatLayout::Bytes96,
            _ => StatLayout::Bytes112,
        })
    })
}

fn by_names(module: &AnalysedModule) -> StatLayout {
    let imports = module.imports.iter().map(|import| import.name.as_str());
    let exports = module.exports.iter().filter_map(|export| export.name.as_deref());
    let names = imports.chain(exports).chain(module.true_names.values().map(String::as_str));
    let names: Vec<&str> = names.map(|name| name.trim_start_matches('_')).collect();
    let has_any = |wanted: &[&str]| wanted.iter().any(|name| names.contains(name));
    // The smallest layout overruns no other's buffer.
    if has_any(&OLDER_NAMES) && !has_any(&NEWER_NAMES) { StatLayout::Bytes88 } else { StatLayout::Bytes96 }
}

#[test]
fn the_glue_gives_the_layout_away() {
    let glue = |rest: &str| in_glue(&format!("page.blocks=[];{}H[c+36>>2]=d.blocks;{rest}", " ".repeat(2000)));
    assert_eq!(glue("H[c+76>>2]=0;H[c+80>>2]=d.ino"), Some(StatLayout::Bytes88));
    assert_eq!(glue("H[c+80>>2]=0;Q[(((c)+(88))>>3)]=BigInt(d.ino)"), Some(StatLayout::Bytes96));
    assert_eq!(glue("H[c+88>>2]=0;H[c + 104 >> 2]=d.ino"), Some(StatLayout::Bytes112));
    assert_eq!(glue(""), None);
}
