//! Harnesses that cannot be fuzzed.

use shim_target::Outcome;
use wasm_harness::Options;

use crate::project::{Project, run};

#[test]
fn a_harness_that_does_not_load_is_named_with_its_line() {
    for (source, parts) in [
        ("\nexport function fuzz( {", &["fuzz.mjs:2", "SyntaxError"][..]),
        ("\nimport 'absent';", &["fuzz.mjs:2", "absent"]),
        ("export const fuzz = 1;", &["fuzz.mjs", "no function `fuzz`"]),
        ("await 0;\n\nnull.x;", &["fuzz.mjs:3", "TypeError"]),
        ("import lib from 'lib';\nlib.fail();", &["node_modules/lib/index.js:4", "refused", "fuzz.mjs:2"]),
        ("import lib from 'lib';\ntry { lib.wasm.trap(); } catch {}", &["fuzz.mjs:2", "unreachable"]),
        ("await new Promise(() => {});", &["fuzz.mjs", "nothing can settle"]),
        ("for (const all = []; ; ) all.push(new ArrayBuffer(1 << 20));", &["fuzz.mjs", "--max-memory"]),
    ] {
        let error = Project::new(source).open(&Options { max_memory_mib: 32, ..Options::default() }).err();
        let message = format!("{:#}", error.unwrap_or_else(|| panic!("`{source}` loaded")));
        assert!(parts.iter().all(|part| message.contains(part)), "`{source}` gave `{message}`");
    }
}

#[test]
fn a_part_of_node_that_we_lack_is_an_error_even_if_it_is_caught() {
    let project = Project::new(
        "import processes from 'node:child_process';
        export function fuzz(data) {
          try { if (data[0] === 1) processes.execSync('true'); } catch {}
        }",
    );
    let mut target = project.open(&Options::default()).unwrap();
    let message = run(&mut target, &[1]).unwrap_err().to_string();
    assert!(message.contains("fuzz.mjs:3") && message.contains("child_process"), "{message}");
    assert_eq!(run(&mut target, &[0]).unwrap().0, Outcome::Ok);
}
