//! The native path for wasm-bindgen's strings, against the loop that it replaces.

use wasm_harness::Options;

use crate::project::{Project, describe, run};

/// `eval` is given source that nothing has rewritten.
const HARNESS: &str = r"import assert from 'node:assert';
function spaced(arg, mem, ptr) {
  let offset = 0, len = arg.length;
  for (; offset < len; offset++) {
    const code = arg.charCodeAt(offset);
    if (code > 0x7F) break;
    mem[ptr + offset] = code;
  }
  return offset;
}
function tight(e,g,i){let o=0,_=e.length;for(;o<_;o++){let b=e.charCodeAt(o);if(b>127)break;g[i+o]=b}return o}
function unlike(e,g,i){let o=0,_=e.length;for(;o<_;o++){let b=e.charCodeAt(o);if(b>127)break;g[i+o]=_}return o}
const original = eval('(e,g,i)=>{let o=0;while(o<e.length&&e.charCodeAt(o)<128)g[i+o]=e.charCodeAt(o++);return o}');
export function fuzz() {
  for (const text of ['', 'plain\0text', 'caf\xe9s', '\u{1f600}a', 'a\ud800b', new String('boxed')])
    for (const start of [0, 14, 99]) {
      const copies = [original, spaced, tight].map((copy, _, __, mem = new Uint8Array(16)) => `${copy(text, mem, start)} ${mem}`);
      assert.deepEqual(copies, Array(3).fill(copies[0]));
    }
  assert.throws(() => tight([1], new Uint8Array(1), 0), TypeError);
  return [[spaced, tight, unlike].map((copy) => `${copy}`.includes('charCodeAt')), /:(\d+):/.exec(new Error().stack)[1]];
}";

#[test]
fn the_native_copy_does_what_the_loop_did_and_moves_no_line() {
    let project = Project::new(HARNESS);
    let mut target = project.open(&Options::default()).unwrap();
    let outcome = run(&mut target, b"").unwrap().0;
    assert_eq!(describe(&mut target, &outcome), "ok false,false,true,21");
}
