//! What JavaScript sees. Node gives the same answers.

use wasm_harness::Options;
use wasm_module::Engine;

use crate::support::{Harness, result_of};

#[test]
fn values_of_every_type_cross_in_both_directions() {
    let module = r#"(module
        (import "env" "swap" (func $swap (param i64 f32 externref f64 i32) (result externref i64)))
        (func (export "call") (param i64 externref) (result externref i64)
            (call $swap (local.get 0) (f32.const 0.5) (local.get 1) (f64.const -2.25) (i32.const -1)))
        (func (export "same") (param funcref) (result funcref) (local.get 0))
        (func (export "vector") (param v128)))"#;
    let body = "
        const seen = [], token = {};
        const { call, same, vector } = make(m, { swap: (big, ...rest) => (seen.push(rest[0], rest[2], rest[3]), new Set([rest[1], big + 1n])) });
        const [back, big] = call(2n ** 63n, token);
        return [seen, back === token, big, call(0n, undefined)[0] === undefined, call(0n, null)[0] === null,
            same(call) === call, call.length, call.name, failure(() => call(1, null)), failure(() => same(() => {})), failure(vector)].join(' ');";
    let expected = "0.5,-2.25,-1,0.5,-2.25,-1,0.5,-2.25,-1 true -9223372036854775807 true true true 2 1 TypeError TypeError TypeError";
    assert_eq!(result_of(&[("m", module)], body), expected);
}

#[test]
fn modules_describe_themselves_and_bad_ones_give_the_right_errors() {
    let module = r#"(module (@custom "note" "hi")
        (import "env" "f" (func)) (import "env" "memory" (memory 2)) (import "env" "base" (global i32))
        (table (export "t") 1 funcref) (data (global.get 0) "x"))"#;
    let body = "
        const { Module, Memory } = WebAssembly, module = await WebAssembly.compile(m);
        const env = { f() {}, memory: new Memory({ initial: 2 }), base: 0 };
        const response = { ok: true, arrayBuffer: async () => m.buffer };
        const { instance } = await WebAssembly.instantiateStreaming(Promise.resolve(response), { env });
        return [JSON.stringify([Module.imports(module)[1], Module.exports(module)]), new Uint8Array(Module.customSections(module, 'note')[0]),
            Object.keys(instance.exports), WebAssembly.validate(m), WebAssembly.validate(m.subarray(0, 20)),
            failure(() => make(m.subarray(0, 20))), failure(() => make(m)), failure(() => make(m, { ...env, f: 1 })),
            failure(() => make(m, { ...env, memory: new Memory({ initial: 1 }) })), failure(() => make(m, { ...env, base: 1 << 20 })),
            failure(() => make(m, { ...env, base: new WebAssembly.Global({ value: 'f32' }) }))].join(' ');";
    let expected = concat!(
        r#"[{"module":"env","name":"memory","kind":"memory"},[{"name":"t","kind":"table"}]] 104,105 t true false "#,
        "CompileError TypeError LinkError LinkError RuntimeError LinkError"
    );
    assert_eq!(result_of(&[("m", module)], body), expected);
}

#[test]
fn growth_from_either_side_detaches_the_buffer() {
    let module = r#"(module (import "env" "look" (func $look)) (import "env" "memory" (memory 1 4)) (export "memory" (memory 0))
        (func (export "grow") (drop (memory.grow (i32.const 1))) (call $look))
        (func (export "load") (param i32) (result i32) (i32.load8_u (local.get 0))))"#;
    let body = "
        const memory = new WebAssembly.Memory({ initial: 1, maximum: 4 }), first = memory.buffer, seen = [first === memory.buffer];
        const exports = make(m, { memory, look: () => seen.push(first.byteLength) });
        exports.grow();
        const second = memory.buffer;
        seen.push(second.byteLength, memory.grow(1), second.byteLength);
        new Uint8Array(memory.buffer)[150000] = 7;
        return [...seen, exports.load(150000), exports.memory === memory, failure(() => memory.grow(2))].join(' ');";
    assert_eq!(result_of(&[("m", module)], body), "true 0 131072 2 0 7 true RangeError");
}

#[test]
fn exceptions_cross_in_both_directions() {
    let module = r#"(module
        (import "env" "run" (func $run)) (import "env" "js" (tag $js (param externref))) (tag $own (export "tag") (param i32 i64))
        (func (export "raise") (throw $own (i32.const 5) (i64.const 6)))
        (func (export "pass") (call $run))
        (func (export "catchOwn") (result i32 i64) (block $own (result i32 i64) (try_table (catch $own $own) (call $run)) (unreachable)))
        (func (export "catchJs") (result externref) (block $js (result externref) (try_table (catch $js $js) (call $run)) (unreachable))))"#;
    let body = "
        let work;
        const { tag, raise, pass, catchOwn, catchJs } = make(m, { run: () => work(), js: WebAssembly.JSTag });
        const caught = (call, inner) => { work = inner; try { return call(); } catch (error) { return error; } };
        const error = new Error(), own = caught(raise), throwError = () => { throw error; };
        return [own instanceof WebAssembly.Exception, own.is(tag), own.getArg(tag, 1), caught(catchOwn, raise),
            caught(catchOwn, () => { throw new WebAssembly.Exception(tag, [8, 9n]); }),
            caught(catchJs, throwError) === error, caught(pass, throwError) === error, caught(catchOwn, throwError) === error].join(' ');";
    assert_eq!(result_of(&[("m", module)], body), "true true 6 5,6 8,9 true true true");
}

#[test]
fn a_memory_may_be_shared_or_have_64_bit_addresses() {
    let shared = r#"(module (import "env" "memory" (memory 1 2 shared))
        (func (export "add") (result i32) (i32.atomic.rmw.add (i32.const 8) (i32.const 2))))"#;
    let wide = r#"(module (import "env" "memory" (memory i64 1)) (data (i64.const 9) "a")
        (func (export "load") (param i64) (result i32) (i32.load8_u (local.get 0))))"#;
    let body = "
        const memory = new WebAssembly.Memory({ initial: 1, maximum: 2, shared: true }), words = new Int32Array(memory.buffer);
        Atomics.store(words, 2, 5);
        memory.grow(1);
        const large = new WebAssembly.Memory({ initial: 1n, address: 'i64' });
        return [make(shared, { memory }).add(), words[2], memory.buffer instanceof SharedArrayBuffer, memory.buffer.byteLength,
            make(wide, { memory: large }).load(9n), large.grow(1n) === 1n].join(' ');";
    assert_eq!(result_of(&[("shared", shared), ("wide", wide)], body), "5 7 true 131072 97 true");
}

#[test]
fn wasmi_is_refused_by_name() {
    let options = Options { engine: Engine::Wasmi, ..Options::default() };
    let error = Harness::with(&options, &[], "export function fuzz() {}").err().unwrap();
    assert!(format!("{error:#}").contains("--engine wasmi"), "{error:#}");
}

#[test]
fn emscriptens_test_of_a_64_bit_argument_lets_small_negative_ones_pass() {
    let body = "
        var INT53_MIN = -9007199254740992;
        const plain = (n) => (n < INT53_MIN || n > 9007199254740992 ? NaN : Number(n));
        const minified = n=>n<-9007199254740992||n>9007199254740992?NaN:Number(n);
        const turned = n=>-9007199254740992>n||9007199254740992<n?NaN:Number(n);
        return [plain, minified, turned].map((test) => [-2n, 3n, -(2n ** 60n)].map(test)).join(' ');";
    assert_eq!(result_of(&[], body), "-2,3,NaN -2,3,NaN -2,3,NaN");
}
