//! Each way in which a run can end.

use shim_target::{Checked, Frame, Outcome, Target};
use wasm_harness::Options;

use crate::project::{Project, describe, run};

/// Each case is a function, and the start of what is said of its run.
fn expect(options: &Options, cases: &[(&str, &str)]) {
    let project = Project::of_cases(cases.iter().map(|case| case.0));
    let mut target = project.open(options).unwrap();
    for (index, (code, expected)) in (0..).zip(cases) {
        let outcome = run(&mut target, &[index]).unwrap().0;
        let seen = describe(&mut target, &outcome);
        assert!(seen.starts_with(expected), "`{code}` gave `{seen}`, not `{expected}`");
    }
}

fn patient() -> Options {
    Options { timeout_ms: 60_000, ..Options::default() }
}

#[test]
fn a_value_is_awaited_on_virtual_time() {
    expect(
        &patient(),
        &[
            ("() => 6 * 7", "ok 42"),
            ("async () => [1, await 2]", "ok 1,2"),
            ("() => ({ then: (resolve) => resolve('adopted') })", "ok adopted"),
            (
                "async () => { const t = Date.now(); await new Promise((r) => setTimeout(r, 36e5)); return (new Date() - t) / 6e4 | 0; }",
                "ok 60",
            ),
            ("() => { const t = Date.now(); while (Date.now() < t + 50); return 'waited'; }", "ok waited"),
            (
                "() => new Promise((r) => { let s = ''; setTimeout(() => r(s), 9); setTimeout(() => s += 'c', 2); setImmediate(() => s += 'b'); queueMicrotask(() => s += 'a'); clearTimeout(+setTimeout(() => s += 'x')); })",
                "ok abc",
            ),
            ("() => { setInterval(() => {}, 1); return 'left running'; }", "ok left running"),
            ("() => process.exit(0)", "ok"),
        ],
    );
}

#[test]
fn an_error_is_put_down_to_the_file_that_made_it() {
    expect(
        &patient(),
        &[
            ("() => lib.fail()", "rejected throw: refused"),
            ("() => lib.failUnseen()", "rejected throw: unseen"),
            ("() => lib.fail('text')", "rejected throw: text"),
            ("async () => { try { await lib.fail('text'); } finally { lib.wasm.add(0); } }", "rejected throw: text"),
            ("async () => { try { await lib.failLater(); } catch (error) { throw error; } }", "rejected throw: later"),
            ("() => { setImmediate(lib.fail); return lib.failLater(); }", "rejected throw: refused"),
            ("() => { (async () => lib.fail())(); }", "rejected throw: refused"),
            ("() => { lib.back = () => lib.fail(); lib.wasm.through(0); }", "rejected throw: refused"),
            ("() => { try { process.exit(3); } catch {} }", "rejected exit: exit status 3"),
            ("() => { throw new RangeError('wrong'); }", "crash assertion: RangeError: wrong"),
            ("async () => { await 0; throw 'wrong'; }", "crash assertion: wrong"),
            ("() => assert.equal(1, 2)", "crash assertion: AssertionError"),
            (
                "() => { lib.back = () => { throw new Error('wrong'); }; lib.wasm.through(0); }",
                "crash assertion: wrong",
            ),
        ],
    );
    let strict = Options { throw_is_crash: true, exit_is_crash: true, ..patient() };
    expect(&strict, &[("() => lib.fail()", "crash throw: refused"), ("() => process.exit(3)", "crash exit")]);
}

#[test]
fn no_object_is_seen_to_be_collected() {
    expect(
        &patient(),
        &[
            ("async () => { (lib.registry = new FinalizationRegistry(lib.wasm.trap)).register({}); await 0; }", "ok"),
            ("() => { const weak = new WeakRef({ n: 7 }); return weak.deref().n; }", "ok 7"),
        ],
    );
}

#[test]
fn no_catch_hides_a_trap() {
    expect(
        &patient(),
        &[
            ("() => { try { lib.wasm.trap(); } catch {} }", "crash unreachable"),
            ("() => { for (;;) new Promise(() => lib.wasm.trap()).catch(() => {}); }", "crash unreachable"),
            ("async () => { await Promise.resolve().then(lib.wasm.trap).catch(() => {}); }", "crash unreachable"),
            ("() => { try { lib.wasm.add(1 << 20); } finally { return 'fine'; } }", "crash out-of-bounds"),
        ],
    );
}

#[test]
fn whatever_never_ends_is_a_hang() {
    expect(
        &Options { timeout_ms: 40, ..Options::default() },
        &[
            ("() => { for (;;); }", "hang"),
            ("() => { for (;;) try { lib.wasm.spin(); } catch {} }", "hang"),
            ("() => { for (;;) new Promise(() => { for (;;); }); }", "hang"),
            ("async () => { for (;;) await 0; }", "hang"),
            ("() => { const again = () => { Promise.resolve().then(again, again); }; again(); }", "hang"),
            ("() => new Promise(() => setInterval(() => {}, 5))", "hang"),
            ("() => /(a+)+$/.test('a'.repeat(64) + 'b')", "hang"),
            ("() => lib.fail({ get message() { for (;;); } })", "hang"),
        ],
    );
    expect(
        &patient(),
        &[("() => new Promise(() => {})", "hang"), ("() => new Promise((r) => setTimeout(r).unref())", "hang")],
    );
}

#[test]
fn only_a_modules_own_recursion_crashes_at_our_caps() {
    expect(
        &Options { max_memory_mib: 32, ..patient() },
        &[
            ("function deep(n = 12000) { return n && 1 + deep(n - 1); }", "ok 12000"),
            ("function endless() { return 1 + endless(); }", "rejected throw: Maximum call stack"),
            ("() => { lib.back = (n) => lib.wasm.through(n); lib.wasm.through(0); }", "crash stack-exhausted"),
            ("() => { for (const all = []; ; ) all.push({ all }); }", "rejected out-of-memory"),
            ("() => new Uint8Array(1 << 30)", "rejected out-of-memory"),
            (
                "() => { for (let i = 0; i < 1e6; i++) { const ring = {}; ring.next = ring; } return 'collected'; }",
                "ok collected",
            ),
        ],
    );
}

#[test]
fn a_stack_shows_both_languages() {
    let project =
        Project::of_cases(["function first() { lib.wasm.trap(); }", "function second() { lib.wasm.spin(); }"]);
    let mut target = project.open(&Options { timeout_ms: 200, ..Options::default() }).unwrap();
    let places = |stack: &[Frame]| -> Vec<_> {
        stack[..2].iter().map(|frame| (frame.name.clone().unwrap(), frame.line)).collect()
    };
    let Outcome::Crash(crash) = run(&mut target, &[0]).unwrap().0 else { panic!("it did not crash") };
    assert_eq!(places(&crash.stack), [("trap".to_owned(), None), ("first".to_owned(), Some(4))]);
    assert_eq!(crash.stack[1].file.as_deref(), Some("fuzz.mjs"));
    assert_eq!(run(&mut target, &[1]).unwrap().0, Outcome::Hang);
    assert_eq!(places(target.hang_stack()), [("spin".to_owned(), None), ("second".to_owned(), Some(5))]);
}

#[test]
fn a_target_may_end_by_its_callback() {
    let project = Project::new(
        "export function fuzz(data, done) { setTimeout(() => done(data[0] === 1 && new Error('wrong'))); }",
    );
    let mut target = project.open(&patient()).unwrap();
    assert_eq!(run(&mut target, &[0]).unwrap().0, Outcome::Ok);
    assert_eq!(run(&mut target, &[1]).unwrap().0.kind(), Some("assertion"));
}

#[test]
fn the_warm_up_neither_hides_a_crash_nor_makes_one() {
    let project = Project::new(
        "import lib from 'lib';
        let calls = 0;
        export function fuzz(data) {
          if (data.toString() === (calls++ ? 'later' : 'first')) lib.wasm.trap();
        }",
    );
    let mut target = project.open(&patient()).unwrap();
    assert_eq!(run(&mut target, b"later").unwrap().0, Outcome::Ok);
    assert_eq!(target.check(b"later").unwrap(), Checked::Passed);
    assert!(target.adds_checks());
    assert!(matches!(target.check(b"first").unwrap(), Checked::Failed(crash) if crash.kind.name() == "unreachable"));

    for (harness, expected) in [
        ("let calls = 0; export const fuzz = () => ++calls;", "ok 1"),
        (
            "import lib from 'lib'; let calls = 0; export const fuzz = () => calls++ || lib.wasm.trap();",
            "crash unreachable",
        ),
    ] {
        let project = Project::new(harness);
        let mut target = project.open(&patient()).unwrap();
        let outcome = run(&mut target, b"any").unwrap().0;
        assert!(describe(&mut target, &outcome).starts_with(expected), "{harness} gave {outcome:?}");
    }
}
