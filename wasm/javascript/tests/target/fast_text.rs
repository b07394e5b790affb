//! The native paths for the strings of glue, against the loops that they replace.

use wasm_harness::Options;

use crate::project::{Project, describe, run};

fn result_of(harness: &str) -> String {
    let project = Project::new(harness);
    let mut target = project.open(&Options { timeout_ms: 60_000, ..Options::default() }).unwrap();
    let outcome = run(&mut target, b"go").unwrap().0;
    describe(&mut target, &outcome)
}

#[test]
fn each_native_path_does_what_its_loop_did() {
    let loops = include_str!("../../src/node/string_loops.txt").lines().filter(|line| line.starts_with("for"));
    let pairs: Vec<_> = loops
        .map(|line| {
            let text = line.split_once(" => ").unwrap().0;
            let index = if text.starts_with("for(;") { "I" } else { "0" };
            let function = format!("(S, M, P, E) => {{ var I = 0, N = S.length | 0; {text} return [{index}, N, P]; }}");
            // The escape keeps the second copy from being found.
            format!("[{function}, eval('{}')]", function.replace("for", r"f\x6fr"))
        })
        .collect();
    let harness = format!(
        r"import assert from 'node:assert';
        const pairs = [{}];
        const texts = ['', 'plain\0text', 'caf\xe9s', 'a\u07ff\u0800\uffff', '\u{{1f600}}\u{{10ffff}}a', 'a\ud800b', '\udc00\ud800', 'a\udbff'];
        const observe = (copy, text, memory, start, room) => {{
          try {{ return `${{copy(text, memory, start, start + room)}} ${{memory}}`; }} catch (error) {{ return error.name; }}
        }};
        export function fuzz(data) {{
          if (data.length < 2) return;
          for (const [native, original] of pairs) {{
            assert(`${{native}}`.includes('__text') && !`${{original}}`.includes('__text'));
            for (const text of [...texts, new String('boxed'), 7, [1], null])
              for (const memory of [() => new Uint8Array(12), () => new Int8Array(12), () => new Int32Array(12), () => []])
                for (const start of [0, 9, 20, -3, NaN])
                  for (const room of [0, 3, 4, 6, Infinity])
                    assert.equal(...[native, original].map((copy) => observe(copy, text, memory(), start, room)));
          }}
          return pairs.length;
        }}",
        pairs.join(",")
    );
    assert_eq!(result_of(&harness), format!("ok {}", pairs.len()));
}

#[test]
fn a_loop_is_known_in_any_spelling_and_no_other_code_moves() {
    let harness = r"function spaced(arg, mem, ptr, offset, len) {
          for (; offset < len; offset++) {
            const code = arg.charCodeAt(offset);
            if (code > 0x7F) break;
            mem[ptr + offset] = code;
          }
        }
        function unlike(e,g,i,o,_){for(;o<_;o++){let b=e.charCodeAt(o);if(b>127)break;g[i+o]=_}}
        function tight(e,g,i,o,_){for(;o<_;o++){let b=e.charCodeAt(o);if(b>127)break;g[i+o]=b}}export const fuzz = () => [[spaced, unlike, tight].map((copy) => `${copy}`.includes('__text')), /:(\d+:\d+)/.exec(new Error().stack)[1]];";
    let place = |result: &str| result.rsplit_once(',').unwrap().1.to_owned();
    let unchanged = result_of(&harness.replace("charCodeAt", "otherThing"));
    assert_eq!(result_of(harness), format!("ok true,false,true,{}", place(&unchanged)));
}
