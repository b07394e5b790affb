//! Any history equals a fresh start.

use wasm_harness::Options;
use wasm_javascript::JavaScriptTarget;
use wasm_module::mix;

use crate::project::{Project, describe, run};

/// Each pair of bytes is a step and its argument. The result tells all the state that a step can change.
const HARNESS: &str = "import fs from 'node:fs';
import lib from 'lib';
const { wasm } = lib;
const [rows, names, bytes] = [Array.from({ length: 256 }, (_, n) => ({ n })), new Map(), new Uint8Array(1 << 20)];
const view = () => new Uint8Array(wasm.memory.buffer);
const sleep = (n) => new Promise((resolve) => setTimeout(resolve, n));
let fired = 0;
const steps = [
  (n) => rows[n].n++,
  (n) => rows.splice(n, 1, { n: Math.random() }),
  (n) => names.set(`name ${n}`, Symbol.for(`symbol ${n}`)),
  (n) => bytes[n << 12]++,
  (n) => view()[n << 8] += 7,
  (n) => view()[view().length - n - 1]++,
  (n) => wasm.add(n << 8),
  () => wasm.grow(),
  () => wasm.memory.grow(1),
  (n) => wasm.table.grow(n % 3, wasm.add),
  (n) => fired += lib.instantiate((value) => value).through(n),
  (n) => void setInterval(() => fired++, n).unref(),
  sleep,
  (n) => fs.appendFileSync('/tmp/log', `${n}`),
  (n) => console.log(n),
  (n) => fired += new Uint8Array(n << 14).fill(n, 0, 64).at(64) ?? 0,
  (n) => n < 64 && wasm.trap(),
  (n) => n < 64 && lib.fail(),
  (n) => n < 64 && new Promise(() => {}),
  (n) => n < 64 && void lib.failLater().catch(() => fired++),
];
export async function fuzz(data) {
  if (data.length < 2) return;
  for (let at = 0; at + 1 < data.length; at += 2) await steps[data[at] % steps.length](data[at + 1]);
  await sleep(100);
  const sample = (all, step) => Array.from({ length: 256 }, (_, n) => all[n * step] + all[n * step + 1] + all.at(-n - 1));
  const log = fs.existsSync('/tmp/log') && fs.readFileSync('/tmp/log', 'utf8');
  const sizes = [view().length, wasm.table.length, wasm.add(0)];
  return JSON.stringify([rows, [...names.keys()], sample(bytes, 4096), sample(view(), 256), sizes, fired, log, Date.now(), Math.random()]);
}";

const HISTORIES: u64 = 8;
const INPUTS_IN_A_HISTORY: u64 = 40;

fn input(seed: u64) -> Vec<u8> {
    (0..mix(seed) % 32).map(|index| mix(mix(seed) ^ index) as u8).collect()
}

fn observe(target: &mut JavaScriptTarget, input: &[u8]) -> (String, Vec<u8>, Vec<u8>) {
    let (outcome, map) = run(target, input).unwrap();
    (describe(target, &outcome), target.output(), map)
}

/// Two threads do it at once, since their targets share one handler of write faults.
#[test]
fn any_history_equals_a_fresh_start() {
    let (project, options) = (Project::new(HARNESS), Options { timeout_ms: 60_000, ..Options::default() });
    let compare = |thread: u64| {
        let mut used = project.open(&options).unwrap();
        let mut results = 0;
        for history in 0..HISTORIES {
            let first = (thread * HISTORIES + history) * INPUTS_IN_A_HISTORY;
            let last = first + INPUTS_IN_A_HISTORY - 1;
            (first..last).for_each(|seed| drop(run(&mut used, &input(seed)).unwrap()));
            let fresh = observe(&mut project.open(&options).unwrap(), &input(last));
            assert!(observe(&mut used, &input(last)) == fresh, "the input of seed {last} depends on its history");
            results += u64::from(fresh.0.starts_with("ok ["));
        }
        assert!(results >= 2, "too few inputs got as far as their result");
    };
    std::thread::scope(|scope| {
        scope.spawn(|| compare(1));
        compare(0);
    });
}
