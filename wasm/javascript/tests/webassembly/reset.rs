//! Any history equals a fresh start.

use wasm_module::mix;

use crate::support::Harness;

/// It is linked as Emscripten links a side module.
const SIDE: &str = r#"(module
    (import "env" "memory" (memory 1)) (import "env" "table" (table 1 funcref)) (import "env" "base" (global $base i32))
    (import "env" "shared" (global $shared (mut i32)))
    (global $own (export "own") (mut i32) (i32.const 0)) (table $objects (export "objects") 1 externref)
    (data (global.get $base) "side") (elem (table 0) (global.get $base) func $count) (data $once "once")
    (func $count (export "count") (result i32)
        (global.set $shared (i32.add (global.get $shared) (i32.const 1)))
        (global.set $own (i32.add (global.get $own) (i32.const 1)))
        (global.get $own))
    (func (export "store") (param i32) (i32.store8 (local.get 0) (i32.add (i32.load8_u (local.get 0)) (i32.const 1))))
    (func (export "grow") (drop (memory.grow (i32.const 1))))
    (func (export "keep") (param externref) (result i32)
        (table.set $objects (i32.const 0) (local.get 0)) (table.grow $objects (local.get 0) (i32.const 1)))
    (func (export "peek") (result externref) (table.get $objects (i32.const 2)))
    (func (export "clear") (table.set 0 (i32.const 1) (ref.null func)))
    (func (export "init") (memory.init $once (i32.const 40) (i32.const 0) (i32.const 4)) (data.drop $once)))"#;

/// Each byte of the input is an action, and the result is all of the state.
const SOURCE: &str = "
    const { Memory, Table, Global } = WebAssembly;
    const world = () => ({
        memory: new Memory({ initial: 1 }), table: new Table({ element: 'anyfunc', initial: 4 }), shared: new Global({ value: 'i32', mutable: true }, 3),
    });
    let env = world();
    const worlds = [env], sides = [make(m, { ...env, base: 1 }), make(m, { ...env, base: 2 })];
    const far = (byte) => env.memory.buffer.byteLength - 1 - 200 * byte;
    const actions = [
        (side, byte) => side.store(far(byte)), (side, byte) => new Uint8Array(env.memory.buffer)[far(byte)]++,
        (side) => side.grow(), () => env.memory.grow(1), (side) => side.count(), (side) => side.own.value++, () => env.shared.value++,
        (side, byte) => side.keep(byte), (side) => side.peek(), (side) => side.clear(), (side) => side.init(),
        (side) => env.table.grow(1, side.count), (side) => env.table.set(0, side.count),
        () => sides.push(make(m, { ...env, base: env.table.grow(1) })), () => sides.push(make(m, { ...env, base: 3 })),
        () => { worlds.push(env = world()); sides.push(make(m, { ...env, base: 1 })); },
    ];
    const elements = (table) => Array.from({ length: table.length }, (_, index) => table.get(index));
    const written = (memory) => {
        const bytes = new Uint8Array(memory.buffer), ends = Array.from({ length: bytes.length >> 16 }, (_, page) => (page + 1) << 16);
        return [bytes.subarray(0, 48), ends.map((end) => Array.from({ length: 256 }, (_, byte) => bytes[end - 1 - 200 * byte]).join(''))];
    };
    export function fuzz(data) {
        const results = data.length < 2 ? [] : [...data].map((byte) => actions[byte % 16](sides.at(-1 - (byte >> 4) % 2), byte));
        const ofWorld = ({ memory, table, shared }) => [written(memory), elements(table).map((it) => sides.findIndex((side) => side.count === it)), shared.value];
        return [results, worlds.map(ofWorld), sides.map((side) => [side.own.value, elements(side.objects)])].join(' ');
    }";

#[test]
fn any_history_equals_a_fresh_start() {
    let input = |seed: u64| mix(seed).to_le_bytes().to_vec();
    let mut used = Harness::new(&[("m", SIDE)], SOURCE);
    let first: Vec<_> = (1..=120).map(|seed| used.run(&input(seed))).collect();
    assert!(first.iter().filter(|run| !run.result.is_empty()).count() > 40);
    for seed in (1..=120).rev() {
        assert_eq!(used.run(&input(seed)), first[seed as usize - 1], "seed {seed}");
    }
    for seed in [60, 90, 120] {
        assert_eq!(Harness::new(&[("m", SIDE)], SOURCE).run(&input(seed)), first[seed as usize - 1], "seed {seed}");
    }
}

#[test]
fn inputs_may_make_more_different_modules_than_a_store_keeps() {
    let module = r#"(module (global (export "value") i32 (i32.const 8000)))"#;
    let source = "
        const at = m.indexOf(0x41) + 1;
        export function fuzz(data) {
            m.set([data[0] | 0x80, data[1] ?? 0], at);
            return make(m).value.value;
        }";
    let mut harness = Harness::new(&[("m", module)], source);
    for number in 0..300u32 {
        assert_eq!(harness.result(&[number as u8 % 128, (number / 128) as u8]), number.to_string());
    }
}

#[test]
fn the_warm_up_leaves_nothing_in_a_module_that_reads_a_stream() {
    let module = r#"(module (global $held (mut i32) (i32.const 0))
        (func (export "end") (param $bytes i32) (result i32)
            (global.set $held (i32.add (local.get $bytes) (global.get $held)))
            (select (global.get $held) (i32.const 0) (i32.ge_u (local.get $bytes) (i32.const 32)))))"#;
    let source = "const { end } = make(m); export const fuzz = (data) => end(data.length);";
    assert_eq!(Harness::new(&[("m", module)], source).result(&[0; 40]), "40");
}
